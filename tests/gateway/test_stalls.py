"""In a file of its own, so that the other tests run while it waits out the gateway's 10 s limit."""

from support import API, FILES, GatewayTest, allow, client_hello, read_all, read_response, request


class StallTest(GatewayTest):
    def test_stalled_peers_are_refused_while_others_are_served(self):
        self.web()
        self.serve(read_all, port=8443)
        rules = [{"host": host, "requests": "GET /"} for host in (API, f"{API}:8443")]
        self.start(allow(*rules, FILES))
        hello, head, waiting = self.connect(FILES), self.connect_tls(), self.connect_tls(port=8443)
        hello.sendall(client_hello(FILES)[:50])
        head.sendall(request()[:-2])
        waiting.sendall(request())
        self.assertEqual(self.send(request()).status, 200)
        self.assertEqual([read_response(each).status for each in (head, waiting)], [408, 504])
        read_all(hello)
        self.assert_logged(verdict="deny", reason="ClientHello was not finished in time")
        self.assert_logged(target=f"{API}:8443", error="TLS: timed out")
