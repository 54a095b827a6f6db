"""exec through the daemon, and ps, kill, reload and log on running sandboxes."""

import json
import os
import signal
import socket
import struct
from pathlib import Path

from enforcement import EnforcementTest, sandbox_cgroups, sandboxed_pids, wait_for
from harness import BPFSBX, BUILD, ROOT, SECRET, helper, native, one_cpu, only_on, sampled
from scopes import AGENT, PLAIN, SOCKET, DaemonTest

MESSAGE_DESCRIBE = 7


@one_cpu
class RootlessTest(DaemonTest):
    def exec_as(self, user, flags, command, **options):
        return self.run_as(user, [BPFSBX, "exec", *flags, "--", *command], **options)

    def test_a_user_without_sudo(self):
        self.start()
        self.assertEqual(self.run_as(PLAIN, ["cat", self.secret]).stdout, SECRET)
        result = self.exec_as(PLAIN, ["--explain"], ["sh", "-c", f"id -un; cat {self.secret}; exit 7"])
        self.assertEqual((result.returncode, result.stdout), (7, "plain\n"), result)
        self.assertIn(f"--read {self.secret}", result.stderr)

    def test_the_daemon_opens_nothing_for_its_caller(self):
        self.start()
        closed = self.write(self.scratch / "closed.yaml", f"version: 1 # {SECRET}\n", mode=0o600)
        credential = {"credentials": {"api": {"env": "KEY", "file": closed, "header": "x-key"}},
                      "network": {"allow": [{"host": "api.example.com", "requests": "GET /", "credential": "api"}]}}  # fmt: skip
        for flags in (["-p", closed], ["--log", closed], ["--user", "root"], ["-p", self.write_policy(credential)]):
            result = self.exec_as(PLAIN, flags, ["echo", "ran"])
            self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertEqual(self.exec_as(PLAIN, ["--read", closed], ["cat", closed]).stdout, "")
        self.assertEqual(closed.read_text(), f"version: 1 # {SECRET}\n")

    @only_on("bpf", "host scopes need the bpf engine")
    def test_inside_a_scope_it_only_narrows(self):
        server, shared = self.collector(("127.0.0.1", 0)), self.write(self.scratch / "shared", "text")
        self.start(self.scope("agents", {"user": "agent"}, {"files": {"read": [shared]}}))
        script = f"echo >~/own >/tmp/inner && echo home; cat {shared} {self.secret}; echo >/dev/tcp/127.0.0.1/{server.port}"
        wide = ["--read", self.scratch, "--net", "127.0.0.1"]
        self.assertEqual(self.exec_as(AGENT, wide, ["bash", "-c", script]).stdout, "home\ntext")
        self.assertEqual(self.exec_as(AGENT, [], ["bash", "-c", script]).stdout, "home\n")
        self.assertEqual(self.exec_as(AGENT, ["--audit"], ["bash", "-c", f"cat {self.secret}"]).stdout, "")
        self.assertFalse(server.arrived() or Path("/tmp/inner").exists())
        self.assertEqual(self.exec_as(PLAIN, wide, ["bash", "-c", script]).stdout, f"home\ntext{SECRET}")
        self.assertTrue(server.arrived())
        for words in (["ps"], ["reload"], ["reload", "agents", "--read", "/"], ["kill", "agents"]):
            self.assertEqual(self.run_as(AGENT, [BPFSBX, *words]).returncode, 125, words)
        self.assertEqual(self.run_as(PLAIN, [BPFSBX, "reload"]).returncode, 125)

        task = self.task()
        self.as_root([BPFSBX, "reload", "agents", "--read", self.secret])
        self.assert_free(task)
        self.assertEqual([item["name"] for item in json.loads(self.as_root([BPFSBX, "ps", "--json"]).stdout)], ["agents"])

    @only_on("bpf", "a nested sandbox needs the bpf engine")
    def test_a_sandbox_inside_a_sandbox(self):
        self.start()
        shared = self.write(self.scratch / "shared", "text")
        inner = [BPFSBX, "exec", "--engine", "bpf", "--read", self.scratch, "--", "sh", "-c", f"echo >~/own && cat {shared} {self.secret}"]
        outer = ["--read", BUILD, "--read", shared]
        self.assertEqual(self.exec_as(PLAIN, outer, inner).returncode, 125)
        result = self.exec_as(PLAIN, [*outer, "--net", f"unix:{SOCKET}"], inner)
        self.assertEqual(result.stdout, "text", result)
        self.assertEqual(sandbox_cgroups(), [])

    def test_the_callers_limits_carry_over(self):
        self.start()
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+pids")
        cgroup = self.make_cgroup("limited")
        (cgroup / "pids.max").write_text("40")
        show = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/pids.max"
        script = f"echo $$ >{cgroup}/cgroup.procs; exec setpriv --reuid {PLAIN.uid} {BPFSBX} exec --pids 99 -- sh -c '{show}'"
        self.assertEqual(self.run_as(ROOT, script).stdout, "40\n")

    @only_on("bpf", "the landlock engine asks nothing of the daemon")
    def test_one_user_cannot_exhaust_it_and_sandboxes_outlive_it(self):
        self.start(**{"sandboxes-per-user": 3})
        running = self.task_of([BPFSBX, "exec", "--", helper("probe")], PLAIN)
        hog = self.task(PLAIN)
        for _ in range(30):
            hog.at_address("connect", hog.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0), SOCKET)
        refused = self.exec_as(PLAIN, ["--engine", "bpf"], ["true"])
        self.assertEqual(refused.returncode, 125)
        self.assertIn("limit for one user", refused.stderr)
        fallen_back = self.exec_as(PLAIN, [], ["sh", "-c", f"echo ran; cat {self.secret}"])
        self.assertEqual(fallen_back.stdout, "ran\n", fallen_back)
        self.assert_ok(self.exec_as(AGENT, ["--engine", "bpf"], ["true"]))
        self.stop()
        self.assert_confined(running)
        self.assertEqual(running.put("file"), 7)
        self.end(running)
        self.assertEqual(sandbox_cgroups(), [])


