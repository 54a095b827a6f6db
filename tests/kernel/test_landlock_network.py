"""The socket calls that the broker makes for a task: races, the kernel's own results, and the named gaps."""

import ctypes
import errno
import re
import signal
import socket
import struct
import subprocess
import textwrap
from pathlib import Path
from socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

from egress import API, EgressTest
from enforcement import EnforcementTest, wait_for
from harness import BPFSBX, CAN_COPY_FDS, IN_CONTAINER, IN_GUEST, helper, native, only_if, only_on, sampled
from mocks import RESOLVER
from probe import family_of, socket_address

TRIES = 500 if IN_GUEST else 3000
BROKER = "the bpf engine has no broker"
needs_datagrams = only_if(CAN_COPY_FDS, "without pidfd_getfd there are no datagram sockets")


def python(script, *arguments):
    return ["/usr/bin/python3", "-ISc", textwrap.dedent(script), *arguments]


def refuse_socket_diag():
    """A preexec_fn, after which netlink cannot be asked about sockets."""
    allow, refuse, equal, netlink_sock_diag = 0x7FFF0000, 0x50000 | errno.EPROTONOSUPPORT, 4, 4
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(allow))
    tests = struct.pack("IIQQ" * 2, 0, equal, AF_NETLINK, 0, 2, equal, netlink_sock_diag, 0)
    assert library.seccomp_rule_add_array(context, refuse, library.seccomp_syscall_resolve_name(b"socket"), 2, tests) == 0
    assert library.seccomp_load(context) == 0


@native
@only_on("landlock", BROKER)
class SocketRaceTest(EnforcementTest):
    def race(self, mode, escaped, port=0, flags=()):
        """Both sides of the swap were met, and only outside does a call get through."""
        result = self.assert_ok(self.run_sandboxed(["-q", *flags], [helper("address_race"), mode, TRIES, port]))
        self.assertIn(int(result.stdout), range(1, TRIES))
        self.assertFalse(escaped())
        self.win_outside(mode, escaped, port)

    def win_outside(self, mode, escaped, port):
        """On a busy machine a round can end before the swapping thread has run."""
        wait_for(lambda: self.assert_ok(self.run_outside([helper("address_race"), mode, 7 * TRIES, port])) and escaped())

    @needs_datagrams
    @sampled
    def test_a_swapped_path(self):
        self.race("path", self.collector(self.workspace / "b", SOCK_DGRAM).arrived)

    @needs_datagrams
    def test_a_swapped_symlink(self):
        self.race("link", self.collector(self.workspace / "b", SOCK_DGRAM).arrived)

    @needs_datagrams
    def test_a_swapped_udp_port(self):
        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        self.race("udp", server.arrived, server.port)

    def test_a_swapped_tcp_port(self):
        server = self.collector(("127.0.0.1", 0))
        self.race("tcp", server.arrived, server.port)

    def test_a_swapped_descriptor(self):
        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        if CAN_COPY_FDS:
            return self.race("descriptor", server.arrived, server.port)
        self.assert_ok(self.run_sandboxed(["-q"], [helper("address_race"), "descriptor", TRIES, server.port]))
        self.assertFalse(server.arrived())
        self.win_outside("descriptor", server.arrived, server.port)

    def test_a_directory_swapped_under_bind(self):
        self.mkdir("open")
        closed = self.mkdir("closed")
        self.race("bind", (closed / "socket").exists, flags=["--deny-write", closed])


