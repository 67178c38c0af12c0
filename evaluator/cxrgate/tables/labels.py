"""A label file of any layout, as one row an image."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables import layouts
from cxrgate.tables.attributes import Attributes, read_attributes, read_group_ids
from cxrgate.tables.ids import PATH_COLUMNS, check_ids, find_id_column, no_id_column, require_id_column
from cxrgate.tables.keyed_studies import key_column, read_keys
from cxrgate.tables.layouts import Layout
from cxrgate.tables.memory import TableSource
from cxrgate.tables.options import KEY_COLUMNS, LabelOptions, LabelSource
from cxrgate.tables.panels import Panel, read_by_readers
from cxrgate.tables.patients import USUAL_NAMES
from cxrgate.tables.read import read_table
from cxrgate.tables.table import Table
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_KEY_NAMES = [name for names in KEY_COLUMNS.values() for name in names]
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
    # Whether the labels were given for studies, as in MIMIC's file and CheXpert's test set.
    by_study: bool
    source: LabelSource
    # Says which of two reference standards was chosen, and what its readers left unsettled.
    note: str
    # Each image's reads. Empty where the file names no reader.
    panels: list[Panel]
    # Whether the labels come from a vote among readers.
    voted: bool

    def __len__(self) -> int:
        return len(self.table)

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
            panels=[self.panels[index] for index in indices if self.panels],
        )


def read_label_table(path: TableSource, id_column: str | None = None) -> Table:
    table = read_table(path, expect=(*layouts.HEADER_NAMES, *_KEY_NAMES, *filter(None, [id_column])))
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Add a row for each image.")
    return table


def labels_from(table: Table, options: LabelOptions) -> Labels:
    table = table if options.legacy else table.in_one_form()
    named_id = table.find(options.id_column) if options.id_column else None
    if options.key:
        named_id = key_column(table, options.key)
        table = table.with_column(named_id, read_keys(table, named_id))
    layout = layouts.recognise(table, named_id, legacy=options.legacy)
    id_column = named_id or _id_column(table, layout)
    path_column = id_column if options.key else table.find(*PATH_COLUMNS) or id_column
    site, study = table.find("site"), table.find(*layouts.STUDY_COLUMNS)
    by_study = label_key(id_column) in map(label_key, layouts.STUDY_COLUMNS) and path_column == id_column
    by_study |= options.key is not None
    study = id_column if by_study else study
    # RSNA's `patientId` names an image. Its patients have several, under different ids.
    about = table.select([name for name in table.columns if name != id_column]) if layout is layouts.RSNA else table
    patient = layouts.find_patient_column(about, options.patient_column, legacy=options.legacy)
    others = [column for column in table.columns if column not in (id_column, path_column, site, patient, study)]
    if options.key:
        # These name the study in other ways, and may well be small numbers.
        named = [column for column in others if label_key(column) in map(label_key, layouts.STUDY_COLUMNS)]
        options = replace(options, attributes=[*options.attributes, *named])
    identifying = [column for column in (path_column, patient, study) if column and column != id_column]
    truth, panels, voted = read_by_readers(
        table, layout, id_column, read_sites(table, site), others, options, identifying=identifying
    )
    table, found = truth.table, truth.findings

    sites = read_sites(table, site)
    if by_study and not named_id and layout is layouts.PLAIN and layouts.repeats(table, id_column):
        raise no_id_column(table)
    check_ids(table, id_column, sites)
    patients, studies = read_group_ids(table, patient, "patient"), read_group_ids(table, study, "study")
    usual = table.find(*USUAL_NAMES)
    if layout is layouts.CHEXPERT or (usual is None and (study is None or by_study)):
        # A hospital's ids and those in the paths would name one patient in two ways.
        _fill_from_chexpert_paths(table.text(path_column), patients if patient == usual else list(patients), studies)
    attributes = read_attributes(table, truth.attribute_columns, layout)
    log.info(
        "%s: %s layout, %s %s. Classes: %s. Attributes: %s.%s",
        *(table.path, layout.name, f"{len(table):,}", "studies" if by_study else "rows"),
        *(some(found.classes, 40) or "none", some(list(attributes), 40) or "none"),
        f" Patients: {some([patient])}." if patient else "",
    )
    ids = table.select(list(dict.fromkeys([id_column, path_column])))
    return Labels(
        *(layout, ids, id_column, path_column, *found, patients, studies, sites, attributes),
        *(table.columns, by_study, truth.source, truth.note, panels, voted),
    )


def _id_column(table: Table, layout: Layout) -> str:
    if layout in (layouts.MIMIC, layouts.MIMIC_TEST):
        return find_id_column(table) or table.require("study_id")
    if layout is layouts.PLAIN:
        return find_id_column(table) or table.find(*layouts.STUDY_COLUMNS) or require_id_column(table)
    return table.require(layout.columns[0])


def read_sites(table: Table, column: str | None) -> list[str]:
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


def _fill_from_chexpert_paths(paths: list[str], patients: list[str], studies: list[str]) -> None:
    for index, path in enumerate(paths):
        if match := _CHEXPERT_PATH.search(path):
            patients[index] = patients[index] or match[1]
            studies[index] = studies[index] or f"{match[1]}/{match[2]}"
