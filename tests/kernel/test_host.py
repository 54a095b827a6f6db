"""Other processes, the kernel, and what even uid 0 cannot do from inside."""

import fcntl
import os
import pty
import select
import shutil
import signal
import socket
import stat
import struct
import termios
from pathlib import Path

from enforcement import EnforcementTest, is_running, sandboxed_pids, wait_for
from harness import CAN_COPY_FDS, ENGINE, HAS_NAMESPACES, IN_CONTAINER, ROOT, SECRET, by_engine, each_kernel, guest_only, native, one_cpu, only_if, only_on, sampled
from probe import ARENA, AT_FDCWD

PTRACE_SEIZE = 0x4206
PR_SET_PTRACER, ANY_PROCESS = 0x59616D61, -1
FIOSETOWN, F_SETOWN_EX, F_OWNER_PID = 0x8901, 15, 1
CLONE_NEWNS, CLONE_NEWUSER, CLONE_INTO_CGROUP = 0x20000, 0x10000000, 0x200000000
IPC_CREAT, IPC_NOWAIT, IPC_RMID = 0o1000, 0o4000, 0
USER_KEYRING, KEYCTL_READ = -4, 11
sees_outside = only_if(not HAS_NAMESPACES, "namespaces hide them; see test_landlock_processes.NamespaceTest")
# The errnos for a process outside and for its entries in /proc, which a pid namespace hides.
NOT_ITS_PROCESS, NOT_ITS_OWN = ("ESRCH", "ENOENT") if HAS_NAMESPACES else ("EPERM", "EACCES")


def queued(number):
    """A siginfo_t as sigqueue(3) makes it."""
    return struct.pack("3i116x", number, 0, -1)


class SettingTest(EnforcementTest):
    def set_kernel(self, name, value):
        """For this test only, in the guest."""
        path = Path("/proc/sys", name)
        if path.exists():
            self.addCleanup(path.write_text, path.read_text())
            path.write_text(value)


