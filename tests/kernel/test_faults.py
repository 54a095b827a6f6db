"""Loading, logging and audit, and what holds when something breaks."""

import ctypes
import json
import os
import random
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

from enforcement import PINS, EnforcementTest, is_running, outcome, sandbox_cgroups, sandboxed_pids, status_of, wait_for
from harness import BPFSBX, ENGINE, ROOT, SECRET, native, one_cpu, only_on, runs, sampled
from probe import ARENA

BPF_MAP_GET_NEXT_KEY, BPF_OBJ_GET = 4, 7
NO_PROGRAMS = "the landlock engine loads nothing into the kernel"
MAX_SANDBOXES, SLOT_FREE, SLOT_HELD = 2048, 0, 1


def have_programs_ended():
    pids = filter(str.isdigit, os.listdir("/proc"))
    return not any(status_of(pid).get("Name", "").startswith("bpfsbx") and is_running(pid) for pid in pids)


class StateTest(EnforcementTest):
    def assert_nothing_left(self):
        if ENGINE == "landlock":
            wait_for(have_programs_ended)
            self.assertEqual((sandboxed_pids(), list(Path("/tmp").glob("bpfsbx.*"))), ([], []))
            return
        self.assertEqual((sandbox_cgroups(), list(Path("/tmp").glob("bpfsbx.*"))), ([], []))
        (pins,) = PINS.iterdir()
        root = self.outside(user=ROOT)
        for name in ("plans", "nodes", "patterns", "prefixes", "net_rules", "owned", "holders"):
            fd = root.bpf(BPF_OBJ_GET, struct.pack("QQ", ARENA + 16, 0) + bytes(pins / name) + b"\0", 16)
            first_key = root.bpf(BPF_MAP_GET_NEXT_KEY, struct.pack("QQQ", fd, 0, ARENA + 24), 24)
            self.assertEqual(outcome(first_key), "ENOENT", name)


@only_on("bpf", NO_PROGRAMS)
class LoadingTest(StateTest):
    @runs("first")
    def test_fifty_at_once_on_a_cold_machine(self):
        self.as_root([BPFSBX, "unload", "--force"])
        self.assertEqual((PINS.exists(), list(Path("/sys/fs/cgroup").glob("bpfsbx-*"))), (False, []))
        files = [self.write(self.scratch / f"files/{n}", f"{n}\n") for n in range(50)]
        script = f"echo; read x; for f in {' '.join(f.name for f in files[:50])}; do read n <{self.scratch}/files/$f && echo $n; done"
        runs = [self.start_sandboxed(["-q", "--read", file], ["sh", "-c", script], by_root=True) for file in files]
        for run in runs:
            run.stdout.readline()
        self.assertEqual(len(sandbox_cgroups()), 50)
        refused = self.run_outside([BPFSBX, "unload"], user=ROOT)
        self.assertEqual((refused.returncode, len(list(PINS.iterdir()))), (125, 1), refused)
        self.assertEqual([self.finish(run, "\n").stdout for run in runs], [f"{n}\n" for n in range(50)])
        self.assert_nothing_left()

    @runs("last")
    def test_hooks_that_do_nothing_stop_the_run(self):
        self.assert_ok(self.run_sandboxed([], ["true"]))
        self.addCleanup(self.as_root, [BPFSBX, "unload"])
        for name in ("link_connect4", "link_file_open"):
            pin = next(PINS.glob(f"*/{name}"))
            pin.unlink()
            result = wait_for(lambda: (r := self.run_sandboxed([], ["echo", "ran"])).returncode == 125 and r)
            self.assertEqual(result.stdout, "")
            self.assertIn("refuse nothing", result.stderr)


