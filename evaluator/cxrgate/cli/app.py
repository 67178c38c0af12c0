"""The command tree, on which the modules in `commands` hang themselves."""

from typing import Annotated

import typer

EVALUATE = "Evaluate a model"
DECIDE = "Read the results and decide"
PREPARE = "Prepare data and serve models"

app = typer.Typer(
    name="cxrgate",
    help="Find out whether a deployed chest X-ray model is fit to use. Start with `cxrgate demo`.",
    epilog="Exit status: 0 done or passed, 1 a gate failed, 2 bad usage or input, 3 incomplete or inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
run_app = typer.Typer(help="Ask a model a benchmark. The same command again resumes.", no_args_is_help=True)
import_app = typer.Typer(help="Score results that were made elsewhere, with no endpoint.", no_args_is_help=True)
app.add_typer(run_app, name="run", rich_help_panel=EVALUATE)
app.add_typer(import_app, name="import", rich_help_panel=EVALUATE)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cxrgate {version('cxrgate')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
