"""One image's lesions and marks, as columns. A box is a row of x_min, y_min, x_max, y_max; a point has no extent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.resampling import Floats, Indices, Mask


class Frame(NamedTuple):
    """An image's size in pixels, and a pixel's size in millimetres. What is not known is NaN."""

    width: float
    height: float
    mm_across: float
    mm_down: float


class Outline(NamedTuple):
    """A lesion's exact shape, which is decoded only if the hit rule needs it."""

    sha256: str
    contains: Callable[[Floats], Mask]
    """For each row of x and y, whether it lies in the lesion."""


def inside(mask: Mask, points: Floats) -> Mask:
    columns, rows = np.floor(points).astype(np.intp).T
    found: Mask = (rows >= 0) & (rows < mask.shape[0]) & (columns >= 0) & (columns < mask.shape[1])
    found[found] = mask[rows[found], columns[found]]
    return found


@dataclass(frozen=True, slots=True)
class Lesions:
    classes: Indices
    """Positions among the run's classes, from 0."""
    boxes: Floats
    readers: Indices
    outlines: Sequence[Outline | None]

    def __len__(self) -> int:
        return len(self.classes)


@dataclass(frozen=True, slots=True)
class Marks:
    classes: NDArray[np.integer]
    boxes: Floats
    is_point: Mask
    scores: Floats
    """NaN where the model gave none."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def levels(self) -> Floats:
        """A mark with no score is shown at any threshold."""
        return np.where(np.isnan(self.scores), 1.0, self.scores)

    def take(self, places: Indices | slice) -> Self:
        return type(self)(self.classes[places], self.boxes[places], self.is_point[places], self.scores[places])


def centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlaps(first: Floats, second: Floats) -> Floats:
    """The IoU of each of the first boxes (rows) with each of the second."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(min=0).prod(axis=2)
    union = areas(first)[:, None] + areas(second) - shared
    ratios: Floats = np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
    return ratios
