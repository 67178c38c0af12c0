"""Keeps a large finished run's rows of its costly views in tables. The views stay their only definition."""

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
        for row in fetch(connection, _LACKING, [run]):
            kept = {
                f"stored_{view}": fetch(connection, f"SELECT * EXCLUDE (run) FROM {view} WHERE run = ?", [run])
                for view in (*find_task(row["task"]).kept_views, *_SHARED_VIEWS)
            }
            journal.write(replace={**kept, "stored_summaries": [{"as_of": row["finished_at"].isoformat()}]})


def summary_tables() -> set[str]:
    views = (view for task in installed_tasks().usable.values() for view in task.kept_views)
    return {f"stored_{view}" for view in (*views, *_SHARED_VIEWS, "summaries")}


def case_flow(connection: DuckDBPyConnection, run: str) -> list[Row]:
    """The view is made of every task's labels, and so cannot itself pass over a summarised run's."""
    source = "case_flow" if fetch(connection, "FROM unsummarised_runs WHERE run = ?", [run]) else "stored_case_flow"
    return fetch(connection, f"FROM {source} WHERE run = ? ORDER BY class", [run])
