"""Reads a run's stored replies again, into a new run. No model is called, and the first run stays as it was."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.runs.copying import copy_table, stored_rows
from cxrgate.runs.identity import choose_name
from cxrgate.runs.ledger import now, seal, software_versions, stored_run_row
from cxrgate.store import Journal, Row, Store, fetch, find_run
from cxrgate.task.questioning import Question, is_correct, read_reply, stored_question
from cxrgate.tasks.chexpercept.protocol import checkpoints

_UNCHANGED = ("stored_cases", "stored_questions", "stored_exclusions", "stored_left_out", "stored_shards")


@dataclass(frozen=True)
class Rescored:
    run: str
    changes: list[Row]
    """A row for each reply that is now read or judged otherwise, or at which the oracle would have acted otherwise."""


def rescore(db: Path, run: str, *, parser: str | None = None, name: str | None = None) -> Rescored:
    store = Store(db)
    with store.reading() as connection:
        task = find_run(connection, run)["task"]
        row = stored_run_row(connection, run)
        assert row is not None
        if task not in ("chexpercept", "questions"):
            raise InputError(f"Run {run} is a {task} run, which has no answers to parse; see `cxrgate thresholds`.")
        if parser == "published" and task != "chexpercept":
            raise InputError("The published parser is CheXpercept's; leave --parser out.")
        old_parser = row["settings"].get("parser", "careful")
        parser = parser or old_parser
        family = name or f"{run}-{parser}"
    new_name = choose_name(store, family, fresh=True)
    if name is not None and new_name != name:
        raise InputError(f"The name {name} is taken; give --name another.")
    with store.writing(new_name) as journal:
        with store.reading() as connection:
            for table in _UNCHANGED:
                copy_table(connection, table, run, journal)
            changes = _reread(connection, run, journal, old_parser, parser, row["settings"].get("oracle", "none"))
            copy_table(connection, "stored_results", run, journal)
        notes = [*row["notes"], f"These are the replies of run {run}, read again by the {parser} parser."]
        if cases := {change["case_id"] for change in changes if change["oracle"]}:
            notes.append(f"In {len(cases):,} cases the oracle would have acted otherwise, so later replies may differ.")
        if task == "chexpercept":
            row["settings"]["parser"] = parser
        origin = {"family": family, "origin": "rescore", "parent": run, "policy_sha256": None}
        fresh = {"notes": notes, "software": software_versions(), "started_at": now(), "finished_at": None}
        journal.write({"stored_runs": [row | origin | fresh]})
        seal(store, journal, new_name, task)
    return Rescored(new_name, changes)


def _reread(
    connection: DuckDBPyConnection, run: str, journal: Journal, old_parser: str, parser: str, oracle: str
) -> list[Row]:
    asked: dict[str, dict[str, Question]] = defaultdict(dict)
    for row in fetch(connection, "FROM stored_questions WHERE run = ? ORDER BY case_id, turn", [run]):
        asked[row["case_id"]][row["step"]] = stored_question(row)
    judged: dict[tuple[str, str], tuple[Row, Row, bool]] = {}
    for rows in stored_rows(connection, "stored_responses", run):
        for row in rows:
            if row["finish"] != "failed":
                question = asked[row["case_id"]][row["step"]]
                readings = read_reply(question, row["finish"], row["reply"])
                before = {key: row[key] for key in (*readings, "judged_correct")}
                judged[row["case_id"], row["step"]] = before, readings, is_correct(question, readings, parser)
                row |= readings
        journal.write({"stored_responses": rows})

    changes = []
    for case_id, questions in asked.items():
        replies = {step: judged[case_id, step] for step in questions if (case_id, step) in judged}
        differs = _oracle_differences(list(questions), replies, oracle)
        for step, (before, readings, correct) in replies.items():
            was = before["short_answer"] or before[old_parser]
            reads = readings["short_answer"] or (list(readings[parser]) if readings[parser] else None)
            if was != reads or step in differs:
                change = {"was": was, "now": reads, "correct": correct, "oracle": differs.get(step)}
                changes.append({"case_id": case_id, "step": step, **change})
    return changes


def _oracle_differences(steps: list[str], replies: dict[str, tuple[Row, Row, bool]], oracle: str) -> dict[str, str]:
    differs = {}
    for checked in checkpoints(steps).values() if oracle != "none" else ():
        present = [step for step in checked if step in replies]
        # The implicit oracle corrects each reply alone; the explicit one gives one hint for all that it checks.
        for group in [present] if oracle == "explicit" else [[step] for step in present]:
            was_right = all(replies[step][0]["judged_correct"] for step in group)
            if was_right != all(replies[step][2] for step in group):
                for step in group:
                    if replies[step][0]["judged_correct"] != replies[step][2]:
                        differs[step] = "would have corrected" if was_right else "would not have corrected"
    return differs
