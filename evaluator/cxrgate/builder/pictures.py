"""The pictures that a model is shown: the radiograph, with a mask and points drawn on it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from cxrgate.builder.edits import POINT_RADIUS
from cxrgate.builder.outline import FULL_SIZE, Floats, Outline

Pixels = NDArray[np.uint8]

COLOURS = {
    "red": (255, 0, 0),
    "orange": (255, 140, 0),
    "yellow": (255, 255, 0),
    "green": (0, 160, 0),
    "blue": (0, 0, 255),
    "purple": (128, 0, 160),
    "pink": (255, 150, 200),
    "brown": (130, 70, 20),
}


def in_pixels(points: Floats, size: int) -> list[list[int]]:
    return [[int(x), int(y)] for x, y in points * size / FULL_SIZE]


def draw(radiograph: Pixels, outline: Outline | None, points: Floats | None) -> Pixels:
    if outline is None:
        return radiograph
    mask = outline.fill(radiograph.shape)
    # Cyan at half opacity: red goes halfway to 0, green and blue halfway to 255.
    red, others = np.where(mask, radiograph // 2, radiograph), np.where(mask, radiograph // 2 + 128, radiograph)
    picture = np.dstack([red, others, others])
    if points is None:
        return picture
    size = max(radiograph.shape)
    radius, rim = (max(1, round(pixels * size / FULL_SIZE)) for pixels in (POINT_RADIUS, 3))
    canvas = Image.fromarray(picture)
    for centre, colour in zip(in_pixels(points, size), COLOURS.values(), strict=False):
        ImageDraw.Draw(canvas).circle(centre, radius, fill=colour, outline="white", width=rim)
    return np.asarray(canvas)
