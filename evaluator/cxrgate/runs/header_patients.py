"""Patients from the DICOM tag PatientID, for cases whose files name none.

They are no part of a run's data hash, so an image that was missing can arrive later and its run be resumed.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic

from cxrgate.sources.reading import are_local, for_each, may_be_dicom, readable_tags
from cxrgate.tables.patients import header_patient
from cxrgate.task.benchmark import Case, CaseT
from cxrgate.task.case_columns import field, replacing
from cxrgate.task.site_ids import at_site
from cxrgate_common.labels import one_spelling


@dataclass(frozen=True)
class HeaderPatients(Generic[CaseT]):
    cases: Sequence[CaseT]
    notes: list[str]
    ungrouped: int
    """Cases that share a PatientID with a case which the run takes for another patient's."""


def patient_id(images: Iterable[str]) -> str:
    """The PatientID of the first image that has one."""
    for path in filter(may_be_dicom, images):
        if found := header_patient(readable_tags(path, ["PatientID"]).get("PatientID", "")):
            return found
    return ""


def with_header_patients(cases: Sequence[CaseT], *, fill: bool) -> HeaderPatients[CaseT]:
    """With `fill`, each site that names no patient takes them from its headers. The other sites are only checked."""
    places_at: dict[str, list[int]] = defaultdict(list)
    if any(may_be_dicom(path) for images in field(cases, "images") for path in images):
        for place, site in enumerate(field(cases, "site")):
            places_at[site or ""].append(place)
    found: dict[int, tuple[str, str]] = {}
    notes, ungrouped = [], 0
    for site, places in places_at.items():
        own = [cases[place] for place in places]
        if _groups_visits(own):
            continue
        images = [case.images for case in own]
        names = list(for_each(patient_id, images, local=all(map(are_local, images))))
        spelling = one_spelling(filter(None, names))
        ids = {place: spelling[name] for place, name in zip(places, names, strict=True) if name}
        unnamed = not any(map(_listed_patient, own))
        if len(set(ids.values())) == 1 < len(ids):
            if unnamed:
                notes.append(
                    f"Every DICOM image{f' of the site {site}' if site else ''} has the same PatientID, as some "
                    "anonymisers leave it, so it is not used. If they are all one patient's, add a patient column."
                )
        elif unnamed and fill:
            found |= {place: (site, name) for place, name in ids.items()}
        else:
            ungrouped += _count_ungrouped(
                (ids[place], case.patient or place) for place, case in zip(places, own, strict=True) if place in ids
            )
    if found:
        notes.append("Patients that the files do not name are taken from the DICOM tag PatientID.")
        cases = replacing(cases, "patient", _patients(cases, found))
    return HeaderPatients(cases, notes, ungrouped)


def _count_ungrouped(cases: Iterable[tuple[object, object]]) -> int:
    """Given each case's unused id and its group, counts the cases whose id occurs in several groups."""
    sizes = Counter(cases)
    groups = Counter(name for name, _ in sizes)
    return sum(size for (name, _), size in sizes.items() if groups[name] > 1)


def _listed_patient(case: Case) -> str | None:
    """Questions about one image are grouped under its name, which is no patient's."""
    name = os.path.basename(case.patient or "")  # noqa: PTH119
    return None if "." in name and case.images and case.images[0].endswith(f"/{name}") else case.patient


def _groups_visits(cases: Sequence[Case]) -> bool:
    """Whether every case has a patient and some patient came twice. Such a column is trusted, and no header is read."""
    visits = {(_listed_patient(case), case.attributes.get("study") or case.images[:1]) for case in cases}
    patients = {patient for patient, _ in visits}
    return None not in patients and len(patients) < len(visits)


def _patients(cases: Sequence[Case], found: dict[int, tuple[str, str]]) -> list[str | None]:
    """An id gains its site only where another site uses it too."""
    patients: list[str | None] = list(field(cases, "patient"))
    sites_of = Counter([*(name for _, name in set(found.values())), *set(patients)])
    for place, (site, name) in found.items():
        patients[place] = at_site(site, name) if sites_of[name] > 1 else name
    return patients
