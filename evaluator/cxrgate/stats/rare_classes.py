"""The means over classes whose interval owes most of its width to a class with one or two positives."""

from collections.abc import Mapping, Sequence

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.plurals import counted
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.classification import MEANS
from cxrgate.stats.estimate import Interval
from cxrgate.stats.statistic import Statistic
from cxrgate.store import fetch

_MOST_POSITIVES = 2


def driving_classes(statistic: Statistic, key: MetricKey, intervals: Mapping[MetricKey, Interval]) -> list[str]:
    """The rare classes of a mean, if they make up over half of its classes' squared widths."""
    if key.class_name is not None:
        return []
    own = key._replace(metric=MEANS.get(key.metric, key.metric), part_by=None, part=None)
    keys = [own._replace(class_name=name) for name in statistic.classes_of(key)]
    squares = {each: (found.high - found.low) ** 2 for each in keys if (found := intervals.get(each))}
    rare = [each for each in squares if 0 < _positive_patients(statistic, each) <= _MOST_POSITIVES]
    driven = len(squares) > 1 and sum(squares[each] for each in rare) > sum(squares.values()) / 2
    return [str(each.class_name) for each in rare] if driven else []


def driven_sentence(opening: str, classes: Sequence[str]) -> str:
    have = "which has" if len(classes) == 1 else "which each have"
    return f"{opening} driven by {', '.join(classes)}, {have} only one or two positive patients."


def rare_class_notes(connection: DuckDBPyConnection, run: str) -> list[str]:
    query = """
        SELECT driven_by, list(metric || coalesce(' (' || part || ')', '') ORDER BY part NULLS FIRST, metric) AS means
        FROM stored_intervals WHERE run = ? AND driven_by IS NOT NULL AND subgroup_by IS NULL
        GROUP BY driven_by ORDER BY driven_by"""
    notes = [
        driven_sentence(f"The interval of {', '.join(row['means'])} is", row["driven_by"])
        for row in fetch(connection, query, [run])
    ]
    query = "SELECT DISTINCT subgroup_by, subgroup FROM stored_intervals WHERE run = ? AND driven_by IS NOT NULL"
    if count := sum(row["subgroup"] is not None for row in fetch(connection, query, [run])):
        notes.append(
            f"In {counted(count, 'subgroup')}, a mean's interval is driven by a class with one or two positive "
            "patients; `driven_by` in the view `metrics` names it."
        )
    return notes


def _positive_patients(statistic: Statistic, key: MetricKey) -> int:
    rows = statistic.cases.rows(key.cases)
    positives = next(iter(statistic.strata(key)))
    return len(np.unique(statistic.cases.patients[rows[positives.members[rows] & positives.scored[rows]]]))
