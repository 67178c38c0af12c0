"""Finds each image's predicted mask, in a folder or in one file of run lengths or polygons."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.sources.locations import join
from cxrgate.sources.paths import as_path
from cxrgate.sources.reading import is_folder
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.ids import ID_COLUMNS, match_ids
from cxrgate.tables.images import ImageIndex
from cxrgate.tables.read import read_table
from cxrgate.tables.table import Table
from cxrgate.tasks.segment.drawings import RUN_LENGTHS, Drawings, from_table, is_document, read_document
from cxrgate.tasks.segment.masks import Drawing
from cxrgate_common.imaging.nifti import is_nifti, without_nifti_suffix
from cxrgate_common.labels import form_key

log = logging.getLogger(__name__)

# nnU-Net numbers a scan's channels, and names its prediction without the number.
_FIRST_CHANNEL = re.compile(r"_0000$")


def read_predictions(location: str, truth: Drawings | None) -> Drawings | None:
    """None for a folder."""
    path = as_path(location)
    if path.is_dir() or not path.is_file():
        return None
    if is_nifti(location):
        raise InputError(f"{location} is one mask. Give the folder that holds it.")
    if is_document(location):
        return read_document(path, truth, is_truth=False)
    return from_table(read_table(path, expect=(*ID_COLUMNS, RUN_LENGTHS)))


def drawn_masks(ids: Table, drawings: Drawings) -> list[Drawing | None]:
    """For each row of a table that has only its column of image ids."""
    names = drawings.images.text(drawings.id_column)
    if len(set(names)) < len(names):
        repeated = next(row for row, name in enumerate(names) if names.index(name) < row)
        raise drawings.images.error(repeated, drawings.id_column, "is listed twice. Keep one entry an image")
    places = match_ids(ids, ids.columns[0], names, among=f"the images of {drawings.images.path}")
    return [None if place is None else drawings.by_row[place] for place in places]


def mask_files(ids: Table, sites: Sequence[str], volumes: Sequence[bool], folder: str) -> list[str | None]:
    """Each row's mask under the folder. A subfolder named after a site holds that site's masks, and no other's."""
    everything = ImageIndex(folder)
    folders = {site: as_on_disk(join(folder, site)) for site in set(sites) - {"", ".", ".."} if "/" not in site}
    site_folders = {site for site, own in folders.items() if is_folder(own)}
    taken = set(map(form_key, site_folders))
    places: dict[str, list[int]] = defaultdict(list)
    for place, site in enumerate(sites):
        places[site if site in site_folders else ""].append(place)
    found: list[str | None] = [None] * len(sites)
    for site, own in places.items():
        index = ImageIndex(folders[site]) if site else everything
        names = find_files(index, ids.select(ids.columns, own), [volumes[place] for place in own])
        for place, name in zip(own, names, strict=True):
            if name and (site or form_key(name.partition("/")[0]) not in taken):
                found[place] = join(index.folder, name)
    names_in_table = ids.text(ids.columns[0])
    unmatched = [(names_in_table[place], volumes[place]) for place, mask in enumerate(found) if mask is None]
    _refuse_other_kind(everything, unmatched, all_unmatched=not any(found))
    if not any(found):
        example = _stem(names_in_table[0]) + (".nii.gz" if volumes[0] else ".png")
        raise InputError(f"No file in {folder} is named after an image of the table. Name them as in {example}.")
    if unused := len(everything.files) - sum(path is not None for path in found):
        log.info("%d files in %s are named after no image of the table, and are left out.", unused, folder)
    return found


def find_files(index: ImageIndex, ids: Table, volumes: Sequence[bool]) -> list[str | None]:
    """Each row's file: a NIfTI file where `volumes` says so, and else a picture."""
    column, found = ids.columns[0], dict[int, str | None]()
    if rows := [row for row, is_volume in enumerate(volumes) if not is_volume]:
        found |= zip(rows, index.find(ids.select([column], rows), column), strict=True)
    if rows := [row for row, is_volume in enumerate(volumes) if is_volume]:
        own, files = ids.select([column], rows), list(filter(is_nifti, index.files))
        stems = list(map(without_nifti_suffix, files))
        if twice := [stem for stem, count in Counter(stems).items() if count > 1]:
            raise InputError(f"{join(index.folder, twice[0])} is there as both .nii and .nii.gz. Keep one.")
        wanted, among = list(map(without_nifti_suffix, own.text(column))), f"the NIfTI files in {index.folder}"
        if not any(map(_FIRST_CHANNEL.search, stems)):
            wanted = [_FIRST_CHANNEL.sub("", name) for name in wanted]
        places = match_ids(own.with_column(column, wanted), column, stems, among=among)
        found |= {row: None if at is None else files[at] for row, at in zip(rows, places, strict=True)}
    return [found[row] for row in range(len(volumes))]


def _refuse_other_kind(index: ImageIndex, unmatched: Sequence[tuple[str, bool]], *, all_unmatched: bool) -> None:
    """A picture has no affine, so nothing says how it lies against a NIfTI file."""
    pictures, volumes = ({_stem(name) for name, its_kind in unmatched if its_kind == kind} for kind in (False, True))
    for name in index.files:
        path = join(index.folder, name)
        if is_nifti(name) and (_stem(name) in pictures or (all_unmatched and not volumes)):
            raise InputError(
                f"{path} is NIfTI, but its true mask is not, so how they lie against each other is unknown. "
                "Convert the predicted masks to PNG, or the true ones to NIfTI."
            )
        if name.lower().endswith((".png", ".tif", ".tiff")) and _stem(name) in volumes:
            raise InputError(
                f"The true mask of {path} is NIfTI, so how they lie against each other is unknown. "
                "Convert the predicted masks to NIfTI, with their scans' affines."
            )


def _stem(name: str) -> str:
    path = Path(name.replace("\\", "/"))
    return without_nifti_suffix(path.name) if is_nifti(name) else path.stem
