"""Which requests an inspected rule lets through."""

from support import API, FILES, GatewayTest, allow, inspected, read_all, request

CHUNKED = "Transfer-Encoding: chunked"
HIDDEN = request("DELETE /admin")


def chunked(body):
    return request("POST /ok", CHUNKED) + body


class RulesTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.server = self.web()
        rules = ["POST /v1/messages", "GET /v1/models/**", "* /any/*/end", "GET /@s%2fp"]
        self.start(inspected(*rules))

    def assert_statuses(self, status, requests):
        client = self.connect_tls()
        for each in requests:
            with self.subTest(each):
                data = request(each) if isinstance(each, str) else each
                self.assertEqual(self.send(data, client).status, status)

    def test_listed_requests_pass_unchanged_over_one_upstream_connection(self):
        lines = ["POST /v1/messages", "POST /v1/messages?a=/../b", "GET /v1/models", "GET /@s%2fp"]
        lines += [
            "GET /v1/models/",
            "GET /v1/models/a/b%20c..d",
            "PURGE /any/x/end",
            "HEAD /any/x/end",
        ]
        self.assert_statuses(200, lines)
        self.assertEqual([f"{r.method} {r.path}" for r in self.server.requests], lines)
        self.assertEqual(self.server.accepted, 1)
        self.assert_logged(verdict="allow", op="http", target=f"POST {API}/v1/messages")
        self.assertNotIn("a=", str(self.gateway.log()))

    def test_a_refusal_names_the_rule_and_the_next_request_is_checked_anew(self):
        client = self.connect_tls()
        self.assertEqual(self.send(request("POST /v1/messages"), client).status, 200)
        refusal = self.send(request("POST /v1/files"), client)
        logged = self.assert_logged(verdict="deny", op="http", target=f"POST {API}/v1/files")
        self.assertEqual(refusal.status, 403)
        self.assertRegex(logged["rule"], r"policy.yaml:\d+$")
        self.assertIn(logged["rule"].encode(), refusal.body)
        self.assertEqual(self.send(request("GET /v1/models"), client).status, 200)
        self.assertEqual(len(self.server.requests), 2)

    def test_path_case_and_encoding_tricks_are_refused(self):
        tails = "../x ./x .. %2e%2e/x .%2E/x ..%2fx %252e%252e/x ..;/x ..%5cx a\\b %00 %0d%0a %zz %"
        tails += " %c0%ae%c0%ae/x ..%20/x %u002e %25252525252e"
        lines = [f"GET /v1/models/{tail}" for tail in tails.split()]
        lines += ["GET /v1/messages", "post /v1/messages", "HEAD /v1/models", "POST /V1/messages"]
        paths = "messages/ messages/x messagesx %6dessages messages;x messages%3f /messages"
        lines += [f"POST /v1/{path}" for path in paths.split()]
        lines += ["POST //v1/messages", "GET /v1/modelsx", "GET /any/a%2fb/end", "GET /any//end"]
        self.assert_statuses(403, [*lines, "GET /any/a%5cb/end", "CONNECT /any/x/end"])
        self.assertEqual(self.server.accepted, 0)

    def test_headers_cannot_change_the_method_path_or_host(self):
        headers = ["X-HTTP-Method-Override: DELETE", "x_http_method: PUT", "X-Original-URL: /admin"]
        tricks = [
            request("POST /v1/messages", each) for each in [*headers, f"X-Forwarded-Host: {FILES}"]
        ]
        tricks += [request("GET /v1/models", host=h) for h in (FILES, f"{API}:444", f"{API}@x", "")]
        self.assert_statuses(403, [*tricks, f"GET https://{FILES}/v1/models"])
        self.assertEqual(self.server.accepted, 0)
        self.assert_statuses(200, [f"GET https://{API}/v1/models"])
        self.assertEqual(self.server.requests[0].path, "/v1/models")

    def test_pipelined_requests_are_each_checked_in_order(self):
        client = self.connect_tls()
        last = request("GET /v1/models/last", "Connection: close")
        client.sendall(request("POST /v1/messages", body=b"hi") + b"\r\n" + HIDDEN + last)
        statuses = [part[:3] for part in read_all(client).split(b"HTTP/1.1 ")[1:]]
        self.assertEqual(statuses, [b"200", b"403", b"200"])

    def test_a_large_refused_upload_still_gets_its_answer(self):
        self.assertEqual(self.send(request("PUT /big", body=bytes(20 << 20))).status, 403)

    def test_another_tls_name_is_refused(self):
        self.assertRaisesRegex(OSError, "ACCESS_DENIED", self.connect_tls, tls_name=FILES)


