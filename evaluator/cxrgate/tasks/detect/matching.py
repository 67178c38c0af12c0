"""When a mark hits a lesion, and which lesion each mark finds."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cxrgate.errors import InputError
from cxrgate.stats.resampling import Floats, Indices
from cxrgate.tasks.detect.shapes import Frame, Lesions, Marks, centres, overlaps

FALSE = 0
SECOND = -1
"""A mark that hits only lesions which higher marks have found."""

# An overlap of exactly the limit must not miss through rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class HitRule:
    kind: Literal["iou", "centre", "distance", "default"]
    """`default` is iou for a box, and centre for a point."""
    limit: float = 0.2
    in_mm: bool = False

    def __str__(self) -> str:
        if self.kind in ("centre", "default"):
            return self.kind
        return f"{self.kind}:{np.format_float_positional(self.limit, trim='-')}{'mm' if self.in_mm else ''}"


def parse_hit(text: str | None) -> HitRule:
    if text is None:
        return HitRule("default")
    word = "".join(text.split()).lower()
    if word in ("centre", "center"):
        return HitRule("centre")
    if found := re.fullmatch(r"(iou|distance):([0-9]*\.?[0-9]+)(mm|%)?", word):
        limit = float(found[2] + ("e-2" if found[3] == "%" else ""))
        if found[1] == "iou" and found[3] != "mm" and 0 < limit <= 1:
            return HitRule("iou", limit)
        if found[1] == "distance" and 0 < limit < (math.inf if found[3] == "mm" else 1):
            return HitRule("distance", limit, found[3] == "mm")
    raise InputError(
        f"--hit {text} is no rule. Write iou:0.2 (above 0, up to 1), centre, "
        "distance:0.02 (a share of the image's diagonal) or distance:10mm."
    )


def hit_quality(rule: HitRule, marks: Marks, lesions: Lesions, frame: Frame) -> Floats:
    """How well each mark (a row) hits each lesion: higher is better, and -inf is no hit."""
    same_class = marks.classes[:, None] == lesions.classes
    if rule.kind == "iou" or (rule.kind == "default" and not marks.is_point.any()):
        quality = overlaps(marks.boxes, lesions.boxes)
        return np.where(same_class & (quality >= rule.limit * (1 - _ROUNDING)), quality, -np.inf)
    points = centres(marks.boxes)
    steps = (points[:, None] - centres(lesions.boxes)) * ((frame.mm_across, frame.mm_down) if rule.in_mm else 1)
    distances = np.hypot(steps[..., 0], steps[..., 1])
    if rule.kind == "distance":
        reach = rule.limit * (1 if rule.in_mm else math.hypot(frame.width, frame.height))
        return np.where(same_class & (distances <= reach * (1 + _ROUNDING)), -distances, -np.inf)
    within = (points[:, None] >= lesions.boxes[:, :2]) & (points[:, None] <= lesions.boxes[:, 2:])
    hits = same_class & within.all(axis=2)
    for place, outline in enumerate(lesions.outlines):
        if outline and (near := hits[:, place].copy()).any():
            hits[near, place] = outline.contains(points[near])
    quality = np.where(hits, -distances, -np.inf)
    if rule.kind == "default":
        return np.where(marks.is_point[:, None], quality, hit_quality(HitRule("iou"), marks, lesions, frame))
    return quality


def in_order(marks: Marks) -> Marks:
    """By class and from the highest score down, and then by position, so that no trace of a file's order is left."""
    return marks.take(np.lexsort((marks.scores, marks.is_point, *marks.boxes.T[::-1], -marks.levels, marks.classes)))


def match(quality: Floats, levels: Floats) -> Indices:
    """For each mark, the number from 1 of the lesion that it finds, or FALSE or SECOND.

    From the highest score down, each takes the lesion not yet found that it hits best. Of marks with one score, that
    with the best hit goes first. A mark that is passed over can never find anything later, so a turn settles a lesion.
    """
    found = np.full(len(levels), FALSE, np.intp)
    hitting = np.flatnonzero(np.isfinite(quality).any(axis=1))
    found[hitting] = SECOND
    quality, levels = quality[hitting], levels[hitting]
    while (able := np.isfinite(quality).any(axis=1)).any():
        highest = np.flatnonzero(able & (levels == levels[able].max()))
        row, lesion = divmod(int(quality[highest].argmax()), quality.shape[1])
        found[hitting[highest[row]]] = lesion + 1
        quality[highest[row]] = quality[:, lesion] = -np.inf
    return found
