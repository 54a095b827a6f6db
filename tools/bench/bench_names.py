"""Running `true` in a sandbox whose policy needs the gateway, from start to exit."""

from bench_start import BUBBLEWRAP, RUNS, TRUE
from rig import MEASURE, SECRET, WORKSPACE, Rig, sandbox
from rows import Row

INSPECTED = "{version: 1, network: {allow: [{host: api.example.test, requests: GET /}]}}"


def measure(rig: Rig) -> list[Row]:
    passed = sandbox("--net", "api.example.test")
    inspected = sandbox("-p", rig.write(f"{WORKSPACE}/inspected.yaml", INSPECTED))
    for each in (passed, inspected):
        rig.run([*each, MEASURE, "refused", SECRET])
    commands = (BUBBLEWRAP, passed, inspected)
    peer, with_name, with_ca = (rig.measure("run", RUNS, *each, TRUE) for each in commands)
    return [
        Row("Warm exec -- true, a name rule", with_name, "bubblewrap", peer, target=1, goal=0.7),
        Row("Warm exec -- true, an inspected rule", with_ca, "bubblewrap", peer),
    ]
