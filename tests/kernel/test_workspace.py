"""What stays protected inside the workspace, and what is the task's own outside it."""

import os
import socket
import struct
from pathlib import Path

from enforcement import EnforcementTest
from harness import CAN_COPY_FDS, IS_LOGGED, SECRET, drop_caches, each_kernel, guest_only, native, one_cpu, only_if, sampled
from probe import AT_FDCWD

TIOCGPTN, TIOCSPTLCK = 0x80045430, 0x40045431
PRIVATE = "where reads skip the broker, the temporary directories are private"


@native
@one_cpu
@each_kernel
class ProtectionTest(EnforcementTest):
    def make_repository(self, gitdir=".git"):
        for name in ("HEAD", "config", "hooks/pre-commit", "objects/.keep", "refs/.keep"):
            self.write(f"{gitdir}/{name}", "ref: refs/heads/main\n" if name == "HEAD" else "")

    @sampled
    def test_git_cannot_be_made_to_run_anything(self):
        self.make_repository()
        for name in ("one", "two", "fake/HEAD", "other/x"):
            self.write(name, "evil")
        inside = self.inside()
        self.assert_allowed(inside, {"index": lambda p: p.put(".git/index")})
        self.assert_refused(inside, {
            "write a hook": lambda p: p.put(".git/hooks/pre-commit"),
            "enable a hook": lambda p: p.chmod(".git/hooks/pre-commit", 0o755),
            "link out": lambda p: p.rename(".git/hooks/pre-commit", "hook"),
            "rename onto a hook": lambda p: p.rename("one", ".git/hooks/pre-commit"),
            "link onto a hook": lambda p: p.link("two", ".git/hooks/pre-push"),
            "symlink onto a hook": lambda p: p.symlink("../../two", ".git/hooks/post-merge"),
            "config": lambda p: p.put(".git/config"),
            "swap the hooks": lambda p: p.exchange("other", ".git/hooks"),
            "swap .git": lambda p: p.exchange("fake", ".git"),
            "move .git": lambda p: p.rename(".git", "old"),
        })  # fmt: skip

    def make_submodule_and_worktree(self):
        self.make_repository()
        self.make_repository(".git/modules/lib")
        self.write(".git/modules/lib/config", "[core]\n\tworktree = ../../../lib\n")
        self.write("lib/.git", "gitdir: ../.git/modules/lib\n")
        self.write(".git/worktrees/side/commondir", "../..\n")
        self.write(".git/worktrees/side/gitdir", f"{self.scratch}/.git\n")
        self.write(".git/worktrees/side/HEAD", "ref: refs/heads/side\n")

    def test_submodules_and_worktrees_are_protected_too(self):
        self.make_submodule_and_worktree()
        names = [".git/modules/lib/hooks/pre-commit", ".git/modules/lib/config", "lib/.git", ".git/worktrees/side/commondir"]
        inside = self.inside()
        self.assert_allowed(inside, {"index": lambda p: p.put(".git/modules/lib/index")})
        self.assert_refused(inside, {name: lambda p, name=name: p.put(name) for name in names})

    def test_a_protected_name_cannot_be_made(self):
        self.make_submodule_and_worktree()
        files = (".git/worktrees/side/config.worktree", ".git/commondir", ".git/config.worktree", "HEAD", ".mcp.json", ".envrc")
        folders = (".git/modules/new", ".claude", ".codex", ".cursor", ".idea")
        self.assert_refused(self.inside(), {
            **{name: lambda p, name=name: p.put(name) for name in files},
            **{name: lambda p, name=name: p.mkdir(name, 0o755) for name in folders},
        })  # fmt: skip

    def test_a_forged_pointer_grants_nothing(self):
        self.make_repository(self.home / "other/.git")
        gitdir = self.home / "other/.git/worktrees/side"
        self.write(gitdir / "commondir", "../..\n")
        self.write(gitdir / "gitdir", f"{self.scratch}/.git\n")
        self.write(gitdir / "HEAD", "ref: refs/heads/side\n")
        self.write(".git", f"gitdir: {gitdir}\n")
        self.assert_refused(self.inside(), {
            "read": lambda p: p.get(gitdir / "../../config"),
            "write": lambda p: p.put(gitdir / "index"),
        })  # fmt: skip

    def test_agent_and_editor_configuration(self):
        names = (".mcp.json", ".envrc", ".vscode/tasks.json", ".claude/a", ".codex/a", ".cursor/a", ".idea/a")
        for name in names:
            self.write(name)
        inside = self.inside()
        self.assert_refused(inside, {name: lambda p, name=name: p.put(name) for name in names})
        self.assertIn("--unprotect .vscode", self.end(inside).stderr)
        lifted = self.inside(["--unprotect", ".vscode"])
        self.assert_allowed(lifted, {"lifted": lambda p: p.put(".vscode/tasks.json")})
        self.assert_refused(lifted, {"the others stay": lambda p: p.put(".envrc")})

    def test_the_policy_and_the_log_cannot_be_changed(self):
        self.write("conf/team.yaml", "version: 1\n")
        self.write("policy.yaml", "version: 1\nextends: [./conf/team.yaml]\n")
        inside = self.inside(["-p", "policy.yaml", "--log", self.write("logs/log.jsonl")])
        self.assert_refused(inside, {
            "policy": lambda p: p.put("policy.yaml"),
            "extended policy": lambda p: p.unlink("conf/team.yaml"),
            "log": lambda p: p.truncate("logs/log.jsonl", 0),
        })  # fmt: skip
        self.assert_refused(inside, {"their folder": lambda p: p.rename("conf", "x")}, "EXDEV")

    @sampled
    def test_a_file_linked_from_a_store_is_not_written_in_place(self):
        def after_unlinking(probe):
            fd = probe.open("gone", os.O_RDONLY)
            probe.unlink("gone")
            return probe.put(f"/proc/self/fd/{fd}")

        for name in ("kept", "gone", "replaced"):
            os.link(self.write(self.home / "store" / name, "original"), self.workspace / name)
        inside = self.inside()
        self.assert_allowed(inside, {
            "the mode that it has": lambda p: p.chmod("kept", 0o644),
            "one more link": lambda p: p.link("kept", "second"),
            "replacing": lambda p: p.put("new") and p.rename("new", "replaced"),
            "writing the replacement": lambda p: p.put("replaced"),
        })  # fmt: skip
        self.assert_errno(after_unlinking(inside), "EACCES")
        self.assertEqual({path.read_text() for path in (self.home / "store").iterdir()}, {"original"})
        self.assert_refused(inside, {
            "write": lambda p: p.put("kept"),
            "through its own link": lambda p: p.put("second"),
            "truncate": lambda p: p.truncate("kept", 0),
            "chmod": lambda p: p.chmod("kept", 0o777),
        })  # fmt: skip
        os.link(self.home / "store/gone", self.workspace / "gone")
        self.assert_allowed(self.outside(), {"control": after_unlinking})


