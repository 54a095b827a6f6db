"""An agent's working hour in miniature, without root: 200 commands, each in a sandbox."""

import os
import pwd
import random
import shutil
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import workloads
from bench_rootless import HOME, SECRET, TOP, home_on_disk, run
from hour_ways import BARE, OURS, PACKAGES, PEERS, SRT_DRIVER, WAYS, Runner
from rig import Rig
from rows import Figure, Peers, Row

HOUR = "An agent's hour"
BOUNDS = {"bubblewrap": (1.05, 1), "Codex": (1, 1), "sandbox-runtime": (1, 1)}


def fetch(data: Path) -> None:
    """Before the benchmark loses its network."""
    folder = data / "peers"
    wanted = [f"{name}@{version}" for name, version in PACKAGES.items()]
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        flags = ["--silent", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", "--prefix", folder, *flags, *wanted], check=True)
        stamp.write_text(" ".join(wanted))
    shutil.copy(Path(__file__).with_name(SRT_DRIVER), folder)


@contextmanager
def mounted(source: Path, target: Path) -> Iterator[None]:
    target.mkdir(exist_ok=True)
    subprocess.run(["mount", "--bind", source, target], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", target], check=True)


@contextmanager
def as_user() -> Iterator[None]:
    """setpriv would add its own start to every command. An exec drops the saved ids."""
    user, groups = pwd.getpwnam("nobody"), os.getgroups()
    os.setgroups([])
    os.setresgid(user.pw_gid, user.pw_gid, 0)
    os.setresuid(user.pw_uid, user.pw_uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


def copy_workspaces() -> dict[str, Path]:
    workspaces = {way: HOME / f"project{number}" for number, way in enumerate(WAYS)}
    run(HOME / "full", "git", "repack", "-adq")
    for workspace in workspaces.values():
        run(HOME, "cp", "-a", "full", str(workspace))
        run(workspace, "git", "update-index", "--refresh")
    run(HOME, "sync", "--file-system", ".")
    return workspaces


def prove(runners: dict[str, Runner]) -> None:
    """With no sandbox all three succeed, which is the control."""
    outside = HOME / "outside"
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f": </dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        for way, runner in runners.items():
            reads, _, connects = (
                runner(f"({script}) 2>/dev/null")[0] == 0
                for script in (f"cat {SECRET}", f"touch {outside}", connect)
            )
            did = {"read": reads, "write": outside.exists(), "connect": connects}
            outside.unlink(missing_ok=True)
            if set(did.values()) != {way == BARE}:
                raise SystemExit(f"bench: {way} is not set up as it should be: {did}")


def time_commands(
    runners: dict[str, Runner], commands: list[tuple[str, str]]
) -> dict[str, Counter[str]]:
    """Gives each way's nanoseconds by kind. They take turns, so a drift touches all alike."""
    took: dict[str, Counter[str]] = {way: Counter() for way in runners}
    order = random.Random(0)
    for kind, script in commands:
        results = {}
        for way in order.sample(list(runners), len(runners)):
            start = time.perf_counter_ns()
            results[way] = runners[way](script)
            took[way][kind] += time.perf_counter_ns() - start
        for way, result in results.items():
            if result != (0, results[BARE][1]):
                raise SystemExit(f"bench: with {way}, `{script}` failed or differed: {result}")
    return took


def rows_of(took: dict[str, Counter[str]]) -> Iterator[Row]:
    total = {way: Figure.of([kinds.total()]) for way, kinds in took.items()}
    for way in WAYS:
        yield Row(f"{HOUR}: {way}", total[way], BARE, total[BARE])
    for peer, bounds in BOUNDS.items():
        yield Row(HOUR, total[OURS], peer, total[peer], *bounds)
    for kind in took[OURS]:
        ours, theirs = (Figure.of([took[way][kind]]) for way in (OURS, "bubblewrap"))
        yield Row(f"Of that, {kind}", ours, "bubblewrap", theirs)


def before(_: Rig) -> Peers:
    return {}


def measure(rig: Rig, _: Peers) -> list[Row]:
    """--runs below 200 cuts the hour short."""
    with ExitStack() as stack:
        stack.enter_context(home_on_disk(rig.settings.data, workloads.SMALL))
        stack.enter_context(mounted(rig.settings.data / "peers", PEERS))
        # Codex leaves folders in /tmp.
        (TOP / "tmp").mkdir()
        (TOP / "tmp").chmod(0o1777)
        stack.enter_context(mounted(TOP / "tmp", Path("/tmp")))
        workspaces = copy_workspaces()
        stack.enter_context(as_user())
        runners = {way: stack.enter_context(WAYS[way](workspaces[way])) for way in WAYS}
        prove(runners)
        took = time_commands(runners, workloads.hour()[: rig.settings.runs])
    return list(rows_of(took))
