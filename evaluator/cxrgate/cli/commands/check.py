from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import Format, FormatOption, generation_options, model_options, with_options
from cxrgate.cli.output import print_rows, printable
from cxrgate.errors import InputError
from cxrgate.options import Generation, Model


@app.command(rich_help_panel=EVALUATE)
@with_options(model=model_options, generation=generation_options)
def check(
    *,
    scores: Annotated[
        Path | None, typer.Option(help="Your own scores for a few images, to reproduce.", metavar="FILE")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="Those images; by default beside --scores.", metavar="DIR")
    ] = None,
    tolerance: Annotated[float, typer.Option(help="How far a score may be from yours.", min=0)] = 0.001,
    format: FormatOption = Format.table,
    model: Model,
    generation: Generation,
) -> None:
    """Find out in a few calls whether an endpoint is ready for a run."""
    import dataclasses

    from cxrgate.check import Checker, VendorScores
    from cxrgate.client import background
    from cxrgate.runs.running import connected
    from cxrgate.task.questioning import generation_message

    if images and not scores:
        raise InputError("--images goes with --scores; the other checks use synthetic pictures.")
    vendor = VendorScores(scores, images or scores.parent, tolerance) if scores else None
    with connected(model) as client:
        checker = Checker(client, model.name, generation_message(generation))
        background.wait_for(checker.check(vendor))
    if format == Format.table:
        for finding in checker.findings:
            print(printable(f"{finding.result.upper():<5} {finding.check:<15} {finding.detail}"))
            if finding.fix:
                print(f"{'':<22}Fix: {finding.fix}")
    else:
        print_rows([dataclasses.asdict(finding) for finding in checker.findings], format)
    if failed := {finding.check for finding in checker.findings if finding.result == "fail"}:
        raise typer.Exit(2 if failed & {"reachable", "authorised", "configured"} else 1)
