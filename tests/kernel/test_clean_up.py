"""At its end a sandbox removes what it made in temporary directories, and nothing else."""

import os
import shutil
from pathlib import Path

from enforcement import EnforcementTest
from harness import ENGINE, HAS_NAMESPACES, HAS_PRIVATE_TEMP, drop_caches, guest_only, helper, native, one_cpu, only_if, only_on, sampled, slow
from probe import AT_FDCWD, Probe

AT_SYMLINK_FOLLOW = 0x400
IPC_RMID = 0
MAX_MARKS = 28672
shares_temp = only_if(not HAS_PRIVATE_TEMP, "no program outside sees a private /tmp")


def contents(top):
    return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}


@native
@one_cpu
class CleanUpTest(EnforcementTest):
    def setUp(self):
        super().setUp()
        self.top = self.temporary("/tmp/cache")

    def temporary(self, path):
        self.addCleanup(self.remove, Path(path))
        return Path(path)

    def remove(self, path):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def workspace_in_tmp(self):
        """rename(2) and link(2) work within one mount only."""
        return self.mkdir(self.temporary("/tmp/work"))

    def inside_with_tmpdir(self, **options):
        process = self.start_sandboxed([], f'echo "$TMPDIR"; exec {helper("probe")}', **options)
        tmpdir = Path(process.stdout.readline().strip())
        self.temporary(tmpdir.parent)
        return Probe(process), tmpdir

    def fill(self, inside, top):
        for name in ("", "mixed", "own"):
            self.assertEqual(inside.mkdir(top / name, 0o755), 0)
        for name in ("mixed/own", "own/own", "replaced", "rewritten", "renamed"):
            self.assertEqual(inside.put(top / name, "task"), 4)

    @sampled
    def test_what_a_program_outside_adds_is_kept(self):
        inside = self.inside()
        self.fill(inside, self.top)
        self.assertEqual(self.top.exists(), not HAS_PRIVATE_TEMP)
        for name in ("added", "mixed/added", "theirs/deep/added", "rewritten"):
            self.write(self.top / name, "user")
        self.write(self.top / "new", "user").rename(self.top / "replaced")
        self.write(self.top / "renamed", "user").rename(self.top / "saved")
        drop_caches()
        self.assertNotIn("cannot remove", self.end(inside).stderr)
        kept = ("added", "mixed/added", "theirs/deep/added", "rewritten", "replaced", "saved")
        if ENGINE == "landlock" and not HAS_PRIVATE_TEMP:
            # A named gap: the broker cannot tell who wrote to the task's file in place.
            kept = set(kept) - {"rewritten"}
        self.assertEqual(contents(self.top), dict.fromkeys(kept, "user"))
        self.assertFalse((self.top / "own").exists())

    @slow
    @guest_only
    def test_the_same_on_other_file_systems(self):
        for kind in ("ext4", "xfs", "btrfs", "overlay"):
            with self.subTest(kind):
                self.mount(kind, "/var/tmp").chmod(0o1777)
                self.top = Path("/var/tmp/cache")
                self.test_what_a_program_outside_adds_is_kept()

    @slow
    @only_on("bpf", "the landlock engine has no such limit")
    def test_past_the_limit_on_marks_everything_is_kept(self):
        inside, tmpdir = self.inside_with_tmpdir()
        self.fill(inside, self.top)
        for number in range(MAX_MARKS):
            os.mknod(f"{self.top}/mixed/{number}")
        self.write(self.top / "last", "user")
        self.assertIn(f"kept {tmpdir.parent}", self.end(inside).stderr)
        self.assertEqual([(self.top / name).read_text() for name in ("last", "own/own")], ["user", "task"])

    def test_the_private_directory_keeps_what_came_from_outside(self):
        older = self.write(self.workspace_in_tmp() / "older", "user")
        inside, tmpdir = self.inside_with_tmpdir()
        self.fill(inside, tmpdir / "a")
        older.rename(tmpdir / "a/mixed/older")
        self.write(tmpdir / "newer", "user")
        result = self.end(inside)
        kept = ["tmp/a/mixed/older", "tmp/newer"]
        self.assertEqual(contents(tmpdir.parent), dict.fromkeys(kept, "user"))
        self.assertIn(f"kept {tmpdir.parent}", result.stderr)

    @shares_temp
    def test_what_the_task_moves_in_is_kept(self):
        work = self.workspace_in_tmp()
        alone = self.temporary("/tmp/alone")
        inside = self.inside(["-w", work], cwd=work)
        names = ("file", "folder/file", "folder/out", "alone", "swapped", "linked", "last")
        for name in names:
            self.write(work / name, "user")
        self.fill(inside, self.top)
        moves = {
            "a file": lambda p: p.rename("file", self.top / "file"),
            "a directory": lambda p: p.rename("folder", self.top / "folder"),
            "to the top": lambda p: p.rename("alone", alone),
            "an exchange": lambda p: p.exchange(self.top / "replaced", "swapped"),
            "a link": lambda p: p.link("linked", self.top / "linked"),
            "the last link": lambda p: p.link("last", self.top / "last") or p.unlink("last"),
        }
        for name, move in moves.items():
            self.assert_errno(move(inside), "ok", name)
        self.assert_errno(inside.rename(self.top / "folder/out", self.top / "out"), "ok")
        self.end(inside)
        moved = dict.fromkeys(("file", "folder/file", "out", "replaced", "last"), "user")
        self.assertEqual(contents(self.top), moved)
        self.assertTrue(alone.exists())
        self.assertEqual(contents(work), {"linked": "user", "swapped": "task"})

    def test_the_tasks_own_moves_and_links_leave_nothing(self):
        inside, tmpdir = self.inside_with_tmpdir()
        self.fill(inside, self.top)
        moved = self.temporary("/tmp/moved")
        unnamed = f"/proc/self/fd/{inside.open(tmpdir, os.O_TMPFILE | os.O_WRONLY, 0o600)}"
        self.assert_allowed(inside, {
            "rename": lambda p: p.rename(self.top / "own", self.top / "mixed/moved"),
            "link": lambda p: p.link(self.top / "renamed", self.top / "link"),
            "to the top": lambda p: p.rename(self.top / "mixed", moved),
            "naming": lambda p: p.linkat(AT_FDCWD, unnamed, AT_FDCWD, tmpdir / "named", AT_SYMLINK_FOLLOW),
            "depth": lambda p: p.chdir(tmpdir) or sum(p.mkdir("d", 0o777) or p.chdir("d") for _ in range(40)),
        })  # fmt: skip
        self.assertEqual(self.end(inside).stderr, "")
        self.assertEqual([path for path in (self.top, moved, tmpdir.parent) if path.exists()], [])

    @shares_temp
    def test_entries_that_others_renamed_linked_mounted_or_used_are_kept(self):
        draft, saved, work = self.temporary("/tmp/draft"), self.temporary("/tmp/saved"), self.workspace_in_tmp()
        # As under systemd. A mount namespace gets no later mounts below a private one.
        self.as_root("mount --make-shared $(stat -c %m /tmp)")
        self.addCleanup(self.as_root, "mount --make-private $(stat -c %m /tmp)")
        inside = self.inside()
        self.fill(inside, self.top)
        inside.put(draft, "task")
        draft.rename(saved)
        os.link(self.write(work / "linked", "user"), self.top / "linked")
        self.mount_bind(work, self.top / "own")
        second = self.inside(["-w", self.top / "mixed"], cwd=self.top / "mixed")
        self.assertEqual(second.put("second", "user"), 4)
        self.end(second)
        self.assertEqual(self.end(inside).stderr, "")
        self.assertEqual(contents(self.top), dict.fromkeys(("linked", "own/linked", "mixed/second"), "user"))
        self.assertEqual(saved.read_text(), "task")

    @only_on("bpf", "on the landlock engine init clears up at once")
    def test_clearing_up_after_a_dead_holder_keeps_the_same(self):
        inside = self.inside(by_root=True)
        self.fill(inside, self.top)
        self.write(self.top / "before", "user")
        inside.process.kill()
        inside.process.wait()
        self.write(self.top / "mixed/after", "user")
        self.assert_ok(self.run_sandboxed([], ["true"]))
        self.assertEqual(contents(self.top), {"before": "user", "mixed/after": "user"})

    @guest_only
    @only_if(not HAS_NAMESPACES, "the sandbox has ids of its own")
    def test_an_ipc_id_that_passed_to_someone_else_is_kept(self):
        inside, outside = self.inside(), self.outside()
        number = inside.semget(0, 1, 0o600)
        self.assertEqual(inside.semctl(number, 0, IPC_RMID), 0)
        Path("/proc/sys/kernel/sem_next_id").write_text(str(number))
        # A larger set, so that it gets the old one's id and not its address.
        self.assertEqual(outside.semget(0, 200, 0o600), number)
        self.end(inside)
        self.assertEqual(outside.semctl(number, 0, IPC_RMID), 0)
