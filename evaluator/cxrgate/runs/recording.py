"""Writes many cases, or their imported results, to a journal. What is one case's stays within one record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cxrgate.files import to_json
from cxrgate.runs.planning import labels_of
from cxrgate.store import Journal, Row, Rows
from cxrgate.task.benchmark import AnyImport, Case, CaseFailedError, CaseSet, CaseT, ColumnImport, LeftOutKind
from cxrgate.task.case_columns import CaseColumns, field

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_A_RECORD = 2000
_CASES_A_RECORD = 40_000


def of_case(case_id: str, rows: Rows) -> Rows:
    return {table: [{"case_id": case_id, **row} for row in its_rows] for table, its_rows in rows.items()}


def write_in_batches(journal: Journal, groups: Iterable[Rows]) -> None:
    """Each group stays within one record, so it is stored whole or not at all."""
    batch: dict[str, list[Row]] = defaultdict(list)
    for group in groups:
        for table, rows in group.items():
            batch[table].extend(rows)
        if sum(map(len, batch.values())) >= _ROWS_A_RECORD:
            journal.write(batch)
            batch = defaultdict(list)
    if batch:
        journal.write(batch)


def write_left_out(journal: Journal, left_out: Mapping[LeftOutKind, Sequence[Case]]) -> None:
    write_in_batches(journal, (_left_out(kind, case) for kind, own in left_out.items() for case in own))


def write_planned(journal: Journal, benchmark: CaseSet[CaseT], cases: Sequence[CaseT]) -> None:
    if not isinstance(cases, CaseColumns):
        write_in_batches(journal, (_planned(benchmark, case) for case in cases))
        return
    for some in _in_records(cases):
        own: dict[str, list[Row]] = defaultdict(list)
        for case in some if benchmark.has_case_rows else ():
            for table, rows in of_case(case.id, benchmark.case_rows(case)).items():
                own[table] += rows
        journal.write(own, columns={"stored_cases": _planned_columns(some)})


def write_imported(journal: Journal, benchmark: AnyImport[CaseT], cases: Sequence[CaseT], ended_at: str) -> int:
    """Returns how many of the cases have no result."""
    if isinstance(benchmark, ColumnImport):
        import pyarrow as pa

        for some in _in_records(cases):
            rows, columns = benchmark.results_of(some)
            ends = {"completed": pa.repeat(True, len(some)), "ended_at": pa.repeat(ended_at, len(some))}
            results = pa.table({"case_id": list(field(some, "id")), **ends})
            journal.write(rows, columns={**columns, "stored_results": results})
        return 0
    failed = 0

    def result(case: CaseT) -> Rows:
        nonlocal failed
        try:
            return {**benchmark.result_of(case), "stored_results": [{"completed": True, "ended_at": ended_at}]}
        except CaseFailedError as error:
            failed += 1
            return {**error.rows, "stored_results": [{"completed": False, "error": str(error), "ended_at": ended_at}]}

    write_in_batches(journal, (of_case(case.id, result(case)) for case in cases))
    return failed


def _in_records(cases: Sequence[CaseT]) -> Iterator[Sequence[CaseT]]:
    return (cases[start : start + _CASES_A_RECORD] for start in range(0, len(cases), _CASES_A_RECORD))


def _left_out(kind: LeftOutKind, case: Case) -> Rows:
    # Another split is only counted, so nothing is kept of who its patients are.
    about = {"patient": case.patient, "site": case.site, "attributes": dict(case.attributes)}
    row = {"kind": kind, "labels": labels_of(case)} | ({"attributes": {}} if kind == "other_split" else about)
    return of_case(case.id, {"stored_left_out": [row]})


def _planned(benchmark: CaseSet[CaseT], case: CaseT) -> Rows:
    row = {
        "patient": case.patient,
        "site": case.site,
        "attributes": dict(case.attributes),
        "labels": labels_of(case),
        "truth_sha256": case.truth_sha256,
        "images": case.images,
    }
    return of_case(case.id, {**benchmark.case_rows(case), "stored_cases": [row]})


def _planned_columns(cases: Sequence[Case]) -> pa.Table:
    """For cases whose labels are bytes."""
    import numpy as np
    import pyarrow as pa

    from cxrgate.store.columns import as_lists

    labels = np.frombuffer(b"".join(field(cases, "labels")), np.uint8).reshape(len(cases), -1)
    images = list(field(cases, "images"))
    to_json(images)  # names a path that is not Unicode
    return pa.table(
        {
            "case_id": list(field(cases, "id")),
            **{name: pa.array(field(cases, name), pa.string()) for name in ("patient", "site", "truth_sha256")},
            "attributes": pa.array(field(cases, "attributes"), pa.map_(pa.string(), pa.string())),
            "labels": as_lists(labels, labels > 1),
            "images": pa.array(images, pa.list_(pa.string())),
        }
    )
