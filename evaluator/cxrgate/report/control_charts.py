"""The geometry of a control chart, in a box of 100 by 50."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cxrgate.report.charts import axis
from cxrgate.store import Row


@dataclass(frozen=True)
class ControlChart:
    bottom: float
    top: float
    points: list[Row]
    """Each period that has a value, with its `x` and `y`."""
    band: str
    """A path around the values that would raise no alarm."""
    reference: float | None


def control_chart(rows: Sequence[Row]) -> ControlChart:
    """Periods stand at their dates, so that one with no cases leaves a gap."""
    ends = [
        min(max(row[name], 0), 1)
        for row in rows
        for name in ("value", "reference", "low", "high")
        if row[name] is not None
    ]
    ticks = axis([], *ends).ticks
    days = [(row["period_start"] - rows[0]["period_start"]).days for row in rows]
    step = min((later - earlier for earlier, later in pairwise(days)), default=1)
    width = 100 * step / (days[-1] + step)

    def height(value: float) -> float:
        return round(50 * min(max((ticks[-1] - value) / (ticks[-1] - ticks[0]), 0), 1), 2)

    points, band = [], ""
    for row, day in zip(rows, days, strict=True):
        left = width * day / step
        if row["value"] is not None:
            points.append({**row, "x": round(left + width / 2, 2), "y": height(row["value"])})
        if row["alarm"] is not None:
            top, bottom = (
                edge if row[name] is None else height(row[name]) for name, edge in (("high", 0), ("low", 50))
            )
            band += f"M{left:.2f} {top}h{width:.2f}V{bottom}h{-width:.2f}z"
    reference = next((height(row["reference"]) for row in rows if row["reference"] is not None), None)
    return ControlChart(ticks[0], ticks[-1], points, band, reference)
