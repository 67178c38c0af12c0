"""Labels with one column a class: reading the cells, and telling such columns from attributes."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from cxrgate.tables.counters import is_named_as_counter
from cxrgate.tables.ids import ID_COLUMNS
from cxrgate.tables.patients import is_named_like_patients
from cxrgate.tables.table import Table
from cxrgate.tables.vocabulary import FINDINGS
from cxrgate_common.labels import label_key

NEGATIVE, POSITIVE, UNKNOWN, UNCERTAIN = 0, 1, -1, -2

_WORDS = {
    # With the words that spreadsheets write for TRUE and FALSE in German, French and Spanish.
    **dict.fromkeys(["true", "yes", "y", "positive", "present", "wahr", "vrai", "verdadero"], POSITIVE),
    **dict.fromkeys(["false", "no", "n", "negative", "absent", "falsch", "faux", "falso"], NEGATIVE),
    "uncertain": UNCERTAIN,
}
_NUMBERS = {0.0: NEGATIVE, 1.0: POSITIVE, -1.0: UNCERTAIN}
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?(e[+-]?[0-9]+)?")
_FINDINGS = {label_key(name) for name in FINDINGS}
# These often hold small numbers or yes and no, and are never findings.
_ATTRIBUTES = {
    label_key(name)
    for name in (
        *("sex", "gender", "male", "female", "age", "age_band", "age_group", "race", "ethnicity", "smoker", "smoking"),
        *("view", "projection", "frontal", "lateral", "portable", "inpatient", "scanner", "manufacturer", "device"),
        *("hospital", "centre", "center", "ward", "split", "fold", "batch", "group", "reader", "visit", "weight"),
        *("index", "level_0", "row", "#", "no", "no.", "nr", "follow-up #", "follow-up", "notes", "comment"),
        *ID_COLUMNS,
    )
}
# With this many other whole numbers, a column counts something, however often it counts 0 or 1.
_DISTINCT_COUNTS = 5


def _label(text: str) -> int | None:
    text = text.casefold().replace(",", ".").replace("−", "-")
    return _NUMBERS.get(float(text)) if _NUMBER.fullmatch(text) else _WORDS.get(text)


def read_label_column(table: Table, column: str, *, blank: int) -> NDArray[np.int8]:
    values, places = table.coded(column)
    labels = [_label(value) if value else blank for value in values]
    if None in labels:
        raise table.error(
            int(np.argmax(places == labels.index(None))),
            column,
            "is not a label. Write 1, 0 or a blank; if the column is no class, name it with --attribute",
        )
    return np.array(labels, np.int8)[places]


def holds_labels(table: Table, column: str) -> bool:
    """Whether at least half of the filled cells are labels."""
    values, places = table.coded(column)
    counts = np.bincount(places)
    labels = counts[[_label(value) is not None for value in values]].sum()
    return bool(labels and 2 * labels >= counts[[value != "" for value in values]].sum())


def is_finding(column: str) -> bool:
    return label_key(column) in _FINDINGS


def is_usual_attribute(column: str) -> bool:
    return label_key(column) in _ATTRIBUTES or is_named_like_patients(column)


def is_class(table: Table, column: str, wanted: Collection[str] | None) -> bool:
    """Whether a column holds labels. In doubt it does, so that a mistyped label is refused, not taken for an attribute.

    `wanted` holds the keys of the only classes that can be evaluated, when those are known.
    """
    key = label_key(column)
    if key in _FINDINGS:
        return True
    if is_named_like_patients(column) or (key in _ATTRIBUTES and key not in (wanted or ())):
        return False
    values, places = table.coded(column)
    counts = dict(zip(values, np.bincount(places).tolist(), strict=True))
    counts.pop("", None)
    others = [value for value in counts if _label(value) is None]
    other_cells = sum(counts[value] for value in others)
    label_cells = sum(counts.values()) - other_cells
    if not label_cells or not others:
        return bool(label_cells)
    if wanted is not None:
        return key in wanted
    numbers = sum(value.isdigit() for value in others)
    if numbers >= _DISTINCT_COUNTS or (numbers and is_named_as_counter(column)):
        return False
    return bool(label_cells >= other_cells or len(others) <= 2)
