"""What real clients and servers do on an inspected connection."""

import os
import queue
import threading
import time

from mocks import echo
from support import GatewayTest, half_close, inspected, read_all, read_response, read_until, request

END = b"\r\n\r\n"
CHUNKED_OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
UPGRADE = ["Connection: keep-alive, Upgrade", "Upgrade: websocket"]
SWITCHED = b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


class TrafficTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.start(inspected("* /**"))

    def answer_with(self, answer, then=lambda peer: None):
        def serve(peer):
            read_until(peer, END)
            peer.sendall(answer)
            then(peer)

        return self.serve(serve, tls=True)

    def test_chunked_bodies_cross_whole_in_pieces_of_any_size(self):
        web = self.web()
        client, data = self.connect_tls(), os.urandom(300000)
        client.sendall(request("POST /", "Transfer-Encoding: chunked"))
        for byte in b"3;x=y\r\nabc\r\n":
            client.sendall(bytes([byte]))
        rest = b"%X\r\n%s\r\n0\r\nDigest: 1\r\n\r\n" % (len(data), data)
        self.assertEqual(self.send(rest, client).status, 200)
        self.assertTrue(web.requests[0].body == b"abc" + data)

    def test_the_client_may_wait_for_100_continue(self):
        web = self.web()
        client = self.connect_tls()
        client.sendall(request("PUT /", "Expect: 100-continue", "Content-Length: 2"))
        self.assertEqual(read_until(client, END), b"HTTP/1.1 100 Continue" + END)
        self.assertEqual((self.send(b"hi", client).status, web.requests[0].body), (200, b"hi"))

    def test_an_answer_before_the_body_ends_the_connection(self):
        self.answer_with(b"HTTP/1.1 413 Large\r\nContent-Length: 0\r\n\r\n", read_all)
        response = self.send(request("PUT /", "Expect: 100-continue", "Content-Length: 9"))
        self.assertEqual((response.status, response.will_close), (413, True))

    def test_a_client_that_half_closes_gets_its_answer(self):
        self.answer_with(b"", lambda peer: (read_all(peer), peer.sendall(CHUNKED_OK + b"0" + END)))
        client = self.connect_tls()
        client.sendall(request())
        half_close(client)
        self.assertEqual(read_response(client).status, 200)

    def test_each_event_arrives_before_the_next_is_sent(self):
        events = queue.Queue()

        def stream(peer):
            while event := events.get():
                peer.sendall(b"%x\r\n%s\r\n" % (len(event), event))
            peer.sendall(b"0\r\nX-Done: 1" + END)

        self.answer_with(CHUNKED_OK, stream)
        client = self.connect_tls()
        client.sendall(request())
        read_until(client, END)
        for number in range(3):
            events.put(b"data: %d\n\n" % number)
            self.assertEqual(read_until(client, b"\n\n\r\n"), b"9\r\ndata: %d\n\n\r\n" % number)
        events.put(None)
        self.assertEqual(read_until(client, END), b"0\r\nX-Done: 1" + END)

    def test_a_client_that_leaves_ends_the_servers_connection(self):
        ended = threading.Event()
        self.answer_with(CHUNKED_OK, lambda peer: (read_all(peer), ended.set()))
        client = self.connect_tls()
        client.sendall(request())
        read_until(client, END)
        client.close()
        self.assertTrue(ended.wait(30))

    def test_websocket(self):
        self.answer_with(SWITCHED + b"hello", echo)
        client, frame = self.connect_tls(), os.urandom(50000) + b"end of frame"
        client.sendall(request("GET /ws", *UPGRADE))
        self.assertEqual(read_until(client, b"hello"), SWITCHED + b"hello")
        client.sendall(frame)
        half_close(client)
        self.assertTrue(read_all(client) == frame)

    def test_a_declined_upgrade_opens_no_tunnel(self):
        web = self.web()
        client = self.connect_tls()
        client.sendall(request("GET /ws", *UPGRADE) + request("GET /a/../b", "Connection: close"))
        self.assertIn(b"HTTP/1.1 403", read_all(client))
        self.assertEqual(len(web.requests), 1)

    def test_responses_without_a_body_or_a_length(self):
        cases = [
            ("HEAD /", b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", b""),
            ("GET /", b"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", b""),
            ("GET /", b"HTTP/1.0 200\nServer: old\n\nto the end", b"to the end"),
        ]
        answers = iter(answer for _, answer, _ in cases)
        self.answer_with(b"", lambda peer: peer.sendall(next(answers)))
        for line, _, body in cases:
            self.assertEqual(self.send(request(line)).body, body)

    def test_an_http_1_0_client_needs_no_host(self):
        self.web()
        response = self.send(b"GET /old HTTP/1.0\r\n\r\n")
        self.assertEqual((response.status, response.will_close), (200, True))

    def test_a_server_that_closed_or_spoke_while_idle_is_dialed_again(self):
        done = queue.Queue()
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
        extras = iter([b"", answer.replace(b"ok", b"no"), b""])

        def finish(peer):
            time.sleep(0.02)
            peer.sendall(next(extras))
            half_close(peer)
            done.put(read_all(peer))

        server, client = self.answer_with(answer, finish), self.connect_tls()
        for _ in range(3):
            self.assertEqual(self.send(request(), client).body, b"ok")
            done.get(timeout=30)
        self.assertEqual(server.accepted, 3)

    def test_a_gigabyte_each_way_takes_constant_memory(self):
        size, block = 1 << 30, bytes(1 << 20)

        def take(peer):
            left, space = size, bytearray(1 << 16)
            while left and (count := peer.recv_into(space, min(left, len(space)))):
                left -= count
            return left

        def give(peer):
            for _ in range(size // len(block)):
                peer.sendall(block)

        head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size
        self.answer_with(b"", lambda peer: take(peer) or (peer.sendall(head), give(peer)))
        client = self.connect_tls()
        client.sendall(request("PUT /", f"Content-Length: {size}"))
        before = int(self.gateway.status("VmHWM"))
        give(client)
        self.assertEqual(read_until(client, END), head)
        self.assertEqual(take(client), 0)
        self.assertLess(int(self.gateway.status("VmHWM")) - before, 4096)
