import base64
import urllib.parse
from pathlib import Path

from launcher import Refused
from support import API, FILES, SECRET, GatewayTest, certificates, folder, inspected, request


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


class CredentialTest(GatewayTest):
    def start_api(self, **env):
        self.start(inspected("* /v1/**", header="x-api-key"), **env)
        self.ours = f"X-Api-Key: {self.placeholder}"

    def test_the_secret_replaces_the_placeholder_in_its_header_alone(self):
        web = self.web()
        self.start_api()
        held = self.placeholder
        sent = request(f"POST /v1/x?q={held}", self.ours, f"X-Note: {held}", body=held.encode())
        self.assertEqual(self.send(sent).status, 200)
        self.assertEqual(self.send(request("GET /v1/x")).status, 200)
        first, second = web.requests
        self.assertEqual(first.headers["x-api-key"], SECRET)
        self.assertEqual((first.headers["x-note"], first.body), (held, held.encode()))
        self.assertNotIn(SECRET, first.path + str(second.headers))

    def test_the_placeholder_is_new_for_each_run_but_for_its_last_20_characters(self):
        self.start_api()
        first = self.placeholder
        self.start_api()
        self.assertNotEqual(self.placeholder, first)
        self.assertEqual(self.placeholder[-20:], first[-20:])

    def test_the_secret_shows_nowhere(self):
        self.web()
        self.start_api()
        shown = [self.send(request(line, self.ours)).body for line in ("GET /v1/x", "GET /no")]
        shown += [self.gateway.variables, self.gateway.log()]
        shown += [Path(f"/proc/{self.gateway.pid}/cmdline").read_bytes()]
        shown += [file.read_bytes() for file in self.gateway.folder.iterdir()]
        self.assertNotIn(SECRET, str(shown))

    def test_any_other_credential_is_refused_instead_of_ours_or_beside_it(self):
        web = self.web()
        self.start_api()
        names = (
            "x-api-key X_API_KEY Authorization Proxy-Authorization Cookie Api-Key X-Goog-Api-Key"
        )
        names += " X-Auth-Token Private-Token X-Amz-Security-Token Ocp-Apim-Subscription-Key"
        others = [f"{name}: theirs" for name in names.split()]
        others += [
            f"{self.ours}, theirs",
            f"{self.ours}x",
            "Sec-WebSocket-Protocol: api-key.theirs",
        ]
        client = self.connect_tls()
        for other in others:
            for headers in ([other], [self.ours, other], [other, self.ours]):
                self.assertEqual(
                    self.send(request("GET /v1/x", *headers), client).status, 403, headers
                )
        for query in ("key=k", "a=1&api_key=k", "a;access_token=k", "API%5fKEY=k", "token[]=k"):
            self.assertEqual(
                self.send(request(f"GET /v1/x?{query}", self.ours), client).status, 403
            )
        for refused in (
            request("GET /v1/x", self.ours, self.ours),
            request("TRACE /v1/x", self.ours),
        ):
            self.assertEqual(self.send(refused, client).status, 403)
        trailer = (
            request("POST /v1/x", "Transfer-Encoding: chunked") + b"0\r\nCookie: theirs\r\n\r\n"
        )
        self.assertEqual(self.send(trailer).status, 400)
        self.assertEqual(web.requests, [])
        self.assertNotIn("theirs", str(self.gateway.log()))

        harmless = ["Idempotency-Key: 1", "npm-auth-type: web", "Authorization:"]
        sent = request("GET /v1/x?page_token=2&max_tokens=3", self.ours, *harmless)
        self.assertEqual(self.send(sent, client).status, 200)

    def test_it_goes_only_to_its_own_host_and_requests(self):
        web = self.web()
        policy = inspected("GET /private", header="x-api-key")
        policy["network"]["allow"] += [{"host": h, "requests": "GET /public"} for h in (API, FILES)]
        self.start(policy)
        ours = f"x-api-key: {self.placeholder}"
        self.send(request("GET /public", ours, host=FILES), self.connect_tls(FILES))
        self.send(request("GET /public", ours))
        self.assertEqual(
            self.send(request("GET /private", ours), self.connect_tls(FILES)).status, 403
        )
        self.assertEqual(self.send(request("GET /public", "x-api-key: theirs")).status, 403)
        self.send(request("GET /private", ours))
        keys = [each.headers["x-api-key"] for each in web.requests]
        self.assertEqual(keys, [self.placeholder, None, SECRET])

    def test_it_goes_only_over_tls(self):
        web = self.web(8443, tls=False)
        self.start(inspected("GET /", host=f"{API}:8443", header="x-api-key"))
        sent = request("GET /", f"x-api-key: {self.placeholder}")
        self.assertEqual((self.send(sent, self.connect(port=8443)).status, web.accepted), (403, 0))

    def test_it_goes_only_to_a_verified_server(self):
        web = self.web()
        self.start_api(SSL_CERT_FILE="")
        self.assertEqual(self.send(request("GET /v1/x", self.ours)).status, 502)
        self.assert_logged(op="connect", target=f"{API}:443", error="issuer certificate")
        self.assertEqual(web.requests, [])

    def test_formats(self):
        web = self.web()
        cases = [
            ("Bearer {}", SECRET, "bearer {}".format, f"Bearer {SECRET}"),
            ("basic", SECRET, lambda held: basic(f"git:{held}"), basic(f"git:{SECRET}")),
            ("basic", SECRET, lambda held: basic(f"{held}:"), basic(f"{SECRET}:")),
            ("basic", "me:pass", lambda held: basic(f"anyone:{held}"), basic("me:pass")),
        ]
        for form, secret, make, expected in cases:
            self.start(inspected("GET /", format=form), API_KEY=secret)
            self.send(request("GET /", f"Authorization: {make(self.placeholder)}"))
            self.assertEqual(web.requests.pop().headers["authorization"], expected)
            for value in (basic("git:theirs"), basic(f"{self.placeholder}:theirs"), "Basic !", "x"):
                self.assertEqual(self.send(request("GET /", f"Authorization: {value}")).status, 403)

    def test_echoes_in_headers_are_masked_and_sessions_stay_outside(self):
        def echo_headers(seen):
            encoded = urllib.parse.quote(SECRET, safe="")
            headers = {"X-Sent": seen.headers["authorization"], "X-Plain": f"a {SECRET} b"}
            return 200, {**headers, "Location": f"/?k={encoded}", "Set-Cookie": "session=1"}, b""

        self.web(answer=echo_headers)
        self.start(inspected("GET /", format="basic"))
        headers = self.send(
            request("GET /", f"Authorization: {basic(f'u:{self.placeholder}')}")
        ).headers
        self.assertEqual(headers["X-Plain"], f"a {'*' * len(SECRET)} b")
        self.assertRegex(headers["X-Sent"], r"^Basic \*+$")
        self.assertRegex(headers["Location"], r"^/\?k=\*+$")
        self.assertIsNone(headers["Set-Cookie"])

    def test_a_secret_may_come_from_a_file(self):
        web, file = self.web(), Path(folder.name, "token")
        file.write_text("from-a-file\n")
        self.start(inspected("GET /", header="x-key", file=str(file)))
        self.send(request("GET /", f"x-key: {self.placeholder}"))
        self.assertEqual(web.requests[0].headers["x-key"], "from-a-file")

    def test_a_missing_or_malformed_secret_stops_the_run(self):
        self.assertRaisesRegex(Refused, "API_KEY is unset or empty", self.start_api, API_KEY="")
        with self.assertRaisesRegex(Refused, "API_KEY must hold one line") as refusal:
            self.start_api(API_KEY=f"{SECRET}\r\nX: y")
        self.assertNotIn(SECRET, str(refusal.exception))

    def test_bundles_hold_the_callers_certificates_and_no_key(self):
        self.start_api(SSL_CERT_FILE=certificates.both)
        self.assertIn("PRIVATE KEY", certificates.both.read_text())
        for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            bundle = Path(self.gateway.variables[variable]).read_text()
            self.assertIn(certificates.both.read_text().splitlines()[1], bundle)
            self.assertNotIn("KEY-----", bundle)
        self.assertRaisesRegex(
            Refused, "SSL_CERT_FILE: cannot read", self.start_api, SSL_CERT_FILE="/none"
        )
