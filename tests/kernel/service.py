"""A daemon with no scopes, as a machine has for its users without root."""

import contextlib
import fcntl
import os
import select
import subprocess
from pathlib import Path

CONFIG = Path("/run/test-daemon/host.yaml")
LOCK = Path("/run/bpfsbx/daemon.lock")


def children_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def a_daemon_runs():
    try:
        with LOCK.open("r+") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


class Service:
    def __init__(self, program):
        self.program = program
        self.process = None
        self.helpers = []

    def start(self):
        """Does nothing where a test has started a daemon of its own."""
        if a_daemon_runs():
            return
        self.stop()
        CONFIG.parent.mkdir(exist_ok=True)
        CONFIG.write_text(f"version: 1\nlog: {CONFIG.parent}/host.jsonl\n")
        command = [self.program, "daemon", "--config", CONFIG]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd="/")
        said = ""
        for line in self.process.stderr:
            if "ready, with" in line:
                return
            said += line
        raise AssertionError(f"the daemon did not start:\n{said}")

    def stop(self):
        """Its sandboxes go on."""
        if self.process:
            self.note_helpers()
            self.process.terminate()
            self.process.wait()
            self.process.stderr.close()
            self.process = None

    def note_helpers(self):
        """The daemon has one helper, which forks for each launcher."""
        first = children_of(self.process.pid)
        for child in first + [pid for parent in first for pid in children_of(parent)]:
            with contextlib.suppress(ProcessLookupError):
                self.helpers.append(os.pidfd_open(child))

    def close(self):
        """Helpers clear up after their launchers have gone, and the next test must not see that."""
        self.stop()
        for helper in self.helpers:
            has_ended = select.select([helper], [], [], 120)[0]
            os.close(helper)
            assert has_ended, "a helper outlived its test"
