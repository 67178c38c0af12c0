"""Notices a mask whose background would be scored as the structure: an inverted one, or one numbered from 1."""

from collections.abc import Sequence

import numpy as np

from cxrgate.tasks.segment.classes import region
from cxrgate.tasks.segment.measures import Labels, Region
from cxrgate_common.imaging.masks import edge

# Shares of the outermost pixels. Even a body's outline leaves the upper corners and part of each side free.
_DOUBTFUL, _CERTAIN = 0.6, 0.9
_SMALLEST_CROP, _UNBROKEN = 0.4, 0.98


def is_surely_background(labels: Labels) -> bool:
    """Whether non-zero values surround a drawing."""
    return bool(np.mean(_outermost(labels) != 0) >= _CERTAIN and labels.min() != labels.max())


def may_count_background(labels: Labels, values_of_classes: Sequence[Sequence[int]]) -> bool:
    rim = _outermost(labels)
    if np.mean(np.logical_or.reduce([region(rim, values) for values in values_of_classes])) > _DOUBTFUL:
        return True
    if labels.ndim == 3:
        return False
    counted: Region = np.logical_or.reduce([region(labels, values) for values in values_of_classes])
    # A model that saw a crop has zeros all round its mask, and its own background inside them.
    rows, columns = np.flatnonzero(counted.any(axis=1)), np.flatnonzero(counted.any(axis=0))
    if not len(rows):
        return False
    crop = labels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    ground = crop[0, 0]
    surrounds = counted[rows[0], columns[0]] and np.mean(edge(crop) == ground) >= _UNBROKEN and (crop != ground).any()
    return bool(surrounds and crop.size >= _SMALLEST_CROP * labels.size)


def _outermost(labels: Labels) -> Labels:
    """A volume's faces, but for those that are all of a single slice."""
    if labels.ndim == 2:
        return edge(labels)
    faces = [np.moveaxis(labels, axis, 0)[[0, -1]].ravel() for axis, size in enumerate(labels.shape) if size > 1]
    return np.concatenate(faces or [labels.ravel()])
