"""Where the picture that a model saw lies on the original image, and the marks that come of the model's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cxrgate_common.boxes import Floats
from cxrgate_common.imaging.rendering import shrunk_shape
from cxrgate_common.v1 import gateway_pb2 as pb

# What stands for the picture's whole width and height: one number for both, or one for each.
Scale = Literal["pixels"] | float | tuple[float, float]

# A box may reach past the picture, as a network's does near an edge, but by no more than this share of a side.
_OVERHANG = 0.5


class ConventionError(ValueError):
    """The numbers cannot be meant as the config says. The message completes "The model gave …"."""


@dataclass(frozen=True, slots=True)
class View:
    """The image is resized to `resized`, and the model sees a window of `size` whose corner is at (top, left).

    Each pair is a height and a width.
    """

    original: tuple[int, int]
    resized: tuple[int, int]
    size: tuple[int, int]
    top: int = 0
    left: int = 0

    @classmethod
    def shrunk(cls, shape: tuple[int, ...], max_side: int | None) -> Self:
        """Of an image that is sent whole, under `image_max_side`."""
        sent = shrunk_shape(shape, max_side)
        return cls((shape[0], shape[1]), sent, sent)

    def restore(self, boxes: Floats, scale: Scale) -> Floats:
        """Corners on the model's scale, in the original's pixels. A point is a box with no extent.

        What lies outside the image moves to its edge, so that a mark in the padding still counts against the model.
        """
        size = np.array(self.size[::-1] * 2)
        extent = size if scale == "pixels" else np.resize(scale, 4)
        _check(boxes, extent)
        original, resized = np.array(self.original[::-1] * 2), np.array(self.resized[::-1] * 2)
        restored: Floats = (boxes * size / extent + (self.left, self.top) * 2) * original / resized
        return restored.clip(0, original)

    def response(self, call: pb.Call) -> pb.DetectResponse:
        return pb.DetectResponse(call=call, height=self.original[0], width=self.original[1])


def _check(boxes: Floats, extent: Floats) -> None:
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ConventionError("a box that ends before it starts")
    if not (np.abs(boxes / extent - 0.5) <= 0.5 + _OVERHANG).all():
        raise ConventionError(f"a mark far outside a picture of {extent[0]:g} by {extent[1]:g}")
    if len(boxes) and extent.min() >= 10 and boxes.max() <= 1 + _OVERHANG and (boxes % 1).any():
        raise ConventionError(f"fractions where the picture measures {extent[0]:g} by {extent[1]:g}")


def mark(box: Sequence[float], score: float | None, *, is_point: bool = False) -> pb.Mark:
    if is_point:
        return pb.Mark(score=score, point=pb.Point(x=box[0], y=box[1]))
    return pb.Mark(score=score, box=pb.Box(x_min=box[0], y_min=box[1], x_max=box[2], y_max=box[3]))


def are_numbers(value: object, count: int) -> bool:
    """Whether some JSON is a list of that many numbers. NaN and infinity are none."""
    return (
        isinstance(value, list)
        and len(value) == count
        and all(type(each) in (int, float) and abs(each) < 1e300 for each in value)
    )
