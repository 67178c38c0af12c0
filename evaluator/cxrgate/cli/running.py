"""How every `run` and `import` command ends: the summary, and the exit status."""

import logging
from pathlib import Path

from cxrgate.cli.options import Format
from cxrgate.cli.output import print_rows
from cxrgate.errors import IncompleteError
from cxrgate.phrasing import counted
from cxrgate.runs.running import RunResult
from cxrgate.runs.summary import summarise
from cxrgate.store import Store, fetch
from cxrgate.terminal import printable

log = logging.getLogger(__name__)


def conclude(result: RunResult, format: Format) -> None:
    print_summary(result.db, result.name, format)
    if result.failed:
        with Store(result.db).reading() as connection:
            query = "SELECT case_id, error FROM cases WHERE run = ? AND status = 'failed' ORDER BY case_id LIMIT 1"
            (first,) = fetch(connection, query, [result.name])
        raise IncompleteError(
            f"{result.failed:,} of {result.failed + result.completed:,} cases failed and are left out of the figures. "
            "The view `cases` gives each one's error, and the same command tries them again. "
            f"The first is {first['case_id']}: {first['error']}"
        )
    if result.unjudged:
        with Store(result.db).reading() as connection:
            query = "SELECT min(problem) AS problem FROM judgements WHERE run = ? AND outcome = 'failed'"
            (first,) = fetch(connection, query, [result.name])
        raise IncompleteError(
            f"{counted(result.unjudged, 'call')} to a judge failed, and the same command tries again with no new "
            f"call to the model. One error is: {first['problem']}"
        )


def print_summary(db: Path, run: str, format: Format = Format.table) -> None:
    """CSV and JSON hold the task's main table alone."""
    with Store(db).reading() as connection:
        summary = summarise(connection, run)
    row, run = summary.run, summary.run["run"]
    if format != Format.table:
        print_rows([{"run": run, **figures} for figures in next(iter(summary.tables.values()))], format)
        for sentence in summary.caveats:
            log.info("Note: %s", sentence)
        return
    print(printable(f"Run {run}: {row['task']}, {row['model']}, {row['completed']:,} of {row['planned']:,} cases"))
    for title, rows in summary.tables.items():
        if rows:
            print_rows(rows, title=title)
    print("\nIntervals are 95%, over patients: Wilson's for shares, MOVER for gaps, else a cautious bootstrap.")
    if sentences := summary.caveats:
        print("", *(printable(f"Note: {sentence}") for sentence in sentences), sep="\n")
