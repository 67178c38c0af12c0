"""Dice, IoU, the 95th-percentile Hausdorff distance and surface Dice of one predicted region against its truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate.tasks.segment.distances import surface_measures
from cxrgate.tasks.segment.outline import Outline

Region = NDArray[np.bool_]
Labels = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Extent:
    """A true mask's size, and that of its pixels in millimetres along the same axes."""

    shape: Sequence[int]
    spacing: Sequence[float] | None = None

    @property
    def diagonal_mm(self) -> float | None:
        return None if self.spacing is None else math.hypot(*np.multiply(self.shape, self.spacing))


@dataclass(frozen=True)
class Measures:
    truth_pixels: int
    predicted_pixels: int
    shared_pixels: int
    dice: float
    iou: float
    hd95: float
    """In pixels of the truth."""
    hd95_mm: float | None
    surface_dice: float | None


def measure(truth: Region, predicted: Region, extent: Extent | None = None, tolerance: float | None = None) -> Measures:
    """Two empty regions agree perfectly. One empty region is as far from the other as the image allows.

    Leaving that distance undefined would let a model improve its mean by predicting nothing on the hard images.
    """
    extent = extent or Extent(truth.shape)
    spacing, hd95_mm, surface_dice = extent.spacing, None, None
    true, claimed, shared = (int(np.count_nonzero(region)) for region in (truth, predicted, truth & predicted))
    if not true or not claimed:
        apart = float(true != claimed)
        if extent.diagonal_mm is not None:
            hd95_mm, surface_dice = apart * extent.diagonal_mm, None if tolerance is None else 1 - apart
        return Measures(
            true, claimed, 0, 1 - apart, 1 - apart, apart * math.hypot(*extent.shape), hd95_mm, surface_dice
        )
    outlines, pixel = (Outline(truth), Outline(predicted)), [1.0] * truth.ndim
    del truth, predicted  # a volume's regions take more memory than all that follows
    if spacing is None or len(set(spacing)) == 1:
        hd95, surface_dice = surface_measures(
            *outlines, pixel, tolerance / spacing[0] if spacing and tolerance else None
        )
        hd95_mm = hd95 * spacing[0] if spacing else None
    else:
        hd95, _ = surface_measures(*outlines, pixel)
        hd95_mm, surface_dice = surface_measures(*outlines, spacing, tolerance)
    dice, iou = 2 * shared / (true + claimed), shared / (true + claimed - shared)
    return Measures(true, claimed, shared, dice, iou, hd95, hd95_mm, surface_dice)


def resample(labels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Stretched over a grid of this shape: each pixel takes the label under its centre."""
    if labels.shape == shape:
        return labels
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(labels.shape, shape, strict=True))
    stretched: NDArray[Any] = labels[np.ix_(rows, columns)]
    return stretched