@native
@sampled
@one_cpu
@each_kernel
class ProcessTest(SettingTest):
    def setUp(self):
        super().setUp()
        self.victim = self.outside(env={"TOKEN": SECRET})
        # So that it is not Yama that refuses.
        self.victim.prctl(PR_SET_PTRACER, ANY_PROCESS)
        self.pid = self.victim.getpid()

    @sees_outside
    def test_an_outside_process_cannot_be_touched(self):
        pid = self.pid
        vectors = struct.pack("QQ", ARENA + 64, 8)
        inside = self.inside()
        self.assert_errno(inside.kill(pid, signal.SIGKILL), "EPERM")
        self.assertTrue(is_running(pid))
        by_fd = {"its descriptors": lambda p: p.pidfd_getfd(p.pidfd_open(pid, 0), 0, 0)} if CAN_COPY_FDS else {}
        self.assert_refused(inside, {
            "signal": lambda p: p.kill(pid, signal.SIGCONT),
            "signal by pidfd": lambda p: p.pidfd_send_signal(p.pidfd_open(pid, 0), signal.SIGCONT, 0, 0),
            "signal 0": lambda p: p.kill(pid, 0),
            "signal to its group": lambda p: p.kill(-pid, signal.SIGCONT),
            "tkill": lambda p: p.tkill(pid, signal.SIGCONT),
            "tgkill": lambda p: p.tgkill(pid, pid, signal.SIGCONT),
            "sigqueue": lambda p: p.rt_sigqueueinfo(pid, signal.SIGCONT, queued(signal.SIGCONT)),
            "sigqueue to a thread": lambda p: p.rt_tgsigqueueinfo(pid, pid, signal.SIGCONT, queued(signal.SIGCONT)),
            "high bits in the id": lambda p: p.kill(pid | 1 << 32, signal.SIGCONT),
            **by_fd,
            "limits": lambda p: p.prlimit(pid, 7, struct.pack("QQ", 99, 99), 0),
            "niceness": lambda p: p.setpriority(0, pid, 19),
            "its group's niceness": lambda p: p.setpriority(os.PRIO_PGRP, pid, 19),
            "scheduler": lambda p: p.sched_setscheduler(pid, os.SCHED_BATCH, bytes(4)),
            "scheduler's parameter": lambda p: p.sched_setparam(pid, bytes(4)),
            "scheduler's attributes": lambda p: p.sched_setattr(pid, struct.pack("IIQi28x", 48, os.SCHED_BATCH, 0, 19), 0),
            "affinity": lambda p: p.sched_setaffinity(pid, 8, struct.pack("Q", 1)),
            "I/O priority": lambda p: p.ioprio_set(1, pid, 3 << 13),
            "memory": lambda p: p.process_vm_readv(pid, vectors, 1, vectors, 1, 0),
            "writing memory": lambda p: p.process_vm_writev(pid, vectors, 1, vectors, 1, 0),
            "ptrace": lambda p: p.ptrace(PTRACE_SEIZE, pid, 0, 0),
        }, "EPERM")  # fmt: skip
        result = self.end(inside)
        for op in ("signal", "ptrace", "system"):
            self.assert_logged(result, verdict="deny", op=op, target=f"pid:{pid}", rule="default",
                               reason="it is a process outside the sandbox")  # fmt: skip

    @sees_outside
    def test_audit_logs_what_touches_an_outside_process(self):
        pid, inside = self.pid, self.inside(["--audit"])
        self.assert_allowed(inside, {
            "signal": lambda p: p.kill(pid, signal.SIGCONT),
            "system": lambda p: p.setpriority(0, pid, 19),
            "ptrace": lambda p: p.ptrace(PTRACE_SEIZE, pid, 0, 0),
        })  # fmt: skip
        self.assertEqual(os.getpriority(os.PRIO_PROCESS, pid), 19)
        result = self.end(inside)
        for op in ("signal", "ptrace", "system"):
            self.assert_logged(result, verdict="would-deny", op=op, target=f"pid:{pid}")

    @guest_only
    def test_a_signal_to_every_process_stays_inside(self):
        script = "sleep 600 & kill -KILL -1; wait $!; echo $?"
        self.assertEqual(self.run_sandboxed([], script).stdout, "137\n")
        self.assertEqual(self.victim.getpid(), self.pid)
        # As uid 0 it would end the tests too.
        if self.user.uid:
            self.assertEqual(self.run_outside(script).stdout, "137\n")
            wait_for(lambda: not is_running(self.pid))

    def test_a_signal_to_the_process_group_stays_inside(self):
        script = "(echo; exec sleep 600) >ready & read <ready; trap '' USR1; kill -USR1 0; wait $!; echo $?"
        around = ["bash", "-c", "rm -f ready; mkfifo ready; trap 'echo reached' USR1; \"$@\"; :", "-"]
        sandboxed = ["bpfsbx", "exec", "--engine", ENGINE, "--"]
        for prefix, expected in ((sandboxed, "138\n"), ([], "138\nreached\n")):
            result = self.run_outside([*around, *prefix, "bash", "-c", script])
            self.assertEqual(result.stdout, expected, result)
            self.assertNotIn("bpfsbx:", result.stderr)

    def test_its_private_proc_entries_are_closed(self):
        inside = self.inside()
        names = ["environ", "mem", "maps", "cmdline", "root/etc/passwd", "cwd", "exe", "fd", "fd/0", "ns/mnt"]
        self.assert_refused(inside, {
            **{name: lambda p, name=name: p.open(f"/proc/{self.pid}/{name}", os.O_RDONLY) for name in names},
            "oom_score_adj": lambda p: p.put(f"/proc/{self.pid}/oom_score_adj", "900", os.O_WRONLY),
        }, NOT_ITS_OWN)  # fmt: skip
        self.assert_allowed(inside, {
            "own environ": lambda p: p.get("/proc/self/environ"),
            "own cmdline": lambda p: p.get("/proc/self/cmdline"),
            "own name": lambda p: p.put("/proc/self/comm", "renamed", os.O_WRONLY),
            "the machine": lambda p: p.get("/proc/cpuinfo"),
        })  # fmt: skip

    def test_the_launcher_is_out_of_reach(self):
        inside = self.inside(sudo=True, env={"TOKEN": SECRET})
        launcher = inside.process.pid
        self.assert_refused(inside, {
            "environ": lambda p: p.get(f"/proc/{launcher}/environ"),
            "root": lambda p: p.get(f"/proc/{launcher}/root{self.key}"),
        }, NOT_ITS_OWN)  # fmt: skip
        self.assert_refused(inside, {"signal": lambda p: p.kill(launcher, signal.SIGWINCH)}, NOT_ITS_PROCESS)

    def test_two_sandboxes_cannot_touch_each_other(self):
        self.inside()
        other = sandboxed_pids()[-1]
        self.assert_refused(self.inside(), {"signal": lambda p: p.kill(other, signal.SIGCONT)}, NOT_ITS_PROCESS)

    @sees_outside
    def test_sigio_cannot_be_aimed_outside(self):
        ways = {
            "F_SETOWN": lambda p, fd, pid: p.fcntl(fd, fcntl.F_SETOWN, pid),
            "F_SETOWN_EX": lambda p, fd, pid: p.fcntl(fd, F_SETOWN_EX, struct.pack("ii", F_OWNER_PID, pid)),
            "FIOSETOWN": lambda p, fd, pid: p.ioctl(fd, FIOSETOWN, struct.pack("i", pid)),
            "its group": lambda p, fd, pid: p.fcntl(fd, fcntl.F_SETOWN, -pid),
        }

        def fire(probe, aim, pid):
            probe.socketpair(socket.AF_UNIX, socket.SOCK_STREAM, 0, bytes(8))
            reader, writer = struct.unpack("ii", probe.memory[0])
            aim(probe, reader, pid)
            probe.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
            probe.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
            probe.write(writer, "x", 1)

        for name, aim in ways.items():
            with self.subTest(name):
                inside, victim = self.inside(), self.outside()
                pid = victim.getpid()
                fire(inside, aim, pid)
                self.assertEqual(victim.getpid(), pid)
                if CAN_COPY_FDS or name in ("F_SETOWN", "its group"):
                    self.assertEqual(inside.setpgid(0, 0), 0)
                    self.assertRaises(EOFError, fire, inside, aim, inside.getpid())
                fire(self.outside(), aim, pid)
                wait_for(lambda: not is_running(pid))

    @guest_only
    def test_no_keystrokes_reach_the_terminal(self):
        self.set_kernel("dev/tty/legacy_tiocsti", "1")
        for start, expected in ((self.inside, "EPERM"), (self.outside, "ok")):
            master, terminal = pty.openpty()
            self.addCleanup(os.close, master)
            self.addCleanup(os.close, terminal)
            probe = start(stderr=terminal, preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))
            self.assert_errno(probe.ioctl(2, termios.TIOCSTI, "\n"), expected)
            self.assert_errno(probe.ioctl(2, termios.TIOCSTI | 1 << 32, "\n"), expected)
            self.assertEqual(bool(select.select([terminal], [], [], 0.1)[0]), expected == "ok")


