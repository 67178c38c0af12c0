"""The thresholds and prevalences of a merged run, which may have been set on any of its shards."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cxrgate.errors import InputError
from cxrgate.runs.copying import stored_rows
from cxrgate.store import Row, Store, fetch

# The value comes first, and the time at which it was set last.
_COLUMNS = {
    "threshold": ("threshold", "threshold_source", "threshold_set_at"),
    "prevalence": ("deployment_prevalence", "prevalence_set_at"),
}


class _File(NamedTuple):
    path: Path
    classes: dict[str, Row]
    settings: dict[str, str]
    shards: set[tuple[int, int]]

    def value(self, name: str, kind: str) -> float | None:
        value: float | None = self.classes[name][_COLUMNS[kind][0]]
        return value

    def set_at(self, name: str, kind: str) -> str:
        return self.classes[name][_COLUMNS[kind][-1]] or ""

    def has_set(self, name: str, kind: str) -> bool:
        if self.set_at(name, kind):
            return True
        # Store format 1 kept no time, but the settings show what the run began with.
        value, began_with = self.value(name, kind), self.settings.get(kind, "")
        if value is None or began_with == str(value) or f", {name}={value}, " in f", {began_with}, ":
            return False
        return kind != "threshold" or self.classes[name]["threshold_source"] not in ("default", None)


def merged_classes(shards: Sequence[Path], merged: Path | None, run: str) -> list[Row]:
    """Rows of stored_classes. `merged` is the file being merged into, if it has the run already."""
    files = [_read(path, run) for path in shards]
    target = _read(merged, run) if merged else None
    rows = {name: dict(row) for name, row in (target or files[0]).classes.items()}
    for name, row in rows.items():
        for kind, columns in _COLUMNS.items():
            if source := _source(files, target, name, kind):
                row |= {column: source.classes[name][column] for column in columns}
    return list(rows.values())


def _source(files: list[_File], target: _File | None, name: str, kind: str) -> _File | None:
    setters = [file for file in files if name in file.classes and file.has_set(name, kind)]
    if target and target.has_set(name, kind):
        # What was set on the merged run, after a shard's own was merged into it, replaces that.
        since = target.set_at(name, kind)
        setters = [target, *(f for f in setters if not (f.shards <= target.shards and f.set_at(name, kind) <= since))]
    for other in setters[1:]:
        if other.value(name, kind) != setters[0].value(name, kind):
            values = " and ".join(f"{file.value(name, kind)} in {file.path}" for file in (setters[0], other))
            raise InputError(
                f"The {kind} of {name} is {values}, so nothing was merged. Make them agree with `cxrgate thresholds`."
            )

    # Of equal values, the history that a gate is strictest with: given outright, and set last.
    def strictness(file: _File) -> tuple[bool, str]:
        return kind == "threshold" and file.classes[name]["threshold_source"] == "given", file.set_at(name, kind)

    return max(setters, key=strictness, default=None)


def _read(path: Path, run: str) -> _File:
    with Store(path).reading() as connection:
        classes = {row["class"]: row for rows in stored_rows(connection, "stored_classes", run) for row in rows}
        (row,) = fetch(connection, "SELECT settings FROM stored_runs WHERE run = ?", [run])
        shards = connection.execute("SELECT shard, shards FROM stored_shards WHERE run = ?", [run]).fetchall()
    return _File(path, classes, row["settings"], set(shards))
