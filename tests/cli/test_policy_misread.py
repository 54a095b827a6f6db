"""A policy that reads differently from how it acts says so, and shows what to write."""

import json
import os

from policy_support import PolicyTest


class MisreadTest(PolicyTest):
    def warnings(self, *options):
        return self.check(*options)["warnings"]

    def assert_warned(self, options, *expected, despite_quiet=False):
        """One warning, the same in check and in exec."""
        (warning,) = self.warnings(*options)
        for text in expected:
            self.assertIn(text, warning)
        (shown,) = self.exec_warnings(*options)
        self.assertIn(expected[0], shown)
        self.assertEqual(self.exec_warnings("-q", *options), [shown] if despite_quiet else [])

    def check_scope(self, text):
        self.policy(text)
        self.write("host.yaml", "version: 1\nscopes:\n  - {name: a, match: {cgroup: /a}, mode: enforce, "
                                "workspace: ., policy: p.yaml}")
        return self.check("--config", "host.yaml")["scopes"][0]


class Words(MisreadTest):
    def test_all_in_network_deny_beats_every_grant(self):
        places = "example.com", "192.0.2.1:80", "localhost:5432", "unix:@db", f"unix:{self.root}/db"
        grants = [f"--net={place}" for place in places]
        for place in places:
            self.assert_allowed("connect", place, *grants)
            self.assert_denied("connect", place, *grants, "--deny-net=all")
        for word in "all", "ALL", "any", "true", "yes", "'*'", "[example.org, all]":
            with self.subTest(word):
                options = self.policy(f"network: {{deny: {word}, allow: example.com, listen: 80}}")
                self.assertIn("p.yaml:2", self.assert_denied("connect", "example.com", *options))
                self.assertEqual({action for action, _ in self.rules("network", *options)}, {"deny"})
                self.assert_warned(options, "denying all beats every", "remove it", despite_quiet=True)

    def test_all_in_network_deny_is_named_with_no_grant_too(self):
        self.assert_warned(self.policy("network: {deny: all}"), "p.yaml:2: denying all", "remove it")

    def test_all_in_network_deny_takes_back_an_inspected_rule(self):
        options = self.policy("network: {allow: {host: example.com, requests: GET /, credential: k}}\n"
                              "credentials: {k: {env: KEY}}")
        self.assert_allowed("connect", "example.com", *options)
        self.assert_denied("connect", "example.com", *options, "--deny-net=all")

    def test_all_in_a_scope(self):
        scope = self.check_scope("network: {deny: all, allow: [example.com, 192.0.2.1]}\nfiles: {deny: all}")
        self.assertEqual({rule["action"] for rule in scope["rules"] if rule["section"] == "network"}, {"deny"})
        self.assertRegex("\n".join(scope["warnings"]), "name of one file.*\n.*denying all")

    def test_a_scopes_policy_cannot_be_a_fifo(self):
        self.check_scope("")
        (self.work / "p.yaml").unlink()
        os.mkfifo(self.work / "p.yaml")
        self.assertIn("not a regular file", self.refused("--config", "host.yaml"))

    def test_words_that_are_read_as_names(self):
        for text, expected, restricts in [
            ("network: {allow: true}", "0.0.0.0/0", False),
            ("network: {allow: all}", "0.0.0.0/0", False),
            ("network: {allow: [{host: any}]}", "0.0.0.0/0", False),
            ("network: {allow: none}", "remove it", False),
            ("network: {allow: off}", "remove it", False),
            ("network: {deny: false}", "remove it", False),
            ("network: {deny: private}", "ranges such as", True),
            ("network: {deny: 'all:22'}", "0.0.0.0/0", True),
            ("network: {deny: 0.0.0.0}", "write 0.0.0.0/0", True),
            ("files: {deny: all}", 'write "."', True),
            ("files: {deny-write: true}", 'write "."', True),
            ("files: {read: all}", "write /", False),
            ("files: {write: none}", "deny-write", False),
            ("env: {pass: all}", 'write "*"', False),
            ("env: {pass: ['!AWS_REGION']}", "does not exclude", True),
            ("network: {allow: {host: a.example, requests: ANY /v1}}", '"* /v1"', False),
            ("network: {allow: {host: a.example, requests: ['GET /u/{id}']}}", "write *", False),
        ]:
            with self.subTest(text):
                self.assert_warned(self.policy(text), expected, "p.yaml:2: ", despite_quiet=restricts)

    def test_such_a_name_can_be_meant(self):
        self.write("all")
        self.assertEqual(self.warnings("--deny=all", "--net=all.", "--deny-net=any.", "--net=db", "--net=lan:22"), [])
        self.assert_allowed("connect", "all", "--net=all.", "--deny-net=any.")


