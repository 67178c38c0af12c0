"""Small helpers for reading the store."""

import contextlib
import difflib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from cxrgate.errors import InputError
from cxrgate.store.journal import Row
from cxrgate.store.memory_limit import lifting_limit
from cxrgate.store.schema import require_task

log = logging.getLogger(__name__)


def fetch(connection: DuckDBPyConnection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Row]:
    rows = lifting_limit(connection, lambda: connection.execute(query, parameters).fetchall())
    names = [column[0] for column in connection.description]
    return [dict(zip(names, values, strict=True)) for values in rows]


def fetch_columns(connection: DuckDBPyConnection, query: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A NumPy array for each column of the result."""
    return lifting_limit(connection, lambda: connection.execute(query, parameters).fetchnumpy())


def find_run(connection: DuckDBPyConnection, run: str) -> Row:
    """The run's row of the `runs` view."""
    found = fetch(connection, "SELECT * FROM runs WHERE run = ?", [run])
    if not found:
        names = [row["run"] for row in fetch(connection, "SELECT run FROM stored_runs WHERE probe IS NULL")]
        close = [name for name in names if name.startswith(run)] or difflib.get_close_matches(run, names)
        advice = f"did you mean {' or '.join(close[:3])}?" if close else "`cxrgate runs` lists those there are."
        raise InputError(f"There is no run named {run}; {advice}")
    require_task(connection, found[0]["task"])
    if newer := _newest_namesake(connection, run):
        log.warning("this is the first run named %s; --fresh has since started %s.", run, newer)
    return found[0]


def unambiguous(connection: DuckDBPyConnection, run: str) -> str:
    """A pipeline that runs with --fresh and then gates by name must not be handed the verdict of its first run."""
    if newer := _newest_namesake(connection, run):
        raise InputError(
            f"--fresh has started {newer} since the first run named {run}; name that, or {run}-1 for the first."
        )
    first = run.removesuffix("-1")
    taken = fetch(connection, "SELECT run FROM stored_runs WHERE run = ?", [run])
    return first if not taken and _newest_namesake(connection, first) else run


def _newest_namesake(connection: DuckDBPyConnection, run: str) -> str | None:
    query = "SELECT run FROM stored_runs WHERE family = $run AND run <> $run ORDER BY started_at DESC LIMIT 1"
    return next((str(row["run"]) for row in fetch(connection, query, {"run": run})), None)


@contextlib.contextmanager
def user_query(connection: DuckDBPyConnection, query: str, parameters: object = None) -> Iterator[DuckDBPyRelation]:
    """A relation is lazy, so its errors are translated for as long as the caller reads it."""
    if not query.strip(" \t\r\n;"):
        raise InputError("The query is empty; try: cxrgate sql 'FROM runs'.")
    try:
        relation: DuckDBPyRelation | None = connection.sql(query, params=parameters)
        # COPY ... TO and the like give no rows.
        yield connection.sql("SELECT true AS done") if relation is None else relation
    except duckdb.Error as error:
        if "read-only mode" in str(error):
            raise InputError("cxrgate only reads the results; to change the file, open it with DuckDB.") from error
        raise InputError(f"DuckDB refused the query: {error}") from error
