"""How the landlock engine chooses to confine a run, and what the namespaces then hold."""

import os
import socket
import tempfile
from pathlib import Path

from enforcement import status_of
from harness import HAS_NAMESPACES, HAS_PRIVATE_TEMP, ROOT, SECRET, SandboxTest, native, one_cpu, only_if, only_on, sampled


class TempTest(SandboxTest):
    def setUp(self):
        super().setUp()
        self.temp = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        self.temp.chmod(0o755)
        self.give(self.temp)
        self.outsiders = self.write(self.temp / "outsiders", SECRET)

    def assert_private(self, expected, flags, **options):
        """The sandbox has its own /tmp exactly where Landlock alone judges reads."""
        result = self.run_sandboxed(flags, f"test -e {self.outsiders} || echo private", **options)
        self.assertEqual((result.returncode, result.stdout == "private\n"), (0, expected), f"{flags}\n{result}")


@only_on("landlock", "the bpf engine has one mode")
@only_if(HAS_PRIVATE_TEMP, "reads go to the broker in any case")
@native
@one_cpu
class ModeTest(TempTest):
    def test_an_ordinary_project_in_a_lived_in_home_needs_no_brokered_reads(self):
        self.write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n")
        for name in (".bashrc", ".npmrc", ".config/git/ignore", ".aws/credentials", ".cargo/config.toml"):
            self.write(self.home / name)
        for name in (".local/bin", ".local/lib", ".local/share", ".cargo/bin", ".cache"):
            self.mkdir(self.home / name)
        for name in (".env", ".envrc", ".vscode/settings.json"):
            self.write(name)
        self.assert_ok(self.run_outside("git init -q && git add . && git commit -qm first && git worktree add -q ../other"))
        env = {"PATH": f"{self.home}/.local/bin:{self.home}/.cargo/bin:{self.user.login['PATH']}"}
        self.assert_private(True, [], env=env)
        self.assert_private(True, [], env=env, cwd=self.home / "other")
        for profile in ("node", "python", "rust", "go", "java"):
            self.assert_private(True, ["--profile", profile], env=env)

    def test_rules_that_landlock_holds_need_none(self):
        for flags in (
            ["--deny", self.key],
            ["--deny-write", "**/*.lock"],
            ["--read", self.scratch],
            ["--read", self.scratch, "--write", f"{self.scratch}/*.log"],
            ["--write", "build/later"],
            ["--net", "192.0.2.1:80"],
        ):
            self.assert_private(True, flags)

    def test_rules_that_it_cannot_hold_send_reads_to_the_broker(self):
        os.link(self.key, self.workspace / "alias")
        for flags in (
            ["--explain"],
            ["--profile", "strict"],
            ["--deny", ".env"],
            ["--deny", "/etc/hostname"],
            ["--deny", self.key],
            ["--read", "/dev"],
            ["--read", "/etc/ssh/ssh_config"],
            ["--read", f"{self.scratch}/*.txt"],
            ["--read", self.scratch / "later"],
            ["--write", self.write(self.scratch / "state.json")],
            ["--read", "/var"],
            ["--write", "/tmp/later"],
            ["--write", self.write(self.temp / "report")],
        ):
            self.assert_private(False, flags)

    def test_a_granted_socket_in_tmp_stays_in_sight(self):
        server = self.enterContext(socket.socket(socket.AF_UNIX))
        server.bind(str(self.temp / "socket"))
        server.listen()
        self.give(self.temp / "socket")
        connect = ["python3", "-Sc", f"import socket; socket.socket(socket.AF_UNIX).connect('{self.temp}/socket')"]
        self.assert_ok(self.run_sandboxed(["--net", f"unix:{self.temp}/socket"], connect))


@only_on("landlock", "the bpf engine makes no mounts")
@only_if(HAS_PRIVATE_TEMP, "the sandbox sees the machine's temporary directories")
@native
@one_cpu
class PrivateTempTest(TempTest):
    def test_what_is_written_there_stays_inside(self):
        files = [f"{folder}/made-inside" for folder in ("/tmp", "/var/tmp", "/dev/shm")]
        script = f'for f in {" ".join(files)}; do echo made >$f && cat $f; done; read'
        process = self.start_sandboxed([], script)
        self.assertEqual([process.stdout.readline() for _ in files], ["made\n"] * 3)
        self.assertEqual([file for file in files if os.path.lexists(file)], [])
        self.assert_ok(self.finish(process, "\n"))

    def test_the_run_directory_is_the_real_one_and_is_removed(self):
        process = self.start_sandboxed([], 'echo made >"$TMPDIR/file"; echo "$TMPDIR"; read')
        temp = Path(process.stdout.readline().strip())
        self.assertEqual((temp / "file").read_text(), "made\n")
        self.assert_ok(self.finish(process, "\n"))
        self.assertFalse(temp.parent.exists())

    def test_a_workspace_in_tmp_is_the_real_one(self):
        inner = self.mkdir(self.temp / "a/project/src")
        self.assert_private(True, ["-w", inner.parent], cwd=inner)
        result = self.assert_ok(self.run_sandboxed(["-w", inner.parent], "pwd -P; echo made >file", cwd=inner))
        self.assertEqual((result.stdout, (inner / "file").read_text()), (f"{inner}\n", "made\n"))

    def test_a_read_grant_there_is_read_only_around_a_write_grant(self):
        kept, out = self.write(self.temp / "data/kept", "kept"), self.mkdir(self.temp / "data/out")
        single = self.write(self.temp / "single", "single")
        flags = ["--write", out, "--read", kept.parent, "--read", single]
        self.assert_private(True, flags)
        result = self.assert_ok(self.run_sandboxed(flags, f"cat {kept} {single} && echo made >{out}/file"))
        self.assertEqual((result.stdout, (out / "file").read_text()), ("keptsingle", "made\n"))
        for change in (f"echo >>{kept}", f"echo >>{single}", f"chmod 600 {kept}", f"touch {kept}.new", f"rm {kept}"):
            self.assertEqual(self.run_sandboxed(flags, change).returncode, 1, change)
            self.assert_ok(self.run_outside(change))

    def test_a_current_directory_there_that_is_not_granted_shows_nothing(self):
        result = self.run_sandboxed(["-w", self.workspace], "pwd -P; cat outsiders", cwd=self.temp)
        self.assertEqual((result.returncode, result.stdout), (1, f"{self.temp}\n"), result)
        self.assertEqual(self.run_outside("cat outsiders", cwd=self.temp).stdout, SECRET)


