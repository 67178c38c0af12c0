"""The SQL that this install brings, by owner: the store itself, and each installed task."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import orjson

from cxrgate.minimums import TOO_FEW
from cxrgate_common.plugins import load_group

SQL = Path(__file__).parent / "sql"
CORE = ""
"""The owner of the shared tables, macros and views. No task can have this name."""

_COMMENT = re.compile(r"('[^']*')|--[^\n]*|/\*.*?\*/", re.DOTALL)
_MACRO = r"CREATE\s+OR\s+REPLACE\s+MACRO\s+"
_FORMS = {
    "tables": ("CREATE TABLE IF NOT EXISTS {}", "ALTER TABLE {} ADD COLUMN IF NOT EXISTS"),
    "macros": ("CREATE OR REPLACE MACRO",),
    "views": ("CREATE OR REPLACE VIEW {}", "CREATE VIEW {}"),
}


class FaultySqlError(Exception):
    """An owner's SQL cannot be installed. The arguments are the owner's name and the reason."""


@dataclass(frozen=True)
class Owner:
    """The text of each SQL file, by the file's name. A database keeps this for every task that it has met."""

    name: str
    digest: str = ""
    tables: dict[str, str] = field(default_factory=dict)
    macros: dict[str, str] = field(default_factory=dict)
    views: dict[str, str] = field(default_factory=dict)

    def macro_names(self) -> list[str]:
        texts = map(without_comments, self.macros.values())
        return [name.lower() for text in texts for name in re.findall(rf"{_MACRO}(\w+)", text, re.IGNORECASE)]

    def table_keys(self) -> dict[str, list[str]]:
        """Each table with its key, from the "-- Key:" line of its file. A table with none only grows."""
        lines = {table: re.search(r"^-- Key: (.+)$", text, re.MULTILINE) for table, text in self.tables.items()}
        return {table: line[1].replace(",", " ").split() if line else [] for table, line in lines.items()}

    def check_statements(self) -> None:
        """A file may only make what it is named after, so that the names tell all that a task owns."""
        for kind, forms in _FORMS.items():
            for name, text in getattr(self, kind).items():
                starts = [form.format(name) for form in forms]
                pattern = "|".join(r"\s+".join(map(re.escape, start.split())) for start in starts)
                try:
                    statements = [without_comments(each.query) for each in duckdb.extract_statements(text)]
                except duckdb.ParserException as error:
                    raise FaultySqlError(self.name, f"{name}.sql: {error}") from error
                fits = (re.match(rf"\s*({pattern})\b(?!\s*\.)", each, re.IGNORECASE) for each in statements)
                if not statements or not all(fits):
                    raise FaultySqlError(self.name, f"each statement of {name}.sql must begin {' or '.join(starts)}")


@dataclass(frozen=True)
class Installed:
    owners: dict[str, Owner]
    """The store, then the tasks that come with cxrgate, then plug-ins. Of two that want one name, the first has it."""
    unreadable: dict[str, str]
    """Why the SQL of each other task cannot be read."""
    plug_ins: set[str]


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", text)


@cache
def installed() -> Installed:
    too_few = f"CREATE OR REPLACE MACRO too_few(n) AS n < {TOO_FEW:d};"
    tasks = load_group("cxrgate.tasks", _task).usable
    plug_ins = {name for name, task in tasks.items() if not task.folder.is_relative_to(SQL.parents[1])}
    found = Installed({CORE: _read(CORE, SQL, {"macros": {"too_few": too_few}})}, {}, plug_ins)
    for name in sorted(tasks, key=plug_ins.__contains__):
        try:
            found.owners[name] = _read(name, tasks[name].folder / "sql", {"views": tasks[name].declared_views()})
        # Whatever is wrong with a plug-in concerns only those who use it.
        except Exception as error:
            found.unreadable[name] = str(error)
    return found


@cache
def table_keys() -> dict[str, list[str]]:
    """Each table of results that this install knows, with its key."""
    keys: dict[str, list[str]] = {}
    for owner in installed().owners.values():
        keys |= {table: key for table, key in owner.table_keys().items() if table not in keys}
    return keys


@cache
def tables_digest() -> str:
    """Installs that agree in this can load each other's journals, and would compute the same summaries."""
    return _digest({name: owner.digest for name, owner in installed().owners.items()})


def _task(name: str, task: Any) -> Any:
    if task.name != name or not isinstance(task.folder, Path):
        raise TypeError(f"the entry point is not a Task whose name is {name!r} and whose folder is a Path")
    return task


def _read(owner: str, folder: Path, generated: Mapping[str, Mapping[str, str]]) -> Owner:
    texts = {kind: dict(generated.get(kind, {})) for kind in _FORMS}
    for kind, own in texts.items():
        for path in sorted((folder / kind).rglob("*.sql")):
            if not re.fullmatch(r"[a-z][a-z0-9_]*", path.stem):
                raise ValueError(f"the name of {path.name} may have only lower-case letters, digits and underscores")
            if path.stem in own:
                raise ValueError(f"it defines {path.stem} twice")
            own[path.stem] = path.read_text(encoding="utf-8-sig")
    return Owner(owner, _digest([owner, texts]), **texts)


def _digest(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content)).hexdigest()
