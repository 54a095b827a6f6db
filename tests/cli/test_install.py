"""make install and uninstall, into a folder of the test's."""

import os
import shutil
import subprocess
from pathlib import Path

from policy_support import BPFSBX, SOURCE, PolicyTest


class Install(PolicyTest):
    def make(self, *words):
        # The programs are built already, and other tests are running them.
        done = subprocess.run(["make", "-C", SOURCE, "-o", "all", f"BUILD={Path(BPFSBX).parent}", *words],
                              env={"PATH": f"{self.root}/bin:{os.environ['PATH']}"}, umask=0o077,
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_all_lands_below_the_prefix_and_goes_again(self):
        stage = self.root / "a stage"
        where = f"DESTDIR={stage}", "PREFIX=/opt/my tools"
        prefix = stage / "opt/my tools"
        other = self.write(prefix / "bin/other")
        self.make("install", *where)
        for path in set(stage.rglob("*")) - {other, *other.parents}:
            self.assertTrue(path.is_relative_to(prefix), path)
            self.assertIn(path.stat().st_mode & 0o7777, (0o644, 0o755), path)
        for name in "daemon", "gateway", "helper", "init", "spawner":
            self.assertTrue(os.access(prefix / f"libexec/bpfsbx/bpfsbx-{name}", os.X_OK), name)
        self.assertIn('ExecStart="/opt/my tools/bin/bpfsbx" daemon',
                      (prefix / "lib/systemd/system/bpfsbx.service").read_text())
        profile = (prefix / "share/bpfsbx/apparmor/bpfsbx").read_text()
        self.assertIn('profile bpfsbx "/opt/my tools/bin/bpfsbx"', profile)
        self.assertIn('"/opt/my tools/libexec/bpfsbx/bpfsbx-helper"', profile)
        example = prefix / "share/doc/bpfsbx/examples/host.yaml"
        self.assertIn(b"none", subprocess.check_output([prefix / "bin/bpfsbx", "check", "--config", example]))

        self.make("uninstall", *where)
        self.assertEqual([path for path in stage.rglob("*") if path.is_file() or "bpfsbx" in path.name], [other])

    def test_a_second_install_replaces_the_first_and_copies_only_regular_files(self):
        # The install of uutils, which Ubuntu has since 25.10, cannot copy a pipe over a file.
        strict = f'#!/bin/sh\ntest -f "$3" && exec {shutil.which("install")} "$@"\n'
        self.write(self.root / "bin/install", strict).chmod(0o755)
        unit = self.root / "prefix/lib/systemd/system/bpfsbx.service"
        self.make("install", f"PREFIX={self.root}/prefix")
        first = unit.read_text()
        unit.write_text("older")
        self.make("install", f"PREFIX={self.root}/prefix")
        self.assertEqual(unit.read_text(), first)
