"""A label file whose rows name studies by --key, as one row a radiograph."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from cxrgate.tables.keyed_studies import Radiograph, find_studies
from cxrgate.tables.options import StudyKey
from cxrgate.tables.sites import SiteLabels
from cxrgate.tasks.classify.files import ImageLocations, image_folder
from cxrgate.tasks.classify.views import view_columns


def with_radiographs(
    label_file: SiteLabels, key: StudyKey, keywords: Sequence[str], excluded: Collection[str]
) -> tuple[SiteLabels, ImageLocations, list[str]]:
    """Also their locations, and notes. A study with no radiograph keeps one row, as a missing image."""
    labels = label_file.labels
    table, column, excluded = labels.table, labels.id_column, set(excluded)
    first: dict[str, int] = {}
    for row, value in enumerate(labels.studies):
        if first.setdefault(value, row) != row:
            raise table.error(row, column, "is used at two sites. Name each site's labels and images in a manifest")
    left_out = {
        value for site, value in zip(labels.sites, labels.studies, strict=True) if excluded & {value, f"{site}/{value}"}
    }
    studies, notes = find_studies(
        table,
        column,
        key,
        image_folder(label_file),
        known=labels.attributes,
        keywords=keywords,
        excluded=left_out,
        patients=labels.patients,
    )
    rows = [
        (row, study, image)
        for row, study in enumerate(studies)
        for image in study.radiographs or [Radiograph(study.location, study.key, {})]
    ]
    facts = [image.attributes for *_, image in rows]
    names = dict.fromkeys(name for own in facts for name, value in own.items() if value)
    labels = labels.take([row for row, *_ in rows])
    # One cell cannot give the view of each of several images, and "PA" would let a lateral one through --views.
    views = [image.view if len(study.radiographs) > 1 else "" for _, study, image in rows]
    columns = {name: [own.get(name, "") for own in facts] for name in names} | {
        name: [view or cell for view, cell in zip(views, labels.attributes[name].to_pylist(), strict=True)]
        for name in view_columns(labels.attributes)
    }
    labels = replace(
        labels,
        table=labels.table.with_column(column, [image.uid for *_, image in rows]),
        # Never a mixture: the file's ids and the headers' would name one patient in two ways.
        patients=labels.patients if any(labels.patients) else [study.patient for _, study, _ in rows],
        attributes=labels.attributes | {name: pa.chunked_array([cells]) for name, cells in columns.items()},
    )
    locations = [image.location for *_, image in rows]
    files = ImageLocations(locations, {study.location: study.problem for study in studies if study.problem})
    return replace(label_file, labels=labels), files, notes
