"""The one table reader: CSV, TSV, gzip, Parquet and xlsx as people really save them, told apart by content."""

import gzip
import itertools
import logging
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.tables import formats
from cxrgate.tables.formats import Row
from cxrgate.tables.header import ROWS_SEARCHED, find_header
from cxrgate.tables.table import Table, quoted
from cxrgate.tables.write import FORMULA_START

__all__ = ["UNNAMED_FIRST_COLUMN", "Table", "read_table"]

log = logging.getLogger(__name__)

UNNAMED_FIRST_COLUMN = "column 1"

_Columns = list[tuple[str, pa.ChunkedArray]]
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROWS_AT_ONCE = 4096


def read_table(path: Path, *, expect: Collection[str] = ()) -> Table:
    """Reads a table with a header, and perhaps no rows. `expect` names columns that may be there, to help find it."""
    try:
        columns, row_numbers = _read_columns(path, expect)
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Give a CSV, TSV, gzip, Parquet or xlsx file.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file. Copy it again.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV in UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    return _tidy(path, columns, row_numbers)


def _read_columns(path: Path, expect: Collection[str]) -> tuple[_Columns, NDArray[np.int64]]:
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, which can be read only once. Save the table to a file.")
    with formats.open_bytes(path) as file:
        start = file.read(4)
    if start == b"PAR1":
        columns = [(name.strip(), pc.utf8_trim_whitespace(cells)) for name, cells in formats.parquet_columns(path)]
        return columns, np.arange(1, len(columns[0][1]) + 1 if columns else 1)
    if start in _WORKBOOK_SIGNATURES:
        return _from_rows(path, iter(formats.workbook_rows(path, expect)), expect)
    encoding = formats.unicode_encoding(start)
    try:
        return _from_rows(path, formats.text_rows(path, encoding, expect), expect)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise
    read = _from_rows(path, formats.text_rows(path, "cp1252", expect), expect)
    log.warning("%s is not UTF-8, so it was read as Windows-1252. If names look wrong, save it as UTF-8.", path)
    return read


def _from_rows(path: Path, rows: Iterator[Row], expect: Collection[str]) -> tuple[_Columns, NDArray[np.int64]]:
    start = list(itertools.islice(rows, ROWS_SEARCHED))
    header = find_header([cells for _, cells in start], expect)
    if header is None:
        raise InputError(f"{path} is empty. It needs a header and a row for each item.")
    header_number, names = start[header.place]
    if any(cell.strip() for _, cells in start[: header.place] for cell in cells):
        log.info("%s: row %d is the header, and the text above it is taken as a title.", path, header_number)
    body = _fitted(path, itertools.chain(start[header.place + 1 :], rows), names)
    width = len(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    row_numbers: list[int] = []
    while batch := list(itertools.islice(body, _ROWS_AT_ONCE)):
        row_numbers.extend(number for number, _ in batch)
        flat = _plain(pa.array([cells for _, cells in batch], pa.list_(pa.string())).flatten())
        for place, column in enumerate(chunks):
            column.append(flat.take(np.arange(place, len(flat), width)))
    names = _plain(pa.array(names, pa.string())).to_pylist()
    columns = [(name, pa.chunked_array(column, pa.string())) for name, column in zip(names, chunks, strict=True)]
    return columns, np.array(row_numbers, np.int64)


def _fitted(path: Path, rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Rows as wide as the header. A short row may be a file cut off, and a long one has its values shifted."""
    width = len(header)
    named = max(place for place, name in enumerate(header, 1) if name.strip())
    for number, cells in rows:
        if len(cells) != width:
            if not "".join(cells).strip(" \t\x1a"):
                continue
            if len(cells) < named or "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, row {number}: {quoted(', '.join(cells))} has {len(cells)} "
                    f"{'cell' if len(cells) == 1 else 'cells'} where the header has {named}. "
                    "Complete or remove the row, and put quotes around any value that holds the delimiter."
                )
            cells = (cells + [""] * width)[:width]
        if cells == header and width > 1:
            log.info("%s: row %d repeats the header, and is skipped.", path, number)
            continue
        yield number, cells


def _plain(cells: pa.Array) -> pa.Array:
    """Without surrounding spaces, or the marks that keep a cell as text in a spreadsheet: '=A1 and ="007"."""
    if pc.any(pc.or_(pc.starts_with(cells, "'"), pc.starts_with(cells, "="))).as_py():
        cells = pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
        guarded = pc.match_substring_regex(cells, f"^'(?:{FORMULA_START})")
        cells = pc.if_else(guarded, pc.utf8_slice_codeunits(cells, 1), cells)
    return pc.utf8_trim_whitespace(cells)


def _tidy(path: Path, columns: _Columns, row_numbers: NDArray[np.int64]) -> Table:
    kept: dict[str, pa.ChunkedArray] = {}
    filled = np.zeros(len(row_numbers), bool)
    for place, (name, cells) in enumerate(columns):
        if _UNNAMED.fullmatch(name):
            # A pandas or R index: first in a CSV, however many times the file was saved, and last in Parquet.
            is_index = (name or not kept) and pc.all(pc.match_substring_regex(cells, "^[0-9]*$"), min_count=0).as_py()
            if is_index or not pc.any(pc.not_equal(cells, "")).as_py():
                continue
            name = UNNAMED_FIRST_COLUMN if name.startswith("__") else f"column {place + 1}"
        if name in kept:
            raise InputError(f"{path} has two columns called {quoted(name)}. Remove or rename one.")
        kept[name] = cells
        if not filled.all():
            filled |= pc.not_equal(cells, "").to_numpy()
    if not kept:
        raise InputError(f"{path} has no named column. Add a header.")
    if not filled.all():
        kept = {name: cells.filter(filled) for name, cells in kept.items()}
    return Table(path, kept, row_numbers[filled])
