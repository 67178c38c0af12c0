from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, RunName, with_options
from cxrgate.options import DEFAULT_DB, ExportOptions
from cxrgate.terminal import printable


@app.command("export", rich_help_panel=DECIDE)
@with_options(options=ExportOptions)
def export(run: RunName, *, db: Db = DEFAULT_DB, options: ExportOptions) -> None:
    """Write a run's scores or responses as CSV, Parquet or a challenge submission."""
    from cxrgate.runs.export import export_run

    rows = export_run(db, run, options)
    print(printable(f"Wrote {rows:,} rows to {options.out}"))
