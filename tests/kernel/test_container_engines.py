"""podman and containerd, with the files in packaging/hooks."""

import shutil
from pathlib import Path

from containerd import HOOK, HOOK_FILES, PATIENCE, WORKLOAD, Containerd, first_text, make_workload
from enforcement import wait_for
from harness import BPFSBX, SECRET, one_cpu, only_on, read_log, slow
from oci import IMAGE_SECRET, NAMESPACE, ContainerScopeTest

REFUSED = f"cat: can't open '{IMAGE_SECRET}': Permission denied\n"


class Cases:
    def setUp(self):
        super().setUp()
        HOOK.parent.mkdir()
        self.addCleanup(shutil.rmtree, HOOK.parent)
        shutil.copy(BPFSBX, HOOK)
        self.archive = make_workload(self.scratch)

    def launch(self, namespace):
        """Gives the container's id, and what its first command read."""
        script = f"cd /workspace; cat {IMAGE_SECRET} >new 2>&1; busybox mv new {namespace}; exec pause"
        container = self.run_detached(namespace, ["sh", "-c", script])
        wait_for((self.work / namespace).exists, PATIENCE)
        return container, (self.work / namespace).read_text()

    def test_a_matching_container_is_bound_from_its_start_and_needs_the_daemon(self):
        self.start(self.pods(match={"container": self.annotations}))
        bound, read = self.launch("agents-1")
        self.assertEqual(read, REFUSED)
        self.assertEqual(self.execute(bound, f"cat {IMAGE_SECRET}"), REFUSED)
        self.wait_for_line(container=bound, verdict="deny", op="read", target=IMAGE_SECRET)
        other, read = self.launch("web")
        self.assertEqual(read, SECRET)
        self.assertEqual(self.execute(other, f"cat {IMAGE_SECRET}"), SECRET)
        self.assertEqual(self.listed(), [bound])
        self.assertEqual([line for line in read_log(self.log) if line["event"] == "warning"], [])

        self.stop()
        self.assertRaisesRegex(AssertionError, self.refusal, self.launch, "agents-2")
        self.assertEqual(self.launch("bpfsbx")[1], SECRET)


@only_on("bpf", "host scopes need the bpf engine")
@one_cpu
@slow
class PodmanTest(Cases, ContainerScopeTest):
    annotations = {NAMESPACE: "agents-*"}
    # crun does not pass on what a hook says.
    refusal = f"error executing hook `{HOOK}`"

    def setUp(self):
        super().setUp()
        folder = Path("/usr/share/containers/oci/hooks.d")
        folder.mkdir(parents=True, exist_ok=True)
        self.addCleanup(Path(shutil.copy(HOOK_FILES / "bpfsbx.json", folder)).unlink)
        self.podman("load", "--quiet", "--input", self.archive)
        self.addCleanup(self.podman, "rm", "--all", "--force", "--time=0")

    def podman(self, *words):
        """Its storage is not in `scratch`, since conmon still uses the storage after the test has ended."""
        command = ["podman", "--root=/run/podman-storage", "--cgroup-manager=cgroupfs", "--events-backend=none", *words]
        return self.as_root(command, timeout=PATIENCE).stdout

    def run_detached(self, namespace, command):
        options = ["--network=none", "--pull=never", "--annotation", f"{NAMESPACE}={namespace}", "--volume", f"{self.work}:/workspace"]
        return self.podman("run", "--detach", *options, "--entrypoint", command[0], WORKLOAD, *command[1:]).strip()

    def execute(self, container, script):
        return self.podman("exec", container, "sh", "-c", f"{script} 2>&1; true")


@only_on("bpf", "host scopes need the bpf engine")
@one_cpu
@slow
class ContainerdTest(Cases, ContainerScopeTest):
    """Through the CRI, as the kubelet would, since nothing else uses base_runtime_spec."""

    annotations = {NAMESPACE: "agents-*"}
    refusal = "it is in the scope pods, and the daemon does not answer"

    def setUp(self):
        super().setUp()
        self.engine = Containerd(self.scratch)
        self.addCleanup(self.engine.stop)
        self.engine.load(self.archive)
        self.engine.wait_for_image(WORKLOAD)
        self.execute = self.engine.execute

    def run_detached(self, namespace, command):
        # Metadata (name, uid, namespace), and linux.security_context.namespace_options.network = NODE.
        pod = {1: {1: "pod", 2: namespace, 3: namespace}, 8: {2: {1: {1: 2}}}}
        sandbox = first_text(self.engine.call("RunPodSandbox", {1: pod}))
        self.addCleanup(self.engine.call, "RemovePodSandbox", {1: sandbox})
        # Metadata, image, command, a mount, and linux.security_context.namespace_options.pid = CONTAINER.
        config = {1: {1: "main"}, 2: {1: WORKLOAD}, 3: command, 7: {1: "/workspace", 2: self.work}, 15: {2: {3: {2: 1}}}}
        container = first_text(self.engine.call("CreateContainer", {1: sandbox, 2: config, 3: pod}))
        self.engine.call("StartContainer", {1: container})
        return container
