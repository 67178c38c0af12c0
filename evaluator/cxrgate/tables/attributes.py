"""What a label file says about an image besides its labels: patient, study, sex, age and the rest."""

import bisect
import logging
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from cxrgate.tables.layouts import COMMON_ATTRIBUTES, PLAIN, Layout
from cxrgate.tables.patients import is_no_id
from cxrgate.tables.table import Table

log = logging.getLogger(__name__)

Attributes = dict[str, pa.ChunkedArray]

_MISSING = ("na", "n/a", "#n/a", "nan", "null")
_AGE = re.compile(r"([0-9]{1,3}(?:[.,][0-9]+)?) ?([YMWD]?)", re.IGNORECASE)
_UNITS_A_YEAR = {"": 1, "Y": 1, "M": 12, "W": 52, "D": 365}
_BAND_STARTS = (18, 40, 60, 80, 121)
_BANDS = ("0-17", "18-39", "40-59", "60-79", "80+", "")
# 1.23E+38, or the same written out. Fifteen digits or more still tell patients apart.
_ROUNDED = re.compile(r"[0-9]([.,][0-9]{1,13})?[eE]\+[0-9]{2,3}|[1-9][0-9]{0,8}0{12,}")


def age_band(age: str) -> str:
    """The band of an age in years, or in DICOM's `058Y` or `006M`. Blank for an impossible age, such as NIH's 414."""
    match = _AGE.fullmatch(age)
    if match is None:
        return ""
    years = float(match[1].replace(",", ".")) / _UNITS_A_YEAR[match[2].upper()]
    return _BANDS[bisect.bisect_right(_BAND_STARTS, years)]


def read_attributes(table: Table, columns: Sequence[str], layout: Layout) -> Attributes:
    others = table.select(columns)
    names = {} if layout is PLAIN else {others.find(*found): name for name, found in COMMON_ATTRIBUTES.items()}
    attributes = {names.get(column, column): _one_spelling(table, column) for column in columns}
    born, taken = others.find("PatientBirth"), others.find("StudyDate_DICOM")
    if age := others.find(*COMMON_ATTRIBUTES["age"]):
        bands = _each(table, age, age_band)
    elif born and taken:
        ages = [_years_between(*dates) for dates in zip(table.text(born), table.text(taken), strict=True)]
        attributes["age"] = pa.chunked_array([ages], pa.string())
        bands = [age_band(age) for age in ages]
    else:
        bands = []
    if any(bands) and not others.find("age_band"):
        attributes["age_band"] = pa.chunked_array([bands], pa.string())
    return attributes


def _one_spelling(table: Table, column: str) -> pa.ChunkedArray:
    """`female` and `Female` are one subgroup, spelled as most of its rows are, and so are `61` and `61.0`."""
    values, places = table.coded(column)
    plain = ["" if value.casefold() in _MISSING else _whole(value) for value in values]
    commonest: dict[str, str] = {}
    for place in np.argsort(-np.bincount(places), kind="stable").tolist():
        commonest.setdefault(plain[place].casefold(), plain[place])
    spelled = [commonest[value.casefold()] for value in plain]
    return table.arrow(column) if spelled == values else pa.chunked_array([pa.array(spelled).take(places)])


def _years_between(born: str, taken: str) -> str:
    known = re.match("[0-9]{4}", born) and re.match("[0-9]{4}", taken)
    return str(int(taken[:4]) - int(born[:4])) if known else ""


def read_group_ids(table: Table, column: str | None, what: str) -> list[str]:
    """The patient or study of each row, blank where it is unknown or a spreadsheet has rounded it."""
    if column is None:
        return [""] * len(table)
    ids = _each(table, column, _group_id)
    rounded = [index for index, name in enumerate(ids) if _ROUNDED.fullmatch(name)]
    if rounded:
        log.warning(
            "%s: a spreadsheet has rounded %s in %s rows (%s in row %d), so that different ones share a value. "
            "The %s of those images is taken as unknown, and they are not grouped by it.",
            *(table.path, column, f"{len(rounded):,}", ids[rounded[0]], table.row_number(rounded[0]), what),
        )
    for index in rounded:
        ids[index] = ""
    return ids


def _group_id(text: str) -> str:
    return "" if is_no_id(text) else _whole(text)


def _whole(text: str) -> str:
    """pandas writes whole numbers as 12.0 when one of them is missing."""
    return text[:-2] if text.endswith((".0", ",0")) and text[:-2].isdigit() else text


def _each(table: Table, column: str, convert: Callable[[str], str]) -> list[str]:
    values, places = table.coded(column)
    converted = [convert(value) for value in values]
    return [converted[place] for place in places.tolist()]
