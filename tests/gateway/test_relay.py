import os
import socket
import ssl
import subprocess
import time
from contextlib import suppress

from launcher import Refused
from mocks import FAR, FAR6, OTHER, echo, in_background
from support import API, FILES, GatewayTest, allow, certificates, client_hello, inspected
from support import read_all, read_until, request, resolver

DENIED_ALERT = bytes([21, 3, 3, 0, 2, 2, 49])


def in_records(hello, size):
    pieces = (hello[at : at + size] for at in range(5, len(hello), size))
    return b"".join(hello[:3] + len(piece).to_bytes(2, "big") + piece for piece in pieces)


class PassThroughTest(GatewayTest):
    def test_curl_sees_the_servers_own_certificate(self):
        self.web()
        gateway = self.start(allow(API))
        address, port = gateway.route(gateway.look_up(API)[1], 443)
        curl = ["curl", "-qsS", "--noproxy", "*", "--connect-to", f"::{address}:{port}"]
        output = subprocess.check_output([*curl, "--cacert", certificates.ca, f"https://{API}/x"])
        self.assertIn(b'"/x"', output)
        self.assertEqual(gateway.variables, {})
        self.assert_logged(verdict="allow", op="connect", target=f"{API}:443")

    def test_the_tls_name_must_be_the_name_however_the_hello_is_cut(self):
        server = self.serve(echo)
        self.start(allow(API, FILES))
        passed = 0
        for name in (FILES, None, API.upper()):
            for hello in (client_hello(name), in_records(client_hello(name), 7)):
                client = self.connect()
                for at in range(0, len(hello), 97):
                    client.sendall(hello[at : at + 97])
                    time.sleep(0.002)
                client.shutdown(socket.SHUT_WR)
                self.assertEqual(read_all(client), hello if name == API.upper() else DENIED_ALERT)
                passed += name == API.upper()
                self.assertEqual(server.accepted, passed)
        self.assert_logged(verdict="deny", target=f"{API}:443", reason=f"TLS name is {FILES}")
        self.assert_logged(verdict="deny", reason="names no server")

    def test_port_443_needs_tls(self):
        server = self.serve(echo)
        self.start(allow(API))
        client = self.connect()
        client.sendall(request())
        self.assertEqual((read_all(client), server.accepted), (b"", 0))
        self.assert_logged(verdict="deny", reason="needs TLS")

    def test_another_port_takes_any_protocol_but_no_other_tls_name(self):
        self.serve(lambda peer: (peer.sendall(b"banner\n"), echo(peer)), port=22)
        self.start(allow(f"{API}:22"))
        good, bad = client_hello(API), client_hello(FILES)
        for sent, expected in (
            (b"SSH-2.0\n",) * 2,
            (b"\x16",) * 2,
            (good, good),
            (bad, DENIED_ALERT),
        ):
            client = self.connect(port=22)
            self.assertEqual(read_until(client, b"\n"), b"banner\n")
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            self.assertEqual(read_all(client), expected)

    def test_bulk_data_crosses_both_ways_at_once_unchanged(self):
        self.serve(echo, port=9000)
        self.start(allow(f"{API}:9000"))
        client, data = self.connect(port=9000), b"x" + os.urandom(32 << 20)
        in_background(lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
        self.assertTrue(read_all(client) == data)

    def test_a_server_may_stop_sending_and_go_on_reading(self):
        received = []
        self.serve(
            lambda peer: (peer.shutdown(socket.SHUT_WR), received.append(read_all(peer))), 9000
        )
        gateway = self.start(allow(f"{API}:9000"))
        client = self.connect(port=9000)
        self.assertEqual(client.recv(1), b"")
        client.sendall(b"last words" * 100000)
        client.close()
        gateway.stop()
        while not received:
            time.sleep(0.01)
        self.assertEqual(len(received[0]), 1000000)

    def test_a_port_belongs_to_its_own_name(self):
        server = self.serve(echo, port=9000)
        self.start(allow(API, f"{FILES}:9000"))
        with self.assertRaises(ConnectionResetError):
            self.connect(API, 9000).recv(1)
        with self.assertRaises(ConnectionResetError):
            self.connect(port=9000, address="198.18.0.99").recv(1)
        self.assertEqual(server.accepted, 0)
        self.assert_logged(verdict="deny", target=f"{API}:9000", remedy=f"--net {API}:9000")
        self.assert_logged(verdict="deny", target="198.18.0.99:9000")

    def test_ipv6_and_the_next_address_are_tried(self):
        web = self.web(address=FAR6)
        resolver.records[API] = [OTHER, FAR6]
        self.start(allow(API))
        self.assertEqual(self.send(request(), self.connect_tls(pinned=True)).status, 200)
        self.assertEqual(web.accepted, 1)

    def test_a_denied_address_is_passed_over(self):
        denied, _ = self.web(), self.web(address=OTHER)
        resolver.records[FILES] = [FAR, OTHER]
        self.start(allow(API, FILES, deny=[FAR]))
        self.assertEqual(self.send(request(), self.connect_tls(FILES, pinned=True)).status, 200)
        self.assertRaises(OSError, self.connect_tls, pinned=True)
        self.assertEqual(denied.accepted, 0)
        self.assert_logged(verdict="deny", target=f"{API}:443", reason=FAR, remedy=None)

    def test_a_plain_http_rule_checks_host_on_every_request(self):
        web = self.web(80, tls=False)
        self.start(allow(f"http://{API}/"))
        client = self.connect(port=80)
        for host, status in (
            (API, 200),
            (FILES, 403),
            (f"{API.upper()}.:80", 200),
            (f"{API}:81", 403),
        ):
            self.assertEqual(self.send(request("PUT /a/../b", host=host), client).status, status)
        self.assertEqual(len(web.requests), 2)
        self.assert_logged(verdict="deny", op="http", reason=FILES)
        self.assertRaises(ssl.SSLError, self.connect_tls, port=80, pinned=True)


class HostsFileTest(GatewayTest):
    def test_names_that_share_an_address_are_told_apart_by_tls_name(self):
        self.set_hosts(f"{OTHER} {FILES} {API.upper()} a.cdn.example.test # remark\n")
        web = self.web(address=OTHER)
        policy = inspected("GET /ok")
        policy["network"]["allow"].append(FILES)
        self.start(policy)
        passed = self.connect_tls(FILES, address=OTHER, pinned=True)
        self.assertEqual(self.send(request("GET /any"), passed).status, 200)
        inspected_client = self.connect_tls(API, address=OTHER)
        self.assertEqual(
            [self.send(request(f"GET /{p}"), inspected_client).status for p in ("any", "ok")], [403, 200]
        )
        self.assertRaises(
            ssl.SSLError, self.connect_tls, "a.cdn.example.test", address=OTHER, pinned=True
        )
        self.assertEqual((web.accepted, resolver.asked), (2, []))

    def test_an_allowed_address_still_works_bare_and_gets_no_secret(self):
        self.set_hosts(f"{FAR} {API}\n")
        web = self.web()
        policy = inspected("GET /ok", header="x-key")
        policy["network"]["allow"].append(FAR)
        self.start(policy)
        context = ssl.create_default_context(cafile=certificates.ca)
        context.check_hostname = False
        bare = self.keep(context.wrap_socket(self.connect(address=FAR)))
        self.assertEqual(
            self.send(request("GET /any", f"x-key: {self.placeholder}"), bare).status, 200
        )
        self.assertEqual(web.requests[0].headers["x-key"], self.placeholder)
        self.assertEqual(self.send(request("GET /any"), self.connect_tls(address=FAR)).status, 403)

    def test_plain_http_names_are_told_apart_by_host(self):
        self.set_hosts(f"{FAR} {API} {FILES}\n")
        self.web(80, tls=False)
        self.start(allow(f"http://{FILES}", {"host": f"http://{API}", "requests": "GET /ok"}))
        for host, path, status in (
            (FILES, "x", 200),
            (API, "x", 403),
            (API, "ok", 200),
            (FAR, "ok", 403),
        ):
            client = self.connect(port=80, address=FAR)
            self.assertEqual(self.send(request(f"GET /{path}", host=host), client).status, status)


class ProxyTest(GatewayTest):
    def start_proxy(self, answer=b"HTTP/1.1 200 OK\r\n\r\n", then=echo):
        heads = []

        def serve(peer):
            heads.append(read_until(peer, b"\r\n\r\n").decode())
            peer.sendall(answer)
            then(peer)

        self.serve(serve, port=3128, address=OTHER)
        return heads

    def test_names_go_through_the_proxy_unless_no_proxy_lists_them(self):
        heads = self.start_proxy(b"HTTP/1.0 200 OK\r\n\r\nbanner\n")
        self.serve(lambda peer: peer.sendall(b"direct\n"), port=22)
        proxy = f"http://me:p%40ss@{OTHER}:3128/"
        self.start(allow("*.example.test:22"), HTTPS_PROXY=proxy, NO_PROXY="x, .cdn.example.test")
        self.assertEqual(read_until(self.connect(port=22), b"\n"), b"banner\n")
        self.assertEqual(resolver.asked, [])
        self.assertEqual(read_all(self.connect("a.cdn.example.test", 22)), b"direct\n")
        self.assertEqual(len(heads), 1)
        self.assertTrue(heads[0].startswith(f"CONNECT {API}:22 HTTP/1.1\r\n"))
        self.assertIn("Proxy-Authorization: Basic bWU6cEBzcw==\r\n", heads[0])

    def test_a_name_at_a_denied_address_never_reaches_the_proxy(self):
        heads = self.start_proxy(b"HTTP/1.0 200 OK\r\n\r\nbanner\n")
        self.start(allow("*.example.test:22", deny=[FAR]), HTTPS_PROXY=f"{OTHER}:3128")
        with suppress(ConnectionResetError):
            self.assertEqual(read_all(self.connect(port=22)), b"")
        self.assert_logged(verdict="deny", op="connect", target=f"{API}:22")
        self.assertEqual(heads, [])
        unresolved = self.connect("only-the-proxy-knows.example.test", 22)
        self.assertEqual(read_until(unresolved, b"\n"), b"banner\n")

    def test_inspected_tls_runs_inside_the_tunnel(self):
        def serve_tls(peer):
            with certificates.context.wrap_socket(peer, True) as secured:
                read_until(secured, b"\r\n\r\n")
                secured.sendall(b"HTTP/1.1 204 Proxied\r\n\r\n")

        self.start_proxy(then=serve_tls)
        self.set_hosts(f"{OTHER} proxy\n")
        self.start(inspected("GET /"), https_proxy="proxy:3128")
        self.assertEqual(self.send(request()).reason, "Proxied")

    def test_the_proxys_refusal_is_logged(self):
        self.start_proxy(b"HTTP/1.1 407 Who\r\n\r\n")
        self.start(inspected("GET /"), HTTPS_PROXY=f"{OTHER}:3128")
        self.assertEqual(self.send(request()).status, 502)
        self.assert_logged(op="connect", error="answered CONNECT with 407")

    def test_an_unusable_proxy_stops_the_run_without_showing_its_password(self):
        with self.assertRaisesRegex(Refused, "HTTPS_PROXY") as refusal:
            self.start(allow(API), HTTPS_PROXY=f"socks5://me:hunter2@{OTHER}:1080")
        self.assertNotIn("hunter2", str(refusal.exception))
