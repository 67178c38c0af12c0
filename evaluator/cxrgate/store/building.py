"""Makes the owners' tables, macros and views, inside the transaction of an upgrade."""

import contextlib
import graphlib
import itertools
import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import duckdb
from duckdb import DuckDBPyConnection

from cxrgate.store.owners import CORE, FaultySqlError, Owner, installed, without_comments
from cxrgate.store.unions import UNIONS, Members, create_union, member_query, union_of

log = logging.getLogger(__name__)

# Errors of the SQL itself. A full disk or want of memory is no fault of a task.
_SQL_FAULTS = (duckdb.ProgrammingError, duckdb.DataError, duckdb.IntegrityError, duckdb.NotSupportedError)


def relation_names(connection: DuckDBPyConnection) -> set[str]:
    return {name.lower() for (name,) in connection.execute("SHOW TABLES").fetchall()}


def make_way_for_core(connection: DuckDBPyConnection, stored: dict[str, Owner]) -> dict[str, Owner]:
    """Renames whatever has the name of a new shared view, and returns the owners without it."""
    names = relation_names(connection)
    new = {*installed().owners[CORE].views, *UNIONS} - stored.get(CORE, Owner(CORE)).views.keys()
    for name in sorted(new & names):
        query = "SELECT count(*) FROM duckdb_tables() WHERE lower(table_name) = ? AND schema_name = 'main'"
        kind = "VIEW" if connection.execute(query, [name]).fetchall() == [(0,)] else "TABLE"
        aside = next(other for number in itertools.count(1) if (other := f"{name}_{number}") not in names)
        connection.execute(f"ALTER {kind} {name} RENAME TO {aside}")
        log.warning("cxrgate now has a view named %s, so the one in the database is renamed %s.", name, aside)
    return {
        name: replace(owner, views={view: text for view, text in owner.views.items() if view not in new})
        for name, owner in stored.items()
    }


def build(
    connection: DuckDBPyConnection, stored: dict[str, Owner], changed: dict[str, Owner], left_out: Collection[str]
) -> tuple[dict[str, Owner], dict[str, Members]]:
    """Returns the owners as the database now has them, and their members of the unions, which are left empty.

    Every view is bound again, since what it reads may have changed; but not those of the digests in `left_out`.
    """
    owners = dict(stored)
    for name, owner in changed.items():
        before = stored.get(name, Owner(name))
        with _blaming(name, "its earlier SQL"):
            for view in before.views:
                connection.execute(f'DROP VIEW IF EXISTS "{view}"')
            for macro in before.macro_names():
                connection.execute(f"DROP MACRO IF EXISTS {macro}")
        # Results are never dropped, so a table stays its owner's even when the owner no longer has its file.
        views = owner.views | (dict.fromkeys(UNIONS, "") if name == CORE else {})
        owners[name] = replace(owner, tables=before.tables | owner.tables, views=views)
    for name, owner in changed.items():
        if name != CORE:
            owner.check_statements()
        for file, text in (*owner.tables.items(), *owner.macros.items()):
            with _blaming(name, f"{file}.sql"):
                connection.execute(text)
        if name != CORE:
            _check_tables(connection, owner, stored.get(name, Owner(name)))
    active = [owner for owner in owners.values() if owner.digest not in left_out]
    for owner in active:
        if owner.name != CORE and owner.name not in changed:
            # This text comes from the database, which someone else may have written.
            Owner(owner.name, views=owner.views).check_statements()
    members: dict[str, Members] = {owner.name: {} for owner in active}
    for owner, view in _in_order(active):
        if view in UNIONS:
            create_union(connection, view, {})
            continue
        with _blaming(owner.name, f"the view {view}"):
            connection.execute(f'DROP VIEW IF EXISTS "{view}"')
            connection.execute(owner.views[view])
            if union := union_of(view):
                members[owner.name].setdefault(union, []).append(member_query(connection, owner.name, view))
    return owners, members


@contextlib.contextmanager
def _blaming(owner: str, place: str) -> Iterator[None]:
    try:
        yield
    except _SQL_FAULTS as error:
        if owner == CORE:
            raise
        raise FaultySqlError(owner, f"{place}: {str(error).splitlines()[0]}") from error


def _columns(connection: DuckDBPyConnection, table: str) -> list[str]:
    return [name for name, *_ in connection.execute(f"FROM {table} LIMIT 0").description]


def _check_tables(connection: DuckDBPyConnection, owner: Owner, before: Owner) -> None:
    for table, key in owner.table_keys().items():
        wanted, columns = ["run", *key], _columns(connection, table)
        if before.tables.get(table, owner.tables[table]) != owner.tables[table]:
            with duckdb.connect() as blank, _blaming(owner.name, f"{table}.sql"):
                wanted += _columns(blank.execute(owner.tables[table]), table)
        if missing := [name for name in wanted if name not in columns]:
            fix = f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS"
            raise FaultySqlError(owner.name, f"{table} has no column {missing[0]}; its file can add one with {fix}")


def _in_order(owners: list[Owner]) -> list[tuple[Owner, str]]:
    """Each view after those that it reads, which are the names that follow FROM or JOIN."""
    owner_of = {view: owner for owner in owners for view in owner.views}
    reads = {}
    for view, owner in owner_of.items():
        text = without_comments(owner.views[view]).lower()
        named = set(re.findall(r'(?<!distinct )\b(?:from|join)\s+"?(\w+)', text))
        subqueries = set(re.findall(r"(\w+)\s+as\s+(?:not\s+)?(?:materialized\s*)?\(", text))
        reads[view] = sorted(named & owner_of.keys() - subqueries - {view})
    for view in owner_of:
        if union := union_of(view):
            reads[union].append(view)
    try:
        return [(owner_of[view], view) for view in graphlib.TopologicalSorter(reads).static_order()]
    except graphlib.CycleError as error:
        circle: list[str] = error.args[1]
        # The member of the earliest union is the one that reads what it feeds.
        place = {union: number for number, union in enumerate(UNIONS)}
        suspects = [view for view in circle if owner_of[view].name != CORE]
        if not suspects:
            raise
        culprit = min(suspects, key=lambda view: place.get(union_of(view) or "", len(place)))
        raise FaultySqlError(owner_of[culprit].name, f"views read each other: {', '.join(circle)}") from error
