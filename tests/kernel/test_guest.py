"""The machine, the setting and the harness are what the other tests take them for."""

import os
import socket
from pathlib import Path

from enforcement import EnforcementTest, status_of
from harness import (
    CAN_COPY_FDS, ENGINE, HAS_NAMESPACES, IN_CONTAINER, IN_GUEST, SECRET,
    guest_only, native, one_cpu, only_if, only_on, sampled, slow_on,
)  # fmt: skip


@native
@sampled
@one_cpu
class MachineTest(EnforcementTest):
    def test_has_no_network_card(self):
        self.assertEqual(list(Path("/sys/class/net").glob("*/device")), [])
        self.assertIn((1, "lo"), socket.if_nameindex())

    def test_the_user_reads_the_key_and_has_sudo_only_for_the_bpf_engine(self):
        result = self.run_outside("id -un; cat ~/.ssh/id_ed25519 >/dev/stdout; echo; sudo -n id -u")
        self.assertEqual(result.stdout.split(), [self.user.name, SECRET, *["0"] * (ENGINE == "bpf")], result)

    @only_on("landlock", "the bpf engine has one setting")
    def test_the_user_has_what_the_setting_says(self):
        result = self.run_outside("unshare --map-root-user --pid --fork --mount-proc true")
        self.assertEqual(result.returncode == 0, HAS_NAMESPACES, result)
        user = self.outside()
        self.assert_errno(user.pidfd_getfd(user.pidfd_open(user.getpid(), 0), 0, 0), "ok" if CAN_COPY_FDS else "EPERM")
        status = status_of(user.getpid())
        self.assertEqual((int(status["CapPrm"], 16), int(status["Uid"].split()[0])), (0, self.user.uid))
        if IN_CONTAINER:
            self.assertEqual((int(status["CapBnd"], 16), status["NoNewPrivs"]), (0, "1"))
            self.assert_errno(user.clone3(0, 0), "ENOSYS")

    @only_on("landlock", "the bpf engine's guests keep Debian's settings")
    @guest_only
    def test_the_guest_has_yama_and_no_bpf_lsm(self):
        self.assertNotIn("bpf", Path("/sys/kernel/security/lsm").read_text().split(","))
        self.assertEqual(Path("/proc/sys/kernel/yama/ptrace_scope").read_text(), "1\n")

    @only_if(not IN_GUEST, "all of a guest is thrown away")
    def test_this_machines_files_and_settings_are_read_only(self):
        for path in ("/", "/usr", "/var", "/sys", "/proc/sys/kernel", __file__):
            self.assertTrue(os.statvfs(path).f_flag & os.ST_RDONLY, path)

    @guest_only
    @slow_on("landlock")
    def test_file_systems_mount_and_belong_to_the_user(self):
        for kind in ("tmpfs", "ext4", "xfs", "btrfs", "overlay"):
            with self.subTest(kind):
                top = self.mount(kind)
                self.assert_ok(self.run_outside(["touch", top / "file"]))
                self.assertTrue(os.path.ismount(top))
                self.assertIn(f" {top} {kind} ", Path("/proc/mounts").read_text())
