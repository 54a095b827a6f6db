"""What every act uses: a made-up home, a way to show a command, and a check of the outcome."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

TOKENS = {"NPM_TOKEN": "made-up-npm-token", "GITHUB_TOKEN": "made-up-github-token"}
KEY = "made-up-ssh-key"


class Surprise(Exception):
    """The demo did not go as its story says."""


def expect(holds: bool, claim: str) -> None:
    if not holds:
        raise Surprise(claim)


def heading(text: str) -> None:
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\033[1m{text}\033[0m" if bold else f"\n{text}")


class Stage:
    def __init__(self, folder: Path, bpfsbx: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.key = self.home / ".ssh/id_ed25519"
        self.key.parent.mkdir(parents=True)
        self.key.write_text(KEY)
        # Nothing of the real environment but PATH, so that no real secret is within reach.
        path = f"{bpfsbx.parent}:{os.environ['PATH']}"
        self.environment = {"PATH": path, "HOME": str(self.home), "LANG": "C.UTF-8", **TOKENS}

    def run(self, command: list[str], cwd: Path) -> int:
        print(f"  $ {shlex.join(command)}")
        with subprocess.Popen(
            command,
            cwd=cwd,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in filter(str.strip, process.stdout or []):
                print(f"    {line}", end="")
        return process.returncode


def targets_in(log: Path, verdict: str) -> set[str]:
    events: list[dict[str, Any]] = [json.loads(line) for line in log.read_bytes().splitlines()]
    return {event["target"] for event in events if event.get("verdict") == verdict}
