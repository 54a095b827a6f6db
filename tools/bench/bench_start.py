"""Running `true` in a sandbox, from start to exit."""

from collections.abc import Callable
from pathlib import Path

from rig import AS_DEV, BPFSBX, IS_GUEST, SECRET, WORKSPACE, Rig
from rows import Figure, Peers, Row

RUNS = "9"
TURNS = 1 if IS_GUEST else 9
TRUE = "/usr/bin/true"
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
ROOTS = "/etc/ssl/certs/ca-certificates.crt"
INSPECTED = f"""
version: 1
network: {{allow: [{{host: api.example.test, requests: GET /, credential: api}}]}}
credentials: {{api: {{env: API_KEY, file: {SECRET}, header: x-api-key}}}}
"""
POLICY = f"{WORKSPACE}/inspected.yaml"
HOOKS_BOUNDS, OTHER_BOUNDS, ENTER_BOUNDS = (0.6, 0.4), (1, 0.7), (0.5, 0.3)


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


def through_daemon(rig: Rig, bubblewrap: Figure) -> Row:
    sandbox = [BPFSBX, "exec", "--quiet", "--"]
    with rig.daemon():
        rig.prove([*AS_DEV, *sandbox])
        ours = rig.measure("run", RUNS, *sandbox, TRUE, under=AS_DEV)
    return Row("Warm exec, through the daemon", ours, "bubblewrap", bubblewrap, *HOOKS_BOUNDS)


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
    return [
        *([warm("Warm exec -- true", [], *HOOKS_BOUNDS)] if has_hooks else []),
        warm("Warm exec, a name rule", ["--net", "api.example.test"], *OTHER_BOUNDS),
        warm("Warm exec, an inspected rule", ["-p", POLICY], *OTHER_BOUNDS),
        Row("Warm exec, landlock", peers["landlock"], "bubblewrap", bubblewrap, *OTHER_BOUNDS),
        Row("Warm exec, landlock, inspected", inspected, "bubblewrap", bubblewrap, *OTHER_BOUNDS),
        *([through_daemon(rig, bubblewrap)] if IS_GUEST else []),
        *([Row("Cold exec -- true", cold)] if has_hooks else []),
    ]
