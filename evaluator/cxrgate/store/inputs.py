"""Keeps a command's output off the files that the stored runs and verdicts were made from."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.outputs import first_bytes, is_same_file, overwriting, refuse_overwriting
from cxrgate_common.strict_yaml import MOST_CHARACTERS

# What a task reads from a folder, besides pictures. The folder may well hold earlier outputs too.
_DATA_SUFFIXES = (".json", ".jsonl", ".npy", ".npz", ".nii", ".gz")
_EXCLUSIONS_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?case_id,reason\r?(?:\n|\Z)")


def protect_inputs(connection: DuckDBPyConnection, db: Path, out: Path, *, adds_exclusions: bool = False) -> None:
    """Refuses an output that is a database, an image, or an input of any run in this database.

    An audit may add to a list of exclusions that a run was given, if that list holds nothing that it would drop.
    """
    from cxrgate_common.imaging.formats import sniff

    refuse_overwriting(out, [db], "the database")
    if not out.is_file():
        return
    real = out.resolve()
    loses_nothing = adds_exclusions and _EXCLUSIONS_HEADER.match(first_bytes(out))
    for run, text in connection.execute("SELECT run, recipe FROM stored_runs ORDER BY started_at").fetchall():
        recipe = orjson.loads(text)
        if loses_nothing:
            recipe.get("files", {}).pop("exclude", None)
        for path in _paths(recipe):
            holds_it = real.suffix.lower() in _DATA_SUFFIXES and real.is_relative_to(os.path.realpath(path))
            # MIMIC's metadata is found beside its labels, with no option that names it.
            beside_it = "metadata.csv" in real.name and is_same_file(real.parent, Path(path).parent)
            if holds_it or beside_it or is_same_file(out, path):
                raise overwriting(out, f"an input of run {run}")
    if sniff(first_bytes(out)):
        raise overwriting(out, "an image")
    if out.stat().st_size <= MOST_CHARACTERS:
        query = """
            SELECT run FROM stored_runs WHERE policy_sha256 = $sha256
            UNION SELECT run FROM stored_verdicts WHERE policy_sha256 = $sha256"""
        for (run,) in connection.execute(query, {"sha256": hashlib.sha256(out.read_bytes()).hexdigest()}).fetchall():
            raise overwriting(out, f"a policy of run {run}")


def _paths(value: Any) -> Iterator[str]:
    """A recipe's paths are absolute."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)
    elif isinstance(value, str) and value.startswith("/") and "\0" not in value:
        yield value
