"""Runs our own queries in little memory. Left alone, DuckDB takes a gigabyte to rank five million scores."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate_common.cores import usable_cores

T = TypeVar("T")
Settings = dict[str, str | bool | int | float | list[str]]

# Each thread needs its own share of the limit.
_MOST_THREADS = 2
_NO_ROOM = (duckdb.OutOfMemoryException, duckdb.IOException)

_remedies: dict[DuckDBPyConnection, list[str]] = {}


class Budget(IntEnum):
    """Megabytes for DuckDB, by what it reads. DuckDB sets aside room for each operator, however few the rows."""

    TABLES = 64
    SUMMARY = 96
    METRICS = 240


@contextlib.contextmanager
def frugal_settings() -> Iterator[Settings]:
    """What does not fit goes to a private folder: it is patient data, and DuckDB's file names are not unique.

    Connections of one process share their limits unless their settings differ, as these always do.
    """
    try:
        folder = tempfile.TemporaryDirectory(prefix="cxrgate-")
    except OSError:
        yield {}
        return
    with folder:
        yield {"threads": min(usable_cores(), _MOST_THREADS), "temp_directory": folder.name}


@contextlib.contextmanager
def bounded(connection: DuckDBPyConnection, megabytes: int) -> Iterator[None]:
    """For a connection opened with `frugal_settings`. The limit comes after opening, which may replay a large log."""
    # Not RESET, which DuckDB 1.4 reports as done but does not apply.
    ((usual,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    with contextlib.suppress(*_NO_ROOM):
        connection.execute(f"SET memory_limit = '{megabytes:d}MB'")
    higher = (f"SET memory_limit = '{megabytes * factor:.0f}MB'" for factor in (1.5, 2, 4))
    _remedies[connection] = ["SET threads = 1", *higher, f"SET memory_limit = '{usual}'"]
    try:
        yield
    finally:
        del _remedies[connection]


def with_enough_memory(connection: DuckDBPyConnection, read: Callable[[], T]) -> T:
    """Some operators cannot spill, and a disk can be full, so a query may need more than one try."""
    while True:
        try:
            return read()
        except _NO_ROOM:
            if not _remedies.get(connection):
                raise
        connection.execute(_remedies[connection].pop(0))
