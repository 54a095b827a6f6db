import json
import os
import queue
import time
from contextlib import suppress
from urllib.parse import unquote

from h2 import events
from h2.errors import ErrorCodes

from http2 import Peer, server_context
from mocks import FAR, Server
from support import API, FILES, SECRET, GatewayTest, inspected, internet, read_all, read_until, request

GRPC = ("content-type", "application/grpc"), ("te", "trailers")
JSON = ("content-type", "application/json")
RULES = "* /ok/**", {"request": "POST /mcp", "json": {"/method": "ping"}}
BIG = os.urandom(3 << 20)


class Http2Test(GatewayTest):
    def setUp(self):
        super().setUp()
        self.start(inspected(*RULES, header="x-key"))

    def client(self):
        socket = self.connect_offering("http/1.1", "h2")
        self.assertEqual(socket.selected_alpn_protocol(), "h2")
        return Peer(socket, True)

    def serve_http2(self, on_event):
        def serve(socket):
            peer = Peer(socket, False)
            while True:
                for event in peer.receive():
                    if getattr(event, "stream_id", 0):
                        on_event(peer, event, peer.messages[event.stream_id])

        return self.keep(Server(internet.bind(FAR, 443), serve, server_context()))

    def serve_echo(self):
        self.seen = []

        def echo(peer, event, message):
            if isinstance(event, events.StreamEnded):
                self.seen.append(message)
                key = message.headers.get("x-key", "")
                peer.h2.send_headers(event.stream_id, [(":status", "200"), ("x-echo", key)])
                peer.write(event.stream_id, bytes(message.body))

        return self.serve_http2(echo)


class ToHttp1Test(Http2Test):
    def setUp(self):
        super().setUp()
        self.server = self.web(answer=lambda seen: (200, {}, seen.body or seen.path.encode()))

    def test_each_stream_gets_its_own_verdict(self):
        client = self.client()
        paths = [f"/{'ok' if number % 2 else 'no'}/{number}" for number in range(20)]
        for _ in range(2):
            streams = [client.begin(f"GET {path}", ends=True) for path in paths]
            for path, answer in zip(paths, map(client.wait, streams)):
                self.assertEqual(answer.headers[":status"], "200" if "ok" in path else "403")
                self.assertIn(path.encode(), answer.body)
        self.assertEqual(sorted(each.path for each in self.server.requests), sorted(paths[1::2] * 2))
        self.assert_logged(verdict="deny", target=f"GET {API}/no/0")

    def test_bodies_are_judged_and_credentials_attached(self):
        client = self.client()
        for method, status in (("other", "403"), ("ping", "200")):
            body = json.dumps({"method": method}).encode()
            answer = client.ask("POST /mcp", JSON, ("x-key", self.placeholder), body=body)
            self.assertEqual(answer.headers[":status"], status)
        self.assertEqual(client.ask("GET /ok/a", ("cookie", "theirs")).headers[":status"], "403")
        self.assertEqual([each.headers["x-key"] for each in self.server.requests], [SECRET])

    def test_the_authority_must_be_the_connections_name(self):
        client = self.client()
        self.assertEqual(client.ask("GET /ok/a", authority=FILES).headers[":status"], "403")
        self.assertEqual(client.ask("GET /ok/a", ("host", FILES)).headers[":status"], "400")
        self.assertEqual(self.server.requests, [])
        self.assertEqual(client.ask("GET /ok/a", ("host", API)).headers[":status"], "200")

    def test_nothing_becomes_a_second_request(self):
        hidden = request("GET /no")
        for line, headers, body in [
            ("GET /ok/a HTTP/1.1\r\n\r\nGET /no", [], None),
            ("GET /ok/a", [("x", "a\r\n\r\nGET /no HTTP/1.1")], None),
            ("POST /ok/a", [("content-length", "1")], hidden),
            ("POST /ok/a", [("transfer-encoding", "chunked")], b"0\r\n\r\n" + hidden),
            ("GET /ok/a", [(f"x{number}", "a" * 4000) for number in range(17)], None),
        ]:
            self.assertTrue(self.client().ask(line, *headers, body=body).reset, line)
        self.assertEqual(self.server.requests, [])
        self.assertEqual(self.client().ask("POST /ok/a", body=hidden).body, hidden)

    def test_a_reset_for_a_bad_request_is_logged(self):
        client = self.client()
        for reason, headers in [
            ("malformed", [("x", "a\r\nb")]),
            ("malformed", [("connection", "close")]),
            ("malformed", [("content-length", "1")]),
            ("longer than 64 KiB", [(f"x{number}", "a" * 4000) for number in range(17)]),
        ]:
            before = len(self.gateway.log())
            self.assertTrue(client.ask("GET /ok/a", *headers).reset)
            (decision,) = self.gateway.log()[before:]
            self.assertEqual(decision["verdict"], "deny")
            self.assertIn(reason, decision["reason"])
        self.assertEqual(client.ask("GET /ok/a").body, b"/ok/a")

    def test_large_bodies_and_head(self):
        client = self.client()
        for headers in ([], [("content-length", str(len(BIG)))]):
            self.assertTrue(client.ask("PUT /ok/a", *headers, body=BIG).body == BIG)
        answer = client.ask("HEAD /ok/a")
        self.assertEqual((answer.headers["content-length"], answer.body), ("5", b""))
        self.assertEqual(self.server.accepted, 1)

    def test_a_stalled_stream_takes_no_memory_and_stops_no_other(self):
        self.server.answer = lambda seen: (200, {}, bytes(64 << 20 if "big" in seen.path else 1 << 20))
        client = self.client()
        client.ask("GET /ok/small")
        before = int(self.gateway.status("VmRSS"))
        client.stalled.add(stalled := client.begin("GET /ok/big", ends=True))
        while not client.messages[stalled].body:
            client.receive()
        for _ in range(8):
            self.assertEqual(len(client.ask("GET /ok/small").body), 1 << 20)
        self.assertLess(int(self.gateway.status("VmRSS")) - before, 4096)

    def test_floods_end_the_connection(self):
        def resets(client):
            client.h2.reset_stream(client.begin("GET /ok/a", ends=True))

        for flood in (resets, lambda client: client.h2.update_settings({})):
            client = self.client()
            for _ in range(2500):
                flood(client)
            with suppress(OSError):
                client.flush()
                read_all(client.socket)
        self.assert_logged(verdict="deny", reason="flood")
        self.assertEqual(self.client().ask("GET /ok/a").body, b"/ok/a")

    def test_bad_requests_count_as_a_flood(self):
        client = self.client()
        for _ in range(950):
            client.h2.update_settings({})
        for _ in range(90):
            client.begin("GET /ok/a", ("connection", "close"), ends=True)
        time.sleep(1.1)  # Or the second over which frames are counted could end within the burst.
        with suppress(OSError):
            client.flush()
            read_all(client.socket)
        self.assert_logged(verdict="deny", reason="flood")


