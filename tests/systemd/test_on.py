"""A machine that booted with the unit enabled and on.yaml."""

import os
import signal
from pathlib import Path

from booted import CONFIG, VAULT, VAULT_TEXT, BootedTest
from enforcement import wait_for
from harness import ROOT, SECRET, User
from scopes import SUDO_FILES

PLAIN = User.add("plain", 4001)


class BootTest(BootedTest):
    def test_boots_to_the_end_under_an_audit_of_everything(self):
        self.assertEqual(self.systemctl("is-system-running", "--wait"), "running")
        self.assertEqual(self.show("bpfsbx", "Type"), "notify")
        self.assertEqual(self.show("bpfsbx", "NRestarts"), "0")
        ready = int(self.show("bpfsbx", "ActiveEnterTimestampMonotonic"))
        self.assertLess(0, ready)
        self.assertLess(ready, int(self.show("basic.target", "ActiveEnterTimestampMonotonic")))
        self.assertTrue(self.logged(sandbox="everyone", verdict="would-deny", target=VAULT))
        self.assertFalse(self.logged(sandbox="everyone", verdict="deny"))
        self.assertFalse(self.logged(pid=1))

    def test_the_unit_adds_one_option_to_the_cgroup_mount(self):
        def options():
            return set(self.as_root(["findmnt", "-no", "OPTIONS", "/sys/fs/cgroup"]).stdout.strip().split(","))

        self.assertIn("favordynmods", options())
        usual = {"nosuid", "nodev", "noexec", "nsdelegate", "memory_recursiveprot"}
        self.as_root(["mount", "--options-mode=ignore", "-o", ",".join(["remount", *usual]), "/sys/fs/cgroup"])
        before = options()
        self.systemctl("restart", "bpfsbx")
        self.assertEqual((usual - before, options() ^ before), (set(), {"favordynmods"}))

    def test_services_are_confined_from_boot_and_across_restarts(self):
        units = [f"{kind}@{how}" for kind in ("reader", "private") for how in ("confined", "free")]
        for restarted in ([], units, ["bpfsbx"], units):
            if restarted:
                self.systemctl("restart", *restarted)
            for kind in ("reader", "private"):
                self.assert_confined(f"{kind}@confined")
                self.assert_free(f"{kind}@free")
        for scope in ("reader", "private"):
            self.assertTrue(self.logged(sandbox=scope, verdict="deny", target=VAULT))
            started = self.show(f"{scope}@confined", "InvocationID")
            wait_for(lambda: started in self.as_root("journalctl -o cat -t reader").stdout)


class SessionTest(BootedTest):
    def test_what_logins_and_sudo_probe_does_not_bury_a_denial(self):
        user = User.add("agent", 4010, sudo=True)
        policy = self.write_policy({"files": {"read": SUDO_FILES}})
        self.configure({"name": "agents", "match": {"user": "agent"}, "mode": "audit", "policy": policy})
        self.systemctl("reload", "bpfsbx")
        for _ in range(3):
            self.systemctl("start", f"user@{user.uid}")
            self.assert_ok(self.run_outside("sudo su -c true", user=user, cwd="/"))
            self.systemctl("stop", f"user@{user.uid}")
        self.assert_ok(self.run_outside(["cat", VAULT], user=user, cwd="/"))
        wait_for(lambda: self.logged(sandbox="agents", target=VAULT))
        written = self.logged(sandbox="agents", event="decision")
        # On 6.1 the guest's overlay repeats the open as root.
        denials = [(line["target"], line["uid"]) for line in written if not line.get("probe")]
        self.assertEqual([each for each in denials if each != (VAULT, 0)], [(VAULT, user.uid)])
        self.assertLess(len(written), 40)
        # The merged probes are still counted.
        self.systemctl("restart", "bpfsbx")
        self.assertGreater(sum(line.get("count", 1) for line in self.logged(sandbox="agents", probe=True)), 200)


