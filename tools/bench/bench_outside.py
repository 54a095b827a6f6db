"""What the rest of the machine pays while a sandbox runs."""

from rig import DEEP_FILE, Rig
from rows import Peers, Row

OPERATIONS = {"open": ["open", DEEP_FILE], "connect": ["connect"]}


def before(rig: Rig) -> Peers:
    return {name: rig.measure(*steps) for name, steps in OPERATIONS.items()}


def measure(rig: Rig, bare: Peers) -> list[Row]:
    with rig.live_sandbox():
        loaded = before(rig)
    return [
        Row(f"{name} outside every sandbox", loaded[name], "Nothing loaded", bare[name], 1.03, 1.01)
        for name in OPERATIONS
    ]
