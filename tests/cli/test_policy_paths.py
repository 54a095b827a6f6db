"""Paths that lead elsewhere, or nowhere."""

import os
import subprocess

from policy_support import BPFSBX, PolicyTest


class Paths(PolicyTest):
    def link(self, name, target):
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(target, self.work / name)

    def test_what_a_protected_directory_links_to_is_protected(self):
        for name in ".claude", ".vscode", ".cursor", ".codex", ".idea":
            target = f"cfg/s{name}.json"
            self.assert_allowed("write", target)
            self.link(f"{name}/settings.json", f"../{target}")
            self.assertEqual(self.assert_denied("write", target), f"--unprotect {name}")
            self.assert_allowed("write", target, "--unprotect", name)

    def test_links_are_followed_in_turn_but_never_to_the_whole_workspace(self):
        self.link(".claude/a/skills", "../../skills")
        self.link("skills/run", "../tools/run")
        self.link(".claude/top", "..")
        self.link(".claude/loop", "loop")
        self.assert_denied("write", "tools/run")
        self.assert_allowed("write", "tools/other")

    def test_a_search_that_is_cut_short_says_so(self):
        self.write(".idea/a/b/c/d/file")
        self.assertIn("too large", self.check()["warnings"][0])

    def test_the_file_behind_a_log_descriptor_is_protected(self):
        for redirections, status in ("3>>log", 1), ("3>>other", 0), ("3>>log >&3", 0), ("3>>log 2>&3", 0):
            script = f'"$0" why --log /dev/fd/3 write log {redirections}'
            done = subprocess.run(["sh", "-c", script, BPFSBX], cwd=self.cwd, env=self.env,
                                  capture_output=True, timeout=60)
            self.assertEqual(done.returncode, status, redirections)

    def test_shell_syntax_in_a_restriction_is_an_error(self):
        for pattern, advice in [("**/*.{pem,key}", '"**/*.pem", "**/*.key"'),
                                ("{a,b}/*.pem", '"a/*.pem", "b/*.pem"'),
                                ("*.p[e3]m", '"*.p*m"'), ("id_?*", '"id_*"'),
                                ("app/[id]/*.ts", "each directory")]:
            for flag in "--deny", "--deny-write":
                self.assertIn(advice, self.refused(flag, pattern))
        self.write("app/[id]/page.ts")
        self.assert_denied("read", "app/[id]/page.ts", "--deny", "app/[id]/*.ts")
        self.assert_denied("read", "what?", "--deny", "what?")

    def test_exec_warns_only_of_restrictions(self):
        (warning,) = self.exec_warnings("--deny=secrtes", "--read=~/.ssh", "--profile=strict")
        self.assertIn("nothing is at", warning)
        self.assertEqual(self.exec_warnings("--deny=secrtes", "-q"), [])
        (warning,) = self.exec_warnings("--net=0.0.0.0/0", "--deny-net=other.example.com")
        self.assertIn("by number", warning)

    def test_a_write_grant_that_the_task_cannot_create(self):
        (warning,) = self.check("--write=~/new/deep/out")["warnings"]
        self.assertIn(f"{self.home}/new is missing", warning)
        for path in "~/out", "new/deep/out":
            (warning,) = self.check("--write", path)["warnings"]
            self.assertIn("holds once it does", warning)

    def test_another_processs_arguments_are_closed(self):
        pid = os.getpid()
        for path in f"/proc/{pid}/cmdline", f"/proc/{pid}/task/{pid}/cmdline":
            self.assertIsNone(self.assert_denied("read", path, "--read=/proc"))
        for path in f"/proc/{pid}/status", "/proc/self/cmdline":
            self.assert_allowed("read", path)
