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
        for flags, remedy in (([], "--best-effort"), (["--audit", "--best-effort"], "an audit needs the broker")):
            result = self.run_beside_listener(flags, "echo ran")
            self.assertEqual((result.returncode, result.stdout), (125, ""), result)
            self.assertIn(CAUSE, result.stderr)
            self.assertIn(remedy, result.stderr)
        self.assertEqual(list(Path("/tmp").glob("bpfsbx.*")), [])

    @sampled
    def test_best_effort_holds_the_grants_on_landlock_alone(self):
        work = 'mkdir out && echo made >"$TMPDIR/file" && mv "$TMPDIR/file" out && cat out/file'
        self.assertEqual(self.assert_ok(self.run_beside_listener(["--best-effort"], work)).stdout, "made\n")
        for script in (f"cat {self.key}", f"touch {self.home}/new", f"chmod 644 {self.key}", f"rm {self.key}"):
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
        for part in (CAUSE, address, "**/.env", ".git"):
            self.assertIn(part, named)
        for part in (self.key, self.scratch):
            self.assertNotIn(str(part), named)

    def test_a_nested_exec_says_why_it_stops_and_best_effort_narrows_the_outer(self):
        shared = self.write(self.scratch / "shared", "shared")
        outer = ["--read", self.scratch, "--read", BUILD, "--net", "unix:/run/bpfsbx/daemon.sock"]
        result = self.run_sandboxed(outer, [BPFSBX, "exec", "--deny", ".env", "--", "echo", "ran"])
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn(CAUSE, result.stderr)
        inner = f"{BPFSBX} exec --best-effort --"
        result = self.run_sandboxed(outer, f"cat {shared}; {inner} sh -c 'echo made >file; cat file {shared}'")
        self.assertEqual((result.returncode, result.stdout), (1, "sharedmade\n"), result)
