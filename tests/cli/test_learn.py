import json
import os
import re
import resource
from pathlib import Path

from log_support import LogTest, decision, event


class LearnTest(LogTest):
    def learn(self, *lines, start=True):
        """Returns the policy, which `check` must accept."""
        places = {"workspace": self.workspace, "home": self.home} if start else {}
        first = event("start", engine="bpf", mode="audit", command=["work"], **places)
        self.log.write_text(first + "".join(lines))
        self.policy = self.top / "policy.yaml"
        self.policy.write_text(self.bpfsbx("learn", self.log).stdout)
        self.bpfsbx("check", "--portable", "-p", self.policy)
        return self.policy.read_text()

    def rules(self):
        lines = [line.split("  # ")[0].strip() for line in self.policy.read_text().splitlines()]
        return [line.removeprefix("- ") for line in lines if not line.startswith("#")][1:]

    def assert_allowed(self, op, *targets, status=0):
        for target in targets:
            self.bpfsbx("why", "-p", self.policy, op, target, status=status)

    def assert_denied(self, op, *targets):
        self.assert_allowed(op, *targets, status=1)

    def touch(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return path


def reads(*paths):
    return "".join(decision("read", path) for path in paths)


class Files(LearnTest):
    def test_one_sandbox_is_picked_from_a_shared_log(self):
        lines = [json.loads(decision("connect", f"192.0.2.{n}:80")) | {"sandbox": f"s{n}"} for n in (1, 2)]
        self.log.write_text("".join(json.dumps(line) + "\n" for line in lines))
        policy = self.bpfsbx("learn", "--sandbox", "s2", self.log).stdout
        self.assertEqual(("192.0.2.1" in policy, "192.0.2.2" in policy), (False, True))

    def test_an_empty_log_gives_the_base(self):
        self.learn(decision("connect", "unix:/run/nscd/socket"), reads("/proc/1/cmdline"))
        self.assertEqual(self.policy.read_text().splitlines()[1:], ["version: 1"])

    def test_files_fold_into_their_directory(self):
        sdk = [f"/opt/sdk/{part}/{n}" for part in ("lib", "bin", "doc") for n in range(5)]
        self.learn(reads(*sdk, "/srv/data/one", "/srv/out/a"), decision("create", "/srv/out/x.4711"))
        expected = ["files:", "read:", "/opt/sdk", "/srv/data/one", "write:", "/srv/out"]
        self.assertEqual(self.rules(), expected)
        self.assert_allowed("read", *sdk[::5], "/srv/data/one", "/srv/out/a")
        self.assert_denied("read", "/srv/data/two")
        self.assert_denied("write", sdk[0])

    def test_a_directory_that_the_work_made_does_not_open_its_parent(self):
        self.learn(decision("create", "/srv/app/logs"), decision("create", "/srv/app/logs/a"))
        self.assertEqual(self.rules(), ["files:", "write:", "/srv/app/logs"])

    def test_folding_stops_short_of_wide_directories(self):
        for start in (True, False):
            tops = ["", "/etc", "/tmp", "/srv", self.home, self.home / ".config", self.top]
            paths = [f"{top}/made-up-{n}" for top in tops for n in range(8)]
            text = self.learn(reads(*paths, "/", self.home), start=start)
            self.assertEqual(len(self.rules()), len(paths) + 3)
            self.assertIn("home: real", self.rules())
            self.assertIn("# Not granted: read /: ", text)
            self.assert_denied("read", self.home / "other", self.home / ".config/other")

    def test_a_file_saved_through_a_temporary_name(self):
        saved = self.home / ".app.json"
        self.learn(*(decision("rename", f"{saved}.tmp{n}", other=saved) for n in range(50)))
        self.assertEqual(self.rules()[-3:], ["write:", "~/.app.json", '"~/.app.json.*"'])
        self.assert_allowed("write", saved, f"{saved}.tmp999")

    def test_a_move_needs_only_its_refused_end(self):
        self.learn(
            decision("rename", "/srv/out/a b", other="/tmp/own", remedy="--write '/srv/out/a b'"),
            decision("rename", "/srv/in/a", other=self.workspace / "a"),
        )
        self.assertEqual(self.rules(), ["files:", "write:", "/srv/in", "/srv/out"])

    def test_credentials_are_commented_out_and_never_folded_over(self):
        key, dotenv = self.home / ".ssh/id_ed25519", self.home / "app/.env"
        unread = self.touch(self.home / "tool/server.key")
        beside = [self.home / top / name for top in ("app", "tool", ".cargo") for name in "abcd"]
        text = self.learn(reads(*beside, key, dotenv), decision("write", self.home / ".bashrc"))
        self.assertRegex(text, r"(?m)^#    - ~/.ssh/id_ed25519  # WARNING: .*credential")
        self.assertRegex(text, r"(?m)^#    - ~/.bashrc  # WARNING")
        self.assertNotIn("deny:", text)
        self.assert_allowed("read", *beside[::4])
        self.assert_denied("read", key, dotenv, unread, self.home / ".cargo/credentials.toml")
        self.assert_denied("write", self.home / ".bashrc")

    def test_a_credential_under_a_needed_grant_is_denied(self):
        unread = self.touch(self.home / "listed/.netrc")
        many = [f"/srv/big/{n}" for n in range(20000)]
        keys = [f"/srv/big/{n}.pem" for n in range(3000)] + ["/srv/big/a*b/.env"]
        self.learn(reads(unread.parent, *many, *keys))
        self.assert_allowed("read", unread.parent, many[0], many[-1])
        self.assert_denied("read", unread, keys[0], keys[-2], keys[-1])

    def test_only_a_credential_leaves_the_home_private(self):
        self.learn(reads(self.home / ".npmrc"))
        self.assertEqual(self.rules(), [])

    def test_any_name_is_safe(self):
        names = ["a: b #c", '"q\\', "l1\n  - /", "\t\x1b\x85\u2028\ufeff\uffff", "é😀", "[x]{y}?", "z "]
        self.learn(reads(*(self.home / name for name in names)), decision("signal", "".join(names)))
        self.assert_allowed("read", *(self.home / name for name in names))
        self.assert_denied("read", self.home / "other", self.home / "z")

    def test_names_that_a_policy_cannot_spell(self):
        text = self.learn(reads(self.home / "*", "/srv/a/x*y/z", "/srv/b/\\xff", "/srv/../etc", "rel"))
        self.assertEqual(self.rules(), ["files:", "read:", "/srv/a", "/srv/b"])
        self.assertEqual(text.count("# Not granted"), 3)
        self.assert_allowed("read", os.fsdecode(b"/srv/b/\xff"))

    def test_protections_and_the_users_own_rules_stay(self):
        text = self.learn(
            decision("create", self.workspace / ".git/hooks/pre-commit"),
            decision("write", self.workspace / ".vscode/a", remedy="--unprotect .vscode"),
            decision("read", "/srv/closed", rule="team.yaml:4"),
        )
        self.assertEqual(self.rules(), [])
        self.assertRegex(text, r"#  unprotect:\n#    - .git/hooks  # WARNING.*\n#    - .vscode")
        self.assertIn("/srv/closed: denied by the rule team.yaml:4", text)
        (self.workspace / ".git/hooks").mkdir(parents=True)
        self.policy.write_text(text.replace("#files", "files").replace("\n#  ", "\n  "))
        self.assert_allowed("write", ".vscode/a", ".git/hooks/pre-commit")

    def test_what_no_flag_allows_is_named(self):
        text = self.learn(
            decision("ptrace", "pid 1"),
            decision("write", self.log),
            decision("read", "/proc/1/environ"),
            decision("create", "/srv/device", remedy=None),
        )
        self.assertEqual(self.rules(), [])
        self.assertEqual(text.count("# No flag helps: "), 4)

    def test_what_an_earlier_policy_allowed_is_kept(self):
        self.learn(
            decision("read", "/srv/a", verdict="allow", rule="--read /srv/a"),
            decision("read", "/usr/bin/env", verdict="allow"),
            decision("read", "/anywhere", verdict="allow", rule="profile:go"),
        )
        self.assertEqual(self.rules(), ["extends: [go]", "files:", "read:", "/srv/a"])

    def test_a_host_scope_gets_no_home(self):
        self.learn(event("start", command=[]), reads(self.home / "notes"))
        self.assertEqual(self.rules(), ["files:", "read:", str(self.home / "notes")])


class Profiles(LearnTest):
    def test_a_profile_grants_every_toolchain_that_it_is_chosen_for(self):
        source = (Path(__file__).parents[2] / "user/learn/profiles.c").read_text()
        table = re.findall(r'\{"(\w+)",\s*\{([^}]*)\}', source)
        self.assertEqual([name for name, _ in table], ["node", "python", "rust", "go", "java"])
        for name, toolchains in table:
            paths = [self.touch(self.home / top / "file") for top in json.loads(f"[{toolchains}]")]
            self.learn(reads(*paths))
            self.assertEqual(self.rules(), [f"extends: [{name}]"])
            self.assert_allowed("read", *paths)

    def test_caches_become_private_and_credentials_stay_closed(self):
        made = [".npm/_logs/a.log", ".cache", ".cache/go-build/00/a", ".cargo/.package-cache"]
        lines = [decision("create", self.home / path) for path in made]
        self.learn(*lines, reads(self.home / ".npmrc", self.home / ".gitconfig"))
        self.assertEqual(
            self.rules(),
            ["extends: [go, node, rust]", "home: real", "files:", "read:", "~/.gitconfig"],
        )
        self.assert_denied("read", self.home / ".npmrc", self.home / ".npm")


class Network(LearnTest):
    def test_each_kind_of_destination(self):
        self.learn(
            decision("connect", "192.0.2.1:80"),
            decision("connect", "[::ffff:192.0.2.1]:80"),
            decision("connect", "[2001:db8::1]:443"),
            decision("connect", "[::1]:5432"),
            decision("connect", "192.0.2.7:123", protocol="udp"),
            decision("send", "192.0.2.8:123"),
            decision("send", "192.0.2.53:53"),
            decision("connect", "unix:/run/db/.s.5432"),
            decision("connect", "unix:@abstract"),
            decision("dns", "Packages.example.com."),
            decision("dns", "db.example.com"),
            decision("connect", "db.example.com:5432"),
            decision("listen", "0.0.0.0:3000"),
        )
        allowed = ["192.0.2.1:80", "[2001:db8::1]:443", "db.example.com:5432", "localhost:5432"]
        allowed += ["packages.example.com", "udp://192.0.2.7:123", "udp://192.0.2.8:123"]
        allowed += ["unix:/run/db/.s.5432", "unix:@abstract"]
        rules = [rule.strip('"') for rule in self.rules()]
        self.assertEqual(rules, ["network:", "allow:", *allowed, "listen: [3000]"])
        self.assert_allowed("connect", *allowed)
        self.assert_denied("connect", "192.0.2.1:81", "db.example.com:443", "udp://192.0.2.53:53")

    def test_a_name_that_leads_to_a_private_address(self):
        fields = {"reason": "it is private", "remedy": "--net '[fd12::1]:443'"}
        self.learn(decision("connect", "git.example.com:443", **fields))
        self.assertEqual(self.rules()[2:], ['"[fd12::1]:443"', "git.example.com"])

    def test_a_judged_request_keeps_its_operation(self):
        seen = [
            ("GET a.example/t/lib.git/info/refs", "git fetch"),
            ("POST a.example/t/app/git-receive-pack", "git push refs/heads/x: it is not among the rule's refs"),
            ("POST a.example/graphql", "GraphQL mutation: the rule allows only query"),
            ("POST a.example/mcp", 'JSON {"/name":"search"}: the rule does not list this /name'),
            ("POST a.example/mcp", 'JSON {"/name":"*"}: the rule does not list this /name'),
            ("POST a.example/other", "judged body: the body has a repeated key"),
        ]
        self.learn(*(decision("http", target, rule="p.yaml:1", reason=reason) for target, reason in seen))
        rules = json.loads(self.bpfsbx("check", "--portable", "--json", "-p", self.policy).stdout)["rules"]
        self.assertEqual([each for rule in rules for each in rule.get("requests", [])], [
            "POST /graphql with a GraphQL mutation",
            'POST /mcp where /name is "search"',
            "git fetch t/lib",
            "git push t/app to refs/heads/x",
        ])

    def test_any_json_value_gives_a_policy_that_reads(self):
        for value in ("\x7f", "\x85", "\U0001f600", "\ufffe", "12", "a\\\"'#: b", 1.5, None):
            body = json.dumps({"a": value})
            reason = "JSON " + json.dumps({"/a": value}, ensure_ascii=False)
            self.learn(decision("http", "POST a.example/mcp", reason=reason))
            self.bpfsbx("why", "-p", self.policy, "request", "POST https://a.example/mcp", body)

    def test_a_pattern_that_undoes_a_rule_for_bodies_is_named(self):
        judged = decision("http", "POST a.example/api/graphql", reason="GraphQL query")
        for folder, is_named in (("api", True), ("files", False)):
            plain = [decision("http", f"POST a.example/{folder}/{n}") for n in range(50)]
            self.assertEqual("allows any body" in self.learn(judged, *plain), is_named)

    def test_requests(self):
        targets = ["POST api.example.com/v1/messages", "PUT api.example.com/a/[masked]/b"]
        targets += [f"GET api.example.com/v1/models/{n}" for n in range(50)]
        lines = [decision("http", target) for target in targets]
        self.learn(decision("connect", "api.example.com:443"), *lines)
        requests = json.dumps(["GET /v1/models/**", "POST /v1/messages", "PUT /a/*/b"])
        self.assertEqual(self.rules()[2:], ["host: api.example.com", f"requests: {requests}"])

    def test_dangerous_and_malformed_destinations_are_not_granted(self):
        names = ["*.example.com", "a.example\n  - b.example", "0.0.0.0/0:1", "a..b", "", "unix:/run/*"]
        names += ["unix:/run/docker.sock", "unix:/tmp/ssh-x/agent.1", "192.0.2.1:99999", "192.0.2.1"]
        lines = [decision("connect", name) for name in names]
        text = self.learn(*lines, decision("http", "GET a.example/../x"), decision("http", "GET /"))
        self.assertEqual(self.rules(), [])
        self.assertIn("#    - unix:/run/docker.sock  # WARNING", text)


class Input(LearnTest):
    def test_several_logs_a_cut_line_and_lost_events(self):
        self.log.write_text(reads("/srv/a") + event("lost", count=9) + reads("/srv/cut")[:-9])
        result = self.bpfsbx("learn", self.log, "-", input=reads("/srv/b"))
        self.assertIn("    - /srv/a\n    - /srv/b\n", result.stdout)
        self.assertIn("lost 9 events", result.stdout)
        self.assertIn(":3: skipped a line: it is cut short", result.stderr)

    def test_misuse_prints_no_policy(self):
        self.log.write_text(reads("/srv/a"))
        for arguments in ([], [self.log, "missing"], ["--nope", self.log]):
            self.assertEqual(self.bpfsbx("learn", *arguments, status=125).stdout, "")

    def test_a_million_lines_fit_in_little_memory(self):
        shapes = [reads("/opt/sdk/N/lib/N"), reads("/tmp/N"), decision("dns", "hN.example.com")]
        shapes += [event("start", sandbox="N", workspace="/work/N"), decision("signal", "pid N")]
        with self.log.open("w") as log:
            for n in range(1_000_000):
                log.write(shapes[n % 5 if n % 7 == 0 else 0].replace("N", str(n)))

        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (16 << 20, 16 << 20))

        text = self.bpfsbx("learn", self.log, preexec_fn=limit).stdout
        self.assertIn("    - /opt/sdk\n", text)
        self.assertIn("some are missing", text)
