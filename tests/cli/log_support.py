"""Made-up decision logs, for the tests of `log` and `learn`."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BPFSBX = os.environ["BPFSBX"]


def event(name, sandbox="tests", **fields):
    line = {"v": 1, "time": "2026-01-02T03:04:05.678Z", "sandbox": sandbox, "event": name, **fields}
    return json.dumps(line, separators=(",", ":"), default=str) + "\n"


def decision(op, target, **fields):
    usual = {"verdict": "would-deny", "rule": "default", "pid": 42, "uid": 1000, "comm": "node"}
    return event("decision", op=op, target=target, **{**usual, **fields})


class LogTest(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home = self.top / "home"
        self.workspace = self.home / "project"
        self.workspace.mkdir(parents=True)
        self.log = self.top / "log.jsonl"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home)}

    def bpfsbx(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        result = subprocess.run(
            [BPFSBX, *arguments], cwd=self.workspace, env=self.env, encoding="utf-8", **options
        )
        self.assertEqual(result.returncode, status, result)
        return result
