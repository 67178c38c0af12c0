"""A label file of any layout, as one row an image."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.tables import label_lists, layouts
from cxrgate.tables.attributes import Attributes, read_attributes, read_group_ids
from cxrgate.tables.ids import PATH_COLUMNS, check_ids, find_id_column, require_id_column
from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNCERTAIN, UNKNOWN, is_class, read_label_column
from cxrgate.tables.label_lists import Findings
from cxrgate.tables.layouts import Layout
from cxrgate.tables.memory import TableSource
from cxrgate.tables.options import LabelOptions, Readers, Uncertain
from cxrgate.tables.patients import USUAL_NAMES
from cxrgate.tables.read import read_table
from cxrgate.tables.table import Table, some
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_UNCERTAIN_AS = {"ignore": UNKNOWN, "negative": NEGATIVE, "positive": POSITIVE}
_CHEXPERT_PATH = re.compile(r"(patient[0-9]+)[/\\_](study[0-9]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    layout: Layout
    # The id and path columns alone, so that a later error can name an image's row.
    table: Table
    id_column: str
    path_column: str
    classes: list[str]
    # Images by classes: 1, 0, or -1 for unknown.
    values: NDArray[np.int8]
    # Blank where unknown.
    patients: list[str]
    studies: list[str]
    sites: list[str]
    attributes: Attributes
    # All that the file has.
    columns: list[str]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def by_study(self) -> bool:
        """Whether the rows are studies, as in MIMIC's own file."""
        return self.layout is layouts.MIMIC and label_key(self.id_column) == label_key("study_id")

    def take(self, indices: Sequence[int]) -> "Labels":
        places = np.asarray(indices, np.int64)
        return replace(
            self,
            table=self.table.select(self.table.columns, places),
            values=self.values[places],
            patients=[self.patients[index] for index in indices],
            studies=[self.studies[index] for index in indices],
            sites=[self.sites[index] for index in indices],
            attributes={name: cells.take(places) for name, cells in self.attributes.items()},
        )


def read_label_table(path: TableSource) -> Table:
    table = read_table(path, expect=layouts.HEADER_NAMES)
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Add a row for each image.")
    return table


def labels_from(table: Table, options: LabelOptions) -> Labels:
    layout = layouts.recognise(table)
    id_column = _id_column(table, layout)
    path_column = table.find(*PATH_COLUMNS) or id_column
    site, study = table.find("site"), table.find(*layouts.STUDY_COLUMNS)
    patient = layouts.find_patient_column(table, options.patient_column, legacy=options.legacy)
    others = [column for column in table.columns if column not in (id_column, path_column, site, patient, study)]
    wanted = None if options.wanted is None else {label_key(name) for name in options.wanted}

    if layout is layouts.VINDR:
        table, found, others = _one_row_an_image(table, id_column, site, others, options.readers, wanted or ())
    elif layout in (layouts.NIH, layouts.PADCHEST):
        column = table.require(layout.columns[1])
        others = [other for other in others if other != column]
        if layout is layouts.NIH:
            found = label_lists.nih_findings(table, column, wanted or ())
        else:
            found = label_lists.padchest_findings(table, column)
    else:
        found = _class_columns(table, others, layout, options, wanted)
        others = [column for column in others if column not in found.classes]

    sites = _sites(table, site)
    check_ids(table, id_column, sites)
    patients, studies = read_group_ids(table, patient, "patient"), read_group_ids(table, study, "study")
    usual = table.find(*USUAL_NAMES)
    if layout is layouts.CHEXPERT or (usual is None and study is None):
        # A hospital's ids and those in the paths would name one patient in two ways.
        _fill_from_chexpert_paths(table.text(path_column), patients if patient == usual else list(patients), studies)
    attributes = read_attributes(table, others, layout)
    log.info(
        "%s: %s layout, %s rows. Classes: %s. Attributes: %s.%s",
        *(table.path, layout.name, f"{len(table):,}"),
        *(some(found.classes, 40) or "none", some(list(attributes), 40) or "none"),
        f" Patients: {some([patient])}." if patient else "",
    )
    _settle_uncertain(table, found, options.uncertain or "ignore")
    ids = table.select(list(dict.fromkeys([id_column, path_column])))
    return Labels(layout, ids, id_column, path_column, *found, patients, studies, sites, attributes, table.columns)