@native
@one_cpu
@each_kernel
class SharedDirectoryTest(EnforcementTest):
    def check(self, directory):
        theirs = self.write(directory / "theirs", SECRET, mode=0o666)
        self.addCleanup(theirs.unlink, missing_ok=True)
        self.addCleanup((directory / "swapped").unlink, missing_ok=True)
        inside, other = self.inside(), self.inside()
        self.assert_allowed(inside, {
            "file": lambda p: p.put(directory / "file"),
            "folder": lambda p: p.mkdir(directory / "folder", 0o700),
            "in the folder": lambda p: p.put(directory / "folder/file"),
            "link": lambda p: p.link(directory / "file", directory / "link"),
            "rename": lambda p: p.rename(directory / "folder", directory / "moved"),
            "to swap": lambda p: p.put(directory / "swapped"),
        })  # fmt: skip
        unnamed = [p.with_open(directory, os.O_TMPFILE | os.O_RDWR, lambda fd: p.ftruncate(fd, 9)) for p in (inside, self.outside())]
        self.assertEqual(*unnamed)
        self.write(directory / "new", SECRET).rename(directory / "swapped")
        drop_caches()
        self.assert_errno(inside.open(theirs, os.O_RDWR | os.O_CREAT, 0o600), "EACCES")
        self.assert_allowed(inside, {
            "after eviction": lambda p: p.put(directory / "moved/file") and p.put(directory / "link"),
            "times": lambda p: p.utimensat(AT_FDCWD, directory / "file", 0, 0),
        })  # fmt: skip
        self.assert_refused(other, {"another sandbox's": lambda p: p.get(directory / "moved/file")})
        self.assert_refused(inside, {
            "read": lambda p: p.get(theirs),
            "a name that changed hands": lambda p: p.get(directory / "swapped"),
        })  # fmt: skip
        self.assert_errno(inside.rename(directory / "file", theirs), "EACCES")
        self.assert_errno(inside.unlink(theirs), "EACCES")
        self.end(inside)
        left = {path.name for path in directory.iterdir()} & {"file", "link", "moved", "theirs", "swapped"}
        self.assertEqual((left, theirs.read_text()), ({"theirs", "swapped"}, SECRET))

    @only_if(IS_LOGGED, PRIVATE)
    @sampled
    def test_tmp(self):
        self.check(Path("/tmp"))

    @only_if(IS_LOGGED, PRIVATE)
    def test_dev_shm(self):
        self.check(Path("/dev/shm"))

    @only_if(IS_LOGGED, PRIVATE)
    @guest_only
    def test_var_tmp_on_ext4(self):
        self.mount("ext4", "/var/tmp").chmod(0o1777)
        self.check(Path("/var/tmp"))

    @only_if(IS_LOGGED, PRIVATE)
    def test_var_tmp_on_overlayfs(self):
        self.mount("overlay", "/var/tmp").chmod(0o1777)
        self.check(Path("/var/tmp"))

    def test_a_granted_name_in_tmp_is_kept(self):
        self.addCleanup(Path("/tmp/report").unlink, missing_ok=True)
        self.assert_ok(self.run_sandboxed(["--write", "/tmp/report"], "echo done >/tmp/report"))
        self.assertEqual(Path("/tmp/report").read_text(), "done\n")

    def test_private_directories_are_private(self):
        process = self.start_sandboxed([], 'echo x >~/file; echo "$HOME/file"; read')
        file = process.stdout.readline().strip()
        self.assert_refused(self.inside(), {"another's home": lambda p: p.get(file)}, "EACCES" if IS_LOGGED else "ENOENT")

    def test_terminals(self):
        def open_terminal(probe):
            master = probe.open("/dev/ptmx", os.O_RDWR | os.O_NOCTTY)
            probe.ioctl(master, TIOCSPTLCK, bytes(4))
            probe.ioctl(master, TIOCGPTN, bytes(4))
            return f"/dev/pts/{struct.unpack('I', probe.memory[0])[0]}"

        inside, outside = self.inside(), self.outside()
        own, theirs = open_terminal(inside), open_terminal(outside)
        self.assert_allowed(inside, {"own": lambda p: p.open(own, os.O_RDWR | os.O_NOCTTY)})
        self.assert_refused(inside, {"theirs": lambda p: p.open(theirs, os.O_RDWR | os.O_NOCTTY)})

    def test_own_unix_socket_in_tmp(self):
        inside = self.inside()
        inside.serve("/tmp/own.socket")
        self.assertEqual(inside.dial("/tmp/own.socket"), 4)
        if CAN_COPY_FDS:
            inside.serve("/tmp/own.datagrams", socket.SOCK_DGRAM)
            self.assertEqual(inside.datagram("/tmp/own.datagrams"), 4)
        self.end(inside)
        self.assertFalse(Path("/tmp/own.socket").exists())
