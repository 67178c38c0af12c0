"""Commands on who labelled a run's cases: the radiologists beside the model, and corrected labels."""

import logging
from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName, with_options
from cxrgate.cli.output import print_rows
from cxrgate.errors import InputError
from cxrgate.options import DEFAULT_DB
from cxrgate.options.declaration import as_table
from cxrgate.options.relabelling import ReadsOptions, RelabelOptions
from cxrgate.terminal import printable

log = logging.getLogger(__name__)

_DISPUTES_SHOWN = 40
_READERS = """
    SELECT
        class, reader, n, positives, sensitivity, sensitivity_low, sensitivity_high,
        specificity, specificity_low, specificity_high, model_sensitivity, made_truth
    FROM reader_metrics WHERE run = ? ORDER BY position, reader"""
_COMPARISON = "SELECT * EXCLUDE (run, position, made_truth) FROM reader_comparison WHERE run = ? ORDER BY position"
_AGREEMENT = "SELECT * EXCLUDE (run, position) FROM reader_agreement WHERE run = ? ORDER BY position"
_DISPUTES = "SELECT * EXCLUDE (run) FROM disputed_cases WHERE run = ? ORDER BY label IS NOT NULL, class, case_id"


@app.command("readers", rich_help_panel=DECIDE)
@with_options(options=ReadsOptions)
def readers(
    run: RunName,
    reads: Annotated[
        list[str] | None,
        typer.Argument(help="Label files with a column `reader`, or each named after its reader.", metavar="READS..."),
    ] = None,
    *,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
    options: ReadsOptions,
) -> None:
    """Set the model beside radiologists, and list the cases that the label file's readers disputed."""
    from cxrgate.runs.reads import reader_notes, store_reads
    from cxrgate.store import Store, fetch

    run = store_reads(db, run, [as_table(file, "reads") for file in reads or ()], options)
    with Store(db).reading() as connection:
        own, comparison, agreement, disputes = (
            fetch(connection, query, [run]) for query in (_READERS, _COMPARISON, _AGREEMENT, _DISPUTES)
        )
        notes = reader_notes(connection, run)
    if not (own or agreement):
        raise InputError(f"Run {run} has no reads of a labelled and scored case; give the files that hold them.")
    if format != Format.table:
        print_rows([{"run": run, **row} for row in own or disputes], format)
        for note in notes:
            log.warning("%s", note)
        return
    print(printable(f"Run {run}"))
    if own:
        print_rows(own, title="Readers (model_sensitivity is the model's, at that reader's specificity)")
        print_rows(comparison, title="The model minus the readers, with readers and patients both random")
    if agreement:
        print_rows(agreement, title="Agreement among the readers of the reference standard")
    if disputes:
        print_rows(disputes[:_DISPUTES_SHOWN], title=f"Disputed labels: {len(disputes):,}")
    if len(disputes) > _DISPUTES_SHOWN:
        print(f"and {len(disputes) - _DISPUTES_SHOWN:,} more, in the view `disputed_cases`.")
    if notes:
        print("", *(printable(f"Note: {note}") for note in notes), sep="\n")


@app.command("relabel", rich_help_panel=DECIDE)
@with_options(options=RelabelOptions)
def relabel(
    run: RunName,
    labels: Annotated[str, typer.Argument(help="A label file, of all the cases or only some.", metavar="LABELS")],
    *,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
    options: RelabelOptions,
) -> None:
    """Score stored results against corrected labels, as a new run, with no model call."""
    from cxrgate.cli.running import print_summary
    from cxrgate.runs import relabelling
    from cxrgate.store import Store

    name = relabelling.relabel(db, run, as_table(labels, "labels"), options)
    print_summary(db, name, format)
    if format == Format.table:
        with Store(db).reading() as connection:
            changes = relabelling.change_table(connection, name)
        if changes:
            print_rows(changes, title="Changed labels")
