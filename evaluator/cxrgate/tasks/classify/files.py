"""The image file of each row, and what its DICOM header adds."""

import dataclasses
import difflib
import logging
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.sources.locations import join
from cxrgate.sources.reading import are_local, for_each, is_folder, readable_tags
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.attributes import age_band
from cxrgate.tables.images import ImageIndex, url_locations
from cxrgate.tables.sites import SiteLabels
from cxrgate_common.labels import composed, label_key

log = logging.getLogger(__name__)


class ImageLocations(NamedTuple):
    """The location of each row's image. That of a missing image is where its id would put it."""

    locations: list[str]
    missing: dict[str, str]
    """With the reason."""


def find_files(label_file: SiteLabels) -> ImageLocations:
    labels = label_file.labels
    urls = url_locations(labels.table, labels.path_column, label_file.images)
    # Where sites share ids within one label file, each site's images are in a folder with its name.
    ids = labels.table.text(labels.path_column)
    groups: dict[str, list[int]] = {}
    for row, site in enumerate(labels.sites if len(set(ids)) < len(ids) else [""] * len(ids)):
        if row not in urls:
            groups.setdefault(site, []).append(row)
    files = ImageLocations([urls.get(row, "") for row in range(len(ids))], {})
    for site, rows in groups.items():
        images = image_folder(label_file)
        folder = as_on_disk(join(images, site)) if len(groups) > 1 else images
        if len(groups) > 1 and not is_folder(folder) and is_folder(images):
            raise InputError(
                f"Sites share image ids in {labels.table.path}, and there is no folder {folder}. "
                "Give each site a folder with its name, or name the folders in a manifest."
            )
        found = ImageIndex(folder).find(labels.table.select([labels.path_column], rows), labels.path_column)
        if not any(found):
            raise labels.table.error(
                rows[0], labels.path_column, f"matches no file under {folder}, nor does any other id. Check the folder"
            )
        absent = [ids[row] for row, name in zip(rows, found, strict=True) if name is None]
        if absent:
            log.warning(
                "%s of %s images are not in %s: %s.", f"{len(absent):,}", f"{len(rows):,}", folder, some(absent, 3)
            )
        for row, name in zip(rows, found, strict=True):
            files.locations[row] = join(folder, name or ids[row])
            if name is None:
                files.missing[files.locations[row]] = "no file in the image folder matches this id."
    return files


def image_folder(label_file: SiteLabels) -> str:
    if label_file.images is None:
        whose = f"of the site {label_file.site}" if label_file.site else f"of {label_file.labels.table.path}"
        raise InputError(f"Give the folder with the images {whose}: --images DIR.")
    return label_file.images


def dicom_keywords(names: Sequence[str]) -> list[str]:
    from pydicom.datadict import keyword_dict

    known = {label_key(keyword): keyword for keyword in keyword_dict}
    for name in names:
        if label_key(name) not in known or not name:
            close = difflib.get_close_matches(label_key(name), known, 1)
            example = known[close[0]] if close else "Manufacturer"
            raise InputError(f"--dicom-tag {name} is no DICOM keyword. Write one such as {example}.")
    return [known[label_key(name)] for name in names]


def with_dicom_tags(
    label_file: SiteLabels, files: ImageLocations, keywords: Sequence[str], patient_tag: str | None
) -> SiteLabels:
    """Each tag becomes an attribute. PatientID and StudyInstanceUID instead fill in what the label file lacks."""
    if not keywords:
        return label_file
    labels = label_file.labels

    def tags_of(path: str) -> dict[str, str]:
        return {} if path in files.missing else readable_tags(path, keywords)

    headers = list(for_each(tags_of, files.locations, local=are_local(files.locations)))
    columns = {keyword: [composed(header.get(keyword, "")) for header in headers] for keyword in keywords}
    for keyword, cells in columns.items():
        if not any(cells):
            log.warning("no image of %s has the DICOM tag %s.", labels.table.path, keyword)
    named = columns.pop(patient_tag) if patient_tag else None
    patients = _filled(named or labels.patients, columns.pop("PatientID", None))
    studies = _filled(labels.studies, columns.pop("StudyInstanceUID", None))
    if "PatientAge" in columns and "age_band" not in labels.attributes:
        columns["age_band"] = [age_band(age) for age in columns["PatientAge"]]
    attributes = {name: pa.chunked_array([cells], pa.string()) for name, cells in columns.items()} | labels.attributes
    labels = dataclasses.replace(labels, patients=patients, studies=studies, attributes=attributes)
    return dataclasses.replace(label_file, labels=labels)


def _filled(own: list[str], tagged: list[str] | None) -> list[str]:
    """Never a mixture: the file's ids and the headers' would name one patient in two ways."""
    return own if any(own) or tagged is None else tagged
