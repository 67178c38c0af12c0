"""Whether an audit's rerun gave the same results, in choices and in open answers."""

from duckdb import DuckDBPyConnection

from cxrgate.store import fetch
from cxrgate.task.answer_agreement import same_answers

# Prose is seldom repeated word for word, so the same rating stands for the same answer.
_OPEN = """
    SELECT case_id, avg((first.reply = again.reply OR abs(first.accuracy - again.accuracy) <= 0.5)::INTEGER) AS share
    FROM (FROM open_answers WHERE run = $run) AS first
    JOIN (FROM open_answers WHERE run = $rerun) AS again USING (case_id, step)
    WHERE first.accuracy IS NOT NULL AND again.accuracy IS NOT NULL
    GROUP BY case_id"""


def same_results(connection: DuckDBPyConnection, run: str, rerun: str, shuffled: bool) -> dict[str, float]:
    shares = same_answers(connection, run, rerun, shuffled)
    for row in [] if shuffled else fetch(connection, _OPEN, {"run": run, "rerun": rerun}):
        shares[row["case_id"]] = min(row["share"], shares.get(row["case_id"], 1))
    return shares
