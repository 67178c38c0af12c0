"""The images of all sites as one list, or their studies."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cxrgate.tables.attributes import Attributes
from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNKNOWN
from cxrgate.tables.panels import Panel, study_panel
from cxrgate.tables.sites import SiteLabels
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate_common.labels import label_key

_Value = TypeVar("_Value", bound=np.generic)


@dataclass(frozen=True)
class Cohort:
    """One row an image or study. Unknown text is blank."""

    ids: list[str]
    patients: list[str]
    studies: list[str]
    sites: list[str]
    classes: list[str]
    # Rows by classes: 1, 0, or -1 for unknown.
    labels: NDArray[np.int8]
    attributes: Attributes
    # Empty where no file names its readers.
    panels: Sequence[Panel] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int]) -> "Cohort":
        places = np.asarray(rows, np.int64)
        ids, patients, studies, sites = (
            [column[row] for row in rows] for column in (self.ids, self.patients, self.studies, self.sites)
        )
        attributes = {name: cells.take(places) for name, cells in self.attributes.items()}
        panels = [self.panels[row] for row in rows] if self.panels else ()
        return Cohort(ids, patients, studies, sites, self.classes, self.labels[places], attributes, panels)

    def labels_of(self, classes: Sequence[str]) -> NDArray[np.int8]:
        """Unknown throughout for a class that the label files lack."""
        return _in_class_order(self.labels, self.classes, classes)


def combine(label_files: Sequence[SiteLabels]) -> Cohort:
    """A class or attribute that one site's file lacks is unknown at that site."""
    files = [site.labels for site in label_files]
    classes = _union([labels.classes for labels in files])
    ids = [name for labels in files for name in labels.table.text(labels.id_column)]
    sites = [site for labels in files for site in labels.sites]
    if label_files[0].site or len(set(ids)) < len(ids):
        ids = _prefixed(sites, ids)
    attributes = {}
    for name in _union([list(labels.attributes) for labels in files]):
        parts = [_attribute(labels.attributes, name, len(labels)) for labels in files]
        attributes[name] = pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
    has_readers = any(labels.panels for labels in files)
    return Cohort(
        ids,
        [patient for labels in files for patient in labels.patients],
        [study for labels in files for study in labels.studies],
        sites,
        classes,
        np.concatenate([_in_class_order(labels.values, labels.classes, classes) for labels in files]),
        attributes,
        [panel for labels in files for panel in labels.panels or [()] * len(labels)] if has_readers else (),
    )


def require_studies(label_files: Sequence[SiteLabels]) -> None:
    for labels in (site.labels for site in label_files):
        if "" in labels.studies:
            raise labels.table.error(
                labels.studies.index(""),
                labels.id_column,
                "has no study. Fill in a column called 'study', or leave out --by-study",
            )


def by_study(images: Cohort) -> tuple[Cohort, list[list[int]]]:
    """The studies, and the rows of each one's images. A study is positive when any of its images is."""
    groups: dict[tuple[str, str, str], list[int]] = {}
    for row, key in enumerate(zip(images.sites, images.patients, images.studies, strict=True)):
        groups.setdefault(key, []).append(row)
    members = list(groups.values())
    first = images.take([rows[0] for rows in members])
    # Some tables number each patient's studies from 1.
    ids = first.studies
    if max(Counter(zip(first.sites, ids, strict=True)).values()) > 1:
        ids = _prefixed(first.patients, ids)
    ids = case_ids(first.sites, ids)
    positive = highest(images.labels == POSITIVE, members)
    unknown = highest(images.labels == UNKNOWN, members)
    labels = np.select([positive, unknown], [POSITIVE, UNKNOWN], NEGATIVE).astype(np.int8)
    attributes = {name: _study_values(cells.to_pylist(), members) for name, cells in images.attributes.items()}
    panels = [study_panel([images.panels[row] for row in rows]) for rows in members] if images.panels else ()
    return Cohort(ids, first.patients, first.studies, first.sites, images.classes, labels, attributes, panels), members


def highest(values: NDArray[_Value], members: Sequence[Sequence[int]]) -> NDArray[_Value]:
    """Each group's highest value in each column. One NaN makes it NaN, since the missing one may be the highest."""
    starts = np.cumsum([0, *map(len, members)])[:-1]
    return np.maximum.reduceat(values[list(itertools.chain.from_iterable(members))], starts)


def _study_values(cells: list[str], members: Sequence[Sequence[int]]) -> pa.ChunkedArray:
    """A study's value is that of its images, or all of theirs, such as `LATERAL+PA`."""
    return pa.chunked_array([["+".join(sorted({cells[row] for row in rows} - {""})) for rows in members]], pa.string())


def _prefixed(prefixes: Sequence[str], names: Sequence[str]) -> list[str]:
    return [at_site(prefix, name) for prefix, name in zip(prefixes, names, strict=True)]


def _union(lists: Sequence[Sequence[str]]) -> list[str]:
    first: dict[str, str] = {}
    for name in itertools.chain.from_iterable(lists):
        first.setdefault(label_key(name), name)
    return list(first.values())


def _attribute(attributes: Attributes, name: str, rows: int) -> pa.ChunkedArray:
    found = [cells for own, cells in attributes.items() if label_key(own) == label_key(name)]
    return found[0] if found else pa.chunked_array([pa.repeat("", rows)])


def _in_class_order(labels: NDArray[np.int8], own: Sequence[str], classes: Sequence[str]) -> NDArray[np.int8]:
    places = {label_key(name): place for place, name in enumerate(own)}
    spread = np.full((len(labels), len(classes)), UNKNOWN, np.int8)
    for place, name in enumerate(classes):
        if label_key(name) in places:
            spread[:, place] = labels[:, places[label_key(name)]]
    return spread
