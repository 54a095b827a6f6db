"""A machine that off.yaml would lock, booted with bpfsbx=off."""

import subprocess
from pathlib import Path

from booted import CONFIG, VAULT, BootedTest


class OffTest(BootedTest):
    def setUp(self):
        """No home is made, since nothing can be tidied up after the control."""

    def test_the_kernels_command_line_is_a_way_back(self):
        self.assertEqual(self.systemctl("is-system-running", "--wait"), "running")
        self.assertEqual(self.systemctl("is-enabled", "bpfsbx"), "enabled")
        self.assertEqual(self.show("bpfsbx", "ActiveState"), "inactive")
        self.assert_free("reader@confined")
        CONFIG.write_text(CONFIG.read_text())

        daemon = ["/usr/bin/bpfsbx", "daemon", "--config", CONFIG]
        self.daemon = subprocess.Popen(daemon, stderr=subprocess.PIPE, text=True)
        self.assertIn("no one may be able to log in", self.daemon.stderr.readline())
        self.assertIn("ready", self.daemon.stderr.readline())
        self.assertRaises(PermissionError, Path(VAULT).read_text)
        self.assertRaises(PermissionError, CONFIG.write_text, "")
