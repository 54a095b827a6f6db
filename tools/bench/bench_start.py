"""Running `true` in a sandbox, from start to exit."""

from rig import AS_DEV, BPFSBX, IS_GUEST, WORKSPACE, Rig
from rows import Figure, Peers, Row

RUNS = "9"
TURNS = 1 if IS_GUEST else 9  # so that a change in the machine's load touches both alike
TRUE = "/usr/bin/true"
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
INSPECTED = "{version: 1, network: {allow: [{host: api.example.test, requests: GET /}]}}"


def before(rig: Rig) -> Peers:
    rig.run(["/usr/bin/busybox", "touch", "/etc/control"])
    rig.run([*BUBBLEWRAP, "/usr/bin/busybox", "sh", "-c", "! touch /etc/control 2>/dev/null"])
    # This engine is for machines where the hooks are not loaded, so it is timed without them.
    sandboxes = {"bubblewrap": BUBBLEWRAP, "landlock": rig.sandbox(engine="landlock")}
    samples: dict[str, list[int]] = {name: [] for name in sandboxes}
    for _ in range(TURNS):
        for name, sandbox in sandboxes.items():
            proven = sandbox if sandbox is BUBBLEWRAP else rig.prove(sandbox)
            samples[name] += rig.sample("run", RUNS, *proven, TRUE)
    rig.run([BPFSBX, "unload"])
    return {name: Figure.of(times) for name, times in samples.items()}


def through_daemon(rig: Rig, bubblewrap: Figure) -> Row:
    sandbox = [BPFSBX, "exec", "--quiet", "--"]
    with rig.daemon():
        rig.prove([*AS_DEV, *sandbox])
        ours = rig.measure("run", RUNS, *sandbox, TRUE, under=AS_DEV)
    return Row("Warm exec, through the daemon", ours, "bubblewrap", bubblewrap)


def measure(rig: Rig, peers: Peers) -> list[Row]:
    def warm(work: str, flags: list[str], target: float | None, goal: float | None) -> Row:
        ours = rig.measure("run", RUNS, *rig.prove(rig.sandbox(*flags)), TRUE)
        return Row(work, ours, "bubblewrap", peers["bubblewrap"], target, goal)

    # A first run cannot be proved beforehand; the next shows that what it loaded works.
    cold = rig.measure("run", "1", *rig.sandbox(), TRUE)
    inspected = rig.write(f"{WORKSPACE}/inspected.yaml", INSPECTED)
    has_hooks = rig.settings.engine == "bpf"
    name_bounds = (1, 0.7) if has_hooks else (None, None)
    return [
        *([warm("Warm exec -- true", [], 0.6, 0.4)] if has_hooks else []),
        warm("Warm exec, a name rule", ["--net", "api.example.test"], *name_bounds),
        warm("Warm exec, an inspected rule", ["-p", inspected], None, None),
        Row("Warm exec, landlock", peers["landlock"], "bubblewrap", peers["bubblewrap"], 1, 0.7),
        *([through_daemon(rig, peers["bubblewrap"])] if IS_GUEST else []),
        Row("Cold exec -- true", cold),
    ]
