import re
from pathlib import Path
from typing import Annotated

import typer

from cxrgate.audit.options import AuditOptions
from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName, with_options
from cxrgate.cli.output import print_rows
from cxrgate.errors import IncompleteError, InputError
from cxrgate.options import DEFAULT_DB, Model
from cxrgate.terminal import printable

_SAMPLE = "How many cases each probe asks again. By default 100, and up to 1,600 while a probe is unsettled."


@app.command(rich_help_panel=DECIDE)
@with_options(options=AuditOptions, model=Model)
def audit(
    run: RunName,
    *,
    exclude_out: Annotated[
        Path | None, typer.Option(help="For the cases to exclude; RUN-exclude.csv beside --db.", metavar="FILE")
    ] = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
    options: AuditOptions,
    model: Model,
) -> None:
    """Does the model look at the picture, and is the test set clean? It calls the run's own model."""
    import logging

    from cxrgate.audit import auditing
    from cxrgate.outputs import refuse_overwriting
    from cxrgate.store import Store, resolve_run
    from cxrgate.store.inputs import protect_inputs

    moved = model.endpoint or model.config or model.gateway
    if bool(moved) != bool(model.name):
        raise InputError(
            "To reach the run's model another way, give --model and one of --endpoint, --config, --gateway."
        )
    path = exclude_out or db.with_name(re.sub(r"[^\w.-]+", "-", run) + "-exclude.csv")
    with Store(db).reading() as connection:
        stored_name = resolve_run(connection, run)
        if options.leakage:
            refuse_overwriting(path, [each for each in options.train if isinstance(each, Path)])
            protect_inputs(connection, db, path, adds_exclusions=True)
    result = auditing.audit(db, run, options, model if moved else None)
    if format == Format.table:
        for finding in result.findings:
            print(printable(f"{finding.result.upper():<13} {finding.probe:<23} {finding.finding}"))
    else:
        rows = [
            {"run": stored_name, "probe": f.probe, "result": f.result, "finding": f.finding} for f in result.findings
        ]
        print_rows(rows, format)
    if options.leakage and (count := auditing.write_exclusions(db, stored_name, path)):
        logging.getLogger(__name__).info("To leave out the %d cases found, run again with --exclude %s", count, path)
    if result.failed:
        raise IncompleteError(f"{result.failed:,} cases of the probes failed; the same command tries them again.")
