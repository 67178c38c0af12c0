"""HD95 and surface Dice, exactly, without measuring from every pixel of a large outline.

A pixel's distance to the other outline differs from that of its cell's centre by at most the cell's radius. So a cell
is split only while that leaves open on which side of the percentile, or of the tolerance, its pixels fall.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate.tasks.segment.outline import LARGEST_TREE, Floats, Outline, OutlineTree, Points, distances_without_tree

Tally = tuple[Floats, NDArray[Any]]
"""Distances, and the number of pixels at each."""

_FIRST_CELLS = 20_000
_POINTS_AT_ONCE = 1_000_000
# NIfTI holds a spacing in 32 bits, so five voxels of 0.8 mm are a little over 4 mm.
_ROUNDING = 1 + 1e-6


def surface_measures(
    one: Outline, other: Outline, spacing: Sequence[float], tolerance: float | None = None
) -> tuple[float, float | None]:
    """The 95th percentile of the distances in both directions together, and the share within the tolerance."""
    sides, total = np.array(spacing, np.float64), one.size + other.size
    limit = -math.inf if tolerance is None else tolerance * _ROUNDING
    rank = (total - 1) * 0.95
    below, above = math.floor(rank), math.ceil(rank)
    settled: list[Tally] = []
    unsettled: list[_Cells] = []
    for source, target in ((one, other), (other, one)):
        if target.size > LARGEST_TREE:
            settled += (_tally(distances_without_tree(points, target, sides)) for points in _batches(source))
        else:
            unsettled.append(_Cells(source, target, sides))
    while unsettled:
        lowest = _at_rank([*settled, *(cells.shifted(-1) for cells in unsettled)], below)
        highest = _at_rank([*settled, *(cells.shifted(1) for cells in unsettled)], above)
        settled += (cells.split([(lowest, highest), (limit, limit)]) for cells in unsettled)
        unsettled = [cells for cells in unsettled if len(cells.counts)]
    hd95 = float(np.quantile([_at_rank(settled, below), _at_rank(settled, above)], rank - below))
    within = sum(int(counts[distances <= limit].sum()) for distances, counts in settled)
    return hd95, None if tolerance is None else within / total


class _Cells:
    """The cells of one outline that are still in doubt, and their centres' distances to the other."""

    def __init__(self, source: Outline, target: Outline, spacing: Floats) -> None:
        self._source, self._tree, self._diagonal = source, OutlineTree(target, spacing), math.hypot(*spacing)
        if source.size <= _FIRST_CELLS:
            self._level, cells = 0, np.concatenate(list(source.points()))
        else:
            self._level = min(at for at, counts in source.pyramid.items() if np.count_nonzero(counts) <= _FIRST_CELLS)
            cells = np.argwhere(source.pyramid[self._level]).astype(np.int32)
        self._measure(cells)

    def shifted(self, radii: int) -> Tally:
        return _tally(self._distances + radii * self._radius, self.counts)

    def split(self, ranges: Sequence[tuple[float, float]]) -> Tally:
        """Splits the cells that may have a distance in any of the ranges. The others are returned, as settled."""
        doubtful = np.zeros(len(self.counts), np.bool_)
        for low, high in ranges if self._level else ():
            doubtful |= (self._distances + self._radius >= low) & (self._distances - self._radius <= high)
        settled = _tally(self._distances[~doubtful], self.counts[~doubtful])
        firsts, self._level = 2 * self._cells[doubtful], max(self._level - 1, 0)
        parts = (firsts + np.array(step, np.int32) for step in itertools.product((0, 1), repeat=firsts.shape[1]))
        self._measure(np.concatenate([cells[self._source.count(cells, self._level) > 0] for cells in parts]))
        return settled

    def _measure(self, cells: Points) -> None:
        self._cells, self.counts = cells, self._source.count(cells, self._level)
        self._distances = self._tree.distances(cells, 2**self._level)
        self._radius = (2**self._level - 1) / 2 * self._diagonal * _ROUNDING


def _batches(outline: Outline) -> Iterator[Points]:
    batch: list[Points] = []
    for points in outline.points():
        if sum(map(len, batch)) >= _POINTS_AT_ONCE:
            yield np.concatenate(batch)
            batch = []
        batch.append(points)
    yield np.concatenate(batch)


def _tally(distances: Floats, counts: NDArray[Any] | None = None) -> Tally:
    distinct = np.unique(distances)
    return distinct, np.bincount(np.searchsorted(distinct, distances), counts)


def _at_rank(tallies: Sequence[Tally], rank: int) -> float:
    distances, counts = (np.concatenate(column) for column in zip(*tallies, strict=True))
    order = np.argsort(distances)
    return float(distances[order[np.searchsorted(np.cumsum(counts[order]), rank, side="right")]])
