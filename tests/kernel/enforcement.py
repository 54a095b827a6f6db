"""Tests of what a sandbox refuses: each refusal has its errno, its effect and its control."""

import contextlib
import ctypes
import errno
import os
import select
import socket
import time
from pathlib import Path

from harness import ENGINE, IN_CONTAINER, IN_GUEST, SandboxTest, helper
from probe import Probe, family_of

REMOTE_NAMESPACE = "remote"
PINS = Path("/sys/fs/bpf/bpfsbx")


def snapshot(top):
    """Everything about a tree that a refused operation must leave alone."""
    found = {}
    for entry in os.scandir(top):
        if entry.name == "logs" or entry.name.startswith("layers-"):
            continue
        status = entry.stat(follow_symlinks=False)
        found[entry.path] = (status.st_mode, status.st_gid, status.st_size, status.st_nlink,
                             status.st_mtime_ns, status.st_ctime_ns)  # fmt: skip
        if entry.is_dir(follow_symlinks=False):
            found.update(snapshot(entry.path))
    return found


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {condition}")
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def sandbox_cgroups():
    return [path for path in Path("/sys/fs/cgroup").glob("bpfsbx-*/*") if path.is_dir()]


def status_of(pid):
    """The fields of /proc/PID/status, or none if it has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        return dict(line.split(":\t", 1) for line in lines if ":\t" in line)
    return {}


def members_of(cgroup):
    """None are left in one that is removed meanwhile."""
    try:
        return [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV):
            return []
        raise


def sandboxed_pids():
    """The living tasks of every sandbox. The landlock engine's are known by their seccomp filter."""
    if ENGINE == "bpf":
        return [pid for group in sandbox_cgroups() for pid in members_of(group)]
    inherited = int(status_of("self")["Seccomp_filters"]) + IN_CONTAINER
    found = {int(pid): status_of(pid) for pid in os.listdir("/proc") if pid.isdigit()}
    return [
        pid for pid, status in found.items()
        if int(status.get("Seccomp_filters", 0)) > inherited and status["State"][0] != "Z" and not status["Name"].startswith("bpfsbx")
    ]  # fmt: skip


def outcome(result):
    return errno.errorcode[-result] if isinstance(result, int) and result < 0 else "ok"


class Collector:
    """A socket outside every sandbox that notices whatever reaches it."""

    def __init__(self, address, kind=socket.SOCK_STREAM, protocol=0):
        self.socket = socket.socket(family_of(address), kind, protocol)
        self.socket.bind(address if isinstance(address, tuple) else os.fsencode(address))
        if isinstance(address, Path):
            address.chmod(0o777)
        self.is_stream = kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        if self.is_stream:
            self.socket.listen()
        self.address = self.socket.getsockname()[:2] if isinstance(address, tuple) else address

    @property
    def port(self):
        return self.address[1]

    def arrived(self, seconds=0):
        if not select.select([self.socket], [], [], seconds)[0]:
            return False
        if self.is_stream:
            self.socket.accept()[0].close()
        else:
            self.socket.recv(2048)
        return True


class EnforcementTest(SandboxTest):
    def inside(self, flags=(), **options):
        probe = Probe(self.start_sandboxed(flags, [helper("probe")], **options))
        probe.getpid()
        return probe

    def outside(self, **options):
        return Probe(self.start_outside([helper("probe")], **options))

    def end(self, probe):
        """Ends a probe, and gives its result with the log."""
        return self.assert_ok(self.finish(probe.process))

    def collector(self, *arguments):
        collector = Collector(*arguments)
        self.addCleanup(collector.socket.close)
        return collector

    def mount_with_xattrs(self, path=None):
        """A tmpfs has user attributes only from Linux 6.6, and ext4 needs a guest."""
        return self.mount("ext4" if IN_GUEST else "tmpfs", path)

    def watched(self):
        return {**snapshot(self.home), **snapshot(self.scratch)}

    def assert_errno(self, result, expected, what=None):
        self.assertEqual(outcome(result), expected, what)

    def assert_allowed(self, inside, actions):
        for name, action in actions.items():
            with self.subTest(name):
                self.assertEqual(outcome(action(inside)), "ok")

    def assert_refused(self, inside, actions, expected="EACCES", control=None, errnos={}):
        """Each action fails inside and changes no file. Then each works outside, in order.
        `errnos` names the actions that fail with another errno than `expected`."""
        self.assertLessEqual(errnos.keys(), actions.keys())
        before = self.watched()
        for name, action in actions.items():
            with self.subTest(name):
                self.assert_errno(action(inside), errnos.get(name, expected))
        self.assertEqual(self.watched(), before)
        self.assert_allowed(control or self.outside(), {f"control: {n}": a for n, a in actions.items()})

    def assert_outcome(self, inside, actions, expected):
        """For what one engine refuses and the other lets through: `expected` is an errno or "ok"."""
        if expected == "ok":
            self.assert_allowed(inside, actions)
        else:
            self.assert_refused(inside, actions, expected)

    def assert_unreachable(self, inside, collector, action, expected="EPERM", control=None):
        """No byte arrives from inside, though it does from outside."""
        self.assert_errno(action(inside), expected)
        self.assertFalse(collector.arrived())
        self.assertEqual(outcome(action(control or self.outside())), "ok")
        self.assertTrue(collector.arrived(10))

    def assert_reachable(self, inside, collector, action):
        self.assertEqual(outcome(action(inside)), "ok")
        self.assertTrue(collector.arrived(10))

    def add_remote_machine(self):
        """A network namespace at 192.0.2.2 and 2001:db8::2. This machine is .1 and ::1."""
        self.addCleanup(self.as_root, f"ip link del near; ip netns del {REMOTE_NAMESPACE}")
        self.as_root(f"""set -e
            ip -batch - <<< "netns add {REMOTE_NAMESPACE}
                link add near type veth peer name far netns {REMOTE_NAMESPACE}
                addr add 192.0.2.1/24 dev near
                addr add 2001:db8::1/64 dev near nodad
                link set near up"
            ip -n {REMOTE_NAMESPACE} -batch - <<< "addr add 192.0.2.2/24 dev far
                addr add 2001:db8::2/64 dev far nodad
                link set far up"
        """)

    def on_remote_machine(self, make):
        """Gives what `make` returns when called there. Sockets stay where they were made."""
        setns = ctypes.CDLL(None).setns
        with open("/proc/self/ns/net") as here, open(f"/run/netns/{REMOTE_NAMESPACE}") as there:
            self.assertEqual(setns(there.fileno(), 0), 0)
            try:
                return make()
            finally:
                self.assertEqual(setns(here.fileno(), 0), 0)
