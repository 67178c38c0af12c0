"""Small helpers for reading the store."""

import contextlib
import difflib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from cxrgate.errors import InputError
from cxrgate.store.damage import is_damage
from cxrgate.store.inputs import protect_inputs
from cxrgate.store.journal import Row
from cxrgate.store.memory_limit import lifting_limit
from cxrgate.store.owners import without_comments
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
    """The run's row of the `runs` view. Its `run` is the stored name, which for `NAME-1` is `NAME`."""
    found = fetch(connection, "SELECT * FROM runs WHERE run = ?", [resolve_run(connection, run)])
    if not found:
        names = [row["run"] for row in fetch(connection, "SELECT run FROM stored_runs WHERE probe IS NULL")]
        close = [name for name in names if name.startswith(run)] or difflib.get_close_matches(run, names)
        advice = f"did you mean {' or '.join(close[:3])}?" if close else "`cxrgate runs` lists those there are."
        raise InputError(f"There is no run named {run}; {advice}")
    require_task(connection, found[0]["task"])
    if newer := _newest_namesake(connection, run):
        log.warning("this is the first run named %s; --fresh has since started %s.", run, newer)
    return found[0]


def resolve_run(connection: DuckDBPyConnection, run: str) -> str:
    """Once --fresh has started NAME-2, the first run is also called NAME-1, unless another run has that name."""
    first = run.removesuffix("-1")
    if first == run or fetch(connection, "SELECT run FROM stored_runs WHERE run = ?", [run]):
        return run
    return first if _newest_namesake(connection, first) else run


def refuse_ambiguous(connection: DuckDBPyConnection, run: str) -> None:
    """A pipeline that runs with --fresh and then gates by name must not be handed the verdict of its first run."""
    if newer := _newest_namesake(connection, run):
        raise InputError(
            f"--fresh has started {newer} since the first run named {run}; name that, or {run}-1 for the first."
        )


def _newest_namesake(connection: DuckDBPyConnection, run: str) -> str | None:
    query = "SELECT run FROM stored_runs WHERE family = $run AND run <> $run ORDER BY started_at DESC LIMIT 1"
    return next((str(row["run"]) for row in fetch(connection, query, {"run": run})), None)


@contextlib.contextmanager
def user_query(
    connection: DuckDBPyConnection, db: Path, query: str, parameters: object = None
) -> Iterator[DuckDBPyRelation]:
    """A relation is lazy, so its errors are translated for as long as the caller reads it."""
    if not query.strip(" \t\r\n;"):
        raise InputError("The query is empty; try: cxrgate sql 'FROM runs'.")
    try:
        for target in _copy_targets(query, parameters):
            protect_inputs(connection, db, Path(target).expanduser())
        relation: DuckDBPyRelation | None = connection.sql(query, params=parameters)
        # COPY ... TO and the like give no rows.
        yield connection.sql("SELECT true AS done") if relation is None else relation
    except duckdb.Error as error:
        if is_damage(error):
            raise
        if "read-only mode" in str(error):
            raise InputError("cxrgate only reads the results; to change the file, open it with DuckDB.") from error
        raise InputError(f"DuckDB refused the query: {error}") from error


def _copy_targets(query: str, parameters: object) -> Iterator[str]:
    """The files that COPY ... TO names outright or by a parameter. One that an expression makes is not seen."""
    text = without_comments(query)
    if not re.search(r"\bCOPY\b", text, re.IGNORECASE):
        return
    for found in re.finditer(r"""\bTO\s*(?:(['"])((?:(?!\1).|\1\1)+)\1|(\(?\s*[?$])|([\w.]+))""", text, re.IGNORECASE):
        quote, quoted, is_parameter, bare = found.groups()
        if not is_parameter:
            yield bare or quoted.replace(quote * 2, quote)
        elif isinstance(parameters, Mapping | Sequence):
            yield from map(str, parameters.values() if isinstance(parameters, Mapping) else parameters)
