"""exec --in at an interactive shell."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios

from enforcement import status_of, wait_for
from harness import native, slow
from staying import StayingTest


@native
class TerminalTest(StayingTest):
    def setUp(self):
        super().setUp()
        self.start()
        self.master, terminal = pty.openpty()
        self.addCleanup(os.close, self.master)
        os.fchown(terminal, self.user.uid, -1)
        self.screen = b""
        self.start_outside(["bash", "--norc", "-i"], stdin=terminal, stdout=terminal, stderr=terminal,
                           env={"PS1": "ready> "}, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))  # fmt: skip
        os.close(terminal)
        self.expect("ready> ")

    def expect(self, *texts):
        for text in texts:
            while text.encode() not in self.screen:
                self.assertTrue(select.select([self.master], [], [], 60)[0], f"no {text!r} in {self.screen!r}")
                self.screen += os.read(self.master, 4096)
            self.screen = self.screen.partition(text.encode())[2]

    def type(self, text, *expected):
        os.write(self.master, text.encode())
        self.expect(*expected)

    def test_resize_interrupt_and_job_control(self):
        self.write("job", """
            trap 'stty size' WINCH
            trap 'echo interrupted; exit 3' INT
            echo started >/dev/stdout
            while :; do if read -t 0.2 part; then echo "got $line$part" >/dev/tty; line=; else line+=$part; fi; done""")  # fmt: skip
        self.type("stty -g >modes; bpfsbx exec --in box -- bash job\n", "started")
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 33, 77, 0, 0))
        self.expect("33 77")
        self.type("\x1a", "Stopped", "ready> ")
        self.type("fg\n", "bash job")
        self.type("one\n", "got one")
        self.type("\x03", "interrupted", "ready> ")
        self.type("echo status $?; stty -g | cmp - modes; echo same $?\n", "status 3", "same 0")

    def test_a_shell_inside_has_its_own_jobs(self):
        self.type("bpfsbx exec --in box -- env PS1=inner'> ' bash --norc -i\n", "inner> ")
        self.type("sh -c 'echo run''ning; exec sleep 900'\n", "running")
        self.type("\x1a", "Stopped", "inner> ")
        self.type("kill -9 %1; wait -f %1; exit 5\n", "ready> ")
        self.type("echo status $?\n", "status 5")

    @slow
    def test_in_a_pipeline_it_takes_keys_only_if_the_command_reads_them(self):
        self.type("bpfsbx exec --in box -- sh -c 'echo; sleep 1' | (read; echo wai''ting; read key </dev/tty; echo next $key)\n", "waiting")
        self.type("one\n", "next one", "ready> ")
        self.type("echo | bpfsbx exec --in box -- sh -c 'echo as''king; read key </dev/tty; echo got $key' | cat\n", "asking")
        self.type("two\n", "got two", "ready> ")

    @slow
    def test_in_the_background_it_stops_to_read(self):
        self.type("set -b; bpfsbx exec --in box -- sh -c 'read key; echo got $key' &\n", "Stopped")
        self.type("fg\n", "echo got")
        self.type("one\n", "got one", "ready> ")

    def test_the_interrupt_key_reaches_the_script_that_ran_it(self):
        self.write("script", "trap 'echo trapped; exit' INT; bpfsbx exec --in box -- sh -c 'echo started; exec sleep 900'")
        self.type("bash script\n", "started")
        self.type("\x03", "trapped", "ready> ")

    def test_only_the_suspend_key_stops_the_script_that_ran_it(self):
        self.write("client", "echo $$ $PPID >pids; exec bpfsbx exec --in box -- sh -c 'echo started; kill -TSTP $$; echo resumed; read key'")
        self.write("script", "sh client; echo ended")
        self.type("bash script\n", "started")
        client, script = map(int, (self.workspace / "pids").read_text().split())
        wait_for(lambda: status_of(client)["State"].startswith("T"))
        os.kill(client, signal.SIGCONT)
        self.expect("resumed")
        self.assertRegex(status_of(script)["State"], "^[RS]")
        self.type("\x1a", "Stopped", "ready> ")
        self.assertRegex(status_of(script)["State"], "^T")
        self.type("fg\n", "bash script")
        self.type("one\n", "ended", "ready> ")

    def test_in_a_pipeline_a_command_that_polls_gets_keys_after_stty(self):
        self.type("bpfsbx exec --in box -- bash -c 'stty echo; echo as''king; read -t 50 key; echo got $key' | cat\n", "asking")
        self.type("one\n", "got one", "ready> ")

    def test_a_background_job_goes_on_and_cannot_read_the_callers_keys(self):
        self.write("job", "(until [ -e go ]; do sleep 0.1; done; seq 99999 && touch wrote; cat <&1 >stolen) &")
        self.type("bpfsbx exec --in box -- sh job; touch go; echo ba''ck; read line; echo got $line\n", "back")
        wait_for((self.workspace / "stolen").exists)
        self.type("private\n", "got private")
        self.assertTrue((self.workspace / "wrote").exists())
        self.assertEqual((self.workspace / "stolen").read_text(), "")
