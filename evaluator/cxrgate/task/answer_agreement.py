"""For each case of an audit's rerun, the share of its answers that equal the first run's."""

from collections import defaultdict

from duckdb import DuckDBPyConnection

from cxrgate.store import Row, fetch

_ANSWERS = """
    SELECT case_id, step, answer, answer_text, responses.options, images
    FROM responses
    JOIN stored_questions USING (run, case_id, step)
    WHERE run = $of AND case_id IN (SELECT case_id FROM stored_results WHERE run = $rerun AND completed)"""


def same_answers(connection: DuckDBPyConnection, run: str, rerun: str, shuffled: bool) -> dict[str, float]:
    """After a shuffle only a question whose options moved, and which had been answered, can show anything."""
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
