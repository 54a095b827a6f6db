"""Usage: random_changes.py SEED COUNT TOP [edit]

Makes seeded changes of every kind below TOP, or only the edits of a person, each with its own mark.
A person also moves files and directories, and copies directories.
"""

import contextlib
import mmap
import os
import random
import shutil
import sys

NAMES = ["a", "b", "c.txt", ".hidden", "two words", "new\nline", "-rf", "\udcff\x1b[2J", "x" * 255, "é"]
MODES = [0o644, 0o600, 0o755, 0o700, 0o444, 0o555, 0o000, 0o2775]


def write(chance, path, mode):
    with open(path, mode) as file:
        file.write(chance.randbytes(chance.choice([0, 1, 100, 5000, 70000])))


def change_and_hide(chance, path):
    """The same size and times as before."""
    status = os.stat(path)
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] ^= chance.randrange(1, 256)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def copy_directory(chance, new):
    """As fast as cp -r, so that some files are there before the directory is watched."""
    os.mkdir(new)
    for folder in (new, os.path.join(new, "b")):
        os.makedirs(folder, exist_ok=True)
        for name in ("a", "c.txt", "two words"):
            with open(os.path.join(folder, name), "xb") as file:
                file.write(b"<edit %d>" % chance.getrandbits(48))


def edit(chance, new, old, plain):
    mark = b"<edit %d>" % chance.getrandbits(48)
    kind = chance.random()
    if kind < 0.2:
        if not os.path.lexists(new):
            os.rename(old, new)
    elif kind < 0.35:
        copy_directory(chance, new)
    elif kind < 0.55:
        with open(new, "xb") as file:
            file.write(mark)
    elif os.stat(plain).st_nlink == 1:
        with open(plain, "ab") as file:
            file.write(mark)


def change(chance, top, only_edits):
    folders, files = [top], []
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                (folders if entry.is_dir(follow_symlinks=False) else files).append(entry.path)
    new = os.path.join(chance.choice(folders), chance.choice(NAMES))
    old = chance.choice(folders[1:] + files or [new])
    plain = chance.choice([path for path in files if os.path.isfile(path) and not os.path.islink(path)] or [new + "!"])
    if only_edits:
        edit(chance, new, old, plain)
        return
    chance.choice([
        lambda: write(chance, new, "xb"),
        lambda: write(chance, new, "xb"),
        lambda: write(chance, plain, "ab"),
        lambda: write(chance, plain, "wb"),
        lambda: change_and_hide(chance, plain),
        lambda: os.mkdir(new),
        lambda: os.mkdir(new),
        lambda: os.mkfifo(new),
        lambda: os.symlink(chance.choice(["a", "../absent", "/"]), new),
        lambda: os.link(plain, new),
        lambda: os.rename(old, new),
        lambda: os.unlink(old),
        lambda: chance.random() < 0.3 and os.path.isdir(old) and shutil.rmtree(old),
        lambda: os.path.islink(old) or os.chmod(old, chance.choice(MODES)),
    ])()  # fmt: skip


if __name__ == "__main__":
    seeded = random.Random(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        with contextlib.suppress(OSError, ValueError):
            change(seeded, sys.argv[3], sys.argv[4:] == ["edit"])
