"""Sorts what is not yet loaded into journals that this install can load, and those that wait for one that can."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from duckdb import DuckDBPyConnection

from cxrgate.store.journal import DamagedJournalError, read_header, read_records
from cxrgate.store.owners import CORE, installed, tables_digest
from cxrgate.store.schema import task_faults


class Backlog(NamedTuple):
    ready: list[tuple[BinaryIO, int, int]]
    """Each journal, with the offsets from which and up to which it is to be loaded."""
    waiting: set[Path]
    """Journals of a task that this install lacks, cannot use, or has in an older version."""


def find_backlog(connection: DuckDBPyConnection, journals: Sequence[BinaryIO]) -> Backlog:
    backlog = Backlog([], set())
    if not journals:
        return backlog
    loaded = dict(connection.execute("SELECT journal, loaded FROM stored_journals").fetchall())
    faults = task_faults(connection)
    tasks = installed().owners.keys() - faults.keys()
    waiting_runs = set()
    for file in journals:
        path = Path(file.name)
        start, end = loaded.get(path.name, 0), os.fstat(file.fileno()).st_size
        if end <= start:
            continue
        # Damage is for the loader to find, which loads what comes before it.
        with contextlib.suppress(DamagedJournalError):
            if header := read_header(file):
                if end == file.tell():
                    continue
                run, same_tables = str(header["run"]), header.get("tables") == tables_digest() and not faults
                # A run's journals are loaded in the order of writing, since a later row overwrites an earlier.
                if run in waiting_runs or not (same_tables or _fits(connection, file, tasks)):
                    waiting_runs.add(run)
                    backlog.waiting.add(path)
                    continue
        backlog.ready.append((file, start, end))
    return backlog


def _fits(connection: DuckDBPyConnection, file: BinaryIO, tasks: set[str]) -> bool:
    """Whether the journal's run is of one of these tasks, and has only their tables and columns."""
    owner_of = {table: name for name, owner in installed().owners.items() if name in tasks for table in owner.tables}
    columns: dict[str, set[str]] = {}
    for record, _ in read_records(file):
        try:
            # Only the shared tables are written as columns.
            if any(owner_of.get(table) != CORE for table in record.get("columns", {})):
                return False
            for table, rows in (*record.get("replace", {}).items(), *record.get("put", {}).items()):
                if table not in owner_of or (table == "stored_runs" and any(row["task"] not in tasks for row in rows)):
                    return False
                if owner_of[table] != CORE:
                    if table not in columns:
                        columns[table] = {name for name, *_ in connection.execute(f"FROM {table} LIMIT 0").description}
                    if any(row.keys() - columns[table] for row in rows):
                        return False
        except (AttributeError, LookupError, TypeError) as error:
            raise DamagedJournalError("a record is not rows by table") from error
    return True