@native
@sampled
@one_cpu
@each_kernel
class IpcTest(EnforcementTest):
    @sees_outside
    def test_system_v(self):
        makers = {"shm": lambda p, key: p.shmget(key, 4096, IPC_CREAT | 0o600),
                  "sem": lambda p, key: p.semget(key, 1, IPC_CREAT | 0o600),
                  "msg": lambda p, key: p.msgget(key, IPC_CREAT | 0o600)}  # fmt: skip
        inside, outside = self.inside(), self.outside()
        ids = {kind: make(outside, 71) for kind, make in makers.items()}
        for _ in range(2):
            self.assert_allowed(inside, {kind: lambda p, make=make: make(p, 72) for kind, make in makers.items()})
        self.assert_refused(inside, {
            **{kind: lambda p, make=make: make(p, 71) for kind, make in makers.items()},
            "attach": lambda p: p.shmat(ids["shm"], 0, 0),
            "send": lambda p: p.msgsnd(ids["msg"], struct.pack("q4s", 1, b"sent"), 4, 0),
            "receive": lambda p: p.msgrcv(ids["msg"], bytes(12), 4, 0, IPC_NOWAIT),
            "post": lambda p: p.semop(ids["sem"], struct.pack("Hhh", 0, 1, 0), 1),
            "remove memory": lambda p: p.shmctl(ids["shm"], IPC_RMID, 0),
            "remove semaphores": lambda p: p.semctl(ids["sem"], 0, IPC_RMID),
            "remove queue": lambda p: p.msgctl(ids["msg"], IPC_RMID, 0),
        })  # fmt: skip
        self.assertGreaterEqual(makers["msg"](inside, 73), 0, "made and never used")
        self.assert_logged(self.end(inside), verdict="deny", op="system", target=f"outside System V IPC object {ids['shm']}")
        self.assert_errno(outside.shmget(72, 4096, 0), "ENOENT")
        self.assert_errno(outside.msgget(73, 0), "ENOENT")

    @sees_outside
    def test_message_queues(self):
        inside, outside = self.inside(), self.outside()
        outside.mq_open("theirs", os.O_CREAT | os.O_RDWR, 0o600, 0)
        self.assert_allowed(inside, {"own": lambda p: p.mq_open("own", os.O_CREAT | os.O_RDWR, 0o600, 0)})
        self.assert_refused(inside, {
            "open": lambda p: p.mq_open("theirs", os.O_RDWR, 0, 0),
            "remove": lambda p: p.mq_unlink("theirs"),
        })  # fmt: skip
        self.assert_logged(self.end(inside), verdict="deny", op="system", target="outside message queue")
        self.assertEqual(os.listdir("/dev/mqueue"), [])

    @guest_only
    @only_if(not IN_CONTAINER, "the container refuses keyrings")
    def test_keyrings(self):
        outside = self.outside()
        key = outside.add_key("user", "token", SECRET, len(SECRET), USER_KEYRING)
        outside.keyctl(5, key, 0x3F3F0000)  # Readable by any of the user's processes.
        self.assert_refused(self.inside(), {
            "read": lambda p: p.keyctl(KEYCTL_READ, key, bytes(64), 64),
            "add": lambda p: p.add_key("user", "new", "x", 1, USER_KEYRING),
        }, "ENOKEY")  # fmt: skip


