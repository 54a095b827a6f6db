"""What a run changed, through `bpfsbx diff` and `bpfsbx undo`."""

import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ._events import SandboxError

Paths = Iterable[str | os.PathLike[str]] | None


@dataclass(frozen=True)
class Change:
    path: str
    """Relative to the workspace."""
    change: Literal["added", "modified", "removed"]
    by: Literal["task", "outside", "both", "unknown"]
    runs_outside: str | None
    """Why this would run code when you next work there unconfined."""


@dataclass(frozen=True)
class Left:
    path: str
    why: str


@dataclass(frozen=True)
class Undone:
    restored: int
    left: list[Left]
    name: str | None
    """`bpfsbx undo NAME` brings back what this replaced."""


@dataclass(frozen=True)
class Review:
    executable: str
    name: str
    workspace: str

    def _call(self, words: Sequence[str], paths: Paths) -> Any:
        """Gives None for an empty list of paths, which bpfsbx would take for all of them."""
        if isinstance(paths, str):
            raise TypeError("paths must be in a list")
        chosen = [os.fspath(path) for path in paths or ()]
        if paths is not None and not chosen:
            return None
        line = [self.executable, *words, "--json", self.name, "--", *chosen]
        try:
            done = subprocess.run(line, cwd=self.workspace, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            raise SandboxError(f"cannot run bpfsbx in {self.workspace}: {error.strerror}") from error
        # 1 says that undo left something, which its output lists.
        if done.returncode not in (0, 1):
            raise SandboxError(done.stderr.decode(errors="replace").strip() or f"bpfsbx exited with {done.returncode}")
        return json.loads(done.stdout)

    def diff(self, paths: Paths) -> list[Change]:
        rows = self._call(["diff"], paths) or []
        return [Change(row["path"], row["change"], row["by"], row["runs_outside"]) for row in rows]

    def undo(self, paths: Paths, force: bool, dry_run: bool) -> Undone:
        told = self._call(["undo"] + ["--force"] * force + ["--dry-run"] * dry_run, paths)
        if told is None:
            return Undone(0, [], None)
        return Undone(told["restored"], [Left(row["path"], row["why"]) for row in told["left"]], told.get("name"))
