"""The script of the DaemonSet's init container. The guest is both the image and the node."""

import os
import shutil
from pathlib import Path

from containerd import HOOK
from harness import BPFSBX, CHECKOUT, ROOT, SandboxTest, one_cpu, only_on, slow

IMAGES_HOOK = Path("/usr/bin/bpfsbx")


@only_on("bpf", "host scopes need the bpf engine")
@one_cpu
@slow
class PrepareNodeTest(SandboxTest):
    def prepare(self, first="true"):
        """The script is pid 1, so that `first` changes the node for it alone."""
        script = f"{first} && exec {CHECKOUT}/packaging/image/prepare-node"
        return self.run_outside(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script], user=ROOT, cwd="/")

    def test_the_old_hook_stays_unless_the_new_one_runs_and_rules_would_last(self):
        self.addCleanup(shutil.rmtree, HOOK.parent)
        self.addCleanup(IMAGES_HOOK.unlink)
        self.write(HOOK, "old")
        self.write(IMAGES_HOOK, "#!/lib/missing-loader\n", 0o755)
        results = {"does not run on the node": self.prepare()}
        shutil.copy(BPFSBX, IMAGES_HOOK)
        results["no BPF file system"] = self.prepare("umount /sys/fs/bpf")
        for reason, result in results.items():
            self.assertEqual((result.returncode, reason in result.stderr), (1, True), result)
        self.assertEqual({path.name: path.read_text() for path in HOOK.parent.iterdir()}, {HOOK.name: "old"})

        with HOOK.open() as running:
            self.assertEqual(self.assert_ok(self.prepare()).stdout, "")
            self.assertEqual(running.read(), "old")
        self.assertEqual(os.listdir(HOOK.parent), [HOOK.name])
        self.assertEqual(HOOK.read_bytes(), IMAGES_HOOK.read_bytes())