@only_on("bpf", NO_PROGRAMS)
@one_cpu
class FullHouseTest(StateTest):
    def set_other_slots(self, state):
        """As so many sandboxes would, which take a quarter of an hour to emulate."""
        libbpf = ctypes.CDLL("libbpf.so.1")
        fd = libbpf.bpf_obj_get(bytes(next(PINS.glob("*/slots"))))
        self.addCleanup(os.close, fd)
        value = struct.pack("I", state) + bytes(512)
        for slot in range(1, MAX_SANDBOXES):
            self.assertEqual(libbpf.bpf_map_update_elem(fd, struct.pack("I", slot), value, ctypes.c_uint64(0)), 0)

    def test_past_the_limit_the_next_is_refused(self):
        last = self.inside()
        self.assert_ok(self.run_sandboxed([], ["true"]))
        self.addCleanup(self.set_other_slots, SLOT_FREE)
        self.set_other_slots(SLOT_HELD)
        result = self.run_sandboxed([], ["echo", "ran"])
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn("2048 sandboxes are running, which is the limit", result.stderr)
        self.end(last)
        self.assert_ok(self.run_sandboxed([], ["true"]))


@native
@one_cpu
class DeathTest(StateTest):
    """On the bpf engine root's launcher is its own helper, so no one is left to clear up until the next run."""

    by_root = ENGINE == "bpf"

    def test_tasks_of_a_killed_launcher_are_dead_or_confined(self):
        os.mkfifo(self.workspace / "go")
        self.give(self.workspace / "go")
        script = f"(exec 3<>go 4>copy; : >/tmp/left; echo; read <&3; read line <{self.key}; echo $line >&4) & wait"
        process = self.start_sandboxed(["--deny", "**/*.key", "--net", "192.0.2.1:443"], script)
        process.stdout.readline()
        pids = sandboxed_pids()
        process.kill()
        process.wait()
        with open(os.open(self.workspace / "go", os.O_RDWR), "w") as go:
            print(file=go, flush=True)
            wait_for(lambda: not any(map(is_running, pids)))
        self.assertNotIn(SECRET, (self.workspace / "copy").read_text())
        self.assert_ok(self.run_sandboxed([], ["true"]))
        self.assert_nothing_left()
        self.assertFalse(Path("/tmp/left").exists())

    def test_a_kill_at_any_moment(self):
        self.assert_ok(self.run_sandboxed([], ["true"]))
        started = time.monotonic()
        self.assert_ok(self.run_sandboxed([], ["true"]))
        span = time.monotonic() - started
        moments = random.Random(1)
        for _ in range(25):
            process = self.start_sandboxed([], ["sh", "-c", f": >$TMPDIR/ran; exec cat {self.key}"])
            time.sleep(moments.uniform(0, span))
            process.kill()
            self.assertEqual(self.finish(process).stdout, "")
        self.assert_ok(self.run_sandboxed([], ["true"]))
        if ENGINE == "landlock":
            # Until init has started, no one but the launcher knows of the run directory.
            wait_for(have_programs_ended)
            self.assertEqual(list(Path("/tmp").glob("bpfsbx.*/tmp/*")), [])
            for unused in Path("/tmp").glob("bpfsbx.*"):
                shutil.rmtree(unused)
        self.assert_nothing_left()


@only_on("bpf", "the landlock engine has no helper")
@one_cpu
class HelperTest(EnforcementTest):
    def test_a_helper_ends_the_sandbox_of_its_killed_launcher(self):
        for sudo in (False, True):
            process = self.start_sandboxed([], "setsid -f sleep 777; echo; read", sudo=sudo)
            process.stdout.readline()
            self.assertEqual(len(sandbox_cgroups()), 1)
            process.kill()
            wait_for(lambda: not sandbox_cgroups() and not list(Path("/tmp").glob("bpfsbx.*")))


