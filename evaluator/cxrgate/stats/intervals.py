"""The intervals that SQL cannot compute in good time, as rows of `stored_intervals`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.stats.cases import KEY_COLUMNS, Cases, CaseValues, ClassColumn, Key
from cxrgate.stats.class_figures import BOOTSTRAPPED, all_keys, class_intervals
from cxrgate.stats.classification import MEANS, PROPORTIONS
from cxrgate.stats.estimate import Interval
from cxrgate.stats.means import Sample, mean_interval
from cxrgate.store import Row

_METHODS = dict.fromkeys((*BOOTSTRAPPED, *MEANS), "bootstrap") | dict.fromkeys(PROPORTIONS, "wilson")


class Results(NamedTuple):
    cases: Cases
    classes: list[ClassColumn]
    values: dict[Key, CaseValues]


def read_results(connection: DuckDBPyConnection, run: str) -> Results:
    """Apart from the resampling, so that the file and DuckDB's memory are free during that."""
    cases = Cases(connection, run)
    return Results(cases, cases.classes(run), cases.values(run, shares=False))


def compute_intervals(results: Results) -> list[Row]:
    """For a run of any task. They depend on its results alone, not on the order or the shards in which those came."""
    cases = results.cases
    rows = class_interval_rows(cases, results.classes)
    for key, figure in results.values.items():
        for (subgroup_by, subgroup), members in cases.subgroups.items():
            if len(scored := members[~np.isnan(figure.values[members])]):
                sample = Sample(figure.values[scored], cases.patients[scored], float(figure.ceilings[scored].max()))
                cell = key._replace(subgroup_by=subgroup_by, subgroup=subgroup)
                rows.append(_row(cell, mean_interval(sample), "wilson" if sample.is_binary else "bootstrap"))
    return rows


def class_interval_rows(cases: Cases, classes: Sequence[ClassColumn]) -> list[Row]:
    intervals = class_intervals(cases, classes, all_keys(cases, classes))
    return [_row(key, interval, _METHODS.get(key.metric, "mover")) for key, interval in intervals.items()]


def _row(key: Key, interval: Interval, method: str) -> Row:
    low, high = (end if math.isfinite(end) else None for end in (interval.low, interval.high))
    return dict(zip(KEY_COLUMNS, key, strict=True)) | {"low": low, "high": high, "method": method}
