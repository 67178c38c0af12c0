"""Where a lesion lies in the lungs: the facts behind the four attribute questions, or why one has no clear answer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cxrgate.builder.outline import Mask

ZONES = ("upper", "middle", "lower")
_REGION_SHARE = 0.20
_LUNG_SHARE = 0.01
_LARGER = 1.5


@dataclass(frozen=True)
class Unclear:
    reason: str


@dataclass(frozen=True)
class Attributes:
    zones: int | Unclear
    involved: tuple[str, ...]  # regions that clearly count
    spared: tuple[str, ...]  # regions that the lesion hardly touches
    thirds: dict[str, int]  # whole thirds covered, for each involved lung that is not near a limit
    comparison: str | Unclear  # "similar", "one", or the side with more
    heart_known: bool


@dataclass(frozen=True)
class _Region:
    name: str
    side: str
    zone: str
    pixels: Mask


def describe(lesion: Mask, labels: NDArray[np.integer], heart: Mask | None) -> Attributes | Unclear:
    whole = _split_lungs(labels)
    if isinstance(whole, Unclear):
        return whole
    lungs = {side: lung if heart is None else lung & ~heart for side, lung in whole.items()}
    if not all(lung.any() for lung in lungs.values()):
        return Unclear("the heart mask covers a whole lung")
    numbered, count = ndimage.label(lesion, np.ones((3, 3)))
    part_of = numbered[lesion] - 1

    def in_each_part(area: Mask) -> NDArray[np.intp]:
        return np.bincount(part_of[area[lesion]], minlength=count)

    sizes = in_each_part(lesion)
    in_lung = {side: in_each_part(lung) for side, lung in lungs.items()}
    inside = in_lung["right"] + in_lung["left"]
    if sizes[inside < sizes / 2].sum() > 0.1 * sizes.sum():
        return Unclear("much of the lesion lies outside the lung mask")
    counts_in = {side: in_lung[side] >= _LUNG_SHARE * lungs[side].sum() for side in lungs}
    sides = [side for side in lungs if counts_in[side].any()]
    if not sides:
        return Unclear("the lesion is too small: no part of it covers 1% of a lung")

    regions = [region for side in lungs for region in _regions(side, whole[side], lungs[side])]
    pixels = np.array([in_each_part(region.pixels) for region in regions])
    cover = pixels / np.array([[np.count_nonzero(region.pixels)] for region in regions])
    eligible = cover * np.array([counts_in[region.side] for region in regions])

    def counting(share: float) -> list[_Region]:
        counted = eligible >= share
        counted |= ~counted.any(axis=0) & (eligible == eligible.max(axis=0)) & (eligible > 0)
        return [region for region, row in zip(regions, counted, strict=True) if row.any()]

    # An answer is clear when it stays the same under a somewhat laxer or stricter rule.
    lax, strict = counting(_REGION_SHARE - 0.05), counting(_REGION_SHARE + 0.05)
    zones = {(region.side, region.zone) for region in lax}
    in_zones = np.logical_or.reduce([r.pixels[lesion] for r in regions if (r.side, r.zone) in zones]).sum()
    steady = min(len(zones), 4) == min(len({(region.side, region.zone) for region in strict}), 4)
    clear = steady and (len(zones) >= 4 or in_zones >= 0.75 * inside.sum())
    areas = {side: int(in_lung[side].sum()) for side in lungs}
    thirds = {side: 3 * areas[side] / lungs[side].sum() for side in sides}
    return Attributes(
        zones=min(len(zones), 4) if clear else Unclear("the lesion is on the verge of involving another zone"),
        involved=tuple(region.name for region in strict),
        spared=tuple(
            region.name
            for region, share, amount in zip(regions, cover.sum(axis=1), pixels.sum(axis=1), strict=True)
            if share < 0.02 and amount < 0.05 * inside.sum()
        ),
        thirds={side: min(int(n), 2) for side, n in thirds.items() if min(abs(n - 1), abs(n - 2)) > 0.09},
        comparison=_compare(areas, sides),
        heart_known=heart is not None,
    )


def _compare(areas: dict[str, int], sides: list[str]) -> str | Unclear:
    less, more = sorted(areas, key=areas.__getitem__)
    if len(sides) == 1:
        alone = sides == [more] and areas[less] < 0.01 * areas[more]
        return "one" if alone else Unclear("the other lung holds some of the lesion, but too little to count")
    ratio = areas[more] / areas[less]
    if _LARGER / 1.1 < ratio < _LARGER * 1.1:
        return Unclear("one side is close to 1.5 times the other")
    return more if ratio > _LARGER else "similar"


def _split_lungs(labels: NDArray[np.integer]) -> dict[str, Mask] | Unclear:
    """The patient's right lung is the one on the picture's left."""
    values = np.unique(labels[labels != 0]).tolist()
    if len(values) == 2:
        pair = [labels == value for value in values]
    elif len(values) == 1:
        numbered, _ = ndimage.label(labels)
        sizes = np.bincount(numbered[numbered > 0])
        pair = [numbered == number for number in np.flatnonzero(sizes > 0.1 * sizes.max())]
    else:
        pair = []
    if len(pair) != 2:
        return Unclear("the lung mask does not show two separate lungs")
    if np.nonzero(pair[0])[1].mean() > np.nonzero(pair[1])[1].mean():
        if values == [1, 2]:
            return Unclear("the right lung (1) is on the picture's right: the picture or the lung mask is mirrored")
        pair.reverse()
    return {"right": pair[0], "left": pair[1]}


def _regions(side: str, whole: Mask, lung: Mask) -> list[_Region]:
    rows, columns = np.flatnonzero(whole.any(axis=1)), np.flatnonzero(whole.any(axis=0))
    down = ((np.arange(whole.shape[0]) + 0.5 - rows[0]) / (rows[-1] + 1 - rows[0]))[:, None]
    across = (np.arange(whole.shape[1]) + 0.5 - columns[0]) / (columns[-1] + 1 - columns[0])
    inward = across if side == "right" else 1 - across
    band = inward < np.where(whole, inward, 1).min(axis=1, keepdims=True) + 0.25
    parts = {"medial": inward >= 0.5, "lateral": inward < 0.5, "peripheral": band}
    regions = [
        _Region(f"{side} {zone} zone ({part} part)", side, zone, lung & (np.floor(3 * down) == third) & within)
        for third, zone in enumerate(ZONES)
        for part, within in parts.items()
    ]
    regions.append(_Region(f"{side} costophrenic angle", side, "lower", lung & band & (down >= 0.75)))
    return [region for region in regions if region.pixels.any()]
