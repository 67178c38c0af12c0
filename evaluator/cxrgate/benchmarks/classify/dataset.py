"""Everything that the label files and image folders say, before any model or predictions file is involved."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from cxrgate.benchmarks.classify.cohort import Cohort, combine, require_studies
from cxrgate.benchmarks.classify.files import Files, dicom_keywords, find_files, with_dicom_tags
from cxrgate.benchmarks.classify.options import ClassifyOptions
from cxrgate.errors import InputError
from cxrgate.tables import layouts
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.sites import read_sources
from cxrgate.tables.table import some
from cxrgate_gateway.labels import label_key


@dataclass(frozen=True)
class Dataset:
    images: Cohort
    # Empty where no image folder was needed.
    files: Files
    settings: dict[str, str]


def read_dataset(
    path: Path,
    options: ClassifyOptions,
    wanted: Collection[str] | None,
    *,
    need_files: bool,
    need_image_ids: bool = True,
) -> Dataset:
    keywords = dicom_keywords(options.dicom_tags) if options.dicom_tags else []
    need_files = need_files or bool(keywords) or options.images is not None
    sources = read_sources(
        path,
        LabelOptions(options.uncertain, options.readers, options.attributes, wanted),
        images=options.images,
        metadata=options.metadata,
        keep_studies=not (need_image_ids or need_files or options.metadata),
    )
    files = [find_files(source) for source in sources] if need_files else []
    if keywords:
        sources = [with_dicom_tags(source, own, keywords) for source, own in zip(sources, files, strict=True)]
    if options.by_study:
        require_studies(sources)
    settings = {"uncertain": options.uncertain or "ignore", "unit": "study" if options.by_study else "image"}
    if any(source.labels.layout is layouts.VINDR for source in sources):
        settings["readers"] = options.readers
    images = combine(sources)
    known = {label_key(name) for name in images.attributes}
    if unknown := [name for name in options.attributes if label_key(name) not in known]:
        raise InputError(
            f"--attribute {unknown[0]} is no column of {path}, whose classes are {some(images.classes, 40)}."
        )
    paths = [path for own in files for path in own.paths]
    del sources
    pa.default_memory_pool().release_unused()  # or a long run would hold the whole file's text
    return Dataset(images, Files(paths, {path for own in files for path in own.missing}), settings)
