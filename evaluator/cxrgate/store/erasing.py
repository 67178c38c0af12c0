"""Removes runs by writing the file anew, since DuckDB leaves deleted rows in its free blocks."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.errors import IncompleteError
from cxrgate.phrasing import sql_text
from cxrgate.stopping import interrupted_by, removing
from cxrgate.store import schema
from cxrgate.store.database import Store
from cxrgate.store.memory_limit import spill_settings

# Long enough for a process that opened the old file just before it was replaced to be refused its lock.
_HANDOVER_SECONDS = 0.2
_TABLES = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'old' ORDER BY table_oid"


def erase(store: Store, runs: Sequence[str]) -> None:
    """The old file is whole until the new one takes its place. What analysts have made in it is kept."""
    real = store.path.resolve()
    with (
        store.without_journals(runs),
        removing(store.journals / f"{secrets.token_hex(4)}.draft") as draft,
        removing(Path(f"{draft}.wal")),
        spill_settings() as settings,
        duckdb.connect(config={"autoinstall_known_extensions": False, **settings}) as connection,
        interrupted_by(connection.interrupt),
    ):
        try:
            # This keeps every writer out. They leave their results in journals, for the new file.
            connection.execute(f"ATTACH {sql_text(real)} AS old (READ_ONLY)")
            if Path(f"{real}.wal").exists():
                raise IncompleteError(f"Another program has just written {store.path}; try again.")
            _copy_without(connection, draft, runs)
            _copy_access(real, draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(real)
        except (OSError, duckdb.Error) as error:
            raise IncompleteError(f"Nothing was deleted, since {store.path} cannot be written anew: {error}") from error
        time.sleep(_HANDOVER_SECONDS)


def _copy_without(connection: DuckDBPyConnection, draft: Path, runs: Sequence[str]) -> None:
    connection.execute("SET enable_progress_bar = false")
    connection.execute(f"ATTACH {sql_text(draft)} AS new (STORAGE_VERSION 'v1.2.0')")
    connection.execute("USE old")
    ours = schema.result_tables(connection)
    connection.execute("COPY FROM DATABASE old TO new (SCHEMA)")
    for owner, table in connection.execute(_TABLES).fetchall():
        name = f"{_name(owner)}.{_name(table)}"
        copy = f"INSERT INTO new.{name} FROM old.{name}"
        if owner == "main" and table in ours:
            connection.execute(f"{copy} WHERE NOT list_contains(?, run)", [list(runs)])
        else:
            connection.execute(copy)
    connection.execute("CHECKPOINT new")
    connection.execute("DETACH new")


def _copy_access(old: Path, new: Path) -> None:
    """Otherwise a delete by root, or by a colleague, would lock the file's usual users out."""
    was = old.stat()
    for owner in (-1, was.st_gid), (was.st_uid, -1):
        with contextlib.suppress(PermissionError):
            os.chown(new, *owner)
    shutil.copymode(old, new)


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
