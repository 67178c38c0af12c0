import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import Format, FormatOption, with_options
from cxrgate.cli.output import print_rows
from cxrgate.options import CheckOptions, Model
from cxrgate.terminal import printable


@app.command(rich_help_panel=EVALUATE)
@with_options(options=CheckOptions, model=Model)
def check(*, format: FormatOption = Format.table, options: CheckOptions, model: Model) -> None:
    """Find out in a few calls whether an endpoint is ready for a run."""
    import dataclasses

    from cxrgate.check import check_model

    findings = check_model(model, options)
    if format == Format.table:
        for finding in findings:
            print(printable(f"{finding.result.upper():<5} {finding.check:<15} {finding.detail}"))
            if finding.fix:
                print(printable(f"{'':<22}Fix: {finding.fix}"))
    else:
        print_rows([dataclasses.asdict(finding) for finding in findings], format)
    if failed := {finding.check for finding in findings if finding.result == "fail"}:
        raise typer.Exit(2 if failed & {"reachable", "authorised", "configured"} else 1)