class OverlapTest(GatewayTest):
    def test_plain_and_wildcard_rules_add_nothing_but_inspected_ones_add_up(self):
        self.web()
        rules = [{"host": API, "requests": f"GET /{path}"} for path in "ab"]
        self.start(allow("*.example.test", rules[0], API, rules[1]))
        self.assertEqual([self.send(request(f"GET /{p}")).status for p in "abc"], [200, 200, 403])
        self.assertEqual(
            self.send(request("GET /c"), self.connect_tls(FILES, pinned=True)).status, 200
        )


class SmugglingTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.server = self.web()
        self.start(inspected("POST /ok", "GET /ok"))

    def assert_refused(self, messages):
        for message in messages:
            with self.subTest(message[:120]):
                client = self.connect_tls()
                client.sendall(message + HIDDEN)
                answer = read_all(client)
                self.assertRegex(answer, rb"^HTTP/1.1 4(00|31) ")
                self.assertEqual(answer.count(b"\r\n\r\n"), 1)
        self.assertEqual(self.server.requests, [])
        self.assertEqual(self.send(chunked(b"2;a=b\r\nhi\r\n0\r\n\r\n")).status, 200)

    def test_ambiguous_lengths(self):
        cases = [[CHUNKED, "Content-Length: 5"], ["Content-Length: 5", CHUNKED], [CHUNKED] * 2]
        cases += [["Content-Length: 5", f"Content-Length: {n}"] for n in (5, 6)]
        cases += [
            [f"Content-Length: {n}"] for n in ("+5", "-1", "0x5", "5, 5", "5 5", "", "9" * 20)
        ]
        codings = [
            "xchunked",
            "chunked, identity",
            "gzip, chunked",
            "identity",
            '"chunked"',
            "\vchunked",
        ]
        cases += [[f"Transfer-Encoding: {coding}"] for coding in codings]
        messages = [request("POST /ok", *headers) + b"0\r\n\r\n" for headers in cases]
        self.assert_refused([*messages, chunked(b"0\r\n\r\n").replace(b"1.1", b"1.0")])

    def test_malformed_heads(self):
        headers = ["Transfer-Encoding : chunked", f" {CHUNKED}", "Transfer-Encoding:\r\n chunked"]
        headers += [f"X: a{end}{CHUNKED}" for end in ("\n", "\r", "\0")]
        headers += [f"Host: {FILES}", ": x", "No colon", "X\xa0: y", "X: " + "a" * 70000]
        lines = [
            "GET  /ok",
            "GET\t/ok",
            "GET /ok x",
            " GET /ok",
            "GET ok",
            "GET /ok#x",
            "OPTIONS *",
        ]
        messages = [request("POST /ok", each) for each in headers] + list(map(request, lines))
        messages += [request("GET /ok", *["X: y"] * 300), b"GET /ok HTTP/1.1\r\n\r\n"]
        messages += [b"GET /ok\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]
        self.assert_refused([*messages, request("GET /ok").replace(b"\r", b"")])
        self.assert_logged(verdict="deny", op="http", reason="longer than 64 KiB")

    def test_malformed_chunks(self):
        sizes = [b"0x2", b"+2", b" 2", b"2 x", b"", b"-2", b"1" + b"0" * 15 + b"2", b"f" * 16]
        sizes += [b"2;a\nb", b"2;a\rb", b"2;" + b"a" * 5000, b"1"]
        bodies = [size + b"\r\nhi\r\n0\r\n\r\n" for size in sizes]
        bodies += [
            b"2\nhi\r\n0\r\n\r\n",
            b"2\r\nhi\n0\r\n\r\n",
            b"0\r\n\n",
            b"0\r\nGET /x HTTP/1.1\r\n\r\n",
        ]
        self.assert_refused(map(chunked, bodies))

    def test_connection_cannot_strip_the_framing_and_other_upgrades_are_dropped(self):
        headers = [
            "Connection: Content-Length, Host, Upgrade",
            "Upgrade: h2c",
            "Transfer_Encoding: chunked",
        ]
        self.assertEqual(self.send(request("POST /ok", *headers, body=HIDDEN)).status, 200)
        (seen,) = self.server.requests
        self.assertEqual((seen.headers.keys(), seen.body), (["Host", "Content-Length"], HIDDEN))

    def test_a_body_on_get_ends_the_upstream_connection(self):
        client = self.connect_tls()
        for _ in range(2):
            self.assertEqual(self.send(request("GET /ok", body=HIDDEN), client).status, 200)
        self.assertEqual(self.server.requests[0].headers["Connection"], "close")
        self.assertEqual(self.server.accepted, 2)
