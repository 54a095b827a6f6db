"""The host configuration, through check --config."""

import json
import os
import pwd

from policy_support import PolicyTest

ME = pwd.getpwuid(os.getuid())
REAL_HOME = os.path.realpath(ME.pw_dir)
MINE = f"{{user: {ME.pw_uid}}}"


class HostConfig(PolicyTest):
    def config(self, text):
        return "--config", self.write(self.root / "etc/host.yaml", "version: 1\n" + text)

    def scope(self, policy="", match="{unit: runner}", more=""):
        self.write(self.root / "etc/a.yaml", "version: 1\n" + policy)
        return self.config(f"scopes:\n- {{name: a, mode: enforce, match: {match}, policy: a.yaml, {more}}}\n")

    def listed(self, config, number=0):
        return [(rule["action"], rule["target"]) for rule in self.check(*config)["scopes"][number]["rules"]]

    def test_defaults(self):
        self.assertEqual(self.check(*self.config("")), {
            "log": None, "log_max_bytes": 100 << 20, "log_keep": 5, "metrics": None,
            "sandboxes_per_user": 256, "scopes": []})

    def test_paths_start_at_the_file(self):
        config = self.config("log: d.jsonl\nmetrics: m.prom\nlog-rotate: {size: 1M, keep: 2}\n"
                             "sandboxes-per-user: 3\n")
        self.assertEqual(self.check(*config), {
            "log": f"{self.root}/etc/d.jsonl", "log_max_bytes": 1 << 20, "log_keep": 2,
            "metrics": f"{self.root}/etc/m.prom", "sandboxes_per_user": 3, "scopes": []})
        self.cwd = self.root
        self.assertEqual(self.check("--config=etc/host.yaml")["log"], f"{self.root}/etc/d.jsonl")

    def test_a_tasks_symlink_cannot_keep_the_scopes_from_loading(self):
        work = self.write(self.root / "work/file", "").parent
        (work / "out").symlink_to("/usr/share")
        config = self.scope("files: {read: [./out]}", more=f"workspace: {work}")
        (scope,) = self.check(*config)["scopes"]
        self.assertNotIn("/usr/share", [rule["target"] for rule in scope["rules"]])
        self.assertIn("the grant is left out", "".join(scope["warnings"]))

    def test_a_scope_that_binds_logins_is_warned_of(self):
        for exempt, is_warned in (("{user: root}", False), ("{unit: ssh}", True)):
            (scope,) = self.check(*self.scope(match="{all: true}", more=f"exempt: [{exempt}]"))["scopes"]
            self.assertEqual("log in" in "".join(scope["warnings"]), is_warned)

    def test_matches(self):
        for written, read in [
            ("{user: root}", {"user": "root", "uid": 0}),
            ("{user: 4000123}", {"user": "4000123", "uid": 4000123}),
            ("{unit: my.app}", {"unit": "my.app.service"}),
            ("{unit: ci.slice}", {"unit": "ci.slice"}),
            ("{cgroup: ci.slice//job/}", {"cgroup": "/ci.slice/job"}),
            ("{cgroup: /sys/fs/cgroup/ci}", {"cgroup": "/ci"}),
            ('{container: {a.b/c: "x-*", d: 1}}', {"container": {"a.b/c": "x-*", "d": "1"}}),
        ]:
            with self.subTest(written):
                scope = self.check(*self.scope(match=written, more=f"exempt: {written}"))["scopes"][0]
                self.assertEqual((scope["match"], scope["exempt"]), (read, [read]))

    def test_text_shows_each_scope(self):
        done = self.bpfsbx("check", *self.scope("network: {allow: a.example}", more="exempt: {user: root}"))
        self.assertEqual(done.returncode, 0, done.stderr)
        for words in ("a (enforce)", "unit runner.service", "user root (uid 0)", "a.example:443", "a.yaml:2"):
            self.assertIn(words, done.stdout)

    def test_mistakes_are_placed_and_explained(self):
        one = "scopes:\n- {name: a, mode: audit, %s}\n"
        for text, words in [
            ("scope: []", 'did you mean "scopes"'),
            ("log: /tmp", "is a directory"),
            ("log: ~/x", "whole path"),
            ("log: x\nmetrics: x", "replace the log"),
            ("log-rotate: {size: 5}", "from 1M"),
            ("log-rotate: {keep: 0}", "from 1 to"),
            ("sandboxes-per-user: many", "from 1 to"),
            ("scopes: [a]", "must hold keys"),
            ("scopes: [{match: {all: true}, mode: audit}]", "no name"),
            ("scopes: [{name: a/b, match: {all: true}, mode: audit}]", "cannot name a scope"),
            ("scopes: [{name: a, match: {all: true}}]", "no mode"),
            ("scopes: [{name: a, match: {all: true}, mode: enforced}]", 'did you mean "enforce"'),
            ("scopes:\n" + "- {name: a, match: {all: true}, mode: audit}\n" * 2, "line 3 is called a too"),
            ("scopes:\n" + "- {}\n" * 33, "more than 32"),
            (one % "", "matches nothing"),
            (one % "match: {}", "exactly one"),
            (one % "match: {user: root, unit: a}", "exactly one"),
            (one % "match: {all: false}", "only be true"),
            (one % "match: {user: no-such-user}", "no user"),
            (one % "match: {cgroup: /}", "all: true"),
            (one % "match: {unit: -.slice}", "all: true"),
            (one % "match: {cgroup: /a/../b}", "cannot be part"),
            (one % "match: {cgroup: /1/2/3/4/5/6/7/8/9}", "more than 8"),
            (one % "match: {unit: a/b}", "not a unit"),
            (one % "match: {unit: a.timer}", "no processes"),
            (one % "match: {unit: a@}", "template"),
            (one % "match: {all: true}, exempt: {all: true}", "cannot exempt all"),
            (one % f"match: {{all: true}}, exempt: [{'{user: root},' * 9}]", "more than 8"),
            (one % "match: {container: agents}", "takes OCI annotations"),
            (one % "match: {container: }", "takes OCI annotations"),
            (one % "match: {container: {a=b}}", "a=b"),
            (one % 'match: {container: {"io.*": b}}', "not an annotation's key"),
            (one % "match: {container: {a: [b, c]}}", "one value"),
            (one % "match: {container: {}}, exempt: {user: root}", "only containers"),
            (one % "match: {container: {a: b}}, exempt: {container: {}}", "exempts every container"),
            (one % "match: {user: root}, exempt: {container: {a: b}}", "only a scope of containers"),
            (one % "match: {container: {a: b}}, workspace: work", "inside each container"),
            (one % "match: {all: true}, policy: gone.yaml", "cannot read the policy"),
        ]:
            with self.subTest(text):
                message = self.refused(*self.config(text))
                self.assertRegex(message, r"host\.yaml:\d+:\d+: ")
                self.assertIn(words, message)

    def test_wrong_use(self):
        self.assertIn("cannot read", self.refused("--config", "gone.yaml"))
        self.assertIn("one file", self.refused("--config"))
        self.assertIn("no option but --json", self.refused(*self.config(""), "--read", "/opt"))

    def test_root_keeps_a_way_in(self):
        self.assertIn("exempt: [{user: root}, {cgroup: /system.slice}]", self.refused(*self.scope(match="{all: true}")))
        self.check(*self.scope(match="{all: true}", more="exempt: [{user: root}]"))
        self.check(*self.config("scopes: [{name: a, match: {all: true}, mode: audit}]"))

    def test_what_only_exec_can_do_is_refused(self):
        for text in ("home: real", "env: {pass: A}", "limits: {pids: 9}",
                     "credentials: {a: {env: A, header: x}}",
                     "network: {allow: [{host: a.example, requests: GET /}]}"):
            with self.subTest(text):
                self.assertRegex(self.refused(*self.scope(text)), r"a\.yaml:2:\d+: .*bpfsbx exec")
                self.check("-p", self.root / "etc/a.yaml")

    def test_relative_paths_need_a_workspace(self):
        for text in ("files: {read: x}", 'files: {deny: "**/.env"}', "extends: strict"):
            with self.subTest(text):
                self.assertIn("workspace: DIR", self.refused(*self.scope(text)))
        rules = self.listed(self.scope("files: {deny: x}", more=f"workspace: {self.work}"))
        for rule in ("write", f"{self.work}"), ("deny", f"{self.work}/x"), ("deny-write", f"{self.work}/.envrc"):
            self.assertIn(rule, rules)

    def test_tilde_is_the_matched_users_home(self):
        text = "files: {write: ~/made-up, unprotect: /x/.git}"
        self.assertIn("matches a user", self.refused(*self.scope(text)))
        self.assertIn("no protection", self.refused(*self.scope(text, MINE)))
        self.assertIn(("write", f"{REAL_HOME}/made-up"), self.listed(self.scope("files: {write: ~/made-up}", MINE)))

    def test_profiles_give_real_caches_and_nothing_from_the_environment(self):
        self.write(self.home / "tools/versions/x")
        self.env |= {"NVM_DIR": f"{self.home}/tools", "PATH": f"{self.home}/tools"}
        config = self.scope("extends: [node, python, rust, go, java]", MINE)
        scope = self.check(*config)["scopes"][0]
        self.assertIn(("write", os.path.realpath(f"{REAL_HOME}/.npm")), self.listed(config))
        self.assertEqual({rule["section"] for rule in scope["rules"]}, {"files"})
        self.assertNotIn(str(self.home), json.dumps(scope))
        self.assertNotIn("/.cache/bpfsbx", json.dumps(scope))
        self.assertEqual([action for action, _ in self.rules("files", "--profile", "node")], ["read"])

    def test_the_log_is_not_reached_through_a_tasks_symlink(self):
        (self.work / "logs").symlink_to(self.home)
        text = f"log: {self.work}/logs/d\nscopes: {{name: a, match: {{unit: a}}, mode: enforce, %s}}"
        self.assertIn("leads out of", self.refused(*self.config(text % f"workspace: {self.work}")))
        self.check(*self.config(text % ""))

    def test_every_scope_protects_all_of_the_daemons_files(self):
        etc = self.root / "etc"
        self.write(etc / "a.yaml", "version: 1\nextends: ./shared.yaml")
        self.write(etc / "shared.yaml", "version: 1")
        config = self.config("log: d.jsonl\nmetrics: m.prom\nscopes:\n"
                             "- {name: a, match: {unit: a}, mode: enforce, policy: a.yaml}\n"
                             "- {name: b, match: {unit: b}, mode: enforce, workspace: .}\n")
        for number in 0, 1:
            rules = self.listed(config, number)
            for name in "host.yaml", "a.yaml", "shared.yaml", "d.jsonl", "d.jsonl.*", "m.prom":
                self.assertEqual(rules.count(("deny-write", f"{etc}/{name}")), 1, name)

    def test_a_containers_paths_are_not_looked_for_here(self):
        config = self.scope("files: {read: /made-up, deny: .env}", "{container: {a: b}}", "workspace: /made-up-too")
        (scope,) = self.check(*config)["scopes"]
        self.assertEqual((scope["state"], scope["warnings"]), ("whole", []))
        self.assertIn(("write", "/made-up-too"), self.listed(config))

    def test_why_answers_for_a_scope(self):
        secret = self.write(self.work / ".env", "")
        config = self.scope("files: {deny: .env}\nnetwork: {allow: a.example}", more=f"workspace: {self.work}")
        for question, status, words in [
            (["write", self.work / "new"], 0, "allowed"),
            (["read", secret], 1, "a.yaml:2"),
            (["write", config[1]], 1, "no flag allows it"),
            (["connect", "a.example"], 0, "a.yaml:3"),
            (["--json", "connect", "b.example"], 1, '"verdict": "deny"'),
        ]:
            done = self.bpfsbx("why", *config, "--scope=a", *question)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(words, done.stdout)
        for options, words in [
            (config, "go together"),
            (["--scope", "a"], "go together"),
            ([*config, "--scope", "b"], 'no scope "b"'),
            ([*config, "--scope", "a", "--read", "/opt"], "drop --read"),
            ([*config, *config, "--scope", "a"], "once each"),
        ]:
            done = self.bpfsbx("why", *options, "read", "/opt")
            self.assertEqual(done.returncode, 125)
            self.assertIn(words, done.stderr)
