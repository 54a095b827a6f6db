"""The landlock engine as an ordinary user meets it: no root, and the machine's own files."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import workloads
from bench_start import BUBBLEWRAP, ENTER_BOUNDS, RUNS, take_turns
from bench_stay import IDLE_KIB, family_of, memory_of
from rig import Rig
from rows import Figure, Peers, Row, bounded

# In the benchmark's own /run, since the user may be unable to reach the build folder.
TOP = Path("/run/rootless")
HOME = TOP / "home"
SECRET = HOME / ".ssh/id_ed25519"
MEASURE = str(TOP / "bin/measure")
ENV = {"PATH": f"{TOP}/bin:/usr/local/bin:/usr/bin:/bin", "HOME": str(HOME), "LANG": "C.UTF-8"}
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
DEFAULT = [str(TOP / "bin/bpfsbx"), "exec", "--quiet", "--"]
STRICT = [*DEFAULT[:-1], "--profile", "strict", "--"]
INSPECTED = {
    "version": 1,
    "network": {"allow": [{"host": "api.example.test", "requests": "GET /", "credential": "api"}]},
    "credentials": {"api": {"env": "API_KEY", "file": str(SECRET), "header": "x-api-key"}},
}
START_BOUNDS = (1, 0.6)
ROUNDS = 5

Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Work:
    name: str
    script: str
    default: Bounds
    brokered: Bounds = (None, None)
    reset: str = ":"


WORK = [
    Work("A C build", "make -s -j2 -C c", (1.05, 1.02), (1.35, 1.15), "rm -f c/user/*/*.o"),
    Work("git status", "git status --short", (1.05, 1.02), (1.3, 1.1)),
    Work("grep -r", "! grep -r absent tree", (1.05, 1.02)),
    Work("npm ci, warm cache", workloads.NPM_CI, (1.25, 1.1), reset="rm -rf js/node_modules"),
    Work("tar x", "tar -xf tree.tar -C out", (2, 1.3), reset="rm -rf out && mkdir out"),
]


def run(workspace: Path, *command: str) -> str:
    return subprocess.check_output([*AS_USER, *command], cwd=workspace, env=ENV, text=True)


def sample(workspace: Path, under: list[str], *steps: str) -> list[int]:
    return [int(n) for n in run(workspace, *under, MEASURE, *steps).split()]


@contextmanager
def home_on_disk(data: Path, size: workloads.Size) -> Iterator[None]:
    """Programs in TOP/bin, and a home with an empty repository and a full one."""
    stored = data / "rootless"
    shutil.rmtree(stored, ignore_errors=True)
    TOP.mkdir(exist_ok=True)
    for folder in (stored / "bin", stored / "home/.ssh", stored / "home/empty"):
        folder.mkdir(parents=True)
    subprocess.run(["mount", "--bind", stored, TOP], check=True)
    try:
        build = Path(os.environ["BPFSBX_BUILD"])
        for program in [*build.glob("bpfsbx*"), build / "bench/measure"]:
            shutil.copy(program, TOP / "bin")
        SECRET.write_text("made up")
        workloads.write_all(HOME / "full", size)
        subprocess.run(["chown", "-R", "nobody:nogroup", HOME], check=True)
        run(HOME / "empty", "git", "init", "--quiet")
        run(HOME / "full", "sh", "-ec", workloads.PREPARE)
        yield
    finally:
        subprocess.run(["umount", "--lazy", TOP], check=True)
        shutil.rmtree(stored)


def prove(workspace: Path) -> None:
    """Each refuses what the user may read, and only the default has a /tmp of its own."""
    sample(workspace, [], "readable", str(SECRET))
    for sandbox in (DEFAULT, STRICT):
        sample(workspace, sandbox, "refused", str(SECRET))
    device = ["stat", "--format=%d", "/tmp"]
    outside = run(workspace, *device)
    default, strict = (run(workspace, *sandbox, *device) for sandbox in (DEFAULT, STRICT))
    if default == outside or strict != outside:
        raise SystemExit("bench: an ordinary user gets no namespaces here, or the modes are wrong")


def time_start(work: str, workspace: Path, sandbox: list[str]) -> Row:
    ours, theirs = take_turns(lambda *steps: sample(workspace, [], *steps), sandbox)
    return Row(f"Start without root, {work}", ours, "bubblewrap", theirs, *START_BOUNDS)


def time_inspected(workspace: Path) -> list[Row]:
    """The second command reads a bundle, and so waits for the CA."""
    policy = TOP / "inspected.yaml"
    policy.write_text(json.dumps(INSPECTED))
    sandbox = [*DEFAULT[:-1], "-p", str(policy), "--"]
    sample(workspace, sandbox, "refused", str(SECRET))
    work = "an inspected rule and a credential"
    unused = time_start(work, workspace, sandbox)
    reader = [*sandbox, "/bin/sh", "-c", ': <"$SSL_CERT_FILE"']
    used = Figure.of(sample(workspace, [], "run", RUNS, *reader))
    return [unused, Row("The same, until the CA is there", used, "bubblewrap", unused.peer)]


def time_enter(workspace: Path) -> list[Row]:
    name = run(workspace, DEFAULT[0], "start", "--quiet").strip()
    try:
        enter = [*DEFAULT[:-1], "--in", name, "--"]
        sample(workspace, enter, "refused", str(SECRET))
        ours, theirs = take_turns(lambda *steps: sample(workspace, [], *steps), enter)
        (row,) = json.loads(run(workspace, DEFAULT[0], "ps", "--json"))
        held = memory_of(family_of(row["pid"]), "Pss")
    finally:
        run(workspace, DEFAULT[0], "kill", name)
    work = f"exec --in without root, {workloads.LARGE.files:,} files"
    return [
        Row(work, ours, "bubblewrap", theirs, *ENTER_BOUNDS),
        bounded("Its idle KiB, with its share of programs and libraries", held, IDLE_KIB, "KiB"),
    ]


def time_work(work: Work, workspace: Path) -> list[Row]:
    """From within each sandbox, so that its start is left out. They take turns."""
    bubblewrap = [*BUBBLEWRAP, "--tmpfs", "/tmp", "--bind", str(HOME), str(HOME)]
    ways: dict[str, list[str]] = {"bare": [], "default": DEFAULT, "brokered": STRICT}
    ways["bubblewrap"] = bubblewrap
    samples: dict[str, list[int]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, under in ways.items():
            run(workspace, "sh", "-ec", f"{work.reset}; sync --file-system .")
            samples[name] += sample(workspace, under, "run", "1", "/bin/sh", "-c", work.script)
    took = {name: Figure.of(each) for name, each in samples.items()}
    beside = ("Unsandboxed", took["bare"])
    return [
        Row(f"{work.name}, default policy", took["default"], *beside, *work.default),
        Row(f"{work.name}, reads through the broker", took["brokered"], *beside, *work.brokered),
        Row(f"{work.name}, in bubblewrap", took["bubblewrap"], *beside),
    ]


def before(_: Rig) -> Peers:
    return {}


def measure(rig: Rig, _: Peers) -> Iterator[Row]:
    empty, full = HOME / "empty", HOME / "full"
    with home_on_disk(rig.settings.data, workloads.LARGE):
        prove(full)
        yield time_start("an empty repository", empty, DEFAULT)
        yield time_start(f"{workloads.LARGE.files:,} files", full, DEFAULT)
        yield time_start(f"{workloads.LARGE.files:,} files, strict", full, STRICT)
        yield from time_inspected(empty)
        yield from time_enter(full)
        for work in WORK:
            yield from time_work(work, full)
