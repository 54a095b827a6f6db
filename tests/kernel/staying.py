"""Tests of a sandbox that stays."""

import contextlib
import json
import os
import select
import signal

from enforcement import EnforcementTest, is_running, wait_for
from harness import BPFSBX, ENGINE, IS_LOGGED, argv, only_if, read_log, slow_on


@only_if(IS_LOGGED, "it has a log in every setting")
@slow_on("bpf")
class StayingTest(EnforcementTest):
    def bpfsbx(self, *words, **options):
        return self.run_outside([BPFSBX, *words], **options)

    def rows(self):
        return json.loads(self.assert_ok(self.bpfsbx("ps", "--json")).stdout)

    def start(self, *flags, name="box", **options):
        """Gives the launcher's pid. `self.log` is the sandbox's log."""
        if ENGINE == "bpf":
            self.start_service()
        self.log = self.next_log(self.user)
        result = self.bpfsbx("start", "--engine", ENGINE, "--name", name, "--log", self.log, *flags, **options)
        self.assertEqual(self.assert_ok(result).stdout, f"{name}\n")
        (pid,) = [row["pid"] for row in self.rows() if row["name"] == name]
        self.addCleanup(self.stop, os.pidfd_open(pid))
        return pid

    def stop(self, launcher):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(launcher, signal.SIGTERM)
        select.select([launcher], [], [], 60)
        os.close(launcher)

    def enter(self, command, *flags, name="box", **options):
        log = self.next_log(options.get("user") or self.user)
        process = self.start_outside([BPFSBX, "exec", "--in", name, "--log", log, *flags, "--", *argv(command)], **options)
        process.log_path = log
        return process

    def run_in(self, command, *flags, input=None, **options):
        return self.finish(self.enter(command, *flags, **options), input)

    def events(self, kind):
        return [event for event in read_log(self.log) if event["event"] == kind]

    def await_end(self, launcher):
        wait_for(lambda: not is_running(launcher))
