"""Tests whose user works in a real container. Fixtures, mocks and root stay outside it."""

import json
import subprocess
import tempfile
from pathlib import Path

import container
from egress import EgressTest
from enforcement import EnforcementTest, is_running, status_of
from harness import BUILD, ROOT, argv, guest_only, require_guest

NAME = "test"


@guest_only
class CrunTest(EgressTest, EnforcementTest):
    """Each class has one container, in which each of the user's commands is a `crun exec`."""

    also_refused = ()

    @classmethod
    def setUpClass(cls):
        require_guest("a container")
        super().setUpClass()
        cls.bundles = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="/run")))
        # Not in `bundles`, whose removal must never meet a mount of the root.
        cls.root = Path(tempfile.mkdtemp(dir="/run"))
        subprocess.run(["mount", "--bind", "/", cls.root], check=True)
        cls.addClassCleanup(subprocess.run, ["umount", "--lazy", cls.root], check=True)
        bundle = cls.make_bundle(["sleep", "infinity"], "/")
        subprocess.run(["crun", "run", "--detach", "--bundle", bundle, NAME], check=True, stdout=subprocess.DEVNULL)
        cls.addClassCleanup(subprocess.run, ["crun", "delete", "--force", NAME], check=True)

    @classmethod
    def make_bundle(cls, command, cwd):
        bundle = Path(tempfile.mkdtemp(dir=cls.bundles))
        process = container.oci_process(cls.user.uid, argv(command), cwd, cls.user.login)
        config = container.oci_config(cls.root, ["/home", "/root", str(BUILD)], process, cls.also_refused)
        (bundle / "config.json").write_text(json.dumps(config))
        return bundle

    def start_outside(self, command, user=None, cwd=None, env=None, **popen):
        user = user or self.user
        if user == ROOT:
            return super().start_outside(command, user, cwd, env, **popen)
        process = container.oci_process(user.uid, argv(command), cwd or self.workspace, {**user.login, **(env or {})})
        with tempfile.NamedTemporaryFile("w", dir=self.bundles, delete=False) as file:
            json.dump(process, file)
        return super().start_outside(["crun", "exec", "--process", file.name, NAME], ROOT, **popen)

    def start_as_entry_point(self, command):
        """The command is pid 1 of a container of its own."""
        bundle = self.make_bundle(command, self.workspace)
        self.addCleanup(subprocess.run, ["crun", "delete", "--force", bundle.name], check=True)
        return self.start_outside(["crun", "run", "--bundle", bundle, bundle.name], ROOT)

    def running(self):
        """The names of the container's processes, in order of name."""
        pids = json.loads(self.as_root(["crun", "ps", "--format=json", NAME]).stdout)
        return sorted(status_of(pid).get("Name", "") for pid in pids if is_running(pid))
