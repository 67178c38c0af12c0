from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db
from cxrgate.options import DEFAULT_DB
from cxrgate.terminal import printable


@app.command(rich_help_panel=DECIDE)
def delete(
    runs: Annotated[list[str], typer.Argument(help="Runs' names, as `cxrgate runs` lists them.", metavar="RUN...")],
    db: Db = DEFAULT_DB,
) -> None:
    """Remove runs from the file for good, with their verdicts, audits and patient data."""
    from cxrgate.runs.deleting import delete_runs

    for run in delete_runs(db, runs):
        print(printable(f"Deleted {run}."))
