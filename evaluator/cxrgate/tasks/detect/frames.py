"""Each image's size and pixel spacing: from its own file, else the truth's columns, else the options."""

import math
import re
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from cxrgate.errors import InputError
from cxrgate.sources.reading import UnreadableError, are_local, for_each, may_be_dicom, read_image, readable_tags
from cxrgate.stats.resampling import Floats
from cxrgate.tables.table import Table
from cxrgate.tasks.detect.options import DetectOptions
from cxrgate.tasks.detect.shapes import Frame
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import render

_WIDTH, _HEIGHT = ("image_width", "width", "Columns"), ("image_height", "height", "Rows")
_SPACING = ("spacing", "spacing_mm", "pixel_spacing")
_TAGS = ("Columns", "Rows", "PixelSpacing", "ImagerPixelSpacing")
_UNKNOWN = Frame(math.nan, math.nan, math.nan, math.nan)


def frame_columns(images: Table) -> list[str | None]:
    return [images.find(*names) for names in (_WIDTH, _HEIGHT, _SPACING, _SPACING)]


def read_frames(images: Table, locations: Sequence[str | None], options: DetectOptions) -> Floats:
    """A row for each image, with the fields of `Frame`. `locations` is empty if no file is to be looked at."""
    if options.spacing is not None and not 0 < options.spacing < math.inf:
        raise InputError(f"--spacing takes a pixel's side in millimetres, such as 0.14, not {options.spacing}.")
    frames, columns = np.full((len(images), 4), np.nan), frame_columns(images)
    for place, column in enumerate(columns):
        if column:
            frames[:, place] = images.numbers(column)
            if (wrong := frames[:, place] <= 0).any():
                raise images.error(int(wrong.argmax()), column, "is no size. Correct it, or leave the cell blank")
    if locations:
        own = np.array(list(for_each(_frame_of, locations, local=are_local(filter(None, locations)))))
        for row, place in np.argwhere(np.abs(own - frames)[:, :2] > 0)[:1].tolist():
            raise images.error(
                row,
                columns[place] or "",
                f"is not that of {locations[row]}, which is {own[row, 0]:g} by {own[row, 1]:g} pixels. "
                "Give the images on which the lesions were drawn",
            )
        # A column of spacings may correct the header's, for magnification.
        frames = np.where(np.isnan(frames), own, frames)
    given = [*(options.image_size or (math.nan, math.nan)), *[options.spacing or math.nan] * 2]
    return np.where(np.isnan(frames), given, frames)


def _frame_of(location: str | None) -> Frame:
    """An image that cannot be read has none. It fails its own case in a run."""
    if location is None:
        return _UNKNOWN
    tags = readable_tags(location, _TAGS) if may_be_dicom(location) else {}
    try:
        if "Columns" in tags and "Rows" in tags:
            return Frame(float(tags["Columns"]), float(tags["Rows"]), *_spacing(tags))
        height, width = _plain_shape(location) or render(read_image(location)).pixels.shape[:2]
    except (UnreadableError, ImageError, ValueError) as error:
        # Otherwise an outage would let through the shapes that lie outside their image.
        if isinstance(error, UnreadableError) and error.store_is_down:
            raise
        return _UNKNOWN
    return _UNKNOWN._replace(width=width, height=height)


def _spacing(tags: dict[str, str]) -> tuple[float, float]:
    """DICOM gives the distance between rows first."""
    text = tags.get("PixelSpacing") or tags.get("ImagerPixelSpacing", "")
    steps = [float(number) for number in re.findall(r"[0-9.]+(?:[eE][+-]?[0-9]+)?", text)]
    return (steps[1], steps[0]) if len(steps) == 2 and min(steps) > 0 else (math.nan, math.nan)


def _plain_shape(location: str) -> tuple[int, int] | None:
    """From the header alone, for a local PNG or JPEG that is stored upright."""
    if not are_local([location]):
        return None
    try:
        with Image.open(location, formats=["PNG", "JPEG"]) as image:
            # The PNG reader's own getexif would decode every pixel.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) != 1
            return None if turned else (image.height, image.width)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
