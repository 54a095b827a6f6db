"""The landlock engine stops for a rule that it cannot hold, and names its gaps."""

import os
import re

from harness import CHECKOUT, SandboxTest, one_cpu, only_on


@only_on("landlock", "the bpf engine holds these rules and has no gaps")
@one_cpu
class GapTest(SandboxTest):
    def assert_stops(self, flags, reason):
        result = self.run_sandboxed(flags, ["echo", "ran"])
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn(reason, result.stderr)
        self.assertIn("--best-effort", result.stderr)
        self.assertEqual(self.run_sandboxed([*flags, "--best-effort"], ["echo", "ran"]).stdout, "ran\n")

    def gaps(self, flags):
        start = self.assert_ok(self.run_sandboxed(flags, ["true"])).log[0]
        return {text.partition(":")[0] for text in start["gaps"]}

    def test_a_pattern_stops_the_run(self):
        with_except = self.write_policy({"files": {"deny": [{"path": "**/*.pem", "except": ["**/node_modules"]}]}})
        for flags in (["--deny", "**/.env"], ["--deny", "./id_*"], ["-p", with_except]):
            self.assert_stops(flags, "a pattern covers only what matches at the start")

    def test_a_restriction_on_an_absent_path_stops_the_run(self):
        for flag in ("--deny", "--deny-write"):
            self.assert_stops([flag, "config/prod/key"], "nothing is there yet")

    def test_a_grant_on_an_absent_name_in_tmp_stops_the_run(self):
        self.assert_stops(["--write", "/tmp/report"], "nothing is there yet")

    def test_denying_a_file_with_other_links_stops_the_run(self):
        os.link(self.key, self.workspace / "alias")
        self.assert_stops(["--deny", self.key], "through hard links")

    def test_the_start_event_names_the_gaps_and_the_manual_explains_them(self):
        named = self.gaps([])
        self.assertLessEqual({"file-log", "hard-links", "metadata", "new-names", "private-directories",
                              "replaced-paths", "socket-calls", "streams"}, named)  # fmt: skip
        self.assertEqual(self.gaps(["--audit"]), {"audit"})
        explained = re.findall(r"Gap `([\w-]+)`", (CHECKOUT / "docs/engines.md").read_text())
        self.assertLessEqual(named | {"audit"}, set(explained))
