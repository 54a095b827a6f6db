"""Host scopes: whom they bind, what they hold, and that they never open or lock out."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from enforcement import PINS, sandboxed_pids, wait_for
from harness import BPFSBX, BUILD, ROOT, SECRET, each_kernel, helper, one_cpu, only_on, read_log, runs, slow
from scopes import ADMIN, AGENT, PLAIN, SUDO_FILES, DaemonTest

BY_AGENT = {"user": "agent"}
WITH_SUDO = {"files": {"read": SUDO_FILES}}
CLONE_NEWNS = 0x20000


@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class MatchTest(DaemonTest):
    def test_a_user_running_or_later(self):
        running, bystander = self.task(), self.task(PLAIN)
        held = running.open(self.secret, os.O_RDONLY)
        self.start(self.scope("agents", BY_AGENT))
        for task in (running, self.task()):
            self.assert_confined(task)
            self.assertEqual(task.put("file"), 7)
        self.assertEqual(running.receive(held), SECRET, "what is open stays open")
        self.assert_free(bystander)
        self.wait_for_line(sandbox="agents", verdict="deny", op="read", target=self.secret, uid=AGENT.uid)
        self.reload()
        self.assert_free(running)

    @each_kernel
    def test_cgroups_and_units_that_appear_later(self):
        self.start(self.scope("ci", {"cgroup": "/ci.slice"}), self.scope("runner", {"unit": "runner.service"}))
        for path in ("ci.slice", "ci.slice/a/b", "system.slice/runner.service", "system.slice/runner.service/job"):
            with self.subTest(path):
                self.assert_confined(self.task_in(path))
        for path in ("ci.slice2", "other/ci.slice", "system.slice/user@1.service/runner.service"):
            with self.subTest(path):
                self.assert_free(self.task_in(path))

    def test_a_sandbox_that_already_runs_and_a_scope_that_is_renamed(self):
        enter = f"echo $$ >{self.make_cgroup('system.slice/runner.service')}/cgroup.procs"
        task = self.task_of(f"{enter}; exec {BPFSBX} exec --read {self.secret} -- probe", ROOT)
        self.assert_free(task)
        self.start(self.scope("runner", {"unit": "runner.service"}))
        self.assert_confined(task)
        moved = self.task_in("system.slice/runner.service")
        self.assert_confined(moved)
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(moved.process.pid))
        self.reload(self.scope("renamed", {"unit": "runner.service"}))
        self.assert_confined(moved)
        self.end(task)

    @each_kernel
    def test_no_task_sheds_its_scope(self):
        setuid = self.work / "probe"
        shutil.copy(helper("probe"), setuid)
        setuid.chmod(0o4755)
        commands = (["sudo", "cat", self.secret], ["sudo", "-u", "plain", "cat", self.secret])
        self.assertEqual([self.run_as(AGENT, command).stdout for command in commands], [SECRET] * 2)
        self.start(self.scope("agents", BY_AGENT, WITH_SUDO), self.scope("ci", {"cgroup": "/ci.slice"}))
        self.assertEqual(self.run_as(AGENT, ["sudo", "id", "-u"]).stdout, "0\n")
        for command in commands:
            self.assertIn("Permission denied", self.run_as(AGENT, command).stderr)

        root = self.task_of([setuid], AGENT)
        self.assertEqual(root.setresuid(0, 0, 0), 0)
        self.assert_confined(root)
        free_root = self.task(ROOT)
        self.assert_refused(root, {"cgroup": lambda p: p.put("/sys/fs/cgroup/cgroup.procs", "0", os.O_WRONLY)}, control=free_root)
        self.assert_refused(root, {
            "a mount namespace": lambda p: p.unshare(CLONE_NEWNS),
            "the daemon": lambda p: p.kill(self.daemon.pid, signal.SIGCONT),
        }, "EPERM", free_root)  # fmt: skip
        self.assertEqual(self.run_as(AGENT, ["sudo", BPFSBX, "unload", "--force"]).returncode, 125)

        moved = self.task_in("ci.slice")
        moved.get("/etc/passwd")
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(moved.process.pid))
        self.assert_confined(moved)

    def test_a_task_is_not_taken_for_a_free_one_that_had_its_address(self):
        """The two shells have one user and one cgroup, and their children get the same addresses in turn."""
        self.start(self.scope("ci", {"cgroup": "/ci.slice"}))
        script = f'while read go; do (read line <{self.secret}; echo "$line") 2>&-; done'
        free, bound = (self.start_outside(["sh", "-c", script], user=ROOT, cwd=self.work) for _ in range(2))

        def ask(shell):
            print(file=shell.stdin, flush=True)
            return shell.stdout.readline().strip()

        self.assertEqual(ask(bound), SECRET)
        home = Path("/sys/fs/cgroup" + Path(f"/proc/{free.pid}/cgroup").read_text().partition("::")[2].strip())
        for cgroup in self.make_cgroup("ci.slice"), home:
            (cgroup / "cgroup.procs").write_text(str(bound.pid))
            self.assertEqual(ask(bound), "")
        self.assertEqual({(ask(free), ask(bound)) for _ in range(40)}, {(SECRET, "")})

    def test_everything_less_its_exemptions(self):
        setuid = self.work / "probe"
        shutil.copy(helper("probe"), setuid)
        os.chown(setuid, ADMIN.uid, -1)
        setuid.chmod(0o4755)
        exempt = [{"user": "root"}, {"user": "admin"}, {"cgroup": "/free.slice"}]
        self.start(self.scope("everyone", {"all": True}, WITH_SUDO, exempt=exempt), self.scope("narrow", {"cgroup": "/ci.slice"}))
        self.assert_confined(self.task(PLAIN))
        self.assert_free(self.task(ADMIN))
        self.assert_free(self.task_in("free.slice", PLAIN))
        self.assertEqual(self.run_as(ADMIN, ["sudo", "cat", self.secret]).stdout, SECRET)
        self.assert_confined(self.task_in("ci.slice", ADMIN))
        for user in ("root", "admin"):
            self.assertIn("Permission denied", self.run_as(AGENT, ["sudo", "-u", user, "cat", self.secret]).stderr)
        disguised = self.task_of([setuid], PLAIN)
        self.assertEqual(disguised.setresuid(*[ADMIN.uid] * 3), 0)
        self.assert_confined(disguised)

    def test_an_audit_of_everything_blocks_nothing(self):
        server = self.collector(("127.0.0.1", 0))
        self.start(self.scope("everyone", {"all": True}, mode="audit"))
        task = self.task(PLAIN)
        self.assert_free(task)
        self.assert_reachable(task, server, lambda p: p.dial(server.address))
        self.wait_for_line(verdict="would-deny", target=f"127.0.0.1:{server.port}", uid=PLAIN.uid)
        self.assertFalse({line.get("pid") for line in read_log(self.log)} & {1, 2, self.daemon.pid})

    def test_where_scopes_overlap_all_must_allow(self):
        one, both = self.write(self.scratch / "one", "1"), self.write(self.scratch / "both", "2")
        self.start(self.scope("agents", BY_AGENT, {"files": {"read": [one, both]}}),
                   self.scope("ci", {"cgroup": "/ci.slice"}, {"files": {"read": [both]}}))  # fmt: skip
        task = self.task_in("ci.slice", AGENT)
        self.assertEqual((task.get(both), task.get(one), self.task().get(one)), ("2", -13, "1"))

    def test_rules_hold_in_another_mount_namespace(self):
        task = self.task_of(["unshare", "--mount", "setpriv", "--reuid", AGENT.uid, helper("probe")], ROOT)
        self.start(self.scope("agents", BY_AGENT))
        self.assert_confined(task)
        self.assertEqual((task.put("file"), task.utimensat(-100, "file", 0, 0)), (7, 0))


@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class RuleTest(DaemonTest):
    @each_kernel
    def test_network_sockets_and_processes(self):
        allowed, other = self.collector(("127.0.0.1", 0)), self.collector(("127.0.0.1", 0))
        unix = self.collector(self.work / "socket")
        sleeper = self.task()
        self.start(self.scope("agents", BY_AGENT, {"network": {"allow": [f"localhost:{allowed.port}"]}}))
        task, free = self.task(), self.task(PLAIN)
        self.assert_reachable(task, allowed, lambda p: p.dial(allowed.address))
        self.assert_unreachable(task, other, lambda p: p.dial(other.address), control=free)
        self.assert_unreachable(task, unix, lambda p: p.dial(unix.address), "EACCES", free)
        self.assert_refused(task, {"netlink": lambda p: p.socket(socket.AF_NETLINK, socket.SOCK_RAW, 2)}, control=free)
        with self.write(self.scratch / "output", mode=0o666).open("w") as output:
            self.assert_ok(self.run_as(AGENT, "echo text >/dev/stdout && ! cat /dev/stdout", stdout=output))
        peer = self.task()
        self.addCleanup(Path("/tmp/agents").unlink, missing_ok=True)
        self.assert_allowed(task, {
            "the scope's listener": lambda p: p.dial(peer.serve(("127.0.0.1", 0))[1]),
            "the scope's socket": lambda p: p.dial(peer.serve("\0agents")[1]),
            "the scope's file": lambda p: peer.put("/tmp/agents") and p.get("/tmp/agents"),
            "the scope's process": lambda p: p.kill(sleeper.process.pid, signal.SIGCONT),
        })  # fmt: skip

    def test_names_alone_and_where_scopes_overlap(self):
        def reaches(user, name, cgroup=None, seconds=0):
            enter = f"echo $$ >{self.make_cgroup(cgroup)}/cgroup.procs; " if cgroup else ""
            script = f"exec 3<>/dev/tcp/{name}/{server.port}; echo sent >&3; read -t 1 <&3"
            self.run_as(ROOT, f"{enter}exec setpriv --reuid {user.uid} bash -c '{script}'")
            return server.arrived(seconds)

        self.add_remote_machine()
        server = self.on_remote_machine(lambda: self.collector(("192.0.2.2", 0)))
        hosts = Path("/etc/hosts")
        self.addCleanup(hosts.write_text, hosts.read_text())
        hosts.write_text(hosts.read_text() + "\n192.0.2.2 one.example.com\n")
        names = {"network": {"allow": [f"one.example.com:{server.port}"]}}
        self.start(self.scope("agents", BY_AGENT, names), self.scope("open", {"cgroup": "/open.slice"}, names),
                   self.scope("shut", {"cgroup": "/shut.slice"}))  # fmt: skip
        self.assertTrue(reaches(AGENT, "one.example.com", seconds=60))
        self.assertFalse(reaches(AGENT, "one.example.com", "shut.slice"))
        self.assertTrue(reaches(PLAIN, "one.example.com", "open.slice", seconds=60))
        self.reload(self.scope("agents", BY_AGENT, names), self.scope("open", {"cgroup": "/open.slice"}, names))
        self.assertTrue(reaches(AGENT, "one.example.com", "open.slice", seconds=60))
        self.assertFalse(reaches(AGENT, "two.example.com"))
        self.wait_for_line(sandbox="agents", verdict="deny", op="dns")
        for pid in Path(f"/proc/{self.daemon.pid}/task/{self.daemon.pid}/children").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        wait_for(lambda: reaches(AGENT, "one.example.com"))


@only_on("bpf", "host scopes need the bpf engine")
class LifeTest(DaemonTest):
    def churn(self, reloads, kills):
        allowed = self.write(self.mount("tmpfs", self.work / "mounted") / "file", mode=0o666)
        policies = [{"files": {"deny": ["**/.env"]}}, {"files": {"read": ["/opt"]}}]
        self.start(self.scope("agents", BY_AGENT))
        loop = self.start_outside([helper("open_loop"), self.secret, allowed], user=AGENT, cwd="/")
        for turn in range(reloads):
            scope = self.scope("agents", BY_AGENT, policies[turn % 2])
            self.reload(scope)
            if turn % (reloads // kills) == 0:
                self.stop()
                self.start(scope)
        rounds, let_through, refused = map(int, self.finish(loop, "").stdout.split())
        self.assertEqual((let_through, refused), (0, 0))
        self.assertGreater(rounds, reloads)

    def attached_programs(self):
        return {link["prog_id"] for link in json.loads(self.as_root(["bpftool", "--json", "link"]).stdout)}

    def start_loop_before_any_scope(self):
        if list(PINS.glob("*/with_scopes")):
            self.as_root([BPFSBX, "unload", "--force"])
        loop = [helper("open_loop"), self.secret, self.write(self.workspace / "file")]
        process = self.start_sandboxed(["-q", "--log", "/dev/null"], loop, by_root=True)
        wait_for(sandboxed_pids, 120)
        # Or the loop and its launcher would take half of the processor from the loading of the programs.
        Path(f"/proc/{process.pid}/autogroup").write_text("15")
        return process

    def assert_first_scope_replaces(self, programs, loop):
        self.start(self.scope("agents", BY_AGENT))
        self.assertTrue(programs)
        self.assertEqual(programs & self.attached_programs(), set())
        self.assert_confined(self.task())
        rounds, let_through, refused = map(int, self.finish(loop, "").stdout.split())
        self.assertEqual((let_through, refused), (0, 0))
        self.assertGreater(rounds, len(programs))

    @runs("as the first scope")
    def test_the_first_scope_replaces_the_programs_under_a_running_sandbox(self):
        loop = self.start_loop_before_any_scope()
        self.assert_first_scope_replaces(self.attached_programs(), loop)

    @slow
    @runs("as the first scope")
    def test_a_replacement_that_is_killed_opens_nothing_and_the_next_one_finishes(self):
        loop = self.start_loop_before_any_scope()
        before = self.attached_programs()
        (pins,) = PINS.iterdir()
        self.configure(self.scope("agents", BY_AGENT))
        kill = ["strace", "-fqqo", "/dev/null", "-P", pins / "next_link", "-e", "inject=/^rename:signal=KILL:when=5"]
        self.assertNotEqual(self.run_outside([*kill, BPFSBX, "daemon", "--config", self.config], user=ROOT).returncode, 0)
        mixed = self.attached_programs()
        self.assertTrue((pins / "next_link").exists() and mixed & before and mixed - before)
        self.assertEqual(self.run_outside(["cat", self.secret]).stdout, SECRET)
        result = self.run_sandboxed([], ["cat", self.secret], by_root=True)
        self.assertEqual(result.stdout, "")
        self.assert_logged(result, verdict="deny", target=self.secret)
        self.assert_first_scope_replaces(mixed, loop)

    def test_reloads_and_kills_let_nothing_through(self):
        self.churn(reloads=20, kills=4)

    @slow
    def test_1000_reloads_and_20_kills(self):
        self.churn(reloads=1000, kills=20)

    @one_cpu
    def test_enforcement_outlives_the_daemon_and_lost_events_are_reported(self):
        scope = self.scope("agents", BY_AGENT)
        deep = self.write(self.scratch.joinpath(*["d" * 250] * 12, "secret"))
        self.start(scope)
        task = self.task()
        self.stop()
        self.assert_confined(self.task())
        self.assertEqual(task.put("file"), 7)
        task.chdir(deep.parent)
        self.assertEqual({task.get("secret") for _ in range(120)}, {-13})
        self.assertEqual(self.run_as(ROOT, [BPFSBX, "unload"]).returncode, 125)
        self.start(scope)
        self.wait_for_line(event="lost", sandbox="agents")
        self.wait_for_line(verdict="deny", target=self.secret)

    @one_cpu
    def test_a_bad_file_leaves_the_old_one_in_force(self):
        self.start(self.scope("agents", BY_AGENT))
        task = self.task()
        self.write_policy("files: {raed: /}", "agents.yaml")
        result = self.run_as(ROOT, [BPFSBX, "reload"])
        self.assertEqual(result.returncode, 125)
        self.assertIn("agents.yaml:2:", result.stderr)
        self.assert_confined(task)
        self.configure(self.scope("agents", BY_AGENT, {"files": {"read": [self.secret]}}))
        self.daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: task.get(self.secret) == SECRET)

    @one_cpu
    def test_rotation_loses_no_line_and_metrics_count(self):
        metrics = self.scratch / "logs/bpfsbx.prom"
        folder = self.scratch.joinpath(*["d" * 250] * 12)
        files = [self.write(folder / str(n)) for n in range(400)]
        self.start(self.scope("agents", BY_AGENT), metrics=metrics, **{"log-rotate": {"size": "1M"}})
        task = self.task()
        task.chdir(folder)
        for count, file in enumerate(files, 1):
            task.get(file.name)
            if count % 50 == 0:
                wait_for(lambda: metrics.exists() and f'scope="agents",verdict="deny"}} {count}\n' in metrics.read_text())
        logs = list(self.log.parent.glob("host.jsonl*"))
        self.assertGreater(len(logs), 1)
        self.assertIn("start", [line["event"] for line in read_log(self.log)])
        targets = [line["target"] for log in logs for line in read_log(log) if "target" in line]
        self.assertCountEqual(targets, map(str, files))

    @one_cpu
    @slow
    @runs("last")
    def test_an_upgrade_takes_over_with_no_gap(self):
        """The same programs under another identity stand for a new build."""
        self.start(self.scope("ci", {"cgroup": "/ci.slice"}))
        (old,) = [path.name for path in PINS.iterdir() if (path / "host").exists()]
        for program in BUILD.glob("bpfsbx*"):
            self.write(self.scratch / "bin" / program.name, program.read_bytes().replace(old.encode(), b"0123456789ab"), 0o755)
        newer = self.scratch / "bin/bpfsbx"
        loop = self.start_outside(f"echo $$ >{self.make_cgroup('ci.slice')}/cgroup.procs; exec open_loop {self.secret} {self.write(self.work / 'file')}", user=ROOT, cwd="/")
        self.wait_for_line(verdict="deny", target=self.secret)
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(loop.pid))
        self.stop(signal.SIGTERM)
        self.start(self.scope("ci", {"cgroup": "/ci.slice"}), program=newer)
        self.assertEqual(os.listdir(PINS), ["0123456789ab"])
        self.assertEqual(self.finish(loop, "").stdout.split()[1:], ["0", "0"])
        self.stop(signal.SIGTERM)
        subprocess.run([BPFSBX, "unload", "--force"], check=True)
