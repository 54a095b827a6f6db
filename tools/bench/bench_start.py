"""Running `true` in a sandbox, from start to exit."""

from rig import BPFSBX, WORKSPACE, Rig
from rows import Peers, Row

RUNS = "9"
TRUE = "/usr/bin/true"
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
INSPECTED = "{version: 1, network: {allow: [{host: api.example.test, requests: GET /}]}}"


def before(rig: Rig) -> Peers:
    rig.run(["/usr/bin/busybox", "touch", "/etc/control"])
    rig.run([*BUBBLEWRAP, "/usr/bin/busybox", "sh", "-c", "! touch /etc/control 2>/dev/null"])
    bubblewrap = rig.measure("run", RUNS, *BUBBLEWRAP, TRUE)
    # This engine is for machines where the hooks are not loaded, so it is timed without them.
    landlock = rig.measure("run", RUNS, *rig.prove(rig.sandbox(engine="landlock")), TRUE)
    rig.run([BPFSBX, "unload"])
    return {"bubblewrap": bubblewrap, "landlock": landlock}


def measure(rig: Rig, peers: Peers) -> list[Row]:
    def warm(work: str, flags: list[str], target: float | None, goal: float | None) -> Row:
        ours = rig.measure("run", RUNS, *rig.prove(rig.sandbox(*flags)), TRUE)
        return Row(work, ours, "bubblewrap", peers["bubblewrap"], target, goal)

    # A first run cannot be proved beforehand; the next shows that what it loaded works.
    cold = rig.measure("run", "1", *rig.sandbox(), TRUE)
    inspected = rig.write(f"{WORKSPACE}/inspected.yaml", INSPECTED)
    has_hooks = rig.settings.engine == "bpf"
    return [
        *([warm("Warm exec -- true", [], 0.6, 0.4)] if has_hooks else []),
        warm("Warm exec, a name rule", ["--net", "api.example.test"], 1, 0.7),
        warm("Warm exec, an inspected rule", ["-p", inspected], None, None),
        Row("Warm exec, landlock", peers["landlock"], "bubblewrap", peers["bubblewrap"], 1, 0.7),
        Row("Cold exec -- true", cold),
    ]
