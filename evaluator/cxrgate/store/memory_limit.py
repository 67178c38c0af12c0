"""The memory limit of our own queries. Left alone, DuckDB takes over a gigabyte to rank five million scores."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.stopping import private_folder
from cxrgate_common.cores import usable_cores

MEMORY_LIMIT = "500MB"
# Each thread needs its own share of the limit.
_MOST_THREADS = 2

T = TypeVar("T")
Settings = dict[str, str | bool | int | float | list[str]]


@contextlib.contextmanager
def spill_settings(*, limited: bool = True) -> Iterator[Settings]:
    """Settings that send what does not fit in memory to a private folder, since it is patient data.

    They are empty on a machine with no writable temporary folder.
    """
    try:
        folder = private_folder()
    except OSError:
        yield {}
        return
    with folder as path:
        threads: Settings = {"threads": min(usable_cores(), _MOST_THREADS)} if limited else {}
        yield threads | {"temp_directory": str(path)}


def limit_memory(connection: DuckDBPyConnection) -> None:
    """For a connection opened with `spill_settings`. The limit comes after opening, which may replay a large log."""
    # Kept, since DuckDB 1.4 reports RESET as done but does not apply it.
    connection.execute("SET VARIABLE usual_memory_limit = current_setting('memory_limit')")
    with contextlib.suppress(duckdb.OutOfMemoryException, duckdb.IOException):
        connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'")


def lifting_limit(connection: DuckDBPyConnection, read: Callable[[], T]) -> T:
    """Some operators cannot spill, and a disk can be full. The query then gets DuckDB's usual limit."""
    try:
        return read()
    except (duckdb.OutOfMemoryException, duckdb.IOException):
        connection.execute(
            "SET memory_limit = coalesce(getvariable('usual_memory_limit'), current_setting('memory_limit'))"
        )
        return read()
