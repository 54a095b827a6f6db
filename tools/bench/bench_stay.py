"""A sandbox that stays: one more command, what it holds while idle, and what commands leave."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench_load import SETTLE_SECONDS, WARM_UP_RUNS, census, kibibytes
from bench_start import ENTER_BOUNDS, RUNS, TRUE, take_turns
from rig import AS_DEV, BPFSBX, IS_GUEST, MEASURE, SECRET, STRAIN, Rig
from rows import Figure, Peers, Row, bounded, counted

NAME = "bench"
ENTER = [BPFSBX, "exec", "--in", NAME, "--quiet", "--"]
IDLE_KIB = 3_000_000 // 1024
IDLE_SECONDS = 10


def family_of(launcher: int) -> list[int]:
    found = [launcher]
    for pid in found:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, children.read_text().split())
    return found


def memory_of(family: list[int], field: str) -> int:
    """Root's watchdog shares its launcher's memory, which must count once."""
    spaces = {Path(f"/proc/{pid}/maps").read_text(): pid for pid in family}
    return sum(kibibytes(f"/proc/{pid}/smaps_rollup", field) for pid in spaces.values())


def time_used_by(family: list[int]) -> int:
    threads = [each for pid in family for each in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


@contextmanager
def staying(rig: Rig, caller: list[str], *flags: str) -> Iterator[int]:
    """Gives the launcher's pid."""
    rig.run([*caller, BPFSBX, "start", "--name", NAME, "--quiet", *flags])
    try:
        rig.prove([*caller, *ENTER])
        (row,) = json.loads(rig.run([*caller, BPFSBX, "ps", "--json"]))
        yield row["pid"]
    finally:
        rig.run([*caller, BPFSBX, "kill", NAME])


def idle(launcher: int) -> list[Row]:
    time.sleep(SETTLE_SECONDS)
    family = family_of(launcher)
    first = time_used_by(family)
    time.sleep(IDLE_SECONDS)
    return [
        counted(f"Processor ns in {IDLE_SECONDS} idle seconds", time_used_by(family) - first),
        bounded("Idle KiB, anonymous", memory_of(family, "Anonymous"), IDLE_KIB, "KiB"),
        counted("Idle KiB, with programs and libraries", memory_of(family, "Rss"), None),
    ]


def leftovers(rig: Rig, caller: list[str], launcher: int) -> list[Row]:
    def count_after(runs: int) -> dict[str, int]:
        rig.run([*caller, STRAIN, "repeat", str(runs), *ENTER, MEASURE, "refused", SECRET])
        counts = census(rig)
        family = family_of(launcher)
        counts["Processes"] = len(family)
        counts["Open files"] = sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in family)
        counts["Anonymous KiB"] = memory_of(family, "Anonymous")
        return counts

    runs = rig.settings.runs
    first, last = count_after(WARM_UP_RUNS), count_after(runs)
    return [
        counted(f"{kind} left by {runs:,} commands", last[kind] - n, None if "KiB" in kind else 0)
        for kind, n in first.items()
    ]


def before(rig: Rig) -> Peers:
    """The landlock engine is for machines where the hooks are not loaded."""
    with staying(rig, AS_DEV, "--engine", "landlock"):
        ours, theirs = take_turns(lambda *steps: rig.sample(*steps, under=AS_DEV), ENTER)
    return {"landlock": ours, "bubblewrap": theirs}


def measure(rig: Rig, peers: Peers) -> Iterator[Row]:
    def compared(way: str, ours: Figure) -> Row:
        work = f"exec --in -- true, {way}"
        return Row(work, ours, "bubblewrap", peers["bubblewrap"], *ENTER_BOUNDS)

    yield compared("landlock", peers["landlock"])
    has_hooks = rig.settings.engine == "bpf"
    caller, flags = ([], ["--user", "dev"]) if has_hooks else (AS_DEV, [])
    if has_hooks:
        # The launcher that loads the programs holds more memory than any later one.
        rig.prove(rig.sandbox())
    with staying(rig, caller, "--engine", rig.settings.engine, *flags) as launcher:
        if has_hooks:
            yield compared("bpf", rig.measure("run", RUNS, *ENTER, TRUE))
        yield from idle(launcher)
        yield from leftovers(rig, caller, launcher)
    if IS_GUEST:
        with rig.daemon(), staying(rig, AS_DEV):
            ours = rig.measure("run", RUNS, *ENTER, TRUE, under=AS_DEV)
        yield compared("through the daemon", ours)
