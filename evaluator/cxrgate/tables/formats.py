"""Workbooks and Parquet files as columns of text."""

import datetime
import gzip
import io
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.sources.paths import InputPath
from cxrgate.tables import limits
from cxrgate.tables.header import ROWS_SEARCHED, find_header
from cxrgate.tables.table import Grid
from cxrgate.tables.workbook_limits import check_sheet, check_workbook

_LARGEST_EXACT_INTEGER = 2**53


def open_bytes(path: InputPath) -> IO[bytes]:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    source = path if isinstance(path, Path) else path.open("rb")
    return cast(IO[bytes], gzip.open(source)) if compressed else path.open("rb")


def _whole_file(path: InputPath) -> bytes:
    with open_bytes(path) as file:
        for _ in limits.pieces(path, file):
            pass
        file.seek(0)
        return file.read()


def read_workbook(path: InputPath, expect: Collection[str]) -> Grid | None:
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


def _visible_sheets(path: InputPath) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        file = io.BytesIO(_whole_file(path))
        if zipfile.is_zipfile(file):
            check_workbook(path, file)
        file.seek(0)
        book, sheets = CalamineWorkbook.from_filelike(file), {}
        for name in [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]:
            sheet = book.get_sheet_by_name(name)
            last_row, last_column = sheet.end or (0, 0)
            check_sheet(path, name, last_row + 1, last_column + 1)  # the older formats have no XML to measure
            sheets[name] = sheet.to_python(skip_empty_area=False)
    except (KeyboardInterrupt, SystemExit, InputError):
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


def parquet_columns(path: InputPath) -> list[tuple[str, pa.ChunkedArray]]:
    try:
        table = _parquet_table(path)
        return [(name, column_as_text(column)) for name, column in zip(table.column_names, table.columns, strict=True)]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged Parquet file. Copy or export it again.") from error


def _parquet_table(path: InputPath) -> pa.Table:
    import pyarrow.parquet as pq

    data = pa.BufferReader(_whole_file(path))
    about = pq.read_metadata(data)
    groups = range(about.num_row_groups)
    limits.check_shape(path, sum(about.row_group(group).num_rows for group in groups), about.num_columns)
    # Each column's own metadata would say more, but Arrow aborts the process where that is damaged.
    limits.check_bytes(path, sum(about.row_group(group).total_byte_size for group in groups))
    # A text is stored once however many cells hold it, so it is read so, and measured before it is repeated.
    texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(data, read_dictionary=texts)
    batches, size, cells = [], 0, 0
    for group in groups:
        for batch in file.iter_batches(row_groups=[group]):
            batch.validate(full=True)
            batches.append(batch)
            leaves = [leaf for column in batch.columns for leaf in _leaves(column)]
            size, cells = size + sum(_text_bytes(path, leaf) for leaf in leaves), cells + sum(map(len, leaves))
            limits.check_bytes(path, size)
            limits.check_shape(path, 0, 0, cells)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _leaves(cells: pa.Array) -> list[pa.Array]:
    """The values within lists and structs."""
    if pa.types.is_struct(cells.type):
        return [leaf for field in cells.flatten() for leaf in _leaves(field)]
    return _leaves(cells.values) if pa.types.is_nested(cells.type) else [cells]


def _text_bytes(path: InputPath, cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return 0
    lengths = pc.binary_length(cells.dictionary.cast(pa.large_binary()))
    if (pc.max(lengths).as_py() or 0) > limits.LONGEST_LINE:
        raise limits.too_long(path, "cell")
    return int(pc.sum(lengths.take(cells.indices), min_count=0).as_py())


def column_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type) or pa.types.is_timestamp(column.type) or column.type == pa.uuid():
        return pa.chunked_array([[value_as_text(value) for value in column.to_pylist()]], pa.string())
    if pa.types.is_float64(column.type):
        # pandas keeps whole numbers as floats when one is missing, and a long id must not gain an exponent.
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), float(_LARGEST_EXACT_INTEGER)))
        if pc.all(whole).as_py():
            column = column.cast(pa.int64())
    return column.cast(pa.string()).fill_null("")
