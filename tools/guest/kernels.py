"""Debian's kernels, fetched once through a private apt state and kept outside the tree."""

import fcntl
import getpass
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

# The cloud kernels would boot sooner, but they lack 9p.
PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
SUITE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
APT_TEMPLATES = Path("/usr/share/python-apt/templates/Debian.info")
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]
KEPT_DRIVERS = {"block", "char", "md", "net", "vhost", "virtio"}


@dataclass(frozen=True)
class Kernel:
    folder: Path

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


def run(*command: str | Path, cwd: Path | None = None) -> bytes:
    environment = dict(os.environ, LC_ALL="C", PATH=os.environ["PATH"] + ":/usr/sbin:/sbin")
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True)
    except FileNotFoundError:
        raise GuestError(f"{command[0]} is missing; run tools/deps vm") from None
    if done.returncode:
        raise GuestError(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def debian_mirrors() -> list[str]:
    """The main and the security archive: the user's, else this machine's, else python-apt's."""
    if chosen := os.environ.get("BPFSBX_DEBIAN_MIRROR"):
        main = chosen.rstrip("/")
        return [main, os.environ.get("BPFSBX_DEBIAN_SECURITY_MIRROR", main + "-security")]
    targets = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)").decode()
    known = dict(line.rsplit(" ", 1) for line in targets.splitlines())
    if "Debian" in known and "Debian-Security" in known:
        return [known["Debian"], known["Debian-Security"]]
    templates = APT_TEMPLATES.read_text() if APT_TEMPLATES.exists() else ""
    if listed := re.search(r"^BaseURI: (\S+/debian)/?$", templates, re.MULTILINE):
        return [listed[1], listed[1] + "-security"]
    raise GuestError("no Debian mirror is known; run tools/deps vm, or set BPFSBX_DEBIAN_MIRROR")


def download(package: str, work: Path) -> Path:
    """Fetch the kernel that a meta-package stands for, leaving the machine's apt state alone."""
    main, security = debian_mirrors()
    options = f"[arch=amd64 signed-by={KEYRING} target=Packages]"
    (work / "sources.list").write_text(
        f"deb {options} {main} {SUITE} main\ndeb {options} {security} {SUITE}-security main\n"
    )
    (work / "lists/partial").mkdir(parents=True)
    settings = [
        f"-oDir::Etc::SourceList={work}/sources.list",
        "-oDir::Etc::SourceParts=/dev/null",
        "-oDir::Etc::PreferencesParts=/dev/null",
        f"-oDir::State::Lists={work}/lists",
        "-oDir::State::Status=/dev/null",
        f"-oDir::Cache={work}",
        "-oAPT::Architecture=amd64",
        f"-oAPT::Sandbox::User={getpass.getuser()}",
        "-oAcquire::Retries=3",
    ]
    # The machine's hooks would act on the machine's own state.
    hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
    (work / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    settings += ["-c", f"{work}/apt.conf"]
    run("apt-get", *settings, "--error-on=any", "update")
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
    kernel.image.write_bytes(elf_inside(next(files.glob("boot/vmlinuz-*")).read_bytes()))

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
    kernel = Kernel(cache_folder() / version)
    with locked(version):
        if not kernel.folder.exists():
            print(f"vm: fetching Debian's Linux {version} into {kernel.folder}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as work:
                fresh = Kernel(Path(work) / "kernel")
                unpack(download(PACKAGES[version], Path(work)), fresh)
                fresh.folder.rename(kernel.folder)
    return kernel
