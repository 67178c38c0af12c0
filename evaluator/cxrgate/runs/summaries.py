"""Keeps a large finished run's rows of its costly views in tables. The views stay their only definition."""

from duckdb import DuckDBPyConnection

from cxrgate.store import Journal, Row, Store, fetch
from cxrgate.task.registry import find_task

LEAST_SCORES = 100_000
"""With fewer, the views take less time to compute than to keep."""
_LACKING = """
    SELECT task, finished_at FROM stored_runs JOIN run_summaries USING (run)
    WHERE run = ? AND finished_at IS NOT NULL AND NOT is_summarised"""


def is_large(connection: DuckDBPyConnection, run: str) -> bool:
    query = "SELECT coalesce(sum(len(labels)), 0) AS scores FROM stored_cases WHERE run = ?"
    return bool(fetch(connection, query, [run])[0]["scores"] >= LEAST_SCORES)


def keep_summary(store: Store, journal: Journal, run: str) -> None:
    """For the holder of the run's journal, so that no result can change meanwhile."""
    with store.reading() as connection:
        lacking = fetch(connection, _LACKING, [run])
    for row in lacking:
        kept = {f"stored_{view}": _rows(store, view, run) for view in (*find_task(row["task"]).kept_views, "case_flow")}
        journal.write(replace={**kept, "stored_summaries": [{"as_of": row["finished_at"].isoformat()}]})


def _rows(store: Store, view: str, run: str) -> list[Row]:
    """On a connection of its own, whose memory is given back before the next view needs as much."""
    with store.reading() as connection:
        return fetch(connection, f"SELECT * EXCLUDE (run) FROM {view} WHERE run = ?", [run])


def case_flow(connection: DuckDBPyConnection, run: str) -> list[Row]:
    """The view is made of every task's labels, and so cannot itself pass over a summarised run's."""
    (kept,) = fetch(connection, "SELECT is_summarised FROM run_summaries WHERE run = ?", [run])
    source = "stored_case_flow" if kept["is_summarised"] else "case_flow"
    return fetch(connection, f"FROM {source} WHERE run = ? ORDER BY class", [run])
