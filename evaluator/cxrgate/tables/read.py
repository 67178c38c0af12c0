"""The one table reader: CSV, TSV, gzip, Parquet and xlsx as people really save them, told apart by content."""

import gzip
import logging
import re
import zlib
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.files import note_read
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.tables import formats, limits
from cxrgate.tables.delimited import read_delimited
from cxrgate.tables.memory import MemoryTable, TableSource
from cxrgate.tables.table import Grid, Table
from cxrgate.tables.write import FORMULA_START

__all__ = ["UNNAMED_FIRST_COLUMN", "Table", "read_table"]

log = logging.getLogger(__name__)

UNNAMED_FIRST_COLUMN = "column 1"

_Columns = list[tuple[str, pa.ChunkedArray]]
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: TableSource, *, expect: Collection[str] = ()) -> Table:
    """Reads a table with a header, and perhaps no rows. `expect` names columns that may be there, to help find it."""
    if isinstance(source, MemoryTable):
        return _tidy(source.path, *_from_named_columns(source.columns))
    path = source
    note_read(path)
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


def _read_columns(path: InputPath, expect: Collection[str]) -> tuple[_Columns, NDArray[np.int64]]:
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, which can be read only once. Save the table to a file.")
    with formats.open_bytes(path) as file:
        start = file.read(4)
    if start == b"PAR1":
        return _from_named_columns(formats.parquet_columns(path))
    if start in _WORKBOOK_SIGNATURES:
        grid = formats.read_workbook(path, expect)
    else:
        with formats.open_bytes(path) as file:
            limits.check_text(path, file)
            file.seek(0)
            grid = read_delimited(path, file.read(), expect)
    if grid is None:
        raise InputError(f"{path} is empty. It needs a header and a row for each item.")
    return _from_grid(path, grid)


def _from_named_columns(columns: _Columns) -> tuple[_Columns, NDArray[np.int64]]:
    columns = [(name.strip(), pc.utf8_trim_whitespace(cells)) for name, cells in columns]
    return columns, np.arange(1, len(columns[0][1]) + 1 if columns else 1)


def _from_grid(path: InputPath, grid: Grid) -> tuple[_Columns, NDArray[np.int64]]:
    columns, row_numbers, has_title = grid
    if has_title:
        log.info("%s: row %d is the header, and the text above it is taken as a title.", path, row_numbers[0])
    is_header = np.ones(len(row_numbers), bool)
    for place, cells in enumerate(columns):
        columns[place] = cells = _plain(cells)  # in place, so that a large table is not held twice
        if is_header[1:].any():
            is_header &= pc.equal(cells, cells[0]).to_numpy()
    repeats = np.flatnonzero(is_header)[1:]
    if len(columns) == 1 or not len(repeats):
        return [(cells[0].as_py(), cells[1:]) for cells in columns], row_numbers[1:]
    for number in row_numbers[repeats]:
        log.info("%s: row %d repeats the header, and is skipped.", path, number)
    return [(cells[0].as_py(), cells.filter(~is_header)) for cells in columns], row_numbers[~is_header]


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without surrounding spaces, or the marks that keep a cell as text in a spreadsheet: '=A1 and ="007"."""
    if pc.any(pc.or_(pc.starts_with(cells, "'"), pc.starts_with(cells, "="))).as_py():
        cells = pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
        guarded = pc.match_substring_regex(cells, f"^'(?:{FORMULA_START})")
        cells = pc.if_else(guarded, pc.utf8_slice_codeunits(cells, 1), cells)
    return pc.utf8_trim_whitespace(cells)


def _tidy(path: InputPath, columns: _Columns, row_numbers: NDArray[np.int64]) -> Table:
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
