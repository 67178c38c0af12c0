"""Each file format as numbered rows of text."""

import csv
import datetime
import gzip
import io
import itertools
import json
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cxrgate.errors import InputError
from cxrgate.tables.header import ROWS_SEARCHED, Header, find_header
from cxrgate.tables.table import some

Row = tuple[int, list[str]]

# In order of preference: rows with decimal commas can line up by comma as well as by their true delimiter.
_DELIMITERS = "\t;,|"
_LARGEST_EXACT_INTEGER = 2**53
_LONGEST_CELL = 2**26


def open_bytes(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if compressed else path.open("rb")


def unicode_encoding(start: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. The rule is not particular to JSON."""
    return json.detect_encoding(start)


def text_rows(path: Path, encoding: str, expect: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with io.TextIOWrapper(open_bytes(path), encoding=encoding, newline="") as file:  # type: ignore[type-var]
        start = list(itertools.islice(file, ROWS_SEARCHED))
        if any("\0" in line for line in start):
            raise InputError(f"{path} is not a table. Give a CSV, TSV, gzip, Parquet or xlsx file.")
        delimiter, title_rows = _dialect(start, expect)
        lines = itertools.chain(start, file)
        number = 1
        # Below the title it is strict, because a quote that is never closed would swallow the rows after it.
        for strict, count in ((False, title_rows), (True, None)):
            reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)
            first = number
            try:
                for cells in itertools.islice(reader, count):
                    yield number, cells
                    number = first + reader.line_num
            except csv.Error as error:
                raise InputError(f"{path}, row {number}: a quote is misplaced or never closed. Correct it.") from error


def _dialect(lines: list[str], expect: Collection[str]) -> tuple[str, int]:
    """The delimiter, and the number of rows above the header."""
    headers = {
        mark: find_header(list(csv.reader(lines, delimiter=mark, skipinitialspace=True)), expect) or Header(0, 0, 0)
        for mark in _DELIMITERS
    }

    def evidence(mark: str) -> tuple[int, int, bool]:
        header = headers[mark]
        return header.expected_names, header.aligned_rows, not header.aligned_rows and mark == ","

    delimiter = max(headers, key=evidence)
    return delimiter, headers[delimiter].place


def workbook_rows(path: Path, expect: Collection[str]) -> list[Row]:
    """The one visible sheet that holds the table."""
    sheets = {name: rows for name, rows in _visible_sheets(path).items() if any(map(any, rows))}
    headers = {name: find_header(rows[:ROWS_SEARCHED], expect) for name, rows in sheets.items()}
    likely = [name for name, header in headers.items() if header and header.expected_names] or list(sheets)
    if len(likely) > 1:
        raise InputError(f"{path} has several sheets that could be the table: {some(likely)}. Save one by itself.")
    return list(enumerate(sheets[likely[0]], 1)) if likely else []


def _visible_sheets(path: Path) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        with open_bytes(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        raise InputError(
            f"{path} is an archive, or a damaged or locked workbook. Unpack it, or save it again as xlsx or CSV."
        ) from error
    return {name: [[_as_text(cell) for cell in row] for row in rows] for name, rows in sheets.items()}


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_INTEGER:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def parquet_columns(path: Path) -> list[tuple[str, pa.ChunkedArray]]:
    import pyarrow.parquet as pq

    try:
        with open_bytes(path) as file:
            table = pq.ParquetFile(pa.BufferReader(file.read())).read()
        table.validate(full=True)
        return [(name, _column_as_text(column)) for name, column in zip(table.column_names, table.columns, strict=True)]
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged Parquet file. Copy or export it again.") from error


def _column_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or pa.types.is_timestamp(column.type):
        return pa.chunked_array([[_as_text(value) for value in column.to_pylist()]], pa.string())
    if pa.types.is_float64(column.type):
        # pandas keeps whole numbers as floats when one is missing, and a long id must not gain an exponent.
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), float(_LARGEST_EXACT_INTEGER)))
        if pc.all(whole).as_py():
            column = column.cast(pa.int64())
    return column.cast(pa.string()).fill_null("")
