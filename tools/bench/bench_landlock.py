"""Running `true` on the landlock engine, from start to exit."""

from bench_start import BUBBLEWRAP, RUNS, TRUE
from rig import MEASURE, SECRET, Rig, sandbox
from rows import Row


def measure(rig: Rig) -> list[Row]:
    command = ["landlock" if word == "bpf" else word for word in sandbox()]
    bubblewrap = rig.measure("run", RUNS, *BUBBLEWRAP, TRUE)
    rig.run([*command, MEASURE, "refused", SECRET])
    warm = rig.measure("run", RUNS, *command, TRUE)
    return [Row("Warm exec -- true, landlock", warm, "bubblewrap", bubblewrap, target=1.0, goal=0.7)]
