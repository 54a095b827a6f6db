"""The manifests that we ship."""

from pathlib import Path

import yaml

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"
FOLDER = PACKAGING / "kubernetes"
EXEC_POD = PACKAGING / "examples/exec-pod.yaml"


def shipped(kind):
    (found,) = [each for path in FOLDER.glob("*.yaml") if (each := yaml.safe_load(path.read_text()))["kind"] == kind]
    return found


def pod(namespace, name, spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec}


def daemon_pod():
    """What the DaemonSet's controller would make for a node."""
    daemons = shipped("DaemonSet")
    return pod(daemons["metadata"]["namespace"], daemons["metadata"]["name"], daemons["spec"]["template"]["spec"])


def exec_pod():
    return yaml.safe_load(EXEC_POD.read_text())
