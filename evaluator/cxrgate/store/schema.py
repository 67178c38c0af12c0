"""Installs the tables, macros and views of the `sql` folder, and carries an older file forward."""

import graphlib
import hashlib
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate_common.plugins import load_group

SQL = Path(__file__).parent / "sql"

MIGRATIONS = [path.read_text(encoding="utf-8") for path in sorted((SQL / "migrations").glob("*.sql"))]
"""MIGRATIONS[n - 1] is the SQL that turns format n into format n + 1. Entries are only ever added."""

# A benchmark joins the shared views by adding a file with one of these prefixes.
_UNIONS = {
    "all_figures": "figures_",
    "case_values": "values_",
    "case_labels": "labels_",
    "run_conditions": "conditions_",
    "task_headlines": "headline_",
}

_empty_files: dict[int, bytes] = {}


def format_version() -> int:
    return len(MIGRATIONS) + 1


@cache
def _files(folder: str) -> dict[str, str]:
    roots = [SQL, *(task.folder / "sql" for task in _tasks())]
    paths = (path for root in roots for path in sorted((root / folder).rglob("*.sql")))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def _tasks() -> list[Any]:
    return list(load_group("cxrgate.tasks", lambda _, task: task).usable.values())


@cache
def table_keys() -> dict[str, list[str]]:
    """Each table of results with its key, from the "-- Key:" line of its file. A table with none only grows."""
    lines = {table: re.search(r"^-- Key: (.+)$", text, re.MULTILINE) for table, text in _files("tables").items()}
    return {table: line[1].replace(",", " ").split() if line else [] for table, line in lines.items()}


@cache
def _views() -> dict[str, str]:
    """In an order in which each follows those that it reads."""
    views = _files("views") | {name: text for task in _tasks() for name, text in task.declared_views().items()}
    for union, prefix in _UNIONS.items():
        members = " UNION ALL BY NAME ".join(f"SELECT * FROM {name}" for name in views if name.startswith(prefix))
        views[union] = f"CREATE OR REPLACE VIEW {union} AS {members}"
    reads = {
        name: sorted(set(re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", text)) & views.keys() - {name})
        for name, text in views.items()
    }
    return {name: views[name] for name in graphlib.TopologicalSorter(reads).static_order()}


@cache
def _digest() -> str:
    texts = [*_files("tables").values(), *_files("macros").values(), *_views().values()]
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def _meta(connection: DuckDBPyConnection, path: Path) -> dict[str, str]:
    names = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    if not names:
        return {}
    if "stored_meta" not in names:
        raise InputError(f"{path} is not a database that cxrgate made; give --db another path.")
    meta: dict[str, str] = dict(connection.execute("SELECT key, value FROM stored_meta").fetchall())
    if int(meta["format_version"]) > format_version():
        raise InputError(
            f"{path} has store format {meta['format_version']}, and this cxrgate reads up to {format_version()}; "
            "upgrade cxrgate. The file was not changed."
        )
    return meta


def is_current(connection: DuckDBPyConnection, path: Path) -> bool:
    """Refuses a file that is newer than this code, or that is not ours."""
    meta = _meta(connection, path)
    return meta.get("format_version") == str(format_version()) and meta.get("sql_sha256") == _digest()


def write_empty(path: Path) -> None:
    """A process binds the views once, and copies that file from then on."""
    if content := _empty_files.get(format_version()):
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.2.0"}) as connection:
        install(connection, path)
        connection.execute("CHECKPOINT")
    _empty_files[format_version()] = path.read_bytes()


def install(connection: DuckDBPyConnection, path: Path) -> None:
    """One transaction, so that a failed upgrade leaves the file as it was. An analyst's own views are kept."""
    if is_current(connection, path):
        return
    meta = _meta(connection, path)
    connection.begin()
    connection.execute("CREATE TABLE IF NOT EXISTS stored_meta (key VARCHAR NOT NULL, value VARCHAR NOT NULL)")
    connection.execute("CREATE TABLE IF NOT EXISTS stored_journals (journal VARCHAR NOT NULL, loaded BIGINT NOT NULL)")
    for view in meta.get("views", "").split():
        connection.execute(f'DROP VIEW IF EXISTS "{view}"')
    for migration in MIGRATIONS[int(meta.get("format_version", format_version())) - 1 :]:
        connection.execute(migration)
    for statement in [*_files("tables").values(), *_files("macros").values(), *_views().values()]:
        connection.execute(statement)
    connection.execute("DELETE FROM stored_meta")
    connection.execute(
        "INSERT INTO stored_meta VALUES ('format_version', ?), ('sql_sha256', ?), ('views', ?)",
        [str(format_version()), _digest(), " ".join(_views())],
    )
    connection.commit()
