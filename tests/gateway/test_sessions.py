from support import API, FILES, GatewayTest, allow, read_until, request


class SessionTest(GatewayTest):
    def test_a_session_is_resumed_only_with_the_name_that_it_was_verified_for(self):
        def answer(client):
            read_until(client, b"\r\n\r\n")
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n%d" % client.session_reused)

        self.serve(answer, tls=True)
        self.start(allow(*({"host": name, "requests": "GET /"} for name in (API, FILES))))
        names = API, API, FILES, API
        resumed = [self.send(request(host=name), self.connect_tls(name)).body for name in names]
        self.assertEqual(resumed, [b"0", b"1", b"0", b"1"])
