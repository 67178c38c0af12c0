"""The user's table of images and masks, and those files at the working size."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxrgate.builder.outline import Mask
from cxrgate.builder.pictures import Pixels
from cxrgate.errors import InputError
from cxrgate.sources.locations import locate
from cxrgate.sources.paths import InputPath, as_path
from cxrgate.sources.reading import read_file
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.attributes import read_group_ids
from cxrgate.tables.read import Table, read_table
from cxrgate_common import imaging
from cxrgate_common.errors import ImageError
from cxrgate_common.labels import label_key

T = TypeVar("T")

_REQUIRED = ("image", "lesion", "mask", "lungs")
_OPTIONAL = ("heart", "patient", "site")


@dataclass(frozen=True)
class File:
    """A file that a cell names. Its errors point at that cell."""

    path: InputPath
    table: Table
    index: int
    column: str

    def error(self, problem: str) -> InputError:
        return self.table.error(self.index, self.column, problem)

    def read(self, decode: Callable[[bytes], T]) -> T:
        try:
            return decode(read_file(str(self.path)))
        except ImageError as error:
            raise self.error(f"cannot be read: {error}") from error


@dataclass
class Source:
    """One lesion on one image, or a lesion-free image, whose `lesion` is empty."""

    name: str
    image: File
    lesion: str
    lungs: File | None
    heart: File | None
    patient: str
    site: str
    attributes: dict[str, str]
    masks: list[File] = field(default_factory=list)


@dataclass(frozen=True)
class Masks:
    lesion: Mask
    lungs: NDArray[np.int32] | None
    heart: Mask | None


def read_sources(path: InputPath) -> list[Source]:
    """Rows with the same image and lesion are one source, and their masks are joined."""
    table = read_table(path, expect=_REQUIRED + _OPTIONAL)
    columns = {name: table.require(name) for name in _REQUIRED}
    columns |= {name: column for name in _OPTIONAL if (column := table.find(name))}
    cells = {name: table.text(column) for name, column in columns.items()}
    cells["patient"] = read_group_ids(
        table.select(list(columns.values())).in_one_form(), columns.get("patient"), "patient"
    )
    others = {column: table.text(column) for column in table.columns if column not in columns.values()}

    def cell(index: int, name: str) -> str:
        return cells[name][index] if name in cells else ""

    def file(index: int, name: str) -> File | None:
        if not (text := cell(index, name)):
            return None
        for spelling in (text, text.replace("\\", "/")):
            if (found := as_path(as_on_disk(locate(spelling, str(path.parent))))).is_file():
                return File(found.resolve(), table, index, columns[name])
        raise table.error(index, columns[name], f"is not a file. Paths count from the folder of {path.name}")

    spellings: dict[str, str] = {}
    by_image: dict[InputPath, dict[str, Source]] = {}
    for index in range(len(table)):
        image, mask, lesion = file(index, "image"), file(index, "mask"), " ".join(cell(index, "lesion").split())
        if image is None:
            raise table.error(index, columns["image"], "names no image. Fill it in, or remove the row")
        if lesion and not mask:
            raise table.error(index, columns["mask"], "names no mask. Give one, or clear the lesion if there is none")
        if mask and not label_key(lesion):
            raise table.error(index, columns["lesion"], "names no lesion, though the row has a mask. Name the lesion")
        source = Source(
            name=cell(index, "image").replace("\\", "/"),
            image=image,
            lesion=spellings.setdefault(label_key(lesion), lesion),
            lungs=file(index, "lungs"),
            heart=file(index, "heart"),
            patient=cell(index, "patient"),
            site=cell(index, "site"),
            attributes={column: values[index] for column, values in others.items()},
        )
        known = by_image.setdefault(image.path, {})
        first = next(iter(known.values()), source)
        if bool(first.lesion) != bool(lesion):
            raise image.error(f"has a lesion in one row and none in another ({_row(first)}). Remove one of them")
        if first.patient != source.patient:
            raise image.error(f"belongs to another patient in {_row(first)}. Correct one of them")
        source.name = first.name
        known.setdefault(source.lesion, source).masks.extend([mask] if mask else [])
    sources = [source for known in by_image.values() for source in known.values()]
    if not any(source.lesion for source in sources):
        raise InputError(f"{path} has no row with a lesion, so there is nothing to ask. Add rows with a mask.")
    return sorted(sources, key=lambda source: (source.name, source.lesion))


def _row(source: Source) -> str:
    return f"row {source.image.table.row_number(source.image.index)}"


def load_radiograph(source: Source, size: int) -> Pixels:
    """In grey, so that nothing but our marks has colour, with its longer side `size` pixels."""
    picture = Image.fromarray(source.image.read(imaging.render).pixels).convert("L")
    width, height = (max(1, round(side * size / max(picture.size))) for side in picture.size)
    return np.asarray(picture.resize((width, height), Image.Resampling.LANCZOS))


def load_masks(source: Source, shape: tuple[int, ...]) -> Masks:
    height, width = shape

    def labels(file: File) -> NDArray[np.int32]:
        values = file.read(imaging.read_mask)
        rows, columns = values.shape
        if abs(np.log(columns / rows * height / width)) > 0.02:
            raise file.error(f"is {columns} × {rows} pixels, another shape than its image. Export it at the same size")
        return values.astype(np.int32)

    def region(file: File) -> Mask:
        mask = labels(file) != 0
        if not mask.any():
            raise file.error("is an empty mask. Give one with non-zero pixels, or clear the cell")
        if mask.mean() > 0.8:
            raise file.error("covers most of the image. The background of a mask must be zero")
        picture = Image.fromarray(mask.astype(np.uint8) * 255)
        return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)) > 127

    lungs = None
    if source.lungs:
        lungs = np.asarray(Image.fromarray(labels(source.lungs)).resize((width, height), Image.Resampling.NEAREST))
    lesion = np.logical_or.reduce([region(file) for file in source.masks])
    return Masks(lesion, lungs, region(source.heart) if source.heart else None)