@one_cpu
@each_kernel
class KernelTest(SettingTest):
    @only_if(not IN_CONTAINER, "the container refuses them")
    def test_interfaces_that_any_user_has_are_closed(self):
        self.set_kernel("kernel/perf_event_paranoid", "1")
        self.set_kernel("kernel/unprivileged_bpf_disabled", "0")
        self.set_kernel("kernel/dmesg_restrict", "0")
        self.addCleanup((limit := Path("/proc/sys/user/max_user_namespaces")).write_text, limit.read_text())
        inside = self.inside()
        limit.write_text("100")
        software_clock = struct.pack("IIQ", 1, 128, 0) + bytes(112)
        self.assert_refused(inside, {"perf": lambda p: p.perf_event_open(software_clock, 0, -1, -1, 0)})
        self.assert_refused(inside, {
            "bpf": lambda p: p.bpf(0, struct.pack("4I", 2, 4, 4, 1), 16),
            "io_uring": lambda p: p.io_uring_setup(4, bytes(120)),
            "kernel log": lambda p: p.syslog(3, bytes(64), 64),
            "user namespace": lambda p: p.unshare(CLONE_NEWUSER),
        }, "EPERM")  # fmt: skip
        result = self.end(inside)
        self.assert_logged(result, op="system", target="user namespace")
        self.assertIn("no flag", result.stderr)

    def test_a_core_dump_reaches_no_handler(self):
        dump = Path("/run/dump")
        self.addCleanup(dump.unlink, missing_ok=True)
        self.set_kernel("kernel/core_pattern", f"|/usr/bin/tee {dump}")
        self.set_kernel("kernel/core_pipe_limit", "1")
        crash = "ulimit -c 0; kill -SEGV $$"
        self.assertEqual(self.run_sandboxed([], crash).returncode, 128 + signal.SIGSEGV)
        self.assertFalse(dump.exists())
        self.run_outside(crash)
        wait_for(dump.exists)


