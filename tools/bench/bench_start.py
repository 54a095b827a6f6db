"""Running `true` in a sandbox, from start to exit."""

import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rig import AS_DEV, BPFSBX, IS_6_1, IS_GUEST, MEASURE, SCOPE, SECRET, WORKSPACE, Rig
from rows import Figure, Peers, Row

RUNS = "9"
TURNS = 1 if IS_GUEST else 7
TRUE = "/usr/bin/true"
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
ROOTS = "/etc/ssl/certs/ca-certificates.crt"
INSPECTED = f"""
version: 1
network: {{allow: [{{host: api.example.test, requests: GET /, credential: api}}]}}
credentials: {{api: {{env: API_KEY, file: {SECRET}, header: x-api-key}}}}
"""
POLICY = f"{WORKSPACE}/inspected.yaml"
ROOT_BOUNDS, DAEMON_BOUNDS, OTHER_BOUNDS, ENTER_BOUNDS = (0.48 if IS_6_1 else 0.49, 0.35), (0.8, 0.5), (1, 0.7), (0.5, 0.3)
LOAD_BOUNDS = (2, 1)


def take_turns(sample: Callable[..., list[int]], sandbox: list[str]) -> tuple[Figure, Figure]:
    """Gives ours and bubblewrap's. A change in the machine's load touches both alike."""
    ours: list[int] = []
    theirs: list[int] = []
    for _ in range(TURNS):
        theirs += sample("run", RUNS, *BUBBLEWRAP, TRUE)
        ours += sample("run", RUNS, *sandbox, TRUE)
    return Figure.of(ours), Figure.of(theirs)


def before(rig: Rig) -> Peers:
    rig.run(["/usr/bin/busybox", "touch", "/etc/control"])
    rig.run([*BUBBLEWRAP, "/usr/bin/busybox", "sh", "-c", "! touch /etc/control 2>/dev/null"])
    # This engine is for machines where the hooks are not loaded, so it is timed without them.
    landlock, bubblewrap = take_turns(rig.sample, rig.prove(rig.sandbox(engine="landlock")))
    rig.write(ROOTS, Path(ROOTS).read_text())
    inspecting = rig.prove(rig.sandbox("-p", rig.write(POLICY, INSPECTED), engine="landlock"))
    inspected = rig.measure("run", RUNS, *inspecting, TRUE)
    rig.run([BPFSBX, "unload"])
    return {"landlock": landlock, "inspected": inspected, "bubblewrap": bubblewrap}


def remount_cgroups(options: str) -> None:
    subprocess.run(["mount", "--options-mode=ignore", "-o", options, "/sys/fs/cgroup"], check=True)


def through_daemon(rig: Rig, bubblewrap: Figure) -> list[Row]:
    sandbox = [BPFSBX, "exec", "--engine", "bpf", "--quiet", "--"]
    rows = []
    with rig.daemon():
        rig.prove([*AS_DEV, *sandbox])
        # bpfsbx.service sets this option. A daemon that is started by hand goes without it.
        for where, options in ("the service", "remount,favordynmods"), ("a bare daemon", "remount"):
            remount_cgroups(options)
            ours = rig.measure("run", RUNS, *sandbox, TRUE, under=AS_DEV)
            rows.append(Row(f"Warm exec, through {where}", ours, "bubblewrap", bubblewrap, *DAEMON_BOUNDS))
    return rows


def unload(rig: Rig) -> None:
    """The kernel detaches the programs in the background, and a new load would wait for that."""
    rig.run([BPFSBX, "unload", "--force"])
    while b"lsm" in subprocess.check_output(["bpftool", "prog"]):
        time.sleep(1)


def load_row(work: str, instructions: float) -> Row:
    return Row(work, Figure.of([int(instructions)]), "1 G", Figure.of([10**9]), *LOAD_BOUNDS)


def start_daemon(rig: Rig, work: str, *scopes: object) -> Row:
    began = time.monotonic_ns()
    with rig.daemon(*scopes):
        elapsed = time.monotonic_ns() - began
    rig.run([*AS_DEV, MEASURE, "refused" if scopes else "readable", SECRET])
    return load_row(work, elapsed)


def daemon_starts(rig: Rig) -> Iterator[Row]:
    unload(rig)
    yield start_daemon(rig, "Cold start of the daemon")
    unload(rig)
    yield start_daemon(rig, "The same with a scope", SCOPE)
    unload(rig)
    rig.prove(rig.sandbox())
    yield start_daemon(rig, "The same after an exec", SCOPE)
    unload(rig)


def measure(rig: Rig, peers: Peers) -> list[Row]:
    has_hooks = rig.settings.engine == "bpf"
    bubblewrap = peers["bubblewrap"]

    def warm(work: str, flags: list[str], target: float | None, goal: float | None) -> Row:
        sandbox = rig.prove(rig.sandbox(*flags))
        # Once the hooks are loaded, bubblewrap would pay for them too.
        if has_hooks:
            ours, theirs = rig.measure("run", RUNS, *sandbox, TRUE), bubblewrap
        else:
            ours, theirs = take_turns(rig.sample, sandbox)
        return Row(work, ours, "bubblewrap", theirs, target, goal)

    # A first run cannot be proved beforehand; the next shows that what it loaded works.
    cold = rig.measure("run", "1", *rig.sandbox(), TRUE)
    inspected = peers["inspected"]
    rows = [
        *([warm("Warm exec -- true", [], *ROOT_BOUNDS)] if has_hooks else []),
        warm("Warm exec, a name rule", ["--net", "api.example.test"], *OTHER_BOUNDS),
        warm("Warm exec, an inspected rule", ["-p", POLICY], *OTHER_BOUNDS),
        Row("Warm exec, landlock", peers["landlock"], "bubblewrap", bubblewrap, *OTHER_BOUNDS),
        Row("Warm exec, landlock, inspected", inspected, "bubblewrap", bubblewrap, *OTHER_BOUNDS),
    ]
    if has_hooks:
        rows.append(load_row("Cold exec -- true", cold.median))
    if IS_GUEST:
        rows += [*through_daemon(rig, bubblewrap), *daemon_starts(rig)]
    return rows
