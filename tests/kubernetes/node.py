"""A node in a guest: containerd, and a kubelet that has no API server and runs static pods."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from containerd import PATIENCE, SOCKET, Containerd

PROGRAMS = Path(os.environ["KUBERNETES_PROGRAMS"])
POD_NETWORK = "10.77.0.0/24"
POD_LOGS = Path("/var/log/pods")
CNI = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "enableServer": False,
    "address": "127.0.0.1",
    "readOnlyPort": 10255,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False,
    # The guest has no disk to measure, and a slow processor.
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "runtimeRequestTimeout": "15m",
}


class ConfigVolume:
    """A static pod cannot have a ConfigMap. This changes a folder in the same steps as the kubelet."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def write(self, files):
        data = self.folder / "..data"
        old = data.resolve() if data.exists() else None
        new = Path(tempfile.mkdtemp(prefix="..", dir=self.folder))
        new.chmod(0o755)
        for name, text in files.items():
            (new / name).write_text(text)
        (self.folder / "..data_tmp").symlink_to(new.name)
        (self.folder / "..data_tmp").rename(data)
        for name in files:
            if not (self.folder / name).is_symlink():
                (self.folder / name).symlink_to(f"..data/{name}")
        if old:
            shutil.rmtree(old)


class Node:
    """It ends with its guest."""

    def __init__(self, folder, address, resolver, images):
        self.folder, self.pods = folder, folder / "pods"
        self.pods.mkdir()
        (folder / "cni").mkdir()
        (folder / "cni/pods.conflist").write_text(json.dumps(CNI))
        self.containerd = Containerd(folder)
        for name, archive in images.items():
            self.containerd.load(archive)
            self.containerd.wait_for_image(name)
        (folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
        config = folder / "kubelet.json"
        config.write_text(json.dumps({**KUBELET, "staticPodPath": str(self.pods), "resolvConf": str(folder / "resolv.conf")}))
        # Or its polling would take half of an emulated processor from the pods.
        command = ["nice", "-n15", PROGRAMS / "kubelet", f"--config={config}", f"--root-dir={folder}/kubelet", f"--node-ip={address}",
                   "--housekeeping-interval=10m"]  # fmt: skip
        with (folder / "kubelet.log").open("w") as log:
            self.kubelet = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_for(self, condition):
        """It asks seldom, to leave the processor to the node."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.kubelet.poll() is None and time.monotonic() < deadline, f"waited in vain for {condition}\n{self.describe()}"
            time.sleep(3)
        return result

    def describe(self):
        logs = [self.folder / "kubelet.log", self.containerd.log, *POD_LOGS.glob("*/*/*.log")]
        return "".join(f"--- {log}\n{log.read_text(errors='replace')[-3000:]}" for log in logs)

    def add(self, pod):
        """The kubelet passes over a name that starts with a dot."""
        (self.pods / ".new").write_text(json.dumps(pod))
        (self.pods / ".new").rename(self.pods / pod["metadata"]["namespace"])

    def remove(self, namespace):
        (self.pods / namespace).unlink()

    def ready_container(self, namespace):
        """The id of the container of the namespace's one pod, once the kubelet calls that ready."""
        try:
            with urllib.request.urlopen("http://127.0.0.1:10255/pods") as answer:
                pods = json.load(answer)["items"] or []
        except OSError:
            return None
        for pod in pods:
            for status in pod["status"].get("containerStatuses", []):
                if pod["metadata"]["namespace"] == namespace and status["ready"]:
                    return status["containerID"].removeprefix("containerd://")
        return None

    def output(self, namespace, stream):
        """What `kubectl logs` and a log collector read. A line is TIME STREAM F TEXT."""
        lines = [line for log in POD_LOGS.glob(f"{namespace}_*/*/*.log") for line in log.read_text().split("\n")[:-1]]
        return [fields[3] for line in lines if (fields := line.split(" ", 3))[1] == stream]
