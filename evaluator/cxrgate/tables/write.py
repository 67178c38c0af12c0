"""CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

# A leading apostrophe makes a spreadsheet take a cell as text. Text that already starts with apostrophes gains one
# more, so that the reader can always take one off. Python and Arrow (RE2) both use this pattern.
FORMULA_START = r"['\t\r\n ]*[=+\-@＝＋－＠]|'*[\t\r]"

_FORMULA = re.compile(FORMULA_START)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None becomes a blank, and a list or dict becomes JSON. Open a file with `newline=""`."""
    writer = csv.writer(_UnixLines(stream))
    writer.writerow([_cell(name) for name in header])
    writer.writerows([_cell(value) for value in row] for row in rows)


class _UnixLines:
    """Before Python 3.13, `csv` quotes a carriage return in a cell only if its own lines end with one."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, line: str) -> None:
        self._stream.write(line[:-2] + "\n")


def _cell(value: object) -> object:
    if value is None or isinstance(value, float | int):
        return value
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
