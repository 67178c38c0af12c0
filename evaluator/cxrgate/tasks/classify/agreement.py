"""For each case of an audit's rerun, the share of its scores that equal the first run's."""

from duckdb import DuckDBPyConnection

from cxrgate.store import fetch

# In logits, so that a rare class, whose scores are all near zero, is held to the same standard as a common one.
_SCORES = """
    SELECT case_id, avg((
        first.score IS NOT DISTINCT FROM again.score
        OR coalesce(abs(
            ln((first.score + 1e-9) / (1 - first.score + 1e-9)) - ln((again.score + 1e-9) / (1 - again.score + 1e-9))
        ) <= 0.05, false)
    )::INTEGER) AS share
    FROM (FROM scores WHERE run = $run) AS first
    JOIN (FROM scores WHERE run = $rerun) AS again USING (case_id, class)
    WHERE case_id IN (SELECT case_id FROM stored_results WHERE run = $rerun AND completed)
    GROUP BY case_id"""


def same_scores(connection: DuckDBPyConnection, run: str, rerun: str, shuffled: bool) -> dict[str, float]:
    return {row["case_id"]: float(row["share"]) for row in fetch(connection, _SCORES, {"run": run, "rerun": rerun})}
