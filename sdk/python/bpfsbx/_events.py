"""What the log says, as Python values."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

Event = dict[str, Any]

REFUSED = 125


class SandboxError(Exception):
    """bpfsbx failed or refused. The text is its own message."""


@dataclass(frozen=True)
class Denial:
    op: str
    target: str
    rule: str
    remedy: str | None
    """A flag that would allow it, or words that say what would. None if nothing does."""
    reason: str | None
    comm: str | None
    count: int = 1


@dataclass(frozen=True)
class Question:
    """A connection that waits for an answer."""

    id: int
    op: str
    target: str
    """NAME:PORT"""
    comm: str | None

    @property
    def host(self) -> str:
        return self.target.rpartition(":")[0]

    @property
    def port(self) -> int:
        return int(self.target.rpartition(":")[2])


@dataclass(frozen=True)
class Exit:
    status: int
    reason: Literal["exited", "signal", "timeout", "memory", "killed", "error"]
    denials: list[Denial]
    lost: int
    """Events that did not reach the log. Above 0, `denials` may be incomplete."""


@dataclass(frozen=True)
class Result(Exit):
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool
    """Whether a stream had more than `max_output` bytes. Its start is kept."""

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


def events_in(log: Iterable[bytes]) -> Iterator[Event]:
    # A writer that is killed can leave half a line.
    return (json.loads(line) for line in log if line.endswith(b"\n"))


def question_of(event: Event) -> Question:
    return Question(event["id"], event["op"], event["target"], event.get("comm"))


def exit_of(log: Iterable[bytes], returncode: int) -> Exit:
    """Reads one command's log. A client that was killed has written no `exit` event."""
    end: Event = {"status": 128 - returncode if returncode < 0 else returncode, "reason": "killed"}
    counts: Counter[Denial] = Counter()
    lost = 0
    for event in events_in(log):
        if event["event"] == "exit":
            end = event
        elif event["event"] == "lost":
            lost += event["count"]
        elif event.get("verdict") in ("deny", "would-deny") and not event.get("probe"):
            details = (event.get("remedy"), event.get("reason"), event.get("comm"))
            counts[Denial(event["op"], event["target"], event["rule"], *details)] += event.get("count", 1)
    if end["status"] == REFUSED and end["reason"] in ("error", "killed"):
        raise SandboxError(end.get("error", "bpfsbx refused the command before it could open its log"))
    return Exit(end["status"], end["reason"], [replace(denial, count=n) for denial, n in counts.items()], lost)
