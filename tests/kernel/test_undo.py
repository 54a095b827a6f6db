"""--snapshot, diff, undo and snapshots."""

import json
import os
import shutil
import signal
import stat
from pathlib import Path

from enforcement import sandboxed_pids, wait_for
from harness import BPFSBX, SECRET, native, sampled, slow
from reviewing import ReviewTest, tree

GIT = "git -c user.name=Dev -c user.email=dev@example.test"


@native
class UndoTest(ReviewTest):
    def make_repository(self):
        self.write(".gitignore", ".env\nnode_modules\n")
        self.write("tracked", "one\n")
        self.assert_ok(self.run_outside(f"git init -q && git add . && {GIT} commit -qm one && echo two >tracked && {GIT} stash -q"))

    @sampled
    def test_what_git_status_does_not_show_comes_back(self):
        self.make_repository()
        for name in (".env", "untracked", "node_modules/left/index.js", "src/a"):
            self.write(name, name)
        self.mkdir("empty")
        original = tree(self.workspace)
        result = self.record("rm .env untracked; rmdir empty; git stash clear; mv src lib; echo bad >>node_modules/left/index.js")
        self.assertIn("changed  node_modules/ (1 modified): installed dependency", result.stderr)
        changed = tree(self.workspace)
        expected = {".env": "removed", "empty": "removed", "lib/a": "added", "src/a": "removed", ".git/refs/stash": "removed"}
        self.assertLessEqual(expected.items(), self.column("change").items())
        self.assertEqual(set(self.column("by").values()), {"task"})
        self.assertIn("would restore .env", self.assert_ok(self.bpfsbx("undo", "--dry-run")).stdout)
        self.assert_tree(changed)

        name = self.undo()["name"]
        self.assert_tree(original)
        self.assertEqual(self.undo(), {"restored": 0, "left": []})
        self.undo(name)
        self.assert_tree(changed)

    @sampled
    def test_the_users_changes_are_kept(self):
        for name in ("task", "user", "before", "after", "saved", "later"):
            self.write(name, "0")
        self.record_with("echo t >task; echo t >after; echo t >saved; echo t >later; mkdir made; echo t >made/task",
                         "echo u >user; echo u >before; echo u >>after; echo u >new; mv new saved; echo u >made/user",
                         "echo t >>before")  # fmt: skip
        both = dict.fromkeys(("before", "after", "saved"), "both")
        tasks = dict.fromkeys(("task", "later", "made/task"), "task")
        self.assertEqual(self.column("by"), {"user": "outside", "made/user": "outside", **both, **tasks})
        self.write("later", "u")
        self.assertEqual({left["path"] for left in self.undo(status=1)["left"]}, {*both, "later"})
        self.assertEqual(self.run_outside("cat task user before later made/*").stdout, "0u\nu\nt\nuu\n")
        self.undo("--force")
        self.assertEqual(self.run_outside("cat before after saved later user made/*").stdout, "0000u\nu\n")

    def test_paths_narrow_it(self):
        for name in ("a/b/one", "a/b/two", "three"):
            self.write(name, name)
        self.record("rm -r a three")
        self.assertEqual(set(self.changes("--", "a")), {"a/b/one", "a/b/two"})
        self.undo("--", "./a/b/one")
        self.assertEqual(self.run_outside("find . -type f").stdout, "./a/b/one\n")
        self.assertIn("not in the workspace", self.bpfsbx("undo", "--", "../x").stderr)

    def test_a_later_commit_keeps_the_objects_that_it_needs(self):
        self.make_repository()
        self.record(f"echo t >added; git add added; {GIT} commit -qm task")
        self.assert_ok(self.run_outside(f"{GIT} commit -qm mine --allow-empty"))
        self.undo(status=1)
        self.assert_ok(self.run_outside("git fsck --no-dangling && git log --stat"))

    def test_a_planted_symlink_is_not_followed(self):
        self.write("folder/file", "mine")
        self.write("file", "mine")
        outside = self.write(self.scratch / "target/file", "outside")
        original = tree(self.workspace)
        self.record(f"rm -r folder file; ln -s {outside.parent} folder; ln -s {outside} file")
        self.undo()
        self.assert_tree(original)
        self.record("echo t >folder/file")
        self.assert_ok(self.run_outside(f"rm -r folder; ln -s {outside.parent} folder"))
        self.assertEqual([left["path"] for left in self.undo("--force", status=1)["left"]], ["folder/file"])
        self.assertEqual(outside.read_text(), "outside")

    def test_it_is_refused_while_the_sandbox_runs(self):
        self.start("--snapshot")
        self.assert_ok(self.run_in("echo t >made"))
        self.assertEqual(self.column("by", "box"), {"made": "task"})
        refused = self.bpfsbx("undo")
        self.assertEqual(refused.returncode, 125)
        self.assertIn("bpfsbx kill box", refused.stderr)
        self.assertIn("the task changed 1 file", self.bpfsbx("kill", "box").stderr)
        self.undo("box")
        self.assert_tree({})

    def test_after_a_killed_launcher_what_was_not_seen_is_unknown(self):
        self.write("file", "mine")
        launcher = self.start("--snapshot")
        self.assert_ok(self.run_in("rm file"))
        self.rows()
        os.kill(launcher, signal.SIGKILL)
        self.await_end(launcher)
        wait_for(lambda: not sandboxed_pids())
        self.write("other", "mine")
        self.assertEqual(self.column("by"), {"file": "task", "other": "unknown"})
        self.undo(status=1)
        self.assertEqual(self.run_outside("cat file other").stdout, "minemine")


