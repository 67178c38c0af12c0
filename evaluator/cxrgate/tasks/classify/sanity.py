"""A model that is fed the wrong range or size of pixels often gives every image nearly the same scores."""

import logging

from duckdb import DuckDBPyConnection

from cxrgate.store import fetch
from cxrgate.tables.table import some

log = logging.getLogger(__name__)

# The spread is measured against the distance from 0 or 1, since a rare class has small scores that still rank well.
_FLAT_CLASSES = """
    SELECT class FROM scores WHERE run = ? GROUP BY class
    HAVING count(score) >= 3 AND max(score) - min(score) <= greatest(0.02 * least(max(score), 1 - min(score)), 1e-9)
    ORDER BY class"""
_MISSING = """
    SELECT sum(len(scores) - list_count(scores)) AS scores, sum(len(scores)) AS asked
    FROM stored_predictions ANTI JOIN (FROM stored_responses WHERE finish = 'declined') USING (run, case_id)
    WHERE run = ? AND method IS DISTINCT FROM 'imported'"""


def warn_of_flat_scores(connection: DuckDBPyConnection, run: str) -> None:
    flat = [row["class"] for row in fetch(connection, _FLAT_CLASSES, [run])]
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
