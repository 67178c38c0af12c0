"""Masks that are written as text: run lengths, and polygons. Each decoder gives booleans, as rows by columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.limits import check_pixels

Mask = NDArray[np.bool_]

_FURTHEST_CORNER = 1e6


def siim_mask(runs: str, height: int, width: int) -> Mask:
    """SIIM-ACR's pairs of a gap and a length, where each gap counts from the end of the last run. `-1` is empty.

    Its published decoder fills an array of (width, height) from pixel 0, so the runs go down the columns.
    """
    check_pixels(height, width)
    words = [] if runs.strip() in ("-1", "-1.0") else runs.split()
    if not runs.strip() or len(words) % 2 or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise ImageError("the run lengths are not pairs of whole numbers, or -1 for an empty mask.")
    counts = [int(word) for word in words]
    if (left := height * width - sum(counts)) < 0:
        raise ImageError(
            f"the runs go past the end of a {width} by {height} image; "
            "check its size, and that each run starts from the end of the last."
        )
    return _down_columns([*counts, left], height, width)


def coco_mask(segmentation: Any, height: int, width: int) -> Mask:
    """An annotation's `segmentation`: polygons, or run lengths that are plain or compressed."""
    if not isinstance(segmentation, Mapping):
        return polygon_mask(segmentation, height, width)
    check_pixels(height, width)
    if (size := segmentation.get("size")) != [height, width]:
        raise ImageError(f"the run lengths have the size {size}, but the image's height and width are {height, width}.")
    counts = segmentation.get("counts")
    counts = _decompressed(counts) if isinstance(counts, str) else counts
    if not isinstance(counts, list) or not all(isinstance(count, int) and count >= 0 for count in counts):
        raise ImageError("the run lengths' `counts` are not whole numbers from 0 up.")
    if sum(counts) != height * width:
        raise ImageError(f"the run lengths cover {sum(counts):,} pixels, but the image has {height * width:,}.")
    return _down_columns(counts, height, width)


def polygon_mask(polygons: Sequence[Any], height: int, width: int) -> Mask:
    """The pixels whose centres lie in any of the polygons. (0, 0) is the top left corner of the first pixel."""
    check_pixels(height, width)
    if not isinstance(polygons, list | tuple):
        raise ImageError("the outline is not a list of polygons.")
    mask = np.zeros((height, width), np.bool_)
    for corners in map(polygon_corners, polygons):
        # Each edge crosses the centre lines of the rows from `first` up to `last`, and toggles all to its right.
        ends = np.roll(corners, -1, axis=0)
        first, last = np.sort(np.ceil(np.array([corners[:, 1], ends[:, 1]]) - 0.5).clip(0, height), axis=0).astype(int)
        edges = np.repeat(np.arange(len(corners)), last - first)
        if not len(edges):
            continue
        rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
        (x0, y0), (x1, y1) = corners[edges].T, ends[edges].T
        columns = np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, width).astype(int)
        top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max()
        toggles = np.zeros((bottom - top, right - left + 1), np.bool_)
        np.logical_xor.at(toggles, (rows - top, columns - left), True)
        mask[top:bottom, left:right] |= np.logical_xor.accumulate(toggles, axis=1)[:, :-1]
    return mask


def polygon_corners(polygon: Any) -> NDArray[np.float64]:
    """A row of x and y for each corner, from ChestX-Det's [[x, y], …] or COCO's [x, y, …]."""
    try:
        numbers = np.array(polygon, np.float64)
    except (ValueError, TypeError, OverflowError):
        numbers = np.empty(0)
    paired = numbers.shape[1:] in ((), (2,)) and numbers.size % 2 == 0
    if not paired or numbers.size < 6 or not (np.abs(numbers) < _FURTHEST_CORNER).all():
        raise ImageError("a polygon needs three or more corners, each an x and a y in pixels.")
    return numbers.reshape(-1, 2)


def _down_columns(counts: Sequence[int], height: int, width: int) -> Mask:
    """The counts are of background and mask in turn."""
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T


def _decompressed(text: str) -> list[int]:
    """COCO writes a signed number five bits a character, from '0' up, with a sixth bit that says more follow.

    From the fourth on, each number is the difference from the count two before it.
    """
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        if not 0 <= code < 64 or shift > 60:
            raise ImageError("the compressed run lengths hold a character that COCO does not use.")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    if shift:
        raise ImageError("the compressed run lengths are cut short.")
    return counts
