"""Columns that count or measure something. They have few values only by accident, and make no subgroups."""

import re
from collections.abc import Collection

from cxrgate.tables.patients import is_no_id, words_of

# Not a scanner, a room or a ward: their numbers are names, and a subgroup that is lost can hide a failure.
_COUNTED = (
    r"(follow ?up|visit|encounter|episode|admission|exam(ination)?|study|series|instance|acquisition|accession"
    r"|scan|image|img|frame|slice|file|row|line|record|case|sample|item|question|box|time ?point)"
)
_ORDINAL = r"(number|num|no|nr|n|index|idx|ix|seq|sequence|order|counter|id)"
_COUNTER = re.compile(
    rf"({_ORDINAL} ?)?({_COUNTED} ?)?({_ORDINAL} ?){{0,2}}|unnamed|serial( {_ORDINAL})?|s no"
    r"|n .+s|(num|number of|no of) .+|.+ count|count"
)
_GEOMETRY = re.compile(
    r"\b(width|height|rows|columns|cols|spacing|pixels?|resolution|bits|window (center|centre|level))\b"
    r"|\b(image|img|file|matrix) ?(size|shape|width|height)\b|pixel(spacing|size)"
    # NIH's header has commas within brackets, so that `y]` is a column.
    r"|^([xywh]|[xy] ?(min|max))$"
)
_NUMBERS = re.compile(r"(?=.*[0-9])([-+0-9.,;\\/x×()\[\] ]|mm|px)+")
_FINE_DECIMAL = re.compile(r"-?[0-9]*\.[0-9]{3,}")
_COUNTED_ALONE = re.compile(_COUNTED)


def counts_or_measures(column: str, values: Collection[str]) -> bool:
    if any(map(_FINE_DECIMAL.fullmatch, values)):
        return True
    filled = {value for value in values if not is_no_id(value)}
    if not all(map(_NUMBERS.fullmatch, filled)):
        return False
    if _COUNTED_ALONE.fullmatch(_words(column)) and filled <= {"0", "1"}:
        return False  # `follow_up` may say whether it is one
    return is_named_as_counter(column) or bool(_GEOMETRY.search(_words(column)))


def is_named_as_counter(column: str) -> bool:
    return bool((words := _words(column)) and _COUNTER.fullmatch(words))


def _words(column: str) -> str:
    # pandas calls a second index `level_0`.
    return words_of(column.replace("#", " number ").replace("level_0", "index"))
