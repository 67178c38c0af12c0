"""Scores that betray a wrong config: nearly the same for every image, or on another scale than it states."""

import logging

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import some
from cxrgate.store import Row, fetch
from cxrgate.tasks.classify.studies import frontal_only_advice

log = logging.getLogger(__name__)

# The spread is measured against the distance from 0 or 1, since a rare class has small scores that still rank well.
_FLAT_CLASSES = """
    SELECT class FROM stored_classes WHERE run = $run AND position IN (
        SELECT position
        FROM (SELECT unnest(scores) AS score, generate_subscripts(scores, 1) AS position
            FROM stored_predictions WHERE run = $run)
        GROUP BY position
        HAVING count(score) >= 3 AND max(score) - min(score) <= greatest(0.02 * least(max(score), 1 - min(score)), 1e-9)
    ) ORDER BY class"""
_MISSING = """
    SELECT sum(len(scores) - list_count(scores)) AS scores, sum(len(scores)) AS asked
    FROM stored_predictions ANTI JOIN (FROM stored_responses WHERE finish = 'declined') USING (run, case_id)
    WHERE run = ? AND method IS DISTINCT FROM 'imported'"""
_BEFORE_SCALING = """
    SELECT max(list_max(scores)) * any_value(scale) AS highest, any_value(scale) AS scale
    FROM stored_predictions
    JOIN (SELECT run, try_cast(model_settings['response.scale'] AS DOUBLE) AS scale FROM stored_runs) AS own USING (run)
    WHERE run = ? AND scale > 1"""


def caveats(connection: DuckDBPyConnection, run: Row) -> list[str]:
    """Probabilities that are divided by a scale keep their ranks, and miss every threshold."""
    (seen,) = fetch(connection, _BEFORE_SCALING, [run["run"]])
    notes = frontal_only_advice(connection, run)
    if seen["highest"] is not None and round(seen["highest"], 6) <= 1:
        notes.append(
            f"The product gave no score above 1, yet response.scale divides each by {seen['scale']:g}. If its scores "
            "are probabilities, remove that key: calibration and every metric at a threshold are wrong with it."
        )
    return notes


def warn_of_flat_scores(connection: DuckDBPyConnection, run: str) -> None:
    flat = [row["class"] for row in fetch(connection, _FLAT_CLASSES, {"run": run})]
    (missing,) = fetch(connection, _MISSING, [run])
    if missing["scores"]:
        log.warning(
            "%s of %s scores are missing, which lowers the coverage. A chat model's replies are in `responses`; "
            "if they are a plain yes or no, its logprobs are too few, so set score_method: stated_probability.",
            f"{missing['scores']:,}",
            f"{missing['asked']:,}",
        )
    if flat:
        log.warning(
            "the model gives nearly the same score to every image for %s. "
            "Check its preprocessing (size, input range, channels) before trusting these figures.",
            some(flat),
        )
