"""What a scope of containers adds to a container's start, and the memory that it takes."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from bench_load import SETTLE_SECONDS, kibibytes
from rig import BPFSBX, MEASURE, ROOT, SECRET, WORKSPACE, Rig, install
from rows import Figure, Peers, Row, bounded

RUNS = "5"
CROWD = 249
UNBOUND_CROWD = 25
LIMIT_KIB = 1_000_000 // 1024
RUNC, CRUN = "/usr/bin/runc", "/usr/bin/crun"
MATCH = {"container": {"team": "agents"}}
SCOPE = {"name": "pods", "match": MATCH, "mode": "enforce", "workspace": "/workspace"}


def bundle(rig: Rig, command: list[str], has_hook: bool) -> str:
    """The container has the rig's programs, its workspace and its secret."""
    volumes = {"/usr": "/usr", "/home": "/home", "/workspace": WORKSPACE}
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    mounts += [{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}]
    binds = [
        {"destination": inside, "type": "bind", "source": source, "options": ["rbind"]}
        for inside, source in volumes.items()
    ]
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "/run/image"},
        "process": {"args": command, "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "mounts": [*mounts, *binds],
        "linux": {"namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]},
        "annotations": {"team": "agents"},
        "hooks": {"createRuntime": [{"path": BPFSBX, "args": ["bpfsbx", "hook"]}] * has_hook},
    }
    return str(Path(rig.write("/run/bundle/config.json", json.dumps(config))).parent)


def time_run(rig: Rig, runtime: str, has_hook: bool) -> Figure:
    run = [runtime, "run", "--bundle"]
    proof = [MEASURE, "refused" if has_hook else "readable", SECRET]
    rig.run([*run, bundle(rig, proof, has_hook), "timed"])
    return rig.measure("run", RUNS, *run, bundle(rig, ["/usr/bin/true"], has_hook), "timed")


def free_kibibytes() -> int:
    time.sleep(SETTLE_SECONDS)
    Path("/proc/sys/vm/drop_caches").write_text("2")
    time.sleep(SETTLE_SECONDS)
    return kibibytes("/proc/meminfo", "MemFree")


def gather(rig: Rig, count: int, has_hook: bool) -> int:
    """Gives the memory that each container has taken, wherever it is charged."""
    folder = bundle(rig, ["/usr/bin/busybox", "sleep", "100000"], has_hook)
    free = free_kibibytes()
    start = f"{CRUN} run --detach --bundle {folder} c$n </dev/null >/dev/null"
    rig.run(["/usr/bin/busybox", "sh", "-ec", f"for n in $(busybox seq {count}); do {start}; done"])
    return (free - free_kibibytes()) // count


def disperse(rig: Rig) -> None:
    script = f"for name in $({CRUN} list --quiet); do {CRUN} delete --force $name; done"
    rig.run(["/usr/bin/busybox", "sh", "-ec", script])


def before(rig: Rig) -> Peers:
    for runtime in ("/usr/sbin/runc", CRUN):
        install(runtime)
    (ROOT / "run/image").mkdir(exist_ok=True)
    for folder in ("lib", "lib64"):
        (ROOT / "run/image" / folder).symlink_to(f"usr/{folder}")
    peers = {name: time_run(rig, name, False) for name in (RUNC, CRUN)}
    peers["memory"] = Figure.of([gather(rig, UNBOUND_CROWD, False)])
    disperse(rig)
    return peers


def measure(rig: Rig, peers: Peers) -> Iterator[Row]:
    """It leaves its containers and its scope, so it is the last group in its guest."""
    with rig.daemon():
        rig.configure_host(SCOPE)
        rig.run([BPFSBX, "reload"])
        ours = time_run(rig, RUNC, True)
        yield Row("runc run of true, with the hook", ours, "Without", peers[RUNC], 1.1)
        first = time_run(rig, CRUN, True)
        yield Row("crun run of true, with the hook", first, "Without", peers[CRUN])
        added = gather(rig, CROWD, True) - int(peers["memory"].median)
        yield Row("The same as container 250", time_run(rig, CRUN, True), "First", first, 1.3)
        yield bounded("KiB that binding adds to each container", added, LIMIT_KIB, "KiB")