class ExecTest(BootedTest):
    """The user has no sudo, so all goes through the unit and its hardening."""

    user = PLAIN

    def exec_line(self, flags, script):
        return ["/usr/bin/bpfsbx", "exec", *flags, "--", "bash", "-c", script]

    def test_files_limits_and_status(self):
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        script = f"cat {self.key}; echo made >file; cat /proc/self/cgroup; exit 7"
        result = self.run_outside(self.exec_line(["--memory", "200M", "--pids", "50"], script))
        self.assertEqual(result.returncode, 7, result)
        self.assertRegex(result.stdout, r"\A0::/bpfsbx-")
        self.assertIn(f"{self.key}: Permission denied", result.stderr)
        self.assertEqual((self.workspace / "file").read_text(), "made\n")

    def test_temporary_files_are_removed_inside_a_scope(self):
        made = self.assert_ok(self.run_outside(self.exec_line([], "mktemp -p /tmp"))).stdout
        self.assertFalse(Path(made.strip()).exists())

    def test_a_sandbox_outlasts_a_restart_and_a_reload_of_systemd(self):
        script = f"cat /proc/self/cgroup; read; cat {self.key}; echo done"
        process = self.start_outside(self.exec_line(["--memory", "200M", "--pids", "50"], script))
        cgroup = Path("/sys/fs/cgroup", process.stdout.readline().strip().removeprefix("0::/"))
        self.systemctl("restart", "bpfsbx")
        self.systemctl("daemon-reload")
        self.assertEqual((cgroup / "memory.max").read_text(), f"{200 << 20}\n")
        self.assertEqual((cgroup / "pids.max").read_text(), "50\n")
        self.assertEqual(self.assert_ok(self.finish(process, "\n")).stdout, "done\n")

    def test_the_landlock_engine_gets_its_limits_from_the_unit(self):
        result = self.run_outside(self.exec_line(["--engine", "landlock", "--pids", "50"], f"cat {self.key} /proc/self/cgroup; id -u"))
        self.assertRegex(self.assert_ok(result).stdout, rf"\A0::/system.slice/bpfsbx\..*/tasks\n{PLAIN.uid}\n\Z")

    def test_the_landlock_engine_gets_its_limits_from_the_users_manager(self):
        """This job's cgroup is outside the manager's, as a login session's is."""
        self.systemctl("stop", "bpfsbx")
        self.addCleanup(self.systemctl, "start", "bpfsbx")
        self.systemctl("start", f"user@{PLAIN.uid}")
        self.addCleanup(self.systemctl, "stop", f"user@{PLAIN.uid}")
        flags = ["--memory", "32M", "--pids", "50", "--cpus", "0.9"]
        process = self.start_outside(self.exec_line(flags, "cat /proc/self/cgroup; read; dd if=/dev/zero of=/dev/null bs=64M count=1"))
        line = process.stdout.readline()
        self.assertIn(f"/user@{PLAIN.uid}.service/", line, line or process.stderr.read())
        cgroup = Path("/sys/fs/cgroup", line.strip().removeprefix("0::/"))
        self.assertEqual((cgroup / "cpu.max").read_text(), "90000 100000\n")
        result = self.finish(process, "\n")
        self.assertEqual(result.returncode, 137, result)
        self.assertIn("memory limit", result.stderr)
        wait_for(lambda: not cgroup.parents[1].exists())
        self.assertRegex(self.assert_ok(self.run_outside(["/usr/bin/bpfsbx", "doctor"])).stdout, "ok +limits .*systemd")


class ServiceTest(BootedTest):
    def test_a_killed_daemon_comes_back(self):
        killed = self.show("bpfsbx", "MainPID")
        os.kill(int(killed), signal.SIGKILL)
        self.systemctl("restart", "reader@confined")
        self.assert_confined("reader@confined")
        wait_for(lambda: self.show("bpfsbx", "MainPID") not in (killed, "0"))
        wait_for(lambda: self.show("bpfsbx", "ActiveState") == "active")

    def test_a_scope_gets_its_gateway(self):
        policy = self.write_policy({"network": {"allow": ["api.example.com"]}})
        self.configure({"name": "names", "match": {"user": "plain"}, "mode": "enforce", "policy": policy})  # fmt: skip
        self.systemctl("reload", "bpfsbx")
        self.assert_ok(self.run_outside("getent hosts api.example.com", user=PLAIN, cwd="/"))
        refused = self.run_outside("getent hosts other.example.com", user=PLAIN, cwd="/")
        self.assertEqual(refused.returncode, 2, refused)
        wait_for(lambda: self.logged(sandbox="names", verdict="deny", op="dns"))

    def test_restart_and_reload_with_everything_enforced(self):
        # Root is not exempt, so the daemon's own unit must be.
        scope = {"name": "all", "match": {"all": True}, "mode": "enforce", "workspace": "/srv/work"}
        self.configure({**scope, "exempt": [{"unit": "vm-job"}]})
        for verb in ("reload", "restart", "reload"):
            self.systemctl(verb, "bpfsbx")
            self.systemctl("restart", "reader@free", "private@free")
            self.assert_confined("reader@free")
            self.assert_confined("private@free")
            self.assertEqual(Path(VAULT).read_text().strip(), VAULT_TEXT)

        CONFIG.write_text("version: 1\nscopez: []\n")
        refused = self.run_outside(["systemctl", "reload", "bpfsbx"], user=ROOT)
        self.assertIn("Job for bpfsbx.service failed", refused.stderr)
        self.systemctl("restart", "reader@free")
        self.assert_confined("reader@free")

        # With nothing in force, as after a boot, the last good configuration stands in.
        self.systemctl("stop", "bpfsbx")
        self.as_root(["/usr/bin/bpfsbx", "unload", "--force"])
        self.systemctl("restart", "reader@free")
        self.assert_free("reader@free")
        self.systemctl("start", "bpfsbx")
        self.assertIn("last good configuration", self.show("bpfsbx", "StatusText"))
        self.systemctl("restart", "reader@free")
        self.assert_confined("reader@free")
