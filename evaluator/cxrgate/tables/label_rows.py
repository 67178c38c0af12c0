"""Labels with several rows an image: a row for each box, mask or reader."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNCERTAIN, UNKNOWN, read_label_column
from cxrgate.tables.label_lists import Findings, distinct_findings
from cxrgate.tables.layouts import RSNA_BOX
from cxrgate.tables.options import Readers
from cxrgate.tables.table import Table

_NO_MASK = re.compile(r"[-−]1([.,]0*)?")
_RUNS = re.compile(r"[0-9]++\s++[0-9]++(?:\s++[0-9]++\s++[0-9]++)*+")


class ImageRows:
    """Which rows of a table belong to each image. Images are numbered from 0, in order of first appearance."""

    def __init__(self, table: Table, id_column: str, sites: Sequence[str]) -> None:
        self._table = table
        numbers: dict[tuple[str, str], int] = {}
        keys = zip(sites, table.text(id_column), strict=True)
        self._images = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        self.first_rows = np.unique(self._images, return_index=True)[1]

    def is_steady(self, column: str) -> bool:
        """Whether the column is the same in all of an image's rows."""
        places = self._table.coded(column)[1]
        return bool((places == places[self.first_rows][self._images]).all())

    def vindr_findings(self, readers: Readers) -> Findings:
        """Each reader of an image has one vote, however many boxes they drew. The test set names no reader."""
        names = self._filled(self._table.require("class_name"))
        reader_column = self._table.find("rad_id")
        reader_ids = self._filled(reader_column) if reader_column else [""] * len(names)
        classes, class_places = distinct_findings(sorted(set(names)))
        marks: dict[tuple[int, str], set[int]] = defaultdict(set)
        for image, reader, name in zip(self._images.tolist(), reader_ids, names, strict=True):
            marks[image, reader].add(class_places[name])
        votes = np.zeros((len(self.first_rows), len(classes)), np.int64)
        for (image, _), marked in marks.items():
            votes[image, list(marked)] += 1
        return Findings(classes, _outcome(votes, np.bincount([image for image, _ in marks])[:, None], readers))

    def voted(self, reads: Findings, readers: Readers) -> Findings:
        """From a row for each reader. One who left a class blank has no vote on it."""
        column = self._table.require("rad_id")
        first: dict[tuple[int, str], int] = {}
        for row, key in enumerate(zip(self._images.tolist(), self._filled(column), strict=True)):
            if (earlier := first.setdefault(key, row)) != row:
                problem = f"has already read this image in row {self._table.row_number(earlier)}. Keep one of the rows"
                raise self._table.error(row, column, problem)
        votes, voters = np.zeros((2, len(self.first_rows), len(reads.classes)), np.int64)
        np.add.at(votes, self._images, reads.values == POSITIVE)
        np.add.at(voters, self._images, reads.values != UNKNOWN)
        return Findings(reads.classes, np.where(voters > 0, _outcome(votes, voters, readers), np.int8(UNKNOWN)))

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
        first = self.first_rows[self._images]
        if len(differing := np.flatnonzero(labels != labels[first])):
            row = int(differing[0])
            earlier = self._table.row_number(int(first[row]))
            raise self._table.error(row, column, f"contradicts row {earlier}, of the same image. Remove the wrong row")
        return labels[self.first_rows][:, None]

    def _filled(self, column: str) -> list[str]:
        cells = self._table.text(column)
        if "" in cells:
            problem = "is not allowed: each row needs its finding and its reader"
            raise self._table.error(cells.index(""), column, problem)
        return cells


def _outcome(votes: NDArray[np.int64], voters: NDArray[np.int64], readers: Readers) -> NDArray[np.int8]:
    positive = {"majority": 2 * votes > voters, "any": votes > 0, "all": votes == voters}[readers]
    values = np.where(positive, POSITIVE, NEGATIVE).astype(np.int8)
    if readers == "majority":
        values[2 * votes == voters] = UNCERTAIN
    return values
