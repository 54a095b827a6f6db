"""The archive that a guest boots from: busybox, our scripts, the job and the fresh build."""

import os
import shlex
import shutil
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import GuestError
from .kernels import Kernel

SCRIPTS = Path(__file__).resolve().parent
CHECKOUT = SCRIPTS.parent.parent
SYSTEMD = Path("/lib/systemd/systemd")
GUEST_BUILD = "/opt/bpfsbx"
GUEST_PATH = f"{GUEST_BUILD}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Job:
    command: list[str]
    environment: list[str]
    build: Path
    systemd: bool = False
    prepare: str = ""
    root: Path | None = None  # in place of this machine's own


class Archive:
    """The kernel's "newc" cpio format."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.folders = {""}

    def entry(self, name: str, mode: int, content: bytes = b"") -> None:
        raw = os.fsencode(name) + b"\0"
        fields = [len(self.data), mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(raw), 0]
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + raw, content):
            self.data += part + bytes(-len(part) % 4)

    def folder(self, name: str) -> None:
        if name not in self.folders:
            self.folder(os.path.dirname(name))
            self.folders.add(name)
            self.entry(name, stat.S_IFDIR | 0o755)

    def file(self, name: str, content: bytes) -> None:
        self.folder(os.path.dirname(name))
        self.entry(name, stat.S_IFREG | 0o755, content)

    def finish(self) -> bytes:
        self.entry("TRAILER!!!", 0)
        return bytes(self.data)


def toolchains() -> dict[str, Path]:
    """Those installed outside the system's folders, as by nvm or rustup, where a guest's users
    could not reach them."""
    found = {}
    for name in ("node", "go", "rustc"):
        if not (program := shutil.which(name)):
            continue
        prefix = Path(program).resolve().parent.parent
        if name == "rustc":
            asked = subprocess.run([program, "--print", "sysroot"], capture_output=True, text=True)
            prefix = Path(asked.stdout.strip() or "/usr")
        if prefix != Path("/usr") and (prefix / "bin" / name).exists():
            found[name] = prefix
    return found


def programs_in(build: Path) -> list[Path]:
    found = [path for pattern in ("*", "tests/*", "bench/*") for path in build.glob(pattern)]
    return [path for path in found if path.is_file() and os.access(path, os.X_OK)]


def job_script(job: Job, kernel: Kernel, end_mark: str) -> str:
    """Shell text that the guest's scripts read."""
    environment = [f"PATH={GUEST_PATH}", "HOME=/root", "USER=root", "LOGNAME=root", "LANG=C.UTF-8"]
    environment += [f"BPFSBX_BUILD={GUEST_BUILD}", f"BPFSBX={GUEST_BUILD}/bpfsbx", "BPFSBX_GUEST=1"]
    shown = [["show", str(CHECKOUT), str(CHECKOUT)], ["show", str(kernel.modules), "/lib/modules"]]
    if not job.root:
        shown += [["show_toolchain", str(prefix), name] for name, prefix in toolchains().items()]
    with_environment = ["/usr/bin/env", "-i", *environment, *job.environment]
    preparation = ["/bin/sh", "-ec", f"cd {shlex.quote(str(CHECKOUT))}\n{job.prepare}"]
    return "\n".join(
        [
            f"checkout={shlex.quote(str(CHECKOUT))}",
            f"root={shlex.quote(str(job.root or ''))}",
            f"build={GUEST_BUILD}",
            f"end_mark={end_mark}",
            f"systemd={SYSTEMD if job.systemd else ''}",
            "prepare() {",
            shlex.join(["chroot", "/new", *with_environment, *preparation]) if job.prepare else ":",
            "}",
            "show_host_folders() {",
            *map(shlex.join, shown),
            "}",
            "run_command() {",
            shlex.join(["exec", *with_environment, *job.command]),
            "}\n",
        ]
    )


def build(job: Job, kernel: Kernel, end_mark: str) -> bytes:
    busybox = f"{job.root}/bin/busybox" if job.root else shutil.which("busybox")
    if not busybox:
        raise GuestError("busybox is missing; run tools/deps vm")
    if job.systemd and not SYSTEMD.exists():
        raise GuestError(f"{SYSTEMD} is missing; run tools/deps test-full")
    archive = Archive()
    archive.file("init", (SCRIPTS / "init.sh").read_bytes())
    archive.file("vm/busybox", Path(busybox).read_bytes())
    for script in ("run.sh", "systemd.sh"):
        archive.file(f"vm/{script}", (SCRIPTS / script).read_bytes())
    archive.file("vm/job.sh", os.fsencode(job_script(job, kernel, end_mark)))
    for module in kernel.boot_modules.iterdir():
        archive.file(f"modules/{module.name}", module.read_bytes())
    archive.folder("build/tests")
    for program in programs_in(job.build):
        archive.file(f"build/{program.relative_to(job.build)}", program.read_bytes())
    return archive.finish()
