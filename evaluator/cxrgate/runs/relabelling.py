"""Scores a run's stored results against corrected labels, as a new run. The first stays as it was."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.options.declaration import to_recipe
from cxrgate.options.relabelling import RelabelOptions
from cxrgate.phrasing import counted
from cxrgate.runs.copying import copy_table, derived_run, fact_tables, stored_rows
from cxrgate.runs.ledger import now, software_versions, store_intervals, stored_run_row
from cxrgate.runs.planning import data_sha256
from cxrgate.runs.reads import label_options, truth_makers
from cxrgate.runs.recording import write_in_batches
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.tables.panels import person_key
from cxrgate.task.benchmark import Case
from cxrgate.task.class_records import reference_reads
from cxrgate.task.stored_labels import MatchedLabels, StoredCases

_REWRITTEN = ("stored_cases", "stored_left_out", "stored_reference_reads", "stored_reads", "stored_label_changes")


def relabel(db: Path, run: str, labels: TableSource, options: RelabelOptions) -> str:
    """Gives the new run's name. A case or class that the file lacks keeps its label."""
    store = Store(db)
    with store.reading() as connection:
        found = find_run(connection, run)
        run, cases = found["run"], StoredCases(connection, found, "relabel")
        row = stored_run_row(connection, run)
    assert row is not None
    if row["probe"]:
        raise InputError(f"Run {run} is a probe of an audit; relabel {row['parent']}.")
    reading = label_options(row, options, cases.classes)
    reading = replace(reading, readers=options.readers or reading.readers, adjudicators=options.adjudicator)
    matched = cases.match(labels, replace(reading, labels_from=options.labels_from))
    family = options.name or f"{run}-relabelled"
    with derived_run(store, family, named=options.name is not None) as (name, journal):
        with store.reading() as connection:
            tables = {table: _all_rows(connection, table, run) for table in _REWRITTEN[:-1]}
            calls = _calls(connection, run)
            changes, unscored = (
                list(_correct(tables[table], calls, matched, cases.classes))
                for table in ("stored_cases", "stored_left_out")
            )
            _replace_panels(tables, matched, cases.classes, truth_makers(connection, run))
            for table in (*fact_tables(of_cases=False), *fact_tables(of_cases=True), "stored_shards"):
                if table not in _REWRITTEN:
                    copy_table(connection, table, run, journal)
        for table, rows in (tables | {"stored_label_changes": changes}).items():
            write_in_batches(journal, ({table: [each]} for each in rows))
        if changes or unscored:
            row["data_sha256"] = _data_sha256(tables)
        row["recipe"]["files"] = row["recipe"].get("files", {}) | {"corrected_labels": to_recipe(labels)}
        notes = [*row["notes"], *matched.notes, *_notes(run, changes, tables["stored_cases"], matched)]
        if unscored:
            notes.append(
                f"Among the cases that were excluded or have no prediction, {counted(len(unscored), 'label')} changed, "
                f"{sum(each['was'] == 1 for each in unscored):,} of them from positive. That moves a gate's worst case."
            )
        origin = {"family": family, "origin": "relabel", "parent": run, "notes": notes}
        journal.write(
            {
                "stored_runs": [
                    row | origin | {"software": software_versions(), "started_at": now(), "finished_at": None}
                ]
            }
        )
        store_intervals(store, journal, name)
    return name


def _all_rows(connection: DuckDBPyConnection, table: str, run: str) -> list[Row]:
    return [row for rows in stored_rows(connection, table, run) for row in rows]


def _calls(connection: DuckDBPyConnection, run: str) -> dict[str, list[bool | None]]:
    """For each scored case, whether the model called each class."""
    query = """
        SELECT case_id, list_transform(list_zip(scores, thresholds), lambda pair: pair[1] >= pair[2])
        FROM stored_predictions, (SELECT list(threshold ORDER BY position) AS thresholds FROM stored_classes
            WHERE run = $run AND position IS NOT NULL)
        WHERE run = $run"""
    return dict(connection.execute(query, {"run": run}).fetchall())


