"""Everything that the label files and image folders say, before any model or predictions file is involved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.sources.reading import may_be_dicom
from cxrgate.tables import layouts
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.sites import SiteLabels, read_sites
from cxrgate.tables.table import some
from cxrgate.tasks.classify.cohort import Cohort, combine, require_studies
from cxrgate.tasks.classify.files import ImageLocations, dicom_keywords, find_files, with_dicom_tags
from cxrgate.tasks.classify.options import ClassifyOptions
from cxrgate.tasks.classify.views import view_columns
from cxrgate_common.labels import label_key


@dataclass(frozen=True)
class Dataset:
    images: Cohort
    # Empty where no image folder was needed.
    files: ImageLocations
    settings: dict[str, str]
    # How many rows at the end are studies that MIMIC's metadata file lacks. Their locations are blank.
    imageless: int


def read_dataset(
    options: ClassifyOptions,
    wanted: Collection[str] | None,
    *,
    need_files: bool,
    need_image_ids: bool = True,
) -> Dataset:
    path, legacy = options.labels, options.legacy
    keywords = dicom_keywords(options.dicom_tag) if options.dicom_tag else []
    need_files = need_files or bool(keywords) or options.images is not None
    sites = read_sites(
        path,
        LabelOptions(options.uncertain, options.readers, options.attribute, wanted, options.patient_column, legacy),
        images=options.images,
        metadata=options.metadata,
        keep_studies=not (need_image_ids or need_files or options.metadata or options.views),
    )
    patient_tag = _patient_tag(path, sites, keywords, options.patient_column)
    files = [find_files(site) for site in sites] if need_files else []
    if files:
        sites = [
            with_dicom_tags(site, own, _with_view_tag(keywords, site, own, options), patient_tag)
            for site, own in zip(sites, files, strict=True)
        ]
    imageless = [SiteLabels(site.imageless, None) for site in sites if site.imageless and not legacy]
    sites += imageless
    if options.by_study:
        require_studies(sites)
    settings = {"uncertain": options.uncertain or "ignore", "unit": "study" if options.by_study else "image"}
    if any(site.labels.layout is layouts.VINDR for site in sites):
        settings["readers"] = options.readers
    if options.views:
        settings["views"] = ",".join(options.views)
    images = combine(sites)
    known = {label_key(name) for name in images.attributes}
    if unknown := [name for name in options.attribute if label_key(name) not in known]:
        raise InputError(
            f"--attribute {unknown[0]} is no column of {path}, whose classes are {some(images.classes, 40)}."
        )
    paths = [path for own in files for path in own.locations]
    lacking = sum(len(site.labels) for site in imageless)
    if paths:
        paths += [""] * lacking
    del sites, imageless
    pa.default_memory_pool().release_unused()  # or a long run would hold the whole file's text
    return Dataset(images, ImageLocations(paths, {path for own in files for path in own.missing}), settings, lacking)


def _patient_tag(
    path: TableSource, sites: Sequence[SiteLabels], keywords: Sequence[str], named: str | None
) -> str | None:
    """--patient-column names a column of any site's label file, or else a tag of --dicom-tag."""
    columns = list(dict.fromkeys(column for site in sites for column in site.labels.columns))
    if named is None or label_key(named) in map(label_key, columns):
        return None
    for keyword in keywords:
        if label_key(keyword) == label_key(named):
            return keyword
    raise layouts.no_patient_column(path, named, columns)


def _with_view_tag(
    keywords: Sequence[str], site: SiteLabels, files: ImageLocations, options: ClassifyOptions
) -> Sequence[str]:
    needed = options.views and not view_columns(site.labels.attributes) and any(map(may_be_dicom, files.locations))
    return [*keywords, "ViewPosition"] if needed else keywords
