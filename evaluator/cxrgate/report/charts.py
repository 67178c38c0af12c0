"""Where things go on a chart. The templates draw them as SVG, in percentages, so that text keeps its size."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cxrgate.minimums import TOO_FEW
from cxrgate.store import Row

_PLOTTED = ("value", "low", "high", "chance")


@dataclass(frozen=True)
class Axis:
    """Turns values into positions between the first tick and the last."""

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
    """An axis with round ticks that spans each row's value, confidence interval and chance level."""
    values = [*including, *(row[key] for row in rows for key in _PLOTTED if row.get(key) is not None)]
    low, high = min(values, default=0.0), max(values, default=1.0)
    if high - low < 1e-9:
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low - 1, high + 1)
    magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if (high - low) / (magnitude * factor) <= 5.001)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([round(place * step, 12) for place in range(first, last + 1)])


def rule_axis(rule: Row) -> Axis:
    """An axis for one acceptance criterion, with the required value in the middle."""
    bar = rule["bar_at"]
    half_width = max((abs(rule[key] - bar) for key in ("value", "low", "high") if rule[key] is not None), default=0)
    half_width = 1.15 * half_width or 1
    return Axis([bar - half_width, bar + half_width])


def log_axis(low: float, high: float) -> Axis:
    """A logarithmic axis from the power of ten below `low` to the one above `high`."""
    last = math.ceil(math.log10(high) - 1e-9)
    first = min(math.floor(math.log10(low) + 1e-9), last - 1)
    return Axis([10.0**power for power in range(first, last + 1)], logarithmic=True)


def column_centre(column: int, columns: int) -> str:
    """The middle of one of several equal columns."""
    return f"{100 * (column + 0.5) / columns:.2f}%"


def group_by(rows: Iterable[Row], column: str) -> dict[str | None, list[Row]]:
    """Groups rows by a column, in their own order. Jinja's filter would sort them, and join `A` with `a`."""
    groups: dict[str | None, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def totals_by(rows: Iterable[Row], column: str, amount: str) -> list[tuple[str, int]]:
    """Sums `amount` for each value of `column`, the largest first. Texts that differed only in an id now match."""
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row[column]] += row[amount]
    return totals.most_common()


def subgroups(rows: Sequence[Row], basis: str) -> list[Row]:
    """The rows of a forest plot of subgroups. Those with too few in the column `basis` are flagged.

    The whole run comes first. An attribute that has only one value is left out, since it would repeat the whole run.
    """
    return [
        row | {"warning_flag": f"too few {basis}" if (row[basis] or 0) < TOO_FEW else None}
        for grouping, members in group_by(rows, "subgroup_by").items()
        if grouping is None or len(members) > 1
        for row in in_natural_order(members)
    ]


def in_natural_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=_natural_order)


def _natural_order(row: Row) -> tuple[bool, str]:
    """Ages such as <18, 18-39 and 100+ in the order of their numbers, and unknown last."""
    name = (row["subgroup"] or "").replace("<", "0<").casefold()
    return name == "unknown", re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(9), name)
