"""Dice, IoU and the 95th-percentile Hausdorff distance of one predicted region against its truth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Region = NDArray[np.bool_]
Labels = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Measures:
    truth_pixels: int
    predicted_pixels: int
    shared_pixels: int
    dice: float
    iou: float
    hd95: float
    """In pixels of the truth."""


def measure(truth: Region, predicted: Region) -> Measures:
    """Two empty regions agree perfectly. One empty region is as far from the other as the image allows.

    Leaving that distance undefined would let a model improve its mean by predicting nothing on the hard images.
    """
    true, claimed, shared = (int(np.count_nonzero(region)) for region in (truth, predicted, truth & predicted))
    if not true and not claimed:
        return Measures(0, 0, 0, dice=1.0, iou=1.0, hd95=0.0)
    return Measures(
        true,
        claimed,
        shared,
        dice=2 * shared / (true + claimed),
        iou=shared / (true + claimed - shared),
        hd95=_hd95(truth, predicted) if true and claimed else math.hypot(*truth.shape),
    )


def _hd95(first: Region, second: Region) -> float:
    """Over the distances in both directions together, as MedPy defines it."""
    one, other = _outline(first), _outline(second)
    distances = [KDTree(target).query(source)[0] for source, target in ((one, other), (other, one))]
    return float(np.percentile(np.concatenate(distances), 95))


def _outline(region: Region) -> NDArray[np.intp]:
    """The pixels that have a side on the background or on the edge of the image."""
    padded = np.pad(region, 1)
    inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return np.argwhere(region & ~inner)


def resample(labels: Labels, shape: tuple[int, ...]) -> Labels:
    """Stretched over a grid of this shape: each pixel takes the label under its centre."""
    if labels.shape == shape:
        return labels
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(labels.shape, shape, strict=True))
    fitted: Labels = labels[np.ix_(rows, columns)]
    return fitted
