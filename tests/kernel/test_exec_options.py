"""Descriptors that the command is handed, how a run ends, and what its user is told."""

import os
import pty
import select
import shutil
import signal
import termios
import tty

from enforcement import EnforcementTest
from harness import BPFSBX, ENGINE, HAS_PRIVATE_TEMP, IN_CONTAINER, ROOT, SECRET, guest_only, helper, native, one_cpu, only_if


def pipe_holding(test, text):
    reader, writer = os.pipe()
    test.addCleanup(os.close, reader)
    os.fchown(reader, test.user.uid, -1)
    os.write(writer, text.encode())
    os.close(writer)
    return reader


@native
@one_cpu
class KeptDescriptorTest(EnforcementTest):
    def test_process_substitution(self):
        line = f"{BPFSBX} exec --engine {ENGINE} --user {self.user.name} -w . -- cat <(echo hi) <(echo there)"
        for caller in (self.user, ROOT):
            self.assertEqual(self.run_outside(line, user=caller).stdout, "hi\nthere\n")

    def test_an_argument_keeps_a_pipe_but_no_file_and_not_the_log(self):
        named, unnamed = pipe_holding(self, "piped"), pipe_holding(self, "")
        log_reader, log = os.pipe()
        os.fchown(log, self.user.uid, -1)
        with open(self.key) as key, open(log_reader), open(log, "w"):
            fds = [named, unnamed, key.fileno(), log]
            command = ["sh", "-c", 'for fd in $0; do [ -e /dev/"fd"/$fd ] && echo $fd; done; :', " ".join(map(str, fds)),
                       f"--in=/proc/self/fd/{named}", f"/dev/fd/{key.fileno()}", f"/dev/fd/{log}"]  # fmt: skip
            self.assertEqual(self.run_outside(command, pass_fds=fds).stdout.split(), list(map(str, fds)))
            result = self.run_sandboxed(["--log", f"/dev/fd/{log}"], command, pass_fds=fds)
            self.assertEqual(result.stdout.split(), [str(named)], result)

    def test_a_kept_file_gives_the_access_that_it_was_opened_with(self):
        output = self.write(self.scratch / "output")
        with open(self.key, "rb", buffering=0) as key, output.open("a") as report:
            fds = [key.fileno(), report.fileno()]
            inside = self.inside([f"--keep-fd={fd}" for fd in fds], pass_fds=fds)
            self.assertEqual(inside.receive(fds[0]), SECRET)
            self.assertEqual(inside.write(fds[1], "one", 3), 3)
            self.assertEqual(inside.get(f"/dev/fd/{fds[0]}"), SECRET)
            self.assertEqual(inside.put(f"/dev/fd/{fds[1]}", "two", os.O_WRONLY | os.O_APPEND), 3)
            self.assert_refused(inside, {"writing the input": lambda p: p.put(f"/dev/fd/{fds[0]}", SECRET)},
                                control=self.outside(pass_fds=fds))  # fmt: skip
            self.end(inside)
            self.assertEqual((output.read_text(), key.tell()), ("onetwo", len(SECRET)))

    def test_a_kept_pipe_ends_when_the_command_closes_it(self):
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0) as ready:
            inside = self.inside(["--keep-fd", writer], pass_fds=[writer])
            os.close(writer)
            self.assertEqual((inside.write(writer, "up", 2), inside.close(writer)), (2, 0))
            self.assertEqual(ready.read(2), b"up")
            self.assertEqual((select.select([ready], [], [], 60)[0], ready.read(1)), ([ready], b""))
            self.end(inside)

    def test_a_kept_directory_opens_nothing(self):
        fd = os.open(self.key.parent, os.O_RDONLY)
        self.addCleanup(os.close, fd)
        command = ["cat", f"/dev/fd/{fd}/{self.key.name}"]
        self.assertEqual(self.run_outside(command, pass_fds=[fd]).stdout, SECRET)
        result = self.run_sandboxed(["--keep-fd", fd], command, pass_fds=[fd])
        self.assertEqual((result.returncode, result.stdout), (125 if HAS_PRIVATE_TEMP else 1, ""), result)
        self.assertIn("add --explain" if HAS_PRIVATE_TEMP else "Permission denied", result.stderr)


