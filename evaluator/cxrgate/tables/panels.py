"""Label files with a row for each reader of an image, and the reference standard that their reads form."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import counted, some
from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNCERTAIN, UNKNOWN, holds_labels, read_label_column
from cxrgate.tables.label_lists import Findings
from cxrgate.tables.label_rows import ImageRows
from cxrgate.tables.layouts import Layout, repeats
from cxrgate.tables.options import LabelOptions, Readers
from cxrgate.tables.table import Table
from cxrgate.tables.truths import Truth, read_truth, settle_uncertain
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_READER_COLUMNS = ("rad_id", "reader", "reader_id", "radiologist", "rater")
_ADJUDICATOR = "adjudicator"
_TITLES = ("dr", "prof")


class Read(NamedTuple):
    """What one reader said of one image or study."""

    reader: str
    adjudicates: bool
    labels: Mapping[str, int]
    """1 or 0 by the class's key. A class that they left blank is absent."""


Panel = tuple[Read, ...]


class ReadTruth(NamedTuple):
    truth: Truth
    panels: list[Panel]
    """For each image. Empty where the file names no reader."""
    voted: bool


def read_by_readers(
    table: Table,
    layout: Layout,
    id_column: str,
    sites: Sequence[str],
    columns: list[str],
    options: LabelOptions,
    *,
    identifying: Sequence[str],
) -> ReadTruth:
    """As `read_truth`. The `identifying` columns, such as the patient, must agree in all of an image's rows."""
    column = next(filter(None, map(table.select(columns).find, _READER_COLUMNS)), None)
    if column is None or not (layout.has_readers or repeats(table, id_column)):
        # With one row an image, `reader` is an attribute like any other.
        truth = read_truth(table, layout, id_column, sites, columns, options)
        reads = _reads(truth, column, None, options) if column else []
        return ReadTruth(truth, [(read,) if read.reader else () for read in reads], False)
    names = table.text(column)
    if "" in names:
        raise table.error(names.index(""), column, "is not allowed: each row needs its finding and its reader")
    _refuse_blank_sites(table, id_column, sites)
    flags = table.select(columns).find(_ADJUDICATOR)
    columns = [each for each in columns if each not in (column, flags)]
    roles = table.text(flags) if flags else [""] * len(table)
    groups = [f"{site}\0{reader_key(name)}\0{role}" for site, name, role in zip(sites, names, roles, strict=True)]
    by_reader = read_truth(table, layout, id_column, groups, columns, options)
    reads = _reads(by_reader, column, flags, options)
    table = by_reader.table
    sites = table.text(site) if (site := table.find("site")) else [""] * len(table)
    rows = ImageRows(table, id_column, sites)
    panels = _panels(table, column, rows, reads)

    values = _vote(rows, by_reader.findings.values, np.array([read.adjudicates for read in reads]), options.readers)
    found, ties = Findings(by_reader.findings.classes, values), int((values == UNCERTAIN).sum())
    if options.votes:
        settle_uncertain(table, found, options)
        share = "most" if options.readers == "majority" else options.readers
        unless = ", unless the adjudicator says otherwise" if any(read.adjudicates for read in reads) else ""
        log.info(
            "%s: a finding is positive when %s of an image's readers marked it%s (--readers).",
            table.path,
            share,
            unless,
        )
    else:
        values[values == UNCERTAIN] = UNKNOWN
    note = by_reader.note
    if ties and options.uncertain in (None, "ignore"):
        note += (
            f" The readers are tied on {counted(ties, 'label')}, which no adjudicator settled. These are left out, "
            "and such hard cases are where a model errs most; the view `disputed_cases` lists them."
        )
    if not layout.has_readers:
        table = _with_blanks_filled(table, rows, by_reader.attribute_columns, identifying)
        rows = ImageRows(table, id_column, sites)
    attributes = [each for each in by_reader.attribute_columns if rows.is_steady(each)]
    truth = Truth(table.select(table.columns, rows.first_rows), found, attributes, by_reader.source, note.strip())
    return ReadTruth(truth, panels, True)


def reader_key(name: str) -> str:
    return " ".join(name.casefold().split())


def person_key(name: str) -> str:
    """Looser, to know a reader again in another file or in a file's name: `Dr. Ames`, `Dr-Ames` and `ames`."""
    words = re.findall(r"[^\W_]+", name.casefold())
    return "".join(word for word in words if word not in _TITLES) or reader_key(name)


def _spellings(names: Sequence[str]) -> list[str]:
    """`Dr Ames` and `dr ames` are one reader, spelled as they first are."""
    first: dict[str, str] = {}
    return [first.setdefault(reader_key(name), name) for name in names]


def labels_by_key(found: Findings) -> list[Mapping[str, int]]:
    """Rows that say the same share one mapping."""
    keys = [label_key(name) for name in found.classes]
    distinct, places = np.unique(found.values, axis=0, return_inverse=True)
    said = [{key: label for key, label in zip(keys, row, strict=True) if label >= 0} for row in distinct.tolist()]
    return [said[place] for place in places.ravel().tolist()]