def _correct(
    rows: list[Row], calls: dict[str, list[bool | None]], matched: MatchedLabels, classes: list[str]
) -> Iterator[Row]:
    """Changes the rows in place, and gives each change."""
    corrected = dict(zip(matched.ids, matched.labels.tolist(), strict=True))
    for row in (row for row in rows if row["case_id"] in corrected):
        called = calls.get(row["case_id"], [None] * len(classes))
        for at, new in enumerate(corrected[row["case_id"]]):
            was, label = row["labels"][at], None if new < 0 else new
            if matched.covered[at] and was != label:
                row["labels"][at] = label
                agrees = called[at] != was if label is None else called[at] == label
                change = {"was": was, "label": label, "for_model": None if called[at] is None else agrees}
                yield {"case_id": row["case_id"], "class": classes[at], **change}


def _replace_panels(tables: dict[str, list[Row]], matched: MatchedLabels, classes: list[str], makers: set[str]) -> None:
    """The earlier readers' votes no longer stand for a corrected label, but they still had a part in it."""
    corrected, held = set(matched.ids), {row["case_id"] for row in tables["stored_cases"]}
    reads = {}
    for row in tables["stored_reference_reads"]:
        if row["case_id"] in corrected:
            row["labels"] = [None if new else old for old, new in zip(row["labels"], matched.covered, strict=True)]
        reads[row["case_id"], row["reader"], row["adjudicates"]] = row
    for case_id, panel in zip(matched.ids, matched.panels, strict=False):
        for row in reference_reads(panel if case_id in held else (), classes).get("stored_reference_reads", ()):
            makers.add(person_key(row["reader"]))
            kept = reads.setdefault((case_id, row["reader"], row["adjudicates"]), row | {"case_id": case_id})
            kept["labels"] = [
                old if new is None else new for old, new in zip(kept["labels"], row["labels"], strict=True)
            ]
    tables["stored_reference_reads"] = list(reads.values())
    for row in tables["stored_reads"]:
        row["made_truth"] = person_key(row["reader"]) in makers


def _data_sha256(tables: dict[str, list[Row]]) -> str:
    """As for a run on the corrected file, so that the two can be ranked together."""
    rows = [*tables["stored_cases"], *(row for row in tables["stored_left_out"] if row["kind"] == "excluded")]
    facts = ("patient", "site", "attributes", "labels")
    return data_sha256([Case(id=row["case_id"], **{name: row[name] for name in facts}) for row in rows])


def _notes(run: str, changes: Sequence[Row], held: Sequence[Row], matched: MatchedLabels) -> list[str]:
    opening = f"These are the results of run {run}, scored against other labels."
    if not changes:
        return [f"{opening} No label of a scored case changed."]
    for_model, against = (sum(change["for_model"] is way for change in changes) for way in (True, False))
    notes = [
        f"{opening} {counted(len(changes), 'label')} changed: at its thresholds, {for_model:,} in the model's favour "
        f"and {against:,} against it. The view `label_changes` lists them."
    ]
    if withdrawn := sum(change["label"] is None for change in changes):
        notes.append(f"Of the changed labels, {withdrawn:,} are now blank, and so no longer count.")
    if kept := len({row["case_id"] for row in held} - set(matched.ids)):
        notes.append(
            f"The new file lacks {kept:,} of the {len(held):,} cases, which keep their labels. "
            "Reviewing only the cases that a model got wrong can only flatter it."
        )
    return notes


def change_table(connection: DuckDBPyConnection, run: str) -> list[Row]:
    """By class. AUROC shows in whose favour the changes are whatever the threshold."""
    query = """
        SELECT
            class, count(*) AS changed,
            count(*) FILTER (label = 1) AS to_positive, count(*) FILTER (label = 0) AS to_negative,
            count(*) FILTER (label IS NULL) AS to_blank,
            count(*) FILTER (for_model) AS for_model, count(*) FILTER (NOT for_model) AS against_model
        FROM label_changes WHERE run = $run GROUP BY class ORDER BY changed DESC, class"""
    rows = fetch(connection, query, {"run": run})
    for column, its_run in ("auroc_before", find_run(connection, run)["parent"]), ("auroc_after", run):
        aurocs = dict(connection.execute("SELECT class, auroc FROM class_metrics WHERE run = ?", [its_run]).fetchall())
        rows = [row | {column: aurocs.get(row["class"])} for row in rows]
    return rows
