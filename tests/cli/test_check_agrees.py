"""check compiles what exec and the daemon compile, and no task's files fail a host configuration."""

import json
import os
import subprocess

from policy_support import BPFSBX, PolicyTest


class CheckAgrees(PolicyTest):
    def swell_repository(self, count):
        """Each hook adds 1,900 entries to the kernel's table of names, as 34 deep submodules would."""
        self.write(".git/HEAD")
        (self.work / ".git/hooks").mkdir()
        for n in range(count):
            (self.work / f".git/hooks/{n}").symlink_to(f"../../m{n}" + "/d" * 1900)

    def host(self, *scopes, **settings):
        scopes = [{"name": f"s{n}", "match": {"unit": f"u{n}"}, "mode": "enforce", **s} for n, s in enumerate(scopes)]
        text = json.dumps({"version": 1, "scopes": scopes, **settings}, default=str)
        return "--config", self.write(self.root / "etc/host.yaml", text)

    def states(self, *scopes):
        done = self.bpfsbx("check", "--json", *self.host(*scopes))
        self.assertEqual(done.returncode, 0, done.stderr)
        found = json.loads(done.stdout)["scopes"]
        for scope in found:
            actions = {rule["action"] for rule in scope["rules"]}
            self.assertEqual("read" in actions, scope["state"] != "closed")
            self.assertEqual("write" in actions, scope["state"] == "whole")
            self.assertEqual(f"scope {scope['name']} is " in done.stderr, scope["state"] != "whole")
        return [scope["state"] for scope in found]

    def deep_rules(self, name, count):
        rules = [f"/made-up/{n}" + "/d" * 56 for n in range(count)]
        return self.write(self.root / name, json.dumps({"version": 1, "files": {"read": rules}}))

    def test_a_repository_that_passes_the_limit_stops_exec_and_narrows_only_its_scope(self):
        self.swell_repository(55)
        self.assertRegex(self.refused(), r"needs \d+ entries.*\.gitmodules")
        self.check("--unprotect", ".git")
        other = self.write(self.root / "other/file").parent
        self.assertEqual(self.states({"workspace": other}, {"workspace": self.work}), ["whole", "read-only"])

    def test_the_largest_repository_gives_way_when_the_scopes_together_have_no_room(self):
        self.swell_repository(40)
        self.assertEqual(self.states({"workspace": self.work}), ["whole"])
        large = {"policy": self.deep_rules("large.yaml", 1600), "workspace": self.home / ".ssh"}
        self.assertEqual(self.states(large, {"workspace": self.work}), ["whole", "read-only"])

    def test_symlinks_that_swell_a_policys_own_rules_close_its_scope(self):
        for n in range(60):
            (self.work / f"link{n}").symlink_to(f"/made-up/{n}" + "/d" * 2000)
        policy = self.write(self.root / "p.yaml", json.dumps({"version": 1, "files": {"deny": os.listdir(self.work)}}))
        self.assertEqual(self.states({"workspace": self.work, "policy": policy}, {"workspace": self.work}), ["closed", "whole"])

    def test_rules_that_are_too_many_as_written_are_an_error(self):
        self.assertIn("scope s0: the policy needs", self.refused(*self.host({"policy": self.deep_rules("a.yaml", 2000)})))
        each = {"policy": self.deep_rules("b.yaml", 1600)}
        self.assertIn("the scopes together need", self.refused(*self.host(each, each, each)))

    def test_a_missing_or_replaced_workspace_narrows_its_scope(self):
        os.mkfifo(self.root / "fifo")
        (self.root / "loop").symlink_to("loop")
        places = [self.work, self.root / "gone", self.root / "fifo", self.key, self.root / "loop"]
        self.assertEqual(self.states(*({"workspace": place} for place in places)), ["whole"] + ["read-only"] * 3 + ["closed"])

    def test_a_workspace_is_not_reached_through_a_symlink_that_the_scope_can_replace(self):
        (self.work / "link").symlink_to(self.key.parent)
        policy = self.write(self.root / "p.yaml", f"version: 1\nfiles: {{write: {self.work}}}")
        scope = {"workspace": self.work / "link"}
        self.assertEqual(self.states(scope, {**scope, "policy": policy}), ["whole", "closed"])

    def check_here(self, *options):
        """Without the --portable that the other tests get."""
        return subprocess.run([BPFSBX, "check", *options], cwd=self.cwd, env=self.env, text=True, capture_output=True)

    def test_a_pattern_passes_on_either_engine(self):
        for engine in ("auto", "landlock"):
            done = self.check_here("--engine", engine, "--profile", "strict")
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_gateways_proxy_is_read(self):
        self.env["HTTPS_PROXY"] = "socks5://proxy.example"
        done = self.check_here("--net", "a.example")
        self.assertEqual(done.returncode, 125)
        self.assertIn("names no proxy", done.stderr)
        self.check("--net", "a.example")

    def test_a_secret_that_is_not_set_is_named(self):
        policy = self.policy("credentials: {api: {env: KEY, header: x-key}}\n"
                             "network: {allow: [{host: a.example, requests: GET /, credential: api}]}")
        self.assertIn("KEY is unset", self.check_here(*policy).stderr)
        self.env["KEY"] = "made-up"
        self.assertEqual(self.check_here(*policy).stderr, "")
