"""Where things go on a chart. The templates draw them as SVG, in percentages, so that text keeps its size."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cxrgate.store import Row

_PLOTTED = ("value", "low", "high", "chance")
_SHADES = 10
_FEWEST = 10
_PRINTED_CHART = (620, 220)  # pixels; on a desktop it is larger, and less crowded
_BESIDE = ((14, 0), (0, -14), (0, 14), (-14, 0), (11, -12), (-11, 12), (0, -26), (0, 26))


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


def log_axis(low: float, high: float) -> Axis:
    """Powers of ten that take in both ends."""
    last = math.ceil(math.log10(high) - 1e-9)
    first = min(math.floor(math.log10(low) + 1e-9), last - 1)
    return Axis([10.0**power for power in range(first, last + 1)], logarithmic=True)


def slot(place: int, places: int) -> str:
    """The middle of one of several equal columns."""
    return f"{100 * (place + 0.5) / places:.2f}%"


def label_offsets(rows: Sequence[Row], prevalence: Axis, ap: Axis) -> list[tuple[int, int]]:
    """For each class's mark, the nearest place for its number that is clear of the other marks and numbers."""
    width, height = _PRINTED_CHART
    marks = [(width * prevalence.share(row["prevalence"]), -height * ap.share(row["ap"])) for row in rows]
    taken, offsets = list(marks), []
    for x, y in marks:
        clashes = [sum(abs(x + dx - u) < 13 and abs(y + dy - v) < 11 for u, v in taken) for dx, dy in _BESIDE]
        dx, dy = _BESIDE[clashes.index(min(clashes))]
        offsets.append((dx, dy))
        taken.append((x + dx, y + dy))
    return offsets


def shade(share: float) -> int:
    return min(int(share * _SHADES), _SHADES - 1)


def _path(points: Sequence[tuple[float, float]]) -> str:
    """Points in the unit square, as a polyline in a box of 100 by 100."""
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in points)


def roc_path(rows: Sequence[Row]) -> str:
    return _path([(0, 0), *((row["fpr"], row["tpr"]) for row in rows), (1, 1)])


def precision_path(rows: Sequence[Row]) -> str:
    """Steps, as AP sums them: a straight line between two points would promise a precision that no threshold gives."""
    points, reached = [], 0.0
    for row in rows:
        points += [(reached, row["precision"]), (row["recall"], row["precision"])]
        reached = row["recall"]
    return _path(points)


def reliability_path(rows: Sequence[Row]) -> str:
    return _path([(row["mean_score"], row["share_positive"]) for row in rows if row["n"] >= _FEWEST])


def guessing_path(prevalence: Axis, ap: Axis) -> str:
    """AP equal to prevalence, which a logarithmic axis bends."""
    first, last = prevalence.ticks[0], ap.ticks[-1]
    shares = (first * (last / first) ** (step / 60) for step in range(61))
    return _path([(prevalence.share(share), ap.share(share)) for share in shares])


def by(rows: Iterable[Row], column: str) -> dict[str | None, list[Row]]:
    """Groups in the order of the rows. Jinja's own filter sorts them, and takes `A` and `a` for one."""
    groups: dict[str | None, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def tally(rows: Iterable[Row], column: str, amount: str) -> list[tuple[str, int]]:
    """Totals, the largest first. Texts that differed only in an id are one text once it is hidden."""
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row[column]] += row[amount]
    return totals.most_common()


def subgroups(rows: Sequence[Row], basis: str) -> list[Row]:
    """The whole run, then the groups of each grouping that has several, flagged where `basis` counts too few."""
    return [
        row | {"warning_flag": f"too few {basis}" if (row[basis] or 0) < _FEWEST else None}
        for grouping, members in by(rows, "subgroup_by").items()
        if grouping is None or len(members) > 1
        for row in sorted(members, key=_natural_order)
    ]


def weakest_subgroups(rows: Sequence[Row]) -> list[Row]:
    """Each class's lowest subgroup that has enough positives, the furthest below the class's own figure first."""
    weakest = []
    for name, (whole, *groups) in by(rows, "class").items():
        sound = [row for row in groups if row["value"] is not None and row["positives"] >= _FEWEST]
        if name is not None and (smaller := [row for row in sound if row["n"] < whole["n"]]):
            weakest.append(min(smaller, key=lambda row: row["value"]) | {"chance": whole["value"]})
    return sorted(weakest, key=lambda row: row["value"] - row["chance"])


def _natural_order(row: Row) -> tuple[bool, str]:
    """Ages such as <18, 18-39 and 100+ in the order of their numbers, and unknown last."""
    name = (row["subgroup"] or "").replace("<", "0<").casefold()
    return name == "unknown", re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(9), name)
