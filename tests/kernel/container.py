"""What Docker leaves to a process that has no capabilities: as an OCI configuration, and imitated."""

import ctypes
import errno
import functools
import os
import socket
import struct
from pathlib import Path

# The calls that its default seccomp profile answers with EPERM.
REFUSED = """
    _sysctl acct add_key bpf chroot clock_settime create_module delete_module fanotify_init finit_module fsconfig fsmount
    fsopen fspick get_kernel_syms get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup ioperm iopl kcmp
    kexec_file_load kexec_load keyctl lookup_dcookie mbind migrate_pages mount mount_setattr move_mount move_pages nfsservctl
    open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root process_madvise query_module quotactl quotactl_fd
    reboot request_key set_mempolicy set_mempolicy_home_node setdomainname sethostname setns settimeofday swapoff swapon
    sysfs syslog umount2 unshare uselib userfaultfd ustat vhangup
""".split()
NAMESPACE_FLAGS = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
# A call, its errno, and the mask and value of the first argument if that matters.
RULES = [
    *((name, errno.EPERM, None) for name in REFUSED),
    *(("clone", errno.EPERM, (flag, flag)) for flag in NAMESPACE_FLAGS),
    ("socket", errno.EPERM, (0xFFFFFFFF, socket.AF_VSOCK)),
    ("clone3", errno.ENOSYS, None),
]
MASKED = "/proc/acpi /proc/kcore /proc/keys /proc/timer_list /proc/scsi /sys/firmware".split()
READ_ONLY = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger".split()
MOUNTS = {
    "/proc": ("proc", "nosuid,noexec,nodev"),
    "/dev": ("tmpfs", "nosuid,mode=755"),
    "/dev/pts": ("devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    "/dev/shm": ("tmpfs", "nosuid,noexec,nodev,mode=1777"),
    "/dev/mqueue": ("mqueue", "nosuid,noexec,nodev"),
    "/sys": ("sysfs", "nosuid,noexec,nodev,ro"),
    "/sys/fs/cgroup": ("cgroup", "nosuid,noexec,nodev,ro"),
    "/run": ("tmpfs", "mode=755"),
    "/tmp": ("tmpfs", "mode=1777"),
    "/var/tmp": ("tmpfs", "mode=1777"),
}
MACHINE = os.uname().machine
OTHER_ABIS = {"x86_64": ("x86", "x32"), "aarch64": ("arm",)}[MACHINE]
PR_CAPBSET_DROP = 24
LIBC = ctypes.CDLL(None)
CAPABILITIES = range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1)


def oci_process(uid, arguments, cwd, env):
    return {
        "user": {"uid": uid, "gid": uid},
        "args": arguments,
        "cwd": str(cwd),
        "env": [f"{name}={value}" for name, value in env.items()],
        "capabilities": dict.fromkeys(("bounding", "effective", "permitted", "inheritable", "ambient"), []),
        "noNewPrivileges": True,
    }


def oci_seccomp(also_refused):
    calls = []
    for name, error, first in [*RULES, *((name, errno.EPERM, None) for name in also_refused)]:
        tests = [{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": first[0], "valueTwo": first[1]}] if first else []
        calls.append({"names": [name], "action": "SCMP_ACT_ERRNO", "errnoRet": error, "args": tests})
    architectures = [f"SCMP_ARCH_{name.upper()}" for name in (MACHINE, *OTHER_ABIS)]
    return {"defaultAction": "SCMP_ACT_ALLOW", "architectures": architectures, "syscalls": calls}


def oci_config(root, volumes, process, also_refused=()):
    """As `docker run --cap-drop all --security-opt no-new-privileges --network host`."""
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root)},
        "process": process,
        "mounts": [
            *({"destination": path, "type": kind, "source": kind, "options": options.split(",")}
              for path, (kind, options) in MOUNTS.items()),
            *({"destination": path, "type": "bind", "source": path, "options": ["rbind"]} for path in volumes),
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts", "cgroup")],
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
            "seccomp": oci_seccomp(also_refused),
        },
    }


@functools.cache
def seccomp_filter():
    allow, refuse, masked_equal = 0x7FFF0000, 0x50000, 7
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(allow))
    for name in OTHER_ABIS:
        assert library.seccomp_arch_add(context, library.seccomp_arch_resolve_name(name.encode())) == 0
    for name, error, first in RULES:
        number = library.seccomp_syscall_resolve_name(name.encode())
        comparison = first and struct.pack("IIQQ", 0, masked_equal, *first)
        assert library.seccomp_rule_add_array(context, refuse | error, number, bool(first), comparison) == 0, name
    return lambda: library.seccomp_load(context)


def imitate(uid, then=None):
    """A preexec_fn that leaves the user no capabilities, and sets no_new_privs and the filter."""
    load = seccomp_filter()

    def confine():
        for capability in CAPABILITIES:
            assert LIBC.prctl(PR_CAPBSET_DROP, ctypes.c_ulong(capability)) == 0
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
        assert load() == 0
        if then:
            then()

    return confine
