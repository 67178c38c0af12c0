"""Reads a run's stored replies again, into a new run. No model is called, and the first run stays as it was."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.runs.copying import copy_table, derived_run, fact_tables, stored_rows
from cxrgate.runs.ledger import now, software_versions, store_intervals, stored_run_row
from cxrgate.store import Journal, Row, Store, fetch, find_run
from cxrgate.task.definition import Task
from cxrgate.task.questioning import Question, is_correct, read_reply, stored_question
from cxrgate.task.registry import find_task


@dataclass(frozen=True)
class Rescored:
    run: str
    changes: list[Row]
    """A row for each reply that is now read or judged otherwise, or at which the oracle would have acted otherwise."""


def rescore(db: Path, run: str, *, parser: str | None = None, name: str | None = None) -> Rescored:
    store = Store(db)
    with store.reading() as connection:
        found = find_run(connection, run)
        run, task = found["run"], find_task(found["task"])
        row = stored_run_row(connection, run)
        assert row is not None
        if not task.parsers:
            raise InputError(
                f"Run {run} is a {task.name} run, which has no answers to parse; see `cxrgate thresholds`."
            )
        if parser not in (None, *task.parsers):
            raise InputError(f"The {parser} parser does not read a {task.name} run; leave --parser out.")
        parser = parser or row["settings"].get("parser", "careful")
    family = name or f"{run}-{parser}"
    with derived_run(store, family, named=name is not None) as (new_name, journal):
        with store.reading() as connection:
            for table in (*fact_tables(of_cases=False), *fact_tables(of_cases=True), "stored_shards"):
                if table not in ("stored_responses", "stored_results"):
                    copy_table(connection, table, run, journal)
            changes = _reread(connection, run, journal, task, row["settings"], parser)
            copy_table(connection, "stored_results", run, journal)
        notes = [*row["notes"], f"These are the replies of run {run}, read again by the {parser} parser."]
        if cases := {change["case_id"] for change in changes if change["oracle"]}:
            notes.append(f"In {len(cases):,} cases the oracle would have acted otherwise, so later replies may differ.")
        if "parser" in row["settings"]:
            row["settings"]["parser"] = parser
        origin = {"family": family, "origin": "rescore", "parent": run, "policy_sha256": None}
        fresh = {"notes": notes, "software": software_versions(), "started_at": now(), "finished_at": None}
        journal.write({"stored_runs": [row | origin | fresh]})
        store_intervals(store, journal, new_name)
    return Rescored(new_name, changes)


def _reread(
    connection: DuckDBPyConnection, run: str, journal: Journal, task: Task, settings: Row, parser: str
) -> list[Row]:
    old_parser, oracle = settings.get("parser", "careful"), settings.get("oracle", "none")
    asked: dict[str, dict[str, Question]] = defaultdict(dict)
    for row in fetch(connection, "FROM stored_questions WHERE run = ? ORDER BY case_id, turn", [run]):
        asked[row["case_id"]][row["step"]] = stored_question(row)
    judged: dict[tuple[str, str], tuple[Row, Row, bool]] = {}
    for rows in stored_rows(connection, "stored_responses", run):
        for row in rows:
            if row["finish"] != "failed" and row["step"] in asked.get(row["case_id"], ()):
                question = asked[row["case_id"]][row["step"]]
                readings = read_reply(question, row["finish"], row["reply"])
                before = {key: row[key] for key in (*readings, "judged_correct")}
                judged[row["case_id"], row["step"]] = before, readings, is_correct(question, readings, parser)
                row |= readings
        journal.write({"stored_responses": rows})

    changes = []
    for case_id, questions in asked.items():
        replies = {step: judged[case_id, step] for step in questions if (case_id, step) in judged}
        differs = _oracle_differences(task.checked_by_oracle(list(questions)), replies, oracle)
        for step, (before, readings, correct) in replies.items():
            was = before["short_answer"] or before[old_parser]
            reads = readings["short_answer"] or (list(readings[parser]) if readings[parser] else None)
            if was != reads or step in differs:
                change = {"was": was, "now": reads, "correct": correct, "oracle": differs.get(step)}
                changes.append({"case_id": case_id, "step": step, **change})
    return changes


def _oracle_differences(
    checks: list[Sequence[str]], replies: dict[str, tuple[Row, Row, bool]], oracle: str
) -> dict[str, str]:
    differs = {}
    for checked in checks if oracle != "none" else ():
        present = [step for step in checked if step in replies]
        # The implicit oracle corrects each reply alone; the explicit one gives one hint for all that it checks.
        for group in [present] if oracle == "explicit" else [[step] for step in present]:
            was_right = all(replies[step][0]["judged_correct"] for step in group)
            if was_right != all(replies[step][2] for step in group):
                for step in group:
                    if replies[step][0]["judged_correct"] != replies[step][2]:
                        differs[step] = "would have corrected" if was_right else "would not have corrected"
    return differs
