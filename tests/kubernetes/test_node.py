"""The DaemonSet's pod under a real kubelet and containerd, in a guest. The tests share the node."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import manifests
from containerd import HOOK, PATIENCE, WORKLOAD, make_workload
from harness import BPFSBX, SECRET
from mocks import FAR, OWN, RESOLVER, Internet, Resolver, Web
from node import POD_NETWORK, ConfigVolume, Node
from oci import VOLUME_SECRET
from service import a_daemon_runs

ALLOWED, UNLISTED = "api.example.test", "files.example.test"
READ = f"busybox cat {VOLUME_SECRET}"
REFUSED = f"cat: can't open '{VOLUME_SECRET}': Permission denied\n"
FETCH = f"for host in {ALLOWED} {UNLISTED}; do busybox wget -qO /dev/null http://$host/ 2>/dev/null && echo $host; done"
# Each workload runs the scripts that come through a FIFO, which is much cheaper than an exec.
SERVE = ["sh", "-c", f"cd /workspace; {READ} >first 2>&1; while true; do sh <in >out 2>&1; done"]
NODES_CONFIG = Path("/etc/bpfsbx/host.yaml")
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
SHIPPED = manifests.shipped("ConfigMap")["data"]


def enforcing(readable="/app"):
    policy = SHIPPED["agents.yaml"].replace("api.example.com", f'"http://{ALLOWED}"').replace("/app", readable)
    return {"host.yaml": SHIPPED["host.yaml"].replace("mode: audit", "mode: enforce"), "agents.yaml": policy}


def with_host_paths(pod, **paths):
    volumes = [each for each in pod["spec"].get("volumes", []) if each["name"] not in paths]
    pod["spec"]["volumes"] = volumes + [{"name": name, "hostPath": {"path": str(path)}} for name, path in paths.items()]
    return pod


class NodeTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(tempfile.mkdtemp(dir="/home"))
        (folder / "secrets").mkdir()
        (folder / "secrets/token").write_text(SECRET)
        subprocess.run(["modprobe", "veth"], check=True)
        internet = Internet()
        subprocess.run([*internet.enter, "ip", "route", "add", POD_NETWORK, "via", OWN], check=True)
        cls.servers = Resolver(internet, {ALLOWED: [FAR], UNLISTED: [FAR]}), Web(internet.bind(FAR, 80))

        # A new node whose image has the hook, as docs/kubernetes.md describes.
        HOOK.parent.mkdir()
        shutil.copy(BPFSBX, HOOK)
        NODES_CONFIG.parent.mkdir(exist_ok=True)
        NODES_CONFIG.write_text(SHIPPED["host.yaml"])

        cls.config = ConfigVolume(folder / "config")
        cls.config.write(SHIPPED)
        cls.daemon_pod = with_host_paths(manifests.daemon_pod(), config=cls.config.folder)
        cls.image = cls.daemon_pod["spec"]["containers"][0]["image"]
        cls.node = Node(folder, OWN, RESOLVER, {cls.image: os.environ["BPFSBX_IMAGE"], WORKLOAD: make_workload(folder)})
        cls.node.add(cls.daemon_pod)
        cls.daemon = cls.node.wait_for(lambda: cls.node.ready_container("bpfsbx"))
        # From here on, the hook has only the last good configuration.
        NODES_CONFIG.unlink()

        cls.reconfigure(enforcing(), "reloaded")
        for namespace in ("agents-1", "web"):
            container = {"name": "main", "image": WORKLOAD, "command": SERVE, "securityContext": {"runAsUser": 1000},
                         "volumeMounts": [{"name": "workspace", "mountPath": "/workspace"}]}  # fmt: skip
            cls.add_workload(manifests.pod(namespace, "work", {"containers": [container]}))
        cls.agent, cls.web = (cls.node.wait_for(lambda: cls.node.ready_container(each)) for each in ("agents-1", "web"))

    @classmethod
    def add_workload(cls, pod):
        workspace = cls.folder / pod["metadata"]["namespace"]
        workspace.mkdir()
        for name in ("in", "out"):
            os.mkfifo(workspace / name)
        for path in (workspace, *workspace.iterdir()):
            os.chown(path, 1000, 1000)
        pod["spec"]["containers"][0]["volumeMounts"].append({"name": "secrets", "mountPath": str(Path(VOLUME_SECRET).parent)})
        cls.node.add(with_host_paths(pod, workspace=workspace, secrets=cls.folder / "secrets"))

    @classmethod
    def reconfigure(cls, files, expected):
        def times_said():
            return sum(expected in line for line in cls.node.output("bpfsbx", "stderr"))

        before = times_said()
        cls.config.write(files)
        cls.node.wait_for(lambda: times_said() > before)

    def run_in(self, namespace, script):
        command = ["busybox", "sh", "-c", "exec 3>in 4<out; cat >&3; exec 3>&-; cat <&4"]
        return subprocess.check_output(command, input=script, cwd=self.folder / namespace, text=True, timeout=PATIENCE)

    def logged(self, **fields):
        return [line for line in map(json.loads, self.node.output("bpfsbx", "stdout")) if fields.items() <= line.items()]

    def hook_admits(self, container):
        state = {"id": container, "pid": 1, "status": "creating", "bundle": str(BUNDLES / container)}
        done = subprocess.run([HOOK, "hook"], input=json.dumps(state), capture_output=True, text=True)
        self.assertEqual(done.returncode != 0, "it is in the scope agent-pods" in done.stderr, done)
        return done.returncode == 0

    def test_a_pod_in_the_chosen_namespace_is_refused_a_file_and_a_host(self):
        self.assertEqual([self.run_in("agents-1", script) for script in ("cat first", READ, FETCH)], [REFUSED, REFUSED, f"{ALLOWED}\n"])
        self.assertEqual([self.run_in("web", script) for script in ("cat first", READ, FETCH)], [SECRET, SECRET, f"{ALLOWED}\n{UNLISTED}\n"])
        self.assertEqual([self.node.containerd.execute(each, READ) for each in (self.agent, self.web)], [REFUSED, SECRET])
        for op, target in (("read", VOLUME_SECRET), ("dns", UNLISTED)):
            self.node.wait_for(lambda: self.logged(sandbox="agent-pods", container=self.agent, verdict="deny", op=op, target=target))
        self.assertEqual(self.logged(container=self.web) + self.logged(kind="bound-late"), [])

    def test_an_operator_finds_the_containers_the_metrics_and_the_images_hook(self):
        listing = self.node.containerd.call("ExecSync", {1: self.daemon, 2: ["bpfsbx", "ps", "--json"]})
        self.assertIn(self.agent.encode(), listing)
        self.assertIn('bpfsbx_containers{scope="agent-pods"} 1\n', Path("/run/bpfsbx/bpfsbx.prom").read_text())
        self.assertEqual(os.listdir(HOOK.parent), [HOOK.name])
        # The image's copy is stripped.
        self.assertLess(HOOK.stat().st_size, Path(BPFSBX).stat().st_size)

    def test_changed_config_reloads_and_a_bad_one_leaves_the_old_rules(self):
        self.reconfigure(enforcing(VOLUME_SECRET), "reloaded")
        self.assertEqual(self.run_in("agents-1", READ), SECRET)
        self.reconfigure(enforcing(), "reloaded")
        self.assertEqual(self.run_in("agents-1", READ), REFUSED)
        for name in SHIPPED:
            files = enforcing(VOLUME_SECRET)
            self.reconfigure({**files, name: files[name] + "mistake: 1\n"}, "the old configuration stays in force")
            self.assertEqual(self.run_in("agents-1", f"{READ}; {FETCH}"), f"{REFUSED}{ALLOWED}\n")
        self.reconfigure(enforcing(), "reloaded")

    def test_replacing_the_daemons_pod_opens_nothing_even_with_a_bad_config(self):
        loop = f"while [ ! -e stop ]; do {READ}; sleep 1; done"
        self.run_in("agents-1", f"({loop}) >tries 2>&1 </dev/null &")
        self.node.remove("bpfsbx")
        self.node.wait_for(lambda: not a_daemon_runs())
        self.assertEqual(self.run_in("agents-1", f"{READ}; {FETCH}"), REFUSED)
        # The file from the node's image falls behind the ConfigMap.
        NODES_CONFIG.write_text("version: 1\n")
        self.assertEqual([self.hook_admits(each) for each in (self.agent, self.web)], [False, True])
        NODES_CONFIG.unlink()

        self.config.write({**enforcing(), "agents.yaml": "mistake: ["})
        self.daemon_pod["metadata"]["name"] = "next"
        self.node.add(self.daemon_pod)
        self.node.wait_for(lambda: self.node.ready_container("bpfsbx") not in (None, self.daemon))
        self.node.wait_for(lambda: self.logged(kind="last-good-config"))
        self.assertEqual(self.run_in("agents-1", f"{READ}; {FETCH}; >stop"), f"{REFUSED}{ALLOWED}\n")
        self.assertEqual(set(self.run_in("agents-1", "sleep 3; cat tries").splitlines()), {REFUSED.strip()})
        self.assertEqual(self.run_in("web", READ), SECRET)

    def test_wrapping_the_command_confines_a_pod_that_no_scope_matches(self):
        pod = manifests.exec_pod()
        pod["metadata"]["namespace"] = "wrapped"
        container = pod["spec"]["containers"][0]
        command = [word.replace("api.example.com", f"http://{ALLOWED}") for word in container["command"]]
        container |= {"image": self.image, "command": command, "args": SERVE}
        self.add_workload(pod)
        wrapped = self.node.wait_for(lambda: self.node.ready_container("wrapped"))
        self.assertEqual(self.run_in("wrapped", f"{READ}; {FETCH}"), f"{REFUSED}{ALLOWED}\n")
        self.node.wait_for(lambda: any(VOLUME_SECRET in line for line in self.node.output("wrapped", "stderr")))
        # What enters the container is not the command's descendant.
        self.assertEqual(self.node.containerd.execute(wrapped, f"{READ}; {FETCH}"), f"{SECRET}{ALLOWED}\n{UNLISTED}\n")
