"""What a sandbox adds to opening a file six levels below the workspace."""

import json

from rig import DEEP_FILE, IS_6_1, MEASURE, SECRET, WORKSPACE, Rig
from rows import Peers, Row

ADDED_BOUNDS = (0.52 if IS_6_1 else 0.33, 0.3)


def policy_of(rig: Rig, rule_count: int) -> str:
    """Half grants outside the workspace and half restrictions inside it, all on real files."""
    grants = rig.make_files("/srv", rule_count // 2)
    denied = rig.make_files(f"{WORKSPACE}/keys", rule_count // 2 - 1)
    policy = {"version": 1, "files": {"read": grants, "deny": ["**/.env", *denied]}}
    return rig.write(f"/etc/policy-{rule_count}.json", json.dumps(policy))


def before(rig: Rig) -> Peers:
    bare = rig.measure("open", DEEP_FILE)
    landlock = rig.measure("landlock", WORKSPACE, "refused", SECRET, "open", DEEP_FILE)
    return {"bare": bare, "Landlock": landlock.over(bare)}


def measure(rig: Rig, peers: Peers) -> list[Row]:
    dotenv = rig.write(f"{WORKSPACE}/one/two/.env")
    rig.run([MEASURE, "readable", dotenv])
    steps = ["refused", SECRET, "refused", dotenv, "open", DEEP_FILE]
    policies = [("--deny", "**/.env"), ("-p", policy_of(rig, 10)), ("-p", policy_of(rig, 10_000))]
    ours, few, many = (
        rig.measure(*steps, under=rig.sandbox(*flags)).over(peers["bare"]) for flags in policies
    )
    return [
        Row("Added to an open, with **/.env", ours, "Landlock", peers["Landlock"], *ADDED_BOUNDS),
        Row("Added to an open, 10,000 rules", many, "10 rules", few, 1.25, 1.0),
    ]
