"""Workbooks and Parquet files as columns of text."""

import datetime
import gzip
import io
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cxrgate.errors import InputError
from cxrgate.tables.header import ROWS_SEARCHED, find_header
from cxrgate.tables.table import Grid, some

_LARGEST_EXACT_INTEGER = 2**53


def open_bytes(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if compressed else path.open("rb")


def read_workbook(path: Path, expect: Collection[str]) -> Grid | None:
    """The one visible sheet that holds the table. None if all are blank."""
    sheets = {name: rows for name, rows in _visible_sheets(path).items() if any(map(any, rows))}
    headers = {name: find_header(rows[:ROWS_SEARCHED], expect) for name, rows in sheets.items()}
    likely = [name for name, header in headers.items() if header and header.expected_names] or list(sheets)
    if len(likely) > 1:
        raise InputError(f"{path} has several sheets that could be the table: {some(likely)}. Save one by itself.")
    if not likely or (header := headers[likely[0]]) is None:
        return None
    rows = sheets[likely[0]]
    return Grid(
        [pa.chunked_array([cells], pa.string()) for cells in zip(*rows[header.place :], strict=True)],
        np.arange(header.place, len(rows)) + 1,
        has_title=any(cell.strip() for row in rows[: header.place] for cell in row),
    )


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
    return {name: [[value_as_text(cell) for cell in row] for row in rows] for name, rows in sheets.items()}


def value_as_text(value: object) -> str:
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
        return [(name, column_as_text(column)) for name, column in zip(table.column_names, table.columns, strict=True)]
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged Parquet file. Copy or export it again.") from error


def column_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or pa.types.is_timestamp(column.type):
        return pa.chunked_array([[value_as_text(value) for value in column.to_pylist()]], pa.string())
    if pa.types.is_float64(column.type):
        # pandas keeps whole numbers as floats when one is missing, and a long id must not gain an exponent.
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), float(_LARGEST_EXACT_INTEGER)))
        if pc.all(whole).as_py():
            column = column.cast(pa.int64())
    return column.cast(pa.string()).fill_null("")
