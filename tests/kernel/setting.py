"""Where the tests run, and what the user has there. See docs/testing.md."""

import os
import subprocess
from pathlib import Path

IN_GUEST = os.environ.get("BPFSBX_GUEST") == "1"
if not IN_GUEST and os.environ.get("BPFSBX_NATIVE") != "1":
    raise SystemExit("These tests change the machine they run on. Use `make test-native` or `make test-kernel`.")

SETTING = os.environ.get("BPFSBX_TEST_SETTING", "bpf")
assert SETTING in ("bpf", "userns", "unlogged", "no-userns", "container", "container-root"), SETTING
assert IN_GUEST or SETTING != "bpf", "the bpf engine is tested only in guests"

ENGINE = "bpf" if SETTING == "bpf" else "landlock"
IN_CONTAINER = SETTING in ("container", "container-root")
# The other tests need sudo, the daemon or a machine that they may change.
ONLY_NATIVE_TESTS = IN_CONTAINER or not IN_GUEST
# The user's sandboxes have their own pids, IPC objects and /proc.
HAS_NAMESPACES = SETTING in ("userns", "unlogged")
# pidfd_getfd(2) works, which Docker's default profile refuses.
CAN_COPY_FDS = not IN_CONTAINER
# The harness gives each run a log. That implies --explain, so that refused reads are reported too.
IS_LOGGED = SETTING != "unlogged"
# Where Landlock alone judges reads, /tmp, /var/tmp and /dev/shm are the sandbox's own.
HAS_PRIVATE_TEMP = HAS_NAMESPACES and not IS_LOGGED


def prepare_guest():
    """As on Ubuntu, a process in the landlock engine's guests may trace only its descendants."""
    assert IN_GUEST
    Path("/proc/sys/kernel/printk_devkmsg").write_text("on\n")
    if ENGINE == "landlock":
        Path("/proc/sys/kernel/yama/ptrace_scope").write_text("1")
    if SETTING == "no-userns":
        Path("/proc/sys/user/max_user_namespaces").write_text("0")
    if IN_CONTAINER:
        subprocess.run(["mount", "-o", "remount,bind,ro", "/sys/fs/cgroup"], check=True)


def set_other_processors(online):
    assert IN_GUEST
    for switch in Path("/sys/devices/system/cpu").glob("cpu[1-9]*/online"):
        switch.write_text(str(int(online)))
