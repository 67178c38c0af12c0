"""One label file, or a manifest that names each site's label file and image folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.sources.paths import InputPath, as_path
from cxrgate.sources.reading import list_folder
from cxrgate.tables import layouts, mimic, study_images
from cxrgate.tables.ids import find_id_column
from cxrgate.tables.images import locate_cell
from cxrgate.tables.labels import Labels, check_site, labels_from, read_label_table
from cxrgate.tables.memory import TableSource
from cxrgate.tables.options import KEY_COLUMNS, LabelOptions
from cxrgate.tables.table import Table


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
    predicted: Sequence[str] = (),
) -> list[SiteLabels]:
    """One item a site of a manifest, or one in all.

    Rows that are studies become their images, unless `keep_studies`. Where there is neither a metadata file nor a
    folder to name those, they are the `predicted` ones.
    """
    table = read_label_table(path, options.id_column)
    if not _is_manifest(table, options):
        labels, imageless = _image_labels(table, options, metadata, images, predicted, keep_studies)
        return [SiteLabels(labels, images, imageless=imageless)]
    if metadata:
        raise InputError(f"{path} is a manifest of sites. Name the metadata file in its 'metadata' column.")
    site_column, labels_column = table.require("site"), table.require("labels")
    names = (table if options.legacy else table.in_one_form()).text(site_column)
    listed = []
    for index, name in enumerate(names):
        if not name or name in names[:index] or "/" in name:
            raise table.error(index, site_column, "cannot name a site. Give each row its own name, without a slash")
        check_site(table, index, site_column, name, names[:index])
        file = _file(table, index, "labels")
        if file is None or not file.is_file():
            raise table.error(index, labels_column, "is no label file. Write its path from the manifest's own folder")
        own_metadata = _file(table, index, "metadata")
        own_table, folder = read_label_table(file, options.id_column), _image_folder(table, index, images)
        labels, imageless = _image_labels(own_table, options, own_metadata, folder, predicted, keep_studies)
        if len(inner := sorted(set(labels.sites))) > 1:
            raise table.error(index, labels_column, f"holds several sites ({some(inner)}). Give each its own file")
        imageless = replace(imageless, sites=[name] * len(imageless)) if imageless else None
        listed.append(SiteLabels(replace(labels, sites=[name] * len(labels)), folder, name, imageless))
    return listed


def _is_manifest(table: Table, options: LabelOptions) -> bool:
    named = KEY_COLUMNS[options.key] if options.key else filter(None, [options.id_column])
    has_ids = find_id_column(table) or table.find(*named)
    return bool(table.find("site") and table.find("labels") and not has_ids)


def _file(table: Table, index: int, name: str) -> InputPath | None:
    text = _path_text(table, index, name)
    return as_path(locate_cell(table, index, name, text, table.path.parent)) if text else None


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
    table: Table,
    options: LabelOptions,
    metadata: TableSource | None,
    images: str | None,
    predicted: Sequence[str],
    keep_studies: bool,
) -> tuple[Labels, Labels | None]:
    labels = labels_from(table, options)
    if options.key or not labels.by_study:
        if metadata:
            raise InputError(f"{table.path} already names its images, so it needs no metadata file. Leave that out.")
        return labels, None
    if labels.layout is layouts.MIMIC_TEST and not any(labels.patients):
        metadata = metadata or mimic.metadata_beside(table.path)
    if keep_studies and not metadata:
        return labels, None
    if metadata or labels.layout in layouts.BY_METADATA:
        return mimic.with_images(labels, metadata or mimic.find_metadata(table.path))
    if images:
        return study_images.with_images(labels, list_folder(images), among=f"the folders and files in {images}"), None
    return study_images.with_images(labels, predicted, among="the ids of the predictions"), None
