"""Where another seccomp listener is in place, so that only Landlock is left."""

import socket
from pathlib import Path

from harness import BPFSBX, BUILD, SECRET, SandboxTest, native, one_cpu, only_on, sampled
from test_doctor import WITH_LISTENER

CAUSE = "another seccomp listener is in place"


@only_on("landlock", "the bpf engine needs no listener")
@native
@one_cpu
class OtherListenerTest(SandboxTest):
    def run_beside_listener(self, flags, script):
        line = [BPFSBX, "exec", "--engine", "landlock", *flags, "--", "bash", "-c", script]
        return self.run_outside(["/usr/bin/python3", "-c", WITH_LISTENER, *line])

    def test_the_run_stops_and_names_the_cause(self):
        earlier = set(Path("/tmp").glob("bpfsbx.*"))
        for flags, remedy in (([], "--best-effort"), (["--audit", "--best-effort"], "an audit needs the broker")):
            result = self.run_beside_listener(flags, "echo ran")
            self.assertEqual((result.returncode, result.stdout), (125, ""), result)
            self.assertIn(CAUSE, result.stderr)
            self.assertIn(remedy, result.stderr)
        self.assertEqual(set(Path("/tmp").glob("bpfsbx.*")) - earlier, set())

    @sampled
    def test_best_effort_holds_the_grants_on_landlock_alone(self):
        work = 'mkdir out && echo made >"$TMPDIR/file" && mv "$TMPDIR/file" out && cat out/file'
        self.assertEqual(self.assert_ok(self.run_beside_listener(["--best-effort"], work)).stdout, "made\n")
        for script in (f"cat {self.key}", f"touch {self.home}/new", f"rm {self.key}"):
            result = self.run_beside_listener(["--best-effort"], script)
            self.assertEqual(result.returncode, 1, result)
            self.assertNotIn(SECRET, result.stdout)
            self.assert_ok(self.run_outside(script))

    def test_best_effort_closes_the_network_and_names_each_rule_that_is_not_held(self):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        connect = f"exec 3<>/dev/tcp/{address.replace(':', '/')}"
        self.assert_ok(self.run_outside("git init -q && " + connect))
        flags = ["--best-effort", "--net", address, "--deny", "**/.env", "--deny", self.key, "--read", self.scratch]
        result = self.run_beside_listener(flags, connect)
        self.assertEqual(result.returncode, 1, result)
        named = "".join(line for line in result.stderr.splitlines(True) if "not enforced" in line)
        for part in (CAUSE, address, "**/.env", ".git", "modes"):
            self.assertIn(part, named)
        for part in (self.key, self.scratch, "/tmp/bpfsbx."):
            self.assertNotIn(str(part), named)

    def test_a_nested_exec_says_why_it_cannot_run(self):
        """The outer broker would open files past the inner ruleset, so --best-effort is no remedy."""
        outer = ["--read", BUILD, "--net", "unix:/run/bpfsbx/daemon.sock"]
        for flags in ([], ["--best-effort"]):
            inner = [BPFSBX, "exec", "--deny", ".env", *flags, "--", "echo", "ran"]
            self.assertEqual(self.run_outside(inner).stdout, "ran\n")
            result = self.run_sandboxed(outer, inner)
            self.assertEqual((result.returncode, result.stdout), (125, ""), result)
            self.assertIn("give the rules to the outer sandbox", result.stderr)
            self.assertNotIn("--best-effort", result.stderr)
