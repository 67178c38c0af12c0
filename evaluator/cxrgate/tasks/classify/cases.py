"""A cohort's rows as the runner's cases."""

import itertools
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cxrgate.tables.panels import Panel
from cxrgate.tables.table import coded
from cxrgate.task.benchmark import Case
from cxrgate.task.case_columns import CaseColumns, Column, packed
from cxrgate.task.cohort import Cohort

PatientNames = dict[tuple[str, str], str]
"""What each patient is called in the run, by site and id."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassifyCase(Case):
    labels: bytes
    row: int
    """In the cohort."""
    panel: Panel = ()


def make_cases(
    cohort: Cohort, classes: Sequence[str], images: Sequence[tuple[str, ...]] | None, names: PatientNames | None = None
) -> CaseColumns[ClassifyCase]:
    attributes = {"study": packed(cohort.studies)} if any(cohort.studies) and cohort.studies != cohort.ids else {}
    attributes |= {name: _packed_once(cells) for name, cells in cohort.attributes.items()}
    names = patient_names(cohort) if names is None else names
    patient = packed([names[pair] for pair in zip(cohort.sites, cohort.patients, strict=True)])
    labels, width = cohort.labels_of(classes).tobytes(), len(classes)
    columns: dict[str, Column] = {
        "id": packed(cohort.ids),
        "row": int,
        "patient": lambda row: patient(row) or None,
        "attributes": lambda row: {name: value for name, cell in attributes.items() if (value := cell(row))},
        "labels": lambda row: labels[row * width : (row + 1) * width],
    }
    if any(cohort.sites):
        site = _packed_once(pa.chunked_array([cohort.sites], pa.string()))
        columns |= {"site": lambda row: site(row) or None, "stratum": site}
    if cohort.panels:
        columns["panel"] = cohort.panels.__getitem__
    if images:
        path = packed(list(itertools.chain.from_iterable(images)))
        ends = array("q", itertools.accumulate(map(len, images), initial=0))
        columns["images"] = lambda row: tuple(map(path, range(ends[row], ends[row + 1])))
        columns["calls"] = lambda row: ends[row + 1] - ends[row]
    return CaseColumns(ClassifyCase, columns, range(len(cohort)))


def _packed_once(cells: pa.ChunkedArray) -> Callable[[int], str]:
    """Each distinct value is kept once."""
    values, places = coded(cells)
    value, codes = packed(values), array("i", places.tobytes())
    return lambda row: value(codes[row])


def patient_names(cohort: Cohort) -> PatientNames:
    """Only an id that several sites use gains its site, so that other runs can still be seen to share a patient."""
    pairs = set(zip(cohort.sites, cohort.patients, strict=True))
    sites_of = Counter(name for _, name in pairs)
    return {(site, name): f"{site}/{name}" if name and sites_of[name] > 1 else name for site, name in pairs}
