"""Finds the image that each row of the truth names: by its id, its URL, or its study's --key."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cxrgate.errors import InputError
from cxrgate.phrasing import counted, some
from cxrgate.sources.locations import join
from cxrgate.sources.radiographs import FRONTAL_VIEWS, LATERAL_VIEWS
from cxrgate.tables.attributes import read_group_ids
from cxrgate.tables.images import ImageIndex, url_locations
from cxrgate.tables.keyed_studies import Study, find_studies
from cxrgate.tables.layouts import find_patient_column
from cxrgate.tables.options import StudyKey
from cxrgate.tasks.detect.files.entries import Entries
from cxrgate.tasks.detect.options import DetectOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Located:
    location: str = ""
    """Blank for an import with no images. That of a missing image is where its id would put it."""
    why_missing: str = ""
    patient: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """From the DICOM header, as the patient is, under --key."""


def locate_images(
    entries: Entries, ids: Sequence[str], options: DetectOptions, *, required: bool
) -> tuple[list[Located], list[str]]:
    """One for each of the truth's images, and notes for the run."""
    folder = options.images
    if folder and options.key:
        return _by_key(entries, ids, options, options.key, folder)
    urls = url_locations(entries.images, entries.id_column, folder) if folder or required else {}
    if required and not folder and len(urls) < len(ids):
        raise InputError(f"Give the folder with the images of {entries.path}: --images DIR.")
    rows = [row for row in range(len(ids)) if row not in urls]
    found = dict(zip(rows, _in_folder(entries, ids, rows, folder), strict=True)) if folder and rows else {}
    return [found.get(row) or Located(urls.get(row, "")) for row in range(len(ids))], []


def _in_folder(entries: Entries, ids: Sequence[str], rows: list[int], folder: str) -> list[Located]:
    """Where sites share ids, each site's images are in a folder with its name."""
    table = entries.images.with_column(entries.id_column, ids).select([entries.id_column], rows)
    names = ImageIndex(folder).find(table, entries.id_column)
    if not any(names):
        raise table.error(
            0, entries.id_column, f"matches no file under {folder}, nor does any other id. Check the folder"
        )
    if absent := [ids[row] for row, name in zip(rows, names, strict=True) if name is None]:
        log.warning("%s of %s images are not in %s: %s.", f"{len(absent):,}", f"{len(ids):,}", folder, some(absent, 3))
    return [
        Located(join(folder, name or ids[row]), "" if name else "no file in the image folder matches this id.")
        for row, name in zip(rows, names, strict=True)
    ]


def _by_key(
    entries: Entries, ids: Sequence[str], options: DetectOptions, key: StudyKey, folder: str
) -> tuple[list[Located], list[str]]:
    table, column = entries.images, entries.id_column
    keys, first = table.text(column), dict[str, int]()
    for row, value in enumerate(keys):
        if first.setdefault(value, row) != row:
            raise table.error(row, column, "is used at two sites. Name each image by its SOPInstanceUID, without --key")
    excluded = {value for value, case_id in zip(keys, ids, strict=True) if case_id in options.excluded}
    known = [name for name in table.columns if name != column]
    patients = read_group_ids(table, find_patient_column(table, options.patient_column), "patient")
    studies, notes = find_studies(table, column, key, folder, known=known, excluded=excluded, patients=patients)
    located = list(map(_drawn_on, studies))
    several = [each for each, study in zip(located, studies, strict=True) if len(study.radiographs) > 1]
    if frontal := sum(not each.why_missing for each in several):
        notes.append(
            f"In {counted(frontal, 'study', 'studies')} with lateral images, the lesions are taken to be drawn on the "
            "frontal one."
        )
    if unclear := len(several) - frontal:
        notes.append(f"In {counted(unclear, 'study', 'studies')}, the lesions may be drawn on any of several images.")
    return located, notes


def _drawn_on(study: Study) -> Located:
    """A shape belongs to one image: the study's only radiograph, or its frontal one where the rest are lateral."""
    if study.problem:
        return Located(study.location, study.problem)
    images = study.radiographs
    others = [image for image in images if image.view not in LATERAL_VIEWS]
    if len(images) > 1 and not (len(others) == 1 and others[0].view in FRONTAL_VIEWS):
        problem = (
            f"the study has {len(images)} radiographs, and its lesions may be drawn on any of them. "
            "Name each image by its SOPInstanceUID, without --key."
        )
        return Located(images[0].location, problem, study.patient)
    image = (others or images)[0]
    return Located(image.location, "", study.patient, {name: text for name, text in image.attributes.items() if text})
