"""Body rules, git rules, credentials from a command and --registries, as check and why see them."""

import signal

from policy_support import PolicyTest

RULES = """network:
  allow:
    - host: git.example.com
      git: {fetch: ["team/**"], push: [team/app.git], refs: ["refs/heads/agent/**"]}
      credential: forge
    - host: api.example.com
      requests:
        - {request: POST /graphql, graphql: [query]}
        - {request: POST /mcp, json: {/method: tools/call, /n: [1, "1"]}}
credentials:
  forge: {command: [echo, token], refresh: 30m, format: basic}
"""


class OperationTest(PolicyTest):
    def test_check_lists_them(self):
        rules = self.check(*self.policy(RULES))["rules"]
        self.assertEqual([each for rule in rules for each in rule.get("requests", [])], [
            "git fetch team/**",
            "git push team/app to refs/heads/agent/**",
            "POST /graphql with a GraphQL query",
            'POST /mcp where /method is "tools/call" and /n is 1 or "1"',
        ])
        self.assertIn("from the command echo token, again after 1800 s", str(rules))

    def test_settings_carry_over_beside_a_credential_that_has_no_variable(self):
        self.env["GOPROXY"] = "https://a.example"
        self.assertIn("https://a.example", str(self.check(*self.policy(RULES))["registries"]))

    def test_why(self):
        options, git, api = self.policy(RULES), "https://git.example.com", "POST https://api.example.com"
        for status, *question in [
            (0, "fetch", f"{git}/team/a/b.git"),
            (1, "fetch", f"{git}/other/a"),
            (0, "push", f"{git}/team/app", "refs/heads/agent/a"),
            (1, "push", f"{git}/team/app", "refs/heads/main"),
            (1, "push", f"{git}/team/lib"),
            (0, "request", f"{api}/graphql", '{"query": "{a}"}'),
            (1, "request", f"{api}/graphql", '{"query": "mutation{a}"}'),
            (0, "request", f"{api}/mcp", '{"method": "tools/call", "n": 1}'),
            (1, "request", f"{api}/mcp"),
            (1, "request", "GET https://other.example.com/"),
            (125, "request", "/mcp"),
        ]:
            self.assertEqual(self.bpfsbx("why", *options, *question).returncode, status, question)

    def test_mistakes(self):
        for text, message in [
            ("git: {}", "lists no repository"),
            ("git: {fetch: a, refs: refs/heads/a}", "refs limits a push"),
            ("git: {push: a, refs: []}", "refs is empty"),
            ("git: {push: a, refs: main}", "not a ref's full name"),
            ("git: {push: 'https://a.example/b'}", "without the host"),
            ("requests: [{graphql: query}]", "has no request"),
            ("requests: [{request: POST /, graphql: }]", "graphql is empty"),
            ("requests: [{request: POST /, graphql: querry}]", "unknown type of operation"),
            ("requests: [{request: POST /, json: }]", "json is empty"),
            ("requests: [{request: POST /, json: {method: a}}]", "not a JSON pointer"),
            ("requests: [{request: POST /, json: {/a: {b: c}}}]", "longer pointer"),
        ]:
            self.assertIn(message, self.refused(*self.policy("network: {allow: {host: a.example, %s}}" % text)))
        for text, message in [
            ("command: gh auth token", "list its words"),
            ("command: a, file: b", "one source"),
            ("env: A, refresh: 1m", "refresh runs a command"),
        ]:
            self.assertIn(message, self.refused(*self.policy("credentials: {a: {%s}}" % text)))


