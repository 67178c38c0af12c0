"""Joins the shards of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.runs.copying import copy_table, fact_tables, stored_rows
from cxrgate.runs.identity import differences
from cxrgate.runs.ledger import store_intervals, stored_run_row
from cxrgate.runs.merged_classes import merged_classes
from cxrgate.store import Journal, Row, Store, fetch, find_run, resolve_run
from cxrgate.task.registry import find_task

# Completed and, where the run has judges, judged.
_SETTLED = """
    SELECT case_id FROM stored_results WHERE run = $run AND completed AND (
        $run NOT IN (SELECT run FROM stored_judges)
        OR case_id IN (
            SELECT case_id FROM stored_judgements WHERE run = $run
            GROUP BY case_id HAVING bool_and(outcome IN ('read', 'unreadable'))
        )
    )"""


@dataclass(frozen=True)
class Merged:
    run: str
    missing: list[str]
    """Shards that no file held, such as "2/4"."""
    unfinished: int
    """Cases of the shards present that are failed or still to do."""


def merge_shards(shards: Sequence[Path], db: Path, run: str | None = None) -> Merged:
    """Nothing is written unless all the files hold the same run. A case that is completed in `db` stays as it is."""
    found = {path: _run_in(Store(path), run) for path in shards}
    (first_path, (name, row)), *others = found.items()
    for path, (other_name, other) in others:
        changes = differences(row, other) or ([f"name ({name}, now {other_name})"] if other_name != name else [])
        _refuse(f"{first_path} and {path}", changes)
        row = _joined(row, other)
    merged_classes(list(found), None, name)  # refuses before `db` is made
    store = Store(db)
    with store.writing(name) as journal:
        with store.reading() as connection:
            stored = stored_run_row(connection, name)
        if stored:
            _refuse(f"{db} and {first_path}", differences(stored, row))
            row = _joined(stored, row)
        with Store(first_path).reading() as connection:
            setup = {
                table: [its_row for batch in stored_rows(connection, table, name) for its_row in batch]
                for table in fact_tables(of_cases=False)
                if not stored
            }
        if classes := merged_classes(list(found), db if stored else None, name):
            setup["stored_classes"] = classes
        journal.write({"stored_runs": [row | {"finished_at": None}], **setup}, replace={"stored_intervals": []})
        for path in found:
            _copy_cases(Store(path), store, name, journal)
        store_intervals(store, journal, name)
    return _standing(store, name)


def _run_in(store: Store, run: str | None) -> tuple[str, Row]:
    with store.reading() as connection:
        if run is None:
            query = """
                SELECT run FROM stored_runs WHERE probe IS NULL
                QUALIFY rank() OVER (ORDER BY run IN (SELECT run FROM stored_shards) DESC) = 1 ORDER BY run"""
            names = [row["run"] for row in fetch(connection, query)]
            if len(names) != 1:
                raise InputError(f"{store.path} holds {', '.join(names) or 'no run'}; say which to merge with --name.")
            run = names[0]
        run = resolve_run(connection, run)
        row = stored_run_row(connection, run)
        if row is None:
            raise InputError(f"{store.path} has no run named {run}; `cxrgate runs --db {store.path}` lists its runs.")
        find_task(row["task"])  # without it, some of the run's tables would be left behind
        return run, row


def _refuse(files: str, changes: list[str]) -> None:
    if changes:
        raise InputError(f"{files} hold different runs, so nothing was merged. This differs: {'; '.join(changes)}.")


def _joined(row: Row, other: Row) -> Row:
    return row | {
        "model_version": row["model_version"] or other["model_version"],
        "started_at": min(row["started_at"], other["started_at"]),
        "tags": other["tags"] | row["tags"],
        "subgroups": sorted({*row["subgroups"], *other["subgroups"]}),
        # A policy counts as registered only if every shard began under it.
        "policy_sha256": row["policy_sha256"] if row["policy_sha256"] == other["policy_sha256"] else None,
    }


def _copy_cases(source: Store, target: Store, run: str, journal: Journal) -> None:
    with target.reading() as connection:
        done = {case_id for (case_id,) in connection.execute(_SETTLED, {"run": run}).fetchall()}
    tables = fact_tables(of_cases=True)
    with source.reading() as connection:
        # Results go last: a case must not count as completed before its responses are in.
        for table in sorted(tables, key=lambda table: table == "stored_results"):
            for rows in stored_rows(connection, table, run):
                if new := [row for row in rows if row["case_id"] not in done]:
                    journal.write({table: new})
        for table in "stored_shards", "stored_judges", "stored_judge_tests":
            copy_table(connection, table, run, journal)


def _standing(store: Store, run: str) -> Merged:
    with store.reading() as connection:
        row = find_run(connection, run)
        present = {(r["shard"], r["shards"]) for r in fetch(connection, "FROM stored_shards WHERE run = ?", [run])}
    missing = []
    if row["planned"] < row["total_cases"]:
        splits = sorted({shards for _, shards in present})
        missing = [
            f"{shard}/{shards}" for shards in splits for shard in range(shards) if (shard, shards) not in present
        ]
    unfinished = (row["planned"] if missing else row["total_cases"]) - row["completed"]
    return Merged(run, missing, unfinished)
