import gzip
import json
from urllib.parse import quote

from support import API, SECRET, GatewayTest, inspected, read_response, read_until, request

JSON = "Content-Type: application/json"
CHUNKED = "Transfer-Encoding: chunked"
TOOLS = {"request": "POST /mcp", "json": {"/method": "tools/call", "/params/name": ["search", "get_*"]}}


def call(name, **more):
    return {"method": "tools/call", "params": {"name": name, **more}}


class BodyTest(GatewayTest):
    def post(self, path, body, headers=(JSON,)):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.send(request(f"POST {path}", *headers, body=body))

    def assert_refused(self, reason, *arguments):
        before = len(self.server.requests)
        response = self.post(*arguments)
        self.assertEqual((response.status, len(self.server.requests)), (403, before), arguments)
        self.assertIn(reason, response.body.decode())


class JsonTest(BodyTest):
    def setUp(self):
        super().setUp()
        self.server = self.web()
        self.start(inspected(TOOLS, {"request": "POST /typed", "json": {"/a~1b/0": [1, True, None]}}))

    def test_listed_values_pass_unchanged_and_others_do_not(self):
        for body in (call("search"), call("get_x", arguments={"a": 1, "A": 2}), [call("search")] * 2):
            self.assertEqual(self.post("/mcp?sessionId=1", body).status, 200)
            self.assertEqual(json.loads(self.server.requests[-1].body), body)
        for body in (call("delete"), call("Search"), call(["search"]), [call("search"), call("x")]):
            self.assert_refused("does not list this /params/name", "/mcp", body)
        self.assert_refused("has no /params/name", "/mcp", {"method": "tools/call"})
        self.assert_logged(verdict="deny", target=f"POST {API}/mcp", reason='"/params/name":"delete"')

    def test_a_failure_is_logged_with_the_operation(self):
        self.server.answer = lambda _: (200, {"Transfer-Encoding": "unknown"}, b"")
        self.assertEqual(self.post("/mcp", call("search")).status, 502)
        self.assert_logged(error="bad response", reason='"/params/name":"search"')

    def test_values_keep_their_type(self):
        for value, status in ((1, 200), (True, 200), (None, 200), ("1", 403), (2, 403), (False, 403)):
            self.assertEqual(self.post("/typed", {"a/b": [value]}).status, status, value)

    def test_what_cannot_be_judged_is_refused(self):
        good = json.dumps(call("search")).encode()
        self.assertEqual(self.post("/mcp", good, [JSON + "; charset=UTF-8"]).status, 200)
        for reason, body in [
            ("repeated key", good[:-1] + b', "\\u006dethod": "x"}'),
            ("take for /method", good[:-1] + b', "METHOD": "x"}'),
            ("take for /params/name", good[:-1] + ', "param\u017f": {}}'.encode()),
            ("take for /params/name", call("search", Name="delete")),
            ("malformed", good + good),
            ("malformed", good.decode().encode("utf-16")),
            ("batch is empty", []),
            ("no body", b""),
        ]:
            self.assert_refused(reason, "/mcp", body)
        for headers in ([], ["Content-Type: text/plain"], [JSON, JSON], [JSON + ";charset=utf-7"]):
            self.assert_refused("Content-Type", "/mcp", good, headers)
        self.assert_refused("encoded", "/mcp", gzip.compress(good), [JSON, "Content-Encoding: gzip"])
        self.assert_refused("Connection", "/mcp", good, [JSON, "Connection: content-type"])
        self.assert_refused("URL's query", "/mcp?params%5Bname%5D=delete", good)

    def test_the_limit_is_1_mib(self):
        body = json.dumps(call("search")).encode().ljust(1 << 20)
        self.assertEqual(self.post("/mcp", body).status, 200)
        self.assertEqual(self.server.requests[0].body, body)
        self.assert_refused("larger than 1 MiB", "/mcp", body + b" ")

    def test_chunks_and_expect(self):
        for name, status in (("search", 200), ("delete", 403)):
            client = self.connect_tls()
            client.sendall(request("POST /mcp", JSON, CHUNKED, "Expect: 100-continue"))
            self.assertIn(b" 100 ", read_until(client, b"\r\n\r\n"))
            for byte in json.dumps(call(name)).encode():
                client.sendall(b"1\r\n%c\r\n" % byte)
            client.sendall(b"0\r\n\r\n")
            self.assertEqual(read_response(client).status, status)
        self.assertEqual([json.loads(each.body) for each in self.server.requests], [call("search")])

    def test_the_body_decides_whether_the_secret_is_attached(self):
        policy = inspected(TOOLS, header="x-key")
        policy["network"]["allow"].insert(0, {"host": API, "requests": "POST /mcp"})
        self.start(policy)
        for name in ("search", "delete"):
            self.post("/mcp", call(name), [JSON, f"x-key: {self.placeholder}"])
        self.assertEqual([each.headers["x-key"] for each in self.server.requests], [SECRET, None])


