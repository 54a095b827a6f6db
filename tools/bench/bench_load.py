"""Many sandboxes, many runs, many rules, and the memory that they take."""

import json
import platform
import re
import subprocess
import time
from pathlib import Path
from typing import Any

from bench_open import policy_of
from bench_start import TRUE
from rig import AS_DEV, BPFSBX, IS_GUEST, MEASURE, SCOPE, SECRET, STRAIN, Rig
from rows import Figure, Peers, Row, bounded, counted

SANDBOX_MAPS = ("plans", "nodes", "patterns", "prefixes", "net_rules", "owned", "holders")
SETTLE_SECONDS = 3
READINGS = 5  # in a row that must agree
NOISE_KIB = 16
COMPARED = 7
CROWDS = 1 if IS_GUEST else 5  # a real machine's speed drifts while one gathers
WARM_UP_RUNS = 20


def before(rig: Rig) -> Peers:
    return {}


def kibibytes(path: str, *fields: str) -> int:
    values = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(path).read_text()))
    return sum(int(values[field]) for field in fields)


def settled_kernel_kibibytes() -> int:
    """The kernel frees programs and maps in several steps, seconds apart."""
    readings: list[int] = []
    while len(readings) < READINGS or readings[-READINGS] - readings[-1] > NOISE_KIB:
        Path("/proc/sys/vm/drop_caches").write_text("2")
        time.sleep(SETTLE_SECONDS)
        readings.append(kibibytes("/proc/meminfo", "SUnreclaim", "Percpu", "VmallocUsed"))
    return readings[-1]


def bpftool(*words: str) -> Any:
    return json.loads(subprocess.check_output(["bpftool", "--json", *words]))


def census(rig: Rig) -> dict[str, int]:
    time.sleep(SETTLE_SECONDS)
    inside = Path(f"/proc/{rig.keeper.pid}/root")
    counts = {"Directories": len(list(inside.glob("tmp/*")))}
    if rig.settings.engine == "bpf":
        pins = inside / "sys/fs/bpf/bpfsbx"
        maps = [path for name in SANDBOX_MAPS for path in pins.glob(f"*/{name}")]
        if not maps:
            raise SystemExit("bench: no maps are pinned")
        counts["Cgroups"] = len(list(inside.glob("sys/fs/cgroup/bpfsbx*/*/cgroup.procs")))
        counts["Map entries"] = sum(len(bpftool("map", "dump", "pinned", str(m))) for m in maps)
    if IS_GUEST:
        # Elsewhere these move with whatever else the machine is doing.
        counts["Kernel KiB"] = settled_kernel_kibibytes()
        counts["Descriptors"] = int(Path("/proc/sys/fs/file-nr").read_text().split()[0])
    return counts


def leftovers(rig: Rig) -> list[Row]:
    runs = rig.settings.runs
    # The first runs load the programs and fill the kernel's caches.
    rig.run([STRAIN, "repeat", str(WARM_UP_RUNS), *rig.prove(rig.sandbox()), TRUE])
    first = census(rig)
    rig.run([STRAIN, "repeat", str(runs), *rig.sandbox(), TRUE])
    last = census(rig)
    return [
        counted(f"{kind} left by {runs:,} runs", last[kind] - count, None if "KiB" in kind else 0)
        for kind, count in first.items()
    ]


def crowd(rig: Rig) -> Row:
    live = rig.settings.live
    command = [*rig.sandbox(), MEASURE, "refused", SECRET, "wait"]
    first: list[int] = []
    last: list[int] = []
    for _ in range(CROWDS):
        time.sleep(SETTLE_SECONDS)
        starts = [int(n) for n in rig.run([STRAIN, "hold", str(live), *command]).split()]
        first += starts[:COMPARED]
        last += starts[-COMPARED:]
    work = f"The last starts of {live:,} live sandboxes"
    return Row(work, Figure.of(last), "The first", Figure.of(first), 1.5)


def launcher_memory(rig: Rig, *flags: str) -> int:
    with rig.live_sandbox(*flags) as launcher:
        return kibibytes(f"/proc/{launcher}/status", "RssAnon")


def launchers_memory(rig: Rig) -> list[Row]:
    limit = 2_000_000 // 1024
    rig.run([BPFSBX, "unload"])
    launchers: dict[str, list[str]] = {"the first launcher of a boot": [], "a later one": []}
    launchers["one with 10,000 rules"] = ["-p", policy_of(rig, 10_000)]
    return [
        bounded(f"Private KiB of {which}", launcher_memory(rig, *flags), limit, "KiB")
        for which, flags in launchers.items()
    ]


def idle_kibibytes() -> int:
    counters = settled_kernel_kibibytes()
    # A ring's pages are in none of those counters.
    rings: int = sum(each["max_entries"] for each in bpftool("map") if each["type"] == "ringbuf")
    return counters + rings // 1024


def idle_memory(rig: Rig) -> list[Row]:
    """Only for a guest, where nothing else has programs or maps."""
    limit = 16_000_000 // 1024
    rig.run([BPFSBX, "unload"])
    unloaded = settled_kernel_kibibytes()
    rig.prove(rig.sandbox())
    rows = [bounded("Idle KiB, by the kernel's growth", idle_kibibytes() - unloaded, limit, "KiB")]
    # Before 6.4 the kernel reports what a map may grow to, not what it holds.
    if [int(n) for n in re.findall(r"\d+", platform.release())] >= [6, 4]:
        held = sum(each["bytes_memlock"] for kind in ("map", "prog") for each in bpftool(kind))
        rows.append(bounded("Idle KiB, as programs and maps report", held // 1024, limit, "KiB"))
    with rig.daemon(SCOPE):
        rig.run([*AS_DEV, MEASURE, "refused", SECRET])
    rows.append(bounded("Idle KiB with a scope in force", idle_kibibytes() - unloaded, limit, "KiB"))
    rig.run([BPFSBX, "unload", "--force"])
    return rows


def check(rig: Rig) -> Row:
    def time_check(rule_count: int) -> Figure:
        words = [BPFSBX, "check", "--user", "dev", "-p", policy_of(rig, rule_count)]
        silent = ["/usr/bin/busybox", "sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"]
        return rig.measure("run", "3", *silent, *words)

    return Row("check, 10,000 rules", time_check(10_000), "1,000 rules", time_check(1000), 12)


def measure(rig: Rig, peers: Peers) -> list[Row]:
    rows = [*leftovers(rig), crowd(rig), *launchers_memory(rig), check(rig)]
    return [*rows, *idle_memory(rig)] if IS_GUEST else rows
