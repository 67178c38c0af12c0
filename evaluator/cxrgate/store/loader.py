"""Moves journal records into the tables, in short transactions that also note how far each journal is loaded."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.store.journal import Row, read_header, read_records
from cxrgate.store.schema import table_keys

# Small enough that loading adds little to a run's memory, large enough that a big import is few transactions.
_BATCH_BYTES = 512 << 10


def _loaded_bytes(connection: DuckDBPyConnection) -> dict[str, int]:
    return dict(connection.execute("SELECT journal, loaded FROM stored_journals").fetchall())


def has_news(connection: DuckDBPyConnection, journals: Sequence[BinaryIO]) -> bool:
    loaded = _loaded_bytes(connection) if journals else {}
    return any(os.fstat(file.fileno()).st_size > loaded.get(Path(file.name).name, 0) for file in journals)


def load(connection: DuckDBPyConnection, journals: Sequence[BinaryIO]) -> None:
    loaded = _loaded_bytes(connection)
    for file in journals:
        run = read_header(file)
        if run is None:
            continue
        name = Path(file.name).name
        start = offset = file.seek(max(file.tell(), loaded.get(name, 0)))
        batch: list[Row] = []
        for record, offset in read_records(file):
            batch.append(record)
            if offset - start >= _BATCH_BYTES:
                _commit(connection, run, batch, name, offset)
                start, batch = offset, []
        if batch:
            _commit(connection, run, batch, name, offset)


def _commit(connection: DuckDBPyConnection, run: str, records: Iterable[Row], journal: str, offset: int) -> None:
    replaced: set[str] = set()
    pending: dict[str, list[Row]] = defaultdict(list)
    for record in records:
        for table, rows in record.get("replace", {}).items():
            replaced.add(table)
            pending[table] = list(rows)
        for table, rows in record.get("put", {}).items():
            pending[table].extend(rows)
    connection.begin()
    for table, rows in pending.items():
        key = table_keys()[table]
        if table in replaced:
            connection.execute(f"DELETE FROM {table} WHERE run = ?", [run])
        if rows:
            _put(connection, table, key, run, rows)
    connection.execute("DELETE FROM stored_journals WHERE journal = ?", [journal])
    connection.execute("INSERT INTO stored_journals VALUES (?, ?)", [journal, offset])
    connection.commit()


def _put(connection: DuckDBPyConnection, table: str, key: list[str], run: str, rows: list[Row]) -> None:
    types = {name: str(kind) for name, kind, *_ in connection.execute(f"FROM {table} LIMIT 0").description}
    blank = dict.fromkeys(types)
    rows = [{**blank, **row, "run": run} for row in rows]
    if unknown := {name for row in rows if len(row) > len(blank) for name in row} - blank.keys():
        raise ValueError(f"{table} has no column {', '.join(sorted(unknown))}")
    if key:
        rows = list({tuple(row[name] for name in key): row for row in rows}.values())
    # DuckDB's own JSON reader is as quick here as Arrow, and spares a run Arrow's start-up time and memory.
    # It reads a line a row: one constant document would be folded into an object for each cell, at 100 times its size.
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE staged AS "
        "SELECT unnest(from_json_strict(line, $types)) FROM unnest(string_split($lines, chr(10))) AS lines (line)",
        {"lines": b"\n".join(map(orjson.dumps, rows)).decode(), "types": orjson.dumps(types).decode()},
    )
    if key:
        same = " AND ".join(f'{table}."{name}" IS NOT DISTINCT FROM staged."{name}"' for name in key)
        connection.execute(f"DELETE FROM {table} USING staged WHERE {table}.run = ? AND {same}", [run])
    connection.execute(f"INSERT INTO {table} BY NAME FROM staged")
    connection.execute("DROP TABLE staged")