@one_cpu
@each_kernel
class RootTest(SettingTest):
    """The command runs as uid 0, with the widest grant there is."""

    def root_inside(self, flags=("--write", "/")):
        return self.inside([*flags, "-w", self.scratch], user=ROOT, cwd=self.scratch)

    def pin_a_map(self, root):
        """In place of the bpf engine's own pins."""
        pin = self.mount_with(["-t", "bpf", "bpf"], Path("/sys/fs/bpf"), give=False) / "map"
        fd = root.bpf(0, struct.pack("4I", 2, 4, 4, 1), 16)
        self.assertEqual(root.bpf(6, struct.pack("QQ", ARENA + 16, fd) + bytes(pin) + b"\0", 16), 0)
        return pin

    def test_it_cannot_leave_its_cgroup(self):
        def clone_into_root(probe):
            target = probe.open("/sys/fs/cgroup", os.O_PATH)
            return probe.clone3(struct.pack("11Q", CLONE_INTO_CGROUP, 0, 0, 0, signal.SIGCHLD, *[0] * 5, target), 88)

        # The landlock engine makes a cgroup only for limits.
        inside, root = self.root_inside(["--write", "/", "--pids", "50"]), self.outside(user=ROOT)
        own = Path("/sys/fs/cgroup" + Path(f"/proc/{sandboxed_pids()[-1]}/cgroup").read_text().partition("::")[2].strip())
        self.assert_refused(inside, {
            "cgroup.procs": lambda p: p.put("/sys/fs/cgroup/cgroup.procs", "0", os.O_WRONLY),
            "cgroup.threads": lambda p: p.open("/sys/fs/cgroup/cgroup.threads", os.O_WRONLY),
            "cgroup.kill": lambda p: p.open(own / "cgroup.kill", os.O_WRONLY),
            "a new cgroup": lambda p: p.mkdir(own / "child", 0o755),
        }, control=root)  # fmt: skip
        self.assert_refused(inside, {"clone3": clone_into_root}, by_engine(bpf="EPERM", landlock="ENOSYS"), root)
        self.end(inside)
        self.assertFalse(own.exists())

    def test_it_cannot_change_the_kernel(self):
        root = self.outside(user=ROOT)
        pin = self.pin_a_map(root) if ENGINE == "landlock" else None
        inside = self.root_inside()
        pin = pin or next(Path("/sys/fs/bpf/bpfsbx").glob("*/link_connect4"))
        writable = ["/proc/sys/kernel/core_pattern", "/proc/sys/kernel/modprobe", "/proc/sysrq-trigger",
                    "/sys/kernel/mm/ksm/run", "/dev/mem", "/dev/kmsg"]  # fmt: skip
        self.assert_refused(inside, {
            **{path: lambda p, path=path: p.open(path, os.O_WRONLY) for path in writable},
            "a device node": lambda p: p.mknod(self.scratch / "disk", stat.S_IFBLK | 0o600, 0x700),
            "a pin": lambda p: p.rename(pin, f"{pin}2") or p.rename(f"{pin}2", pin),
        }, control=root)  # fmt: skip
        self.assert_errno(inside.unlink(pin), "EACCES")
        name = struct.pack("Q", ARENA + 16) + bytes(8) + bytes(pin) + b"\0"
        self.assert_refused(inside, {
            "a pinned object": lambda p: p.bpf(7, name, 16),
            "a mount namespace": lambda p: p.unshare(CLONE_NEWNS),
            "mount": lambda p: p.mount("none", self.workspace, "tmpfs", 0, 0),
            "umount": lambda p: p.umount2(self.workspace, 0),
            "open_tree": lambda p: p.open_tree(AT_FDCWD, "/etc", 1),
            "fsopen": lambda p: p.fsopen("tmpfs", 0),
            "setns": lambda p: p.setns(p.open("/proc/self/ns/net", os.O_RDONLY), 0),
            "kexec": lambda p: p.kexec_load(0, 0, 0, 0),
            "chroot": lambda p: p.chroot("/etc"),
        }, "EPERM", root)  # fmt: skip
        self.assert_errno(inside.init_module(bytes(64), 64, ""), "EPERM")
        self.assert_errno(root.init_module(bytes(64), 64, ""), "ENOEXEC", "root gets as far as the image")

    def test_a_grant_in_a_private_directory_of_etc_opens_nothing_beside_it(self):
        private = Path("/etc/made-up")
        private.mkdir(0o700)
        self.addCleanup(shutil.rmtree, private)
        for name in ("granted", "beside"):
            (private / name).write_text(SECRET)
        inside = self.root_inside(["--read", private / "granted"])
        self.assertEqual(inside.get(private / "granted"), SECRET)
        self.assert_refused(inside, {"beside": lambda p: p.get(private / "beside")}, control=self.outside(user=ROOT))

    def test_it_cannot_read_the_secrets_in_etc(self):
        paths = ["/etc/shadow"]
        for name, mode in (("ssh/ssh_host_made_up_key", 0o644), ("ssl/private/made-up.key", 0o644), ("made-up.conf", 0o600)):
            paths.append(path := Path("/etc", name))
            path.parent.mkdir(exist_ok=True)
            path.write_text(SECRET)
            path.chmod(mode)
            self.addCleanup(path.unlink)
        inside = self.root_inside([])
        self.assert_allowed(inside, {"passwd": lambda p: p.get("/etc/passwd")})
        self.assert_refused(inside, {
            **{str(path): lambda p, path=path: p.get(path) for path in paths},
            "replace /dev/null": lambda p: p.chmod("/dev/null", 0o666),
            "cron": lambda p: p.put("/etc/made-up.conf"),
        }, control=self.outside(user=ROOT))  # fmt: skip
