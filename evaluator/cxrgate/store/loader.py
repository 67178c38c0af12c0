"""Moves journal records into the tables, in short transactions that also note how far each journal is loaded."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import duckdb
import orjson
from duckdb import DuckDBPyConnection

from cxrgate.store.journal import DamagedJournalError, Row, read_header, read_records
from cxrgate.store.schema import table_keys

# Small enough that loading adds little to a run's memory, large enough that a big import is few transactions.
_BATCH_BYTES = 512 << 10
_MISFITS = (duckdb.DataError, duckdb.IntegrityError, duckdb.InvalidInputException, LookupError, TypeError, ValueError)


def _loaded_bytes(connection: DuckDBPyConnection) -> dict[str, int]:
    return dict(connection.execute("SELECT journal, loaded FROM stored_journals").fetchall())


def has_news(connection: DuckDBPyConnection, journals: Sequence[BinaryIO]) -> bool:
    loaded = _loaded_bytes(connection) if journals else {}
    return any(os.fstat(file.fileno()).st_size > loaded.get(Path(file.name).name, 0) for file in journals)


def load(connection: DuckDBPyConnection, journals: Sequence[BinaryIO]) -> dict[Path, str]:
    """Gives the journals that are damaged, and how. Each is loaded up to its damage, and holds up no other."""
    loaded, damaged = _loaded_bytes(connection), {}
    for file in journals:
        path = Path(file.name)
        try:
            if (run := read_header(file)) is not None:
                file.seek(max(file.tell(), loaded.get(path.name, 0)))
                _load_rest(connection, run, file)
        except DamagedJournalError as error:
            damaged[path] = str(error)
    return damaged


def _load_rest(connection: DuckDBPyConnection, run: str, file: BinaryIO) -> None:
    name, start = Path(file.name).name, file.tell()
    batch: list[tuple[Row, int]] = []
    try:
        for record, offset in read_records(file):
            batch.append((record, offset))
            if offset - start >= _BATCH_BYTES:
                full, start, batch = batch, offset, []
                _commit_sound(connection, run, full, name)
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
            raise DamagedJournalError(f"a record does not fit the tables: {type(error).__name__}") from error
        for half in batch[: len(batch) // 2], batch[len(batch) // 2 :]:
            _commit_sound(connection, run, half, journal)
    else:
        connection.commit()


def _store(connection: DuckDBPyConnection, run: str, records: Iterable[Row], journal: str, offset: int) -> None:
    replaced: set[str] = set()
    pending: dict[str, list[Row]] = defaultdict(list)
    for record in records:
        for table, rows in record.get("replace", {}).items():
            replaced.add(table)
            pending[table] = list(rows)
        for table, rows in record.get("put", {}).items():
            pending[table].extend(rows)
    for table, rows in pending.items():
        key = table_keys()[table]
        if table in replaced:
            connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
        if rows:
            _put(connection, table, key, run, rows)
    connection.execute("DELETE FROM stored_journals WHERE journal = ?", [journal])
    connection.execute("INSERT INTO stored_journals VALUES (?, ?)", [journal, offset])


def _put(connection: DuckDBPyConnection, table: str, key: list[str], run: str, rows: list[Row]) -> None:
    types = {name: str(kind) for name, kind, *_ in connection.execute(f"FROM {table} LIMIT 0").description}
    blank = dict.fromkeys(types)
    rows = [{**blank, **row, "run": run} for row in rows]
    if unknown := {name for row in rows if len(row) > len(blank) for name in row} - blank.keys():
        raise ValueError(f"{table} has no column {', '.join(sorted(unknown))}")
    if key:
        rows = list(dict(zip(map(itemgetter(*key), rows), rows, strict=True)).values())
    # One at a time, since orjson gives each result a buffer of some kilobytes.
    lines = bytearray()
    for row in rows:
        lines += orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    # DuckDB's own JSON reader is as quick here as Arrow, and spares a run Arrow's start-up time and memory.
    # It reads a line a row: one constant document would be folded into an object for each cell, at 100 times its size.
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE staged AS "
        "SELECT unnest(from_json_strict(line, $types)) FROM unnest(string_split($lines, chr(10))) AS lines (line)",
        {"lines": lines[:-1].decode(), "types": orjson.dumps(types).decode()},
    )
    if key:
        same = " AND ".join(f'{table}."{name}" IS NOT DISTINCT FROM staged."{name}"' for name in key)
        connection.execute(f"DELETE FROM {table} USING staged WHERE {table}.run = ? AND {same}", [run])
    connection.execute(f"INSERT INTO {table} BY NAME FROM staged")
    connection.execute("DROP TABLE staged")
