"""CSV and TSV as columns of text. Arrow parses them; this finds the header, and refuses what Arrow would let by."""

import csv
import itertools
import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.tables import limits
from cxrgate.tables.header import ROWS_SEARCHED, Header, find_header
from cxrgate.tables.table import Grid
from cxrgate_common.text import decode_text

_LONGEST_ROW = 2**26
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Before Python 3.11.5, as in Debian 12, a possessive repeat misplaces the end of a group that is not atomic.
_OPEN_QUOTED_CELL = rb'"(?>[^"]++|"")*+'


def read_delimited(path: InputPath, data: bytes, expect: Collection[str]) -> Grid | None:
    """The cells of a CSV or TSV file, or None if it is blank."""
    text = decode_text(data, path)
    del data  # each copy of a large file is dropped as soon as the next is made
    lines = [line[0] for line in itertools.islice(_LINE.finditer(text), ROWS_SEARCHED)]
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not a table. Give a CSV, TSV, gzip, Parquet or xlsx file.")
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    delimiter, header = _dialect(path, lines, expect)
    if header is None:
        return None
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    title = list(itertools.islice(reader, header.place))
    title_lines = reader.line_num
    names = next(reader)
    body = text[sum(map(len, lines[:title_lines])) :].encode()
    del text
    # A blank line stands for the title, since Arrow drops a U+FEFF that comes first.
    body = _with_sound_quotes(path, b"\n" + body, delimiter, title_lines)
    line_count = _line_breaks(body) + (not body.endswith((b"\r", b"\n")))
    _check_shape(path, body, delimiter, line_count, len(names))
    cells, uneven = _parse(path, body, delimiter, len(names))
    del body
    places = np.delete(np.arange(len(cells) + len(uneven)), list(uneven))
    row_numbers = title_lines + _first_lines(cells, places, uneven, line_count)
    if uneven:
        fitted = "".join(_fitted(path, row_numbers[place], row, delimiter, names) for place, row in uneven.items())
        cells = pa.concat_tables([cells, _parse(path, fitted.encode(), delimiter, len(names))[0]])
        cells = cells.take(np.argsort(np.append(places, list(uneven))))
    return Grid(cells[1:].columns, row_numbers[1:], has_title=any(cell.strip() for row in title for cell in row))


def _dialect(path: InputPath, lines: list[str], expect: Collection[str]) -> tuple[str, Header | None]:
    headers, widest = {}, 0
    for mark in limits.DELIMITERS:
        rows: list[list[str]] = []
        for row in csv.reader(lines, delimiter=mark, skipinitialspace=True):
            widest = max(widest, len(row))
            if len(row) > limits.MOST_COLUMNS:
                rows = []
                break
            rows.append(row)
        headers[mark] = find_header(rows, expect)
    # One long cell may hold many commas, if another delimiter lines the rows up.
    if not any(header and header.aligned_rows for header in headers.values()):
        limits.check_shape(path, 0, widest)

    def evidence(mark: str) -> tuple[int, int, bool]:
        header = headers[mark] or Header(0, 0, 0)
        return header.expected_names, header.aligned_rows, not header.aligned_rows and mark == ","

    delimiter = max(headers, key=evidence)
    return delimiter, headers[delimiter]


def _with_sound_quotes(path: InputPath, body: bytes, delimiter: str, first_line: int) -> bytes:
    """Arrow misses a quote that follows a space, and lets one that is never closed swallow the rows after it."""
    in_cell = rb"[^%b\r\n]" % delimiter.encode()
    if re.search(rb" [\"'=]", body):
        # Also the spaces before the ' and = with which a spreadsheet keeps a cell as text.
        body = re.sub(rb"(?<!%b) *+(%b\"?|['=])" % (in_cell, _OPEN_QUOTED_CELL), rb"\1", body)
    # Anything but a quote, a quote in the middle of a cell, or a whole quoted cell.
    sound = re.match(rb'(?>[^"]++|(?<=%b)"|%b"(?!%b))*+' % (in_cell, _OPEN_QUOTED_CELL, in_cell), body)
    if sound and sound.end() < len(body):
        line = first_line + _line_breaks(sound[0])
        raise InputError(f"{path}, row {line}: a quote is misplaced or never closed. Correct it.")
    return body


def _check_shape(path: InputPath, body: bytes, delimiter: str, lines: int, width: int) -> None:
    """A blank line becomes a whole row of cells. The first two lines stand for the title and the header."""
    if lines > limits.MOST_ROWS or lines * width > limits.MOST_CELLS:
        quoted_cells = re.finditer(rb'(?<![^%b\r\n])%b"' % (delimiter.encode(), _OPEN_QUOTED_CELL), body)
        limits.check_shape(path, lines - 2 - sum(_line_breaks(cell[0]) for cell in quoted_cells), width)


def _parse(path: InputPath, body: bytes, delimiter: str, width: int) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the text of each other row by its place among them all."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(place) for place in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # Arrow numbers rows only when it reads on one thread.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} has a row that is too long to read. Check its quotes and line ends.") from error
    return cells, uneven


def _line_breaks(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def _first_lines(
    cells: pa.Table, places: NDArray[np.int64], uneven: dict[int, str], line_count: int
) -> NDArray[np.int64]:
    """The line, from 0, on which each row starts. A quoted cell may take several."""
    heights = np.ones(len(places) + len(uneven), np.int64)
    if len(heights) < line_count:
        for column in cells.columns:
            heights[places] += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        for place, row in uneven.items():
            heights[place] += _line_breaks(row.encode())
    return np.cumsum(heights) - heights


def _fitted(path: InputPath, number: int, row: str, delimiter: str, header: list[str]) -> str:
    """A line as wide as the header. A short row may be a file cut off, and a long one has its values shifted."""
    csv.field_size_limit(max(csv.field_size_limit(), len(row)))
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    if not "".join(cells).strip(" \t\x1a"):
        return "\n"
    width = len(header)
    named = next(place for place in range(width, 0, -1) if header[place - 1].strip())
    if len(cells) < named or "".join(cells[width:]).strip():
        raise InputError(
            f"{path}, row {number}: {quoted(', '.join(cells))} has {len(cells)} "
            f"{'cell' if len(cells) == 1 else 'cells'} where the header has {named}. "
            "Complete or remove the row, and put quotes around any value that holds the delimiter."
        )
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in (cells + [""] * width)[:width]) + "\n"