class InterimTest(Http2Test):
    """Flow control does not cover heads, so nothing else holds these back."""

    def test_a_flood_from_an_http1_server_is_cut(self):
        def hint(socket):
            read_until(socket, b"\r\n\r\n")
            socket.sendall(b"HTTP/1.1 103 \r\nLink: %s\r\n\r\n" % (b"a" * 2000) * 100)
            socket.sendall(b"HTTP/1.1 204 \r\n\r\n")

        self.serve(hint, tls=True)
        answer = self.client().ask("GET /ok/a")
        self.assertEqual(answer.headers[":status"], "204")
        self.assertIn(answer.interim_count, range(1, 34))

    def test_a_flood_from_an_http2_server_is_cut(self):
        def hint(peer, event, _):
            if isinstance(event, events.StreamEnded):
                for _ in range(100):
                    peer.h2.send_headers(event.stream_id, [(":status", "103"), ("link", "a" * 2000)])
                peer.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)

        self.serve_http2(hint)
        client = self.connect_tls()
        client.sendall(request("GET /ok/a", "Connection: close"))
        answer = read_all(client)
        self.assertIn(b" 204 ", answer)
        self.assertIn(answer.count(b" 103 "), range(1, 34))


class ToHttp2Test(Http2Test):
    def test_clients_of_both_versions_share_a_connection(self):
        server = self.serve_echo()
        old = self.connect_tls()
        for body in (b"", b"a", BIG):
            answer = self.send(request("POST /ok/a", f"X-Key: {self.placeholder}", body=body), old)
            self.assertEqual((answer.body == body, answer.headers["x-echo"]), (True, "*" * len(SECRET)))
        self.assertEqual(self.send(request("GET /no"), old).status, 403)
        self.assertTrue(self.client().ask("PUT /ok/a", body=BIG).body == BIG)
        self.assertEqual([each.headers.get("x-key") for each in self.seen], [SECRET] * 3 + [None])
        self.assertEqual((self.seen[0].headers[":authority"], server.accepted), (API, 1))

    def test_blanks_around_a_value_lose_no_header(self):
        def pad(peer, event, message):
            if isinstance(event, events.StreamEnded):
                headers = [(":status", "200"), ("x-echo", f" {message.headers['x-note']} ")]
                peer.h2.send_headers(event.stream_id, headers, end_stream=True)

        self.serve_http2(pad)
        self.assertEqual(self.client().ask("GET /ok/a", ("x-note", "a ")).headers.get("x-echo"), "a")

    def test_a_silent_connection_is_not_used_again_after_a_client_gave_up(self):
        waiting = queue.Queue()

        def answer(peer, event, message):
            if isinstance(event, events.StreamEnded) and "silent" in message.headers[":path"]:
                waiting.put(True)
            elif isinstance(event, events.StreamEnded):
                peer.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)

        server, client = self.serve_http2(answer), self.client()
        for _ in range(2):
            client.ask("GET /ok/a")
        stream = client.begin("GET /ok/silent", ends=True)
        client.flush()
        waiting.get(timeout=30)
        self.assertEqual(server.accepted, 1)
        client.h2.reset_stream(stream)
        client.ask("GET /no")
        self.assertEqual((client.ask("GET /ok/a").headers[":status"], server.accepted), ("204", 2))

    def test_a_reload_that_denies_the_address_ends_the_sharing(self):
        self.serve_echo()
        self.assertEqual(self.send(request("GET /ok/a")).status, 200)
        policy = inspected(*RULES, header="x-key")
        policy["network"]["deny"] = [FAR]
        self.gateway.reload(policy)
        self.assertEqual(self.send(request("GET /ok/a")).status, 403)

    def test_grpc_streams_both_ways_with_trailers(self):
        def chat(peer, event, message):
            if isinstance(event, events.RequestReceived):
                peer.h2.send_headers(event.stream_id, [(":status", "200"), GRPC[0]])
            elif isinstance(event, events.DataReceived):
                peer.write(event.stream_id, event.data.upper(), ends=False)
            elif isinstance(event, events.StreamEnded):
                trailers = [("grpc-status", "0"), ("saw-te", message.headers["te"])]
                peer.h2.send_headers(event.stream_id, trailers, end_stream=True)

        self.serve_http2(chat)
        client = self.client()
        stream = client.begin("POST /ok/Chat", *GRPC)
        for word in (b"one", b"two"):
            client.write(stream, word, ends=False)
            while not client.messages[stream].body.endswith(word.upper()):
                client.receive()
        client.write(stream, b"")
        self.assertEqual(client.wait(stream).trailers, {"grpc-status": "0", "saw-te": "trailers"})

        refusal = client.wait(client.begin("POST /no/Chat", *GRPC)).headers
        self.assertEqual((refusal[":status"], refusal["grpc-status"]), ("200", "7"))
        self.assertIn(f"refused by {self.gateway.policy}:", unquote(refusal["grpc-message"]))

    def test_resets_pass_both_ways_and_are_no_denials(self):
        seen = queue.Queue()

        def react(peer, event, message):
            if isinstance(event, events.RequestReceived) and "calm" in message.headers[":path"]:
                peer.h2.reset_stream(event.stream_id, ErrorCodes.ENHANCE_YOUR_CALM)
            elif isinstance(event, (events.RequestReceived, events.StreamReset)):
                seen.put(message.reset)

        self.serve_http2(react)
        client = self.client()
        self.assertEqual(client.ask("GET /ok/calm").reset, ErrorCodes.ENHANCE_YOUR_CALM)
        self.assertEqual(self.send(request("GET /ok/calm")).status, 502)
        stream = client.begin("POST /ok/a")
        client.flush()
        self.assertIsNone(seen.get(timeout=30))
        client.h2.reset_stream(stream)
        client.flush()
        self.assertEqual(seen.get(timeout=30), ErrorCodes.CANCEL)
        self.assertEqual({each["verdict"] for each in self.gateway.log()}, {"allow"})

    def test_a_request_that_the_server_did_not_begin_is_sent_again(self):
        def refuse_first(peer, event, _):
            if isinstance(event, events.StreamEnded) and event.stream_id == 1:
                peer.h2.reset_stream(1, ErrorCodes.REFUSED_STREAM)
            elif isinstance(event, events.StreamEnded):
                peer.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)

        self.serve_http2(refuse_first)
        self.assertEqual(self.send(request("GET /ok/a")).status, 204)

    def test_a_response_that_is_cut_short_does_not_look_whole(self):
        def cut(peer, event, _):
            if isinstance(event, events.StreamEnded):
                peer.h2.send_headers(event.stream_id, [(":status", "200")])
                peer.write(event.stream_id, b"half", ends=False)
                raise ConnectionError

        self.serve_http2(cut)
        answer = self.client().ask("GET /ok/a")
        self.assertEqual((answer.has_ended, answer.reset), (False, ErrorCodes.INTERNAL_ERROR))
