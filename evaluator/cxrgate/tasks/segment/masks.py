"""A mask as it is scored, from a picture, a NIfTI file, or run lengths and polygons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cxrgate.files import json_sha256
from cxrgate.sources.changes import image_sha256
from cxrgate.sources.reading import UnreadableError, read_image
from cxrgate.sources.volumes import open_volume, volume_sha256
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, region
from cxrgate.tasks.segment.measures import Labels, Region
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask
from cxrgate_common.imaging.nifti import Grid, is_nifti
from cxrgate_common.imaging.outlines import coco_mask, polygon_corners, polygon_mask, siim_mask
from cxrgate_common.labels import label_key

Size = tuple[int, int]
"""Height and width."""

_MOST_VOLUME_LABELS = 200
# Readers' polygons stray a little over the edge of their image.
_OVERHANG = 1.05


@dataclass(frozen=True)
class Mask:
    labels: Labels
    notes: list[str]
    grid: Grid | None = None
    """That of a NIfTI file."""
    layers: Mapping[str, Region] | None = None
    """Each class's pixels, where classes go by name and may overlap."""

    def region(self, name: str, values: Sequence[int]) -> Region:
        return region(self.labels, values) if self.layers is None else self.layers[name]


class Shape(NamedTuple):
    class_name: str | None
    outline: Any
    """SIIM-ACR's run lengths as text, or else what COCO calls a segmentation."""
    place: str
    """Where it is written, for messages."""


@dataclass(frozen=True)
class Drawing:
    """One image's run lengths or polygons."""

    shapes: Sequence[Shape]
    size: Size | None = None

    def shapes_of(self, wanted: MaskClass) -> list[Shape]:
        return [
            shape
            for shape in self.shapes
            if wanted == FOREGROUND or shape.class_name is None or label_key(shape.class_name) == label_key(wanted.name)
        ]

    def mask(self, size: Size, classes: Sequence[MaskClass]) -> Mask:
        layers = {wanted.name: _filled(self.shapes_of(wanted), size) for wanted in classes}
        return Mask(np.logical_or.reduce(list(layers.values())).view(np.uint8), [], layers=layers)


MaskSource = str | Drawing
"""Text is the location of a file."""


def is_volume(source: MaskSource) -> bool:
    return isinstance(source, str) and is_nifti(source)


def sha256_of(source: MaskSource) -> str:
    if isinstance(source, Drawing):
        return json_sha256(
            [source.size, sorted(json_sha256([each.class_name, each.outline]) for each in source.shapes)]
        )
    return (volume_sha256 if is_nifti(source) else image_sha256)(source).hex()


def decode(data: bytes, name: str) -> Mask:
    notes: list[str] = []
    try:
        return Mask(read_mask(data, notes), notes)
    except ImageError as error:
        raise CaseFailedError(f"{name}: {error}") from error


def read_mask_file(location: str) -> Mask:
    try:
        if not is_nifti(location):
            return decode(read_image(location), location)
        with open_volume(location) as volume:
            labels = volume.labels()
    except UnreadableError as error:
        raise CaseFailedError(str(error)) from error
    except ImageError as error:
        raise CaseFailedError(f"{location}: {error}") from error
    notes = []
    if labels.max() > _MOST_VOLUME_LABELS and len(np.unique(labels[::3, ::3, ::3])) > _MOST_VOLUME_LABELS:
        notes.append(f"has more than {_MOST_VOLUME_LABELS} values, as a probability map does; threshold it first.")
    return Mask(labels, notes, volume.grid)


def _filled(shapes: Sequence[Shape], size: Size) -> Region:
    filled = polygon_mask([], *size)
    for shape in shapes:
        try:
            if isinstance(shape.outline, list):
                _check_polygons(shape.outline, size)
            filled |= (siim_mask if isinstance(shape.outline, str) else coco_mask)(shape.outline, *size)
        except ImageError as error:
            raise CaseFailedError(f"{shape.place}: {error}") from error
    return filled


def _check_polygons(polygons: Sequence[Any], size: Size) -> None:
    x, y = np.vstack([polygon_corners(polygon) for polygon in polygons]).max(axis=0)
    if x > _OVERHANG * size[1] or y > _OVERHANG * size[0]:
        raise ImageError(
            f"a polygon reaches x = {x:g} and y = {y:g}, in an image of {size[1]} by {size[0]} pixels; "
            "give the width and height of the image on which it was drawn."
        )
    if max(x, y) <= 1:
        raise ImageError("a polygon's corners are all within one pixel, as fractions are; give them in pixels.")
