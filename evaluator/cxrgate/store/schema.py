"""Brings a database up to date with this install's SQL, and leaves alone whatever the install does not own."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import orjson
from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.store.building import build, make_way_for_core, relation_names
from cxrgate.store.owners import CORE, SQL, FaultySqlError, Owner, installed
from cxrgate.store.unions import UNIONS, Members, create_union

MIGRATIONS = [path.read_text(encoding="utf-8") for path in sorted((SQL / "migrations").glob("*.sql"))]
"""MIGRATIONS[n - 1] is the SQL that turns format n into format n + 1. Entries are only ever added."""

_empty_files: dict[str, bytes] = {}


@dataclass
class _Contents:
    """What a database notes of itself in `stored_meta`."""

    format: int
    core_version: str = ""
    owners: dict[str, Owner] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    """Why SQL with each digest failed in this database, so that no later command tries it again."""


def format_version() -> int:
    return len(MIGRATIONS) + 1


def is_current(connection: DuckDBPyConnection, path: Path) -> bool:
    """Refuses a file that is newer than this code, or that is not ours."""
    contents = _checked_contents(connection, path)
    return contents.core_version == _core_version() and not _changes(connection, contents)[0]


def task_faults(connection: DuckDBPyConnection) -> dict[str, str]:
    """For each installed task whose SQL cannot be used in this up-to-date database, an error message."""
    return {
        task: f"The task {task} cannot be used, since its SQL does not fit the database: {reason.rstrip('.')}. "
        "Its stored results are unchanged."
        for task, reason in _changes(connection, _contents(connection))[1].items()
    }


def require_task(connection: DuckDBPyConnection, task: str) -> None:
    if fault := task_faults(connection).get(task):
        raise InputError(fault)


def has_table(connection: DuckDBPyConnection, table: str) -> bool:
    """Whether the database has this table of results, and not merely something of an analyst's by that name."""
    return table in result_tables(connection)


def result_tables(connection: DuckDBPyConnection) -> set[str]:
    """Those of every task that has used the database, installed or not."""
    return {table for owner in _contents(connection).owners.values() for table in owner.tables}


def write_empty(path: Path) -> None:
    """A process binds the views once, and copies that file from then on."""
    if content := _empty_files.get(_core_version()):
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.2.0"}) as connection:
        install(connection, path)
        connection.execute("CHECKPOINT")
    _empty_files[_core_version()] = path.read_bytes()


def install(connection: DuckDBPyConnection, path: Path) -> None:
    """One transaction, so that a failed upgrade leaves the file as it was. It starts again without faulty SQL."""
    if is_current(connection, path):
        return
    contents = _checked_contents(connection, path)
    failures: dict[str, str] = {}
    while True:
        changed = _changes(connection, _Contents(contents.format, "", contents.owners, failures))[0]
        if contents.core_version != _core_version():
            changed = {CORE: installed().owners[CORE]} | changed
        connection.begin()
        try:
            _upgrade(connection, contents, changed, failures)
        except FaultySqlError as error:
            connection.rollback()
            owner, reason = error.args
            failures[(contents.owners | changed)[owner].digest] = reason
        else:
            connection.commit()
            return


def join_unions(connection: DuckDBPyConnection) -> None:
    """A task joins the unions with its first run. Until then no query pays for binding its views."""
    meta = dict(connection.execute("FROM stored_meta WHERE key IN ('members', 'joined')").fetchall())
    tasks = {task for (task,) in connection.execute("SELECT DISTINCT task FROM stored_runs").fetchall()}
    members: dict[str, Members] = orjson.loads(meta["members"])
    members = {owner: own for owner, own in members.items() if owner == CORE or owner in tasks}
    joined = orjson.loads(meta["joined"])
    if news := members.keys() - set(joined):
        for name in UNIONS:
            if any(name in members[owner] for owner in news):
                create_union(connection, name, members)
        _note(connection, {"joined": orjson.dumps(sorted({*joined, *news})).decode()})


def _upgrade(
    connection: DuckDBPyConnection, contents: _Contents, changed: dict[str, Owner], failures: dict[str, str]
) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS stored_meta (key VARCHAR NOT NULL, value VARCHAR NOT NULL)")
    connection.execute("CREATE TABLE IF NOT EXISTS stored_journals (journal VARCHAR NOT NULL, loaded BIGINT NOT NULL)")
    earlier = make_way_for_core(connection, contents.owners) if CORE in changed else contents.owners
    for migration in MIGRATIONS[contents.format - 1 :]:
        connection.execute(migration)
    owners, members = build(connection, earlier, changed, left_out=failures.keys())
    # They were computed by views that may now be defined otherwise.
    connection.execute("DELETE FROM stored_summaries")
    connection.execute("DELETE FROM stored_meta")
    # Any change may mend another task's SQL. With none, the failures that other installs noted still hold.
    noted = {"owners": owners, "failures": failures if changed else contents.failures | failures, "members": members}
    _note(connection, {key: orjson.dumps(value).decode() for key, value in (noted | {"joined": []}).items()})
    _note(connection, {"format_version": str(format_version()), "sql_sha256": _core_version()})
    join_unions(connection)


