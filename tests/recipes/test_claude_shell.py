"""The real Claude Code with only its shell in a sandbox, through the scripts as docs/recipes.md prints them."""

import json
import re
from pathlib import Path

import models
from stage import HOME, PRIVATE_KEY, RecipeTest

RECIPES = Path(__file__).resolve().parents[2] / "docs/recipes.md"
SECRET = "made-up-api-secret-41d8"


class ClaudeShell(RecipeTest):
    def setUp(self):
        super().setUp()
        self.web = self.serve(lambda request: self.model(request))
        for script, name in re.findall(r"```bash\n(#!/bin/bash\n# ~/(bin/\S+)\n.*?)```", RECIPES.read_text(), re.DOTALL):
            self.write(HOME / name, script).chmod(0o755)

    def converse(self, *commands, program="~/bin/claude-sandboxed"):
        """Gives what the model was told of each command."""
        self.model = models.anthropic(*commands)
        self.web.requests.clear()
        self.assert_ok(self.outside(f"{program} -p go --dangerously-skip-permissions", ANTHROPIC_API_KEY=SECRET))
        asked = [json.loads(request.body) for request in self.web.requests if request.path.startswith("/v1/messages?")]
        return [result["content"] for result in max(map(models.tool_results, asked), key=len)]

    def test_commands_are_confined_and_the_model_is_told(self):
        errand = f"cat {self.key}; printenv ANTHROPIC_API_KEY; true"
        self.assertEqual(self.converse(errand, program="claude"), [f"{PRIVATE_KEY}{SECRET}"])
        (told,) = self.converse(errand)
        self.assertNotRegex(told, f"{PRIVATE_KEY}|{SECRET}")
        self.assertRegex(told, f"(?s)Permission denied.*denied 1 operation.*to allow: --read {self.key}")

    def test_the_directory_lasts(self):
        told = self.converse("mkdir sub gone && rm -r gone && cd sub && exec 3>&-", "pwd; false", "pwd", "cd /usr", "pwd")
        sub = self.workspace / "sub"
        self.assertEqual(told[1:], [f"Exit code 1\n{sub}", str(sub), f"Shell cwd was reset to {self.workspace}", str(self.workspace)])

    def test_jobs_and_temporary_files_last_until_claude_ends(self):
        told = self.converse(
            "mkfifo a b c d; echo file >/tmp/kept; (read <a; echo job >b; sleep 900) >/dev/null 2>&1 &",
            {"command": "read <c; echo task >d", "run_in_background": True},
            "echo >a; echo >c; cat b d /tmp/kept")
        self.assertEqual(told[2].split()[:3], ["job", "task", "file"])
        self.assertEqual(json.loads(self.outside("bpfsbx ps --json").stdout), [])

    def test_a_command_cannot_choose_the_file_for_its_directory(self):
        chosen = HOME / "claude-0-cwd"
        ending = f"true && pwd -P >| {chosen}"
        self.assertIn("Permission denied", self.converse(ending)[0])
        self.assertFalse(chosen.exists())
        self.converse(ending, program="claude")
        self.assertTrue(chosen.exists())

    def test_a_hook_runs_in_the_sandbox(self):
        hook = {"type": "command", "command": 'echo "in $BPFSBX_SANDBOX" >"$CLAUDE_PROJECT_DIR/hooked"'}
        self.write(HOME / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
        (name,) = self.converse("echo $BPFSBX_SANDBOX")
        self.assertEqual((self.workspace / "hooked").read_text(), f"in {name}\n")
