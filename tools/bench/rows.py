"""A benchmark's results, and the table of them."""

import statistics
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Figure:
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: list[int]) -> "Figure":
        return cls(statistics.median(samples), min(samples), max(samples))

    def over(self, base: "Figure") -> "Figure":
        """What this adds to `base`."""
        return Figure(self.median - base.median, self.low - base.median, self.high - base.median)

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.median:,.0f}"
        spread = (self.high - self.low) / 2 / abs(self.median or 1)
        return f"{self.median:,.0f} ±{spread:.1%}"


@dataclass(frozen=True)
class Row:
    """`target` and `goal` bound the ratio of ours to the peer's, or with no peer, ours itself."""

    work: str
    ours: Figure
    beside: str = ""
    peer: Figure | None = None
    target: float | None = None
    goal: float | None = None
    unit: str = "ns"
    more_is_better: bool = False

    def cells(self) -> list[str]:
        if not self.peer:
            bounds = [self.judge(self.ours.median, bound) for bound in (self.target, self.goal)]
            return [self.work, str(self.ours), "", "", "", *bounds]
        ratio = self.ours.median / self.peer.median
        bounds = [self.judge(ratio, bound) for bound in (self.target, self.goal)]
        return [self.work, str(self.ours), self.beside, str(self.peer), f"{ratio:.3f}", *bounds]

    def judge(self, ratio: float, bound: float | None) -> str:
        if bound is None:
            return ""
        met = ratio >= bound if self.more_is_better else ratio <= bound
        return f"{bound:g} {'met' if met else 'MISSED'}"


Peers = dict[str, Figure]


def bounded(work: str, value: int, limit: int, unit: str) -> Row:
    return Row(work, Figure.of([value]), "Limit", Figure.of([limit]), target=1, unit=unit)


def counted(work: str, value: int, at_most: int | None = 0) -> Row:
    return Row(work, Figure.of([value]), target=at_most, unit="")


def row_from(fields: dict[str, Any]) -> Row:
    figures = {side: fields[side] and Figure(**fields[side]) for side in ("ours", "peer")}
    return Row(**{**fields, **figures})


def table(rows: list[Row]) -> str:
    lines = [["Work", "Ours", "Beside", "Theirs", "Ratio", "Target", "Goal"]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
