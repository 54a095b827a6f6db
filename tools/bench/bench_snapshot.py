"""--snapshot and diff on a large workspace, beside cp -a and find, as an ordinary user."""

import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import Rig
from rows import Figure, Peers, Row, bounded

# In the benchmark's own /run, since the user may be unable to reach the build folder.
TOP = Path("/run/snapshot")
HOME = TOP / "home"
WORKSPACE = HOME / "project"
STORE = HOME / ".local/state/bpfsbx/snapshots"
BPFSBX = str(TOP / "bin/bpfsbx")
NOBODY = 65534
EXEC = [BPFSBX, "exec", "--engine", "landlock", "--quiet"]
SNAPSHOT = [*EXEC, "--snapshot", "--"]
FIND = ["find", ".", "-size", "+999G"]
FILES_PER_DIRECTORY = 10
# A mean of 10,000 bytes, with a third of them in a few large files.
SIZES = [*[1_000] * 60, *[8_000] * 30, *[40_000] * 9, 340_000]
FIRST_ROUNDS = 3
ROUNDS = 9
MEMORY_KIB = 100_000_000 // 1024
CHANGED_FILES = 100


def run(*command: str) -> tuple[int, int]:
    """Gives the nanoseconds, and the most KiB that a process held, which is at least ours."""
    began = time.monotonic_ns()
    process = subprocess.Popen(
        command,
        cwd=WORKSPACE,
        env={"PATH": "/usr/bin:/bin", "HOME": str(HOME)},
        stdout=subprocess.DEVNULL,
        user=NOBODY,
        group=NOBODY,
        extra_groups=[],
    )
    _, status, usage = os.wait4(process.pid, 0)
    took = time.monotonic_ns() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"bench: {' '.join(command)} gave {process.returncode}")
    return took, usage.ru_maxrss


def write_workspace(files: int) -> None:
    """Half is the project's own, whose directories are watched, and half installed packages."""
    chance = random.Random(1)
    for number in range(files):
        directory = number // FILES_PER_DIRECTORY
        top = "node_modules" if directory % 2 else "src"
        folder = WORKSPACE / top / f"part{directory // 100}" / f"module{directory % 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.js").write_bytes(chance.randbytes(SIZES[number % len(SIZES)]))


@contextmanager
def workspace_on_disk(data: Path, files: int) -> Iterator[None]:
    stored = data / "snapshot"
    shutil.rmtree(stored, ignore_errors=True)
    for folder in (stored / "bin", TOP):
        folder.mkdir(parents=True)
    subprocess.run(["mount", "--bind", stored, TOP], check=True)
    try:
        for program in Path(os.environ["BPFSBX_BUILD"]).glob("bpfsbx*"):
            shutil.copy(program, TOP / "bin")
        write_workspace(files)
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", HOME], check=True)
        yield
    finally:
        subprocess.run(["umount", "--lazy", TOP], check=True)
        shutil.rmtree(stored)


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["sync", "--file-system", TOP], check=True)


def stored_bytes() -> int:
    return sum(path.stat().st_size for path in STORE.rglob("*") if path.is_file())


def prove() -> None:
    victim = next(WORKSPACE.glob("src/*/*/*"))
    content = victim.read_bytes()
    run(*SNAPSHOT, "rm", str(victim))
    run(BPFSBX, "undo")
    if victim.read_bytes() != content:
        raise SystemExit("bench: undo did not bring a file back")


def take_turns(**ways: list[str]) -> dict[str, Figure]:
    rounds = [{name: run(*command)[0] for name, command in ways.items()} for _ in range(ROUNDS)]
    return {name: Figure.of([each[name] for each in rounds]) for name in ways}


def time_first(bare: Figure) -> list[Row]:
    ours, theirs, memory = [], [], []
    for _ in range(FIRST_ROUNDS):
        theirs.append(run("cp", "-a", ".", "../copy")[0])
        clear(STORE)
        took, kibibytes = run(*SNAPSHOT, "true")
        ours.append(took)
        memory.append(kibibytes)
        clear(HOME / "copy")
    return [
        Row("A run's first snapshot", Figure.of(ours).over(bare), "cp -a", Figure.of(theirs), 1.5),
        bounded("KiB of memory for that", max(memory), MEMORY_KIB, "KiB"),
    ]


def time_later() -> list[Row]:
    took = take_turns(find=FIND, bare=[*EXEC, "--", "true"], whole=[*SNAPSHOT, "true"])
    whole = took["whole"].over(took["bare"])
    return [Row("A later run's two scans, start and end", whole, "find", took["find"], 2)]


def time_staying() -> list[Row]:
    starts: dict[bool, list[int]] = {False: [], True: []}
    for has_snapshot in (False, True) * ROUNDS:
        flags = ["--snapshot"] if has_snapshot else []
        starts[has_snapshot].append(run(BPFSBX, "start", *EXEC[2:], "--name", "bench", *flags)[0])
        try:
            if len(starts[True]) == ROUNDS:
                took = take_turns(find=FIND, diff=[BPFSBX, "diff"])
        finally:
            run(BPFSBX, "kill", "bench")
    start = Figure.of(starts[True]).over(Figure.of(starts[False]))
    return [
        Row("A later snapshot, until the sandbox is ready", start, "find", took["find"], 2),
        Row("diff while the sandbox runs", took["diff"], "find", took["find"], 2),
    ]


def time_review() -> list[Row]:
    changed = sorted(WORKSPACE.glob("src/part0/*/*"))[:CHANGED_FILES]
    before = stored_bytes()
    run(*SNAPSHOT, "sh", "-c", 'for name; do echo more >>"$name"; done', "sh", *map(str, changed))
    size = Figure.of([sum(path.stat().st_size for path in changed)])
    growth = Figure.of([stored_bytes() - before])
    took = take_turns(find=FIND, diff=[BPFSBX, "diff"])
    rows = [
        Row(f"Bytes stored for {len(changed)} changed files", growth, "Theirs", size, unit="B"),
        Row("diff after that run", took["diff"], "find", took["find"], 2),
    ]
    steps = [[*SNAPSHOT, "rm", "-r", "src", "node_modules"], [BPFSBX, "diff"]]
    memory = max(run(*step)[1] for step in [*steps, [BPFSBX, "undo", "--force"]])
    return [*rows, bounded("KiB of memory to lose all files, diff and undo", memory, MEMORY_KIB, "KiB")]


def before(_: Rig) -> Peers:
    return {}


def measure(rig: Rig, _: Peers) -> Iterator[Row]:
    with workspace_on_disk(rig.settings.data, rig.settings.files):
        prove()
        yield from time_first(take_turns(bare=[*EXEC, "--", "true"])["bare"])
        yield from time_later()
        yield from time_staying()
        yield from time_review()
