"""Raises an alarm where a change is both beyond chance and large enough to matter, and says when and in whom."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from cxrgate.monitor.changes import Changes
from cxrgate.monitor.cohort import Cohort
from cxrgate.monitor.indicators import Indicator, commonest, indicators
from cxrgate.stats.resampling import Indices
from cxrgate.store import Row

FALSE_ALARMS_A_YEAR = 0.05
FEWEST_PATIENTS = 50
"""A period with fewer is shown, but not tested."""
# A subgroup carries a change when this share of it, at most, is left without that subgroup.
_LEFT_WITHOUT_CARRIER = 1 / 3
_CARRIER_Z = 3.0


def watch(cohort: Cohort, reference: Indices, periods: Mapping[str, Indices], periods_a_year: int) -> list[Row]:
    """Rows of stored_drift. `periods` has each one's rows of the cohort, in order of time."""
    watched = list(indicators(cohort, reference))
    tests = sum(max(len(each.parts), 1) for each in watched) * periods_a_year
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS_A_YEAR / 2 / tests)  # Bonferroni's
    tested = [is_large_enough(cohort, rows) for rows in periods.values()]
    return [row for each in watched for row in _Series(each, cohort, reference, periods).rows(z, tested)]


def is_large_enough(cohort: Cohort, rows: Indices) -> bool:
    return len(np.unique(cohort.patients[rows])) >= FEWEST_PATIENTS


class _Series:
    """One indicator over all the periods."""

    def __init__(
        self, indicator: Indicator, cohort: Cohort, reference: Indices, periods: Mapping[str, Indices]
    ) -> None:
        self._indicator, self._cohort, self._reference = indicator, cohort, reference
        self._names, self._periods = list(periods), list(periods.values())
        self._compare = indicator.against(reference)
        self._changes = [self._compare(rows) for rows in self._periods]

    def rows(self, z: float, tested: Sequence[bool]) -> Iterator[Row]:
        rows, columns = zip(*map(self._row, self._changes, [z] * len(tested), tested), strict=True)
        cause: Row = {}
        for at, row in enumerate(rows):
            if row["alarm"] and not cause:
                last = next((later for later in range(at, len(rows)) if rows[later]["alarm"] is False), len(rows))
                began = self._onset(at, columns[at])
                cause = {
                    "began": self._names[began],
                    **self._carrier(np.concatenate(self._periods[began:last]), columns[at]),
                }
            elif row["alarm"] is False:
                cause = {}
            key = {"period": self._names[at], "class": self._indicator.class_name, "metric": self._indicator.metric}
            yield key | row | (cause if row["alarm"] else {})

    def _row(self, changes: Changes, z: float, tested: bool) -> tuple[Row, int]:
        """Also the column that is nearest to its limit, or furthest past it."""
        falls, rises = (np.fmax(least, z * changes.error) for least in self._indicator.least_changes(changes.reference))
        limits = np.where(changes.difference < 0, falls, rises)
        column = int(np.argmax(np.nan_to_num(abs(changes.difference) / limits)))
        n, value, reference, error = (float(each[column]) for each in changes)
        row: Row = {"n": int(n), "value": value, "reference": reference}
        low, high = reference - falls[column], reference + rises[column]
        if self._indicator.parts:
            detail = f"{self._indicator.parts[column]}: {reference:.0%} to {value:.0%}" if n else None
            row |= {"value": abs(value - reference), "reference": 0.0, "detail": detail}
            low, high = math.nan, limits[column]
        row["alarm"] = None
        if tested and math.isfinite(error):
            row |= {"low": low, "high": high, "alarm": bool(abs(value - reference) > limits[column])}
        return {name: _stored(each) for name, each in row.items()}, column

    def _onset(self, alarm: int, column: int) -> int:
        """The start of the run of periods, up to the alarm, that is furthest from the reference by its own error."""
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = np.nan_to_num(
                [each.difference[column] / each.error[column] for each in self._changes[: alarm + 1]]
            )
        backwards = np.cumsum(scores[::-1] * np.sign(scores[-1])) / np.sqrt(np.arange(1, alarm + 2))
        return alarm - int(np.argmax(backwards))

    def _carrier(self, live: Indices, column: int) -> Row:
        """Of the subgroups without which most of the change is gone, the one that removes the most for its size."""
        if self._indicator.is_mix:
            return {}
        whole = self._compare(live)
        change, found = float(whole.difference[column]), []
        for name, values in self._cohort.groups.items():
            for level in commonest(values[live]):
                inside, was_inside = values[live] == level, values[self._reference] == level
                # Where the mix has moved, leaving out the subgroup that shrank would remove the change too.
                if inside.mean() < was_inside.mean() - 0.1 or not is_large_enough(self._cohort, live[~inside]):
                    continue
                rest = self._indicator.against(self._reference[~was_inside])(live[~inside])
                left, noise = (
                    rest.difference[column],
                    math.sqrt(abs(rest.error[column] ** 2 - whole.error[column] ** 2)),
                )
                if change and left / change <= _LEFT_WITHOUT_CARRIER and abs(change - left) > _CARRIER_Z * noise:
                    found.append(((1 - max(left / change, 0)) / inside.mean(), name, level))
        return dict(zip(("subgroup_by", "subgroup"), max(found)[1:], strict=True)) if found else {}


def _stored(value: object) -> object:
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
