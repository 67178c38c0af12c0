"""Everything that the label files and image folders say, before any model or predictions file is involved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.phrasing import some
from cxrgate.sources.reading import may_be_dicom
from cxrgate.tables import layouts
from cxrgate.tables.ids import no_id_column
from cxrgate.tables.options import LabelOptions, LabelSource
from cxrgate.tables.panels import check_adjudicators, panels_sha256
from cxrgate.tables.predictions import Predictions
from cxrgate.tables.sites import SiteLabels, read_sites
from cxrgate.tables.study_images import with_named_views
from cxrgate.task.cohort import Cohort, combine, require_studies
from cxrgate.tasks.classify.files import ImageLocations, dicom_keywords, find_files, with_dicom_tags
from cxrgate.tasks.classify.keyed import with_radiographs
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
    by_study: bool
    # What models call a class of the label files, where that is another name. By its key.
    synonyms: dict[str, tuple[str, ...]]
    notes: list[str]


def read_dataset(
    options: ClassifyOptions,
    wanted: Collection[str] | None,
    *,
    need_files: bool,
    predictions: Predictions | None = None,
    key_is_enough: bool = False,
) -> Dataset:
    """`key_is_enough` is for results that name their own studies, so that --key needs no images."""
    path, legacy = options.labels, options.legacy
    keywords = dicom_keywords(options.dicom_tag) if options.dicom_tag else []
    need_files = need_files or bool(keywords) or options.images is not None
    need_image_ids = not predictions.by_study if predictions else not (key_is_enough and options.key)
    if options.key and options.id_column and predictions is None:
        raise InputError("--key and --id-column both name the column that ties a row to its images. Keep one.")
    sites = read_sites(
        path,
        LabelOptions(
            uncertain=options.uncertain,
            readers=options.readers,
            adjudicators=options.adjudicator,
            attributes=options.attribute,
            wanted=wanted,
            patient_column=options.patient_column,
            legacy=legacy,
            id_column=options.id_column,
            labels_from=options.labels_from,
            key=options.key,
        ),
        images=options.images,
        metadata=options.metadata,
        keep_studies=not (need_image_ids or need_files or options.metadata or options.views),
        predicted=predictions.table.text(predictions.id_column) if predictions and need_image_ids else (),
    )
    _check_choices(options, sites, predictions)
    if options.views:
        sites = [
            replace(site, labels=with_named_views(site.labels)) if site.labels.by_study else site for site in sites
        ]
    # MIMIC's images are cases by custom. Any other table of studies is scored as it is labelled.
    by_study = (options.by_study or options.key is not None) or all(
        site.labels.by_study and site.labels.layout not in layouts.BY_METADATA for site in sites
    )
    synonyms = {label_key(names[0]): names[1:] for site in sites if (names := site.labels.layout.synonyms)}
    notes = [f"{site.site}: {note}" if site.site else note for site in sites if (note := site.labels.note)]
    patient_tag = _patient_tag(path, sites, keywords, options.patient_column)
    files = [find_files(site) for site in sites] if need_files and not options.key else []
    if options.key and (need_files or need_image_ids or all(site.images for site in sites)):
        for place, site in enumerate(sites):
            sites[place], own, found = with_radiographs(site, options.key, keywords, options.excluded)
            files.append(own)
            notes += [f"{site.site}: {note}" if site.site else note for note in found]
    if files:
        sites = [
            with_dicom_tags(site, own, _with_view_tag(keywords, site, own, options), patient_tag)
            for site, own in zip(sites, files, strict=True)
        ]
    imageless = [SiteLabels(site.imageless, None) for site in sites if site.imageless and not legacy]
    sites += imageless
    if by_study:
        require_studies(sites)
    settings = {"uncertain": options.uncertain or "ignore", "unit": "study" if by_study else "image"}
    if any(site.labels.voted for site in sites):
        settings["readers"] = options.readers
    if options.labels_from and any(site.labels.source != _usual_source(site.labels.layout) for site in sites):
        settings["labels_from"] = options.labels_from
    if options.views:
        settings["views"] = ",".join(options.views)
    images = combine(sites)
    check_adjudicators(path, options.adjudicator, images.panels)
    # Not for VinDr's boxes, whose runs of store format 1 must keep their names.
    if any(site.labels.voted and not site.labels.layout.has_readers for site in sites):
        settings["reads"] = panels_sha256(images.ids, images.panels)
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
    locations = ImageLocations(paths, {path: why for own in files for path, why in own.missing.items()})
    return Dataset(images, locations, settings, lacking, by_study, synonyms, notes)


def _usual_source(layout: layouts.Layout) -> LabelSource:
    return "list" if layout.list_column else "columns"


def _check_choices(options: ClassifyOptions, sites: Sequence[SiteLabels], predictions: Predictions | None) -> None:
    """--id-column and --labels-from apply to each file that they can, and must apply to one."""
    columns = list(dict.fromkeys(column for site in sites for column in site.labels.columns))
    everywhere = [*columns, *(predictions.table.columns if predictions else ())]
    if options.id_column is not None and label_key(options.id_column) not in map(label_key, everywhere):
        raise InputError(
            f"--id-column {options.id_column} is no column of {options.labels}, which has {some(columns, 40)}."
        )
    if options.labels_from and all(site.labels.source != options.labels_from for site in sites):
        lacks = "list of findings" if options.labels_from == "list" else "column of labels for a single class"
        raise InputError(f"{options.labels} has no {lacks}. Leave out --labels-from {options.labels_from}.")
    ids = {label_key(site.labels.id_column) for site in sites}
    if predictions and predictions.has_only_patient_ids and label_key(predictions.id_column) not in ids:
        raise no_id_column(predictions.table)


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