@only_on("landlock", "the bpf engine makes no namespaces")
@native
@one_cpu
class NamespaceTest(TempTest):
    def hide(self, path):
        """A file that the base hides and that any user may read."""
        self.addCleanup(self.write(path, SECRET).unlink)
        return path

    def test_hidden_files_in_etc_stay_closed_unless_granted(self):
        for path in (self.hide("/etc/ssh/made-up"), self.hide("/etc/shadow.made-up")):
            self.assertEqual(self.run_outside(["cat", path]).stdout, SECRET)
            result = self.run_sandboxed([], ["cat", path])
            self.assertEqual((result.returncode, result.stdout), (1, ""), result)
            self.assertIn("Permission denied", result.stderr)
            self.assertEqual(self.run_sandboxed(["--read", path], ["cat", path]).stdout, SECRET)

    @sampled
    def test_init_holds_no_capability_or_variable(self):
        process = self.start_sandboxed([], "echo ready; read", env={"TOKEN": SECRET})
        process.stdout.readline()
        (init,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        status = dict(line.split(":\t", 1) for line in Path(f"/proc/{init}/status").read_text().splitlines())
        self.assertEqual((status["Name"], int(status["CapPrm"], 16), status["NoNewPrivs"]), ("bpfsbx-init", 0, "1"))
        filters_of = lambda pid: int(status_of(pid)["Seccomp_filters"])
        self.assertEqual(filters_of(init), filters_of(process.pid) + 1)
        self.assertEqual(status["NSpid"].split()[-1] == "1", HAS_NAMESPACES)
        self.assertEqual(Path(f"/proc/{init}/environ").read_bytes(), b"")
        self.assert_ok(self.finish(process, "\n"))

    @only_if(HAS_NAMESPACES, "the first step is refused")
    def test_a_refused_mount_falls_back_to_the_broker(self):
        """The kernel refuses a new /proc where each that exists is partly covered, as in a container."""
        cover = "umount /run/native/proc; mount --bind /dev/null /proc/version"
        drop = f"setpriv --reuid={self.user.uid} --regid={self.user.uid} --clear-groups"
        script = f"test -e {self.outsiders} && echo shared; cat {self.outsiders} {self.key}"
        line = f"{cover}; exec {drop} bpfsbx exec --engine landlock -- sh -c '{script}'"
        result = self.run_outside(["unshare", "--mount", "sh", "-c", line], user=ROOT, env=self.user.login)
        self.assertEqual((result.returncode, result.stdout), (1, "shared\n"), result)

    def test_root_gives_another_user_namespaces_and_leaves_no_mount(self):
        mounts = Path("/proc/self/mountinfo").read_text()
        process = self.start_sandboxed([], f'echo $UID $PPID; echo made >"$TMPDIR/file"; read; cat {self.outsiders}', by_root=True)
        self.assertEqual(process.stdout.readline(), f"{self.user.uid} 1\n")
        self.assertEqual(Path("/proc/self/mountinfo").read_text(), mounts)
        result = self.finish(process, "\n")
        self.assertEqual((result.returncode, result.stdout), (1, ""), result)

    def test_the_gap_namespaces_makes_a_live_gc_lock_look_stale(self):
        self.assert_ok(self.run_outside("git init -q"))
        # A low pid could be in use inside too.
        self.assert_ok(self.run_outside("for n in {1..50}; do /bin/true; done"))
        holder = self.start_outside(["sleep", "1000"])
        self.write(".git/gc.pid", f"{holder.pid} {socket.gethostname()}")
        self.assertIn("gc is already running", self.run_outside("git gc").stderr)
        result = self.run_sandboxed([], "git gc")
        self.assertEqual("gc is already running" in result.stderr, not HAS_NAMESPACES, result)
