"""Where things go on a chart. The templates draw them as SVG, in percentages, so that text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cxrgate.store import Row

_PLOTTED = ("value", "low", "high", "chance")
_SHADES = 10


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        return math.log(value / low) / math.log(high / low) if self.logarithmic else (value - low) / (high - low)

    def x(self, value: float) -> str:
        return f"{100 * self.share(value):.2f}%"

    def y(self, value: float) -> str:
        return f"{100 - 100 * self.share(value):.2f}%"


def axis(rows: Iterable[Row], *including: float) -> Axis:
    """Round ticks that take in each row's value, interval and chance."""
    values = [*including, *(row[key] for row in rows for key in _PLOTTED if row.get(key) is not None)]
    low, high = min(values, default=0.0), max(values, default=1.0)
    if high - low < 1e-9:
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low - 1, high + 1)
    magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if (high - low) / (magnitude * factor) <= 5.001)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([round(place * step, 12) for place in range(first, last + 1)])


def rule_axis(rule: Row) -> Axis:
    """A rule has a scale of its own, with its bar in the middle."""
    bar = rule["bar_at"]
    reach = max((abs(rule[key] - bar) for key in ("value", "low", "high") if rule[key] is not None), default=0)
    reach = 1.15 * reach or 1
    return Axis([bar - reach, bar + reach])


def share_axis(shares: Iterable[float]) -> Axis:
    """Powers of ten, from below the smallest share up to 1."""
    smallest = min(math.floor(math.log10(min(shares))), -1)
    return Axis([10.0**power for power in range(smallest, 1)], logarithmic=True)


def shade(share: float) -> int:
    return min(int(share * _SHADES), _SHADES - 1)


def path(points: Sequence[tuple[float, float]]) -> str:
    """Points in the unit square, as a polyline in a box of 100 by 100."""
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in points)


def roc_path(rows: Sequence[Row]) -> str:
    return path([(0, 0), *((row["fpr"], row["tpr"]) for row in rows), (1, 1)])


def precision_path(rows: Sequence[Row]) -> str:
    """Steps, as AP sums them: a straight line between two points would promise a precision that no threshold gives."""
    points, reached = [], 0.0
    for row in rows:
        points += [(reached, row["precision"]), (row["recall"], row["precision"])]
        reached = row["recall"]
    return path(points)


def by(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    """Groups in the order of the rows. Jinja's own filter sorts them, and takes `A` and `a` for one."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups
