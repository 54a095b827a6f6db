"""Runs that are refused before any sandbox is made."""

import json

from policy_support import PolicyTest


class RefusalTest(PolicyTest):
    def refuse(self, *flags):
        log = self.write("run.jsonl")
        done = self.bpfsbx("exec", "--log", log, *flags, "--", "true")
        (end,) = map(json.loads, log.read_text().splitlines())
        self.assertEqual((done.returncode, end["event"], end["status"], end["reason"]), (125, "exit", 125, "error"))
        return done.stderr, end["error"]

    def test_a_bad_policy_is_logged(self):
        said, logged = self.refuse("--timeout", "soon")
        self.assertIn("--timeout soon", logged)
        self.assertEqual(said, f"bpfsbx: {logged}\n")
        self.assertIn(f"exit 125, error: {logged}", self.bpfsbx("log", "run.jsonl").stdout)

    def test_a_password_in_the_error_is_not_logged(self):
        said, logged = self.refuse("--net", "https://dev:hunter2hunter2@example.com/path")
        self.assertIn("example.com", logged)
        self.assertNotIn("hunter2", logged)

    def test_a_refused_run_follows_no_symlink_to_its_log(self):
        target = self.write("precious", "text")
        (self.cwd / "planted").symlink_to(target)
        self.assertEqual(self.bpfsbx("exec", "--log", "planted", "--timeout", "soon", "--", "true").returncode, 125)
        self.assertEqual(target.read_text(), "text")

    def test_keep_fd_takes_one_open_descriptor(self):
        for value, cause in (("9", "not open"), ("3,4", "one number"), ("-1", "one number"), ("9" * 30, "one number")):
            self.assertIn(cause, self.refuse(f"--keep-fd={value}")[0])
