"""The test's side of probe.c: system calls made by a process inside or outside a sandbox."""

import ctypes
import functools
import os
import signal
import socket
import struct
from pathlib import Path

ARENA = 0x60000000
AT_FDCWD = -100
RENAME_EXCHANGE = 2
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR = 0x100, 0x200
# Where `struct stat` has st_mode.
MODE_OFFSET = 24 if os.uname().machine == "x86_64" else 16

# libseccomp may be too old to know these, which are the same on every architecture.
NEWER_NUMBERS = dict(fchmodat2=452, setxattrat=463, removexattrat=466)
# arm64 lacks these calls. Its C library makes the others in their place, and so does a probe.
REPLACEMENTS = {
    "open": lambda *rest: ("openat", AT_FDCWD, *rest),
    "creat": lambda path, mode: ("openat", AT_FDCWD, path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode),
    "mkdir": lambda *rest: ("mkdirat", AT_FDCWD, *rest),
    "mknod": lambda *rest: ("mknodat", AT_FDCWD, *rest),
    "chmod": lambda *rest: ("fchmodat", AT_FDCWD, *rest),
    "chown": lambda *rest: ("fchownat", AT_FDCWD, *rest),
    "lchown": lambda *rest: ("fchownat", AT_FDCWD, *rest, AT_SYMLINK_NOFOLLOW),
    "readlink": lambda *rest: ("readlinkat", AT_FDCWD, *rest),
    "unlink": lambda path: ("unlinkat", AT_FDCWD, path),
    "rmdir": lambda path: ("unlinkat", AT_FDCWD, path, AT_REMOVEDIR),
    "symlink": lambda target, path: ("symlinkat", target, AT_FDCWD, path),
    "link": lambda old, new: ("linkat", AT_FDCWD, old, AT_FDCWD, new),
    "rename": lambda old, new: ("renameat", AT_FDCWD, old, AT_FDCWD, new),
    "dup2": lambda *rest: ("dup3", *rest),
    "fork": lambda: ("clone", signal.SIGCHLD),
    "inotify_init": lambda: ("inotify_init1",),
}


@functools.cache
def number_of(name):
    """None if this architecture has no such call."""
    known_as = "prlimit64" if name == "prlimit" else name
    number = NEWER_NUMBERS.get(name) or ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(known_as.encode())
    return number if number >= 0 else None


def can_call(name):
    return name in REPLACEMENTS or number_of(name) is not None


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
        if not can_call(name):
            raise AttributeError(name)
        return lambda *arguments: self.call(name, *arguments)

    def call(self, name, *arguments):
        if number_of(name) is None:
            name, *arguments = REPLACEMENTS[name](*arguments)
        data, words, spans = b"", [number_of(name)], []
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
