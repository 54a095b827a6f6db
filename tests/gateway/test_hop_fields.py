"""Fields that a Connection header names end at the gateway (RFC 9110, 7.6.1)."""

from mocks import echo
from support import SECRET, GatewayTest, inspected, read_until, request

END = b"\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
NAMING = "Connection: x-one ,, X-TWO\r\nX-One: 1\r\nx-two: 2\r\nX-On: kept\r\nX-One-More: kept\r\n"
NAMING += "X-Three: 3\r\nconnection:\tX-Three\r\nX-One: again\r\nKeep-Alive: timeout=5"
KEPT = b"X-On: kept\r\nX-One-More: kept"


class HopFieldsTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.start(inspected("* /**", header="x-key"))

    def exchange(self, sent, answer, last=END):
        """Gives what the server and the client each got, up to `last`."""
        seen = []

        def serve(peer):
            seen.append(read_until(peer, last))
            peer.sendall(answer)
            echo(peer)

        self.serve(serve, tls=True)
        self.client = self.connect_tls()
        self.client.sendall(sent)
        received = read_until(self.client, last)
        return seen[0], received

    def test_named_headers_are_dropped_in_both_directions(self):
        status = b"HTTP/1.1 204 Empty\r\n"
        seen, received = self.exchange(request("GET /", NAMING), status + NAMING.encode() + END)
        self.assertEqual(seen, request("GET /", KEPT.decode()))
        self.assertEqual(received, status + KEPT + END)

    def test_named_trailers_are_dropped_in_both_directions(self):
        chunked, last = "Transfer-Encoding: chunked", b"X-Last: 1" + END
        trailers = b"0\r\nX-Up: 1\r\nX-Down: 1\r\n" + last
        sent = request("POST /", chunked, "Connection: X-Up") + trailers
        answer = OK + chunked.encode() + b"\r\nConnection: X-Down" + END + trailers
        seen, received = self.exchange(sent, answer, last)
        self.assertEqual(seen, request("POST /", chunked) + b"0\r\nX-Down: 1\r\n" + last)
        self.assertEqual(received, OK + chunked.encode() + END + b"0\r\nX-Up: 1\r\n" + last)

    def test_a_name_holds_for_one_message(self):
        replies = iter([{"Connection": "X-One", "X-One": "1"}, {"X-One": "1"}])
        web, client = self.web(answer=lambda _: (200, next(replies), b"")), self.connect_tls()
        sent = request("GET /", "Connection: X-One", "X-One: 1"), request("GET /", "X-One: 1")
        self.assertEqual([self.send(each, client).headers["X-One"] for each in sent], [None, "1"])
        self.assertEqual([each.headers["X-One"] for each in web.requests], [None, "1"])

    def test_the_host_the_framing_and_the_credential_stay(self):
        naming = "Connection: Host, Content-Length, Transfer-Encoding, X-Key"
        sent = request("POST /", naming, f"X-Key: {self.placeholder}", body=b"body")
        framed = b"Content-Length: 4" + END + b"body"
        seen, received = self.exchange(sent, OK + naming.encode() + b"\r\n" + framed, b"body")
        self.assertEqual(seen, request("POST /", "Content-Length: 4", f"X-Key: {SECRET}") + b"body")
        self.assertEqual(received, OK + framed)

    def test_a_named_header_is_still_checked(self):
        web = self.web()
        for name in ("Cookie", "X-Original-URL"):
            sent = request("GET /", f"Connection: {name}", f"{name}: /x")
            self.assertEqual(self.send(sent).status, 403)
        self.assertEqual(web.requests, [])

    def test_a_websocket_opens_without_the_other_named_headers(self):
        naming = "Connection: Upgrade, X-One\r\nUpgrade: websocket\r\nX-One: 1\r\nSec-WebSocket-A: 1"
        kept = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-A: 1"
        status = b"HTTP/1.1 101 Switching\r\n"
        seen, received = self.exchange(request("GET /", naming), status + naming.encode() + END)
        self.assertEqual((seen, received), (request("GET /", kept), status + kept.encode() + END))
        self.client.sendall(b"frame")
        self.assertEqual(read_until(self.client, b"frame"), b"frame")
