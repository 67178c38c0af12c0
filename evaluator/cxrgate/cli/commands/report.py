from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db
from cxrgate.options import DEFAULT_DB
from cxrgate.terminal import printable


@app.command(rich_help_panel=DECIDE)
def report(
    runs: Annotated[list[str], typer.Argument(help="Runs' names, as `cxrgate runs` lists them.", metavar="RUN...")],
    out: Annotated[Path, typer.Option(help="The page to write.", metavar="FILE.html")],
    with_images: Annotated[bool, typer.Option("--with-images", help="Show the worst cases' images.")] = False,
    with_case_ids: Annotated[
        bool, typer.Option("--with-case-ids", help="Show real case ids, patient ids and file paths.")
    ] = False,
    with_reports: Annotated[
        bool,
        typer.Option("--with-reports", help="Show the worst drafted reports and open answers, with their references."),
    ] = False,
    study: Annotated[
        Path | None,
        typer.Option(help="A YAML file of intended use, reference standard, sites and dates.", metavar="FILE"),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write one self-contained page with the runs' verdicts and the evidence for them."""
    from cxrgate.report import write_report

    write_report(
        db, runs, out, with_images=with_images, with_case_ids=with_case_ids, with_reports=with_reports, study=study
    )
    print(printable(f"Wrote {out}."))
