"""What the command starts with, and how exec stands in for it."""

import fcntl
import functools
import os
import platform
import pty
import select
import signal
import struct
import termios
from pathlib import Path

from enforcement import EnforcementTest, is_running, sandbox_cgroups, sandboxed_pids, wait_for
from harness import BPFSBX, ENGINE, IN_CONTAINER, ROOT, SECRET, USER_PATH, User, by_engine, each_kernel, guest_only, native, one_cpu, only_if, only_on, sampled, slow

# Through the daemon, through sudo, and by root for the user.
LAUNCHES = ({}, {"sudo": True}, {"by_root": True})


def variables(result):
    return dict(line.split("=", 1) for line in result.stdout.splitlines())


@native
@one_cpu
class StartTest(EnforcementTest):
    @sampled
    @each_kernel
    def test_user_capabilities_and_descriptors(self):
        for launch in (*LAUNCHES, {"user": ROOT}):
            user = launch.get("user", self.user)
            with self.subTest(launch), open(self.key) as leak:
                result = self.run_sandboxed(["-w", self.workspace], "cat /proc/self/status; echo -n Open:; ls -m /proc/$$/fd; :",
                                            pass_fds=[leak.fileno()], **launch)  # fmt: skip
                status = {k: v.split() for k, _, v in (l.partition(":") for l in result.stdout.splitlines())}
                self.assertEqual(status["Uid"] + status["Gid"], [str(user.uid)] * 8, result)
                self.assertEqual([int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Amb")], [0] * 4)
                self.assertEqual(status["NoNewPrivs"], ["1"])
                self.assertEqual(int(status["SigBlk"][0], 16), 0)
                self.assertEqual(status["Open"], ["0,", "1,", "2"])

    def test_the_environment_is_clean(self):
        given = {"TOKEN": SECRET, "DEBUG": "1", "NODE_A": "a", "TZ": "UTC", "PATH": f"{self.scratch}/bin:{USER_PATH}"}
        flags = ["--env", "DEBUG", "--env", "NODE_*", "--env", "SET=a=b c", "--name", "tests"]
        for launch in LAUNCHES:
            found = variables(self.run_sandboxed(flags, ["env"], env=given, **launch))
            expected = {**given, "SET": "a=b c", "BPFSBX_SANDBOX": "tests", "USER": self.user.name}
            del expected["TOKEN"]
            self.assertLessEqual(expected.items(), found.items())
            self.assertNotIn(SECRET, found.values())
            self.assertNotEqual(found["HOME"], str(self.home))
            self.assertFalse(Path(found["HOME"]).exists() or Path(found["TMPDIR"]).exists())

    def test_no_variable_reaches_a_root_process_or_an_argument_list(self):
        inside = self.inside(["--env", "TOKEN"], sudo=True, env={"TOKEN": SECRET})
        for process in Path("/proc").glob("[0-9]*"):
            if is_running(process.name) and (arguments := (process / "cmdline").read_bytes()):
                self.assertNotIn(SECRET.encode(), arguments)
                if b"bpfsbx-helper" in arguments:
                    self.assertNotIn(SECRET.encode(), (process / "environ").read_bytes())
        self.assertIn(SECRET, Path(f"/proc/{sandboxed_pids()[-1]}/environ").read_text())
        self.end(inside)

    @guest_only
    @only_if(not IN_CONTAINER, "a container has no sudo")
    def test_under_sudo_it_runs_as_the_caller_and_opens_files_as_the_caller(self):
        self.allow_sudo()
        exec_ = ["sudo", BPFSBX, "exec"]
        self.assertEqual(self.run_outside([*exec_, "--", "id", "-un"]).stdout, "dev\n")
        closed = Path("/root/policy.yaml")
        closed.write_text("version: 1\n")
        closed.chmod(0o600)
        self.addCleanup(closed.unlink)
        for flags in (["-p", closed], ["--log", closed]):
            result = self.run_outside([*exec_, *flags, "--", "echo", "ran"])
            self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertEqual(closed.read_text(), "version: 1\n")

    @only_on("bpf", "the landlock engine needs no sudo")
    def test_a_user_without_sudo_is_refused(self):
        result = self.run_sandboxed([], ["echo", "ran"], user=User.add("plain", 4001), sudo=True, cwd=self.scratch)
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn("sudo did not give it", result.stderr)

    def test_homes(self):
        for mode, expected in (("fresh", "1\n"), ("kept", "2\n")):
            flags = ["-p", self.write_policy({"home": mode})]
            outputs = [self.run_sandboxed(flags, "echo >>~/runs; wc -l <~/runs").stdout for _ in range(2)]
            self.assertEqual(outputs, ["1\n", expected])
        result = self.run_sandboxed(["-p", self.write_policy({"home": "real"})], "echo ~; cat ~/.ssh/*")
        self.assertEqual(result.stdout, f"{self.home}\n")

    @sampled
    def test_descendants_stay_confined_and_end_with_the_command(self):
        script = f"""
            setsid -f bash -c 'cat {self.key} >copy; : >tried; exec sleep 777' 2>/dev/null >/dev/null
            mkdir -p ~/locked/{"d/" * 80} && chmod 0 ~/locked/d ~/locked
            until [ -e tried ]; do sleep 0.05; done; echo ~; read"""
        process = self.start_sandboxed([], script)
        home, pids = Path(process.stdout.readline().strip()), sandboxed_pids()
        self.finish(process, "\n")
        self.assertEqual((self.workspace / "copy").read_text(), "")
        self.assertGreaterEqual(len(pids), 2)
        self.assertEqual(([pid for pid in pids if is_running(pid)], sandbox_cgroups()), ([], []))
        self.assertFalse(home.parent.exists())

    def test_exit_codes(self):
        self.write("plain", "text")
        cases = [([], "exit 7", 7), ([], "kill -TERM $$", 143), ([], ["./plain"], 126), ([], ["no-such"], 127),
                 (["--timeout", "1s"], ["sleep", "600"], 124), (["-p", "mistyped.yaml"], ["true"], 125)]  # fmt: skip
        for flags, command, status in cases:
            with self.subTest(command):
                self.assertEqual(self.run_sandboxed(flags, command).returncode, status)

    def test_signals_reach_the_command(self):
        for number, launch in zip((signal.SIGUSR1, signal.SIGINT, signal.SIGTERM), LAUNCHES):
            process = self.start_sandboxed([], f"trap 'exit 9' {number:d}; echo ready; sleep 600 & wait", **launch)
            process.stdout.readline()
            process.send_signal(number)
            self.assertEqual(self.finish(process).returncode, 9)

    @each_kernel
    def test_standard_streams_can_be_opened_by_name(self):
        script = "echo a >/dev/stdout; cat <(echo b) >>/dev/stdout; cat >>/dev/stdout <<EOF\nc\nEOF"
        self.assertEqual(self.run_sandboxed([], script).stdout, "a\nb\nc\n")
        output = self.write(self.scratch / "output")
        with output.open("a") as file:
            result = self.assert_ok(self.run_sandboxed([], script, stdout=file))
        self.assertEqual((output.read_text(), result.denials), ("a\nb\nc\n", []))
        with output.open() as file:
            result = self.run_sandboxed([], "cat /dev/stdin; echo x >/dev/stdin", stdin=file)
        self.assertEqual((result.stdout, output.read_text()), ("a\nb\nc\n",) * 2)


@only_if(not IN_CONTAINER, "no one in a container can change user")
@native
@one_cpu
class RootsStartTest(EnforcementTest):
    by_root = True
    test_homes = StartTest.test_homes
    test_exit_codes = StartTest.test_exit_codes
    test_descendants = StartTest.test_descendants_stay_confined_and_end_with_the_command
    test_standard_streams = StartTest.test_standard_streams_can_be_opened_by_name


@only_on("bpf", "only there is the command the child of root's launcher")
@only_if(platform.machine() == "x86_64", "on other processors the child is always a fork")
class BorrowedMemoryTest(EnforcementTest):
    def trace(self, options, *flags):
        line = ["strace", "-qq", *options.split(), BPFSBX, "exec", "--engine", "bpf", *flags, "--", "echo", "ran"]
        return self.run_outside(line, user=ROOT)

    def test_a_child_that_could_be_traced_or_run_out_of_memory_gets_a_copy(self):
        other = ["--user", self.user.name]
        for flags, borrows in (other, True), (["--user", "root"], False), ([*other, "--memory", "16M"], False):
            calls = self.assert_ok(self.trace("-e trace=clone3", *flags)).stderr.splitlines()
            self.assertEqual(["CLONE_VM" in call for call in calls if "CLONE_INTO_CGROUP" in call], [borrows])

    def test_the_launcher_outlives_a_child_that_is_killed_before_its_exec(self):
        self.assert_ok(self.run_sandboxed([], ["true"], by_root=True))
        result = self.trace("-f -e trace=capset -e inject=capset:signal=KILL", "--user", self.user.name)
        self.assertEqual((result.returncode, result.stdout), (128 + signal.SIGKILL, ""))
        self.assertEqual(sandbox_cgroups(), [])


def is_stopped(pid):
    return "(stopped)" in Path(f"/proc/{pid}/status").read_text()


@native
@one_cpu
class TerminalTest(EnforcementTest):
    def expect(self, text):
        while text.encode() not in self.screen:
            self.assertTrue(select.select([self.master], [], [], 60)[0], f"no {text!r} in {self.screen!r}")
            self.screen += os.read(self.master, 4096)
        self.screen = self.screen.partition(text.encode())[2]

    def type(self, text):
        os.write(self.master, text.encode())

    @sampled
    def test_resize_interrupt_and_job_control(self):
        self.control_a_job(self.user, "")

    def test_the_same_where_root_is_its_own_helper(self):
        self.control_a_job(ROOT, f"--user {self.user.name}")

    def test_continuing_the_launcher_continues_a_stopped_job(self):
        for launch in ({}, {"by_root": True}):
            master, terminal = pty.openpty()
            self.addCleanup(os.close, master)
            process = self.start_sandboxed([], "echo; while read; do echo; done; exit 4", stderr=terminal, **launch,
                                           preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))  # fmt: skip
            os.close(terminal)
            process.stdout.readline()
            # Many times, since it matters which of the processes stops first.
            for _ in range(20):
                os.killpg(process.pid, signal.SIGSTOP)
                for pid in (process.pid, *sandboxed_pids()):
                    wait_for(lambda: is_stopped(pid))
                process.send_signal(signal.SIGCONT)
                print(file=process.stdin, flush=True)
                process.stdout.readline()
                self.assertFalse(is_stopped(process.pid))
            self.assertEqual(self.finish(process).returncode, 4)

    def test_a_session_leader_ignores_the_suspend_key(self):
        """As under `ssh -t`, where no shell could continue it."""
        for start in (self.start_outside, functools.partial(self.start_sandboxed, [])):
            self.master, terminal = pty.openpty()
            self.addCleanup(os.close, self.master)
            self.screen = b""
            start(["sh", "-c", "echo started; read line; echo got $line"], stdin=terminal, stdout=terminal,
                  preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))  # fmt: skip
            os.close(terminal)
            self.expect("started")
            self.type("\x1a")
            self.expect("^Z")
            self.type("one\n")
            self.expect("got one")

    def control_a_job(self, caller, flags):
        self.master, terminal = pty.openpty()
        self.addCleanup(os.close, self.master)
        os.fchown(terminal, self.user.uid, -1)
        self.screen = b""
        self.start_outside(["bash", "--norc", "-i"], caller, stdin=terminal, stdout=terminal, stderr=terminal,
                           env={"PS1": "ready> "}, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))  # fmt: skip
        os.close(terminal)
        self.write("job", """
            trap 'stty size' WINCH
            trap 'echo interrupted; exit 3' INT
            echo started >/dev/stdout
            while :; do if read -t 0.2 part; then echo "got $line$part" >/dev/tty; line=; else line+=$part; fi; done""")  # fmt: skip
        self.expect("ready> ")
        self.type(f"bpfsbx exec --engine {ENGINE} {flags} -- bash job\n")
        self.expect("started")
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 33, 77, 0, 0))
        self.expect("33 77")
        self.type("\x1a")
        self.expect("Stopped")
        self.expect("ready> ")
        self.type("fg\n")
        self.expect("bash job")
        self.type("one\n")
        self.expect("got one")
        self.type("\x03")
        self.expect("interrupted")
        self.expect("ready> ")
        self.type("echo status $?\n")
        self.expect("status 3")