class Variables(MisreadTest):
    def test_nothing_is_expanded(self):
        for text, expected in [
            ('PATH: "$PATH:/x"', "$PATH is not expanded"),
            ('PATH: "/x:${PATH}"', "${PATH} is not expanded"),
            ('DIR: "$(pwd)/x"', "$(pwd) is not expanded"),
            ('EDITOR: "${EDITOR}"', "pass: [EDITOR]"),
            ("CACHE: ~/cache", "~ is not expanded"),
            ('PATH: "/bin:~/bin"', "~ is not expanded"),
            ("DEBUG: null", "not unset"),
        ]:
            with self.subTest(text):
                self.assert_warned(self.policy("env: {set: {%s}}" % text), expected, "p.yaml:2: ")
        self.assert_warned(["--env=PATH=$PATH:/x"], "$PATH is not expanded")
        self.assert_warned(["--env=A=1,B=2"], "give --env once for each")

    def test_ordinary_values_pass(self):
        for value in ("PS1=${USER}$ ", "LDFLAGS=-Wl,-rpath,$ORIGIN", "PRICE=$5", "RE=^a$", "HASH=$2b$10$abc",
                      "GODEBUG=a=1,b=2", "MAKEFLAGS=-s V=1", "REV=HEAD~1", "RANGE=~1.2", "LIST=a, b"):
            self.assertEqual(self.warnings("--env", value), [], value)

    def test_no_part_of_a_secret_is_shown(self):
        for value in "DB_PASSWORD=x$HUNTER2", "A,DB_PASSWORD=HUNTER2", "A=1,DB_PASSWORD=HUNTER2":
            self.assertNotIn("HUNTER2", self.bpfsbx("check", "--env", value).stderr)


class Lists(MisreadTest):
    def test_paths_in_one_value(self):
        for text in (".env, secrets", ".env,secrets", ".env; secrets", ".env secrets", '[".env, secrets"]',
                     "\n    .env\n    secrets", "\n    - .env\n      - secrets", "\n    -.env\n    -secrets",
                     "|\n    .env\n    secrets", "|\n    - .env\n    - secrets"):
            with self.subTest(text):
                self.assert_warned(self.policy(f"files:\n  deny: {text}"), "one path, not a list",
                                   'write [".env", "secrets"]', despite_quiet=True)

    def test_flags_patterns_grants_and_exceptions(self):
        for value, advice in [("a,b", "--deny a --deny b"), ("/a:/b", "--deny /a --deny /b"),
                              ("*.pem,*.key", "--deny '*.pem' --deny '*.key'"),
                              ("*.pem *.key", "--deny '*.pem' --deny '*.key'"),
                              ("**/id_rsa,id_dsa", "--deny '**/id_rsa' --deny id_dsa"),
                              ("[My Notes, b]", "--deny 'My Notes' --deny b")]:
            with self.subTest(value):
                self.assert_warned(["--deny", value], advice, despite_quiet=True)
        self.assert_warned(["--read=/opt /srv"], "--read /opt --read /srv")
        self.assert_warned(self.policy("files: {deny: {path: '*.pem', except: 'a, b'}}"), '["a", "b"]')

    def test_sockets_in_one_value(self):
        for value, second in ("unix:/a unix:/b", "unix:/b"), ("unix:/a,@b", "unix:@b"), ("unix:/a, b.example", "b.example"):
            self.assert_warned(["--deny-net", value], f"--deny-net unix:/a --deny-net {second}", despite_quiet=True)

    def test_real_names_pass(self):
        for name in "Smith, John.pdf", "a - b/c", ".old notes", "{a,b}", "x\\y", "$HOME":
            self.write(name)
            self.assertEqual(self.warnings("--deny", f"./{name}"), [], name)
        for pattern in "a - b/*.txt", "**/Screenshot *.png", "**/*,v", "**/My Notes", "**/$id.tsx":
            self.assertEqual(self.warnings("--deny", pattern), [], pattern)
        self.assert_warned(["--deny=~/Library/Application Support/x"], "nothing is at")

    def test_a_list_that_cannot_load_is_named(self):
        self.policy("", "team.yaml")
        for text, advice in [
            ("network: {allow: 'a.example, b.example'}", '["a.example", "b.example"]'),
            ("network:\n  deny: a.example:22 b.example:22", '["a.example:22", "b.example:22"]'),
            ("network:\n  listen: 80, 443", '["80", "443"]'),
            ("env:\n  pass: A, B", '["A", "B"]'),
            ("extends: node, ./team.yaml", '["node", "./team.yaml"]'),
            ("files:\n  unprotect: .vscode .idea", '[".vscode", ".idea"]'),
            ("files: {deny: '**/.env, **/*.pem'}", '["**/.env", "**/*.pem"]'),
            ("files: {deny: {path: a, except: '**/b, **/c'}}", '["**/b", "**/c"]'),
        ]:
            with self.subTest(text):
                self.assertIn(f"not a list; write {advice}", self.refused(*self.policy(text)))
        for flag, first, second in [("--net", "a.example", "https://b.example"), ("--env", "A", "B"),
                                    ("--profile", "node", "python"), ("--policy", "team.yaml", "p.yaml")]:
            self.assertIn(f"write {flag} {first} {flag} {second}", self.refused(flag, f"{first},{second}"))
        self.assertIn("is not a port", self.refused("--net=a.example:80,443"))


