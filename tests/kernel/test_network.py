"""Addresses, listeners, socket kinds and unix sockets."""

import select
import socket
import struct
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET, SOCK_STREAM

from enforcement import EnforcementTest
from harness import CAN_COPY_FDS, ROOT, by_engine, each_kernel, guest_only, native, one_cpu, only_if, only_on, sampled

IPV6_FREEBIND = 78
# Without pidfd_getfd(2) the only datagrams are those of DNS, which test_landlock_network shows.
needs_datagrams = only_if(CAN_COPY_FDS, "there are no datagram sockets")
KINDS = (SOCK_STREAM, SOCK_DGRAM) if CAN_COPY_FDS else (SOCK_STREAM,)


def control_message(level, kind, data):
    return struct.pack("Qii", 16 + len(data), level, kind) + data + bytes(-len(data) % 8)


def receive_with_sender(probe, fd):
    """As a server must, to know whom to answer."""
    length = probe.recvfrom(fd, bytes(128), 128, 0, bytes(28), struct.pack("I", 28))
    return probe.memory[0][:length].decode()


@native
@one_cpu
@each_kernel
class AddressTest(EnforcementTest):
    def remote(self, host, kind=SOCK_STREAM, port=0):
        return self.on_remote_machine(lambda: self.collector((host, port), kind))

    @sampled
    def test_nothing_is_reachable_by_default(self):
        self.add_remote_machine()
        inside, outside = self.inside(), self.outside()
        local = [self.collector((host, 0), kind) for host in ("127.0.0.1", "::1") for kind in (SOCK_STREAM, SOCK_DGRAM)]
        far = [self.remote(host, kind) for host in ("192.0.2.2", "2001:db8::2") for kind in (SOCK_STREAM, SOCK_DGRAM)]
        for server in local + far:
            host, port = server.address
            aliases = {"127.0.0.1": ["0.0.0.0"], "::1": ["::"]}.get(host, [])
            for name in [host, *aliases] + ([] if ":" in host else [f"::ffff:{host}"]):
                kind = server.socket.type
                flags = socket.MSG_FASTOPEN if server.is_stream else 0
                with self.subTest(host=name, kind=kind):
                    self.assert_unreachable(inside, server, lambda p: p.dial((name, port), kind), control=outside)
                    self.assert_unreachable(inside, server, lambda p: p.datagram((name, port), kind, flags=flags), control=outside)
        result = self.end(inside)
        self.assert_logged(result, verdict="deny", op="connect", target=f"192.0.2.2:{far[0].port}")
        self.assert_logged(result, verdict="deny", op="send", target=f"[2001:db8::2]:{far[3].port}")

    def test_addresses_ranges_and_ports(self):
        self.add_remote_machine()
        rules = {"allow": ["192.0.2.0/24:8000-8100", "[2001:db8::2]:443", "udp://192.0.2.2:123", "localhost:5432"],
                 "deny": ["192.0.2.2:8050"]}  # fmt: skip
        rules["allow"] = [rule for rule in rules["allow"] if CAN_COPY_FDS or "udp" not in rule]
        inside = self.inside(["-p", self.write_policy({"network": rules})])
        cases = [
            (True, "192.0.2.2", 8000, SOCK_STREAM), (True, "192.0.2.2", 8100, SOCK_STREAM),
            (False, "192.0.2.2", 8101, SOCK_STREAM), (False, "192.0.2.2", 8050, SOCK_STREAM),
            (False, "192.0.2.2", 8000, SOCK_DGRAM), (CAN_COPY_FDS, "192.0.2.2", 123, SOCK_DGRAM),
            (False, "192.0.2.2", 123, SOCK_STREAM), (True, "2001:db8::2", 443, SOCK_STREAM),
            (False, "2001:db8::2", 8000, SOCK_STREAM), (True, "127.0.0.1", 5432, SOCK_STREAM),
            (True, "::1", 5432, SOCK_STREAM), (False, "127.0.0.1", 5433, SOCK_STREAM),
        ]  # fmt: skip
        for allowed, host, port, kind in cases:
            is_local = host in ("127.0.0.1", "::1")
            server = self.collector((host, port), kind) if is_local else self.remote(host, kind, port)
            for name in [host] + ([] if ":" in host else [f"::ffff:{host}"]):
                with self.subTest(host=name, port=port, kind=kind):
                    check = self.assert_reachable if allowed else self.assert_unreachable
                    check(inside, server, lambda p: p.dial((name, port), kind))

    def test_all_of_ipv6_is_none_of_ipv4(self):
        server = self.collector(("127.0.0.1", 0))
        inside = self.inside(["--net", "::/0"])
        self.assert_unreachable(inside, server, lambda p: p.dial(("::ffff:127.0.0.1", server.port)))

    @needs_datagrams
    def test_a_connected_udp_socket_may_send_control_messages(self):
        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        inside = self.inside(["--net", f"udp://127.0.0.1:{server.port}"])
        fd = inside.socket(AF_INET, SOCK_DGRAM, 0)
        inside.at_address("connect", fd, server.address)
        control = control_message(socket.IPPROTO_IP, socket.IP_TOS, struct.pack("i", 2))
        self.assert_reachable(inside, server, lambda p: p.message("sendmsg", fd, control))

    @guest_only  # newer kernels refuse the control too
    @needs_datagrams
    def test_a_source_route_leads_nowhere(self):
        def routed(probe):
            fd = probe.socket(AF_INET6, SOCK_DGRAM, 0)
            header = bytes([0, 4, 4, 1, 1, 0, 0, 0]) + bytes(16) + socket.inet_pton(AF_INET6, "2001:db8::2")
            refusal = probe.setsockopt(fd, socket.IPPROTO_IPV6, socket.IPV6_RTHDR, header, len(header))
            return refusal or probe.send_to(fd, ("2001:db8::99", 9))

        def routed_packet_arrived(seconds):
            while select.select([wire], [], [], seconds)[0]:
                if wire.recv(2048).endswith(b"sent"):
                    return True
            return False

        self.add_remote_machine()
        wire = self.on_remote_machine(lambda: socket.socket(socket.AF_PACKET, SOCK_RAW, socket.htons(0x86DD)))
        self.addCleanup(wire.close)
        self.assertEqual(routed(self.outside()), 4)
        self.assertTrue(routed_packet_arrived(10))
        self.assert_errno(routed(self.inside(["--net", "udp://[2001:db8::99]:9"])), "EPERM")
        self.assertFalse(routed_packet_arrived(0.2))


