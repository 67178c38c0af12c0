"""Runs our own queries in little memory. Left alone, DuckDB takes a gigabyte to rank five million scores."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate_gateway.imaging.pool import usable_cores

T = TypeVar("T")
Settings = dict[str, str | bool | int | float | list[str]]

# Each thread needs its own share of the limit.
_MOST_THREADS = 2

_remedies: dict[DuckDBPyConnection, list[str]] = {}


class Budget(IntEnum):
    """Megabytes for DuckDB, by what it reads. DuckDB sets aside room for each operator, however few the rows."""

    TABLES = 64
    SUMMARY = 96
    METRICS = 256


@contextlib.contextmanager
def frugal_settings(megabytes: int) -> Iterator[Settings]:
    """What does not fit goes to a private folder: it is patient data, and DuckDB's file names are not unique."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="cxrgate-")
    except OSError:
        yield {}
        return
    with folder:
        threads = min(usable_cores(), _MOST_THREADS)
        yield {"memory_limit": f"{megabytes}MB", "threads": threads, "temp_directory": folder.name}


@contextlib.contextmanager
def growing(connection: DuckDBPyConnection, megabytes: int) -> Iterator[None]:
    """Lets `with_enough_memory` make room on a connection that was opened with `frugal_settings`."""
    higher = (f"SET memory_limit = '{megabytes * factor:.0f}MB'" for factor in (1.5, 2, 4))
    _remedies[connection] = ["SET threads = 1", *higher, "RESET memory_limit"]
    try:
        yield
    finally:
        del _remedies[connection]


def with_enough_memory(connection: DuckDBPyConnection, read: Callable[[], T]) -> T:
    """Some operators cannot spill, and a disk can be full, so a query may need more than one try."""
    while True:
        try:
            return read()
        except (duckdb.OutOfMemoryException, duckdb.IOException):
            if not _remedies.get(connection):
                raise
        connection.execute(_remedies[connection].pop(0))
