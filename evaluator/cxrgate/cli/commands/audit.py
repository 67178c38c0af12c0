import re
from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Concurrency, Db, Format, FormatOption, RunName, model_options, with_options
from cxrgate.cli.output import print_rows, printable
from cxrgate.errors import IncompleteError, InputError
from cxrgate.options import DEFAULT_DB, Model, RunOptions

_SAMPLE = "How many cases each probe asks again. By default 100, and up to 1,600 while a probe is unsettled."
_PROBES = "Any of repeat, blank, other_patient, reordered, noise, jpeg, resolution, gamma; or none. By default all."


@app.command(rich_help_panel=DECIDE)
@with_options(model=model_options)
def audit(
    run: RunName,
    *,
    sample: Annotated[int | None, typer.Option(help=_SAMPLE, min=1, metavar="N")] = None,
    seed: Annotated[int, typer.Option(help="For the sample, the shuffles and the noise.", min=0)] = 0,
    probes: Annotated[str | None, typer.Option(help=_PROBES, metavar="A,B")] = None,
    leakage: Annotated[bool, typer.Option(help="Screen for copies and shared patients.")] = True,
    train: Annotated[
        list[Path] | None,
        typer.Option(help="A folder of training images, or a list of them or their patients.", metavar="PATH"),
    ] = None,
    exclude_out: Annotated[
        Path | None, typer.Option(help="For the cases to exclude; RUN-exclude.csv beside --db.", metavar="FILE")
    ] = None,
    concurrency: Concurrency = RunOptions.concurrency,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
    model: Model,
) -> None:
    """Does the model look at the picture, and is the test set clean? It calls the run's own model."""
    import logging

    from cxrgate.audit import auditing

    moved = model.endpoint or model.config or model.gateway
    if bool(moved) != bool(model.name):
        raise InputError(
            "To reach the run's model another way, give --model and one of --endpoint, --config, --gateway."
        )
    asked = None if probes is None else [name for name in re.split(r"[,\s]+", probes) if name not in ("", "none")]
    options = auditing.AuditOptions(
        probes=asked,
        sample=sample,
        seed=seed,
        leakage=leakage,
        train=train or (),
        model=model if moved else None,
        concurrency=concurrency,
    )
    result = auditing.audit(db, run, options)
    if format == Format.table:
        for finding in result.findings:
            print(printable(f"{finding.result.upper():<13} {finding.probe:<23} {finding.finding}"))
    else:
        rows = [{"run": run, "probe": f.probe, "result": f.result, "finding": f.finding} for f in result.findings]
        print_rows(rows, format)
    path = exclude_out or db.with_name(re.sub(r"[^\w.-]+", "-", run) + "-exclude.csv")
    if leakage and (count := auditing.write_exclusions(db, run, path)):
        logging.getLogger(__name__).info("To leave out the %d cases found, run again with --exclude %s", count, path)
    if result.failed:
        raise IncompleteError(f"{result.failed:,} cases of the probes failed; the same command tries them again.")
