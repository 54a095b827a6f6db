"""Random file calls, valid and not, for two probes that work on twin trees."""

import os
import random
import stat
import struct

from probe import ARENA, AT_FDCWD, can_call

# Stands for the top of the twin in an absolute path.
TOP = "@"
NAMES = ("a", "b", "c", "file", "dir", "link", "shared")
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000
NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT = 1, 2, 4, 8, 16
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
UNKNOWN_FLAG = 1 << 30
BAD_POINTERS = (0, 1, ARENA - 4096, 1 << 63)
CLOSED_FD = 99
OTHER_ID = 7
OPEN_FLAGS = {
    os.O_CREAT: 0.35, os.O_EXCL: 0.15, os.O_TRUNC: 0.2, os.O_APPEND: 0.1, os.O_NOFOLLOW: 0.15, os.O_DIRECTORY: 0.1,
    os.O_CLOEXEC: 0.3, os.O_NONBLOCK: 0.1, os.O_PATH: 0.07, os.O_TMPFILE: 0.07, os.O_NOATIME: 0.03, os.O_SYNC: 0.02,
    os.O_NOCTTY: 0.03, UNKNOWN_FLAG: 0.02,
}  # fmt: skip
# Owner, group and others. As a default ACL it takes the place of the umask.
ACL = struct.pack("I", 2) + b"".join(struct.pack("HHi", *entry, -1) for entry in ((1, 7), (4, 6), (32, 4)))


