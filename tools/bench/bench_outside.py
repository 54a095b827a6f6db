"""What the rest of the machine pays while a sandbox runs, and while a host scope is in force."""

from collections.abc import Iterator
from contextlib import contextmanager

from rig import AS_DEV, BPFSBX, DEEP_FILE, IS_GUEST, MEASURE, SCOPE, SECRET, Rig
from rows import Peers, Row

OPERATIONS = {"open": ["open", DEEP_FILE], "connect": ["connect"]}


def before(rig: Rig) -> Peers:
    return {name: rig.measure(*steps) for name, steps in OPERATIONS.items()}


@contextmanager
def scope_in_force(rig: Rig) -> Iterator[None]:
    with rig.daemon(SCOPE):
        rig.run([*AS_DEV, MEASURE, "refused", SECRET])
        yield
    rig.run([BPFSBX, "unload", "--force"])


def compare(rig: Rig, bare: Peers, place: str, *targets: float) -> list[Row]:
    return [
        Row(f"{name} {place}", figure, "Nothing loaded", bare[name], target, 1.01)
        for (name, figure), target in zip(before(rig).items(), targets, strict=True)
    ]


def measure(rig: Rig, bare: Peers) -> list[Row]:
    with rig.live_sandbox():
        rows = compare(rig, bare, "outside every sandbox", 1.03, 1.03)
    # A scope would bind the user's processes all over a real machine.
    if IS_GUEST:
        with scope_in_force(rig):
            rows += compare(rig, bare, "outside a host's scope", 1.03, 1.05)
    return rows