class GraphqlTest(BodyTest):
    def setUp(self):
        super().setUp()
        self.server = self.web()
        self.start(inspected({"request": "* /q", "graphql": ["query"]}))

    def test_queries_pass_whatever_they_mention(self):
        for document in (
            "{ mutation }",
            "query mutation($a: In = {b: [1]}) @x { a }",
            '# mutation { a }\n{ a(b: "} mutation { \\" #") }',
            '{ a(b: """ \\""" } mutation { " """) ...F } fragment F on mutation { a }',
        ):
            body = {"query": document, "variables": {}, "operationName": None, "extensions": {}}
            self.assertEqual(self.post("/q", body).status, 200, document)
        self.assert_logged(verdict="allow", reason="GraphQL query")

    def test_the_log_has_every_type_in_a_batch(self):
        self.start(inspected({"request": "POST /q", "graphql": ["query", "mutation"]}))
        self.post("/q", [{"query": "mutation { a }"}, {"query": "{ a }"}])
        self.assert_logged(verdict="allow", reason="GraphQL query mutation")

    def test_a_mutation_is_found_anywhere(self):
        for body in (
            {"query": "mutation { a }"},
            {"query": "query A { a } mutation B { b }", "operationName": "A"},
            {"query": "#\rmutation { a }"},
            {"query": '{ a(b: "\\\\") },mutation{ a }'},
            {"query": "subscription { a }"},
            [{"query": "{ a }"}, {"query": "mutation { a }"}],
        ):
            self.assert_refused("allows only query", "/q", body)

    def test_what_cannot_be_judged_is_refused(self):
        for document in ("", "{ a", "{ a )", "type A { a }", '{ a(b: "\n") }', "{a} #\u2028mutation{a}"):
            self.assert_refused("malformed", "/q", {"query": document})
        for more in ({"extensions": {"persistedQuery": {}}}, {"id": "1"}, {"Query": "mutation{a}"}):
            self.assert_refused("persisted", "/q", {"query": "{ a }", **more})
        self.assert_refused("no GraphQL document", "/q", {"query": ["{ a }"]})
        self.assert_refused("URL's query", "/q?query=mutation%7Ba%7D", {"query": "{ a }"})

    def test_a_get_is_judged_by_its_url(self):
        good, bad = "query=" + quote("{ a }"), "query=" + quote("mutation { a }")
        for query in (bad, f"{good}&{bad}", f"{good};{bad}", f"{good}&id=1", f"{good}%00", ""):
            self.assertEqual(self.send(request(f"GET /q?{query}")).status, 403, query)
        upgrade = request(f"GET /q?{good}", "Connection: upgrade", "Upgrade: websocket")
        self.assertEqual((self.send(upgrade).status, self.server.requests), (403, []))
        self.assertEqual(self.send(request(f"GET /q?{good}")).status, 200)
