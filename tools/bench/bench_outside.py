"""What the rest of the machine pays while a sandbox runs."""

from rig import DEEP_FILE, Rig
from rows import Row

OPERATIONS = {"open": ["open", DEEP_FILE], "connect": ["connect"]}


def measure(rig: Rig) -> list[Row]:
    bare = {name: rig.measure(*steps) for name, steps in OPERATIONS.items()}
    with rig.live_sandbox():
        loaded = {name: rig.measure(*steps) for name, steps in OPERATIONS.items()}
    return [
        Row(f"{name} outside every sandbox", loaded[name], "Nothing loaded", bare[name], 1.03, 1.01)
        for name in OPERATIONS
    ]
