"""The list of images and true masks: a table, or a file of run lengths or polygons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.sources.locations import join
from cxrgate.sources.paths import InputPath, as_path
from cxrgate.sources.reading import are_local, for_each, image_exists
from cxrgate.tables.attributes import read_group_ids
from cxrgate.tables.ids import check_ids
from cxrgate.tables.images import ImageIndex, locate_cell
from cxrgate.tables.layouts import PATIENT_COLUMNS, find_patient_column, no_patient_column
from cxrgate.tables.memory import TableSource
from cxrgate.tables.read import Table, read_table
from cxrgate.tasks.segment.drawings import RUN_LENGTHS, Drawings, from_table, is_document, read_document, read_sizes
from cxrgate.tasks.segment.masks import MaskSource, Size, is_volume
from cxrgate.tasks.segment.predictions import drawn_masks, find_files, mask_files
from cxrgate.tasks.segment.spacing import Spacing, read_spacings

_SPELLINGS = {
    "image": ("image", "image_path", "path"),
    "mask": ("mask", "mask_path"),
    "site": ("site",),
    "patient": PATIENT_COLUMNS,
}
_EXPECTED = (*(name for names in _SPELLINGS.values() for name in names), "ImageId", RUN_LENGTHS)


@dataclass(frozen=True)
class MaskRow:
    name: str
    image: str
    mask: MaskSource
    site: str
    patient: str
    attributes: dict[str, str]
    spacing: Spacing | None


class MaskTable:
    def __init__(
        self,
        path: TableSource,
        *,
        needs_images: bool,
        image_folder: str | None = None,
        patient_column: str | None = None,
        legacy: bool = False,
    ) -> None:
        table, listed = _read(path, patient_column)
        self.drawings = [listed] if listed else []
        """The files of run lengths or polygons that hold true masks."""
        image = listed.id_column if listed else table.find(*_SPELLINGS["image"]) or table.require("image")
        mask = None if listed else table.find(*_SPELLINGS["mask"]) or table.require("mask")
        self._table, self.ids = table, table.select([image])
        if patient_column is not None and not table.find(patient_column):
            raise no_patient_column(table.path, patient_column, table.columns)
        site, patient = table.find("site"), find_patient_column(table, patient_column, legacy=legacy)
        if not len(table):
            raise InputError(f"{path} has no rows. Add one for each image.")
        spelled = table if legacy else table.select([image, *filter(None, [site])]).in_one_form()
        sites = _sites(spelled, site)
        images, files = _locations(table, image), _locations(table, mask) if mask else []
        check_ids(table, image, sites)
        names = [name.replace("\\", "/") for name in spelled.text(image)]
        if image_folder:
            images = self._images_in(image_folder, list(map(is_volume, files)) or [False] * len(table))
        elif needs_images:
            _require_files(table, image, images, ", unless --images is given")
        if mask:
            _require_files(table, mask, files)
        masks = listed.by_row if listed else self._masks(files)
        patients = read_group_ids(table, patient, "patient")
        spacings, self.spacing_error = read_spacings(table)
        others = {name: table.text(name) for name in table.columns if name not in (image, mask, site, patient)}
        attributes = [{key: cells[n] for key, cells in others.items()} for n in range(len(table))]
        self.rows = list(map(MaskRow, names, images, masks, sites, patients, attributes, spacings))

    @cached_property
    def sizes(self) -> list[Size | None]:
        """Read only for run lengths and polygons, since beside a picture a `height` may be the patient's."""
        return read_sizes(self._table)

    def predicted_masks(self, folder: str) -> list[str | None]:
        return mask_files(self.ids, [row.site for row in self.rows], [is_volume(row.mask) for row in self.rows], folder)

    def _images_in(self, folder: str, volumes: Sequence[bool]) -> list[str]:
        found = find_files(ImageIndex(folder), self.ids, volumes)
        if None in found:
            problem = f"is not in {folder}, which lacks {found.count(None):,} of the {len(found):,} images"
            raise self.ids.error(found.index(None), self.ids.columns[0], f"{problem}. Check --images")
        return [join(folder, name or "") for name in found]

    def _masks(self, files: Sequence[str]) -> list[MaskSource]:
        """A cell may name a JSON file that holds the masks of many rows."""
        masks: list[MaskSource] = list(files)
        rows_of = defaultdict(list)
        for row, file in enumerate(files):
            if is_document(file):
                rows_of[file].append(row)
        for file, rows in rows_of.items():
            self.drawings.append(drawings := read_document(as_path(file)))
            for row, drawing in zip(rows, drawn_masks(self.ids.select(self.ids.columns, rows), drawings), strict=True):
                if drawing is None:
                    raise self.ids.error(row, self.ids.columns[0], f"is not among the images of {file}. Check its name")
                masks[row] = drawing
        return masks


def _read(path: TableSource, patient_column: str | None) -> tuple[Table, Drawings | None]:
    if isinstance(path, InputPath) and is_document(path):
        drawings = read_document(path)
    else:
        table = read_table(path, expect=_EXPECTED)
        if table.find(*_SPELLINGS["mask"]) or not table.find(RUN_LENGTHS):
            return table, None
        drawings = from_table(table, patient_column)
    return drawings.images, drawings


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


def _require_files(table: Table, column: str, locations: list[str], unless: str = "") -> None:
    there = for_each(image_exists, locations, local=are_local(locations))
    missing = [index for index, exists in enumerate(there) if not exists]
    if missing:
        rows = [str(table.row_number(index)) for index in missing[1:]]
        others = f", nor are those in {'rows' if len(rows) > 1 else 'row'} {some(rows)}" if rows else ""
        raise table.error(
            missing[0], column, f"is not a file{others}. Paths count from the folder of the table{unless}"
        )
