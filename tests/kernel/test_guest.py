"""The guest and the harness are what the other tests take them for."""

import os
from pathlib import Path

from harness import SECRET, SandboxTest, one_cpu, slow_on


@one_cpu
class GuestTest(SandboxTest):
    def test_has_no_network_card(self):
        devices = list(Path("/sys/class/net").glob("*/device"))
        self.assertEqual(devices, [])

    def test_user_reads_the_key_and_may_use_sudo(self):
        result = self.run_outside("id -un; cat ~/.ssh/id_ed25519 >/dev/stdout; echo; sudo -n id -u")
        self.assertEqual(result.stdout.split(), ["dev", SECRET, "0"], result)

    @slow_on("landlock")
    def test_file_systems_mount_and_belong_to_the_user(self):
        for kind in ("tmpfs", "ext4", "xfs", "btrfs", "overlay"):
            with self.subTest(kind):
                top = self.mount(kind)
                self.assert_ok(self.run_outside(["touch", top / "file"]))
                self.assertTrue(os.path.ismount(top))
                self.assertIn(f" {top} {kind} ", Path("/proc/mounts").read_text())
