"""Debian's kernels, fetched once through a private apt state and kept outside the tree."""

import fcntl
import lzma
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import GuestError
from .apt import SUITE, private_state, run

# The cloud kernels would boot sooner, but they lack 9p.
PACKAGES = {
    "6.1": "linux-image-amd64",
    "6.12": "linux-image-6.12-amd64",
    "6.1-arm64": "linux-image-arm64",
    "6.12-arm64": "linux-image-6.12-arm64",
}
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]
KEPT_DRIVERS = {"block", "char", "md", "net", "vhost", "virtio"}


@dataclass(frozen=True)
class Kernel:
    folder: Path
    is_arm64: bool = False

    @property
    def image(self) -> Path:
        return self.folder / "vmlinux"

    @property
    def modules(self) -> Path:
        return self.folder / "lib/modules"

    @property
    def boot_modules(self) -> Path:
        """What the guest needs to reach the host's files, named in loading order."""
        return self.folder / "boot-modules"


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("BPFSBX_VM_CACHE") or Path(base) / "bpfsbx-vm")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def locked(name: str) -> Iterator[None]:
    with open(cache_folder() / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def download(package: str, architecture: str, work: Path) -> Path:
    """Fetch the kernel that a meta-package stands for."""
    settings = private_state(architecture, work)
    depends = run("apt-cache", *settings, "depends", package).decode()
    image = re.search(r"Depends: (linux-image-\S+)", depends)
    if not image:
        raise GuestError(f"Debian's {SUITE} has no kernel behind {package}")
    run("apt-get", *settings, "download", image[1], cwd=work)
    return next(work.glob("*.deb"))


def decompress(data: bytes) -> bytes:
    if data.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor().decompress(data)
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        return subprocess.run(["zstd", "-dc"], input=data, capture_output=True, check=True).stdout
    return data


def elf_inside(image: bytes) -> bytes:
    """QEMU can boot the bare ELF, which spares the guest seconds of emulated unpacking."""
    start = (image[0x1F1] + 1) * 512
    offset, length = struct.unpack_from("<II", image, 0x248)
    return decompress(image[start + offset : start + offset + length - 4])


def unpack(package: Path, kernel: Kernel) -> None:
    files = package.parent / "files"
    run("dpkg-deb", "-x", package, files)
    kernel.modules.parent.mkdir(parents=True)
    next(files.glob("**/lib/modules")).rename(kernel.modules)
    image = next(files.glob("boot/vmlinuz-*")).read_bytes()
    kernel.image.write_bytes(image if kernel.is_arm64 else elf_inside(image))

    release = next(kernel.modules.iterdir())
    drivers = [path for path in release.glob("kernel/drivers/*") if path.name not in KEPT_DRIVERS]
    for unused in [*drivers, *release.glob("kernel/drivers/net/*"), release / "kernel/sound"]:
        if unused.is_dir():
            shutil.rmtree(unused)
    run("depmod", "-b", kernel.folder, release.name)

    plan = run("modprobe", "-d", kernel.folder, "-S", release.name, "-aD", *BOOT_MODULES).decode()
    kernel.boot_modules.mkdir()
    paths = dict.fromkeys(re.findall(r"^insmod (.*\.ko\S*)", plan, re.MULTILINE))
    for order, path in enumerate(map(Path, paths)):
        name = f"{order:02}-{path.name.split('.')[0]}.ko"
        (kernel.boot_modules / name).write_bytes(decompress(path.read_bytes()))


def fetch(version: str) -> Kernel:
    architecture = PACKAGES[version].rpartition("-")[2]
    kernel = Kernel(cache_folder() / version, architecture == "arm64")
    with locked(version):
        if not kernel.folder.exists():
            print(f"vm: fetching Debian's Linux {version} into {kernel.folder}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as work:
                fresh = Kernel(Path(work) / "kernel", kernel.is_arm64)
                unpack(download(PACKAGES[version], architecture, Path(work)), fresh)
                fresh.folder.rename(kernel.folder)
    return kernel
