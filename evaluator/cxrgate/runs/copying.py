"""Copies a run's rows from a database into a journal, for merging, rescoring and relabelling."""

import contextlib
from collections.abc import Iterator

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.runs.identity import choose_name
from cxrgate.runs.summaries import summary_tables
from cxrgate.store import Journal, Row, Store
from cxrgate.store.owners import table_keys
from cxrgate.store.schema import has_table

_ROWS_A_RECORD = 2000
# Made from a run's results, or merged by rules of their own. Every other table holds facts of the run or its cases.
_NOT_FACTS = (
    *("stored_runs", "stored_shards", "stored_intervals", "stored_comparisons", "stored_verdicts"),
    *("stored_verdict_rules", "stored_audit_findings", "stored_audit_metrics", "stored_monitorings", "stored_drift"),
)


def stored_rows(connection: DuckDBPyConnection, table: str, run: str) -> Iterator[list[Row]]:
    """In batches, and in the form that a journal takes. The table of a task with faulty SQL may be absent."""
    if not has_table(connection, table):
        return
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


def fact_tables(*, of_cases: bool) -> list[str]:
    """The tables, of every task, that hold facts of a run's cases, or else of the run as a whole."""
    made = {*_NOT_FACTS, *summary_tables()}
    return [table for table, key in table_keys().items() if table not in made and ("case_id" in key) == of_cases]


@contextlib.contextmanager
def derived_run(store: Store, family: str, *, named: bool) -> Iterator[tuple[str, Journal]]:
    """The name and journal of a run that is made from another. It is not resumed, so a stop takes its rows back."""
    name = choose_name(store, family, fresh=True)
    if named and name != family:
        raise InputError(f"The name {family} is taken; give --name another.")
    with store.reading() as connection:
        tables = [table for table in table_keys() if has_table(connection, table)]
    with store.writing(name) as journal:
        try:
            yield name, journal
        except (KeyboardInterrupt, SystemExit):
            journal.write(replace={table: [] for table in tables})
            raise