@native
@only_on("landlock", BROKER)
class SocketCallTest(EnforcementTest):
    def assert_as_outside(self, script, expected, flags=()):
        for result in (self.run_outside(python(script)), self.run_sandboxed(flags, python(script))):
            self.assertEqual((result.stdout, result.stderr), (expected, ""), result)

    @sampled
    def test_messages_carry_descriptors_and_any_length(self):
        script = """
            import os, signal, socket as s, sys, threading
            if sys.argv[1:]: threading.Thread(target=signal.pause, daemon=True).start()
            a, b = s.socketpair()
            s.send_fds(a, [b"a", b"", b"b"], [1])
            data, (fd,), *_ = s.recv_fds(b, 9, 1)
            os.write(fd, data)
            big = os.urandom(700) * 1000
            sender = threading.Thread(target=lambda: print("", a.sendmsg([big[:5], big[5:]]), end=" "))
            sender.start()
            same = b.recv(len(big), s.MSG_WAITALL) == big
            sender.join()
            print(same, flush=True)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            b.close(); a.sendmsg([b"x"])
        """
        for command in (python(script), python(script, "threads")):
            inside, outside = self.run_sandboxed([], command), self.run_outside(command)
            self.assertEqual((inside.stdout, inside.returncode), ("ab 700000 True\n", 128 + signal.SIGPIPE), inside)
            self.assertEqual((outside.stdout, outside.returncode), ("ab 700000 True\n", -signal.SIGPIPE), outside)

    def test_a_bound_path_keeps_its_name_and_umask(self):
        script = """
            import os, socket as s
            os.umask(0o027); os.makedirs(top := f"{os.urandom(4).hex()}/in"); os.chdir(top)
            for name in ("one", "../two", os.path.abspath("three")):
                (server := s.socket(s.AF_UNIX)).bind(name); server.listen()
                (client := s.socket(s.AF_UNIX)).connect(name)
                print(server.getsockname() == client.getpeername() == name, oct(os.stat(name).st_mode))
            for call, name in (("bind", "one"), ("bind", "no/such"), ("connect", "none"), ("connect", "."), ("connect", "\\0none")):
                try: getattr(s.socket(s.AF_UNIX), call)(name)
                except OSError as error: print(error.errno, end=" ")
            s.socket(s.AF_UNIX).bind(f"/proc/self/fd/{os.open('.', os.O_PATH)}/four"); print(os.path.exists("four"))
        """
        self.assert_as_outside(script, "True 0o140750\n" * 3 + "98 2 2 111 111 True\n")

    def test_a_closed_socket_frees_its_port_and_ends_its_connection(self):
        script = """
            import socket as s
            with s.socket() as trial: trial.bind(("127.0.0.1", 0)); address = trial.getsockname()
            for timeout in (None, 60):
                with s.create_server(address) as server:
                    s.create_connection(address, timeout).close()
                    with server.accept()[0] as accepted: print(accepted.recv(1))
                print(s.socket().connect_ex(address))
        """
        self.assert_as_outside(script, "b''\n111\n" * 2)

    def test_a_blocked_call_takes_signals_and_holds_up_no_other(self):
        script = """
            import os, signal, socket as s, struct, threading
            def full():
                (server := s.socket(s.AF_UNIX)).bind(name := "\\0" + os.urandom(8).hex()); server.listen(0)
                (first := s.socket(s.AF_UNIX)).connect(name)
                return server, first, name
            server, first, name = full()
            waiters = [threading.Thread(target=s.socket(s.AF_UNIX).connect, args=(name,)) for _ in range(8)]
            for waiter in waiters: waiter.start()
            other = full()
            (patient := s.socket(s.AF_UNIX)).setsockopt(s.SOL_SOCKET, s.SO_SNDTIMEO, struct.pack("qq", 0, 200000))
            print(patient.connect_ex(other[2]), all(waiter.is_alive() for waiter in waiters))
            for _ in range(9): server.accept()
            for waiter in waiters: waiter.join()
            def leave(*_): raise TimeoutError
            signal.signal(signal.SIGALRM, leave)
            a, b = s.socketpair(type=s.SOCK_DGRAM)
            def flood():
                while True: a.sendmsg([bytes(9000)])
            for wait in (lambda: s.socket(s.AF_UNIX).connect(other[2]), flood, lambda: s.socket(type=s.SOCK_DGRAM).recvfrom(1)):
                signal.setitimer(signal.ITIMER_REAL, 0.3)
                try: wait()
                except TimeoutError: print("interrupted")
        """
        self.assert_as_outside(script, f"{errno.EAGAIN} True\n" + "interrupted\n" * 3)

    @needs_datagrams
    def test_datagrams_keep_their_senders_lengths_and_control_messages(self):
        script = """
            import socket as s
            (server := s.socket(type=s.SOCK_DGRAM)).bind(("127.0.0.1", 0))
            server.setsockopt(s.IPPROTO_IP, s.IP_RECVTOS, 1)
            client = s.socket(type=s.SOCK_DGRAM)
            client.sendmsg([b"ab", b"cde"], [(s.IPPROTO_IP, s.IP_TOS, b"\\4")], 0, server.getsockname())
            peeked, sender = server.recvfrom(2, s.MSG_PEEK)
            pieces = [bytearray(1), bytearray(3)]
            *received, again = server.recvmsg_into(pieces, 99)
            server.sendto(b"", sender)
            print(peeked, b"".join(pieces), received, again == sender, client.recvfrom(9) == (b"", server.getsockname()))
            (named := s.socket(s.AF_UNIX, s.SOCK_DGRAM)).bind("")
            (unnamed := s.socket(s.AF_UNIX, s.SOCK_DGRAM)).setsockopt(s.SOL_SOCKET, s.SO_PASSCRED, 1)
            unnamed.sendto(b"ask", named.getsockname())
            named.sendto(*named.recvfrom(9))
            print(unnamed.recv(9))
        """
        expected = f"b'ab' b'abcd' [4, [(0, 1, b'\\x04')], {socket.MSG_TRUNC:d}] True True\nb'ask'\n"
        for flags in ([], ["--listen", "3000"]):
            self.assert_as_outside(script, expected, flags)

    def test_interfaces_can_be_listed(self):
        script = "import socket; print(socket.if_nameindex()[0], socket.if_nametoindex('lo'))"
        self.assert_as_outside(script, "(1, 'lo') 1\n")
        node = ["node", "-p", "os.networkInterfaces().lo[0].address"]
        self.assertEqual(self.run_sandboxed([], node).stdout, "127.0.0.1\n")

    def test_the_filter_lets_no_other_kind_through(self):
        """The families are tried inside only, since a try outside could load their modules."""
        inside = self.inside(["-q"])
        high = 1 << 32
        for family in [*range(3, 10), *range(11, 16), *range(17, 48), high + socket.AF_PACKET]:
            is_refused_by_docker = IN_CONTAINER and family == socket.AF_VSOCK
            self.assert_errno(inside.socket(family, SOCK_DGRAM, 0), "EPERM" if is_refused_by_docker else "EACCES", family)
        for family in (AF_INET, AF_INET6, high + AF_INET):
            for kind in range(3, 11):
                self.assert_errno(inside.socket(family, kind | socket.SOCK_CLOEXEC, 0), "EACCES", (family, kind))
            for kind, protocol in ((SOCK_STREAM, 132), (SOCK_STREAM, high + 262), (SOCK_DGRAM, 1), (SOCK_DGRAM, 58)):
                self.assert_errno(inside.socket(family, kind, protocol), "EACCES", (family, kind, protocol))
            for kind, protocol in ((SOCK_STREAM, 0), (SOCK_STREAM, 6), (SOCK_STREAM, high + 6), (SOCK_DGRAM, 17)):
                self.assert_errno(inside.socket(family, kind, protocol), "ok", (family, kind, protocol))
        for protocol in range(1, 23):
            self.assert_errno(inside.socket(AF_NETLINK, SOCK_DGRAM, protocol), "EPROTONOSUPPORT" if protocol == 9 else "EACCES")

    @needs_datagrams
    def test_ip_options_are_refused_and_can_be_cleared(self):
        no_operations = bytes([1] * 4)
        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        control = struct.pack("Qii", 20, socket.SOL_IP, socket.IP_RETOPTS) + no_operations + bytes(4)

        def set_options(probe, options):
            return probe.setsockopt(probe.socket(AF_INET, SOCK_STREAM, 0), socket.SOL_IP, socket.IP_OPTIONS, options, len(options))

        def send(probe):
            return probe.message("sendmsg", probe.socket(AF_INET, SOCK_DGRAM, 0), control, socket_address(server.address))

        inside = self.inside(["--net", f"udp://127.0.0.1:{server.port}"])
        self.assert_refused(inside, {"option": lambda p: set_options(p, no_operations)}, "EPERM")
        self.assert_unreachable(inside, server, send)
        self.assertEqual(set_options(inside, b""), 0)
        self.assert_logged(self.end(inside), op="send", target="packet with IP options")

    def test_a_name_that_changes_hands_closes(self):
        inside = self.inside()
        for address in ("\0shared", self.workspace / "shared", ("127.0.0.1", 7004)):
            fd, _ = inside.serve(address)
            self.assertEqual([inside.dial(address), inside.close(fd)], [4, 0])
            inside.unlink("shared")
            expected = "EPERM" if isinstance(address, tuple) else "EACCES"
            self.assert_unreachable(inside, self.collector(address), lambda p: p.dial(address), expected)

    @needs_datagrams
    def test_a_connected_socket_cannot_pass_for_the_owner_of_a_shared_port(self):
        def share(probe, address):
            fd = probe.socket(family_of(address), SOCK_DGRAM, 0)
            probe.setsockopt(fd, socket.SOL_SOCKET, socket.SO_REUSEADDR, struct.pack("i", 1), 4)
            return probe.at_address("bind", fd, address) or fd

        inside, outside, address = self.inside(), self.outside(), ("127.0.0.1", 7005)
        decoy, service = share(inside, address), share(outside, address)
        self.assert_errno(share(inside, ("::", 7005)), "EADDRINUSE")
        sender, _ = inside.serve(("127.0.0.2", 7006), SOCK_DGRAM)
        self.assertEqual(inside.at_address("connect", decoy, ("127.0.0.1", 7006)), 0)
        self.assert_errno(inside.send_to(sender, address), "EPERM")
        self.assertEqual((outside.datagram(address), outside.receive(service)), (4, "sent"))

    def test_own_ports_are_known_without_the_diag_modules(self):
        inside = self.inside(preexec_fn=refuse_socket_diag)
        for kind in (SOCK_STREAM, SOCK_DGRAM) if CAN_COPY_FDS else (SOCK_STREAM,):
            for host, called in (("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("::", "::1"), ("::", "127.0.0.1")):
                with self.subTest(kind=kind, host=host, called=called):
                    _, (_, port) = inside.serve((host, 0), kind)
                    self.assertEqual(inside.dial((called, port), kind), 4)
                    server = self.collector((called, 0), kind)
                    self.assert_unreachable(inside, server, lambda p: p.dial(server.address, kind))
        self.assert_errno(inside.dial(("127.0.0.1", 1)), "ECONNREFUSED")

    def test_a_rule_reaches_a_later_socket_in_the_hosts_tmp(self):
        path = Path("/tmp/service.socket")
        self.addCleanup(path.unlink)
        closed, opened = self.inside(["--explain"]), self.inside([f"--net=unix:{path}"])
        server = self.collector(path)
        self.assert_reachable(opened, server, lambda p: p.dial(path))
        self.assert_unreachable(closed, server, lambda p: p.dial(path), "EACCES")

    @needs_datagrams
    def test_a_passed_socket_cannot_be_aimed(self):
        def aim(probe):
            fd, address = probe.serve(f"\0{probe.process.pid}", SOCK_DGRAM)
            with socket.socket(AF_UNIX, SOCK_DGRAM) as sender, socket.socket(type=SOCK_DGRAM) as loose:
                sender.connect(address)
                socket.send_fds(sender, [b"here"], [loose.fileno()])
            probe.message("recvmsg", fd, bytes(24))
            return probe.send_to(struct.unpack("i", probe.memory[0][96:100])[0], server.address)

        server = self.collector(("127.0.0.1", 0), SOCK_DGRAM)
        self.assert_unreachable(self.inside(), server, aim, "EACCES")

    def test_a_socket_that_a_write_can_aim_is_refused_as_a_stream(self):
        for kind in ((AF_NETLINK, SOCK_DGRAM), (socket.AF_PACKET, SOCK_DGRAM), (AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)):
            with self.subTest(kind), socket.socket(*kind) as stream:
                result = self.run_sandboxed([], ["true"], stdin=stream)
                self.assertEqual(result.returncode, 125, result)
                self.assertIn("descriptor 0 is a netlink, packet or raw socket", result.stderr)
        with socket.socket() as stream:
            self.assert_ok(self.run_sandboxed([], ["true"], stdin=stream))


@native
@only_on("landlock", BROKER)
class ArrivalTest(EnforcementTest):
    def setUp(self):
        super().setUp()
        self.add_remote_machine()

    def client(self, port, kind=SOCK_STREAM, source=0):
        client = self.on_remote_machine(lambda: socket.socket(AF_INET, kind))
        self.addCleanup(client.close)
        client.settimeout(20)
        client.bind(("", source))
        client.connect(("192.0.2.1", port))
        return client

    def is_heard(self, inside, fd, client):
        """A datagram from this machine follows, so that there is one to read either way."""
        client.send(b"far")
        self.outside().datagram(("127.0.0.1", client.getpeername()[1]))
        first = inside.receive(fd)
        return first == "far" and inside.receive(fd) == "sent"

    @needs_datagrams
    def test_a_denied_sender_does_not_reach_a_listed_port(self):
        inside = self.inside(["--listen", "3100", "--deny-net", "192.0.2.0/25:7000-7001"])
        tcp, udp = (inside.serve(("0.0.0.0", 3100), kind)[0] for kind in (SOCK_STREAM, SOCK_DGRAM))
        denied, allowed = self.client(3100, source=7000), self.client(3100, source=7002)
        allowed.send(b"allowed")
        self.assertEqual(inside.receive(inside.accept(tcp)), "allowed")
        self.assertRaises(ConnectionResetError, denied.recv, 1)
        heard = [self.is_heard(inside, udp, self.client(3100, SOCK_DGRAM, source)) for source in (6999, 7001, 7002)]
        self.assertEqual(heard, [True, False, True])
        self.assert_logged(self.end(inside), verdict="deny", op="listen", target="0.0.0.0:3100", reason="a packet came from 192.0.2.2")

    @needs_datagrams
    def test_the_filter_stays_and_follows_a_reload(self):
        inside = self.inside(["--name", "arrivals"])
        fd, _ = inside.serve(("0.0.0.0", 3100), SOCK_DGRAM)
        so_detach_filter = 27
        self.assert_errno(inside.setsockopt(fd, socket.SOL_SOCKET, so_detach_filter, bytes(4), 4), "EPERM")
        client = self.client(3100, SOCK_DGRAM)
        self.assertFalse(self.is_heard(inside, fd, client))
        self.assert_ok(self.run_outside([BPFSBX, "reload", "arrivals", "--net", "udp://192.0.2.2"]))
        wait_for(lambda: self.is_heard(inside, fd, client))

    def test_a_listener_cannot_be_tied_to_an_interface(self):
        def tie(probe, fd):
            return probe.setsockopt(fd, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"near", 4)

        def tie_first(probe):
            fd = probe.socket(AF_INET, SOCK_STREAM, 0)
            return tie(probe, fd) or probe.listen(fd, 1)

        actions = {"before": tie_first, "after": lambda p: tie(p, p.serve(("0.0.0.0", 0))[0])}
        self.assert_refused(self.inside(), actions, "EPERM")

    @needs_datagrams
    def test_audit_mode_lets_a_sender_in_and_names_the_flag(self):
        inside = self.inside(["--audit"])
        fd, _ = inside.serve(("0.0.0.0", 3101))
        self.client(3101).send(b"far")
        self.assertEqual(inside.receive(inside.accept(fd)), "far")
        self.assertIn("--listen 3101", self.end(inside).stderr)


@native
@only_on("landlock", BROKER)
class SocketGapTest(EnforcementTest):
    def test_gap_interrupted_calls(self):
        """A signal that comes before the broker has the call gives EINTR. The call has then done nothing.

        A unix socket shows it, since the kernel itself leaves an interrupted TCP handshake going."""
        script = """
            import ctypes, os, signal, socket as s, struct
            libc = ctypes.CDLL(None, use_errno=True)
            (server := s.socket(s.AF_UNIX)).bind("listener"); server.listen(500)
            address = struct.pack("H14s", s.AF_UNIX, b"listener")
            clients = [s.socket(s.AF_UNIX) for _ in range(500)]
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
            errors = [libc.connect(client.fileno(), address, 16) and ctypes.get_errno() for client in clients[:100]]
            signal.setitimer(signal.ITIMER_REAL, 0)
            connected = [bool(struct.unpack("3i", client.getsockopt(s.SOL_SOCKET, s.SO_PEERCRED, 12))[0]) for client in clients[:100]]
            print(set(errors) <= {0, 4}, connected == [not error for error in errors])
            signal.siginterrupt(signal.SIGALRM, False)
            signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
            print({libc.connect(client.fileno(), address, 16) for client in clients[100:]})
            signal.setitimer(signal.ITIMER_REAL, 0)
        """
        self.assertEqual(self.assert_ok(self.run_sandboxed([], python(script))).stdout, "True True\n{0}\n")

    def test_gap_socket_calls_the_peer_is_init(self):
        script = """
            import os, socket as s, struct
            (server := s.socket(s.AF_UNIX)).bind(""); server.listen()
            (client := s.socket(s.AF_UNIX)).connect(server.getsockname())
            pid, uid, _ = struct.unpack("3i", server.accept()[0].getsockopt(s.SOL_SOCKET, s.SO_PEERCRED, 12))
            print({os.getpid(): "itself", os.getppid(): "parent"}[pid], uid == os.getuid())
        """
        self.assertEqual(self.run_outside(python(script)).stdout, "itself True\n")
        self.assertEqual(self.run_sandboxed([], python(script)).stdout, "parent True\n")

    @needs_datagrams
    def test_gap_socket_calls_a_connected_udp_socket_keeps_its_port(self):
        inside = self.inside()
        own, address = inside.serve(("127.0.0.1", 0), SOCK_DGRAM)
        fd = inside.socket(AF_INET, SOCK_DGRAM, 0)
        self.assertEqual([inside.at_address("connect", fd, address), inside.close(own)], [0, 0])
        server = self.collector(address, SOCK_DGRAM)
        self.assert_unreachable(inside, server, lambda p: p.datagram(address))
        self.assert_reachable(inside, server, lambda p: p.write(fd, "sent", 4))


@native
@only_on("landlock", BROKER)
@only_if(not CAN_COPY_FDS, "pidfd_getfd works")
class NoCopiesTest(EnforcementTest):
    def test_a_udp_rule_stops_the_run(self):
        result = self.run_sandboxed(["--net", "udp://192.0.2.2:123"], ["true"])
        self.assertEqual(result.returncode, 125, result)
        self.assertIn("pidfd_getfd", result.stderr)

    def test_no_message_can_be_aimed(self):
        def aim(probe, fd, server):
            probe.message("sendmsg", fd, b"", socket_address(server.address))
            return server.arrived(0.2 if probe is inside else 10)

        def pair(probe):
            self.assertEqual(probe.call("socketpair", AF_UNIX, SOCK_DGRAM, 0, bytes(8)), 0)
            return struct.unpack("2i", probe.memory[0])[0]

        inside, outside = self.inside(), self.outside()
        udp, local = self.collector(("127.0.0.1", 0), SOCK_DGRAM), self.collector("\0outside", SOCK_DGRAM)
        makers = [(udp, lambda p: p.socket(AF_INET, SOCK_DGRAM, 0)), (local, pair)]
        makers += [(local, lambda p, kind=kind: p.socket(AF_UNIX, kind, 0)) for kind in (SOCK_DGRAM, socket.SOCK_RAW)]
        for server, make in makers:
            self.assertEqual([aim(probe, make(probe), server) for probe in (inside, outside)], [False, True])

    def test_a_datagram_socket_is_refused_as_a_stream(self):
        with socket.socket(AF_UNIX, SOCK_DGRAM) as stream:
            result = self.run_sandboxed([], ["true"], stdin=stream)
        self.assertEqual(result.returncode, 125, result)
        self.assertIn("descriptor 0 is a datagram socket", result.stderr)

    def test_copies_of_closed_sockets_are_closed(self):
        def count():
            return len(Path("/proc/self/net/unix").read_text().splitlines())

        inside = self.inside()
        held, before = inside.socket(AF_UNIX, SOCK_STREAM, 0), count()
        for _ in range(100):
            self.assertEqual(inside.close(inside.socket(AF_UNIX, SOCK_STREAM, 0)), 0)
        wait_for(lambda: count() <= before)
        self.assertEqual(inside.at_address("bind", held, "\0held"), 0)


QUERY = b"\1\1\1\0\0\1\0\0\0\0\0\0\3api\7example\4test\0\0\1\0\1"


@native
@only_on("landlock", BROKER)
class GatewayTest(EgressTest):
    def test_the_gateways_address_is_hidden(self):
        self.web(80)
        script = f"""
            import socket as s
            resolver = ("{RESOLVER}", 53)
            loose, tied = s.socket(type=s.SOCK_DGRAM), s.socket(type=s.SOCK_DGRAM)
            loose.sendto({QUERY!r}, resolver)
            tied.connect(resolver); tied.send({QUERY!r})
            print(loose.recvfrom(512)[1] == tied.recvmsg(512)[3] == tied.getpeername() == resolver)
            address = (s.gethostbyname("{API}"), 80)
            (opened := s.socket()).sendto(b"GET / HTTP/1.0\\r\\n", s.MSG_FASTOPEN, address)
            for client in (s.create_connection(address), s.create_connection(address, 60), opened):
                client.send(b"\\r\\n" if client is opened else b"GET / HTTP/1.0\\r\\n\\r\\n")
                print(client.getpeername() == address, client.recv(12, s.MSG_WAITALL)[:4])
        """
        result = self.assert_ok(self.run_sandboxed(["--net", f"{API}:80"], python(script)))
        self.assertEqual(result.stdout, "True\n" + "True b'HTTP'\n" * 3)

    @sampled
    def test_no_program_outside_is_served(self):
        web = self.web(80)
        request = f"GET / HTTP/1.0\r\nHost: {API}\r\n\r\n".encode()
        script = f"""
            import socket as s, sys
            (asker := s.socket(type=s.SOCK_DGRAM)).sendto({QUERY!r}, ("{RESOLVER}", 53)); asker.recv(512)
            port = asker.getsockname()[1]; asker.close()
            for _ in range(2):
                (client := s.create_connection(("{API}", 80))).send({request!r})
                print(client.recv(12), port, flush=True); sys.stdin.readline()
        """
        process = self.start_sandboxed(["--net", f"{API}:80"], python(script))
        answer, used_port = process.stdout.readline().rsplit(" ", 1)
        self.assertEqual((answer, web.accepted), ("b'HTTP/1.1 200'", 1))
        listing = subprocess.check_output(["ss", "-Hlnp4", "--tcp", "--udp"], text=True)
        ports = re.findall(r"^(tcp|udp) .* ([\d.]+)%lo:(\d+) .*bpfsbx-gateway", listing, re.M)
        self.assertEqual(len(ports), 3, listing)
        # The name has the first index and its port the first slot.
        streams = {"0.0.0.0": ("127.128.0.1", request), "127.0.0.1": ("127.0.0.1", struct.pack("!H", len(QUERY)) + QUERY)}
        for host, port in ((host, int(port)) for protocol, host, port in ports if protocol == "tcp"):
            for prefix in (b"", bytes(16)):
                with socket.create_connection((streams[host][0], port), 60) as client, self.assertRaises(ConnectionResetError):
                    client.send(prefix + streams[host][1])
                    client.recv(1)
        (dns,) = (int(port) for protocol, _, port in ports if protocol == "udp")
        with socket.socket(type=SOCK_DGRAM) as asker:
            wait_for(lambda: not Path("/proc/self/net/udp").read_text().count(f":{int(used_port):04X} "))
            asker.bind(("127.0.0.1", int(used_port)))
            for message in (bytes(16), QUERY):
                asker.sendto(message, ("127.0.0.1", dns))
            # The gateway answers the sandbox's next look-up only after it has read those.
            self.assertIn("200", self.assert_ok(self.finish(process, "\n\n")).stdout)
            self.assertRaises(BlockingIOError, asker.recv, 512, socket.MSG_DONTWAIT)
        self.assertEqual(web.accepted, 2)

    def test_a_reload_brings_the_first_name(self):
        self.web(80)
        script = f"fetch() {{ curl -s -o /dev/null -w '%{{http_code}}\\n' http://{API}/; }}; fetch; read _; fetch"
        process = self.start_sandboxed(["-q", "--name", "late"], script)
        self.assertEqual(process.stdout.readline(), "000\n")
        self.assert_ok(self.run_outside([BPFSBX, "reload", "late", "--net", f"{API}:80"]))
        self.assertEqual(self.finish(process, "\n").stdout, "200\n")
