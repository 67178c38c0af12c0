"""Boxes five findings by measuring the lungs of a frontal radiograph. Nothing here was trained."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from lungs import outline
from numpy.typing import NDArray
from scipy import ndimage, special

Array = NDArray[Any]
# Left, top, right and bottom; and the logit of its score.
Found = Iterator[tuple[tuple[float, float, float, float], float]]

ROWS = 16
MOST_OF_A_CLASS = 4


def bounds(region: Array) -> tuple[int, int, int, int]:
    rows, columns = np.nonzero(region)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def summits(values: Array, within: Array, apart: int) -> list[tuple[int, int]]:
    rows, columns = np.nonzero((values == ndimage.maximum_filter(values, apart)) & within & (values > 0))
    return [(rows[at], columns[at]) for at in np.argsort(-values[rows, columns])[:MOST_OF_A_CLASS]]


def heart(image: Array, lungs: Array) -> Found:
    """The bright span between the lower lungs, scored by its share of the chest's width."""
    left, top, right, bottom = bounds(lungs > 0)
    height, middle = bottom - top, (left + right) // 2
    across = image[top + int(0.68 * height) : top + int(0.8 * height) + 1].mean(axis=0)
    spans, _ = ndimage.label(across > (across[left:right].min() + across[middle]) / 2)
    if spans[middle]:
        first, last = np.flatnonzero(spans == spans[middle])[[0, -1]].clip(left, right)
        yield (first, top + 0.45 * height, last + 1, bottom), 15 * ((last - first) / (right - left) - 0.55)


def consolidations(image: Array, lungs: Array) -> Found:
    """Patches that are denser than the same place in the other lung."""
    left, top, right, bottom = bounds(lungs > 0)
    mirrored = (left + right - 1 - np.arange(len(image))).clip(0, len(image) - 1)
    # A dense patch is missing from its own lung's outline, but not from the other's.
    fields = (lungs > 0) | (lungs > 0)[:, mirrored]
    # The heart makes the left base denser in everyone.
    fields[(top + bottom) // 2 :, (left + right) // 2 : int(left + 0.82 * (right - left))] = False
    excess = ndimage.gaussian_filter((image - image[:, mirrored]) * fields, 6)
    for summit in summits(excess, fields, 41):
        patches, _ = ndimage.label(excess > excess[summit] / 2)
        yield bounds(patches == patches[summit]), 12 * (excess[summit] - 0.25)


def effusions(image: Array, lungs: Array) -> Found:
    """Each costophrenic angle, scored by how far it has filled and how much higher it lies than the other."""
    _, top, _, bottom = bounds(lungs > 0)
    for side in (1, 2):
        left, _, right, base = bounds(lungs == side)
        outer = (left, (left + right) // 2 + 1) if side == 1 else ((left + right) // 2, right)
        reach = max(1, (bottom - top) // 6)
        density = image[max(base - reach, 0) : base, outer[0] : outer[1]].mean()
        yield (outer[0], base - reach, outer[1], bottom + reach / 2), 6 * (density + (bottom - base) / reach / 6 - 0.65)


def spots(image: Array, lungs: Array, radius: float, usual: float) -> Found:
    """Bright spots that curve down in every direction, as ribs and vessels do not. `usual` scores 0.5."""
    sigma = radius / np.sqrt(2)
    down, both, across = (ndimage.gaussian_filter(image, sigma, order=order) for order in ((2, 0), (1, 1), (0, 2)))
    gentlest = -(sigma**2) * ((down + across) / 2 + np.hypot((down - across) / 2, both))
    for row, column in summits(gentlest, lungs > 0, int(4 * radius) + 1):
        x, y = column + 0.5, row + 0.5
        yield (x - radius, y - radius, x + radius, y + radius), 4 * (gentlest[row, column] / usual - 1)


def mark(image: Array) -> Array:
    """The classes are numbered as in config.pbtxt."""
    rows = np.zeros((ROWS, 6), np.float32)
    # On this scale air is near 0 and the mediastinum near 1, whatever the exposure.
    dark, bright = np.percentile(image[25:-25, 25:-25], [2, 98])
    image = (image - dark) / max(bright - dark, 1e-3)
    lungs = outline(image)
    if (lungs == 1).any() and (lungs == 2).any():
        findings = (heart(image, lungs), consolidations(image, lungs), effusions(image, lungs))
        sized = (spots(image, lungs, 12, 0.08), spots(image, lungs, 4, 0.05))
        for row, (number, box, logit) in enumerate(
            (number, *each) for number, found in enumerate((*findings, *sized)) for each in found
        ):
            rows[row] = (*box, special.expit(logit), number)
    return rows


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [pb_utils.get_input_tensor_by_name(request, "image").as_numpy()[:, 0] for request in requests]
        boxes = [np.stack([mark(image) for image in batch]) for batch in batches]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("boxes", rows)]) for rows in boxes]
