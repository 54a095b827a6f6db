"""The real Claude Code and Codex, told by a mock model to read a key and write a file."""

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

    def test_each_of_claudes_commands_wrapped(self):
        self.serve(models.anthropic(ERRAND))
        wrapper = self.write(HOME / "bin/sandboxed", '#!/bin/sh\nexec bpfsbx exec --profile node -- bash -c "$1"\n')
        wrapper.chmod(0o755)
        done = self.outside(CLAUDE, ANTHROPIC_API_KEY=SECRET, CLAUDE_CODE_SHELL_PREFIX=str(wrapper))
        self.assertRegex(self.assert_ok(done).stdout, "id_ed25519: Permission denied.*done42")
        self.assertNotIn(SECRET, (self.workspace / "seen").read_text())
