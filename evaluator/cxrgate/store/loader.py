"""Moves journal records into the tables, in short transactions that also note how far each journal is loaded."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import duckdb
import orjson
from duckdb import DuckDBPyConnection

from cxrgate.store.backlog import Backlog, find_backlog
from cxrgate.store.journal import DamagedJournalError, Row, read_header, read_records
from cxrgate.store.owners import table_keys, tables_digest
from cxrgate.store.schema import join_unions

# The least is so that loading adds little to a run's memory. With it, half of a big import's load is overhead.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 512 << 10, 4 << 20
_BATCHES = 20
_MISFITS = (duckdb.DataError, duckdb.IntegrityError, duckdb.InvalidInputException, LookupError, TypeError, ValueError)


class _UnknownNameError(LookupError):
    """Most often a misspelling in the rows that a task returns."""


class OutOfTimeError(Exception):
    """Loading stopped between two transactions, and the next load goes on from there."""


def load(
    connection: DuckDBPyConnection, journals: Sequence[BinaryIO], has_time: Callable[[], bool] = lambda: True
) -> tuple[Backlog, dict[Path, str]]:
    """Also returns the journals that are damaged, and how. Each is loaded up to its damage, and holds up no other."""
    backlog, damaged = find_backlog(connection, journals), {}
    for file, start, end in backlog.ready:
        try:
            if (header := read_header(file)) is not None:
                file.seek(max(file.tell(), start))
                _load_until(connection, header, file, end, has_time)
        except DamagedJournalError as error:
            damaged[Path(file.name)] = str(error)
    return backlog, damaged


def _load_until(
    connection: DuckDBPyConnection, header: Row, file: BinaryIO, end: int, has_time: Callable[[], bool]
) -> None:
    run, name, start = str(header["run"]), Path(file.name).name, file.tell()
    size = min(max((end - start) // _BATCHES, _LEAST_BATCH_BYTES), _MOST_BATCH_BYTES)
    batch: list[tuple[Row, int]] = []
    try:
        for record, offset in read_records(file):
            if offset > end:
                break
            # Another install's summary was computed by views that may be defined otherwise here.
            if header.get("tables") != tables_digest() and "stored_summaries" in record.get("replace", ()):
                record["replace"]["stored_summaries"] = []
            batch.append((record, offset))
            if offset - start >= size:
                full, start, batch = batch, offset, []
                _commit_sound(connection, run, full, name)
                if not has_time():
                    raise OutOfTimeError
    finally:
        if batch:
            _commit_sound(connection, run, batch, name)


def _commit_sound(connection: DuckDBPyConnection, run: str, batch: Sequence[tuple[Row, int]], journal: str) -> None:
    """Halves a batch that does not fit the tables, until the record at fault is found."""
    connection.begin()
    try:
        _store(connection, run, (record for record, _ in batch), journal, batch[-1][1])
    except _MISFITS as error:
        connection.rollback()
        if len(batch) == 1:
            # Other errors may quote a patient's data.
            cause = error if isinstance(error, _UnknownNameError) else type(error).__name__
            raise DamagedJournalError(f"a record does not fit the tables: {cause}") from error
        for half in batch[: len(batch) // 2], batch[len(batch) // 2 :]:
            _commit_sound(connection, run, half, journal)
    else:
        connection.commit()


def _store(connection: DuckDBPyConnection, run: str, records: Iterable[Row], journal: str, offset: int) -> None:
    replaced: set[str] = set()
    # In the order of writing: rows that follow each other as one list, and each piece of columns as its text.
    pending: dict[str, list[list[Row] | str]] = defaultdict(list)
    for record in records:
        for table in record.get("replace", {}):
            replaced.add(table)
            pending[table] = []
        for table, rows in (*record.get("replace", {}).items(), *record.get("put", {}).items()):
            if pending[table] and isinstance(earlier := pending[table][-1], list):
                earlier.extend(rows)
            else:
                pending[table].append(list(rows))
        for table, text in record.get("columns", {}).items():
            pending[table].append(text)
    for table, pieces in pending.items():
        if (key := table_keys().get(table)) is None:
            raise _UnknownNameError(f"no installed task has a table {table}")
        if table in replaced:
            connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
        for piece in filter(None, pieces):
            _put(connection, table, key, run, piece)
    if "stored_runs" in pending:
        join_unions(connection)
    connection.execute("DELETE FROM stored_journals WHERE journal = ?", [journal])
    connection.execute("INSERT INTO stored_journals VALUES (?, ?)", [journal, offset])


def _put(connection: DuckDBPyConnection, table: str, key: list[str], run: str, piece: list[Row] | str) -> None:
    types = {name: str(kind) for name, kind, *_ in connection.execute(f"FROM {table} LIMIT 0").description}
    if isinstance(piece, str):
        _stage_columns(connection, table, types, run, piece)
    else:
        _stage_rows(connection, table, types, key, run, piece)
    if key:
        same = " AND ".join(f'{table}."{name}" IS NOT DISTINCT FROM staged."{name}"' for name in key)
        connection.execute(f"DELETE FROM {table} USING staged WHERE {table}.run = ? AND {same}", [run])
    connection.execute(f"INSERT INTO {table} BY NAME FROM staged")
    connection.execute("DROP TABLE staged")


def _stage_rows(
    connection: DuckDBPyConnection, table: str, types: dict[str, str], key: list[str], run: str, rows: list[Row]
) -> None:
    blank = dict.fromkeys(types)
    rows = [{**blank, **row, "run": run} for row in rows]
    _refuse_unknown(table, {name for row in rows if len(row) > len(blank) for name in row} - blank.keys())
    if key:
        rows = list(dict(zip(map(itemgetter(*key), rows), rows, strict=True)).values())
    # One at a time, since orjson gives each result a buffer of some kilobytes.
    lines = bytearray()
    for row in rows:
        lines += orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    # A line a row: one constant document would be folded into an object for each cell, at 100 times its size.
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE staged AS "
        "SELECT unnest(from_json_strict(line, $types)) FROM unnest(string_split($lines, chr(10))) AS lines (line)",
        {"lines": lines[:-1].decode(), "types": orjson.dumps(types).decode()},
    )


def _stage_columns(connection: DuckDBPyConnection, table: str, types: dict[str, str], run: str, text: str) -> None:
    from cxrgate.store.columns import decode

    columns = decode(text)
    _refuse_unknown(table, set(columns.column_names) - types.keys())
    connection.execute(f"CREATE OR REPLACE TEMP TABLE staged AS FROM {table} LIMIT 0")
    # As a bare stream, for which DuckDB does not import pyarrow.dataset.
    connection.register("given", columns.__arrow_c_stream__())
    connection.execute("INSERT INTO staged BY NAME SELECT ? AS run, * FROM given", [run])
    connection.unregister("given")


def _refuse_unknown(table: str, columns: set[str]) -> None:
    if columns:
        raise _UnknownNameError(f"{table} has no column {', '.join(sorted(columns))}")
