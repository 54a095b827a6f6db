"""What the rest of the machine pays while a sandbox runs, and while a host scope is in force."""

from collections.abc import Iterator
from contextlib import contextmanager

from rig import AS_DEV, BPFSBX, DEEP_FILE, IS_GUEST, MEASURE, SECRET, WORKSPACE, Rig
from rows import Peers, Row

OPERATIONS = {"open": ["open", DEEP_FILE], "connect": ["connect"]}
SCOPE = {"name": "dev", "match": {"user": "dev"}, "mode": "enforce", "workspace": WORKSPACE}


def before(rig: Rig) -> Peers:
    return {name: rig.measure(*steps) for name, steps in OPERATIONS.items()}


@contextmanager
def scope_in_force(rig: Rig) -> Iterator[None]:
    with rig.daemon():
        rig.configure_host(SCOPE)
        rig.run([BPFSBX, "reload"])
        rig.run([*AS_DEV, MEASURE, "refused", SECRET])
        yield
        # Scopes outlast their daemon.
        rig.configure_host()
        rig.run([BPFSBX, "reload"])


def compare(rig: Rig, bare: Peers, place: str) -> list[Row]:
    return [
        Row(f"{name} {place}", figure, "Nothing loaded", bare[name], 1.03, 1.01)
        for name, figure in before(rig).items()
    ]


def measure(rig: Rig, bare: Peers) -> list[Row]:
    with rig.live_sandbox():
        rows = compare(rig, bare, "outside every sandbox")
    # A scope would bind the user's processes all over a real machine.
    if IS_GUEST:
        with scope_in_force(rig):
            rows += compare(rig, bare, "outside a host's scope")
    return rows
