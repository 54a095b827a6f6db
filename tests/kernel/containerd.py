"""containerd in a guest, with the hook's files as we ship them, and a client for its CRI."""

import shutil
import struct
import subprocess
from pathlib import Path

from enforcement import wait_for
from harness import CHECKOUT, require_guest
from oci import fill_image

HOOK_FILES = CHECKOUT / "packaging/hooks"
HOOK = Path("/opt/bpfsbx/bin/bpfsbx")
SOCKET = Path("/run/containerd/containerd.sock")
WORKLOAD = "localhost/workload:1"
PATIENCE = 900
# Its own time limits are too short for an emulated processor.
SETTINGS = """
[timeouts]
"io.containerd.timeout.shim.cleanup" = "300s"
"io.containerd.timeout.shim.load" = "300s"
"io.containerd.timeout.shim.shutdown" = "300s"
"io.containerd.timeout.task.state" = "300s"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""


def make_workload(folder):
    """Gives the archive of WORKLOAD. With no command it is a pause container."""
    root, archive = folder / "workload", folder / "workload.tar"
    fill_image(root)
    (root / "usr/bin/pause").write_text("#!/bin/sh\nexec sleep 1000000\n")
    (root / "usr/bin/pause").chmod(0o755)
    subprocess.run([CHECKOUT / "packaging/image/oci-archive", root, WORKLOAD, "/bin/pause", archive], check=True)
    return archive


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message):
    """A protocol buffer, from a dict by field number. A list is a repeated field."""
    out = b""
    for number, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            else:
                data = encode(value) if isinstance(value, dict) else str(value).encode()
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def first_text(message):
    """Field 1, which is an id or a short output in each answer that the tests read."""
    if message[:1] != b"\n":
        return ""
    assert message[1] < 128, message
    return message[2 : 2 + message[1]].decode()


class Containerd:
    def __init__(self, folder):
        require_guest("containerd")
        self.log = folder / "containerd.log"
        Path("/etc/containerd").mkdir(exist_ok=True)
        shutil.copy(HOOK_FILES / "bpfsbx-spec.json", "/etc/containerd")
        config = folder / "containerd.toml"
        config.write_text((HOOK_FILES / "containerd.toml").read_text() + SETTINGS.format(image=WORKLOAD, folder=folder))
        with self.log.open("w") as log:
            command = ["containerd", "--config", config, "--root", folder / "containerd"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or "successfully booted" in self.log.read_text(), PATIENCE)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def load(self, archive):
        subprocess.run(["ctr", "--connect-timeout=300s", "-n", "k8s.io", "images", "import", archive], check=True, stdout=subprocess.DEVNULL)

    def wait_for_image(self, name):
        wait_for(lambda: name.encode() in self.call("ListImages", {}, "ImageService"), PATIENCE)

    def call(self, method, request, service="RuntimeService"):
        """gRPC by curl, since Debian has no crictl."""
        body = encode(request)
        command = ["curl", "-sS", "--http2-prior-knowledge", "--unix-socket", SOCKET, "-H", "content-type: application/grpc",
                   "-H", "te: trailers", "--data-binary", "@-", "-D", "/dev/stderr", f"http://localhost/runtime.v1.{service}/{method}"]  # fmt: skip
        done = subprocess.run(command, input=struct.pack("!BI", 0, len(body)) + body, capture_output=True, timeout=PATIENCE)
        assert b"grpc-status: 0" in done.stderr, f"{method}: {done.stderr.decode()}"
        return done.stdout[5:]

    def execute(self, container, script):
        return first_text(self.call("ExecSync", {1: container, 2: ["sh", "-c", f"{script} 2>&1"]}))
