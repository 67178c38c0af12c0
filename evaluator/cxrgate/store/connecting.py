"""Opens a DuckDB file, waiting a while for another program to let go of it."""

import contextlib
import time
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.store.damage import damaged, is_damage, naming_damage, refuse_truncated
from cxrgate.store.memory_limit import Settings

_HELD = ("lock", "different configuration", "already attached", "already open", "being used by another process")
_READ_ONLY = ("permission denied", "read-only file system")
_CONFIG: Settings = {
    "autoinstall_known_extensions": False,
    # By default DuckDB keeps hundreds of megabytes that it has freed.
    "allocator_flush_threshold": "1MB",
    "allocator_bulk_deallocation_flush_threshold": "1MB",
}


class UnavailableError(Exception):
    """The file is sound, but cannot be opened or written just now."""


def connect(path: Path, shown: Path, settings: Settings, *, read_only: bool, patience: float) -> DuckDBPyConnection:
    """`shown` is the file that errors name, of which `path` may be a copy."""
    deadline = time.monotonic() + patience
    while True:
        try:
            # An absolute path cannot be taken for one of DuckDB's remote schemes, such as md:.
            connection = duckdb.connect(path.resolve(), read_only=read_only, config=_CONFIG | settings)
        except duckdb.Error as error:
            if is_damage(error):
                raise damaged(shown, error) from error
            text = str(error).replace(str(path.resolve()), "").lower()
            if not read_only and any(sign in text for sign in _READ_ONLY):
                raise UnavailableError(f"{shown} is read-only") from error
            if "block" in text or not any(sign in text for sign in _HELD):
                raise InputError(f"Cannot open {shown} as a database; check --db. {error}") from error
            if time.monotonic() >= deadline:
                raise UnavailableError(f"{shown} is open in another program") from error
            time.sleep(0.05)
        else:
            with contextlib.ExitStack() as stack, naming_damage(shown):
                stack.enter_context(connection).execute("SET enable_progress_bar = false")
                refuse_truncated(connection, path, shown)
                stack.pop_all()
            return connection
