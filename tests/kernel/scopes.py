"""What the tests of the daemon start from."""

import json
import signal
import subprocess
from pathlib import Path

from enforcement import EnforcementTest, wait_for
from harness import BPFSBX, ROOT, SECRET, User, helper, read_log
from marks import runs
from probe import Probe

AGENT = User.add("agent", 4010, sudo=True)
ADMIN = User.add("admin", 4011, sudo=True)
PLAIN = User.add("plain", 4001)
SOCKET = "/run/bpfsbx/daemon.sock"
# What sudo reads on its way to running a command.
SUDO_FILES = ["/etc/sudoers", "/etc/sudoers.d", "/etc/shadow", "/etc/environment", "/etc/security"]


@runs("with scopes")
class DaemonTest(EnforcementTest):
    """`secret` is open to every user, and to no policy that does not name it."""

    def setUp(self):
        super().setUp()
        self.secret = self.write(self.scratch / "vault/secret", SECRET, mode=0o666)
        self.work = self.mkdir(self.scratch / "work")
        self.work.chmod(0o777)
        self.config = self.scratch / "host.yaml"
        self.log = self.scratch / "logs/host.jsonl"
        self.daemon = None
        self.addCleanup(self.lift_scopes)

    def start_service(self):
        """A daemon without scopes would lift those that the test's own has left in force."""
        if not self.daemon:
            super().start_service()

    def lift_scopes(self):
        if not self.daemon or self.daemon.poll() is not None:
            self.start()
        else:
            self.reload()
        self.stop(signal.SIGTERM)

    def scope(self, name, match, policy=None, mode="enforce", **more):
        policy = {"files": {}, **(policy or {})}
        policy["files"] = {**policy["files"], "read": [Path(BPFSBX).parent, *policy["files"].get("read", [])]}
        file = self.write_policy(policy, f"{name}.yaml")
        return {"name": name, "match": match, "mode": mode, "workspace": self.work, "policy": file.name, **more}

    def configure(self, *scopes, **settings):
        text = json.dumps({"version": 1, "log": self.log, "scopes": scopes, **settings}, default=str, indent=1)
        self.config.write_text(text)

    def start(self, *scopes, program=BPFSBX, flags=(), **settings):
        """Not through start_outside, which would end the daemon before the scopes are lifted."""
        self.service.stop()
        self.configure(*scopes, **settings)
        return self.start_as_configured(program, flags)

    def start_as_configured(self, program=BPFSBX, flags=()):
        self.daemon = subprocess.Popen([program, "daemon", "--config", self.config, *flags], stderr=subprocess.PIPE, text=True, cwd="/")
        warnings = ""
        while "warning" in (said := self.daemon.stderr.readline()):
            warnings += said
        self.assertIn("ready", said)
        return warnings

    def stop(self, number=signal.SIGKILL):
        self.daemon.send_signal(number)
        self.daemon.wait()
        self.daemon.stderr.close()

    def reload(self, *scopes, **settings):
        self.configure(*scopes, **settings)
        subprocess.run([BPFSBX, "reload"], check=True, cwd="/")

    def task(self, user=AGENT):
        return self.task_of([helper("probe")], user)

    def task_of(self, command, user):
        probe = Probe(self.start_outside(command, user=user, cwd=self.work))
        probe.getpid()
        return probe

    def run_as(self, user, command, **options):
        return self.run_outside(command, user=user, cwd=self.work, **options)

    def assert_confined(self, probe):
        self.assert_errno(probe.get(self.secret), "EACCES")

    def assert_free(self, probe):
        self.assertEqual(probe.get(self.secret), SECRET)

    def wait_for_line(self, **fields):
        wanted = {k: str(v) if isinstance(v, Path) else v for k, v in fields.items()}
        return wait_for(lambda: [line for line in read_log(self.log) if wanted.items() <= line.items()])

    def make_cgroup(self, path):
        cgroup = Path("/sys/fs/cgroup", path)
        if not cgroup.exists():
            self.make_cgroup(Path(path).parent)
            cgroup.mkdir()
            self.addCleanup(wait_for, lambda: subprocess.run(["rmdir", cgroup], capture_output=True).returncode == 0)
        return cgroup

    def task_in(self, path, user=ROOT):
        cgroup = self.make_cgroup(path)
        probe = self.task(user)
        (cgroup / "cgroup.procs").write_text(str(probe.process.pid))
        return probe
