"""The confidence intervals that SQL cannot compute in good time, as rows of `stored_intervals`."""

import math
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from cxrgate.stats.cases import KEY_COLUMNS, Cases
from cxrgate.stats.mean_statistic import MeanStatistic
from cxrgate.stats.rare_classes import driving_classes
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.statistic import Statistic
from cxrgate.store import Row, fetch


def read_results(connection: DuckDBPyConnection, run: str) -> list[Statistic]:
    """A step apart from the resampling, so that the file is free during that."""
    return RunStatistics(Cases(connection, run), run).all


def cases_without_values(connection: DuckDBPyConnection, run: str, statistics: Iterable[Statistic]) -> list[str]:
    """Completed cases that are in none of the run's means, where it has any."""
    if not any(isinstance(each, MeanStatistic) and each.lacks_cases for each in statistics):
        return []
    query = """
        SELECT case_id FROM stored_results ANTI JOIN (FROM case_values WHERE run = $run) AS valued USING (case_id)
        WHERE run = $run AND completed ORDER BY case_id"""
    return [row["case_id"] for row in fetch(connection, query, {"run": run})]


def compute_intervals(statistics: Iterable[Statistic]) -> list[Row]:
    """They depend on a run's results alone, not on the order or the shards in which those came."""
    rows = []
    for statistic in statistics:
        stored = list(statistic.to_store())
        intervals = {key: interval for key, interval, _ in stored}
        for key, interval, method in stored:
            low, high = (end if math.isfinite(end) else None for end in (interval.low, interval.high))
            row: Row = {"low": low, "high": high, "method": method}
            row["driven_by"] = driving_classes(statistic, key, intervals) or None
            rows.append(dict(zip(KEY_COLUMNS, key, strict=True)) | row)
    return rows
