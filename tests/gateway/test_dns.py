import socket

from mocks import AAAA, FAR, FAR6, TXT, dns_query
from support import API, FILES, GatewayTest, allow, inspected, read_all, resolver

NO_ERROR, FORMAT_ERROR, NO_SUCH_NAME = 0, 1, 3


class EnforceTest(GatewayTest):
    def test_an_allowed_name_has_one_made_up_address_over_every_transport(self):
        gateway = self.start(allow(API, FILES))
        for over in ("udp4", "tcp4", "udp6", "tcp6"):
            self.assertEqual(gateway.look_up("API.Example.Test", over=over), (0, "198.18.0.1"))
        self.assertEqual(gateway.look_up(FILES), (NO_ERROR, "198.18.0.2"))
        self.assertEqual(gateway.tell("198.18.0.2"), {"name": FILES})
        self.assertEqual(gateway.tell("198.18.0.3"), {"name": None})
        for kind in (AAAA, TXT):
            self.assertEqual(gateway.look_up(API, kind), (NO_ERROR, None))
        self.assertEqual(resolver.asked, [])

    def test_other_names_are_refused_without_asking_anyone(self):
        gateway = self.start(allow(API, "*.cdn.example.test", deny=["up.cdn.example.test"]))
        for name in ("a.cdn.example.test", "deep.b.cdn.example.test"):
            self.assertEqual(gateway.look_up(name)[0], NO_ERROR)
        refused = [FILES, f"data.{API}", "cdn.example.test", "xcdn.example.test"]
        for name in [*refused, "up.cdn.example.test", "a b.cdn.example.test"]:
            self.assertEqual(gateway.look_up(name), (NO_SUCH_NAME, None), name)
        self.assertEqual(resolver.asked, [])
        self.assert_logged(verdict="deny", op="dns", target=FILES, remedy=f"--net {FILES}")
        self.assert_logged(target="a\\032b.cdn.example.test", remedy=None)
        denied = self.assert_logged(target="up.cdn.example.test", remedy=None)
        self.assertIn("policy.yaml:", denied["rule"])

    def test_a_denied_name_is_refused_where_only_addresses_are_allowed(self):
        gateway = self.start(allow("192.0.2.0/24", deny=[API]))
        self.assertEqual(gateway.look_up(API), (NO_SUCH_NAME, None))
        self.assertIn("policy.yaml:", self.assert_logged(verdict="deny", target=API)["rule"])

    def test_a_search_domain_makes_only_a_probe(self):
        self.start(allow(API)).look_up(f"{FILES}.corp.test")
        self.assert_logged(verdict="deny", is_probe=True, remedy=None)

    def test_each_search_domain_counts_however_it_is_written(self):
        self.set_search("one.test Two.Test. .")
        gateway = self.start(allow(API))
        for domain, is_probe in (("one.test", True), ("two.test", True), ("corp.test", False)):
            gateway.look_up(f"{FILES}.{domain}")
            self.assert_logged(target=f"{FILES}.{domain}", is_probe=is_probe)

    def test_only_a_name_without_a_dot_is_searched_for_upstream(self):
        resolver.records = {"wiki.corp.test": [FAR], f"{API}.corp.test": [FAR]}
        self.serve(lambda peer: peer.sendall(b"found"), port=22)
        self.start(allow("wiki:22", f"{API}:22"))
        self.assertEqual(read_all(self.connect("wiki", 22)), b"found")
        with self.assertRaises(ConnectionResetError):
            self.connect(API, 22).recv(1)
        self.assertEqual(set(resolver.asked), {"wiki.corp.test", API})

    def test_allowed_decisions_are_reported_only_on_request(self):
        gateway = self.start(allow(API), flags=[])
        gateway.look_up(API)
        gateway.look_up(FILES)
        self.assertEqual([each["target"] for each in gateway.log()], [FILES])

    def test_a_malformed_query_is_an_error_and_the_next_is_served(self):
        gateway = self.start(allow(API))
        query = dns_query(API)
        for bad in (query[:-3], query[:12] + b"\xc0\x0c\0\1\0\1", query[:5] + b"\2" + query[6:]):
            self.assertEqual(gateway.ask(bad)[3] & 15, FORMAT_ERROR)
        self.assertEqual(gateway.look_up(API)[0], NO_ERROR)

    def test_queries_may_be_pipelined_over_tcp(self):
        gateway = self.start(allow(API), flags=[])
        query, reply = dns_query(API), gateway.ask(dns_query(API))
        client = self.keep(socket.create_connection(("127.0.0.1", gateway.link["tcp4"]), 30))
        client.sendall((len(query).to_bytes(2, "big") + query) * 2000)
        client.shutdown(socket.SHUT_WR)
        replies = self.keep(client.makefile("rb")).read()
        self.assertEqual(replies, (len(reply).to_bytes(2, "big") + reply) * 2000)


class AuditTest(GatewayTest):
    def test_real_answers_come_back_and_names_are_recorded(self):
        resolver.records[FILES] = ["203.0.113.77", FAR6]
        gateway = self.start(inspected("GET /", header="x-key"), ["--audit", "--log-allowed"])
        self.assertEqual((gateway.link["routes"], gateway.variables), ([], {}))
        self.assertEqual(gateway.look_up(API), (NO_ERROR, FAR))
        self.assertEqual(gateway.look_up(FILES, over="tcp4"), (NO_ERROR, "203.0.113.77"))
        self.assertEqual(gateway.look_up(FILES, AAAA), (NO_ERROR, FAR6))
        self.assertEqual(gateway.look_up("none.example.test"), (NO_SUCH_NAME, None))
        self.assertEqual([gateway.tell(each)["name"] for each in (FAR, FAR6)], [API, FILES])
        self.assert_logged(verdict="allow", op="dns", target=API)
        self.assert_logged(verdict="would-deny", op="dns", target=FILES)
