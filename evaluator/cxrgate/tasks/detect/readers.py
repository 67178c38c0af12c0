"""Merges the boxes that several readers drew around one lesion."""

from collections.abc import Sequence

import numpy as np

from cxrgate.files import json_sha256
from cxrgate.tables.options import Readers
from cxrgate.tasks.detect.shapes import Lesions, Outline, overlaps

SAME_LESION_IOU = 0.2


def merged(drawn: Lesions, readers: Sequence[str], panel: int, needed: Readers) -> Lesions:
    """`drawn` is in a fixed order, `readers` says who drew each, and `panel` is how many read the image.

    From the best overlap down, two boxes of a class join their lesions, unless that would put two boxes of one reader
    in one lesion. The lesion's box is the mean of its readers'.
    """
    overlap = np.triu(overlaps(drawn.boxes, drawn.boxes) * (drawn.classes[:, None] == drawn.classes), 1)
    pairs = np.argwhere(overlap >= SAME_LESION_IOU)
    group_of = [[place] for place in range(len(drawn))]
    for first, second in pairs[np.argsort(-overlap[tuple(pairs.T)], kind="stable")].tolist():
        joined = sorted(group_of[first] + group_of[second])
        if len({readers[place] for place in joined}) == len(joined):
            for place in joined:
                group_of[place] = joined
    least = {"any": 1, "majority": panel // 2 + 1, "all": panel}[needed]
    groups = [group for place, group in enumerate(group_of) if group[0] == place and len(group) >= least]
    return Lesions(
        drawn.classes[[group[0] for group in groups]],
        np.array([drawn.boxes[group].mean(axis=0) for group in groups]).reshape(-1, 4),
        np.array([len(group) for group in groups], np.intp),
        [_union([outline for place in group if (outline := drawn.outlines[place])]) for group in groups],
    )


def _union(outlines: Sequence[Outline]) -> Outline | None:
    if not outlines:
        return None
    return Outline(
        json_sha256([outline.sha256 for outline in outlines]),
        lambda points: np.logical_or.reduce([outline.contains(points) for outline in outlines]),
    )