@native
@one_cpu
@each_kernel
class ListenerTest(EnforcementTest):
    @sampled
    def test_own_listeners_work_and_no_one_elses(self):
        inside, other = self.inside(), self.inside()
        for host, called in (("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("::", "::1"), ("::", "127.0.0.1")):
            for kind in KINDS:
                with self.subTest(host=host, called=called, kind=kind):
                    fd, (_, port) = inside.serve((host, 0), kind)
                    self.assertEqual(inside.dial((called, port), kind), 4)
                    self.assertEqual(inside.receive(inside.accept(fd) if kind == SOCK_STREAM else fd), "sent")
                    self.assert_refused(other, {"other": lambda p: p.dial((called, port), kind)}, "EPERM")
        self.assertEqual(self.end(inside).denials, [])

    def test_waiting_for_a_server_looks_as_it_does_outside(self):
        inside = self.inside()
        self.assertEqual(inside.dial(("127.0.0.1", 1)), self.outside().dial(("127.0.0.1", 1)))
        self.assertEqual(self.end(inside).stderr, "")

    @only_on("bpf", "gap socket-calls; test_landlock_network shows it")
    def test_a_port_that_changes_hands_closes(self):
        inside = self.inside()
        own, address = inside.serve(("127.0.0.1", 0), SOCK_DGRAM)
        fd = inside.socket(AF_INET, SOCK_DGRAM, 0)
        self.assertEqual([inside.at_address("connect", fd, address), inside.close(own)], [0, 0])
        server = self.collector(address, SOCK_DGRAM)
        self.assert_unreachable(inside, server, lambda p: p.write(fd, "sent", 4) if p is inside else p.datagram(address))

    def test_an_outside_port_cannot_be_shared(self):
        def bind(probe, port):
            fd = probe.socket(AF_INET, SOCK_STREAM, 0)
            probe.setsockopt(fd, socket.SOL_SOCKET, socket.SO_REUSEPORT, struct.pack("i", 1), 4)
            return probe.at_address("bind", fd, ("127.0.0.1", port)) or probe.listen(fd, 1)

        self.assertEqual(bind(self.outside(), 7001), 0)
        inside = self.inside()
        self.assertEqual([bind(inside, 7002), bind(inside, 7002)], [0, 0])
        self.assert_refused(inside, {"reuse": lambda p: bind(p, 7001)}, "EADDRINUSE")

    @needs_datagrams
    def test_a_local_udp_client_gets_its_answer(self):
        inside = self.inside()
        fd, address = inside.serve(("127.0.0.1", 0), SOCK_DGRAM)
        client = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        self.assert_errno(inside.send_to(fd, client.address), "EPERM")
        client.socket.sendto(b"ask", address)
        self.assertEqual(receive_with_sender(inside, fd), "ask")
        self.assert_reachable(inside, client, lambda p: p.send_to(fd, client.address))

    @needs_datagrams
    def test_a_forged_question_earns_no_answer(self):
        self.add_remote_machine()
        far = self.on_remote_machine(lambda: self.collector(("2001:db8::2", 7003), SOCK_DGRAM))
        inside = self.inside()
        fd, (_, port) = inside.serve(("::", 0), SOCK_DGRAM)
        forger = inside.socket(AF_INET6, SOCK_DGRAM, 0)
        inside.setsockopt(forger, socket.IPPROTO_IPV6, IPV6_FREEBIND, struct.pack("i", 1), 4)
        self.assertEqual(inside.at_address("bind", forger, far.address), 0)
        self.assertEqual((inside.send_to(forger, ("::1", port)), receive_with_sender(inside, fd)), (4, "sent"))
        self.assert_unreachable(inside, far, lambda p: p.send_to(fd, far.address) if p is inside else p.datagram(far.address))

    @sampled
    def test_other_machines_reach_only_listed_ports(self):
        def call(port, kind, seconds):
            client = self.on_remote_machine(lambda: socket.socket(AF_INET, kind))
            self.addCleanup(client.close)
            client.settimeout(seconds)
            return client if client.connect_ex(("192.0.2.1", port)) == 0 else None

        self.add_remote_machine()
        inside = self.inside(["--listen", "3000"])
        for port in (3000, 3001):
            inside.serve(("0.0.0.0", port))
        self.outside().serve(("0.0.0.0", 3002))
        self.assertTrue(call(3000, SOCK_STREAM, 20))
        self.assertTrue(call(3002, SOCK_STREAM, 20))
        self.assertFalse(call(3001, SOCK_STREAM, 0.5))
        # Gap socket-calls: the broker ties the socket to the loopback interface, and sees no refused packet.
        own_address = self.outside().dial(("192.0.2.1", 3001))
        self.assert_errno(own_address, by_engine(bpf="ok", landlock="ECONNREFUSED"), "from this host")
        self.assertEqual(self.outside().dial(("127.0.0.1", 3001)), 4)
        if not CAN_COPY_FDS:
            return

        closed, opened = (inside.serve(("0.0.0.0", port), SOCK_DGRAM)[0] for port in (3001, 3000))
        call(3001, SOCK_DGRAM, 1).send(b"ask")
        client = call(3000, SOCK_DGRAM, 20)
        client.send(b"ask")
        self.assertEqual((receive_with_sender(inside, opened), inside.send_to(opened, client.getsockname())), ("ask", 4))
        self.assertEqual(client.recv(9), b"sent")
        self.assert_errno(inside.recvfrom(closed, bytes(8), 8, socket.MSG_DONTWAIT), "EAGAIN")
        self.assertEqual("--listen 3001" in self.end(inside).stderr, by_engine(bpf=True, landlock=False))


@native
@one_cpu
@each_kernel
class SocketKindTest(EnforcementTest):
    @guest_only
    def test_only_tcp_udp_unix_and_routing(self):
        self.as_root("modprobe -a sctp vsock vsock_loopback; echo 0 9999 >/proc/sys/net/ipv4/ping_group_range")
        kinds = {
            "UDP-Lite": (AF_INET, SOCK_DGRAM, 136), "SCTP": (AF_INET, SOCK_STREAM, 132),
            "ping": (AF_INET, SOCK_DGRAM, 1), "multipath TCP": (AF_INET, SOCK_STREAM, 262),
            "raw": (AF_INET6, SOCK_RAW, 17), "packet": (socket.AF_PACKET, SOCK_RAW, 0),
            "vsock": (socket.AF_VSOCK, SOCK_STREAM, 0), "user netlink": (socket.AF_NETLINK, SOCK_RAW, 2),
        }  # fmt: skip
        inside = self.inside(["--net", "0.0.0.0/0", "--net", "udp://0.0.0.0/0"])
        self.assert_allowed(inside, {"routing": lambda p: p.socket(socket.AF_NETLINK, SOCK_RAW, 0)})
        root = self.outside(user=ROOT)
        self.assert_refused(inside, {name: lambda p, kind=kind: p.socket(*kind) for name, kind in kinds.items()}, control=root)
        for kind, protocol in ((SOCK_DGRAM, 136), (SOCK_STREAM, 132)):
            server = self.collector(("127.0.0.1", 0), kind, protocol)
            self.assert_unreachable(inside, server, lambda p: p.dial(server.address, kind, protocol), "EACCES")
        self.assert_logged(self.end(inside), op="socket", target="packet raw protocol 0")

    @needs_datagrams
    def test_an_inherited_socket_cannot_be_aimed(self):
        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        with socket.socket(AF_INET, SOCK_DGRAM) as loose:
            inside, outside = self.inside(["-q"], stderr=loose), self.outside(stderr=loose)
        self.assert_unreachable(inside, server, lambda p: p.send_to(2, server.address), "EACCES", outside)
        self.assert_errno(inside.at_address("connect", 2, server.address), "EACCES")
        self.assertEqual(outside.at_address("connect", 2, server.address), 0)
        self.assert_reachable(inside, server, lambda p: p.write(2, "sent", 4))

    @only_on("bpf", "the landlock engine refuses a netlink socket as a stream")
    def test_only_its_own_routing_socket_may_ask(self):
        def ask(probe, fd):
            no_operation = struct.pack("IHHII", 16, 1, 1, 0, 0)
            return probe.write(fd, no_operation, len(no_operation))

        with socket.socket(socket.AF_NETLINK, SOCK_RAW) as loose:
            inside, outside = self.inside(["-q"], stderr=loose), self.outside(stderr=loose)
        self.assertEqual(ask(inside, inside.socket(socket.AF_NETLINK, SOCK_RAW, 0)), 16)
        self.assert_refused(inside, {"inherited": lambda p: ask(p, 2)}, control=outside)

    @only_on("bpf", "gap socket-calls; test_landlock_network shows that it cannot be aimed")
    def test_a_passed_socket_is_not_received(self):
        def receive(probe, name, passed):
            fd, address = probe.serve(f"\0{name}", SOCK_DGRAM)
            with socket.socket(AF_UNIX, SOCK_DGRAM) as sender:
                sender.connect(address)
                socket.send_fds(sender, [b"here"], [passed])
            self.assertEqual(probe.message("recvmsg", fd, bytes(24)), 4)
            return struct.unpack("Q", probe.memory[0][40:48])[0] > 0

        inside = self.inside()
        with socket.socket(AF_INET, SOCK_DGRAM) as loose, open("/dev/null") as file:
            self.assertTrue(receive(inside, "file", file.fileno()))
            self.assertFalse(receive(inside, "inside", loose.fileno()))
            self.assertTrue(receive(self.outside(), "outside", loose.fileno()))


@native
@one_cpu
@each_kernel
class UnixSocketTest(EnforcementTest):
    @sampled
    def test_outside_sockets_need_a_rule(self):
        servers = [
            self.collector(address, kind)
            for kind in (*KINDS, SOCK_SEQPACKET)
            for address in (self.workspace / f"socket{kind:d}", f"\0abstract{kind:d}")
        ]
        names = [f"unix:{server.address}".replace("\0", "@") for server in servers]
        closed, opened = self.inside(), self.inside([f"--net={name}" for name in names])
        for server in servers:
            with self.subTest(server.address):
                actions = [lambda p: p.dial(server.address, server.socket.type)]
                for action in actions + ([] if server.is_stream else [lambda p: p.datagram(server.address)]):
                    self.assert_unreachable(closed, server, action, "EACCES")
                    self.assert_reachable(opened, server, action)
        result = self.end(closed)
        for name in names:
            self.assert_logged(result, verdict="deny", target=name)
        self.assertIn(f"--net {names[0]}", result.stderr)

    def test_own_sockets_are_open_to_the_host_and_closed_to_other_sandboxes(self):
        inside, other = self.inside(), self.inside()
        for address in (self.workspace / "own", "\0own"):
            inside.serve(address)
            self.assertEqual(inside.dial(address), 4)
            self.assert_refused(other, {"other": lambda p: p.dial(address)})