class PathSyntax(MisreadTest):
    def test_syntax_from_elsewhere(self):
        for path, expected in [("/home/$USER/.ssh", "variable is not expanded"), ("!keep", "except"),
                               (".env.{a,b}", "a rule for each name"), ("keys\\*.pem", "backslash"),
                               ("**.pem", '"**/*.pem"'), ("**/.env ", "start or end"),
                               ("\u201c*.pem\u201d", "start or end")]:
            with self.subTest(path):
                self.assert_warned(["--deny", path], expected, despite_quiet=True)

    def test_a_star_before_the_last_part_is_an_error_with_a_way_out(self):
        for pattern, wider in ("/home/*/.*", "/home/**/.*"), ("**/secrets/*.json", "**/secrets"):
            self.assertIn(f'or the wider "{wider}"', self.refused("--deny", pattern))
            self.check("--deny", wider)

    def test_missing_restrictions_take_one_line_in_exec(self):
        for number in range(10):
            self.write(self.home / f".rc{number}")
        options = [f"--deny=~/.rc{number}" for number in range(39)]
        (line,) = self.exec_warnings(*options)
        self.assertIn("nothing is at 29 restricted paths (~/.rc10, ~/.rc11, ~/.rc12, ...)", line)
        self.assertIn("bpfsbx check", line)
        self.assertEqual([warning.split()[5] for warning in self.warnings(*options)],
                         [f"{self.home}/.rc{number};" for number in range(10, 39)])


