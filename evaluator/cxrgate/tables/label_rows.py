"""Labels with several rows an image: a row for each box or mask."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNCERTAIN, UNKNOWN, read_label_column
from cxrgate.tables.label_lists import Findings, distinct_findings
from cxrgate.tables.layouts import RSNA_BOX
from cxrgate.tables.table import Table

_NO_MASK = re.compile(r"[-−]1([.,]0*)?")
_RUNS = re.compile(r"[0-9]++\s++[0-9]++(?>\s++[0-9]++\s++[0-9]++)*+")


class ImageRows:
    """Which rows of a table belong to each image. Images are numbered from 0, in order of first appearance."""

    def __init__(self, table: Table, id_column: str, sites: Sequence[str]) -> None:
        self._table = table
        numbers: dict[tuple[str, str], int] = {}
        keys = zip(sites, table.text(id_column), strict=True)
        self.images = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        self.first_rows = np.unique(self.images, return_index=True)[1]

    def is_steady(self, column: str) -> bool:
        """Whether the column is the same in all of an image's rows."""
        places = self._table.coded(column)[1]
        return bool((places == places[self.first_rows][self.images]).all())

    def vindr_findings(self) -> Findings:
        column = self._table.require("class_name")
        names = self._table.text(column)
        if "" in names:
            raise self._table.error(
                names.index(""), column, "is not allowed: each row needs its finding and its reader"
            )
        classes, class_places = distinct_findings(sorted(set(names)))
        values = np.full((len(self.first_rows), len(classes)), NEGATIVE, np.int8)
        values[self.images, [class_places[name] for name in names]] = POSITIVE
        return Findings(classes, values)

    def rsna_findings(self) -> Findings:
        table, column = self._table, self._table.require("Target")
        labels = read_label_column(table, column, blank=UNKNOWN)
        # Some copies fill a negative's blank box with zeros, or write it as NaN.
        widths = table.text(table.require(RSNA_BOX[2]))
        boxed = np.array([bool(re.match("[0.,]*[1-9]", width)) for width in widths])
        if len(wrong := np.flatnonzero((labels == UNCERTAIN) | (boxed & (labels != POSITIVE)))):
            raise table.error(int(wrong[0]), column, "does not fit its row. Write 1 beside a box, and 0 beside none")
        return Findings([column], self._agreed(labels, column))

    def siim_findings(self) -> Findings:
        column = self._table.require("EncodedPixels")
        labels = np.empty(len(self._table), np.int8)
        for row, text in enumerate(self._table.text(column)):
            if not (_NO_MASK.fullmatch(text) or _RUNS.fullmatch(text)):
                raise self._table.error(row, column, "is no mask. Write pairs of whole numbers, or -1 for a negative")
            labels[row] = NEGATIVE if _NO_MASK.fullmatch(text) else POSITIVE
        return Findings(["Pneumothorax"], self._agreed(labels, column))

    def _agreed(self, labels: NDArray[np.int8], column: str) -> NDArray[np.int8]:
        first = self.first_rows[self.images]
        if len(differing := np.flatnonzero(labels != labels[first])):
            row = int(differing[0])
            earlier = self._table.row_number(int(first[row]))
            raise self._table.error(row, column, f"contradicts row {earlier}, of the same image. Remove the wrong row")
        return labels[self.first_rows][:, None]