def _reads(truth: Truth, column: str, flags: str | None, options: LabelOptions) -> list[Read]:
    table = truth.table
    names = _spellings(table.text(column))
    named = {reader_key(name) for name in (_ADJUDICATOR, *options.adjudicators)}
    adjudicates = np.array([reader_key(name) in named for name in names])
    if flags and holds_labels(table, flags):
        adjudicates |= read_label_column(table, flags, blank=NEGATIVE) == POSITIVE
    elif flags:
        adjudicates |= [reader_key(a) == reader_key(b) for a, b in zip(names, table.text(flags), strict=True)]
    return list(map(Read, names, adjudicates.tolist(), labels_by_key(truth.findings)))


def _panels(table: Table, column: str, rows: ImageRows, reads: Sequence[Read]) -> list[Panel]:
    """A reader who then adjudicates has two rows, told apart by the column `adjudicator`."""
    panels: list[list[Read]] = [[] for _ in rows.first_rows]
    first: dict[tuple[int, str | None], int] = {}
    for row, (image, read) in enumerate(zip(rows.images.tolist(), reads, strict=True)):
        if (earlier := first.setdefault((image, None if read.adjudicates else read.reader), row)) != row:
            fault = "is a second adjudicator of" if read.adjudicates else "has already read"
            raise table.error(
                row, column, f"{fault} this image in row {table.row_number(earlier)}. Keep one of the rows"
            )
        panels[image].append(read)
    return [tuple(sorted(panel, key=lambda read: read[:2])) for panel in panels]


def _vote(rows: ImageRows, labels: NDArray[np.int8], adjudicates: NDArray[np.bool_], rule: Readers) -> NDArray[np.int8]:
    """A reader who left a class blank has no vote on it. An adjudicator's label stands wherever they gave one."""
    votes, voters = np.zeros((2, len(rows.first_rows), labels.shape[1]), np.int64)
    np.add.at(votes, rows.images[~adjudicates], labels[~adjudicates] == POSITIVE)
    np.add.at(voters, rows.images[~adjudicates], labels[~adjudicates] != UNKNOWN)
    positive = {"majority": 2 * votes > voters, "any": votes > 0, "all": votes == voters}[rule]
    values = np.where(positive, POSITIVE, NEGATIVE).astype(np.int8)
    if rule == "majority":
        values[2 * votes == voters] = UNCERTAIN
    values[voters == 0] = UNKNOWN
    judged, rulings = rows.images[adjudicates], labels[adjudicates]
    values[judged] = np.where(rulings != UNKNOWN, rulings, values[judged])
    return values


def _refuse_blank_sites(table: Table, id_column: str, sites: Sequence[str]) -> None:
    """Such a row would make a second image, and take its vote with it."""
    ids = table.text(id_column)
    placed = {name for name, site in zip(ids, sites, strict=True) if site}
    for row, (name, site) in enumerate(zip(ids, sites, strict=True)):
        if not site and name in placed:
            raise table.error(row, table.require("site"), "leaves open which site's image this reader saw. Fill it in")


def _with_blanks_filled(table: Table, rows: ImageRows, attributes: Sequence[str], identifying: Sequence[str]) -> Table:
    """The patient and the like are often written in only one of an image's rows."""
    for column in (*identifying, *attributes):
        stated: dict[int, str] = {}
        cells = list(zip(rows.images.tolist(), table.text(column), strict=True))
        for row, (image, value) in enumerate(cells):
            if value and stated.setdefault(image, value) != value and column in identifying:
                raise table.error(
                    row, column, f"differs from {stated[image]!r} in another reader's row. Make them agree"
                )
        table = table.with_column(column, [value or stated.get(image, "") for image, value in cells])
    return table


def check_adjudicators(path: object, named: Sequence[str], panels: Sequence[Panel]) -> None:
    readers = sorted({read.reader for panel in panels for read in panel})
    for name in named:
        if reader_key(name) not in map(reader_key, readers):
            has = f"whose readers are {some(readers, 20)}" if readers else "which has no column `reader`"
            raise InputError(f"--adjudicator {name} is no reader of {path}, {has}.")


def panels_sha256(ids: Sequence[str], panels: Sequence[Panel]) -> str:
    """The same however the file's rows and columns are ordered."""
    reads = (
        (name, reader_key(read.reader), read.adjudicates, sorted(read.labels.items()))
        for name, panel in zip(ids, panels, strict=True)
        for read in panel
    )
    return json_sha256(sorted(reads))


def study_panel(of_images: Sequence[Panel]) -> Panel:
    """A reader calls a study positive by any image, and negative only by all of them."""
    said: dict[tuple[str, bool], list[Mapping[str, int]]] = {}
    for read in (read for panel in of_images for read in panel):
        said.setdefault(read[:2], []).append(read.labels)
    reads = []
    for (reader, adjudicates), own in sorted(said.items(), key=lambda item: item[0]):
        labels = {key: [each[key] for each in own if key in each] for each in own for key in each}
        whole = {key: max(given) for key, given in labels.items() if max(given) or len(given) == len(of_images)}
        reads.append(Read(reader, adjudicates, whole))
    return tuple(reads)