class RandomCalls(random.Random):
    """The test keeps `entries` and `fds` up to date, so that many calls meet something that exists.
    `is_fifo(directory, path)` keeps an open from waiting for ever."""

    def __init__(self, seed, uid, is_fifo):
        super().__init__(seed)
        self.uid, self.is_fifo = uid, is_fifo
        self.entries, self.fds = [], []
        # No policy lets a name in /proc be changed, so such a call only passes through there.
        self.changes_a_name = False

    def chance(self, share):
        return self.random() < share

    def flags(self, shares):
        result = 0
        for flag, share in shares.items():
            result |= flag if self.chance(share) else 0
        return result

    def pointer(self, value):
        return self.choice(BAD_POINTERS) if self.chance(0.02) else value

    def fd(self):
        return self.choice(self.fds) if self.fds and self.chance(0.93) else self.choice((CLOSED_FD, -1))

    def name(self):
        return self.choice(("n" * 255, "n" * 256, "a b\n\udcff", "a (deleted)")) if self.chance(0.04) else self.choice(NAMES)

    def relative_path(self):
        parts = self.choice(self.entries).split("/") if self.chance(0.75) else []
        if not parts or self.chance(0.3):
            parts.append(self.name())
        if self.chance(0.15):
            parts.insert(self.randint(0, len(parts)), self.choice((".", "..", "./", "dir/..")))
        return "/".join(parts) + (self.choice(("/", "//")) if self.chance(0.1) else "")

    def text_path(self):
        if self.chance(0.03):
            return self.choice(("", ".", "..", "./" * 2046 + "abc", "./" * 2047 + "ab"))
        if self.chance(0.1):
            fd = self.choice([*self.fds, CLOSED_FD])
            start = self.choice(("/proc/self/fd", "/dev/fd", "/proc/thread-self/fd", "/proc/self/fd/../fd"))
            return f"{start}/{fd}" + self.choice(("", "/", f"/{self.name()}")[2 * self.changes_a_name :])
        start = self.choice((TOP, TOP, "/proc/self/cwd", f"/proc/self/root{TOP}")) + "/" if self.chance(0.2) else ""
        return start + self.relative_path()

    def path(self):
        return self.pointer(self.text_path())

    def new_path(self):
        self.changes_a_name = True
        return self.name() + self.choice("xyz") if self.chance(0.4) else self.path()

    def new_at(self):
        self.changes_a_name = True
        return (AT_FDCWD, self.new_path()) if self.chance(0.5) else self.at()

    def at(self):
        if self.chance(0.6):
            return AT_FDCWD, self.path()
        return self.fd(), self.choice(("", self.name(), self.name(), self.path()))

    def at_flags(self, first=AT_SYMLINK_NOFOLLOW):
        return self.flags({first: 0.35, AT_EMPTY_PATH: 0.3, UNKNOWN_FLAG: 0.03})

    def mode(self):
        return self.choice((0o777, 0o777, 0o755, 0o700, 0o766, 0o2775, 0o1777, 0o4755, 0o644, 0o500, 0, 0o170777))

    def open_flags(self, directory, path):
        flags = self.choices((os.O_RDONLY, os.O_WRONLY, os.O_RDWR, 3), (8, 5, 5, 1))[0] | self.flags(OPEN_FLAGS)
        return flags | (os.O_NONBLOCK if self.is_fifo(directory, path) else 0)

    def open_how(self, directory, path):
        resolve = self.flags(dict.fromkeys((NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT), 0.15) | {UNKNOWN_FLAG: 0.02})
        flags = self.open_flags(directory, path) | (os.O_NONBLOCK if resolve & IN_ROOT else 0)
        # A part of the gap file-calls.
        flags &= ~os.O_PATH
        takes_mode = flags & (os.O_CREAT | os.O_TMPFILE & ~os.O_DIRECTORY)
        how = struct.pack("4Q", flags, self.mode() if takes_mode or self.chance(0.03) else 0, resolve, self.chance(0.5))
        return self.pointer(how), self.choice((0, 23, 32, 1 << 20)) if self.chance(0.08) else 24

    def times(self, odd):
        """Two times early in 1970, or NULL. `odd` are the special and the invalid fractions."""
        fractions = [self.choice(odd) if self.chance(0.25) else self.randrange(1000) for _ in range(2)]
        packed = struct.pack("4q", self.randrange(1000), fractions[0], self.randrange(1000), fractions[1])
        return 0 if self.chance(0.2) else self.pointer(packed)

    def owner(self):
        return self.choices((-1, self.uid, OTHER_ID), (4, 4, 1), k=2)

    def xattr_name(self):
        odd = ("", "user.", "user." + "n" * 250, "user." + "n" * 251, "trusted.a", "made-up.a")
        return self.pointer(self.choice(odd) if self.chance(0.15) else self.choice(("user.a", "user.a", "user.b")))

    def xattr(self):
        if self.chance(0.15):
            return self.choice(("system.posix_acl_access", "system.posix_acl_default")), ACL, len(ACL), 0
        size = self.choice((0, 65537, 1 << 40)) if self.chance(0.1) else self.randint(1, 8)
        return self.xattr_name(), self.pointer(self.randbytes(8)), size, self.choice((0, 0, 0, 0, 1, 2, 3, 4))

    def node(self):
        return self.choice((stat.S_IFIFO, stat.S_IFIFO, stat.S_IFREG, 0, stat.S_IFSOCK, stat.S_IFDIR, stat.S_IFLNK)) | 0o666, 0

    def makers(self):
        path, at, fd, mode = self.path, self.at, self.fd, self.mode
        timespecs = lambda: self.times((UTIME_NOW, UTIME_OMIT, UTIME_OMIT, 10**9, -1))
        timevals = lambda: self.times((10**6, -1))
        return {
            "open": lambda: (name := path(), self.open_flags(AT_FDCWD, name), mode()),
            "openat": lambda: (*(place := at()), self.open_flags(*place), mode()),
            "openat2": lambda: (*(place := at()), *self.open_how(*place)),
            "creat": lambda: ("" if self.is_fifo(AT_FDCWD, name := path()) else name, mode()),
            "mkdir": lambda: (path(), mode()),
            "mkdirat": lambda: (*at(), mode()),
            "mknod": lambda: (path(), *self.node()),
            "mknodat": lambda: (*at(), *self.node()),
            "symlink": lambda: (path(), self.new_path()),
            "symlinkat": lambda: (path(), *at()),
            "link": lambda: (path(), self.new_path()),
            "linkat": lambda: (*at(), *self.new_at(), self.at_flags(AT_SYMLINK_FOLLOW)),
            "unlink": lambda: (path(),),
            "rmdir": lambda: (path(),),
            "unlinkat": lambda: (*at(), self.flags({AT_REMOVEDIR: 0.4, UNKNOWN_FLAG: 0.05})),
            "rename": lambda: (path(), path()),
            "renameat": lambda: (*at(), *at()),
            "renameat2": lambda: (*at(), *at(), self.choice((0, 1, 1, 2, 2, 2, 3, 8))),
            "truncate": lambda: (path(), self.choice((0, 3, 100, -1))),
            "chmod": lambda: (path(), mode()),
            "fchmod": lambda: (fd(), mode()),
            "fchmodat": lambda: (*at(), mode()),
            "fchmodat2": lambda: (*at(), mode(), self.at_flags()),
            "chown": lambda: (path(), *self.owner()),
            "lchown": lambda: (path(), *self.owner()),
            "fchown": lambda: (fd(), *self.owner()),
            "fchownat": lambda: (*at(), *self.owner(), self.at_flags()),
            "utime": lambda: (path(), timevals()),
            "utimes": lambda: (path(), timevals()),
            "futimesat": lambda: (*self.choice((at(), (fd(), 0))), timevals()),
            "utimensat": lambda: (*self.choice((at(), at(), (fd(), 0))), timespecs(), self.at_flags()),
            "setxattr": lambda: (path(), *self.xattr()),
            "lsetxattr": lambda: (path(), *self.xattr()),
            "fsetxattr": lambda: (fd(), *self.xattr()),
            "removexattr": lambda: (path(), self.xattr_name()),
            "lremovexattr": lambda: (path(), self.xattr_name()),
            "fremovexattr": lambda: (fd(), self.xattr_name()),
            "getxattr": lambda: (path(), self.xattr_name(), self.pointer(bytes(8)), self.choice((0, 1, 8, 8))),
            "lgetxattr": lambda: (path(), self.xattr_name(), self.pointer(bytes(8)), self.choice((0, 1, 8, 8))),
            "umask": lambda: (self.choice((0, 0o022, 0o027, 0o077, 0o222)),),
        }

    def next_call(self):
        """A call's name and arguments. Opens come most often, since they have the most flags."""
        makers = {name: maker for name, maker in self.makers().items() if can_call(name)}
        name = self.choices(list(makers), [5 if name.startswith("open") else 1 for name in makers])[0]
        self.changes_a_name = name.startswith(("mk", "symlink", "unlink", "rmdir", "rename"))
        return name, makers[name]()
