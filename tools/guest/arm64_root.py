"""An arm64 Debian 12, kept outside the tree. The cross build links against it, and guests run it.

The packages are only unpacked, since their scripts would take too long under emulation.
"""

import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import GuestError
from .apt import private_state, run
from .kernels import cache_folder, locked

PACKAGES = """
    ?essential usr-is-merged busybox-static kmod mawk mount netbase
    libc6-dev libbpf-dev libelf-dev zlib1g-dev libyaml-dev libjansson-dev libcap-dev libseccomp-dev
    libssl-dev libevent-dev libc-ares-dev libnghttp2-dev
    acl attr btrfs-progs ca-certificates crun curl diod e2fsprogs gcc gdb git iproute2 make nodejs
    openssh-client openssh-server openssl procps python3 python3-venv strace sudo wget xfsprogs
""".split()
EMULATOR = "qemu-aarch64"

# What the packages' scripts would have made.
FOLDERS = "mnt opt srv usr/local/bin usr/local/lib usr/local/sbin usr/local/share var/lib/dpkg".split()
LINKS = {
    "etc/mtab": "../proc/self/mounts",
    "usr/bin/awk": "mawk",
    "usr/bin/cc": "gcc",
    "usr/bin/which": "which.debianutils",
    "usr/lib/ssl/cert.pem": "/etc/ssl/certs/ca-certificates.crt",
    "var/run": "../run",
}
COPIES = {
    "etc/group": "usr/share/base-passwd/group.master",
    "etc/nsswitch.conf": "usr/share/libc-bin/nsswitch.conf",
    "etc/profile": "usr/share/base-files/profile",
}
PAM_STACKS = ("account", "auth", "password", "session", "session-noninteractive")


def unpack(packages: list[Path], root: Path) -> None:
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    # `dpkg-deb -x` would replace those links with directories.
    extract = 'dpkg-deb --fsys-tarfile "$1" | tar -xp --keep-directory-symlink -C "$2"'
    with open(root / "var/lib/dpkg/status", "wb") as status:
        for package in packages:
            run("bash", "-o", "pipefail", "-c", extract, "bash", package, root)
            status.write(run("dpkg-deb", "--field", package) + b"Status: install ok installed\n\n")


def keep_libraries_inside(root: Path) -> None:
    """The linker would follow an absolute link to this machine's own files."""
    for link in (root / "usr/lib/aarch64-linux-gnu").iterdir():
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)


def configure(root: Path) -> None:
    (root / "var/run").rmdir()
    for name, target in LINKS.items():
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(target)
    for name, source in COPIES.items():
        shutil.copy(root / source, root / name)
    users = (root / "usr/share/base-passwd/passwd.master").read_text().replace(":*:", ":x:")
    (root / "etc/passwd").write_text(f"{users}sshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n")
    for stack in PAM_STACKS:
        kind = stack.partition("-")[0]
        (root / f"etc/pam.d/common-{stack}").write_text(f"{kind} required pam_unix.so\n")
    authorities = sorted(root.glob("usr/share/ca-certificates/*/*.crt"))
    bundle = b"".join(authority.read_bytes() for authority in authorities)
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(bundle)
    run(EMULATOR, root / "sbin/ldconfig", "-r", root)
    # It spares each guest the compiling, if this machine has the same version of Python.
    library = next(root.glob("usr/lib/python3.*"))
    run(sys.executable, "-m", "compileall", "-q", "-s", root, "-p", "/", library)


def fetch() -> Path:
    digest = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()
    root = cache_folder() / f"arm64-root-{digest[:8]}"
    if not shutil.which(EMULATOR):
        raise GuestError(f"{EMULATOR} is missing; run tools/deps arm64")
    with locked("arm64-root"):
        if not root.exists():
            print(f"vm: fetching Debian 12 for arm64 into {root}", file=sys.stderr)
            os.umask(0o022)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
                work, fresh = Path(folder), Path(folder, "root")
                settings = [*private_state("arm64", work), f"-oDir::Cache::Archives={work}"]
                settings += ["--yes", "--download-only", "--no-install-recommends", "-oDebug::NoLocking=1"]
                run("apt-get", *settings, "install", *PACKAGES)
                unpack(sorted(work.glob("*.deb")), fresh)
                keep_libraries_inside(fresh)
                configure(fresh)
                fresh.rename(root)
    return root