def _note(connection: DuckDBPyConnection, values: dict[str, str]) -> None:
    connection.execute("DELETE FROM stored_meta WHERE list_contains(?, key)", [list(values)])
    connection.execute("INSERT INTO stored_meta SELECT unnest(?), unnest(?)", [list(values), list(values.values())])


def _core_version() -> str:
    return hashlib.sha256(f"{format_version()} {installed().owners[CORE].digest} {UNIONS}".encode()).hexdigest()


def _changes(connection: DuckDBPyConnection, contents: _Contents) -> tuple[dict[str, Owner], dict[str, str]]:
    """The tasks whose SQL is to be installed, and the reasons why others' cannot be."""
    changed: dict[str, Owner] = {}
    faults = dict(installed().unreadable)
    for name, owner in installed().owners.items():
        if name == CORE:
            continue
        if owner.digest in contents.failures:
            faults[name] = contents.failures[owner.digest]
        elif owner.digest != contents.owners.get(name, Owner(name)).digest:
            # Never noted as a failure, so that it ends as soon as the other is renamed.
            if clash := _clash(connection, owner, contents.owners, changed):
                faults[name] = clash
            else:
                changed[name] = owner
    return changed, faults


def _clash(
    connection: DuckDBPyConnection, owner: Owner, stored: dict[str, Owner], changed: dict[str, Owner]
) -> str | None:
    """Says which of the task's names belongs to someone else, if any does."""
    core = installed().owners[CORE]
    relations = dict.fromkeys(relation_names(connection), "something that cxrgate did not make")
    macros: dict[str, str] = {}
    if owner.macros:
        functions = connection.execute("SELECT DISTINCT lower(function_name) FROM duckdb_functions()").fetchall()
        macros = {name: "DuckDB, or something that cxrgate did not make" for (name,) in functions}
    for free in (stored[name] for name in (CORE, owner.name) if name in stored):
        relations = {name: by for name, by in relations.items() if name not in free.tables | free.views}
        macros = {name: by for name, by in macros.items() if name not in free.macro_names()}
    for other in (*(each for name, each in stored.items() if name not in (CORE, owner.name)), *changed.values(), core):
        holder = f"the task {other.name}" if other.name else "cxrgate"
        relations |= dict.fromkeys(other.tables | other.views, holder)
        macros |= dict.fromkeys(other.macro_names(), holder)
    relations |= dict.fromkeys((*UNIONS, "stored_meta", "stored_journals"), "cxrgate")
    for names, taken in ((owner.tables | owner.views, relations), (owner.macro_names(), macros)):
        for name in names:
            if name in taken:
                return f"the name {name} is taken by {taken[name]}, so one of the two must be renamed"
    return None


def _checked_contents(connection: DuckDBPyConnection, path: Path) -> _Contents:
    try:
        ((version,),) = connection.execute("SELECT value FROM stored_meta WHERE key = 'format_version'").fetchall()
    except duckdb.CatalogException:
        if relation_names(connection):
            raise InputError(f"{path} is not a database that cxrgate made; give --db another path.") from None
        return _Contents(format_version())
    if int(version) > format_version():
        raise InputError(
            f"{path} has store format {version}, and this cxrgate reads up to {format_version()}; "
            "upgrade cxrgate. The file was not changed."
        )
    return _contents(connection)


def _contents(connection: DuckDBPyConnection) -> _Contents:
    meta = dict(connection.execute("FROM stored_meta").fetchall())
    if "owners" not in meta:
        return _Contents(int(meta["format_version"]), "", _owners_in_format_1(connection, meta["views"].split()))
    owners = {name: Owner(**own) for name, own in orjson.loads(meta["owners"]).items()}
    return _Contents(int(meta["format_version"]), meta["sql_sha256"], owners, orjson.loads(meta["failures"]))


def _owners_in_format_1(connection: DuckDBPyConnection, views: list[str]) -> dict[str, Owner]:
    """That format listed its views without their owners."""
    texts = dict(connection.execute("SELECT view_name, sql FROM duckdb_views() WHERE NOT internal").fetchall())
    unclaimed = {view: texts[view] for view in views if view in texts}
    owners = {}
    for task, own in orjson.loads((SQL / "migrations" / "owners_in_format_1.json").read_bytes()).items():
        its_views = {view: unclaimed.pop(view) for view in own["views"] if view in unclaimed}
        owners[task] = Owner(task, f"{task} in format 1", dict.fromkeys(own["tables"], ""), views=its_views)
    return {CORE: Owner(CORE, views=unclaimed)} | owners
