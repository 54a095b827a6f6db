"""network.unlisted, as check and why show it."""

import json

from policy_support import PolicyTest


class Unlisted(PolicyTest):
    def verdict(self, target, *flags):
        done = self.bpfsbx("why", "--json", *flags, "connect", target)
        answer = json.loads(done.stdout)
        self.assertEqual(done.returncode, answer["verdict"] != "allow")
        return answer["verdict"]

    def test_the_last_value_wins_and_the_flag_beats_a_file(self):
        self.assertEqual(self.verdict("a.example"), "deny")
        asks = ["-p", self.write("asks.yaml", "version: 1\nnetwork: {unlisted: ask}")]
        denies = ["-p", self.write("denies.yaml", "version: 1\nnetwork: {unlisted: deny}")]
        for flags, expected in ((asks, "ask"), (asks + denies, "deny"), (["--ask", *denies], "ask"), (["--ask-with", "true"], "ask")):
            self.assertEqual(self.verdict("a.example", *flags), expected, flags)

    def test_only_what_no_rule_settles_is_asked_about(self):
        flags = self.policy("network: {unlisted: ask, deny: [d.example, 'p.example:22'],"
                            " allow: [a.example, {host: i.example, requests: GET /}]}")  # fmt: skip
        expected = {"a.example": "allow", "a.example:22": "ask", "d.example": "deny", "p.example:22": "deny",
                    "p.example": "ask", "i.example:22": "deny", "192.0.2.1": "deny", "localhost:80": "deny"}  # fmt: skip
        self.assertEqual({target: self.verdict(target, *flags) for target in expected}, expected)

    def test_check_lists_it(self):
        self.assertRegex(self.bpfsbx("check", "--ask").stdout, r"ask +unlisted names.*--ask\n")
        self.assertNotIn("unlisted names", self.bpfsbx("check").stdout)
        self.assertIn("ask", self.refused(*self.policy("network: {unlisted: aks}")).partition("aks")[2])

    def test_a_host_scope_refuses_it(self):
        config = self.write("host.yaml", "version: 1\nscopes: [{name: a, match: {cgroup: /a}, mode: enforce, policy: a.yaml}]")
        self.write("a.yaml", "version: 1\nnetwork: {unlisted: deny}")
        self.assertEqual(self.bpfsbx("check", "--portable", "--config", config).returncode, 0)
        self.write("a.yaml", "version: 1\nnetwork: {unlisted: ask}")
        self.assertIn("a host scope has no one to ask", self.refused("--portable", "--config", config))