def _id_column(table: Table, layout: Layout) -> str:
    if layout is layouts.MIMIC:
        return find_id_column(table) or table.require("study_id")
    return require_id_column(table) if layout is layouts.PLAIN else table.require(layout.columns[0])


def _sites(table: Table, column: str | None) -> list[str]:
    if column is None:
        return [""] * len(table)
    names, places = table.coded(column)
    for place, name in enumerate(names):
        check_site(table, int(np.argmax(places == place)), column, name, names[:place])
    return [names[place] for place in places.tolist()]


def check_site(table: Table, index: int, column: str, name: str, earlier: Sequence[str]) -> None:
    if name == "all":
        raise table.error(index, column, "stands for every site together in the results. Give the site another name")
    for other in earlier:
        if other != name and other.casefold() == name.casefold():
            raise table.error(index, column, f"differs from the site {other!r} only in case. Spell each site one way")


def _class_columns(
    table: Table, columns: list[str], layout: Layout, options: LabelOptions, wanted: Collection[str] | None
) -> Findings:
    attributes = {label_key(name) for name in (*options.attributes, *layout.columns)}
    classes = [name for name in columns if label_key(name) not in attributes and is_class(table, name, wanted)]
    values = np.empty((len(table), len(classes)), np.int8)
    for place, name in enumerate(classes):
        table.require(name)  # refuses a second column for the same class
        labels = read_label_column(table, name, blank=NEGATIVE if layout.chexpert_codes else UNKNOWN)
        if options.uncertain is None and not layout.chexpert_codes and (labels == UNCERTAIN).any():
            raise table.error(
                int(np.argmax(labels == UNCERTAIN)),
                name,
                "could mean uncertain or negative. Say how to count it with --uncertain ignore, negative or positive",
            )
        values[:, place] = labels
    return Findings(classes, values)


def _one_row_an_image(
    table: Table, id_column: str, site: str | None, others: list[str], readers: Readers, wanted: Collection[str]
) -> tuple[Table, Findings, list[str]]:
    """VinDr has a row for each box. A column is an attribute only if it is the same in all of an image's rows."""
    numbers: dict[tuple[str, str], int] = {}
    keys = zip(_sites(table, site), table.text(id_column), strict=True)
    images = [numbers.setdefault(key, len(numbers)) for key in keys]
    first_rows = np.unique(images, return_index=True)[1]
    found = label_lists.vindr_findings(table, images, readers, wanted)
    of_boxes = {label_key(name) for name in (*layouts.VINDR.columns, *layouts.VINDR_BOX_COLUMNS)}
    codes = {column: table.coded(column)[1] for column in others if label_key(column) not in of_boxes}
    steady = [column for column, places in codes.items() if (places == places[first_rows][images]).all()]
    log.info(
        "%s: a finding is positive when %s of an image's readers marked it (--readers).", table.path, _say(readers)
    )
    return table.select(table.columns, first_rows), found, steady


def _say(readers: Readers) -> str:
    return "most" if readers == "majority" else readers


def _fill_from_chexpert_paths(paths: list[str], patients: list[str], studies: list[str]) -> None:
    for index, path in enumerate(paths):
        if match := _CHEXPERT_PATH.search(path):
            patients[index] = patients[index] or match[1]
            studies[index] = studies[index] or f"{match[1]}/{match[2]}"


def _settle_uncertain(table: Table, found: Findings, uncertain: Uncertain) -> None:
    cells = found.values == UNCERTAIN
    if cells.any():
        found.values[cells] = _UNCERTAIN_AS[uncertain]
        fate = "left out of their class" if uncertain == "ignore" else f"counted as {uncertain}"
        log.info("%s: %s uncertain labels are %s (--uncertain).", table.path, f"{cells.sum():,}", fate)