@native
@one_cpu
class EndTest(EnforcementTest):
    def assert_end(self, result, status, reason, error=""):
        end = result.log[-1]
        self.assertEqual((result.returncode, end["event"], end["status"], end["reason"]), (status, "exit", status, reason), result)
        self.assertEqual("error" in end, reason == "error")
        self.assertIn(error, end.get("error", ""))

    def start_waiting(self, flags):
        process = self.start_sandboxed(flags, ["sh", "-c", "echo; read line"])
        process.stdout.readline()
        return process

    def test_the_exit_event_gives_the_reason(self):
        self.assert_end(self.run_sandboxed([], ["sh", "-c", "exit 143"]), 143, "exited")
        self.assert_end(self.run_sandboxed([], ["sh", "-c", "kill -TERM $$"]), 143, "signal")
        self.assert_end(self.run_sandboxed([], ["no-such"]), 127, "error", "no-such: command not found")

        process = self.start_waiting(["--name", "waiting"])
        self.as_root([BPFSBX, "kill", "waiting"])
        self.assert_end(self.finish(process), 137, "killed")

    @guest_only
    @only_if(not IN_CONTAINER, "a container's cgroup tree is read-only")
    def test_the_exit_event_names_the_memory_limit(self):
        self.allow_sudo()
        hog = ["dd", "if=/dev/zero", "of=/dev/null", "bs=16M", "count=1"]
        self.assert_end(self.run_sandboxed(["--memory", "8M"], hog), 137, "memory")

    def test_a_stopped_launcher_keeps_the_time_limit(self):
        process = self.start_waiting(["--timeout", "2s"])
        process.send_signal(signal.SIGSTOP)
        process.wait(60)
        self.assert_end(self.finish(process), 124, "timeout")

    def test_fail_on_denial(self):
        collector = self.collector(("127.0.0.1", 0))
        self.assertEqual(self.outside().dial(collector.address), 4)
        for flags, denies, status in (([], False, 0), ([], True, 123), (["--audit"], True, 123)):
            inside = self.inside(["--fail-on-denial", *flags])
            inside.get("/proc/1/cmdline")  # a probe, which does not count
            if denies:
                self.assert_errno(inside.dial(collector.address), "ok" if flags else "EPERM")
            result = self.finish(inside.process)
            self.assert_end(result, status, "exited")
            self.assertEqual("--fail-on-denial" in result.stderr, denies, result)

    def test_fail_on_denial_with_a_file_keeps_the_commands_own_failure(self):
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        result = self.run_sandboxed(["--fail-on-denial", "--explain"], ["sh", "-c", f"cat {self.key}; :"])
        self.assertEqual((result.returncode, result.stdout), (123, ""), result)
        self.assertIn("the status is 123", result.stderr)
        self.assertEqual(self.run_sandboxed(["--fail-on-denial"], ["cat", self.key]).returncode, 1)


@native
@one_cpu
class MessageTest(EnforcementTest):
    def test_a_program_that_the_policy_refuses_gets_its_remedy(self):
        real = self.mkdir(self.scratch / "opt/tool") / "tool"
        shutil.copy(helper("probe"), real)
        (self.mkdir(self.scratch / "local/bin") / "tool").symlink_to(real)
        self.write("script", f"#!{real}\n", 0o755)
        env = {"PATH": f"{self.scratch}/local/bin:/usr/bin"}
        for command in ("tool", "./script"):
            self.assert_ok(self.run_outside([command], env=env))
            result = self.run_sandboxed(["-q"], [command], env=env)
            self.assertEqual(result.returncode, 126, result)
            self.assertIn(f"to allow: --read {real}\n", result.stderr)
        self.assert_ok(self.run_sandboxed(["--read", real], ["tool"], env=env))

    @only_if(not IN_CONTAINER, "no set-id program works in a container")
    def test_a_snap_is_told_why_it_fails(self):
        # Like snap-confine, it works only with root's rights.
        confine = self.mkdir("bin") / "snap"
        shutil.copy("/usr/bin/head", confine)
        confine.chmod(0o4755)
        (confine.parent / "hello").symlink_to("snap")
        arguments = ["-c0", self.write("roots", mode=0o000)]
        self.assert_ok(self.run_outside(["bin/hello", *arguments]))
        for program, cause in (("bin/hello", "is a snap"), ("bin/snap", "without its set-id bit")):
            result = self.run_sandboxed([], [program, *arguments])
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, f"{program} .*{cause}.*no_new_privs")

    def test_messages_wait_while_a_full_screen_program_has_the_terminal(self):
        for is_full_screen in (False, True):
            screen, terminal = pty.openpty()
            log_reader, log = os.pipe()
            for fd in (screen, terminal):
                self.addCleanup(os.close, fd)
            os.fchown(log, self.user.uid, -1)
            line_mode = termios.tcgetattr(terminal)
            inside = self.inside(["--name", "screen", "--log", f"/dev/fd/{log}"], stderr=terminal, pass_fds=[log])
            if is_full_screen:
                tty.setraw(terminal)
            # The reload's line cannot be logged, which the launcher reports before it answers.
            os.close(log), os.close(log_reader)
            self.as_root([BPFSBX, "reload", "screen"])
            self.assertEqual(bool(select.select([screen], [], [], 0.2 if is_full_screen else 60)[0]), not is_full_screen)
            termios.tcsetattr(terminal, termios.TCSANOW, line_mode)
            self.end(inside)
            self.assertEqual(os.read(screen, 4096).count(b"cannot write the log"), 1)
