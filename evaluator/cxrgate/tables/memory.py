"""A data frame or Arrow table, given in place of a file."""

import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath
from cxrgate.tables.formats import column_as_text, value_as_text


class MemoryTable:
    """The cells of a pandas frame, or of anything with the Arrow stream interface, as they are now.

    Its `path` is `<name>`, which is no file. Messages show it, and being relative it makes the working directory the
    folder from which paths in the table start.
    """

    def __init__(self, data: Any, name: str) -> None:
        self.path = Path(f"<{name}>")
        pandas = sys.modules.get("pandas")
        try:
            if pandas and isinstance(data, pandas.DataFrame):
                columns = _pandas_columns(data)
            elif hasattr(data, "__arrow_c_stream__"):
                table = pa.RecordBatchReader.from_stream(data).read_all()
                columns = list(zip(table.column_names, table.columns, strict=True))
            else:
                raise InputError(f"{name} must be a path, a data frame or an Arrow table, not {type(data).__name__}.")
            self.columns = [(column, column_as_text(_without_nan(cells))) for column, cells in columns]
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"{self} cannot be read as a table of text and numbers: {cause}.") from error

    def __str__(self) -> str:
        return str(self.path)


TableSource = InputPath | MemoryTable


def _pandas_columns(frame: Any) -> list[tuple[str, pa.ChunkedArray]]:
    """The index comes first, as in a CSV file. Arrow's own conversion refuses a column of mixed types."""
    index = [
        (f"__index_level_{level}__" if name is None else name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is None or name not in frame.columns
    ]
    return [(str(name), _pandas_cells(series)) for name, series in (*index, *frame.items())]


def _pandas_cells(series: Any) -> pa.ChunkedArray:
    if series.dtype != object or len(set(map(type, series.dropna()))) == 1:
        try:
            cells = pa.table({"cells": pa.array(series, from_pandas=True)})["cells"]
            # Arrow would show an interval from `pandas.cut`, or a period, by its inner parts.
            if not isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType):
                return cells
        except (pa.ArrowException, OverflowError, TypeError):
            pass  # values that Arrow has no type for, such as paths
    values = series.cat.categories[series.cat.codes] if series.dtype == "category" else series
    texts = ["" if missing else value_as_text(value) for value, missing in zip(values, series.isna(), strict=True)]
    return pa.chunked_array([texts], pa.string())


def _without_nan(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a data frame, NaN is the usual mark of a missing value."""
    if pa.types.is_dictionary(cells.type):
        # Arrow cannot look categories up in the string views that polars keeps them in.
        kind = pa.string() if pa.types.is_string_view(cells.type.value_type) else cells.type.value_type
        cells = pa.chunked_array([chunk.dictionary.cast(kind).take(chunk.indices) for chunk in cells.chunks], kind)
    return pc.if_else(pc.is_nan(cells), None, cells) if pa.types.is_floating(cells.type) else cells
