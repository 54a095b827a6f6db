"""Installed copies confine a command with no checkout in sight.

`make deb installed-clone` builds what these install; `make test-full` does so itself.
"""

import os
import shutil
from pathlib import Path

from harness import BUILD, CHECKOUT, ENGINE, SECRET, SandboxTest, native, one_cpu, only_on, slow

HOST_BUILD = CHECKOUT / "build"
DPKG_TIMEOUT = 900  # It reads the list of every file that the host has installed.


class InstalledTest(SandboxTest):
    def hide(self, folder):
        self.mount_with(["-t", "tmpfs", "tmpfs"], folder, give=False)
        self.assertEqual(os.listdir(folder), [])

    def assert_confines(self, program):
        self.hide(CHECKOUT)
        self.hide(BUILD)
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        # A name needs the gateway, so the run starts only if that is found too.
        result = self.run_outside([program, "exec", "--engine", ENGINE, "--net", "a.example", "--",
                                   "sh", "-c", f"echo made > file; cat file {self.key}"])
        self.assertEqual((result.returncode, result.stdout), (1, "made\n"), result)


@native
@one_cpu
@only_on("landlock", "the bpf engine needs root")
class HomeInstallTest(InstalledTest):
    def test_a_user_installs_it_in_their_home(self):
        source = self.mount_bind(CHECKOUT, self.scratch / "source")
        self.assert_ok(self.run_outside(["make", "-C", source, "-o", "all", f"BUILD={BUILD}", "install", "PREFIX=~/.local"]))
        self.hide(source)
        program = self.home / ".local/bin/bpfsbx"
        self.assert_confines(program)
        self.assert_ok(self.run_outside([program, "doctor"]))


@slow
@one_cpu
class InstallTest(InstalledTest):
    def test_the_package(self):
        package = max(HOST_BUILD.glob("bpfsbx_*.deb"), key=os.path.getmtime)
        self.as_root(["dpkg", "--no-triggers", "--install", package], timeout=DPKG_TIMEOUT)
        self.addCleanup(self.as_root, ["dpkg", "--no-triggers", "--purge", "bpfsbx"], timeout=DPKG_TIMEOUT)
        self.assertEqual(list(Path("/etc/systemd/system").glob("*/bpfsbx.service")), [])
        listed = self.as_root(["/usr/bin/bpfsbx", "check", "--config", "/etc/bpfsbx/host.yaml"])
        self.assertRegex(listed.stdout, "scopes +none")
        self.assert_confines("/usr/bin/bpfsbx")

    def test_a_clone_moved_to_another_prefix(self):
        shutil.copytree(HOST_BUILD / "installed-clone/opt/bpfsbx", "/opt/else where")
        self.addCleanup(shutil.rmtree, "/opt/else where")
        self.assert_confines("/opt/else where/bin/bpfsbx")
