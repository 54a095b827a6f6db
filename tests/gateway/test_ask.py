"""Connections that wait for the launcher: for an answer, or for it to find the task."""

import os
import select
import signal
import socket
import time

from launcher import TIMEOUT_SECONDS
from mocks import FAR, dns_query, echo
from support import API, FILES, GatewayTest, allow, client_hello, inspected, read_all, request, resolver

NXDOMAIN = 3


def asking(*rules, **more):
    return allow(*rules, unlisted="ask", **more)


class AskTest(GatewayTest):
    def questions(self):
        return [each for each in self.gateway.log() if each["op"] == "ask"]

    def question_of(self, client):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            for question in self.questions():
                if question["source_port"] == client.getsockname()[1]:
                    return question
        self.fail("no question came")

    def answer(self, client, word):
        question = self.question_of(client)
        self.gateway.tell(f"{word} {question['hold']}")
        return question["name"], question["port"]

    def test_without_it_an_unlisted_name_does_not_resolve(self):
        self.assertEqual(self.start(allow(FILES)).look_up(API), (NXDOMAIN, None))

    def test_nothing_leaves_before_the_answer_and_nothing_is_lost(self):
        self.start(asking())
        for port in (80, 7011):
            server = self.serve(echo, port)
            resolver.asked.clear()
            client = self.connect(API, port)
            client.sendall(b"early")
            client.shutdown(socket.SHUT_WR)
            self.question_of(client)
            self.assertEqual((resolver.asked, server.accepted), ([], 0))
            self.assertEqual(self.answer(client, "allow"), (API, port))
            self.assertEqual(read_all(client), b"early")
            self.assertIn(API, resolver.asked)
            self.assert_logged(verdict="allow", op="connect", target=f"{API}:{port}", rule="answer")

    def test_an_answer_is_for_its_own_connection(self):
        server = self.serve(echo, 7012)
        self.start(asking())
        denied, allowed = self.connect(API, 7012), self.connect(API, 7012)
        for client, word, expected in ((allowed, "allow", b"x"), (denied, "deny", b"")):
            client.sendall(b"x")
            client.shutdown(socket.SHUT_WR)
            self.answer(client, word)
            self.assertEqual(read_all(client), expected)
        self.assertEqual(server.accepted, 1)

    def test_an_allowed_name_still_has_its_tls_name_and_address_checked(self):
        server = self.serve(echo)
        self.start(asking())
        for tls_name, address, reason in ((FILES, FAR, "the TLS name is"), (API, "127.0.0.1", "loopback")):
            resolver.records[API] = [address]
            client = self.connect()
            client.sendall(client_hello(tls_name))
            self.answer(client, "allow")
            read_all(client)
            self.assert_logged(verdict="deny", reason=reason)
        self.assertEqual(server.accepted, 0)
        resolver.records[API] = [FAR]
        client = self.connect()
        client.sendall(client_hello(API))
        self.answer(client, "allow")
        self.assertEqual(client.recv(1), b"\x16")

    def test_what_a_rule_settles_is_never_asked_about(self):
        policy = inspected("GET /")
        policy["network"] |= {"unlisted": "ask", "deny": ["*.cdn.example.test", f"{FILES}:81"]}
        self.start(policy)
        for name in ("a.cdn.example.test", "192.0.2.1", "0x7f.1", "localhost", "a\x1bb.test"):
            self.assertEqual(self.gateway.look_up(name), (NXDOMAIN, None), name)
        for name, port in ((API, 8443), (FILES, 81)):
            with self.assertRaises(ConnectionResetError):
                self.connect(name, port).recv(1)
            self.assert_logged(verdict="deny", target=f"{name}:{port}")
        self.assertEqual(self.send(request("POST /")).status, 403)
        self.assertEqual(self.questions(), [])
        self.assertEqual(self.question_of(self.connect(FILES, 82))["name"], FILES)

    def test_a_denial_that_is_reloaded_beats_the_answer(self):
        server = self.serve(echo, 7013)
        self.start(asking())
        client = self.connect(API, 7013)
        self.question_of(client)
        self.gateway.reload(asking(deny=[API]))
        self.answer(client, "allow")
        self.assertEqual((read_all(client), server.accepted), (b"", 0))

    def test_the_search_domain_does_not_hide_a_name(self):
        self.set_search("corp.test\noptions ndots:5")
        self.start(asking(deny=["bad"]))
        for name, code in ((f"{API}.corp.test", NXDOMAIN), ("bad.corp.test", NXDOMAIN), (API, 0), ("wiki.corp.test", 0)):
            self.assertEqual(self.gateway.look_up(name)[0], code, name)

    def test_the_client_says_which_name_of_the_hosts_file_it_means(self):
        self.set_hosts(f"{FAR} listed.test first.test second.test denied.test\n")
        self.web(8080, tls=False)
        self.start(asking("http://listed.test:8080", deny=["denied.test"]))
        self.assertEqual(self.send(request(host="listed.test"), self.connect(port=8080, address=FAR)).status, 200)
        client = self.connect(port=8081, address=FAR)
        client.sendall(request(host="denied.test"))
        self.assertEqual(read_all(client), b"")
        self.assert_logged(verdict="deny", target="denied.test:8081")
        self.assertEqual(self.questions(), [])
        client = self.connect(port=8080, address=FAR)
        client.sendall(request(host="second.test"))
        self.assertEqual(self.answer(client, "allow"), ("second.test", 8080))
        self.assertEqual(client.recv(12), b"HTTP/1.1 200")

    def test_a_connection_whose_port_is_unknown_is_refused(self):
        self.start(asking())
        client = self.keep(socket.socket())
        client.connect_ex(self.gateway.route(self.gateway.look_up(API)[1], 7014))
        self.assertEqual(read_all(client), b"")
        self.assert_logged(verdict="deny", reason="bound first")


class HoldTest(GatewayTest):
    def refusals(self):
        """One client for each kind of refusal, which is under way."""
        query = self.keep(socket.socket(type=socket.SOCK_DGRAM))
        query.connect(("127.0.0.1", self.gateway.link["udp4"]))
        stream, requester = self.connect(FILES), self.connect_tls()
        requester.sendall(request("POST /warm-up"))
        self.assertEqual(self.send(b"", requester).status, 403)
        yield "dns", query, dns_query("other.test", 1)
        yield "connect", stream, client_hello("other.test")
        yield "http", requester, request("POST /")

    def start_with(self, *flags):
        policy = inspected("GET /")
        policy["network"]["allow"].append(FILES)
        self.start(policy, flags)
        self.addCleanup(os.kill, self.gateway.driver.pid, signal.SIGCONT)

    def time_refusal(self, client, data):
        """With the launcher stopped. Gives the seconds until the client hears of it."""
        os.kill(self.gateway.driver.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.gateway.driver.pid, os.WSTOPPED)
        began = time.monotonic()
        client.send(data)
        self.assertTrue(select.select([client], [], [], TIMEOUT_SECONDS)[0])
        os.kill(self.gateway.driver.pid, signal.SIGCONT)
        return time.monotonic() - began

    def test_a_refusal_waits_for_the_launcher_but_not_for_ever(self):
        self.start_with("--foreground")
        for op, client, data in self.refusals():
            self.assertGreater(self.time_refusal(client, data), 0.9, op)
            self.assert_logged(verdict="deny", op=op, source_port=client.getsockname()[1])

    def test_otherwise_no_task_is_looked_for(self):
        self.start_with()
        for op, client, data in self.refusals():
            self.time_refusal(client, data)
            self.assert_logged(verdict="deny", op=op, source_port=0)
