from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, RunName
from cxrgate.options import DEFAULT_DB


@app.command("export", rich_help_panel=DECIDE)
def export(
    run: RunName,
    out: Annotated[Path, typer.Option(help="A .csv or .parquet file, or a .zip to submit to CXR-LT.", metavar="FILE")],
    view: Annotated[str | None, typer.Option(help="Write the run's rows of this view instead.", metavar="NAME")] = None,
    id_column: Annotated[
        str | None, typer.Option(help="What to call the ids: by default image, or ImageID in a zip.", metavar="NAME")
    ] = None,
    code: Annotated[Path | None, typer.Option(help="A folder to put in the zip as code/.", metavar="DIR")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write a run's scores or responses as CSV, Parquet or a challenge submission."""
    from cxrgate.runs.export import export_run

    rows = export_run(db, run, out, view=view, id_column=id_column, code=code)
    print(f"Wrote {rows:,} rows to {out}")
