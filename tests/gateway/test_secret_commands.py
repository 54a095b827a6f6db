import os
import tempfile
from pathlib import Path

from launcher import Gateway, Refused
from support import API, GatewayTest, allow, certificates, read_response, request

COUNT = 'echo >>"$0.runs"; echo "token-$(wc -l <"$0.runs")"'


class CommandTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.outside = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.script = self.outside / "print-token"
        self.server = self.web(answer=lambda seen: (401 if seen.path == "/401" else 200, {}, b""))

    def policy(self, script, **more):
        self.script.write_text(f"#!/bin/sh\n{script}\n")
        self.script.chmod(0o755)
        rules = [{"host": API, "requests": "GET /*", "credential": "api"}]
        rules += [{"host": API, "requests": "GET /open/*"}]
        return {**allow(*rules), "credentials": {"api": {"command": [str(self.script)], **more}}}

    def token_for(self, path="/", *headers):
        self.send(request(f"GET {path}x" if path == "/" else f"GET {path}", *headers))
        return self.server.requests.pop().headers["Authorization"]


class SecretCommandTest(CommandTest):
    def test_it_runs_again_after_a_401_and_only_then(self):
        self.start(self.policy(COUNT, refresh="1h"))
        seen = [self.token_for(path) for path in ("/", "/401", "/", "/", "/open/a")]
        self.assertEqual(seen, [*["Bearer token-1"] * 2, *["Bearer token-2"] * 2, None])
        self.assertNotIn("token-", str([self.gateway.log(), self.gateway.variables]))

    def test_it_runs_again_after_refresh(self):
        self.start(self.policy(f"sleep 0.01; {COUNT}", refresh="0.001s"))
        self.assertGreater(len({self.token_for() for _ in range(5)}), 1)

    def test_with_env_it_goes_only_where_the_placeholder_is(self):
        self.start(self.policy(COUNT, env="API_KEY"))
        self.assertIsNone(self.token_for())
        self.assertEqual(self.token_for("/", f"Authorization: Bearer {self.placeholder}"), "Bearer token-1")

    def test_a_failure_stops_the_start_and_quotes_nothing(self):
        for script, cause in [
            ("echo hidden; echo hidden >&2; exit 3", "exited with 3"),
            ("true", "printed nothing"),
            ("echo hidden; echo hidden", "more than one line"),
            ("yes hidden", "more than 16 KiB"),
        ]:
            with self.assertRaisesRegex(Refused, f'credential "api".*{cause}') as refusal:
                self.start(self.policy(script))
            self.assertNotIn("hidden", str(refusal.exception))

    def test_a_later_failure_fails_requests_until_it_works_again(self):
        self.start(self.policy(COUNT))
        self.policy("echo hidden; exit 3")
        self.token_for("/401")
        response = self.send(request("GET /x"))
        self.assertEqual((response.status, self.server.requests), (502, []))
        self.assertIn(b"exited with 3", response.body)
        self.assertNotIn("hidden", str(self.assert_logged(error="exited with 3")))
        self.policy(COUNT)
        self.assertEqual(self.token_for(), "Bearer token-2")

    def test_a_slow_command_holds_up_only_its_own_requests(self):
        self.start(self.policy(COUNT))
        os.mkfifo(self.outside / "gate")
        self.policy(f"cat {self.outside}/gate")
        self.token_for("/401")
        waiting = self.connect_tls()
        waiting.sendall(request("GET /x"))
        self.assertIsNone(self.token_for("/open/a"))
        self.assert_logged(target=f"GET {API}/open/a")
        (self.outside / "gate").write_text("late\n")
        self.assertEqual(read_response(waiting).status, 200)
        self.assertEqual(self.server.requests[0].headers["Authorization"], "Bearer late")

    def test_it_never_runs_from_or_in_what_the_task_can_write(self):
        writable = {"files": {"write": str(self.outside)}}
        for command in ([str(self.script)], ["sh", str(self.script)]):
            policy = self.policy('echo >"$0.ran"; pwd', command=command)
            self.assertRaisesRegex(Refused, "could change", self.start, policy | writable)
            self.assertFalse(Path(f"{self.script}.ran").exists())
        self.start(policy)
        self.assertEqual(self.token_for(), "Bearer /")
        self.assertRaisesRegex(Refused, "could change", self.gateway.reload, policy | writable)

    def test_it_gets_no_variable_that_leads_to_what_the_task_can_write(self):
        (place := self.outside / "a place").mkdir()
        (self.outside / "link").symlink_to(place)
        leading = {"LIST": f"/usr/lib:{place}:/lib", "OPTION": f"--require {self.outside}/link/a.js -x",
                   "URL": f"--import=file://{place}/a.js"}
        env = {**leading, "MISSING": f"{self.outside}-missing/lib", "KEPT": "/usr/lib"}
        policy = self.policy("echo " + " ".join(f"${{{name}:+{name}}}" for name in env))
        writable = {"files": {"write": str(place)}}
        self.start(policy, **env)
        self.assertEqual(self.token_for(), "Bearer LIST OPTION URL KEPT")
        self.gateway.reload(policy | writable)
        self.token_for("/401")
        self.assertEqual(self.token_for(), "Bearer KEPT")
        with self.assertRaisesRegex(Refused, "exited with 1.*writable place: LIST, OPTION, URL"):
            self.start(self.policy("false") | writable, **leading)

    def test_a_kept_home_keeps_its_placeholder(self):
        def placeholder(home, workspace):
            (self.outside / workspace).mkdir(exist_ok=True)
            env = {"HOME": self.outside, "SSL_CERT_FILE": certificates.ca}
            policy = {**self.policy(COUNT, env="API_KEY"), "home": home}
            gateway = Gateway(policy, env, workspace=self.outside / workspace)
            gateway.stop()
            return gateway.variables["API_KEY"]

        self.assertEqual(placeholder("kept", "a"), placeholder("kept", "a"))
        self.assertNotEqual(placeholder("kept", "a"), placeholder("kept", "b"))
        self.assertNotEqual(placeholder("fresh", "a"), placeholder("fresh", "a"))
