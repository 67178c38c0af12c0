"""JSON files: COCO's annotations and results, and ChestX-Det's."""

import functools
import json
import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.tables.formats import value_as_text
from cxrgate.tables.table import Table
from cxrgate.tasks.detect.files.entries import Entries, outline_of
from cxrgate.tasks.detect.shapes import Outline, inside
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.outlines import coco_mask, polygon_corners, polygon_mask
from cxrgate_common.labels import label_key

_NOT_ATTRIBUTES = ("id", "license", "coco_url", "flickr_url", "date_captured")
_ANNOTATION = object()
_UNSET = (None, 0, "0")
_MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


class _Annotations:
    """Takes COCO's annotations into columns while they are parsed. As objects, two million would take a gigabyte."""

    def __init__(self) -> None:
        self.image_ids: dict[str, int] = {}
        self.class_ids: dict[str, int] = {}
        self.image, self.classes, self.boxes, self.scores = array("i"), array("i"), array("d"), array("d")
        self.segmentations: dict[int, Any] = {}

    def take(self, path: InputPath, item: dict[str, Any]) -> object:
        if "image_id" not in item or "file_name" in item:
            return item
        where = len(self.image)
        if item.get("iscrowd") not in _UNSET or item.get("ignore") not in _UNSET:
            raise InputError(
                f"{path}, annotation {where + 1}: it is a crowd or to be ignored, and not one lesion. "
                "Remove it, or set iscrowd and ignore to 0."
            )
        try:
            box: Any = item.get("bbox")
            x, y, width, height = box if box or not item.get("segmentation") else (math.nan,) * 4
            self.boxes.fromlist([x, y, x + width, y + height])
            score = item.get("score", item.get("confidence"))
            self.scores.append(math.nan if score is None else score)
            self.classes.append(self.class_ids.setdefault(value_as_text(item["category_id"]), len(self.class_ids)))
        except _MISSHAPEN as error:
            raise InputError(
                f"{path}, annotation {where + 1}: it needs a category_id, a bbox of four numbers, "
                "and a number for any score."
            ) from error
        self.image.append(self.image_ids.setdefault(value_as_text(item["image_id"]), len(self.image_ids)))
        if item.get("segmentation"):
            self.segmentations[where] = item["segmentation"]
        return _ANNOTATION


class _Images(Table):
    def error(self, index: int, column: str, problem: str) -> InputError:
        value = quoted(self.arrow(column)[index].as_py())
        return InputError(f"{self.path}, image {self.row_number(index)}, {column}: {value} {problem.rstrip('.')}.")