class AnyDepth(MisreadTest):
    def setUp(self):
        super().setUp()
        self.secret = self.write("../lib/.env")

    def test_it_does_not_reach_a_grant_outside(self):
        options = "--write=../lib", "--deny=**/.env"
        self.assert_allowed("read", self.secret, *options)
        self.assert_warned(options, "add --deny '../lib/**/.env'")
        self.assert_denied("read", self.secret, *options, "--deny=../lib/**/.env")
        self.assertEqual(self.warnings(*options, "--deny=../lib/**/.env"), [])
        self.assert_warned(["--read=~/lib/", "--deny=**/.env"], "~/lib/**/.env")
        self.assert_warned(["--write=../lib", "--deny-write=**/*.lock"], "--deny-write '../lib/**/*.lock'")

    def test_many_patterns_take_one_line_in_exec(self):
        options = "--write=../lib", "--deny=**/.env", "--deny=**/*.pem", "--deny=**/*.key"
        self.assertEqual(len(self.warnings(*options)), 3)
        (line,) = self.exec_warnings(*options)
        self.assertRegex(line, r"\.\./lib/\*\*/\.env.*lists 2 more")

    def test_a_directory_that_comes_later_counts(self):
        self.assertIn("../new/**/.env", self.exec_warnings("--write=../new", "--deny=**/.env")[0])
        self.assertEqual(self.exec_warnings("--write=../new.txt", "--deny=**/.env"), [])

    def test_the_advice_starts_where_the_restriction_does(self):
        options = "-w", self.work, "-p", self.write("p.yaml", "version: 1\nfiles: {deny: '**/.env'}")
        self.assert_warned([*options, "--read=../lib"], 'add ["../lib/**/.env"]')
        self.cwd = self.write("src/a").parent
        self.assert_warned([*options, "--read=../../lib"], f'add ["{self.home}/lib/**/.env"]')

    def test_toolchains_and_profiles_pass(self):
        self.write("../.cache/pip/x")
        self.write("../.nvm/versions/x")
        for options in (["--write=../lib", "--profile=strict"], ["--deny=**/.env", "--profile=node"],
                        ["--deny=**/.env", "--read=/usr/share", "--write=~/.cache/pip"],
                        ["--write=../lib", "--deny=./**/.env"], ["--read=../lib", "--deny-write=**/.env"],
                        ["--write=../lib", "--deny=**/.env", "--deny=~/**/.env"]):
            self.assertEqual(self.warnings(*options), [], options)
        self.write("../.cache/pip/.env")
        self.assert_warned(["--deny=**/.env", "--write=~/.cache/pip"], "~/.cache/pip/**/.env")


class Overlaps(MisreadTest):
    def test_a_plain_rule_adds_nothing_to_an_inspected_one(self):
        for host in "api.example.com", "'*.example.com'":
            options = *self.policy("network: {allow: {host: %s, requests: GET /}}" % host), "--net=api.example.com"
            result = self.check(*options)
            self.assertEqual([rule.get("overridden_by") for rule in result["rules"] if rule["section"] == "network"],
                             [None, "p.yaml:2"])
            self.assertIn("--net api.example.com: this plain rule adds nothing", result["warnings"][0])
            self.assertIn("adds nothing: p.yaml:2 overrides it", self.bpfsbx("check", *options).stdout)

    def test_another_port_or_a_wider_name_adds_something(self):
        options = self.policy("network: {allow: {host: api.example.com, requests: GET /}}")
        result = self.check(*options, "--net=api.example.com:22", "--net=*.example.com")
        self.assertEqual(result["warnings"], [])
        self.assertNotIn("overridden_by", json.dumps(result))

    def test_a_denied_name_is_marked(self):
        self.assertIn("adds nothing: --deny-net",
                      self.bpfsbx("check", "--net=a.example.com", "--deny-net=*.example.com").stdout)

    def test_a_grant_lifts_no_denial_and_takes_nothing_away(self):
        self.write("../lib/docs/a")
        self.write("src/a")
        self.assertIn("stays closed", self.warnings("--deny=../lib", "--read=../lib/docs")[0])
        self.assertIn("stays read-only", self.warnings("--deny-write=.", "--write=src")[0])
        self.assertIn("deny-write would make it read-only", self.warnings("--read=src")[0])
        self.assertEqual(self.warnings("--read=../lib", "--deny=../lib/docs"), [])


class Json(MisreadTest):
    def test_escapes_are_read(self):
        names = ["/opt/caf\u00e9", "/opt/\U0001f600\U0010ffff", "/opt/\\ud83d\\ude00"]
        text = json.dumps({"$schema": "policy.schema.json", "version": 1, "files": {"read": names}})
        for data in text, text.encode("utf-8-sig"), text.replace("/", "\\/").replace("dbff", "DBFF"):
            self.assertEqual(self.rules("files", "-p", self.write("p.json", data)),
                             [("read", name) for name in names])

    def test_half_a_pair_is_an_error(self):
        path = self.write("p.json", '{"version": 1,\n"files": {"read": "/opt/\\ud83d"}}')
        self.assertRegex(self.refused("-p", path), "p.json:2:.*write the character itself")

    def test_yaml_keeps_its_backslashes(self):
        self.assertEqual(self.rules("files", *self.policy("files: {read: '/opt/\\ud83d\\ude00'}")),
                         [("read", "/opt/\\ud83d\\ude00")])
