"""A daemon with no scopes, as a machine has for its users without root."""

import fcntl
import subprocess
from pathlib import Path

CONFIG = Path("/run/test-daemon/host.yaml")
LOCK = Path("/run/bpfsbx/daemon.lock")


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
            self.process.terminate()
            self.process.wait()
            self.process.stderr.close()
            self.process = None
