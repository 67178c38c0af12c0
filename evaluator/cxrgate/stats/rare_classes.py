"""The means over classes whose interval owes most of its width to a class with one or two positives."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from duckdb import DuckDBPyConnection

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


def rare_class_notes(connection: DuckDBPyConnection, run: str, by: Collection[str | None] = (None,)) -> list[str]:
    """On the means of the subgroups of the columns `by`, in which None stands for the whole run."""
    query = """
        FROM stored_intervals WHERE run = ? AND driven_by IS NOT NULL
        ORDER BY driven_by, subgroup_by, subgroup, part NULLS FIRST, metric"""
    means = defaultdict(list)
    for row in fetch(connection, query, [run]):
        if (key := MetricKey.of(row)).subgroup_by in by:
            means[tuple(row["driven_by"])].append(key.metric + f" ({key.group_value})" * bool(key.group_value))
    forms = "The interval of {} is", "The intervals of {} are"
    return [driven_sentence(forms[len(own) > 1].format(", ".join(own)), classes) for classes, own in means.items()]


def _positive_patients(statistic: Statistic, key: MetricKey) -> int:
    rows = statistic.cases.rows(key.cases)
    positives = next(iter(statistic.strata(key)))
    patients = statistic.cases.patients[rows[positives.members[rows] & positives.scored[rows]]]
    return int(np.count_nonzero(np.bincount(patients)))
