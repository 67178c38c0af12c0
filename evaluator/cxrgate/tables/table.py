"""A table of text that remembers where in its file each row was."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.sources.paths import InputPath
from cxrgate_common.labels import composed, label_key, one_spelling

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def coded(cells: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct values in order of first appearance, and each row's place among them."""
    encoded = cells.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


class Grid(NamedTuple):
    """The cells of a text file or a sheet as they stand, from the header down."""

    columns: list[pa.ChunkedArray]
    row_numbers: NDArray[np.int64]
    has_title: bool


class Table:
    """Every cell is text without surrounding spaces, and a blank is "". An index counts data rows from 0."""

    def __init__(self, path: InputPath, cells: Mapping[str, pa.ChunkedArray], row_numbers: NDArray[np.int64]) -> None:
        self.path = path
        self.columns = list(cells)
        self._cells = cells
        self._row_numbers = row_numbers

    def __len__(self) -> int:
        return len(self._row_numbers)

    def find(self, *names: str) -> str | None:
        """The file's spelling of the first of these names that it has, whatever its case, spaces or underscores."""
        for name in names:
            found = [column for column in self.columns if label_key(column) == label_key(name)]
            if len(found) > 1:
                raise InputError(f"{self.path} has columns {some(found)}, which are the same name. Keep one of them.")
            if found:
                return found[0]
        return None

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise InputError(f"{self.path} needs a column called {name!r}; its columns are {some(self.columns)}.")
        return column

    def text(self, column: str) -> list[str]:
        values: list[str] = self._cells[column].to_pylist()
        return values

    def arrow(self, column: str) -> pa.ChunkedArray:
        return self._cells[column]

    def coded(self, column: str) -> tuple[list[str], NDArray[np.int32]]:
        return coded(self._cells[column])

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column of finite numbers, with NaN for a blank. A comma is a decimal comma. Anything else is refused."""
        cells = self._cells[column]
        blank = pc.equal(cells, "")
        cells = pc.if_else(blank, "0", cells)
        try:
            values = cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            values = _respelled_numbers(cells)
        wrong = np.flatnonzero(~np.isfinite(values))
        if len(wrong):
            raise self.error(int(wrong[0]), column, "is not a number. Correct it, or leave the cell blank")
        return np.where(blank.to_numpy(), np.nan, values)

    def select(self, columns: Sequence[str], indices: Sequence[int] | NDArray[np.int64] | None = None) -> "Table":
        """A part of the table, whose errors still name the rows of the file."""
        if indices is None:
            return Table(self.path, {name: self._cells[name] for name in columns}, self._row_numbers)
        places = np.asarray(indices, np.int64)
        return Table(self.path, {name: self._cells[name].take(places) for name in columns}, self._row_numbers[places])

    def in_one_form(self) -> "Table":
        """With one Unicode form for each name. Not for paths that will be opened as they are written."""
        cells = {composed(name): _in_one_form(column) for name, column in self._cells.items()}
        if len(cells) < len(self._cells):
            for name in self.columns:
                self.require(name)  # refuses two columns of one name
        return Table(self.path, cells, self._row_numbers)

    def with_column(self, column: str, cells: Sequence[str]) -> "Table":
        return Table(self.path, {**self._cells, column: pa.chunked_array([cells], pa.string())}, self._row_numbers)

    def row_number(self, index: int) -> int:
        """The row's number as an editor or a spreadsheet shows it."""
        return int(self._row_numbers[index])

    def error(self, index: int, column: str, problem: str) -> InputError:
        """`problem` continues a sentence whose subject is the value: "is not a number"."""
        value = self._cells[column][index].as_py()
        return InputError(
            f"{self.path}, row {self.row_number(index)}, column {quoted(column)}: "
            f"{quoted(value) if value else 'a blank'} {problem.rstrip('.')}."
        )


def _in_one_form(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    values, places = coded(cells)
    spelling = one_spelling(values)
    return pa.chunked_array([pa.array([spelling[value] for value in values], pa.string()).take(places)])


def _respelled_numbers(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
    percent = pc.ends_with(cells, "%")
    if pc.any(percent).as_py():
        # An exponent, unlike a division, gives exactly the number that the fraction would have been.
        cells = pc.replace_substring_regex(cells, r"[\s\pZ]?%$", "e-2")
    cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "nan")
    values: NDArray[np.float64] = cells.cast(pa.float64()).to_numpy()
    return values
