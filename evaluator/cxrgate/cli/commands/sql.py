from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB


@app.command(rich_help_panel=DECIDE)
def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. It can read, not change, the results.", metavar="QUERY")],
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Query the results, those of a run in progress too."""
    from cxrgate.store import Store
    from cxrgate.store.queries import user_query

    with Store(db).reading(limited=False) as connection, user_query(connection, db, query) as relation:
        # A projection numbers repeated column names, which would otherwise hide each other in a row object.
        relation = relation.project("*")
        columns = relation.columns
        if any("TIME ZONE" in str(kind) for kind in relation.types):
            rows = relation.to_arrow_table().to_pylist(maps_as_pydicts="strict")  # DuckDB's own conversion needs pytz
        else:
            rows = [dict(zip(columns, values, strict=True)) for values in relation.fetchall()]
    print_rows(rows, format, columns=columns, digits=6)


@app.command(rich_help_panel=DECIDE)
def runs(
    run: Annotated[str | None, typer.Argument(help="Print this run's summary instead.", metavar="[RUN]")] = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """List the runs, or sum one up."""
    from cxrgate.store import Store, fetch

    if run is not None:
        from cxrgate.cli.running import print_summary

        print_summary(db, run, format)
        return
    columns = ["run", "task", "model", "planned", "completed", "failed", "status", "started", "tags"]
    query = f"""
        SELECT {", ".join(columns)} FROM (SELECT *, strftime(started_at, '%Y-%m-%d %H:%M') AS started FROM runs)
        WHERE probe IS NULL ORDER BY started_at"""
    with Store(db).reading() as connection:
        print_rows(fetch(connection, query), format, columns=columns)
