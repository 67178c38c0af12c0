"""Reads a frozen release, and compares rows with those that it gave."""

import json
import lzma
import math
import tarfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import duckdb
import yaml

HOME = "/srv/study"


class Release:
    def __init__(self, folder):
        self.folder = folder
        self.surface = json.loads((folder / "surface.json").read_text())
        self.study = json.loads((folder / "study.json").read_text())
        self.changes = yaml.safe_load((folder / "changes.yaml").read_text()) or []
        assert all(change.get("why") for change in self.changes), "Each entry of changes.yaml needs a `why`."

    def __repr__(self):
        return self.folder.name

    @cached_property
    def rows(self):
        return json.loads(lzma.decompress((self.folder / "rows.json.xz").read_bytes()))

    def unpack(self, folder):
        with tarfile.open(self.folder / "study.tar.xz") as archive:
            for member in archive:
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(archive.extractfile(member).read())
        return folder

    def changes_of(self, name):
        return [change for change in self.changes if change["of"] == name]

    def lost(self, db, recorded):
        """How the tables and views of a database now differ from the `recorded` ones."""
        found = []
        with duckdb.connect(db, read_only=True) as connection:
            for name, was in recorded.items():
                changes = self.changes_of(name)
                source = next((f"({change['now']})" for change in changes if "now" in change), name)
                found += [f"{name}: {each}" for each in differences(was, read(connection, source), changes)]
        return found


def every_release():
    return [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/surface.json"))]


def read(connection, source):
    return [json.loads(row) for (row,) in connection.execute(f"SELECT to_json(whole) FROM {source} whole").fetchall()]


def differences(was, now, changes=()):
    """New columns are allowed, and so are the rows of a new metric. Order does not count."""
    if not was:
        return [f"{len(now)} rows are new"] if now else []
    columns = list(was[0])
    if now and (gone := [column for column in columns if column not in now[0]]):
        return [f"the columns {gone} are gone"]
    if "metric" in columns:
        known = {row["metric"] for row in was}
        now = [row for row in now if row["metric"] in known]

    def compared(rows):
        for row in rows:
            fitting = [each for each in changes if each.get("where", {}).items() <= row.items() and "now" not in each]
            if all("columns" in change for change in fitting):
                corrected = {column for change in fitting for column in change["columns"]}
                yield {column: row[column] for column in columns if column not in corrected}

    def exact_part(row):
        return json.dumps({key: value for key, value in row.items() if not isinstance(value, float)}, sort_keys=True)

    unmatched, found = defaultdict(list), []
    for row in compared(now):
        unmatched[exact_part(row)].append(row)
    for row in compared(was):
        alike = unmatched[exact_part(row)]
        if (match := next((other for other in alike if _close(row, other)), None)) is None:
            found.append(f"lost {row}")
        else:
            alike.remove(match)
    return found[:3] + [f"new {row}" for rows in unmatched.values() for row in rows][:3]


def _close(row, other):
    """Sums of floats depend on their order."""
    pairs = ((value, other[key]) for key, value in row.items() if isinstance(value, float))
    return all(math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9) or repr(a) == repr(b) for a, b in pairs)


def move_home(db, folder):
    """Points the stored paths at the unpacked files, as if the release had run there."""
    with duckdb.connect(db) as connection:
        columns = connection.execute(
            "SELECT table_name, column_name, data_type FROM duckdb_columns() "
            "WHERE starts_with(table_name, 'stored_') AND data_type IN ('JSON', 'VARCHAR[]')"
        ).fetchall()
        for table, column, kind in columns:
            text = f'to_json("{column}")::VARCHAR'
            moved = f"replace({text}, $old, $new)::JSON::{kind}"
            update = f'UPDATE {table} SET "{column}" = {moved} WHERE contains({text}, $old)'
            connection.execute(update, {"old": HOME, "new": str(folder)})


# What a rerun must arrive at. Times, latencies and intervals are left out.
OUTCOMES = {
    "runs": "run, task, model, planned, completed, failed, data_sha256, policy_sha256",
    "cases": "run, case_id, patient, site, attributes, status",
    "responses": "run, case_id, step, outcome, reply, answer, correct",
    "scores": "run, case_id, class, label, score",
    "segmentation_overlaps": "run, case_id, class, dice",
}
COMPARED = ("metric", "class", "group_by", "group_value", "difference")
JUDGED = ("metric", "class", "group_by", "group_value", "value")


def outcomes(db):
    with duckdb.connect(db, read_only=True) as connection:
        return {view: read(connection, f"(SELECT {columns} FROM {view})") for view, columns in OUTCOMES.items()}


def keep(rows, columns):
    return [{column: row[column] for column in columns} for row in rows]
