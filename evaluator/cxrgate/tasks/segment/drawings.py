"""Files that hold many images' masks as text: SIIM-ACR's table, and COCO's and ChestX-Det's JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.tables.formats import value_as_text
from cxrgate.tables.ids import require_id_column
from cxrgate.tables.layouts import PATIENT_COLUMNS
from cxrgate.tables.table import Table
from cxrgate.task.json_input import json_text, parse_json, read_limited
from cxrgate.tasks.segment.masks import Drawing, Shape, Size
from cxrgate.tasks.segment.spacing import SPACING_COLUMNS
from cxrgate_common.imaging.limits import MAX_PIXELS

RUN_LENGTHS = "EncodedPixels"
SIZE_COLUMNS = (("image_height", "height", "Rows"), ("image_width", "width", "Columns"))

_NOT_ATTRIBUTES = ("id", "license", "coco_url", "flickr_url", "date_captured")
_MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError, IndexError)


@dataclass(frozen=True)
class Drawings:
    images: Table
    """A row an image, with its id and whatever else the file says of the whole image."""
    id_column: str
    by_row: Sequence[Drawing]
    class_names: Sequence[str] = ()
    notes: Sequence[str] = ()
    image_numbers: Mapping[str, int] = field(default_factory=dict)
    class_numbers: Mapping[str, str] = field(default_factory=dict)
    """COCO's ids, by which its results name a row and a class."""


def is_document(location: object) -> bool:
    return str(location).lower().endswith(".json")


def from_table(table: Table, patient_column: str | None = None) -> Drawings:
    """An image may have several rows, and its mask is their union."""
    id_column, runs = require_id_column(table), table.require(RUN_LENGTHS)
    class_column = table.find("class", "class_name")
    names = table.text(class_column) if class_column else [None] * len(table)
    rows_of: dict[str, list[int]] = {}
    for index, name in enumerate(table.text(id_column)):
        rows_of.setdefault(name, []).append(index)
    texts = table.text(runs)
    if "" in texts:
        raise table.error(texts.index(""), runs, "is no mask. Write -1 for an empty one, or remove the row")
    drawn = [text not in ("-1", "-1.0") for text in texts]
    if class_column and (unnamed := [at for at, name in enumerate(names) if drawn[at] and not name]):
        raise table.error(unnamed[0], class_column, "is no class, but the row has a mask. Name its class")
    of_image = ("site", *PATIENT_COLUMNS, *sum(SIZE_COLUMNS, ()), *SPACING_COLUMNS, patient_column or "site")
    fixed = set(map(table.find, of_image))
    steady = []
    for column in (each for each in table.columns if each not in (runs, class_column)):
        cells = table.text(column)
        if not (differing := [at for rows in rows_of.values() for at in rows if cells[at] != cells[rows[0]]]):
            steady.append(column)
        elif column in fixed:
            raise table.error(differing[0], column, "differs from an earlier row of the same image. Correct one")
    images = table.select(steady, [rows[0] for rows in rows_of.values()])
    shapes = [
        [Shape(names[at], texts[at], f"{table.path}, row {table.row_number(at)}") for at in rows if drawn[at]]
        for rows in rows_of.values()
    ]
    return _drawings(images, id_column, shapes)