def read_document(path: InputPath, text: str, truth: Entries | None) -> Entries:
    """`truth` is given for a file of marks, whose numbers for images and classes may be the truth's."""
    found = _Annotations()
    try:
        document = json.loads(text, object_hook=functools.partial(found.take, path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from error
    try:
        if isinstance(document, dict) and "images" in document:
            listed = document["annotations"]
            if len(listed) == listed.count(_ANNOTATION) == len(found.image):
                return _coco(path, document, found, with_outlines=truth is None)
        elif isinstance(document, list) and document.count(_ANNOTATION) < len(document):
            return _chestx_det(path, document)
        elif isinstance(document, list) and truth:
            return _coco_results(path, found, truth)
    except _MISSHAPEN as error:
        raise _unknown_layout(path) from error
    raise _unknown_layout(path)


def _unknown_layout(path: InputPath) -> InputError:
    return InputError(
        f"{path} is in no JSON layout that is known. COCO's has images (id, file_name), categories (id, name) and "
        "annotations (image_id, category_id, bbox). ChestX-Det's is a list of file_name, syms and boxes."
    )


def _coco(path: InputPath, document: Mapping[str, Any], found: _Annotations, *, with_outlines: bool) -> Entries:
    images, categories = document["images"], document["categories"]
    names, places = _class_names([each["name"] for each in categories])
    image_numbers = {value_as_text(each["id"]): row for row, each in enumerate(images)}
    class_numbers = {value_as_text(each["id"]): place for each, place in zip(categories, places, strict=True)}
    if len(image_numbers) < len(images) or len(class_numbers) < len(categories):
        raise InputError(f"{path} gives two images, or two categories, the same id. Give each its own.")
    entries = _numbered(path, found, _image_table(path, images), names, image_numbers, class_numbers, path)
    shape: tuple[Sequence[float], Outline] | None
    for entry, segmentation in found.segmentations.items() if with_outlines else ():
        try:
            if isinstance(segmentation, Mapping):
                image = images[entries.image[entry]]
                size = (image["height"], image["width"]) if "height" in image else segmentation["size"]
                shape = outline_of(coco_mask(segmentation, *map(int, size)))
            else:
                shape = _polygons(segmentation)
        except ImageError as error:
            raise entries.error(entry, str(error)) from error
        if shape is None:
            raise entries.error(entry, "its segmentation is empty. Remove it")
        if np.isnan(entries.boxes[entry, 0]):
            entries.boxes[entry] = shape[0]
        _add_outline(entries, entry, *shape)
    return entries


def _coco_results(path: InputPath, found: _Annotations, truth: Entries) -> Entries:
    if found.image and not truth.image_numbers:
        raise InputError(
            f"{path} holds COCO results, which name images and classes by number. "
            "Give the COCO file that has those numbers as the truth."
        )
    numbers = truth.image_numbers, truth.class_numbers
    entries = _numbered(path, found, truth.images, truth.class_names, *numbers, truth.path)
    entries.id_column = truth.id_column
    return entries


def _numbered(
    path: InputPath,
    found: _Annotations,
    images: Table,
    names: list[str],
    image_numbers: dict[str, int],
    class_numbers: dict[str, int],
    numbered_by: InputPath,
) -> Entries:
    def places(key: str, ids: Mapping[str, int], codes: "array[int]", known: Mapping[str, int]) -> Any:
        for number, code in ids.items():
            if number not in known:
                raise InputError(
                    f"{path}, annotation {codes.index(code) + 1}: its {key}, {quoted(number)}, is not among those of "
                    f"{numbered_by}. Check that both count from the same number."
                )
        return np.array([known[number] for number in ids], np.int32)[np.frombuffer(codes, np.int32)]

    return Entries(
        *(path, "COCO", images, "file_name"),
        image=places("image_id", found.image_ids, found.image, image_numbers),
        class_names=names,
        classes=places("category_id", found.class_ids, found.classes, class_numbers),
        boxes=np.frombuffer(found.boxes).reshape(-1, 4),
        is_point=np.zeros(len(found.image), np.bool_),
        scores=np.frombuffer(found.scores),
        place=lambda entry: f"annotation {entry + 1}",
        image_numbers=image_numbers,
        class_numbers=class_numbers,
    )


def _chestx_det(path: InputPath, images: Sequence[Mapping[str, Any]]) -> Entries:
    for row, image in enumerate(images, 1):
        if any(len(image[key]) != len(image["syms"]) for key in ("boxes", "polygons", "scores") if key in image):
            raise InputError(f"{path}, image {row}: its lists differ in length. Give each of its syms one box.")
    lesions = [(row, at) for row, image in enumerate(images) for at in range(len(image["syms"]))]

    def column(key: str) -> list[Any]:
        return [images[row][key][at] if key in images[row] else None for row, at in lesions]

    names, places = _class_names(column("syms"))
    entries = Entries(
        *(path, "ChestX-Det", _image_table(path, images), "file_name"),
        image=np.array([row for row, _ in lesions], np.intp),
        class_names=names,
        classes=np.array(places, np.intp),
        boxes=np.array(column("boxes"), np.float64).reshape(len(lesions), 4),
        is_point=np.zeros(len(lesions), np.bool_),
        scores=np.array(column("scores"), np.float64),
        place=lambda entry: f"image {lesions[entry][0] + 1}, box {lesions[entry][1] + 1}",
        published_side=1024,
    )
    for entry, polygon in enumerate(column("polygons")):
        try:
            if polygon:
                _add_outline(entries, entry, *_polygons([polygon]))
        except ImageError as error:
            raise entries.error(entry, str(error)) from error
    return entries


def _add_outline(entries: Entries, entry: int, bounds: Sequence[float], outline: Outline) -> None:
    """A centre must lie in both, so if they are apart no mark could hit."""
    box = entries.boxes[entry]
    if (box[:2] > bounds[2:]).any() or (box[2:] < bounds[:2]).any():
        raise entries.error(entry, "its outline lies outside its box. Give both in pixels, with x first")
    entries.outlines[entry] = outline


def _polygons(polygons: Sequence[Any]) -> tuple[Sequence[float], Outline]:
    corners = [polygon_corners(polygon) for polygon in polygons]
    low, high = (extreme(np.vstack(corners), axis=0) for extreme in (np.min, np.max))
    return [*low, *high], Outline(json_sha256([each.tolist() for each in corners]), _within(corners, low, high))


def _within(corners: Sequence[Floats], low: Floats, high: Floats) -> Callable[[Floats], Mask]:
    origin = np.floor(low)
    width, height = (int(side) + 1 for side in high - origin)
    return lambda points: inside(polygon_mask([each - origin for each in corners], height, width), points - origin)


def _class_names(given: Sequence[str]) -> tuple[list[str], list[int]]:
    spelling = {label_key(name): name.strip() for name in sorted(given, reverse=True)}
    position = {key: place for place, key in enumerate(sorted(spelling))}
    return [spelling[key] for key in position], [position[label_key(name)] for name in given]


def _image_table(path: InputPath, images: Sequence[Mapping[str, Any]]) -> Table:
    """Any key that holds a single value, such as `patient`, is a column."""
    keys = {key for image in images for key, value in image.items() if isinstance(value, str | int | float)}
    cells = {
        key: pa.chunked_array([[value_as_text(image.get(key)).strip() for image in images]], pa.string())
        for key in sorted(keys.difference(_NOT_ATTRIBUTES) | {"file_name"})
    }
    return _Images(path, cells, np.arange(1, len(images) + 1))
