"""Each kind of rule and each command, in a container with no capabilities and Docker's seccomp profile."""

import contextlib
import json
import os
import signal

from crun import CrunTest
from egress import API, FILES, TOKEN
from enforcement import wait_for
from harness import BPFSBX, CONTAINER_ROOT, SECRET, SETTING, only_if, slow
from mocks import FAR, OTHER, OWN

IN_ONE_SETTING = only_if(SETTING == "no-userns", "it makes its own container, in the landlock engine's usual guests")


class Cases:
    def bpfsbx(self, *words):
        return self.run_outside([BPFSBX, *words])

    def call_from_afar(self, port, seconds):
        client = self.enterContext(self.internet.bind(FAR, 0))
        client.settimeout(seconds)
        return client if client.connect_ex((OWN, port)) == 0 else None

    def test_the_container_has_no_privilege(self):
        script = """
            id -u; grep -E '^(CapPrm|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2
            cat /proc/1/comm; grep -c ' /sys/fs/cgroup cgroup2 ro,' /proc/mounts
        """
        expected = [str(self.user.uid), "0" * 16, "0" * 16, "1", "2", "sleep", "1"]
        self.assertEqual(self.run_outside(script).stdout.split(), expected)
        user = self.outside()
        self.assert_errno(user.pidfd_getfd(user.pidfd_open(user.getpid(), 0), 0, 0), "EPERM")
        self.assert_errno(user.unshare(0), "EPERM")
        self.assert_errno(user.clone3(0, 0), "ENOSYS")

    def test_file_rules_and_protections_hold_for_names_that_appear_later(self):
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        for folder in ("objects", "refs", "hooks"):
            self.mkdir(f".git/{folder}")
        rules = {"deny": [{"path": "**/.env*", "except": ["**/.env.example"]}]}
        inside = self.inside(["-p", self.write_policy({"files": rules})])
        secret, example = self.write("web/.env", SECRET), self.write("web/.env.example", "example")
        self.assertEqual((inside.get(example), inside.put("web/new")), ("example", 7))
        self.assert_refused(inside, {
            "the key": lambda p: p.get(self.key),
            "a pattern": lambda p: p.get(secret),
            "outside the workspace": lambda p: p.put(self.scratch / "new"),
            "a hook": lambda p: p.put(".git/hooks/pre-commit"),
            "a protected name": lambda p: p.mkdir(".vscode", 0o755),
        })  # fmt: skip
        result = self.end(inside)
        self.assert_logged(result, event="start", engine="landlock", uid=self.user.uid)
        self.assert_logged(result, verdict="deny", op="read", target=secret)
        self.assert_logged(result, verdict="deny", op="create", target=self.workspace / ".vscode")
        for remedy in (f"--read {self.key}", "--unprotect .vscode"):
            self.assertIn(remedy, result.stderr)

    def test_addresses_unix_sockets_and_listen(self):
        allowed, other = self.collector(("127.0.0.1", 0)), self.collector(("127.0.0.1", 0))
        granted, closed = self.collector(self.scratch / "granted"), self.collector(self.scratch / "closed")
        inside = self.inside(["--net", f"127.0.0.1:{allowed.port}", "--net", f"unix:{granted.address}", "--listen", "3000"])
        outside = self.outside()
        self.assert_reachable(inside, allowed, lambda p: p.dial(allowed.address))
        self.assert_unreachable(inside, other, lambda p: p.dial(other.address), control=outside)
        self.assert_reachable(inside, granted, lambda p: p.dial(granted.address))
        self.assert_unreachable(inside, closed, lambda p: p.dial(closed.address), "EACCES", outside)

        listed, _ = inside.serve(("0.0.0.0", 3000))
        with self.call_from_afar(3000, 10) as client:
            client.sendall(b"hello")
        self.assertEqual(inside.receive(inside.accept(listed)), "hello")
        inside.serve(("0.0.0.0", 3001)), outside.serve(("0.0.0.0", 3002))
        self.assertIsNone(self.call_from_afar(3001, 0.5))
        self.assertIsNotNone(self.call_from_afar(3002, 10))
        self.assertIn(f":{other.port}", self.end(inside).stderr)

    def test_names_inspection_and_credentials_need_no_proxy_variable(self):
        web, other = self.web(), self.web(address=OTHER)
        self.resolver.records[FILES] = [OTHER]
        script = f"""
            env | grep -ci proxy
            curl -s -w '%{{http_code}} ' -H "x-key: $API_KEY" https://{API}/ok https://{API}/other https://{FILES}/ -o/dev/null{{,,}}
        """
        self.assertEqual(self.run_outside(script, env=self.trust).stdout, "0\n200 200 200 ")
        web.requests.clear()
        result = self.run_inspected(f"{script} echo $API_KEY", ["GET /ok"], {"header": "x-key"})
        self.assertRegex(result.stdout, "^0\n200 403 000 bpfsbx-placeholder-", result)
        self.assertEqual(([each.headers["x-key"] for each in web.requests], other.accepted), ([TOKEN], 1))
        self.assert_logged(result, verdict="deny", op="http", target=f"GET {API}/other")
        self.assert_logged(result, verdict="deny", op="dns", target=FILES)

    def test_signals_and_ptrace_stay_inside(self):
        victim = self.outside()
        pid, inside = victim.getpid(), self.inside()
        self.assertEqual(inside.kill(inside.getpid(), signal.SIGCONT), 0)
        self.assert_refused(inside, {"signal": lambda p: p.kill(pid, signal.SIGCONT)}, "EPERM")
        self.assert_refused(inside, {"environment": lambda p: p.get(f"/proc/{pid}/environ")})
        # Yama would refuse the control too, had the victim not lifted it.
        set_ptracer, seize = 0x59616D61, 0x4206
        self.assertEqual(victim.prctl(set_ptracer, -1), 0)
        self.assert_refused(inside, {"ptrace": lambda p: p.ptrace(seize, pid, 0, 0)}, "EPERM")

    def test_audit_then_learn_then_enforce(self):
        data, log = self.write(self.scratch / "data/file", "text"), self.write(self.scratch / "audit.jsonl")
        self.assertEqual(self.run_sandboxed([], ["cat", data]).stdout, "")
        audited = self.run_sandboxed(["--audit", "--log", log], ["cat", data, self.key])
        self.assertEqual(audited.stdout, f"text{SECRET}", audited)
        self.assert_logged(audited, verdict="would-deny", op="read", target=self.key)
        policy = self.write(self.scratch / "learned.yaml", self.assert_ok(self.bpfsbx("learn", log)).stdout)
        self.assertEqual(self.run_sandboxed(["-p", policy], ["cat", data, self.key]).stdout, "text")

    def test_ps_reload_and_kill(self):
        server, inside = self.collector(("127.0.0.1", 0)), self.inside(["--name", "agent"])
        self.assertEqual([item["name"] for item in json.loads(self.bpfsbx("ps", "--json").stdout)], ["agent"])
        self.assert_unreachable(inside, server, lambda p: p.dial(server.address))
        self.assert_ok(self.bpfsbx("reload", "agent", "--net", f"localhost:{server.port}"))
        self.assert_reachable(inside, server, lambda p: p.dial(server.address))
        self.assert_ok(self.bpfsbx("kill", "agent"))
        self.assertEqual(self.finish(inside.process).returncode, 128 + signal.SIGKILL)

    def test_nothing_is_left_after_an_exit_or_a_timeout(self):
        detach = "(setsid tail -f /dev/null >/dev/null 2>&1 &); "
        for flags, script, status in ([], "read", 1), (["--timeout", "2s"], "sleep infinity", 124):
            process = self.start_sandboxed(flags, detach + script)
            if not flags:
                wait_for(lambda: "tail" in self.running())
            self.assertEqual(self.finish(process).returncode, status)
            self.assertEqual([name for name in self.running() if name != "probe"], ["sleep"])

    def test_job_control_on_a_terminal(self):
        # bash runs a trap only after `read` if the signal comes just before it, hence the time limit.
        # A `read` that reaches it may have taken part of a line.
        loop = "while :; do if read -t 1 part; then echo got $line$part >/dev/tty; line=; else line+=$part; fi; done"
        self.write("job", f"trap 'exit 3' INT; echo started; {loop}")
        shell = self.start_outside(["script", "-qec", "PS1='ready> ' bash --norc -i", "/dev/null"])
        os.set_blocking(shell.stdout.fileno(), False)
        dialogue = [("", "ready> "), ("bpfsbx exec -- bash job\n", "started"), ("\x1a", "Stopped"), ("fg\n", "bash job"),
                    ("one\n", "got one"), ("\x03", "ready> "), ("echo status $?\n", "status 3")]  # fmt: skip
        for typed, expected in dialogue:
            screen = bytearray()
            print(typed, end="", file=shell.stdin, flush=True)
            with contextlib.suppress(AssertionError):
                wait_for(lambda: screen.extend(shell.stdout.buffer.read() or b"") or expected.encode() in screen)
            self.assertIn(expected.encode(), screen)
        self.assert_ok(self.finish(shell, "exit\n"))

    def test_as_the_entry_point_it_confines_and_passes_signals_on(self):
        script = f"trap 'exit 5' TERM; cat {self.key}; echo refused; sleep infinity & wait"
        process = self.start_as_entry_point([BPFSBX, "exec", "--", "sh", "-c", script])
        self.assertEqual(process.stdout.readline(), "refused\n")
        process.terminate()
        self.assertEqual(self.finish(process).returncode, 5)

    def test_a_rule_that_cannot_hold_stops_the_run_with_the_reason(self):
        for flags, reason in (["--memory", "100M"], "cgroup"), (["--net", f"udp://{FAR}:123"], "UDP"):
            with self.subTest(flags):
                result = self.run_sandboxed(flags, ["echo", "ran"])
                self.assertEqual((result.returncode, result.stdout), (125, ""), result)
                self.assertIn(reason, result.stderr)

    def test_doctor_names_the_engine(self):
        self.assertEqual(json.loads(self.assert_ok(self.bpfsbx("doctor", "--json")).stdout)["engine"], "landlock")


@IN_ONE_SETTING
class AsRootTest(Cases, CrunTest):
    user = CONTAINER_ROOT


@IN_ONE_SETTING
class AsUserTest(Cases, CrunTest):
    pass


@slow
@IN_ONE_SETTING
class OlderDockerTest(Cases, CrunTest):
    """The profile of Docker 20.10, which Debian 12 has."""

    also_refused = ("process_vm_readv", "process_vm_writev", "name_to_handle_at", "fchmodat2")