def read_document(path: InputPath, truth: Drawings | None = None, *, is_truth: bool = True) -> Drawings:
    """`truth` holds the numbers by which a list of COCO results names images and classes."""
    try:
        document = parse_json(json_text(read_limited(path), path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from error
    try:
        if isinstance(document, dict):
            return _coco(path, document)
        if is_truth or (document and "image_id" not in document[0]):
            return _chestx_det(path, document)
        return _coco_results(path, document, truth)
    except _MISSHAPEN as error:
        raise InputError(
            f"{path} is in no known layout of masks. COCO's has images (id, file_name), categories (id, name) and "
            "annotations (image_id, category_id, segmentation). ChestX-Det's is a list of file_name, syms and polygons."
        ) from error


def read_sizes(table: Table) -> list[Size | None]:
    """Each row's height and width, where the table gives both."""
    height, width = (table.find(*names) for names in SIZE_COLUMNS)
    if not (height and width):
        return [None] * len(table)
    heights, widths = table.numbers(height), table.numbers(width)
    for column, sides, others in ((height, heights, widths), (width, widths, heights)):
        if (alone := np.isnan(sides) & ~np.isnan(others)).any():
            raise table.error(int(alone.argmax()), column, "is no side of an image. Give both sides, or neither")
        if (wrong := (sides < 1) | (sides % 1 > 0) | (heights * widths > MAX_PIXELS)).any():
            problem = f"is no side of an image of up to {MAX_PIXELS:,} pixels. Correct it"
            raise table.error(int(wrong.argmax()), column, problem)
    return [None if np.isnan(h * w) else (int(h), int(w)) for h, w in zip(heights, widths, strict=True)]


def _drawings(images: Table, id_column: str, shapes: Sequence[Sequence[Shape]]) -> Drawings:
    by_row = [Drawing(own, size or _stated_size(own)) for own, size in zip(shapes, read_sizes(images), strict=True)]
    names = {shape.class_name for own in shapes for shape in own}
    return Drawings(images, id_column, by_row, sorted(filter(None, names)))


def _stated_size(shapes: Sequence[Shape]) -> Size | None:
    """COCO's run lengths carry their own."""
    for shape in shapes:
        if isinstance(shape.outline, dict):
            height, width = map(int, shape.outline["size"])
            if min(height, width) < 1 or height * width > MAX_PIXELS:
                raise InputError(f"{shape.place}: its size is not that of an image of up to {MAX_PIXELS:,} pixels.")
            return height, width
    return None


def _coco(path: InputPath, document: Mapping[str, Any]) -> Drawings:
    images, categories = document["images"], document["categories"]
    rows = {value_as_text(image["id"]): row for row, image in enumerate(images)}
    names = {value_as_text(each["id"]): each["name"].strip() for each in categories}
    if len(rows) < len(images) or len(names) < len(categories):
        raise InputError(f"{path} gives two images, or two categories, the same id. Give each its own.")
    shapes = _annotations(path, document["annotations"], rows, names)
    drawings = _drawings(_image_table(path, images), "file_name", shapes)
    return replace(drawings, image_numbers=rows, class_numbers=names, notes=_score_notes(document["annotations"]))


def _coco_results(path: InputPath, results: Sequence[Any], truth: Drawings | None) -> Drawings:
    if not (truth and truth.image_numbers):
        raise InputError(
            f"{path} is a list of COCO results, which name images and classes by number. "
            "Give the COCO file that has those numbers as the truth."
        )
    shapes = _annotations(path, results, truth.image_numbers, truth.class_numbers)
    by_row = [Drawing(own, _stated_size(own) or true.size) for own, true in zip(shapes, truth.by_row, strict=True)]
    notes = _score_notes(results)
    if silent := sum(not own for own in shapes):
        notes.append(
            f"The COCO results list nothing for {silent:,} of {len(shapes):,} images. These count as empty "
            "predictions, since the format cannot show what was withheld."
        )
    names = sorted({shape.class_name for own in shapes for shape in own if shape.class_name})
    return Drawings(truth.images, truth.id_column, by_row, names, notes)


def _annotations(
    path: InputPath, annotations: Sequence[Any], rows: Mapping[str, int], names: Mapping[str, str]
) -> list[list[Shape]]:
    shapes: list[list[Shape]] = [[] for _ in rows]
    for number, annotation in enumerate(annotations, 1):
        place = f"{path}, annotation {number}"
        image, category = value_as_text(annotation["image_id"]), value_as_text(annotation["category_id"])
        for key, value, known in (("image_id", image, rows), ("category_id", category, names)):
            if value not in known:
                raise InputError(f"{place}: its {key}, {quoted(value)}, is not listed. Check how the ids are numbered.")
        if not (outline := annotation.get("segmentation")) or not isinstance(outline, list | dict):
            raise InputError(f"{place}: it has no segmentation, and a box is no mask. Add its outline.")
        shapes[rows[image]].append(Shape(names[category], outline, place))
    return shapes


def _score_notes(annotations: Sequence[Any]) -> list[str]:
    scored = any("score" in each for each in annotations)
    return ["Every outline counts, whatever its score; remove those under the product's threshold."] if scored else []


def _chestx_det(path: InputPath, images: Sequence[Any]) -> Drawings:
    shapes = [
        [
            Shape(name.strip(), [polygon], f"{path}, image {row}, polygon {number}")
            for number, (name, polygon) in enumerate(zip(image["syms"], image["polygons"], strict=True), 1)
        ]
        for row, image in enumerate(images, 1)
    ]
    return _drawings(_image_table(path, images), "file_name", shapes)


def _image_table(path: InputPath, images: Sequence[Mapping[str, Any]]) -> Table:
    """Any key that holds a single value, such as `patient`, is a column."""
    keys = {key for image in images for key, value in image.items() if isinstance(value, str | int | float)}
    cells = {
        key: pa.chunked_array([[value_as_text(image.get(key)).strip() for image in images]], pa.string())
        for key in sorted(keys.difference(_NOT_ATTRIBUTES) | {"file_name"})
    }
    return Table(path, cells, np.arange(1, len(images) + 1))
