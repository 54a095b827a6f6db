"""What tasks and other users cannot do to root's scopes and commands."""

import json
import os
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

from enforcement import EnforcementTest, is_running, sandboxed_pids, wait_for
from harness import BPFSBX, ENGINE, IN_CONTAINER, ROOT, by_engine, each_kernel, helper, native, one_cpu, only_if, only_on, slow
from probe import ARENA, Probe
from scopes import ADMIN, AGENT, PLAIN, DaemonTest

BPF_PROG_LOAD, BPF_PROG_ATTACH, BPF_F_ALLOW_MULTI = 5, 8, 2
CGROUP_SKB, CGROUP_INET_EGRESS = 8, 1
MESSAGE_REPLY = 11


@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class ScopeLoadingTest(DaemonTest):
    def states(self):
        return {row["name"]: row["state"] for row in json.loads(self.as_root([BPFSBX, "ps", "--json"]).stdout)}

    def assert_only_agents_are_narrowed(self, hostile):
        warnings = self.start(self.scope("agents", {"user": "agent"}, workspace=hostile), self.scope("plain", {"user": "plain"}))
        self.assertEqual(self.states(), {"agents": "read-only", "plain": "whole"}, warnings)
        agent, plain = self.task(AGENT), self.task(PLAIN)
        self.assert_confined(agent)
        self.assert_confined(plain)
        self.assert_errno(agent.put(hostile / "file"), "EACCES")
        self.assert_errno(plain.put("file"), "ok")
        self.assert_errno(self.task(ADMIN).put(hostile / "file"), "ok")

    def hostile_repository(self):
        hostile = self.write(self.mount("tmpfs") / ".git/HEAD").parents[1]
        hostile.chmod(0o777)
        return hostile

    @slow
    def test_2000_deep_submodules(self):
        hostile = self.hostile_repository()
        paths = [f"m{n}" + "/d" * 55 for n in range(2000)]
        self.as_root(["mkdir", "-p", *paths], cwd=hostile, timeout=900)
        self.write(hostile / ".gitmodules", "".join(f'[submodule "{n}"]\npath = {p}\n' for n, p in enumerate(paths)))
        self.assert_only_agents_are_narrowed(hostile)

    def test_a_repository_past_the_limit(self):
        hostile = self.hostile_repository()
        for n in range(55):
            (self.mkdir(hostile / ".git/hooks") / str(n)).symlink_to(f"../../m{n}" + "/d" * 1900)
        self.assert_only_agents_are_narrowed(hostile)

    def test_a_table_that_cannot_be_read_is_not_taken_for_no_scopes(self):
        self.start(self.scope("ci", {"cgroup": "/ci.slice"}))
        task = self.task_in("ci.slice")
        self.assert_confined(task)
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(task.process.pid))
        (pin,) = Path("/sys/fs/bpf/bpfsbx").glob("*/host/../hosts")
        aside = pin.rename(pin.with_name("aside"))
        result = self.run_as(ROOT, [BPFSBX, "reload"])
        aside.rename(pin)
        self.assertEqual(result.returncode, 125, result)
        self.assertIn("cannot read the scopes", result.stderr)
        self.assert_confined(task)
        self.assert_free(self.task(ROOT))

    def test_another_users_symlink_fifo_and_policy(self):
        os.mkfifo(fifo := self.mkdir(self.log.parent) / "fifo")
        (link := self.scratch / "link").symlink_to(self.secret.parent)
        scopes = [self.scope("agents", {"user": "agent"}, workspace=link), self.scope("plain", {"user": "plain"})]
        for path in (fifo, link, policy := self.scratch / "plain.yaml"):
            os.lchown(path, PLAIN.uid, PLAIN.uid)
        agent, plain = self.task(AGENT), self.task(PLAIN)
        self.start(*scopes, log=fifo)
        self.assert_confined(agent)
        policy.write_text("not a policy")
        result = self.run_as(ROOT, [BPFSBX, "reload"])
        self.assertEqual(result.returncode, 125, result)
        self.assertIn("scope plain keeps its old rules", result.stderr)
        self.assert_errno(plain.put("file"), "ok")
        self.assert_confined(plain)
        self.stop()
        self.start(*scopes, log=fifo)
        self.assertEqual(self.states(), {"agents": "closed", "plain": "closed"})
        self.assert_errno(plain.put("file"), "EACCES")

    @slow
    def test_a_user_takes_the_name_of_the_pins(self):
        self.as_root([BPFSBX, "unload"])
        self.as_root("mountpoint -q /sys/fs/bpf || mount -t bpf bpf /sys/fs/bpf")
        self.mkdir("/sys/fs/bpf/bpfsbx")
        self.configure(self.scope("agents", {"user": "agent"}))
        self.daemon = subprocess.Popen([BPFSBX, "daemon", "--config", self.config], stderr=subprocess.PIPE, text=True)
        self.assertIn("another user had made", self.daemon.stderr.readline())
        self.assertIn("ready", self.daemon.stderr.readline())
        self.assert_confined(self.task())

    @each_kernel
    def test_sandboxes_leave_room_for_scopes_and_their_reloads(self):
        """Three large sandboxes leave about 5,000 of their 262,144 entries, and the scope needs 7,600."""

        def rules(count):
            return {"files": {"deny": [f"/made-up/{n}" + "/d" * 1900 for n in range(count)]}}

        def start(user, policy):
            return self.start_outside([BPFSBX, "exec", "-q", "-p", policy, "--", helper("probe")], user=user, cwd=self.work)

        self.start()
        large = self.write_policy(rules(45), "large.yaml")
        small = self.write_policy(rules(10), "small.yaml")
        running = [Probe(start(PLAIN, large))]
        running[0].getpid()
        self.stop()
        self.start()
        self.assertIn("as many rules as one user may", self.finish(start(PLAIN, small)).stderr)
        for user in (AGENT, ADMIN):
            running.append(Probe(start(user, large)))
            running[-1].getpid()
        self.assertIn("fill the kernel's tables", self.finish(start(ROOT, small)).stderr)
        for _ in range(2):
            self.reload(self.scope("dev", {"user": "dev"}, rules(4)))
        self.assert_confined(self.task(self.user))
        for probe in running:
            self.end(probe)
        self.assert_ok(self.finish(start(ROOT, small)))


