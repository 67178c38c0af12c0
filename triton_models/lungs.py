"""Outlines the lungs as the two dark valleys between the chest wall and the mediastinum. Nothing here was trained."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Array = NDArray[Any]

# A lung pixel lies at least this share of the deepest valley's depth below its banks.
LEAST_DEPTH = 0.2


def valley_depth(image: Array) -> Array:
    """How much darker each pixel is than the brightest tissue on both sides of it. Outside air has one bank."""
    left_bank = np.maximum.accumulate(image, axis=1)
    right_bank = np.maximum.accumulate(image[:, ::-1], axis=1)[:, ::-1]
    depth: Array = np.minimum(left_bank, right_bank) - image
    return depth


def deepest_piece(depth: Array, threshold: float) -> Array:
    pieces, count = ndimage.label(ndimage.binary_opening(depth > threshold, iterations=4))
    if not count:
        return np.zeros(depth.shape, dtype=bool)
    piece = pieces == 1 + np.argmax(np.bincount(pieces.ravel(), weights=depth.ravel())[1:])
    # Ribs and vessels notch the outline.
    smooth: Array = ndimage.gaussian_filter(ndimage.binary_fill_holes(piece).astype(np.float32), 5) > 0.3
    return smooth


def outline(image: Array) -> Array:
    """1 is the patient's right lung, on the image's left, and 2 the left lung."""
    image = ndimage.gaussian_filter(image, 2.5)
    side = len(image)
    third = side // 3
    spine = third + int(np.argmax(image[side // 6 : side // 2, third:-third].mean(axis=0)))
    depth = valley_depth(image)
    mask = np.zeros(image.shape, dtype=np.uint8)
    for value, columns in enumerate((slice(None, spine), slice(spine, None)), start=1):
        half = depth[:, columns]
        mask[:, columns][deepest_piece(half, LEAST_DEPTH * float(np.percentile(half, 98)))] = value
    return mask
