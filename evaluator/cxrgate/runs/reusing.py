"""Takes a new run's results from a stored run that made the same calls, and differs only in how they are scored."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted
from cxrgate.runs.copying import fact_tables, stored_rows
from cxrgate.runs.identity import differences
from cxrgate.runs.ledger import Ledger, stored_run_row
from cxrgate.runs.recording import of_case, write_in_batches
from cxrgate.sources.changes import are_unchanged
from cxrgate.store import Row, Rows, fetch
from cxrgate.task.benchmark import Benchmark, CaseT
from cxrgate.task.case_columns import take

log = logging.getLogger(__name__)

REPLIES_FROM = "replies_from"
_CANDIDATES = """
    SELECT run FROM stored_runs JOIN stored_results USING (run)
    WHERE task = ? AND data_sha256 = ? AND completed GROUP BY run ORDER BY count(*) DESC, max(started_at) DESC"""
# A run writes these when it plans a case, or in its own judging stage.
_NOT_TAKEN = ("stored_cases", "stored_exclusions", "stored_left_out", "stored_judgements", "stored_reader_scores")


def reuse_results(benchmark: Benchmark[CaseT], ledger: Ledger[CaseT]) -> bool:
    """Stores the cases that the other run completed on the same files, and leaves the rest to be asked."""
    if not benchmark.scoring_settings or ledger.done_before or ledger.failed_before or ledger.store.began_blank:
        return False
    stored: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    with ledger.store.reading() as connection:
        if (found := _same_calls(connection, benchmark, ledger.row)) is None:
            return False
        run, other = found
        first, version = other["tags"].get(REPLIES_FROM, run), other["model_version"]
        for table in set(fact_tables(of_cases=True)).difference(_NOT_TAKEN):
            for row in (row for rows in stored_rows(connection, table, run) for row in rows):
                stored[row["case_id"]][table].append(row)
    # A tag outlives a resume, and the endpoint may have changed since without saying so.
    ledger.row["tags"] = ledger.row["tags"] | {REPLIES_FROM: first}
    ledger.note_version(version)
    left: list[int] = []

    def results() -> Iterator[Rows]:
        for place, case in enumerate(ledger.remaining):
            rows = stored.pop(case.id, {})
            result = rows.get("stored_results", [{"completed": False}])[0]
            files = case.images + case.truth_files
            if result["completed"] and are_unchanged(files, result["files_sha256"], result["files_stamp"]):
                yield of_case(case.id, {**rows, **benchmark.case_rows(case), **benchmark.scored_again(case, rows)})
            else:
                left.append(place)

    write_in_batches(ledger.journal, results())
    ledger.done_before = len(ledger.remaining) - len(left)
    ledger.remaining = take(ledger.remaining, left)
    cases = counted(ledger.done_before, "case")
    log.info("Scored the replies of run %s again for %s, with no call; --fresh asks the model anew.", run, cases)
    return True


def _same_calls(connection: DuckDBPyConnection, benchmark: Benchmark[CaseT], own: Row) -> tuple[str, Row] | None:
    """That run's name and row. One that differs in nothing is left alone: a second name asks for a repeat."""

    def unscored(row: Row) -> Row:
        return row | {
            "settings": {key: row["settings"][key] for key in row["settings"].keys() - set(benchmark.scoring_settings)}
        }

    for candidate in fetch(connection, _CANDIDATES, [own["task"], own["data_sha256"]]):
        other = stored_run_row(connection, candidate["run"])
        assert other is not None
        # Such as release=2, which says what an endpoint with no version cannot.
        same_tags = own["tags"].items() <= other["tags"].items()
        if same_tags and other["settings"] != own["settings"] and not differences(unscored(other), unscored(own)):
            return candidate["run"], other
    return None