@one_cpu
class FilterQueryTest(DaemonTest):
    def test_filters_that_cannot_be_listed_refuse_the_sandbox(self):
        """The helper has room for 64 programs of a kind, so the query for 66 fails."""
        self.start()
        cgroup, root = self.make_cgroup("outer/inner"), self.task(ROOT)
        script = f"echo $$ >{cgroup}/cgroup.procs; exec setpriv --reuid {PLAIN.uid} {BPFSBX} exec --engine {ENGINE} --pids 99 -- echo ran"
        self.assertEqual(self.run_as(ROOT, script).stdout, "ran\n")
        allow = struct.pack("BBhi", 0xB7, 0, 0, 1) + struct.pack("BBhi", 0x95, 0, 0, 0)
        levels = [root.open(level, os.O_RDONLY) for level in (cgroup, cgroup.parent)]
        for _ in range(33):
            program = root.bpf(BPF_PROG_LOAD, struct.pack("IIQQ", CGROUP_SKB, 2, ARENA + 24, ARENA + 40) + allow + b"GPL\0", 24)
            for level in levels:
                self.assertEqual(root.bpf(BPF_PROG_ATTACH, struct.pack("4I", level, program, CGROUP_INET_EGRESS, BPF_F_ALLOW_MULTI), 16), 0)
        result = self.run_as(ROOT, script)
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn("cannot tell whether the cgroup /outer/inner has BPF filters", result.stderr)


