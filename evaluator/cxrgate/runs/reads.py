"""Stores radiologists' reads of a run's cases, to set beside the model's scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.minimums import TOO_FEW
from cxrgate.options import TableSource
from cxrgate.options.declaration import to_recipe
from cxrgate.options.relabelling import ReadsOptions
from cxrgate.phrasing import some
from cxrgate.runs.ledger import store_intervals, stored_run_row
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.panels import person_key, reader_key
from cxrgate.task.class_records import in_class_order
from cxrgate.task.stored_labels import MatchedLabels, StoredCases

log = logging.getLogger(__name__)


def store_reads(db: Path, run: str, files: Sequence[TableSource], options: ReadsOptions) -> str:
    """They replace any that the run had. Gives the run's stored name."""
    store = Store(db)
    with store.reading() as connection:
        found = find_run(connection, run)
        run, cases = str(found["run"]), StoredCases(connection, found, "readers")
    if not files:
        return run
    with store.writing(run) as journal:
        with store.reading() as connection:
            row, panel = stored_run_row(connection, run), truth_makers(connection, run)
        assert row is not None
        reads: dict[tuple[str, str], Row] = {}
        spellings: dict[str, str] = {}
        for file in files:
            matched = cases.match(file, replace(label_options(row, options, cases.classes), votes=False))
            for case_id, reader, labels in _reads(matched, cases.classes):
                reader = spellings.setdefault(reader_key(reader), reader)
                if (case_id, reader) in reads:
                    raise InputError(
                        f"{file} has a second read of {case_id} by {reader}. Keep one read a case; "
                        "a file with no column `reader` is one reader's, and named after them."
                    )
                made_truth = person_key(reader) in panel
                reads[case_id, reader] = {
                    "case_id": case_id,
                    "reader": reader,
                    "made_truth": made_truth,
                    "labels": labels,
                }
        if not reads:
            raise InputError(f"{files[0]} has no label for any case of run {run}.")
        row["recipe"]["files"] = row["recipe"].get("files", {}) | {"reads": to_recipe(list(files))}
        journal.write(
            {"stored_runs": [row | {"finished_at": None}]},
            replace={"stored_reads": list(reads.values()), "stored_intervals": []},
        )
        store_intervals(store, journal, run)
    return run


def label_options(run: Row, options: ReadsOptions, classes: Sequence[str]) -> LabelOptions:
    """As the run read its own label file, unless the user says otherwise."""
    recipe = run["recipe"].get("benchmark", {})
    recipe = recipe.get("options", recipe)  # store format 1 nested them
    return LabelOptions(
        uncertain=options.uncertain or recipe.get("uncertain"),
        readers=recipe.get("readers") or "majority",
        wanted=classes,
        id_column=options.id_column or recipe.get("id_column"),
        key=None if options.id_column else recipe.get("key"),
    )


def truth_makers(connection: DuckDBPyConnection, run: str) -> set[str]:
    query = "SELECT DISTINCT reader FROM stored_reference_reads WHERE run = ?"
    return {person_key(row["reader"]) for row in fetch(connection, query, [run])}


def _reads(matched: MatchedLabels, classes: Sequence[str]) -> Iterator[tuple[str, str, list[int | None]]]:
    if any(matched.panels):
        if unnamed := [case_id for case_id, panel in zip(matched.ids, matched.panels, strict=True) if not panel]:
            raise InputError(f"{matched.name} names no reader for {some(unnamed, 3)}. Fill in the column `reader`.")
        rows = [
            (case_id, read.reader, in_class_order(read.labels, classes))
            for case_id, panel in zip(matched.ids, matched.panels, strict=True)
            for read in panel
            if not read.adjudicates  # an adjudicator sees the disputed cases alone, and the others' reads
        ]
    else:
        reader = Path(matched.name.removesuffix(".gz").strip("<>")).stem
        rows = [
            (case_id, reader, [None if label < 0 else label for label in labels])
            for case_id, labels in zip(matched.ids, matched.labels.tolist(), strict=True)
        ]
    return (row for row in rows if any(label is not None for label in row[2]))


def guessing_readers(connection: DuckDBPyConnection, run: str) -> dict[str, list[str]]:
    """By class, those whose reads may be shuffled, inverted or constant: the interval of Youden's index reaches 0."""
    query = """
        SELECT class, list(reader ORDER BY reader) AS readers FROM reader_metrics
        WHERE run = $run AND least(positives, n - positives) >= $fewest AND sensitivity + specificity - 1
            <= sqrt((sensitivity - sensitivity_low) ** 2 + (specificity - specificity_low) ** 2)
        GROUP BY class ORDER BY class"""
    return {row["class"]: row["readers"] for row in fetch(connection, query, {"run": run, "fewest": TOO_FEW})}


def reader_notes(connection: DuckDBPyConnection, run: str) -> list[str]:
    """What must stand beside a comparison with the readers."""
    query = """
        SELECT
            reader, bool_or(made_truth) AS made_truth, max(n) AS n, sum(positives) AS positives,
            bool_and(coalesce(sensitivity, 1) = 1 AND coalesce(specificity, 1) = 1) AS is_perfect
        FROM reader_metrics WHERE run = ? GROUP BY reader ORDER BY reader"""
    rows, notes = fetch(connection, query, [run]), []
    if names := [row["reader"] for row in rows if row["made_truth"]]:
        notes.append(f"{some(names, 20)} helped to make the reference standard, which flatters their accuracy.")
    if names := [row["reader"] for row in rows if row["is_perfect"] and row["positives"] and not row["made_truth"]]:
        notes.append(f"{some(names, 20)} never differ from the reference standard, and so may have made it.")
    for name, readers in guessing_readers(connection, run).items():
        notes.append(
            f"On {name}, {some(readers, 20)} did not clearly beat chance. Check the ids and codes of the reads."
        )
    return notes
