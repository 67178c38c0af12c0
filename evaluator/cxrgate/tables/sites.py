"""One label file, or a manifest that names each site's label file and image folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.tables import mimic
from cxrgate.tables.ids import find_id_column
from cxrgate.tables.images import locate_cell
from cxrgate.tables.labels import Labels, check_site, labels_from, read_label_table
from cxrgate.tables.memory import TableSource
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.table import Table, some


@dataclass(frozen=True)
class SiteLabels:
    """One label file, with the location of its image folder."""

    labels: Labels
    images: str | None
    # The site's name in a manifest, and blank without one.
    site: str = ""
    # MIMIC's labelled studies that its metadata file lacks.
    imageless: Labels | None = None


def read_sites(
    path: TableSource,
    options: LabelOptions,
    *,
    images: str | None,
    metadata: TableSource | None,
    keep_studies: bool = False,
) -> list[SiteLabels]:
    """One item a site of a manifest, or one in all. With `keep_studies`, MIMIC's rows stay studies, with no images."""
    table = read_label_table(path)
    if not _is_manifest(table):
        labels, imageless = _image_labels(table, options, metadata, keep_studies)
        return [SiteLabels(labels, images, imageless=imageless)]
    if metadata:
        raise InputError(f"{path} is a manifest of sites. Name the metadata file in its 'metadata' column.")
    site_column, labels_column = table.require("site"), table.require("labels")
    names = table.text(site_column)
    listed = []
    for index, name in enumerate(names):
        if not name or name in names[:index] or "/" in name:
            raise table.error(index, site_column, "cannot name a site. Give each row its own name, without a slash")
        check_site(table, index, site_column, name, names[:index])
        file = _file(table, index, "labels")
        if file is None or not file.is_file():
            raise table.error(index, labels_column, "is no label file. Write its path from the manifest's own folder")
        own_metadata = _file(table, index, "metadata")
        labels, imageless = _image_labels(read_label_table(file), options, own_metadata, keep_studies)
        if len(inner := sorted(set(labels.sites))) > 1:
            raise table.error(index, labels_column, f"holds several sites ({some(inner)}). Give each its own file")
        folder = _image_folder(table, index, images)
        imageless = replace(imageless, sites=[name] * len(imageless)) if imageless else None
        listed.append(SiteLabels(replace(labels, sites=[name] * len(labels)), folder, name, imageless))
    return listed


def _is_manifest(table: Table) -> bool:
    return bool(table.find("site") and table.find("labels")) and find_id_column(table) is None


def _file(table: Table, index: int, name: str) -> Path | None:
    text = _path_text(table, index, name)
    return table.path.parent / text.replace("\\", "/") if text else None


def _image_folder(table: Table, index: int, images: str | None) -> str | None:
    text = _path_text(table, index, "images")
    return locate_cell(table, index, "images", text, images or table.path.absolute().parent) if text else images


def _path_text(table: Table, index: int, name: str) -> str:
    column = table.find(name)
    text = table.text(column)[index] if column else ""
    if column and "\0" in text:
        raise table.error(index, column, "is no path")
    return text


def _image_labels(
    table: Table, options: LabelOptions, metadata: TableSource | None, keep_studies: bool
) -> tuple[Labels, Labels | None]:
    labels = labels_from(table, options)
    if metadata and not labels.by_study:
        raise InputError(f"{table.path} already names its images, so it needs no metadata file. Leave that out.")
    if labels.by_study and not keep_studies:
        return mimic.with_images(labels, metadata or mimic.find_metadata(table.path))
    return labels, None
