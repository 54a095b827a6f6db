"""Running `true` in a sandbox, from start to exit."""

from rig import MEASURE, SECRET, Rig, sandbox
from rows import Row

RUNS = "15"
TRUE = "/usr/bin/true"
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()


def measure(rig: Rig) -> list[Row]:
    rig.run(["/usr/bin/busybox", "touch", "/etc/control"])
    rig.run([*BUBBLEWRAP, "/usr/bin/busybox", "sh", "-c", "! touch /etc/control 2>/dev/null"])
    bubblewrap = rig.measure("run", RUNS, *BUBBLEWRAP, TRUE)

    # The first run of a boot cannot be proved beforehand; the next shows that what it loaded works.
    cold = rig.measure("run", "1", *sandbox(), TRUE)
    rig.run([*sandbox(), MEASURE, "refused", SECRET])
    warm = rig.measure("run", RUNS, *sandbox(), TRUE)
    return [
        Row("Warm exec -- true", warm, "bubblewrap", bubblewrap, target=0.6, goal=0.4),
        Row("Cold exec -- true", cold),
    ]