@native
@one_cpu
class LogTest(EnforcementTest):
    @sampled
    def test_the_lines_of_a_run(self):
        odd = self.write(self.scratch / os.fsdecode(b'a"\n\x1b[2J\xff'))
        result = self.run_sandboxed(["--name", "tests"], ["cat", self.key, self.key, odd])
        self.assertEqual([result.log[0]["event"], result.log[-1]["event"]], ["start", "exit"])
        self.assert_logged(result, v=1, sandbox="tests", event="start", mode="enforce")
        self.assert_logged(result, event="exit", status=1)
        self.assertEqual(sum(e.get("count", 1) for e in result.denials), 3)
        self.assertNotIn("\x1b", result.stderr.partition("bpfsbx:")[2])
        self.assertNotIn("bpfsbx", self.run_sandboxed(["-q"], ["cat", self.key]).stderr)

    def test_allowed_decisions_are_logged_on_request(self):
        file = self.write("file")
        server = self.collector(("127.0.0.1", 0))
        inside = self.inside(["--log-allowed", "--net", f"localhost:{server.port}"])
        self.assertEqual((inside.get(file), inside.dial(server.address)), ("", 4))
        result = self.end(inside)
        self.assert_logged(result, verdict="allow", op="read", target=file)
        self.assert_logged(result, verdict="allow", op="connect", target=f"127.0.0.1:{server.port}")

    @only_on("bpf", "the landlock engine does not see write(2)")
    def test_audit_knows_a_socket_of_any_kind_for_its_own(self):
        self.as_root("modprobe af_alg")
        with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as loose:
            inside = self.inside(["--audit", "-q"], stderr=loose)
        inside.listen(2, 1)
        inside.write(inside.socket(socket.AF_ALG, socket.SOCK_SEQPACKET, 0), "sent", 4)
        denials = self.end(inside).denials
        self.assertEqual([e["op"] for e in denials if e["target"] == "socket from outside"], ["listen"])

    def test_audit_blocks_nothing(self):
        server = self.collector(("127.0.0.1", 0))
        inside = self.inside(["--audit"], env={"TOKEN": SECRET}, sudo=True)
        self.assertEqual(inside.get(self.key), SECRET)
        self.assert_reachable(inside, server, lambda p: p.dial(server.address))
        self.assertGreaterEqual(inside.socket(socket.AF_NETLINK, socket.SOCK_RAW, 2), 0)
        environment = Path(f"/proc/{sandboxed_pids()[-1]}/environ").read_text().split("\0")
        self.assertLessEqual({f"TOKEN={SECRET}", f"HOME={self.home}"}, set(environment))
        result = self.end(inside)
        self.assert_logged(result, verdict="would-deny", op="read", target=self.key)
        self.assert_logged(result, verdict="would-deny", op="connect", target=f"127.0.0.1:{server.port}")
        self.assertEqual({event["verdict"] for event in result.denials}, {"would-deny"})

    @only_on("bpf", "the landlock engine has no ring; see test_landlock_processes.DeathTest")
    def test_a_full_ring_changes_no_verdict_and_is_counted(self):
        deep = self.write(self.scratch.joinpath(*["d" * 250] * 12, "secret"), SECRET)
        noisy, quiet = self.inside(by_root=True), self.inside(by_root=True)
        for probe in (noisy, quiet):
            probe.process.send_signal(signal.SIGSTOP)
        noisy.chdir(deep.parent)
        self.assertEqual({noisy.get("secret") for _ in range(250)} | {quiet.get(self.key)}, {-13})
        for probe in (noisy, quiet):
            probe.process.send_signal(signal.SIGCONT)
        result = self.end(noisy)
        lost = sum(event["count"] for event in result.log if event["event"] == "lost")
        self.assertGreater(lost, 0)
        self.assertEqual(lost + sum(event.get("count", 1) for event in result.denials), 250)
        self.assertIn(f"{lost} ", result.stderr)
        self.assertEqual([event["event"] for event in self.end(quiet).log], ["start", "decision", "exit"])

    def test_a_full_disk_or_closed_pipe_changes_no_verdict_and_is_reported(self):
        script = f"read; cat {self.key}; echo done"
        result = self.run_sandboxed(["--log", "/dev/full"], script, input="\n")
        self.assertEqual((result.returncode, result.stdout), (0, "done\n"), result)
        self.assertIn("No space left", result.stderr)

        os.mkfifo(pipe := self.scratch / "pipe")
        self.give(pipe)
        process = self.start_sandboxed(["--log", pipe], script)
        with pipe.open() as reader:
            self.assertEqual(json.loads(reader.readline())["event"], "start")
        result = self.finish(process, "\n")
        self.assertEqual((result.returncode, result.stdout), (0, "done\n"), result)
        self.assertIn("Broken pipe", result.stderr)
