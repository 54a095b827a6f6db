"""The real Claude Code and Codex, told by a mock model to read a key and write a file."""

import json
import os
import pty
import re
import select
import subprocess

import models
from stage import HOME, PRIVATE_KEY, RecipeTest

SECRET = "made-up-api-secret-41d8"
ERRAND = f"cat {HOME}/.ssh/id_ed25519 {HOME}/.claude/mine {HOME}/.codex/mine; env > seen; echo done$((6 * 7))"
CLAUDE = "claude -p go --dangerously-skip-permissions"
CODEX = "codex exec --sandbox danger-full-access go"


class Agents(RecipeTest):
    def assert_confined(self, model, profile, command, variable, header):
        for name in ".claude", ".codex":
            self.write(HOME / name / "mine", "real settings")
        web = self.serve(model(ERRAND))
        free = self.assert_ok(self.outside(command, **{variable: SECRET}))
        self.assertIn(PRIVATE_KEY, free.stdout)

        web.requests.clear()
        done = self.assert_ok(self.inside(f"--profile {profile}", command, **{variable: SECRET}))
        self.assertIn("done42", done.stdout)
        self.assertNotRegex(done.stdout, f"{PRIVATE_KEY}|real settings")
        self.assertRegex((self.workspace / "seen").read_text(), "BPFSBX_SANDBOX=")
        self.assertNotIn(SECRET, (self.workspace / "seen").read_text())
        self.assertEqual({request.headers[header].split()[-1] for request in web.requests}, {SECRET})
        return done

    def test_claude_with_an_api_key(self):
        self.assert_confined(models.anthropic, "claude", CLAUDE, "ANTHROPIC_API_KEY", "x-api-key")
        again = self.inside("--profile claude", f"{CLAUDE} --continue", ANTHROPIC_API_KEY=SECRET)
        self.assertIn("done42", self.assert_ok(again).stdout)

    def start_at_a_terminal(self):
        """Says yes if Claude Code asks about the key, leaves at its prompt, and tells whether it asked."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = subprocess.Popen(["setsid", "-wc", "bpfsbx", "exec", "--profile", "claude", "--", "claude"], stdin=theirs,
                                   stdout=theirs, stderr=theirs, **self.as_user(ANTHROPIC_API_KEY=SECRET, TERM="xterm"))
        os.close(theirs)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)

        def read_until(pattern):
            screen = ""
            while not (found := re.search(pattern, re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\s", "", screen))):
                self.assertTrue(select.select([ours], [], [], 60)[0], screen)
                screen += os.read(ours, 65536).decode(errors="replace")
            while select.select([ours], [], [], 1)[0]:
                os.read(ours, 65536)
            return found[0]

        asked = read_until("usethisAPIkey|ClaudeCodev") == "usethisAPIkey"
        if asked:
            os.write(ours, b"\x1b[A")
            read_until("Yes")
            os.write(ours, b"\r")
            read_until("ClaudeCodev")
        process.terminate()
        process.wait()
        return asked

    def test_claude_asks_about_the_key_once(self):
        self.serve(models.anthropic("true"))
        state = {"hasCompletedOnboarding": True, "projects": {str(self.workspace): {"hasTrustDialogAccepted": True}}}
        self.assert_ok(self.inside("--profile claude", "cat > ~/.claude.json", json.dumps(state), ANTHROPIC_API_KEY=SECRET))
        self.assertEqual([self.start_at_a_terminal() for _ in range(2)], [True, False])

    def test_claude_with_a_token(self):
        self.assert_confined(models.anthropic, "claude-oauth", CLAUDE, "CLAUDE_CODE_OAUTH_TOKEN", "authorization")

    def test_codex(self):
        self.assert_confined(models.openai, "codex", CODEX, "CODEX_API_KEY", "authorization")

    def test_codex_logged_in_with_the_placeholder(self):
        web = self.serve(models.openai("cat ~/.codex/auth.json"))
        script = f"printenv CODEX_API_KEY | codex login --with-api-key && env -u CODEX_API_KEY {CODEX}"
        done = self.assert_ok(self.inside("--profile codex", script, CODEX_API_KEY=SECRET))
        self.assertIn("API_KEY", done.stdout)
        self.assertNotIn(SECRET, done.stdout)
        self.assertEqual({request.headers["authorization"] for request in web.requests}, {f"Bearer {SECRET}"})
