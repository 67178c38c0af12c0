import math
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cxrgate.errors import InputError
from cxrgate.tables.memory import MemoryTable
from cxrgate.tables.read import read_table

FRAME = pd.DataFrame(
    {
        "image": ["007", " b ", "é"],
        "patient": [123456789012345.0, math.nan, 2.0],
        "exact": [0.1 + 0.2, 1e-300, math.nan],
        "single": np.array([0.1, math.nan, 1], np.float32),
        "flag": [True, False, None],
        "count": pd.array([2**60 + 1, None, 0], "Int64"),
        "site": pd.Categorical(["north", None, "south"]),
        "ward": pd.Categorical([1e15, 2.0, None]),
        "date": pd.to_datetime(["2024-02-01", None, "2024-02-03"]),
    }
)
CELLS = {
    "image": ["007", "b", "é"],
    "patient": ["123456789012345", "", "2"],
    "exact": ["0.30000000000000004", "1e-300", ""],
    "single": ["0.1", "", "1"],
    "flag": ["true", "false", ""],
    "count": ["1152921504606846977", "", "0"],
    "site": ["north", "", "south"],
    "ward": ["1000000000000000", "2", ""],
    "date": ["2024-02-01", "", "2024-02-03"],
}


def cells(source):
    table = read_table(source if isinstance(source, Path | MemoryTable) else MemoryTable(source, "labels"))
    return {name: table.text(name) for name in table.columns}


@pytest.mark.parametrize(
    "given",
    [pd.DataFrame.copy, pa.table, lambda frame: pa.table(frame).to_reader(1), lambda f: duckdb.from_arrow(pa.table(f))],
    ids=["pandas", "arrow", "stream", "duckdb"],
)
def test_a_table_in_memory_has_the_cells_of_its_parquet_file(tmp_path, given):
    FRAME.to_parquet(tmp_path / "saved")
    source = MemoryTable(given(FRAME), "labels")
    assert cells(source) == cells(source) == cells(tmp_path / "saved") == CELLS


def test_a_table_in_memory_has_the_numbers_of_its_csv_file(tmp_path):
    FRAME.to_csv(tmp_path / "saved")
    saved, given = read_table(tmp_path / "saved"), read_table(MemoryTable(FRAME, "labels"))
    assert saved.columns == given.columns
    for name in ("patient", "exact", "single"):
        np.testing.assert_array_equal(given.numbers(name), saved.numbers(name))


def test_nan_and_string_views_in_arrow():
    sites = pa.DictionaryArray.from_arrays(pa.array([1, None], pa.uint32()), pa.array(["n", "s"], pa.string_view()))
    table = pa.table({"image": pa.array(["a", "b"], pa.string_view()), "id": [1e15, math.nan], "site": sites})
    assert cells(table) == {"image": ["a", "b"], "id": ["1000000000000000", ""], "site": ["s", ""]}


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index(["a", "b"], name="image"), {"image": ["a", "b"]}),
        (pd.RangeIndex(2, name="image"), {"image": ["0", "1"]}),
        (pd.Index(["a", "b"]), {"column 1": ["a", "b"]}),
        (pd.Index([7, 3]), {}),
        (pd.MultiIndex.from_arrays([["n", "s"], [1, 1]], names=["site", "id"]), {"site": ["n", "s"], "id": ["1", "1"]}),
    ],
)
def test_an_index_is_read_as_from_a_csv_file(tmp_path, index, expected):
    frame = pd.DataFrame({"Mass": [1, 0]}, index=index)
    frame.to_csv(tmp_path / "saved")
    assert list(cells(frame).items()) == list(cells(tmp_path / "saved").items())
    assert cells(frame) == expected | {"Mass": ["1", "0"]}


def test_an_index_that_is_also_a_column_is_read_once():
    assert cells(FRAME.set_index("image", drop=False)) == CELLS


def test_columns_that_arrow_has_no_type_for():
    frame = pd.DataFrame(
        {
            "mixed": ["a", 7, 8.0, np.float32(0.1), None, pd.NA],
            "path": [Path("a/b.png")] * 6,
            "long": [10**30] * 6,
            "age": pd.cut([30] * 5 + [90], [0, 40]),
            0: [None] * 6,
        }
    )
    assert cells(frame) == {
        "mixed": ["a", "7", "8", "0.1", "", ""],
        "path": ["a/b.png"] * 6,
        "long": [str(10**30)] * 6,
        "age": ["(0, 40]"] * 5 + [""],
        "0": [""] * 6,
    }


def test_errors_name_the_table_and_paths_start_from_the_working_directory():
    table = read_table(MemoryTable(FRAME, "labels"))
    assert table.path.absolute().parent == Path.cwd()
    with pytest.raises(InputError, match="<labels>, row 2, column 'image': 'b' is not a number"):
        table.numbers("image")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"image": "a"}], "labels must be a path, a data frame or an Arrow table, not list"),
        (pa.chunked_array([[1]]), "<labels> cannot be read as a table"),
        (pa.table({"image": [b"\xff"]}), "<labels> cannot be read as a table"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns called 'a'"),
        (pd.DataFrame(), "has no named column"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        cells(data)