@native
class DiffTest(ReviewTest):
    def test_what_would_run_outside_comes_first(self):
        self.write("package.json", '{"scripts": {"test": "tape"}}')
        self.write("README", "one\ntwo\n")
        self.assert_ok(self.run_outside("git init -q"))
        result = self.record(f"""
            echo '{{"scripts": {{"test": "tape", "postinstall": "bad"}}}}' >package.json
            printf 'one\\n\\033[2Jthree\\n' >README
            mkdir -p .github/workflows; touch .github/workflows/ci.yml Makefile vite.config.ts tool; chmod +x tool
            ln -s ../out leaves; ln -s README stays
            git init -q sub; git update-index --add --cacheinfo 160000,{"1" * 40},sub""")
        reasons = self.column("runs_outside")
        expected = {
            "package.json": "npm script postinstall",
            ".github/workflows/ci.yml": "CI configuration",
            "Makefile": "build file",
            "vite.config.ts": "tool configuration that is code",
            "tool": "new executable",
            "leaves": "symlink that leaves the workspace, to ../out",
            "sub/.git/config": "nested repository",
            ".git/index": "new gitlink sub",
            "stays": None,
            "README": None,
        }
        self.assertEqual({path: reasons[path] for path in expected}, expected)
        self.assertIn("package.json: npm script postinstall", result.stderr)
        text = self.assert_ok(self.bpfsbx("diff")).stdout
        self.assertLess(text.index("npm script postinstall"), text.index("README"))
        self.assertIn("--- a/README\n+++ b/README\n@@ -1,2 +1,2 @@\n one\n-two\n+\\x1b[2Jthree\n", text)
        self.assertEqual((text.count("sub/.git/"), text.count("\x1b")), (1, 0))
        self.assertNotIn("+++", self.bpfsbx("diff", "--stat").stdout)

    def test_it_shows_the_runs_end_and_runs_nothing_from_the_workspace(self):
        self.record("echo task >file; for name in diff git less; do echo 'touch ran' >$name; chmod +x $name; done")
        self.write("file", "later\n")
        result = self.bpfsbx("diff", "--", "file", env={"PATH": f"{self.workspace}:/usr/bin"})
        self.assertIn("+task\n", result.stdout)
        self.assertFalse((self.workspace / "ran").exists())


