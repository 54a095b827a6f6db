"""Containers under a host scope, made as an engine would: an overlay, volumes, namespaces and the hook."""

import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import container
from harness import BPFSBX, ROOT, SECRET, argv, helper, read_log
from probe import Probe
from scopes import DaemonTest

NAMESPACE = "io.kubernetes.cri.sandbox-namespace"
# What Docker and containerd give a container by default.
CAPABILITIES = """CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID SETPCAP NET_BIND_SERVICE NET_RAW SYS_CHROOT MKNOD
    AUDIT_WRITE SETFCAP""".split()
# Each is open to every user of the image, and to no policy that does not name it.
IMAGE_SECRET, VOLUME_SECRET = "/srv/secret", "/run/secrets/token"
NUMBERS = itertools.count()


def fill_image(image):
    """/bin is a symlink and /lib is not, unlike this machine's, so a rule must be resolved inside."""
    for folder in ("usr/bin", "lib", "etc", "srv", "opt/app-1", "tmp"):
        (image / folder).mkdir(parents=True)
    (image / "tmp").chmod(0o1777)
    (image / "bin").symlink_to("usr/bin")
    (image / "opt/app").symlink_to("/opt/app-1")
    (image / "opt/app-1/data").write_text("data")
    (image / IMAGE_SECRET[1:]).write_text(SECRET)
    shutil.copy(helper("probe"), image / "usr/bin")
    shutil.copy(helper("open_loop"), image / "usr/bin")
    shutil.copy(shutil.which("busybox"), image / "usr/bin")
    for name in ("sh", "cat", "sleep", "wget", "true"):
        (image / "usr/bin" / name).symlink_to("busybox")


class ContainerScopeTest(DaemonTest):
    runtime = "crun"

    def setUp(self):
        super().setUp()
        self.image, self.metrics = self.scratch / "image", self.scratch / "metrics.prom"
        fill_image(self.image)
        self.write(self.scratch / "secrets/token", SECRET)

    def pods(self, policy=None, mode="enforce", name="pods", pattern="agents-*", **more):
        file = self.write_policy(policy or {}, f"{name}.yaml")
        return {"name": name, "match": {"container": {NAMESPACE: pattern}}, "mode": mode, "workspace": "/workspace",
                "policy": file.name, **more}  # fmt: skip

    def configure(self, *scopes, **settings):
        super().configure(*scopes, metrics=self.metrics, **settings)

    def process(self, command, capabilities=()):
        process = container.oci_process(0, argv(command), "/", {"PATH": "/bin"})
        names = [f"CAP_{name}" for name in (*CAPABILITIES, *capabilities)]
        # containerd writes a limit that no 64-bit signed integer holds.
        limits = [{"type": "RLIMIT_CORE", "soft": 0, "hard": 2**64 - 1}]
        return {**process, "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), names), "rlimits": limits}

    def bundle(self, command, namespace="agents-1", has_hook=True, joins={}, volumes={}, capabilities=(), notes={},
               **linux):  # fmt: skip
        """`joins` maps a kind of namespace to the path of one to share."""
        name = f"c{next(NUMBERS)}"
        bundle = self.mkdir(self.scratch / name)
        self.mount_overlay(bundle / "rootfs", self.image)
        volumes = {"/workspace": self.work, "/run/secrets": self.scratch / "secrets", **volumes}
        config = container.oci_config("rootfs", [], self.process(command, capabilities))
        config["mounts"] = [mount for mount in config["mounts"] if mount["destination"] not in ("/tmp", "/sys/fs/cgroup")]
        config["mounts"] += [{"destination": to, "type": "bind", "source": str(source), "options": ["rbind"]}
                             for to, source in volumes.items()]  # fmt: skip
        kinds = ("pid", "mount", "ipc", "uts", "network")
        config["linux"] |= {"namespaces": [{"type": kind, **({"path": joins[kind]} if kind in joins else {})} for kind in kinds],
                            "cgroupsPath": f"/{name}", **linux}  # fmt: skip
        del config["linux"]["seccomp"]
        config["annotations"] = {NAMESPACE: namespace, "note": "\"é\n", **notes}
        hook = {"path": BPFSBX, "args": ["bpfsbx", "hook", "--config", str(self.config)]}
        config["hooks"] = {"createRuntime": [hook] * has_hook}
        (bundle / "config.json").write_text(json.dumps(config))
        self.addCleanup(subprocess.run, [self.runtime, "delete", "--force", name], capture_output=True)
        return bundle

    def start_bundle(self, bundle):
        return self.start_outside([self.runtime, "run", "--bundle", bundle, bundle.name], user=ROOT, cwd="/")

    def run_container(self, command, **options):
        return self.finish(self.start_bundle(self.bundle(command, **options)))

    def container(self, **options):
        """A probe that is a container's first process. It has the container's `id`."""
        bundle = self.bundle(["probe"], **options)
        probe = Probe(self.start_bundle(bundle))
        probe.id = bundle.name
        probe.getpid()
        return probe

    def start_in(self, first, command):
        return self.start_outside([self.runtime, "exec", first.id, *argv(command)], user=ROOT, cwd="/")

    def enter(self, first):
        probe = Probe(self.start_in(first, ["probe"]))
        probe.getpid()
        return probe

    def pid_of(self, first):
        return int(Path("/sys/fs/cgroup", first.id, "cgroup.procs").read_text().split()[0])

    def assert_bound(self, probe):
        self.assert_errno(probe.get(IMAGE_SECRET), "EACCES")

    def assert_unbound(self, probe):
        self.assertEqual(probe.get(IMAGE_SECRET), SECRET)

    def listed(self, scope="pods"):
        rows = json.loads(self.as_root([BPFSBX, "ps", "--json"]).stdout)
        return [each["id"] for row in rows if row["name"] == scope for each in row["containers"]]

    def has_metric(self, line):
        return self.metrics.exists() and line in self.metrics.read_text().splitlines()

    def denials(self):
        return [line for line in read_log(self.log) if line.get("verdict") in ("deny", "would-deny")]

    def daemons_descriptors(self):
        return len(os.listdir(f"/proc/{self.daemon.pid}/fd"))
