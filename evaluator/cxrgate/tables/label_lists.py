"""Labels that name each image's findings: NIH's joined names and PadChest's lists."""

import ast
import difflib
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.tables import vocabulary
from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNKNOWN
from cxrgate.tables.table import Table
from cxrgate_common.labels import label_key

_NO_FINDING = label_key("No Finding")
_NIH = {label_key(name): name for name in vocabulary.NIH}
_NULLS = ("", "nan", "none", "null")


class Findings(NamedTuple):
    classes: list[str]
    values: NDArray[np.int8]


class _NotFindings(ValueError):
    """A cell is no list of findings. The message continues a sentence about the cell."""


def nih_findings(table: Table, column: str) -> Findings:
    found = _listed(table, column, _joined_names, vocabulary.NIH)
    # A file with findings of its own only borrows the layout, and says nothing about NIH's other classes.
    borrowed = any(label_key(name) not in (*_NIH, _NO_FINDING) for name in found.classes)
    keep = [place for place in range(len(found.classes)) if not borrowed or (found.values[:, place] == POSITIVE).any()]
    return Findings([found.classes[place] for place in keep], found.values[:, keep])


def padchest_findings(table: Table, column: str) -> Findings:
    return _listed(table, column, _list_literal, ())


def _joined_names(text: str) -> list[str] | None:
    if not text:
        return None
    names = [name.strip() for name in text.split("|") if name.strip()]
    keys = [label_key(name) for name in names]
    if _NO_FINDING in keys and len(keys) > 1:
        raise _NotFindings("has findings beside No Finding. Keep one or the other")
    for name, key in zip(names, keys, strict=True):
        if key in _NIH or key == _NO_FINDING:
            continue
        if key in _NULLS or key in ("na", "n/a") or "," in key or ";" in key or not any(map(str.isalpha, key)):
            raise _NotFindings("is not a list of findings. Join them with |, or write No Finding")
        known = {label_key(finding) for finding in vocabulary.FINDINGS}
        if key not in known and (close := difflib.get_close_matches(key, [*_NIH, _NO_FINDING], 1, 0.85)):
            raise _NotFindings(f"has {name!r}, which looks like a mistyped {_NIH.get(close[0], 'No Finding')!r}")
    return names


def _list_literal(text: str) -> list[str] | None:
    if text.casefold() in _NULLS:
        return None
    try:
        names = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise _NotFindings("is not a list of findings such as ['nodule', 'pneumonia']. Correct it, or leave it blank")
    return [name.strip() for name in names if name.strip()]


def _listed(table: Table, column: str, parse: Callable[[str], list[str] | None], known: Sequence[str]) -> Findings:
    texts, places = table.coded(column)
    lists = []
    for place, text in enumerate(texts):
        try:
            lists.append(parse(text))
        except _NotFindings as error:
            raise table.error(int(np.argmax(places == place)), column, str(error)) from error
    classes, class_places = distinct_findings([*known, *sorted({name for names in lists for name in names or ()})])
    values = np.full((len(texts), len(classes)), NEGATIVE, np.int8)
    for row, names in zip(values, lists, strict=True):
        if names is None:
            row[:] = UNKNOWN
        else:
            row[[class_places[name] for name in names]] = POSITIVE
    return Findings(classes, values[places])


def named_findings(table: Table, column: str) -> Findings | None:
    """The findings that a column names in either notation, or None if it is no such list."""
    literal = any(text.startswith("[") for text in table.coded(column)[0])
    try:
        return _listed(table, column, _list_literal if literal else _joined_names, ())
    except InputError:
        return None


def distinct_findings(names: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """The first spelling of each finding, and the place among those of every spelling."""
    keys = {name: label_key(unicodedata.normalize("NFKC", name)).strip(".") for name in names}
    first: dict[str, str] = {}
    for name, key in keys.items():
        first.setdefault(key, name)
    order = {key: place for place, key in enumerate(first)}
    return list(first.values()), {name: order[key] for name, key in keys.items()}


def without_no_finding(found: Findings, wanted: Collection[str]) -> Findings:
    """In these layouts No Finding stands for an empty list, so it is a class only when asked for."""
    keep = [
        place for place, name in enumerate(found.classes) if label_key(name) != _NO_FINDING or _NO_FINDING in wanted
    ]
    return Findings([found.classes[place] for place in keep], found.values[:, keep])
