"""--memory, --pids and --cpus, by each way that a caller has of getting a cgroup."""

import json
import os
import struct
from pathlib import Path

from enforcement import EnforcementTest, outcome, wait_for
from harness import BPFSBX, ENGINE, IN_CONTAINER, IN_GUEST, ROOT, by_engine, native, one_cpu, only_if, only_on, slow

TREE = Path("/sys/fs/cgroup")
HOG = ["dd", "if=/dev/zero", "of=/dev/null", "bs=48M", "count=1"]
CLONE_INTO_CGROUP = 1 << 33


class CgroupTest(EnforcementTest):
    def way(self):
        """Sets the machine up, and gives the options of start_sandboxed for this way."""
        return {}

    def delegate(self):
        """As systemd does. Gives the options that start a process in a child of that cgroup."""
        (TREE / "cgroup.subtree_control").write_text("+memory +pids +cpu")
        self.shell = TREE / "delegated/shell"
        for cgroup in (self.shell.parent, self.shell):
            cgroup.mkdir()
            self.addCleanup(self.remove, cgroup)
            for path in (cgroup, cgroup / "cgroup.procs", cgroup / "cgroup.subtree_control"):
                os.chown(path, self.user.uid, self.user.uid)
        members = self.enterContext(open(self.shell / "cgroup.procs", "wb", buffering=0))
        return {"preexec_fn": lambda: members.write(b"0")}

    def remove(self, cgroup):
        (cgroup / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for each in sorted((path for path in cgroup.rglob("*") if path.is_dir()), reverse=True):
            each.rmdir()
        cgroup.rmdir()

    def start_limited(self, flags, script, **options):
        process = self.start_sandboxed(flags, f"cat /proc/self/cgroup; {script}", **options)
        line = process.stdout.readline()
        self.assertRegex(line, "^0::/.*bpfsbx", line or process.stderr.read())
        return process, TREE / line.strip().removeprefix("0::/")

    def assert_memory_is_limited(self, **options):
        self.assert_ok(self.run_outside(HOG))
        result = self.run_sandboxed(["--memory", "16M"], HOG, **options)
        self.assertEqual(result.returncode, 137, result)
        self.assertIn("memory limit", result.stderr)
        self.assert_logged(result, event="exit", reason="memory")
        self.assertEqual(list(TREE.rglob("bpfsbx.*")), [])

    def doctor(self, **options):
        return json.loads(self.run_outside([BPFSBX, "doctor", "--json"], **options).stdout)["checks"]["limits"]


@one_cpu
class LimitTest(CgroupTest):
    """The bpf engine has the daemon, and the landlock engine a delegated cgroup."""

    def way(self):
        return self.delegate() if ENGINE == "landlock" else {}

    def test_a_fork_bomb_is_contained_and_ended(self):
        bomb = "trap '' TERM; b() { b | b & }; b 2>/dev/null; read -t 600"
        process, cgroup = self.start_limited(["--pids", "24", "--name", "bomb"], bomb, **self.way())
        wait_for(lambda: (cgroup / "pids.events").read_text() != "max 0\n")
        self.assertLessEqual(int((cgroup / "pids.current").read_text()), by_engine(bpf=26, landlock=29))
        self.assert_ok(self.run_outside([BPFSBX, "kill", "bomb"], user=ROOT if self.by_root else self.user))
        self.assertEqual((process.wait(60), cgroup.exists()), (137, False))

    def test_memory(self):
        self.assert_memory_is_limited(**self.way())

    def test_cpus(self):
        process, cgroup = self.start_limited(["--cpus", "0.1"], "while :; do :; done", **self.way())
        wait_for(lambda: "nr_throttled 0" not in (cgroup / "cpu.stat").read_text())
        self.assertEqual((cgroup / "cpu.max").read_text(), "10000 100000\n")
        process.terminate()
        self.assertEqual((process.wait(60), cgroup.exists()), (143, False))


@slow
class RootsLimitTest(LimitTest):
    by_root = True

    def way(self):
        return {}


@one_cpu
@only_on("landlock", "the bpf engine's own cgroup holds the limits")
class WayTest(CgroupTest):
    def test_through_the_daemon(self):
        self.start_service()
        self.assert_memory_is_limited()
        self.assertIn("through the daemon", self.doctor()["detail"])

    def test_through_sudo(self):
        refused = self.run_sandboxed(["--memory", "16M"], ["echo", "ran"])
        self.assertEqual((refused.returncode, refused.stdout), (125, ""), refused)
        self.assertIn("no cgroup is delegated to you", refused.stderr)
        self.assertEqual(self.doctor()["state"], "sudo")
        self.assertIn("will call sudo", self.assert_ok(self.run_outside([BPFSBX, "check", "--pids", "9"])).stderr)
        self.allow_sudo()
        self.assert_memory_is_limited()

    def test_the_callers_own_limits_carry_over(self):
        options = self.delegate()
        self.assertTrue(self.doctor(**options)["ok"])
        (self.shell / "pids.max").write_text("40")
        process, cgroup = self.start_limited(["--pids", "99"], "read", **options)
        self.assertEqual((cgroup / "pids.max").read_text(), "40\n")
        self.assert_ok(self.finish(process, "\n"))

    def test_the_command_cannot_change_or_leave_a_cgroup_that_its_user_owns(self):
        options = self.delegate()
        inside = self.inside(["--pids", "24"], **options)
        (cgroup,) = self.shell.parent.glob("bpfsbx.*/tasks")
        actions = {
            "raise": lambda p: p.put(cgroup / "pids.max", "max", os.O_WRONLY),
            "leave": lambda p: p.put(self.shell / "cgroup.procs", "0", os.O_WRONLY),
        }
        self.assert_refused(inside, actions, control=self.outside(**options))
        arguments = struct.pack("11Q", CLONE_INTO_CGROUP, *[0] * 9, inside.open(self.shell, os.O_PATH))
        self.assertEqual(outcome(inside.clone3(arguments, len(arguments))), "ENOSYS")
        self.end(inside)

    def test_the_next_run_removes_the_cgroup_of_a_killed_launcher(self):
        options = self.delegate()
        process, cgroup = self.start_limited(["--pids", "24"], "read", **options)
        process.kill()
        process.wait()
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        self.assert_ok(self.run_sandboxed(["--pids", "24"], ["true"], **options))
        self.assertFalse(cgroup.parent.exists())


@native
@only_if(IN_CONTAINER or not IN_GUEST, "a cgroup can be had here")
class NoCgroupTest(CgroupTest):
    def test_a_limit_stops_the_run_unless_it_is_best_effort(self):
        reason = "the memory limit cannot be enforced: "
        refused = self.run_sandboxed(["--memory", "16M"], ["echo", "ran"])
        self.assertEqual((refused.returncode, refused.stdout), (125, ""), refused)
        self.assertIn(reason, refused.stderr)
        checked = self.run_outside([BPFSBX, "check", "--memory", "16M"])
        self.assertEqual(checked.returncode, 125, checked)
        self.assertIn(reason, checked.stdout)
        self.assertFalse(self.doctor()["ok"])
        self.assertIn(f"not enforced: {reason}", self.assert_ok(self.run_sandboxed(["--memory", "16M", "--best-effort"], HOG)).stderr)
