import logging
from typing import Annotated, Literal

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB
from cxrgate.terminal import printable

log = logging.getLogger(__name__)

_STATUSES = {"steady": 0, "alarm": 1, "inconclusive": 3}
_ROWS = "FROM drift_metrics WHERE run = ? ORDER BY period, class NULLS FIRST, metric"
_PERIODS = """
    SELECT period, max(n) AS cases, count(alarm) AS tested, count(*) FILTER (alarm) AS alarms
    FROM drift_metrics WHERE run = ? GROUP BY period ORDER BY period"""
_ALARMS = "SELECT * EXCLUDE (run) FROM drift_alarms WHERE run = ? ORDER BY began, metric, class"


@app.command(rich_help_panel=DECIDE)
def monitor(
    run: RunName,
    reference: Annotated[str, typer.Option(help="The run on which the model was accepted.", metavar="RUN")],
    by: Annotated[Literal["day", "week", "month"], typer.Option(help="The length of a period.")] = "month",
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Look for drift in a run of live scores, with or without labels. Exits 1 on an alarm."""
    from cxrgate.monitor import monitoring
    from cxrgate.store import Store, fetch

    outcome = monitoring.monitor(db, run, reference, by)
    with Store(db).reading() as connection:
        rows, periods, alarms = (fetch(connection, query, [outcome.run]) for query in (_ROWS, _PERIODS, _ALARMS))
    if format == Format.table:
        print(printable(f"{outcome.result.upper()}: run {outcome.run} against {outcome.reference}, by {by}"))
        print_rows(periods, title="Periods, and how many of their metrics could be tested")
        if alarms:
            print_rows(alarms, title="Alarms, with the value in the last period that raised each")
        print("", *(printable(f"Note: {note}") for note in outcome.notes), sep="\n")
    else:
        print_rows([row | {"result": outcome.result} for row in rows], format)
        for note in outcome.notes:
            log.info("Note: %s", note)
    raise typer.Exit(_STATUSES[outcome.result])
