"""Keeps a large finished run's rows of its costly views in tables. The views stay their only definition."""

import contextlib
from collections.abc import Sequence

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.store import Journal, Row, Store, fetch
from cxrgate.task.registry import find_task, installed_tasks

LEAST_SCORES, _LEAST_LABELLED_CASES = 100_000, 10_000
"""With fewer, the views take less time to compute than to keep."""
_SHARED_VIEWS = ("class_prevalences", "figures_coverage", "figures_declines", "case_flow")
_LACKING = """
    SELECT task, finished_at FROM stored_runs SEMI JOIN unsummarised_runs USING (run)
    WHERE run = ? AND finished_at IS NOT NULL"""


def is_large(connection: DuckDBPyConnection, run: str) -> bool:
    query = "SELECT sum(len(labels)) >= ? OR count(labels) >= ? AS is_large FROM stored_cases WHERE run = ?"
    return bool(fetch(connection, query, [LEAST_SCORES, _LEAST_LABELLED_CASES, run])[0]["is_large"])


def keep_summary(store: Store, journal: Journal, run: str) -> None:
    """For the holder of the run's journal, so that no result can change meanwhile."""
    with store.reading() as connection:
        # These queries fill the memory limit anyway, and giving back each freed megabyte would only slow them.
        connection.execute("SET allocator_bulk_deallocation_flush_threshold = '64MB'")
        for row in fetch(connection, _LACKING, [run]):
            kept = _rows_of(connection, run, find_task(row["task"]).kept_views)
            # DuckDB takes a list for one row, and so would build case_flow's join on millions of labels.
            with contextlib.suppress(duckdb.Error):
                connection.execute("SET disabled_optimizers = 'build_side_probe_side'")
            kept |= _rows_of(connection, run, _SHARED_VIEWS)
            journal.write(replace={**kept, "stored_summaries": [{"as_of": row["finished_at"].isoformat()}]})


def _rows_of(connection: DuckDBPyConnection, run: str, views: Sequence[str]) -> dict[str, list[Row]]:
    query = "SELECT * EXCLUDE (run) FROM {} WHERE run = ?"
    return {f"stored_{view}": fetch(connection, query.format(view), [run]) for view in views}


def summary_tables() -> set[str]:
    views = (view for task in installed_tasks().usable.values() for view in task.kept_views)
    return {f"stored_{view}" for view in (*views, *_SHARED_VIEWS, "summaries")}


def case_flow(connection: DuckDBPyConnection, run: str) -> list[Row]:
    """The view is made of every task's labels, and so cannot itself pass over a summarised run's."""
    source = "case_flow" if fetch(connection, "FROM unsummarised_runs WHERE run = ?", [run]) else "stored_case_flow"
    return fetch(connection, f"FROM {source} WHERE run = ? ORDER BY class", [run])
