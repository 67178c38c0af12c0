"""The shared views that a task joins by having a view whose name has the right prefix."""

from collections.abc import Mapping
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import sql_text
from cxrgate.store.owners import CORE, FaultySqlError


class Union(NamedTuple):
    prefix: str
    columns: dict[str, str]
    """With their types. A member's other columns are left out, and those that it lacks are NULL."""
    required: tuple[str, ...]


def _union(prefix: str, columns: str) -> Union:
    """In `columns`, a star marks those that every member has."""
    pairs = [column.split() for column in columns.split(",")]
    required = tuple(name.rstrip("*") for name, _ in pairs if name.endswith("*"))
    return Union(prefix, {name.rstrip("*"): kind for name, kind in pairs}, required)


# In an order in which the members of one may read those before it.
UNIONS = {
    "task_headlines": _union("headline_", "task* VARCHAR, metric* VARCHAR, audited_metric* VARCHAR"),
    "run_conditions": _union(
        "conditions_",
        "run* VARCHAR, position* INTEGER, name* VARCHAR, value* VARCHAR, required* BOOLEAN, usual BOOLEAN",
    ),
    "case_labels": _union(
        "labels_",
        "run* VARCHAR, case_id* VARCHAR, class VARCHAR, label* TINYINT, labelled BOOLEAN, scored BOOLEAN, "
        "declined BOOLEAN",
    ),
    "case_values": _union(
        "values_",
        "run* VARCHAR, case_id* VARCHAR, metric* VARCHAR, class VARCHAR, part_by VARCHAR, part VARCHAR, value* DOUBLE, "
        "is_share* BOOLEAN, better* VARCHAR, ceiling DOUBLE, is_measured BOOLEAN, must_hold_on_positives BOOLEAN",
    ),
    "all_figures": _union(
        "figures_",
        "run* VARCHAR, metric* VARCHAR, part_by VARCHAR, part VARCHAR, better* VARCHAR, n BIGINT, value* DOUBLE, "
        "low DOUBLE, high DOUBLE, coverage DOUBLE, patients BIGINT, class VARCHAR, subgroup_by VARCHAR, "
        "subgroup VARCHAR, positives BIGINT, classes BIGINT, reference_subgroup VARCHAR, method VARCHAR",
    ),
}

Members = dict[str, list[str]]
"""For each union, the queries that one owner adds to it."""


def union_of(view: str) -> str | None:
    return next((name for name, union in UNIONS.items() if view.startswith(union.prefix)), None)


def member_query(connection: DuckDBPyConnection, owner: str, view: str) -> str:
    """The view's rows in its union's columns. A task speaks only for its own runs."""
    union = UNIONS[union_of(view) or ""]
    given = {name.lower(): kind for name, kind, *_ in connection.execute(f"DESCRIBE {view}").fetchall()}
    if missing := [name for name in union.required if name not in given]:
        raise FaultySqlError(owner, f"the view {view} needs a column named {missing[0]}")
    for name, kind in union.columns.items():
        if kind != "VARCHAR" and name in given and (given[name] == "VARCHAR" or given[name].endswith("]")):
            raise FaultySqlError(owner, f"the column {name} of the view {view} is {given[name]}, and must be {kind}")
    columns = ", ".join(
        f'CAST({f"member.{name}" if name in given else "NULL"} AS {kind}) AS "{name}"'
        for name, kind in union.columns.items()
    )
    task = sql_text(owner)
    own = f"run IN (SELECT run FROM stored_runs WHERE task = {task})" if "run" in union.columns else f"task = {task}"
    return f"SELECT {columns} FROM {view} AS member" + ("" if owner == CORE else f" WHERE {own}")


def create_union(connection: DuckDBPyConnection, name: str, members: Mapping[str, Members]) -> None:
    """Its columns are the same whatever its members, so the views that read it need no change."""
    columns = ", ".join(f'CAST(NULL AS {kind}) AS "{column}"' for column, kind in UNIONS[name].columns.items())
    queries = [query for own in members.values() for query in own.get(name, ())] or [f"SELECT {columns} WHERE false"]
    connection.execute(f"CREATE OR REPLACE VIEW {name} AS {' UNION ALL '.join(queries)}")
