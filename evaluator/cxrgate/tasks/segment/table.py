"""The table of images and true masks, and finding each image's predicted mask in a folder."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.sources.locations import join
from cxrgate.sources.reading import are_local, for_each, image_exists, is_folder
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.attributes import read_group_ids
from cxrgate.tables.ids import check_ids
from cxrgate.tables.images import ImageIndex, locate_cell
from cxrgate.tables.layouts import PATIENT_COLUMNS, find_patient_column, no_patient_column
from cxrgate.tables.memory import TableSource
from cxrgate.tables.read import Table, read_table
from cxrgate.tables.table import quoted, some
from cxrgate_common.labels import form_key

log = logging.getLogger(__name__)

_SPELLINGS = {
    "image": ("image", "image_path", "path"),
    "mask": ("mask", "mask_path"),
    "site": ("site",),
    "patient": PATIENT_COLUMNS,
}


@dataclass(frozen=True)
class MaskRow:
    name: str
    image: str
    mask: str
    site: str
    patient: str
    attributes: dict[str, str]


class MaskTable:
    def __init__(
        self, path: TableSource, *, needs_images: bool, patient_column: str | None = None, legacy: bool = False
    ) -> None:
        self._table = table = read_table(path, expect=[name for names in _SPELLINGS.values() for name in names])
        self._image, mask = (table.find(*_SPELLINGS[name]) or table.require(name) for name in ("image", "mask"))
        if patient_column is not None and not table.find(patient_column):
            raise no_patient_column(table.path, patient_column, table.columns)
        site, patient = table.find("site"), find_patient_column(table, patient_column, legacy=legacy)
        if not len(table):
            raise InputError(f"{path} has no rows. Add one for each image.")
        spelled = table if legacy else table.select([self._image, *filter(None, [site])]).in_one_form()
        sites = _sites(spelled, site)
        images, masks = _locations(table, self._image), _locations(table, mask)
        check_ids(table, self._image, sites)
        names = [name.replace("\\", "/") for name in spelled.text(self._image)]
        if needs_images:
            _require_files(table, self._image, images)
        _require_files(table, mask, masks)
        patients = read_group_ids(table, patient, "patient")
        others = {name: table.text(name) for name in table.columns if name not in (self._image, mask, site, patient)}
        self.rows = [
            MaskRow(
                names[n], images[n], masks[n], sites[n], patients[n], {key: cells[n] for key, cells in others.items()}
            )
            for n in range(len(table))
        ]

    def predicted_masks(self, folder: str) -> list[str | None]:
        """Each row's mask under the folder. A subfolder named after a site holds that site's masks, and no other's."""
        everything = ImageIndex(folder)
        sites = {row.site for row in self.rows} - {"", ".", ".."}
        folders = {site: as_on_disk(join(folder, site)) for site in sites if "/" not in site}
        site_folders = {site for site, own in folders.items() if is_folder(own)}
        taken = set(map(form_key, site_folders))
        places: dict[str, list[int]] = defaultdict(list)
        for place, row in enumerate(self.rows):
            places[row.site if row.site in site_folders else ""].append(place)
        found: list[str | None] = [None] * len(self.rows)
        for site, own in places.items():
            index = ImageIndex(folders[site]) if site else everything
            for place, name in zip(own, index.find(self._table.select([self._image], own), self._image), strict=True):
                if name and (site or form_key(name.partition("/")[0]) not in taken):
                    found[place] = join(index.folder, name)
        unmatched = [row for row, mask in zip(self.rows, found, strict=True) if mask is None]
        _refuse_nifti(everything, unmatched, all_unmatched=not any(found))
        if not any(found):
            example = Path(self.rows[0].name).with_suffix(".png").name
            raise InputError(f"No file in {folder} is named after an image of the table. Name them as in {example}.")
        if unused := len(everything.files) - sum(path is not None for path in found):
            log.info("%d files in %s are named after no image of the table, and are left out.", unused, folder)
        return found


def _refuse_nifti(index: ImageIndex, unmatched: list[MaskRow], *, all_unmatched: bool) -> None:
    stems = {Path(row.name.removesuffix(".gz")).stem for row in unmatched}
    for name in index.files:
        path = Path(name.removesuffix(".gz"))
        if path.suffix.lower() == ".nii" and (all_unmatched or path.stem in stems):
            raise InputError(f"{join(index.folder, name)} is NIfTI, which is not read. Convert the masks to PNG.")


def _sites(table: Table, column: str | None) -> list[str]:
    if column is None:
        return [""] * len(table)
    sites = table.text(column)
    spellings: dict[str, str] = {}
    for index, site in enumerate(sites):
        if site.casefold() == "all":
            raise table.error(index, column, "is the name of the row that covers every site. Rename the site")
        if (first := spellings.setdefault(site.casefold(), site)) != site:
            raise table.error(index, column, f"is also written {quoted(first)}. Spell each site one way")
    return sites


def _locations(table: Table, column: str) -> list[str]:
    folder = table.path.absolute().parent
    return [locate_cell(table, index, column, text, folder) for index, text in enumerate(table.text(column))]


def _require_files(table: Table, column: str, locations: list[str]) -> None:
    there = for_each(image_exists, locations, local=are_local(locations))
    missing = [index for index, exists in enumerate(there) if not exists]
    if missing:
        rows = [str(table.row_number(index)) for index in missing[1:]]
        others = f", nor are those in {'rows' if len(rows) > 1 else 'row'} {some(rows)}" if rows else ""
        raise table.error(missing[0], column, f"is not a file{others}. Paths count from the folder of the table")
