"""The manifests against a real API server, which runs under tools/native."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import manifests
from enforcement import wait_for

PROGRAMS = Path(os.environ["KUBERNETES_PROGRAMS"])
TOKEN = "made-up-token"


class ApiServerTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
        subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", folder / "key"], check=True)
        cls.serve("etcd", f"--data-dir={folder}/etcd")
        # No controller runs, so a namespace gets no service account.
        server = cls.serve(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=192.0.2.1",
            f"--cert-dir={folder}", f"--token-auth-file={folder}/tokens", "--service-cluster-ip-range=10.96.0.0/24",
            f"--service-account-key-file={folder}/key", f"--service-account-signing-key-file={folder}/key",
            "--service-account-issuer=https://localhost", "--disable-admission-plugins=ServiceAccount",
        )  # fmt: skip
        probe = ["curl", "-fso", "/dev/null", "--retry", "200", "--retry-delay", "1", "--retry-all-errors", "--cacert", folder / "apiserver.crt"]
        wait_for(lambda: server.poll() is not None or (folder / "apiserver.key").exists(), 200)
        is_ready = server.poll() is None and not subprocess.call([*probe, "--oauth2-bearer", TOKEN, "https://127.0.0.1:6443/readyz"])
        assert is_ready, (folder / "kube-apiserver.log").read_text()[-3000:]

    @classmethod
    def serve(cls, program, *flags):
        with (cls.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen([PROGRAMS / program, *flags], stdout=log, stderr=log)
        cls.addClassCleanup(process.wait)
        cls.addClassCleanup(process.kill)
        return process

    def apply(self, source, namespace=None):
        """Takes a path or an object. Gives the errors and warnings."""
        is_path = isinstance(source, Path)
        command = [PROGRAMS / "kubectl", "--server=https://127.0.0.1:6443", f"--certificate-authority={self.folder}/apiserver.crt",
                   f"--token={TOKEN}", "apply", "--validate=strict", "--warnings-as-errors", "-f", source if is_path else "-"]  # fmt: skip
        command += [f"--namespace={namespace}"] if namespace else []
        done = subprocess.run(command, input="" if is_path else json.dumps(source), capture_output=True, text=True)
        self.assertEqual(bool(done.returncode), bool(done.stderr), done)
        return done.stderr

    def test_the_manifests_apply_and_their_namespace_admits_the_daemons_pod(self):
        self.assertEqual(self.apply(manifests.FOLDER), "")
        self.assertEqual(self.apply(manifests.daemon_pod()), "")
        mistaken = manifests.shipped("DaemonSet")
        mistaken["spec"]["template"]["spec"]["hostPid"] = True
        self.assertIn("unknown field", self.apply(mistaken))

    def test_the_pod_that_wraps_its_command_meets_the_restricted_standard(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.assertEqual(self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}}), "")
        self.assertEqual(self.apply(manifests.EXEC_POD, "strict"), "")
        self.assertIn("violates PodSecurity", self.apply(manifests.pod("strict", "daemon", manifests.daemon_pod()["spec"])))
