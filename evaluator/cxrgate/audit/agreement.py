"""For each case of a rerun, the share of its results that equal the first run's."""

from collections import defaultdict

from duckdb import DuckDBPyConnection

from cxrgate.store import Row, fetch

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

# Masks are not stored, so the same Dice stands for the same mask.
_MASKS = """
    SELECT case_id, (abs(first.dice - again.dice) <= 0.001)::INTEGER AS share
    FROM (FROM segmentation_images WHERE run = $run) AS first
    JOIN (FROM segmentation_images WHERE run = $rerun) AS again USING (case_id)
    WHERE first.dice IS NOT NULL AND again.dice IS NOT NULL"""

_ANSWERS = """
    SELECT case_id, step, answer, answer_text, responses.options, images
    FROM responses
    JOIN stored_questions USING (run, case_id, step)
    WHERE run = $of AND case_id IN (SELECT case_id FROM stored_results WHERE run = $rerun AND completed)"""


def agreement(connection: DuckDBPyConnection, task: str, run: str, rerun: str, *, shuffled: bool) -> dict[str, float]:
    """After a shuffle only a question whose options moved, and which had been answered, can show anything."""
    if task in ("classify", "segment"):
        rows = fetch(connection, _SCORES if task == "classify" else _MASKS, {"run": run, "rerun": rerun})
        return {row["case_id"]: float(row["share"]) for row in rows}
    first, again = (
        {(row["case_id"], row["step"]): row for row in fetch(connection, _ANSWERS, {"of": name, "rerun": rerun})}
        for name in (run, rerun)
    )
    same: dict[str, list[bool]] = defaultdict(list)
    for (case_id, step), row in again.items():
        before = first[case_id, step]
        moved = "images" if row["images"] != before["images"] else "options"
        if not shuffled or (row[moved] != before[moved] and before["answer"] is not None):
            same[case_id].append(_choice(before, moved) == _choice(row, moved))
    return {case_id: sum(flags) / len(flags) for case_id, flags in same.items()}


def _choice(response: Row, offered: str) -> object:
    """What was picked, wherever it stood."""
    if response["answer"] is None:
        return (response["answer_text"] or "").casefold()
    choices = dict(enumerate(response[offered], 1))
    return sorted(choices.get(number, str(number)) for number in response["answer"])
