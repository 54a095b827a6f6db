"""A made-up home with a project in it, and check and why run there."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BPFSBX = os.environ["BPFSBX"]
SOURCE = Path(__file__).resolve().parents[2]


class PolicyTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name).resolve()
        self.home = self.root / "home"
        self.work = self.cwd = self.home / "project"
        self.work.mkdir(parents=True)
        self.key = self.write(self.home / ".ssh/id_ed25519", "made up")
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}

    def write(self, path, text=""):
        path = self.work / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def policy(self, text, name="p.yaml"):
        self.write(name, "version: 1\n" + text)
        return "-p", name

    def bpfsbx(self, *words, **more):
        if words[0] == "check" and "--help" not in words:  # So that no result depends on this machine's kernel.
            words = ("check", "--portable", *words[1:])
        return subprocess.run([BPFSBX, *map(str, words)], cwd=self.cwd, env=self.env, text=True,
                              capture_output=True, timeout=60, **more)

    def check(self, *options, **more):
        done = self.bpfsbx("check", "--json", *options, **more)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def rules(self, section, *options, **more):
        """What the user asked for, without the base."""
        return [(rule["action"], rule["target"]) for rule in self.check(*options, **more)["rules"]
                if rule["section"] == section and rule["origin"] != "default"]

    def refused(self, *options, command="check"):
        done = self.bpfsbx(command, *options)
        self.assertEqual((done.returncode, done.stdout), (125, ""), done.stderr)
        return done.stderr

    def why(self, operation, target, *options):
        done = self.bpfsbx("why", "--json", *options, operation, target)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        answer = json.loads(done.stdout)
        self.assertEqual(answer["verdict"], "deny" if done.returncode else "allow")
        return answer

    def assert_allowed(self, *question):
        answer = self.why(*question)
        self.assertEqual(answer["verdict"], "allow", answer)

    def assert_denied(self, *question):
        answer = self.why(*question)
        self.assertEqual(answer["verdict"], "deny", answer)
        return answer["remedy"]

    def exec_warnings(self, *options):
        """A log that cannot be opened stops exec after its warnings, before it needs privilege."""
        text = self.refused(*options, "--log", "missing/log", "--", "true", command="exec")
        self.assertIn("cannot open the log", text)
        return [line for line in text.splitlines() if "warning:" in line]
