"""Floods of different refusals, and how many of them reach the log."""

import json
import re
from pathlib import Path

from rig import ROOT, STRAIN, Rig
from rows import Figure, Peers, Row, counted

RATE = 100_000
OFFERED = 102_000  # a little more, so that one late wake-up does not read as a miss
UNPACED = 10**9
CLOSED = "/home/dev/closed"


def before(rig: Rig) -> Peers:
    return {}


def flood(rig: Rig, name: str, job: str, count: int, rate: int) -> list[str]:
    return [*rig.sandbox("--log", f"/run/{name}"), STRAIN, job, str(count), str(rate), CLOSED]


def count_lost(name: str, happened: int) -> int:
    log = Path(ROOT, "run", name)
    text = log.read_bytes()
    log.unlink()
    logged = len(re.findall(rb'"verdict": ?"deny"', text))
    lost = int(json.loads(text[text.rindex(b"\n", 0, -1) :])["totals"]["lost"])
    if logged + lost != happened:
        raise SystemExit(f"bench: of {happened} refusals, {logged} are logged and {lost} lost")
    return lost


def measure(rig: Rig, peers: Peers) -> list[Row]:
    rig.make_files(CLOSED, 0)
    rows = []
    for job in ("connect", "create"):
        reached = Figure.of([int(rig.run(flood(rig, job, job, RATE, OFFERED)))])
        work = f"Refusals of {job} a second"
        rows.append(Row(work, reached, "Wanted", Figure.of([RATE]), 1, None, "", True))
        rows.append(counted(f"Lost, of those {RATE:,}", count_lost(job, RATE)))

    with rig.start(flood(rig, "noisy", "connect", RATE, UNPACED)) as noisy:
        rig.run(flood(rig, "quiet", "connect", 1000, 5000))
        noisy.communicate()
    return [
        *rows,
        counted(f"Lost, of {RATE:,} at full speed", count_lost("noisy", RATE), None),
        counted("Lost, of 1,000 in a sandbox beside it", count_lost("quiet", 1000)),
    ]
