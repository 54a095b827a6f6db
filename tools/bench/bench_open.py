"""What a sandbox adds to opening a file six levels below the workspace."""

import json

from rig import DEEP_FILE, MEASURE, SECRET, WORKSPACE, Rig, sandbox
from rows import Row


def policy_of(rig: Rig, rule_count: int) -> str:
    """Half grants outside the workspace and half restrictions inside it, all on real files."""
    grants = [rig.write(f"/srv/{n % 100}/{n}") for n in range(rule_count // 2)]
    denied = [rig.write(f"{WORKSPACE}/keys/{n % 100}/{n}") for n in range(rule_count // 2 - 1)]
    policy = {"version": 1, "files": {"read": grants, "deny": ["**/.env", *denied]}}
    return rig.write(f"/etc/policy-{rule_count}.json", json.dumps(policy))


def measure(rig: Rig) -> list[Row]:
    dotenv = rig.write(f"{WORKSPACE}/one/two/.env")
    rig.run([MEASURE, "readable", dotenv])
    bare = rig.measure("open", DEEP_FILE)
    landlock = rig.measure("landlock", WORKSPACE, "refused", SECRET, "open", DEEP_FILE).over(bare)

    steps = ["refused", SECRET, "refused", dotenv, "open", DEEP_FILE]
    ours = rig.measure(*steps, under=sandbox("--deny", "**/.env")).over(bare)
    few = rig.measure(*steps, under=sandbox("-p", policy_of(rig, 10))).over(bare)
    many = rig.measure(*steps, under=sandbox("-p", policy_of(rig, 10_000))).over(bare)
    return [
        Row("Added to an open, with **/.env", ours, "Landlock", landlock, target=0.75, goal=0.5),
        Row("The same with 10,000 rules", many, "10 rules", few, target=1.25, goal=1.0),
    ]
