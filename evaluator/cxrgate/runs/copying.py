"""Copies a run's rows from a database into a journal, for merging and rescoring."""

from collections.abc import Iterator

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.store import Journal, Row

_ROWS_A_RECORD = 2000


def stored_rows(connection: DuckDBPyConnection, table: str, run: str) -> Iterator[list[Row]]:
    """In batches, and in the form that a journal takes."""
    cursor = connection.cursor().execute(
        f"SELECT to_json(own) FROM (SELECT * EXCLUDE (run) FROM {table} WHERE run = $run) AS own",
        {"run": run},
    )
    with cursor:
        while batch := cursor.fetchmany(_ROWS_A_RECORD):
            yield [orjson.loads(text) for (text,) in batch]


def copy_table(connection: DuckDBPyConnection, table: str, run: str, journal: Journal) -> None:
    for rows in stored_rows(connection, table, run):
        journal.write({table: rows})
