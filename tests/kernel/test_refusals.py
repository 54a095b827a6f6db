"""A refusal says why and what to do: moves, hard links, and those that no rule decides."""

import socket

from enforcement import EnforcementTest
from harness import CAN_COPY_FDS, HAS_NAMESPACES, SECRET, native, one_cpu, only_if, sampled, slow

COPY = "copy it and remove the original, as mv does"


@native
@one_cpu
class MoveTest(EnforcementTest):
    @sampled
    def test_a_move_into_or_out_of_an_exception(self):
        for name in ("src/main.c", "keys/own.pem", "vendor/lib/lib.c", "node_modules/a/index.js"):
            self.write(name, SECRET)
        inside = self.inside(["--profile", "strict"])
        moves = {"src": "vendor/src", "keys": "node_modules/keys", "vendor/lib": "lib"}
        for source, destination in moves.items():
            self.assert_errno(inside.rename(source, destination), "EXDEV", source)
        self.assert_allowed(inside, {"within an exception": lambda p: p.rename("node_modules/a", "node_modules/b")})
        self.assert_errno(inside.get("keys/own.pem"), "EACCES")
        result = self.end(inside)
        logged = [event for event in result.denials if event["op"] == "rename"]
        self.assertEqual([event["target"] for event in logged], [f"{self.workspace}/{name}" for name in moves])
        for event in logged:
            self.assertEqual((event["rule"], event.get("probe")), ("profile:strict", None))
            self.assertEqual(event["remedy"], f"{COPY}; or do without profile:strict")
            self.assertIn(f"rename {event['target']}", result.stderr)
            self.assertIn(event["remedy"], result.stderr)
        self.assert_allowed(self.outside(), {"control": lambda p: p.rename("keys", "node_modules/keys")})

    def test_mv_copies_and_leaves_no_summary(self):
        self.write("src/main.c", "text")
        self.mkdir("vendor")
        flags = ["--profile", "strict"]
        result = self.assert_ok(self.run_sandboxed(flags, ["mv", "src", "vendor/src"]))
        self.assertEqual((self.workspace / "vendor/src/main.c").read_text(), "text")
        self.assertNotIn("denied", result.stderr)
        self.assertEqual([event["probe"] for event in result.denials if event["op"] == "rename"], [True])

    @slow
    def test_git_mv_fails_with_a_remedy_that_works(self):
        self.write("src/main.c", "text")
        self.assert_ok(self.run_outside("git init -q && git add -A && mkdir vendor"))
        flags = ["--profile", "strict"]
        result = self.run_sandboxed(flags, "git mv src vendor/src || { mv src vendor/src && git add -A; }; git ls-files")
        self.assertEqual(result.stdout, "vendor/src/main.c\n", result)
        self.assertIn(f"to allow: {COPY}", result.stderr)

    def test_a_move_that_changes_no_rule_works(self):
        for name in ("src/x.pem", "docs/a/file", "secrets/a/x.pem"):
            self.write(name, SECRET)
        self.mkdir("node_modules")
        rules = {"deny": [{"path": "secrets/**/*.pem", "except": "**/node_modules"}], "read": ["docs/**/*.md"]}
        inside = self.inside(["-p", self.write_policy({"files": rules})])
        self.assert_allowed(inside, {
            "into an exception to a rule that is elsewhere": lambda p: p.rename("src", "node_modules/src"),
            "and back": lambda p: p.rename("node_modules/src", "src"),
            "out of a grant's pattern": lambda p: p.rename("docs/a", "a"),
        })  # fmt: skip
        self.assert_refused(inside, {"from the rule's reach": lambda p: p.rename("secrets/a", "node_modules/a")}, "EXDEV")


@native
@one_cpu
class RefusalTest(EnforcementTest):
    def test_a_file_that_an_earlier_run_linked(self):
        first = self.inside()
        self.assert_allowed(first, {"its own link": lambda p: p.put("out") and p.link("out", "copy") or p.put("out")})
        self.end(first)
        second = self.inside()
        self.assert_errno(second.put("out"), "EACCES")
        summary = self.end(second).stderr
        for words in ("the file has other hard links", "to allow: --unprotect hard-links"):
            self.assertIn(words, summary)
        self.assertEqual(self.inside(["--unprotect", "hard-links"]).put("out", "again"), 5)
        self.assertEqual((self.workspace / "copy").read_text(), "again")

    def test_access_is_not_confined(self):
        file = self.write(self.scratch / "sdk/file")
        result = self.run_sandboxed(["--read", file.parent], f"test -w {file}; echo $?; echo >{file}; echo $?")
        self.assertEqual(result.stdout.split(), ["0", "1"], result)
        self.assert_ok(self.run_outside(f"test -w {file} && echo >{file}"))

    def test_a_symlink_that_would_redirect_a_rule_has_its_reason(self):
        inside = self.inside(["--deny-write", "one/script"])
        self.assert_refused(inside, {"symlink": lambda p: p.symlink("mine", "one")})
        self.assert_logged(self.end(inside), op="create", reason="a symlink here would redirect a restricted path")

    @only_if(not HAS_NAMESPACES, "an outside process has no pid inside")
    def test_a_signal_to_an_outside_process_has_its_reason(self):
        inside, outside = self.inside(), self.outside()
        self.assert_refused(inside, {"signal": lambda p: p.kill(outside.process.pid, 18)}, "EPERM", outside)
        self.assert_logged(self.end(inside), op="signal", reason="it is a process outside the sandbox")

    @only_if(CAN_COPY_FDS, "there are no datagram sockets")
    def test_a_taken_port_and_a_dropped_packet_are_logged(self):
        server = self.collector(("127.0.0.1", 0), socket.SOCK_DGRAM)
        inside = self.inside(["--net", f"udp://127.0.0.1:{server.port}"])
        fd = inside.socket(socket.AF_INET, socket.SOCK_DGRAM, 0)
        self.assert_errno(inside.at_address("bind", fd, server.address), "EADDRINUSE")
        no_operations = bytes([1] * 4)
        # The broker refuses the option, and the bpf engine the packet.
        refusal = inside.setsockopt(fd, socket.IPPROTO_IP, socket.IP_OPTIONS, no_operations, 4)
        self.assert_errno(refusal or inside.send_to(fd, server.address), "EPERM")
        self.assert_reachable(inside, server, lambda p: p.datagram(server.address))
        result = self.end(inside)
        self.assert_logged(result, op="listen", target=f"port {server.port}", probe=True)
        self.assert_logged(result, op="send", target="packet with IP options")