class RegistriesTest(PolicyTest):
    def setUp(self):
        super().setUp()
        self.tool(self.root / "bin/npm", 'echo "https://default$(pwd | tr -d /).example/"')
        self.env["PATH"] = f"{self.work}/bin:{self.root}/bin:/usr/bin:/bin"

    def tool(self, path, script):
        self.write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def hosts(self, *options, profile="node"):
        return [target for _, target in self.rules("network", "--profile", profile, *options)]

    def test_the_default_is_asked_outside_and_the_repository_has_no_say(self):
        self.write(".npmrc", "registry=https://theirs.example/\n")
        self.tool("bin/npm", "echo https://theirs.example/")
        self.assertEqual(self.hosts(), [])
        self.assertEqual(self.hosts("--registries"), ["default.example:443"])
        self.assertEqual(self.hosts(*self.policy("network: {registries: true}")), ["default.example:443"])

    def test_no_variable_leads_the_tool_into_the_repository(self):
        self.tool(self.root / "bin/npm", 'echo https://default.example/; [ -z "$LOADS" ] || . "$LOADS"')
        for folder, expected in [(self.root, ["loaded.example:443"]), (self.work, [])]:
            self.env["LOADS"] = str(self.write(folder / "code", "echo https://loaded.example/"))
            self.assertEqual(self.hosts("--registries"), ["default.example:443", *expected])

    def test_a_caller_may_ignore_sigchld(self):
        rules = self.rules("network", "--profile", "node", "--registries",
                           preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertEqual(rules, [("allow", "default.example:443")])

    def test_settings_count_for_the_chosen_profiles_and_tokens_are_not_shown(self):
        self.write(self.home / ".npmrc", "@a:registry=https://a.example/npm/\n//a.example/npm/:_authToken=hidden\n")
        self.write(self.home / ".yarnrc.yml", "npmRegistryServer: https://y.example\nnpmAuthToken: hidden\n")
        self.env["PIP_INDEX_URL"] = "https://me:hidden@p.example/x/simple"
        for profile, expected in [
            ("node", {("a.example:443", "GET /npm/**", True), ("a.example:443", "GET /**", False),
                      ("y.example:443", "GET /**", True), ("default.example:443", "GET /**", False)}),
            ("python", {("p.example:443", "GET /x/**", True), ("p.example:443", "GET /**", False)}),
        ]:
            result = self.check("--profile", profile, "--registries")
            self.assertEqual({(rule["target"], rule["requests"][0], "credential" in rule)
                              for rule in result["rules"] if "requests" in rule}, expected)
            self.assertNotIn("hidden", str(result))

    def test_cargos_default_has_the_download_host_that_the_users_cache_names(self):
        self.tool(self.root / "bin/cargo", "echo 'failed to download from `https://i.example/a`' >&2; exit 101")
        for index, downloads in [("i.example", "files"), ("i.example-other.example", "other")]:
            self.write(self.home / f".cargo/registry/index/{index}-1f/config.json", '{"dl": "https://%s.example/c"}' % downloads)
        self.assertEqual(self.hosts("--registries", profile="rust"), ["i.example:443", "files.example:443"])
        self.assertEqual(self.hosts("--registries", "--write", self.home / ".cargo/registry", profile="rust"), ["i.example:443"])
        self.write(self.home / ".cargo/config.toml", '[source.crates-io]\nreplace-with = "vendored"\n')
        self.assertEqual(self.hosts("--registries", profile="rust"), [])

    def test_uvs_own_index_replaces_the_default(self):
        self.tool(self.root / "bin/python3", "echo https://default.example/simple")
        for value, expected in [("true", []), ("false", ["default.example:443"])]:
            self.write(self.home / ".config/uv/uv.toml", f'[[index]]\nurl = "https://a.example/simple"\ndefault = {value}\n')
            self.assertEqual(self.hosts("--registries", profile="python"), ["a.example:443", *expected])

    def test_cargos_token_does_not_go_to_the_host_of_a_git_index(self):
        self.tool(self.root / "bin/cargo", "false")
        self.env["CARGO_REGISTRIES_A_TOKEN"] = "hidden"
        for prefix, expected in [("sparse+", ["a.example:443"] * 2), ("", [])]:
            self.env["CARGO_REGISTRIES_A_INDEX"] = f"{prefix}https://a.example/team/index"
            self.assertEqual(self.hosts("--registries", profile="rust"), expected)

    def test_settings_that_the_task_can_change_count_for_nothing(self):
        settings = self.write(self.home / ".npmrc", "registry=https://a.example/\n")
        self.assertEqual(self.hosts("--registries"), ["a.example:443"])
        self.assertEqual(self.hosts("--registries", "--write", settings), [])

    def test_what_is_left_out_is_named(self):
        self.tool(self.root / "bin/cargo", "false")
        self.env["npm_config_registry"] = "http://192.0.2.1:4873/"
        for options, message in [
            ([], "allows nothing without the profile"),
            (["--profile", "node"], "only a host name"),
            (["--profile", "rust"], "default registry for rust is not known"),
        ]:
            self.assertIn(message, self.bpfsbx("check", "--registries", *options).stderr)
