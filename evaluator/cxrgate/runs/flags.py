"""Finds the classes whose scores are yes/no flags, on which a ranking or calibration metric says little."""

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import some
from cxrgate.store import fetch

_FIRST_LOOK = 500
_CLASSES = "SELECT position, class FROM stored_classes WHERE run = ? AND position IS NOT NULL ORDER BY position"
# A score with no label is in no metric, so it does not count here.
_DISTINCT_SCORES = """
    SELECT position, count(DISTINCT score) FILTER (label IS NOT NULL) AS distinct_scores
    FROM (
        SELECT
            unnest($positions) AS position,
            unnest(list_select(labels, $positions)) AS label,
            unnest(list_select(scores, $positions)) AS score
        FROM (SELECT run, case_id, scores FROM stored_predictions WHERE run = $run {limit}) AS predicted
        JOIN stored_cases USING (run, case_id)
        WHERE run = $run
    ) AS unpacked
    GROUP BY position"""


def flag_notes(connection: DuckDBPyConnection, run: str) -> list[str]:
    """A note that names the classes whose scores take at most two values, if the run has any."""
    names = {row["position"]: row["class"] for row in fetch(connection, _CLASSES, [run])}
    # A few cases rule out nearly every class with real scores, whose distinct values would be costly to count.
    for limit in f"LIMIT {_FIRST_LOOK}", "":
        if not names:
            return []
        rows = fetch(connection, _DISTINCT_SCORES.format(limit=limit), {"run": run, "positions": list(names)})
        counts = {row["position"]: row["distinct_scores"] for row in rows}
        names = {position: name for position, name in names.items() if counts.get(position, 0) <= 2}
    flags = [name for position, name in names.items() if counts.get(position)]
    if not flags:
        return []
    return [
        f"The scores of {some(flags, 40)} take at most two values, as yes/no flags do. Their AUROC, AP and calibration "
        "describe one operating point only; judge them by sensitivity and specificity."
    ]
