"""What the landlock engine does about files in its own way."""

import os
import pty
import shutil
import signal
import socket
from pathlib import Path

from enforcement import EnforcementTest, outcome, sandboxed_pids, snapshot, wait_for
from harness import ROOT, SECRET, drop_caches, each_kernel, one_cpu, only_on, slow
from probe import AT_FDCWD

OWN_WAY = "the bpf engine makes no mounts"


@only_on("landlock", OWN_WAY)
@one_cpu
@each_kernel
class MountTest(EnforcementTest):
    def check(self, top):
        workspace, neighbour = top / "work", top / "neighbour"
        for name in ("work/src/file", "work/src/.env", "work/fixed/file", "neighbour/file"):
            self.write(top / name, "text")
        inside = self.inside(["-w", workspace, "--deny", "src/.env", "--deny-write", "fixed"], cwd=workspace)
        outside = self.outside(cwd=workspace)
        drop_caches()
        self.assert_allowed(inside, {
            "read": lambda p: p.get("fixed/file"),
            "write": lambda p: p.put("src/file"),
            "chmod": lambda p: p.chmod("src/file", 0o600),
            "link across a pinned directory": lambda p: p.link("src/file", "link"),
            "move into it": lambda p: p.rename("link", "src/link"),
        })  # fmt: skip
        self.assert_refused(inside, {"deny": lambda p: p.get("src/.env")}, control=outside)
        self.assertIn(outcome(inside.get(neighbour / "file")), ("EACCES", "ENOENT"))
        self.assertEqual(outside.get(neighbour / "file"), "text")
        self.assert_refused(inside, {
            "write": lambda p: p.put("fixed/file"),
            "times": lambda p: p.utimensat(AT_FDCWD, "fixed/file", 0, 0),
            "the mask's mode": lambda p: p.chmod("src/.env", 0o600),
        }, "EROFS", outside)  # fmt: skip
        self.end(inside)

    def test_a_workspace_under_tmp(self):
        self.addCleanup(shutil.rmtree, "/tmp/held")
        self.check(self.mkdir("/tmp/held"))

    @slow
    def test_file_systems(self):
        for kind in ("ext4", "xfs", "btrfs", "overlay"):
            with self.subTest(kind):
                self.check(self.mount(kind))

    def test_nothing_appears_in_the_workspace_or_the_hosts_mounts(self):
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        self.write("token", SECRET)
        self.as_root("mount --make-rshared /")
        self.addCleanup(self.as_root, "mount --make-rprivate /")
        before = snapshot(self.home), Path("/proc/self/mountinfo").read_text()
        inside = self.inside(["--deny", "token"])
        self.assertEqual((snapshot(self.home), Path("/proc/self/mountinfo").read_text()), before)
        self.assert_errno(inside.get("token"), "EACCES")

    def test_moving_sheds_no_restriction(self):
        for name in ("a/b/secret", "c/d/secret", "e/secret", "f/secret", "spare/x"):
            self.write(name, SECRET)
        inside = self.inside([f"--deny={name}/secret" for name in ("a/b", "c/d", "e", "f")])
        self.assert_refused(inside, {"link": lambda p: p.link("e/secret", "linked")}, "EXDEV")
        self.assert_refused(inside, {
            "the file": lambda p: p.rename("e/secret", "plain"),
            "its directory": lambda p: p.rename("a/b", "b"),
            "further up": lambda p: p.rename("c", "z"),
            "exchange": lambda p: p.exchange("spare", "f"),
        }, "EBUSY")  # fmt: skip

    def test_a_denied_directory_is_denied_through_a_bind_mount(self):
        secret = self.write(self.scratch / "vault/secret", SECRET)
        self.mount_bind(secret.parent, "mounted")
        self.assert_refused(self.inside(["--deny", secret.parent]), {"read": lambda p: p.get("mounted/secret")})

    def test_best_effort_covers_what_matches_at_the_start_and_names_the_rule(self):
        self.write("a/.env", SECRET)
        inside = self.inside(["--deny", "**/.env", "--best-effort"])
        self.assert_refused(inside, {"read": lambda p: p.get("a/.env")})
        self.assertEqual(inside.get(self.write("b/.env", "later")), "later")
        self.assertIn("**/.env", self.end(inside).stderr)

    def test_temporary_directories_are_private(self):
        inside, other = self.inside(), self.inside()
        for directory in map(Path, ("/tmp", "/var/tmp", "/dev/shm")):
            theirs = self.write(directory / "theirs", SECRET, mode=0o666)
            self.addCleanup(theirs.unlink)
            self.assert_refused(inside, {"read": lambda p: p.get(theirs)}, "ENOENT")
            self.assert_allowed(inside, {
                "the same name": lambda p: p.put(theirs),
                "link": lambda p: p.link(theirs, directory / "own"),
            })  # fmt: skip
            self.assertEqual(theirs.read_text(), SECRET)
            self.assert_errno(other.get(directory / "own"), "ENOENT")
            self.assertFalse((directory / "own").exists())

    def test_uid_0_owns_nothing_in_an_etc_whose_file_system_maps_ids(self):
        etc = self.mount("ext4")
        for name in ("passwd", "group", "ld.so.cache"):
            shutil.copy(f"/etc/{name}", etc)
        (etc / "environment").write_text(SECRET)
        self.mount_with(["--bind", "--make-shared", etc], "/etc", give=False)
        mounts = Path("/proc/self/mountinfo").read_text()
        inside = self.inside(["-w", self.workspace], user=ROOT)
        Path("/etc/later").touch(0o600)
        self.assertEqual(Path("/proc/self/mountinfo").read_text(), mounts)
        self.assert_allowed(inside, {"public": lambda p: p.get("/etc/passwd")})
        self.assert_refused(inside, {
            name: lambda p, name=name: p.get(f"/etc/{name}") for name in ("later", "environment")
        }, control=self.outside(user=ROOT))  # fmt: skip

    def test_terminals_are_private(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        os.fchown(terminal, self.user.uid, -1)
        name = os.ttyname(terminal)
        self.assert_refused(self.inside(), {"theirs": lambda p: p.open(name, os.O_RDWR | os.O_NOCTTY)}, "ENOENT")
        self.assertEqual(self.run_sandboxed([], ': >"$(tty)" && tty', stdin=terminal).stdout, "/dev/console\n")

    def test_no_device_opens_for_ioctl_alone(self):
        self.addCleanup(os.chmod, "/dev/loop-control", os.stat("/dev/loop-control").st_mode)
        os.chmod("/dev/loop-control", 0o666)
        self.assert_refused(self.inside(), {"access mode 3": lambda p: p.open("/dev/loop-control", 3)})

    def test_an_input_file_gives_no_way_to_change_it(self):
        file = self.write(".envrc", "one\ntwo\n")
        with file.open("rb", buffering=0) as stream:
            result = self.run_sandboxed([], "read x; echo $x; echo >/dev/stdin; chmod 777 /dev/stdin", stdin=stream)
            self.assertEqual((result.stdout, stream.read()), ("one\n", b"two\n"), result)
            self.assertEqual((file.read_text(), file.stat().st_mode & 0o777), ("one\ntwo\n", 0o644))
            self.assert_ok(self.run_outside("echo >/dev/stdin && chmod 777 /dev/stdin", stdin=stream))

    def test_a_directory_is_refused_as_a_stream(self):
        directory = os.open(self.workspace, os.O_RDONLY)
        self.addCleanup(os.close, directory)
        result = self.run_sandboxed([], ["echo", "ran"], stdin=directory)
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn("is a directory", result.stderr)

    def test_a_socket_that_a_write_can_aim_is_refused_as_a_stream(self):
        for kind in ((socket.AF_NETLINK, socket.SOCK_DGRAM), (socket.AF_PACKET, socket.SOCK_DGRAM),
                     (socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)):  # fmt: skip
            with self.subTest(kind), socket.socket(*kind) as stream:
                result = self.run_sandboxed([], ["echo", "ran"], stdin=stream)
                self.assertEqual((result.returncode, result.stdout), (125, ""), result)
                self.assertIn("descriptor 0 is a netlink, packet or raw socket", result.stderr)
                self.assertEqual(self.run_outside("echo ran", stdin=stream).stdout, "ran\n")
        for kind in ((socket.AF_UNIX, socket.SOCK_DGRAM), (socket.AF_INET, socket.SOCK_STREAM)):
            with self.subTest(kind), socket.socket(*kind) as stream:
                self.assertEqual(self.run_sandboxed([], ["echo", "ran"], stdin=stream).stdout, "ran\n")

    def test_a_write_through_a_hard_link_is_not_stopped(self):
        """A named gap."""
        os.link(stored := self.write(self.home / "store/file", "original"), self.workspace / "file")
        self.assert_ok(self.run_sandboxed([], "echo changed >file"))
        self.assertEqual(stored.read_text(), "changed\n")


@only_on("landlock", OWN_WAY)
@one_cpu
@each_kernel
class HostChangeTest(EnforcementTest):
    def test_a_file_saved_by_rename_gets_its_rules_back(self):
        granted, denied = self.write(self.home / "settings"), self.write("token")
        guarded = self.write(".mcp.json")
        inside = self.inside(["--read", granted, "--deny", denied])
        for text in ("one", "two"):
            for path in (granted, denied, guarded):
                self.write(f"{path}.new", text).rename(path)
            wait_for(lambda: inside.get(granted) == text and outcome(inside.get(denied)) == "EACCES")
            wait_for(lambda: outcome(inside.with_open(guarded, os.O_WRONLY, abs)) == "EROFS")
            self.assertEqual(inside.get(guarded), text)
            self.assert_errno(inside.put(granted), "EROFS")

    def test_a_restriction_comes_back_when_a_directory_above_it_is_replaced(self):
        self.write("config/prod/key", SECRET)
        inside = self.inside(["--deny", "config/prod/key"])
        for _ in range(2):
            self.write("staging/prod/key", SECRET)
            shutil.rmtree(self.workspace / "config")
            (self.workspace / "staging").rename(self.workspace / "config")
            wait_for(lambda: outcome(inside.get("config/prod/key")) == "EACCES")
            wait_for(lambda: outcome(inside.rmdir("config")) == "EBUSY")
        self.assertEqual(self.outside().get("config/prod/key"), SECRET)


@only_on("landlock", OWN_WAY)
@one_cpu
@each_kernel
class ProtectedNameTest(EnforcementTest):
    def setUp(self):
        super().setUp()
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        self.write(".git/config", "[core]\n\thooksPath = tools/hooks\n")
        self.write(".git/hooks/.keep")

    def wait_until_set_aside(self, name, where=None):
        wait_for(lambda: not os.path.lexists(self.workspace / name))
        (kept,) = self.workspace.glob(f"{where or name}.set-aside-*")
        return kept

    def test_a_new_one_is_set_aside_and_reported(self):
        inside = self.inside()
        for name in (".git/commondir", "HEAD", ".mcp.json"):
            inside.put("draft", "planted")
            self.assertEqual(inside.rename("draft", name), 0)
            self.assertEqual(self.wait_until_set_aside(name).read_text(), "planted")
        self.assertEqual([inside.mkdir("modules", 0o755), inside.mkdir("modules/new", 0o755)], [0, 0])
        self.assertEqual(inside.rename("modules", ".git/modules"), 0)
        self.wait_until_set_aside(".git/modules/new", ".git/new")
        result = self.end(inside)
        self.assert_logged(result, verdict="deny", op="create", target=self.workspace / ".git/commondir")
        self.assertIn(".git/commondir is protected, and was set aside", result.stderr)

    def test_so_is_a_symlink_on_the_way_to_one(self):
        self.write("mine/hooks/pre-commit")
        inside = self.inside()
        self.assertEqual(inside.symlink("mine", "tools"), 0)
        self.assertTrue(self.wait_until_set_aside("tools").is_symlink())

    def test_neither_modes_nor_a_killed_warden_keep_it_there(self):
        inside = self.inside()
        warden = next(pid for pid in sandboxed_pids() if "\t1\nNSpgid" in Path(f"/proc/{pid}/status").read_text())
        os.kill(warden, signal.SIGSTOP)
        self.assertEqual((inside.put(".git/commondir"), inside.chmod(".git", 0)), (7, 0))
        os.kill(warden, signal.SIGCONT)
        self.wait_until_set_aside(".git/commondir")

        os.kill(warden, signal.SIGSTOP)
        self.assertEqual((inside.put(".envrc"), inside.chmod(".", 0o500)), (7, 0))
        os.kill(warden, signal.SIGKILL)
        self.assertEqual(self.finish(inside.process).returncode, 128 + signal.SIGKILL)
        self.assertFalse((self.workspace / ".envrc").exists())

    def test_git_outside_can_still_change_its_configuration(self):
        self.mkdir(".git/objects"), self.mkdir(".git/refs")
        inside = self.inside()
        self.assert_ok(self.run_outside(["git", "config", "made.up", "1"]))
        wait_for(lambda: outcome(inside.with_open(".git/config", os.O_WRONLY, abs)) == "EROFS")
        self.assertIn("[made]", inside.get(".git/config"))
