"""Failures upstream, and the gateway's own life."""

import os
import resource
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from launcher import Refused
from mocks import FAR, echo
from support import API, FILES, GatewayTest, allow, certificates, inspected, read_all
from support import read_until, request, resolver


class UpstreamTest(GatewayTest):
    def test_each_failure_is_logged_with_its_cause(self):
        self.start(inspected("GET /", host="*.example.test"), flags=[])
        self.assertEqual(self.send(request()).status, 502)
        self.assert_logged(target=f"{API}:443", error=f"connect to {FAR}:443: Connection refused")

        web, name = self.web(), "unlisted.example.test"
        self.assertEqual(self.send(request(host=name), self.connect_tls(name)).status, 502)
        self.assert_logged(target=f"{name}:443", error="look-up: Domain name not found")
        resolver.records[name] = [FAR]
        self.assertIn(b"mismatch", self.send(request(host=name), self.connect_tls(name)).body)
        self.assert_logged(target=f"{name}:443", error="TLS: hostname mismatch")
        self.assertEqual(web.requests, [])

    def test_a_client_that_distrusts_the_ca_is_logged(self):
        self.start(inspected("GET /"))
        self.assertRaises(OSError, self.connect_tls, pinned=True)
        self.send(request())
        self.assert_logged(op="connect", error="must trust the sandbox's CA")

    def test_bad_responses_become_502(self):
        ok = b"HTTP/1.1 200 OK\r\n"
        answers = [b"", b"SSH-2.0\r\n\r\n", ok + b"X: " + b"a" * 70000, ok + b"X: a\r\n b\r\n\r\n"]
        answers += [ok + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"]
        answers += [b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"]
        left = iter(answers)
        self.serve(lambda peer: (read_until(peer, b"\r\n\r\n"), peer.sendall(next(left))), tls=True)
        self.start(inspected("GET /"))
        self.assertEqual([self.send(request()).status for _ in answers], [502] * len(answers))
        self.assert_logged(op="http", error="switched protocols unasked")

    def test_a_cut_response_never_looks_whole(self):
        cut = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"
        self.serve(lambda peer: (read_until(peer, b"\r\n\r\n"), peer.sendall(cut)), tls=True)
        self.start(inspected("GET /"))
        client = self.connect_tls()
        client.sendall(request())
        self.assertEqual(read_all(client), cut)


class ProcessTest(GatewayTest):
    def test_it_is_confined(self):
        gateway = self.start(inspected("GET /", header="x-key"))
        gateway.look_up(API)
        fields = [gateway.status(name) for name in ("Seccomp", "NoNewPrivs", "CapPrm", "Name")]
        self.assertEqual(fields, ["2", "1", "0" * 16, "bpfsbx-gateway"])
        self.assertEqual(os.getsid(gateway.pid), gateway.pid)
        self.assertRegex(Path(f"/proc/{gateway.pid}/limits").read_text(), r"core file size +0 +0")
        self.assertEqual(Path(f"/proc/{gateway.pid}/environ").read_bytes(), b"")

    def test_when_it_dies_connections_are_refused_and_the_launcher_knows(self):
        gateway = self.start(allow(API))
        place = gateway.route(gateway.look_up(API)[1], 443)
        os.kill(gateway.pid, signal.SIGKILL)
        while gateway.pid:
            time.sleep(0.01)
        self.assertRaises(ConnectionRefusedError, socket.create_connection, place)
        self.assertRaises(ConnectionRefusedError, gateway.look_up, API)
        self.assert_logged(op="death", error="Killed")

    def test_it_ends_with_the_launcher(self):
        gateway = self.start(allow(API))
        client = self.connect()
        gateway.driver.kill()
        self.assertEqual(read_all(client), b"")

    def test_it_tells_a_launcher_of_another_build_so(self):
        ours, theirs = map(self.keep, socket.socketpair())
        ours.sendall(struct.pack("=HHI", 12, 1, 0))
        program = Path(os.environ["BPFSBX_BUILD"], "bpfsbx-gateway")
        ended = subprocess.run(["sh", "-c", 'exec "$0" 3<&0', program], stdin=theirs, timeout=30)
        self.assertEqual(ended.returncode, 1)
        self.assertIn(b"different builds", ours.recv(4096))

    def test_only_routed_addresses_are_served(self):
        gateway = self.start(allow(API))
        for address in ("127.0.0.1", "127.129.0.1"):
            client = self.keep(socket.create_connection((address, gateway.link["relay"]), 30))
            self.assertEqual(read_all(client), b"")

    def test_a_reload_changes_the_rules_and_keeps_routes_and_connections(self):
        self.web()
        self.serve(echo, port=22)
        gateway = self.start(inspected("GET /a", header="x-key"))
        client, place = self.connect_tls(), gateway.route(gateway.look_up(API)[1], 443)
        policy = inspected("GET /b", header="x-key")
        policy["network"]["allow"].insert(0, f"{FILES}:22")
        gateway.reload(policy)
        self.assertEqual(gateway.route(gateway.look_up(API)[1], 443), place)
        ours = f"x-key: {self.placeholder}"
        self.assertEqual(
            [self.send(request(f"GET /{p}", ours), client).status for p in "ab"], [403, 200]
        )
        added = self.connect(FILES, 22)
        added.sendall(b"hi\n")
        self.assertEqual(read_until(added, b"\n"), b"hi\n")

    def test_a_reload_can_start_inspection_but_brings_no_credential(self):
        self.web()
        gateway = self.start(allow(FILES))
        with self.assertRaisesRegex(Refused, "start it again"):
            gateway.reload(inspected("GET /a", header="x-key"))
        self.assertIsNotNone(gateway.look_up(FILES)[1])
        gateway.reload(inspected("GET /a"))
        self.assertEqual([self.send(request(f"GET /{p}")).status for p in "ab"], [200, 403])

    def test_the_largest_policy_and_the_limit_on_ports(self):
        gateway = self.start(allow(*(f"host{n}.example.test:{1001 + n % 255}" for n in range(9900))))
        self.assertIsNotNone(gateway.look_up("host9899.example.test")[1])
        rules = [f"{API}:{port}" for port in range(1001, 1257)]
        self.assertRaisesRegex(Refused, "255 different ports", self.start, allow(*rules))

    def test_a_thousand_idle_connections_take_under_64_mb_and_leave_nothing(self):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.web()
        gateway = self.start(inspected("GET /"), flags=[])
        # The 2,000 handshakes are most of the time, and other tests cover session tickets.
        self.addCleanup(setattr, certificates.context, "num_tickets", 2)
        certificates.context.num_tickets = 0
        context, descriptors = gateway.client_context(), f"/proc/{gateway.pid}/fd"
        address = gateway.look_up(API)[1]
        before = len(os.listdir(descriptors))
        plain = (self.connect(address=address) for _ in range(1000))
        clients = [context.wrap_socket(each, server_hostname=API) for each in plain]
        self.assertEqual({self.send(request(), client).status for client in clients}, {200})
        self.assertLess(int(gateway.status("VmRSS")), 64 * 1000)
        self.assertEqual([self.send(request(), clients[at]).status for at in (0, -1)], [200, 200])
        for client in clients:
            client.close()
        deadline = time.monotonic() + 30
        while len(os.listdir(descriptors)) > before and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(len(os.listdir(descriptors)), before)
