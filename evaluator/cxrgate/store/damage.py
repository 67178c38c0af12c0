"""Tells a database that is damaged, or was copied only in part, from one that is merely busy."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError

_HEADER_BYTES = 3 * 4096
_SIGNS = ("could not read enough bytes", "could not read all bytes", "corrupt database file")


def is_damage(error: duckdb.Error) -> bool:
    return any(sign in str(error).lower() for sign in _SIGNS)


def damaged(path: Path, detail: object) -> InputError:
    return InputError(
        f"Cannot open {path} as a database: it is damaged or truncated. Copy it again, or restore it. {detail}"
    )


@contextlib.contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """DuckDB reads a block only when a query needs it, so any query may be the one that finds the damage."""
    try:
        yield
    except duckdb.Error as error:
        if is_damage(error):
            raise damaged(path, error) from error
        raise


def refuse_truncated(connection: DuckDBPyConnection, opened: Path, shown: Path) -> None:
    """So that nothing is added to such a file, even by a command that needs none of the blocks that are gone."""
    query = "SELECT total_blocks, block_size FROM pragma_database_size() WHERE database_name = current_database()"
    for blocks, block_bytes in connection.execute(query).fetchall():
        size = opened.stat().st_size
        # A sound file is shorter than its count of blocks when the last ones are free.
        if blocks and size < _HEADER_BYTES + blocks * block_bytes:
            needed = _HEADER_BYTES + (_last_used_block(connection) + 1) * block_bytes
            if size < needed:
                raise damaged(shown, f"It has {size:,} bytes of at least {needed:,}.")


def _last_used_block(connection: DuckDBPyConnection) -> int:
    tables = connection.execute(
        "SELECT table_name FROM duckdb_tables() WHERE table_name SIMILAR TO '[a-z0-9_]+' AND estimated_size > 0 "
        "AND database_name = current_database() AND schema_name = 'main'"
    ).fetchall()
    blocks = "SELECT greatest(block_id, list_max(additional_block_ids)) FROM pragma_storage_info('\"{}\"')"
    parts = ["SELECT block_id FROM pragma_metadata_info()", *(blocks.format(table) for (table,) in tables)]
    ((last,),) = connection.execute(f"SELECT coalesce(max(block_id), -1) FROM ({' UNION ALL '.join(parts)})").fetchall()
    return int(last)
