"""Rows as Arrow columns. In a journal they are Arrow's stream format in base64, and need no parsing to be loaded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pybase64
from numpy.typing import NDArray

Columns = Mapping[str, pa.Table]
"""By table name, and without `run`. No two rows have the same key."""


def as_lists(matrix: NDArray[Any], missing: NDArray[np.bool_]) -> pa.ListArray:
    """A list for each row of the matrix."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, pa.array(matrix.ravel(), mask=missing.ravel()))


def encode(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pybase64.b64encode_as_string(memoryview(sink.getvalue()))


def decode(text: str) -> pa.Table:
    """Raises ValueError for damage, since DuckDB would trust the offsets that it is given."""
    try:
        table = pa.ipc.open_stream(pybase64.b64decode(text, validate=True)).read_all()
        table.validate(full=True)
    except (OSError, pa.ArrowException) as error:
        raise ValueError("not an Arrow stream") from error
    return table
