"""The test's side of probe.c: system calls made by a process inside or outside a sandbox."""

import os
import socket
import struct
from pathlib import Path

ARENA = 0x60000000
AT_FDCWD = -100
RENAME_EXCHANGE = 2

# x86-64, the only kind of guest.
NUMBERS = dict(
    fstat=5, lseek=8, dup2=33, fchdir=81, creat=85, readlink=89, fchown=93, lchown=94, umask=95, utime=132,
    lsetxattr=189, fsetxattr=190, lgetxattr=192, listxattr=194, lremovexattr=198, fremovexattr=199, utimes=235,
    mkdirat=258, mknodat=259, fchownat=260, futimesat=261, newfstatat=262, unlinkat=263, renameat=264,
    symlinkat=266, fchmodat=268, openat2=437, fchmodat2=452, setxattrat=463, removexattrat=466,
    sched_setparam=142, sched_setscheduler=144, sched_setattr=314, getpriority=140, rt_sigqueueinfo=129, tkill=200,
    tgkill=234, rt_tgsigqueueinfo=297, process_vm_writev=311, getppid=110, setpgid=109, semop=65, socketpair=53, msgrcv=70,
    read=0, write=1, open=2, close=3, ioctl=16, shmget=29, shmat=30, shmctl=31, getpid=39,
    socket=41, connect=42, accept=43, sendto=44, recvfrom=45, sendmsg=46, recvmsg=47, bind=49,
    listen=50, getsockname=51, getpeername=52, setsockopt=54, fork=57, kill=62, semget=64,
    semctl=66, msgget=68, msgsnd=69, msgctl=71, fcntl=72, truncate=76, ftruncate=77, chdir=80,
    rename=82, mkdir=83, rmdir=84, link=86, unlink=87, symlink=88, chmod=90, fchmod=91, chown=92,
    ptrace=101, syslog=103, setresuid=117, mknod=133, setpriority=141, prctl=157, setrlimit=160, chroot=161, mount=165,
    umount2=166, init_module=175, setxattr=188, getxattr=191, removexattr=197,
    sched_setaffinity=203, mq_open=240, mq_unlink=241, kexec_load=246, add_key=248,
    request_key=249, keyctl=250, ioprio_set=251, inotify_init=253, inotify_add_watch=254,
    openat=257, linkat=265, unshare=272, utimensat=280, pipe2=293, perf_event_open=298,
    prlimit=302, name_to_handle_at=303, open_by_handle_at=304, setns=308, process_vm_readv=310,
    renameat2=316, seccomp=317, memfd_create=319, bpf=321, pidfd_send_signal=424, io_uring_setup=425,
    open_tree=428, fsopen=430, pidfd_open=434, clone3=435, pidfd_getfd=438,
)  # fmt: skip


def socket_address(address):
    """(host, port) for TCP and UDP; a path, or a name after a NUL, for a unix socket."""
    if not isinstance(address, tuple):
        return struct.pack("H", socket.AF_UNIX) + os.fsencode(address)
    host, port = address[:2]
    family = family_of(address)
    head = struct.pack("H", family) + struct.pack("!H", port)
    packed = socket.inet_pton(family, host)
    return head + (packed + bytes(8) if family == socket.AF_INET else bytes(4) + packed + bytes(4))


def family_of(address):
    if not isinstance(address, tuple):
        return socket.AF_UNIX
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


class Probe:
    """`probe.mkdir(path, 0o755)` makes that system call, and gives its result or -errno. Text and
    bytes are passed by address; `memory` then holds them as the call left them."""

    def __init__(self, process):
        self.process = process

    def __getattr__(self, name):
        if name not in NUMBERS:
            raise AttributeError(name)
        return lambda *arguments: self.call(name, *arguments)

    def call(self, name, *arguments):
        data, words, spans = b"", [NUMBERS[name]], []
        for argument in arguments:
            if isinstance(argument, (str, Path)):
                argument = os.fsencode(argument) + b"\0"
            if isinstance(argument, bytes):
                spans.append((len(data), len(data) + len(argument)))
                words.append(ARENA + len(data))
                data += argument + bytes(-len(argument) % 8)
            else:
                words.append(int(argument) % 2**64)
        words += [0] * (7 - len(words))
        print(*(f"{word:x}" for word in words), data.hex(), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise EOFError(f"the probe ended: {self.process.stderr.read()}")
        result, _, after = answer.partition(" ")
        self.memory = [bytes.fromhex(after)[start:end] for start, end in spans]
        return int(result)

    def with_open(self, path, flags, action):
        fd = self.open(path, flags, 0o644)
        if fd < 0:
            return fd
        result = action(fd)
        self.close(fd)
        return result

    def receive(self, fd):
        length = self.read(fd, bytes(128), 128)
        return length if length < 0 else self.memory[0][:length].decode(errors="replace")

    def get(self, path):
        """The start of a file as text, or -errno."""
        return self.with_open(path, os.O_RDONLY, self.receive)

    def put(self, path, text="changed", flags=os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
        return self.with_open(path, flags, lambda fd: self.write(fd, text, len(text)))

    def exchange(self, one, other):
        return self.renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE)

    def at_address(self, call, fd, address):
        packed = socket_address(address)
        return self.call(call, fd, packed, len(packed))

    def send_to(self, fd, address, flags=0, text="sent"):
        packed = socket_address(address)
        return self.sendto(fd, text, len(text), flags, packed, len(packed))

    def dial(self, address, kind=socket.SOCK_STREAM, protocol=0):
        """Connects and writes "sent"."""
        fd = self.socket(family_of(address), kind, protocol)
        result = fd if fd < 0 else self.at_address("connect", fd, address)
        result = result if result < 0 else self.write(fd, "sent", 4)
        self.close(fd)
        return result

    def datagram(self, address, kind=socket.SOCK_DGRAM, protocol=0, flags=0):
        """Sends "sent" with no connect."""
        fd = self.socket(family_of(address), kind, protocol)
        result = fd if fd < 0 else self.send_to(fd, address, flags)
        self.close(fd)
        return result

    def serve(self, address, kind=socket.SOCK_STREAM):
        """Gives a bound socket, which listens if it can, and its address."""
        fd = self.socket(family_of(address), kind, 0)
        assert self.at_address("bind", fd, address) == 0
        assert kind == socket.SOCK_DGRAM or self.listen(fd, 8) == 0
        if isinstance(address, tuple):
            self.getsockname(fd, bytes(28), struct.pack("I", 28))
            address = (address[0], struct.unpack("!H", self.memory[0][2:4])[0])
        return fd, address

    def message(self, call, fd, control, address=b""):
        """sendmsg or recvmsg of four bytes, with control data, which ends up in memory[0][80:]."""
        name = ARENA + 80 + len(control) if address else 0
        header = struct.pack("QI4xQQQQi4x", name, len(address), ARENA + 56, 1, ARENA + 80,
                             len(control), 0)  # fmt: skip
        payload = struct.pack("QQ8s", ARENA + 72, 4, b"sent")
        return self.call(call, fd, header + payload + control + address, 0)
