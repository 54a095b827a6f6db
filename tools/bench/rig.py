"""A small machine on tmpfs. In a guest a wait for 9p would make the counting clock jump,
so all that is timed runs in a mount namespace whose root is this."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rows import Figure

ROOT = Path("/run/rig")
MEASURE = "/usr/bin/measure"
STRAIN = "/usr/bin/strain"
BPFSBX = "/usr/bin/bpfsbx"
WORKSPACE = "/home/dev/project"
SECRET = "/home/dev/.ssh/id_ed25519"
DEEP_FILE = f"{WORKSPACE}/one/two/three/four/five/file"
UID = 4000
AS_DEV = ["/usr/bin/setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
SCOPE = {"name": "dev", "match": {"user": "dev"}, "mode": "enforce", "workspace": WORKSPACE}
IS_6_1 = os.uname().release.startswith("6.1.")
IS_GUEST = bool(os.environ.get("BPFSBX_GUEST"))

PIVOT = f"""
    for tree in proc sys dev; do mount --rbind /$tree {ROOT}/$tree; done
    cd {ROOT} && pivot_root . mnt && /usr/bin/busybox umount -l /mnt && exec {MEASURE} wait
"""


@dataclass(frozen=True)
class Settings:
    engine: str
    data: Path
    live: int
    runs: int
    files: int


def install(program: str | Path) -> None:
    shutil.copy(program, ROOT / "usr/bin")
    needs = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", needs):
        copy = (ROOT / library.lstrip("/")).resolve()
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


class Rig:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        ROOT.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "rig", ROOT], check=True)
        self.lay_out()
        keeper = ["unshare", "--mount", "sh", "-ec", PIVOT]
        self.keeper = subprocess.Popen(keeper, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.keeper.stdout or not self.keeper.stdout.readline():
            raise SystemExit("bench: the tmpfs root could not be entered")
        # The control for every `refused` step: with no sandbox, the same user may read it.
        self.run([*AS_DEV, MEASURE, "readable", SECRET])

    def lay_out(self) -> None:
        for folder in ("proc", "sys", "dev", "mnt", "run", "etc", "root", "tmp", "var/tmp"):
            (ROOT / folder).mkdir(parents=True)
        for folder in ("tmp", "var/tmp"):
            (ROOT / folder).chmod(0o1777)
        for folder in ("bin", "sbin", "lib", "lib64"):
            (ROOT / "usr" / folder).mkdir(parents=True)
            (ROOT / folder).symlink_to(f"usr/{folder}")
        build = Path(os.environ["BPFSBX_BUILD"])
        for built in [*build.glob("bpfsbx*"), *build.glob("bench/*")]:
            install(built)
        for name in ("true", "bwrap", "setpriv", "busybox"):
            install(f"/usr/bin/{name}")
        for name in ("ld.so.cache", "hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", ROOT / "etc")
        self.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
        self.write("/etc/passwd", f"root:x:0:0::/root:\ndev:x:{UID}:{UID}::/home/dev:\n")
        self.write("/etc/group", f"root:x:0:\ndev:x:{UID}:\n")
        self.write(SECRET, "made up")
        self.write(DEEP_FILE)

    def sandbox(self, *flags: str, engine: str | None = None) -> list[str]:
        engine = engine or self.settings.engine
        return [BPFSBX, "exec", "--engine", engine, "--user", "dev", "--quiet", *flags, "--"]

    def prove(self, sandbox: list[str]) -> list[str]:
        self.run([*sandbox, MEASURE, "refused", SECRET])
        return sandbox

    def make_files(self, folder: str, count: int) -> list[str]:
        owner = AS_DEV if folder.startswith("/home/dev/") else []
        self.run([*owner, STRAIN, "files", folder, str(count)])
        return [f"{folder}/{n % 100}/{n}" for n in range(count)]

    def write(self, path: str, text: str = "") -> str:
        """What is made in dev's home belongs to dev."""
        file = ROOT / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        for made in (file, *file.parents):
            if made.is_relative_to(ROOT / "home/dev"):
                os.chown(made, UID, UID)
        return path

    def start(self, command: list[str]) -> subprocess.Popen[str]:
        enter = ["/usr/bin/nsenter", f"-t{self.keeper.pid}", "--mount", f"--wdns={WORKSPACE}"]
        return subprocess.Popen(
            [*enter, *command],
            env={"PATH": "/usr/bin", "HOME": "/root"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, command: list[str], status: int = 0) -> str:
        process = self.start(command)
        output, _ = process.communicate()
        if process.returncode != status:
            raise SystemExit(f"bench: status {process.returncode} from {' '.join(command)}")
        return output

    def sample(self, *steps: str, under: list[str] | None = None) -> list[int]:
        """The steps are those of measure.c."""
        return [int(n) for n in self.run([*(under or []), MEASURE, *steps]).split()]

    def measure(self, *steps: str, under: list[str] | None = None) -> Figure:
        return Figure.of(self.sample(*steps, under=under))

    @contextmanager
    def live_sandbox(self, *flags: str) -> Iterator[int]:
        """Gives the launcher's pid."""
        command = [*self.sandbox(*flags), MEASURE, "refused", SECRET, "wait"]
        with self.start(command) as process:
            if not process.stdout or not process.stdout.readline():
                raise SystemExit("bench: the sandbox did not start, or refused nothing")
            yield process.pid

    def configure_host(self, *scopes: object) -> str:
        host = {"version": 1, "log": "/run/host/log", "scopes": scopes}
        return self.write("/etc/host.yaml", json.dumps(host))

    @contextmanager
    def daemon(self, *scopes: object) -> Iterator[None]:
        """The scopes outlast it."""
        socket = ROOT / "run/bpfsbx/daemon.sock"
        socket.unlink(missing_ok=True)
        (ROOT / "var/lib").mkdir(parents=True, exist_ok=True)
        with self.start([BPFSBX, "daemon", "--config", self.configure_host(*scopes)]) as daemon:
            try:
                while daemon.poll() is None and not socket.exists():
                    time.sleep(0.02)
                if daemon.returncode is not None:
                    raise SystemExit("bench: the daemon did not start")
                yield
            finally:
                daemon.terminate()