@native
class StoreTest(ReviewTest):
    def test_it_holds_no_denied_secret_and_no_task_reaches_it(self):
        self.write("private/.env", SECRET)
        self.write("plain", "copied-text")
        policy = self.write_policy({"snapshot": True, "files": {"deny": ["./**/.env"], "write": ["~/.local"]}})
        self.mkdir(self.home / ".local")
        result = self.run_sandboxed(["-p", policy], f"ls {self.store} || touch {self.store}/x || mv ~{self.user.name}/.local/state{{,2}}.x")
        self.assertEqual(result.stderr.count("Permission denied") >= 2, True, result)
        self.assert_ok(self.run_outside(["ls", self.store]))
        self.assertEqual((b"copied-text" in self.stored(), SECRET.encode() in self.stored()), (True, False))
        self.assertEqual({stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [self.store, *self.store.rglob("*")]}, {0})

    def test_a_later_snapshot_adds_only_what_changed(self):
        for number in range(200):
            self.write(f"{number % 10}/{number}", os.urandom(20000))
        self.record("sleep 0.1")
        before = len(self.stored())
        self.record("echo more >>0/0")
        self.assertLess(len(self.stored()) - before, 30000)

    def test_a_full_disk_stops_the_run(self):
        self.mount_with(["-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs"], self.home / ".local/state")
        self.write("large", os.urandom(2 << 20))
        result = self.run_sandboxed(["--snapshot"], "touch ran")
        self.assertEqual(result.returncode, 125)
        self.assertIn("No space left", result.stderr)
        self.assertEqual((os.listdir(self.workspace), self.stored()), (["large"], b""))

    def test_old_snapshots_are_pruned(self):
        for number in range(22):
            self.record(f"head -c 100000 /dev/urandom >file; echo {number} >number", "--name", f"run{number}")
        names = [row["name"] for row in json.loads(self.bpfsbx("snapshots", "--json").stdout)]
        self.assertEqual(names, [f"run{number}" for number in range(21, 1, -1)])
        self.assertEqual(len(json.loads(self.bpfsbx("snapshots", "--json", "--prune").stdout)), 1)
        self.assertLess(len(self.stored()), 250000)
        self.undo()
        self.assertEqual((self.workspace / "number").read_text(), "20\n")

    def test_a_damaged_snapshot_is_refused_and_not_built_on(self):
        self.write("file", "mine")
        self.record("echo t >other")
        for pack in self.store.rglob("*.pack"):
            os.truncate(pack, 2)
        self.assertIn("is damaged", self.bpfsbx("undo").stderr)
        self.record("rm file")
        self.undo()
        self.assertEqual((self.workspace / "file").read_text(), "mine")


@native
class PropertyTest(ReviewTest):
    def changer(self, seed, count, top):
        program = self.scratch / "random_changes.py"
        shutil.copy(Path(__file__).with_name(program.name), program)
        return f"python3 -S {program} {seed} {count} {top}"

    def kill_undo(self, calls):
        """SIGKILL at one of the calls that change the workspace or the store."""
        changing = "renameat,renameat2,unlinkat,mkdirat,chmod,sendfile"
        self.run_outside(["strace", "-qqo", "/dev/null", "-e", f"inject={changing}:signal=KILL:when={calls}", BPFSBX, "undo"])

    def check(self, seed):
        shutil.rmtree(self.workspace)
        for top in ("task", "user"):
            self.mkdir(self.workspace / top)
            self.assert_ok(self.run_outside(self.changer(f"{top}{seed}", 80, top)))
        original = tree(self.workspace / "task")
        self.record_with(self.changer(seed, 40, "task"), self.changer(f"u{seed}", 40, "user"), self.changer(-seed, 40, "task"),
                         "--read", self.scratch, "--unprotect", "hard-links")  # fmt: skip
        changed = tree(self.workspace)
        self.assertNotEqual(tree(self.workspace / "task"), original)
        self.assertEqual({(path.split("/")[0], by) for path, by in self.column("by").items()}, {("task", "task"), ("user", "outside")})
        for calls in (2, 5, 9, 14) if seed % 2 else ():
            self.kill_undo(calls + seed % 7)
        name = self.undo().get("name")
        self.assert_tree({**{path: state for path, state in changed.items() if f"{self.workspace}/task/" not in path}, **original})
        if not seed % 2:
            self.undo(name)
            self.assert_tree(changed)

    def test_undo_gives_the_original_tree(self):
        for seed in range(1, 7):
            with self.subTest(seed):
                self.check(seed)

    @slow
    def test_the_same_with_more_seeds(self):
        for seed in range(7, 60):
            with self.subTest(seed):
                self.check(seed)