@native
@one_cpu
class RunningTest(EnforcementTest):
    """No daemon runs, and XDG_RUNTIME_DIR is not set."""

    def bpfsbx(self, *words, **options):
        return self.run_outside([BPFSBX, *words], **options)

    @sampled
    def test_see_a_denial_and_allow_it_without_a_restart(self):
        server = self.collector(("127.0.0.1", 0))
        inside = self.inside(["--name", "agent"], sudo=True)
        (item,) = json.loads(self.bpfsbx("ps", "--json").stdout)
        self.assertEqual((item["name"], item["user"], item["pid"]), ("agent", self.user.name, inside.process.pid))

        follower = self.start_outside([BPFSBX, "log", "-f", "--sandbox", "agent"])
        os.set_blocking(follower.stdout.fileno(), False)
        wait_for(lambda: inside.dial(server.address) < 0 and f":{server.port}".encode() in (follower.stdout.buffer.read() or b""))
        os.set_blocking(follower.stdout.fileno(), True)

        self.assertEqual(self.bpfsbx("reload", "agent", "--net", "not a host").returncode, 125)
        self.assert_ok(self.bpfsbx("reload", "agent", "--net", f"localhost:{server.port}"))
        self.assert_reachable(inside, server, lambda p: p.dial(server.address))
        self.assert_ok(self.bpfsbx("reload", "agent", "--listen", "3000"))
        self.assert_reachable(inside, server, lambda p: p.dial(server.address))
        self.assertEqual(inside.put("file"), 7)

        self.assert_ok(self.bpfsbx("kill", "agent"))
        self.assertEqual((sandbox_cgroups(), sandboxed_pids()), ([], []))
        result = self.finish(inside.process)
        self.assertEqual(result.returncode, 128 + signal.SIGKILL)
        self.assert_logged(result, event="reload")
        self.assertEqual(self.finish(follower).returncode, 0)

    def test_a_first_name_starts_the_gateway(self):
        process = self.start_sandboxed(["--name", "agent"], "getent hosts docs.example.com; echo; read; getent hosts docs.example.com", sudo=True)
        self.assertEqual(process.stdout.readline(), "\n")
        self.assert_ok(self.bpfsbx("reload", "agent", "--net", "docs.example.com"))
        self.assertIn("docs.example.com", self.finish(process, "\n").stdout)

    def test_no_one_else_can(self):
        inside = self.inside(["--name", "agent"], sudo=True)
        address = next(word for word in Path("/proc/net/unix").read_text().split() if word.endswith("/agent"))
        for words in (["reload", "agent", "--net", "0.0.0.0/0"], ["kill", "agent"]):
            self.assertEqual(self.bpfsbx(*words, user=PLAIN, cwd="/").returncode, 125)
            for flags in (["--net", f"unix:{address}"], ["--audit"]):
                self.assertEqual(self.run_sandboxed([*flags, "--read", BUILD], [BPFSBX, *words]).returncode, 125)
        self.assertEqual(self.bpfsbx("ps", "--json", user=PLAIN, cwd="/").stdout, "[]\n")
        self.assertNotIn("reload", [line["event"] for line in self.end(inside).log])

    def test_a_task_that_reaches_the_socket_gets_no_answer(self):
        """Audit mode lets it connect, so the launcher must tell by itself."""
        inside = self.inside(["--name", "agent"], sudo=True)
        address = next(word for word in Path("/proc/net/unix").read_text().split() if word.endswith("/agent"))
        request = struct.pack("II", MESSAGE_DESCRIBE, 6) + b"agent\0"

        def is_answered(probe):
            fd = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
            if probe.at_address("connect", fd, "\0" + address[1:]) < 0:
                return False
            probe.sendto(fd, request, len(request), socket.MSG_NOSIGNAL, 0, 0)
            return probe.read(fd, bytes(8), 8) > 0

        self.assertTrue(is_answered(self.outside()))
        self.assertFalse(is_answered(self.inside(["--audit"])) or is_answered(inside))

    def test_a_stopped_sandbox_is_listed_and_killed(self):
        inside = self.inside(["--name", "agent"], sudo=True)
        os.killpg(inside.process.pid, signal.SIGSTOP)
        self.assertEqual([row["mode"] for row in json.loads(self.bpfsbx("ps", "--json").stdout)], ["stopped"])
        self.assert_ok(self.bpfsbx("kill", "agent"))
        self.assertEqual((self.finish(inside.process).returncode, sandboxed_pids()), (137, []))

    def test_a_timeout_ends_all_that_the_command_started(self):
        result = self.run_sandboxed(["--timeout", "2s"], "setsid -f sleep 777; sleep 777", sudo=True)
        self.assertEqual((result.returncode, sandboxed_pids()), (124, []), result)
        self.assert_logged(result, event="exit", reason="timeout")


@one_cpu
@only_on("bpf", "Landlock cannot change the file rules of a running sandbox")
class FileReloadTest(EnforcementTest):
    def test_the_policy_is_read_again_and_protections_stay(self):
        for name in ("HEAD", "config", "hooks/x", "objects/x", "refs/x"):
            self.write(f".git/{name}", "ref: refs/heads/main\n" if name == "HEAD" else "")
        notes = self.write(self.home / "notes", "text")
        inside = self.inside(["--name", "agent", "-p", self.write_policy({})], sudo=True)
        self.assertEqual((inside.get(notes), inside.unlink(".git/HEAD")), (-13, 0))
        self.write_policy({"files": {"read": [notes]}})
        self.assert_ok(self.run_outside([BPFSBX, "reload", "agent"]))
        self.assertEqual(inside.get(notes), "text")
        self.assert_refused(inside, {"hook": lambda p: p.put(".git/hooks/pre-commit")})
        self.assert_ok(self.run_outside([BPFSBX, "reload", "agent", "--deny", "../notes"]))
        self.assert_refused(inside, {"notes": lambda p: p.get(notes)})
