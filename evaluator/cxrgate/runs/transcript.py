"""One case as it went: the conversation, or the scores, beside the truth."""

import difflib
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.store import Row, fetch, find_run
from cxrgate.task.registry import find_task

_TURNS = """
    SELECT
        asked.turn, step, responses.hint, asked.question, asked.images, responses.reply, responses.reasoning,
        outcome, answer, answer_text, asked.truth,
        array_to_string(list_concat(list_select(asked.options, asked.truth), asked.accepted), ', ') AS truth_text,
        correct, responses.error, responses.latency_ms, judged_correct
    FROM stored_questions AS asked
    LEFT JOIN responses USING (run, case_id, step)
    LEFT JOIN stored_responses USING (run, case_id, step)
    WHERE run = $run AND case_id = $case_id
    ORDER BY asked.turn"""

_SCORES = """
    SELECT class, label, score, method, reply
    FROM scores
    LEFT JOIN (SELECT run, case_id, step AS class, reply FROM responses) AS replies USING (run, case_id, class)
    WHERE run = $run AND case_id = $case_id
    ORDER BY score DESC, class"""

_FIGURES = "SELECT metric, class, value FROM case_values WHERE run = $run AND case_id = $case_id ORDER BY ALL"


@dataclass(frozen=True)
class Transcript:
    case: Row
    system_message: str | None
    turns: list[Row]
    """`replaced` is true where the implicit oracle put the truth in the history in place of the reply."""
    figures: list[Row]
    """For a task with no conversation."""


def read_transcript(connection: DuckDBPyConnection, run: str, case_id: str) -> Transcript:
    about = find_run(connection, run)
    run = about["run"]
    key = {"run": run, "case_id": case_id}
    cases = fetch(connection, "FROM cases WHERE run = $run AND case_id = $case_id", key)
    if not cases:
        ids = [row["case_id"] for row in fetch(connection, "SELECT case_id FROM cases WHERE run = ?", [run])]
        close = [name for name in ids if case_id in name] or difflib.get_close_matches(case_id, ids[:5000]) or ids
        raise InputError(f"Run {run} has no case {case_id}; it has, for example, {', '.join(close[:3]) or 'none'}.")
    turns = fetch(connection, _TURNS, key)
    implicit = about["settings"].get("oracle") == "implicit"
    checks = find_task(about["task"]).checked_by_oracle([turn["step"] for turn in turns]) if implicit else []
    checked = {step for steps in checks for step in steps}
    for turn in turns:
        turn["replaced"] = turn.pop("judged_correct") is False and turn["step"] in checked
    figures = [] if turns else fetch(connection, _SCORES, key) or fetch(connection, _FIGURES, key)
    return Transcript(cases[0], about["settings"].get("system_message"), turns, figures)