@native
@one_cpu
@only_if(not IN_CONTAINER, "it needs root")
class ImpostorTest(EnforcementTest):
    def bpfsbx(self, *words):
        return self.run_outside([BPFSBX, *words], user=ROOT)

    def listen(self, address, uid, rows):
        """This process agrees to every request there, as `uid`."""
        listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(listener.close)
        self.addCleanup(listener.shutdown, socket.SHUT_RDWR)
        listener.bind(f"\0bpfsbx/{address}")
        os.seteuid(uid)
        listener.listen()
        os.seteuid(0)
        body = bytes(4) + json.dumps(rows).encode()

        def serve():
            while True:
                try:
                    with listener.accept()[0] as client:
                        if client.recv(4096):
                            client.sendall(struct.pack("II", MESSAGE_REPLY, len(body)) + body)
                except ConnectionError:
                    continue
                except OSError:
                    return

        threading.Thread(target=serve, daemon=True).start()

    def test_a_program_that_is_no_launcher_is_passed_over(self):
        inside = self.inside(["--name", "web"], by_root=True)
        pid = inside.process.pid
        real = next(word for word in Path("/proc/net/unix").read_text().split() if word.endswith("/web"))
        forged = [{"name": name, "kind": "scope", "mode": "enforce"} for name in ("web", "ghost")]
        for address in (f"{pid}.1/web", f"{os.getpid()}.1/ghost", f"1.1/x\n 00010000 0001 {real}"):
            self.listen(address, PLAIN.uid, forged)
        self.listen("1.1/:daemon", 0, forged)
        rows = json.loads(self.bpfsbx("ps", "--json").stdout)
        self.assertEqual([(row["name"], row["kind"], row["pid"], row["user"]) for row in rows], [("web", "sandbox", pid, "dev")])
        for words in (["kill", "ghost"], ["reload", "ghost"], ["log", "-f", "--sandbox", "ghost"], ["reload"]):
            self.assertEqual(self.bpfsbx(*words).returncode, 125, words)
        self.assert_ok(self.bpfsbx("kill", "web"))
        self.assertEqual(self.finish(inside.process).returncode, 128 + signal.SIGKILL)

    def test_a_users_own_launcher_cannot_lie_to_root(self):
        """The probe stands for a changed launcher: its child is in a sandbox's cgroup, or is an init."""
        self.inside(["--name", "real"], by_root=True)
        (init := self.scratch / "bpfsbx-init").symlink_to("/bin/bash")
        sleeper = by_engine(bpf="sleep 777 & echo $!", landlock=f"setpriv --nnp {init} -c 'sleep 777 & echo $!; wait' &")
        liar = Probe(self.start_outside(f"{sleeper}\nexec probe"))
        child = int(liar.process.stdout.readline())
        wait_for(lambda: "(sleep) S" in Path(f"/proc/{child}/stat").read_text())
        if ENGINE == "bpf":
            cgroup = Path("/sys/fs/cgroup" + Path(f"/proc/{sandboxed_pids()[0]}/cgroup").read_text().strip()[3:])
            (cgroup / "cgroup.procs").write_text(str(child))
        listener = liar.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
        liar.at_address("bind", listener, "\0bpfsbx/1.1/liar")
        liar.listen(listener, 8)

        def answer(words, text):
            command = self.start_outside([BPFSBX, *words], user=ROOT)
            client = liar.accept(listener, 0, 0)
            reply = struct.pack("III", MESSAGE_REPLY, len(text) + 4, 0) + text.encode()
            liar.write(client, reply, len(reply))
            return self.assert_ok(self.finish(command)).stdout

        lie = {"name": "agents", "kind": "scope", "uid": 0, "user": "root", "mode": "a b", "program": "\x1b[2J\nx"}
        lines = answer(["ps"], json.dumps([lie, lie])).splitlines()
        self.assertEqual(len(lines), 3, lines)
        self.assertIn(["liar", "sandbox", str(liar.process.pid), "dev", "-", "-", "0", r"\x1b[2J\x0ax"], [line.split() for line in lines])
        answer(["kill", "liar"], "")
        self.assertFalse(is_running(child))


@native
@one_cpu
@only_if(not IN_CONTAINER, "it needs root")
class ReloadTest(EnforcementTest):
    def test_a_changed_key_is_applied_or_refused(self):
        self.write(".envrc")
        credential = {"env": "KEY", "header": "x-key"}
        inside = self.inside(["--name", "agent", "-p", self.write_policy({"credentials": {"api": credential}})], by_root=True)

        def reload(**policy):
            self.write_policy({"credentials": {"api": credential}, **policy})
            return self.run_outside([BPFSBX, "reload", "agent"], user=ROOT)

        self.assertLess(inside.put(".envrc"), 0)
        result = reload(files={"unprotect": ".envrc"})
        self.assertEqual((result.returncode, inside.put(".envrc") > 0), by_engine(bpf=(0, True), landlock=(125, False)), result)
        self.assert_ok(reload())
        self.assertLess(inside.put(".envrc"), 0)
        self.assertIn("need a new sandbox", reload(credentials={"api": {**credential, "header": "x-other"}}).stderr)


@native
@one_cpu
@only_if(not IN_CONTAINER, "it needs root")
class KilledLauncherTest(EnforcementTest):
    def test_sleeping_tasks_end_with_roots_launcher(self):
        for kill in (os.kill, os.killpg):
            process = self.start_sandboxed([], "setsid -f sh -c 'echo; exec sleep 777'; read", by_root=True)
            process.stdout.readline()
            pids = sandboxed_pids()
            wait_for(lambda: any("(sleep) S" in Path(f"/proc/{pid}/stat").read_text() for pid in pids if is_running(pid)))
            kill(process.pid, signal.SIGKILL)
            wait_for(lambda: not any(map(is_running, pids)))
        self.assert_ok(self.run_sandboxed([], ["true"], by_root=True))


@one_cpu
class CheckTest(EnforcementTest):
    def test_check_agrees_with_exec_and_the_daemon(self):
        """The landlock engine's guests boot with BPF-LSM inactive."""
        config = self.write(self.scratch / "host.yaml", "version: 1\nscopes: {name: a, match: {unit: a}, mode: audit}")
        expected = by_engine(bpf=0, landlock=125)
        for words in (["--config", config], ["--engine", "bpf"]):
            with self.subTest(words):
                self.assertEqual(self.run_outside([BPFSBX, "check", *words]).returncode, expected)
                self.assert_ok(self.run_outside([BPFSBX, "check", "--portable", *words]))
                if "--config" not in words:
                    self.assertEqual(self.run_outside([BPFSBX, "exec", *words, "--", "true"], user=ROOT).returncode, expected)
        if expected:
            self.assertEqual(self.run_outside([BPFSBX, "daemon", "--config", config], user=ROOT).returncode, expected)
