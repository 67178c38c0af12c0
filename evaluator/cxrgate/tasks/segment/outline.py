"""A region's outline, kept as bits, and the exact distance from any point to it."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

Region = NDArray[np.bool_]
Floats = NDArray[np.float64]
Points = NDArray[np.int32]
Counts = NDArray[np.unsignedinteger[Any]]

LARGEST_TREE = 2_000_000
"""An outline with more pixels, as noise has, would need too much memory as a k-d tree."""
_PIXELS_A_SLAB = 2**20
_QUERIES_AT_ONCE = 2**18
_PROBES_A_POINT = 40


class Outline:
    """The pixels or voxels that have a side on the background or on the edge of the array."""

    def __init__(self, region: Region) -> None:
        self.shape = region.shape
        self._step = 2 * max(1, _PIXELS_A_SLAB // math.prod(self.shape[1:]) // 2)
        starts = range(0, len(region), self._step)
        self._bits = np.concatenate([np.packbits(_outline(region, at, at + self._step), axis=-1) for at in starts])
        self.size = int(np.bitwise_count(self._bits).sum())

    def points(self) -> Iterator[Points]:
        for start in range(0, self.shape[0], self._step):
            slab = self.part(slice(start, start + self._step))
            points = np.stack(np.unravel_index(np.flatnonzero(slab), slab.shape), axis=1).astype(np.int32)
            points[:, 0] += start
            yield points

    def part(self, rows: int | slice) -> Region:
        return np.unpackbits(self._bits[rows], axis=-1, count=self.shape[-1]).view(np.bool_)

    def count(self, cells: Points, level: int) -> Counts:
        """How many of its pixels lie in each cell of a grid whose cells are 2**level pixels a side."""
        shape = self.pyramid[level].shape if level else self.shape
        inside = np.logical_and.reduce([(at >= 0) & (at < size) for at, size in zip(cells.T, shape, strict=True)])
        *rows, columns = cells[inside].T
        found = np.zeros(len(cells), np.uint32)
        if level:
            found[inside] = self.pyramid[level][*rows, columns]
        else:
            found[inside] = self._bits[*rows, columns >> 3] >> (7 - (columns & 7)) & 1
        return found

    @cached_property
    def pyramid(self) -> dict[int, Counts]:
        """The counts of every cell, for each level from 1 up."""
        slabs = (self.part(slice(at, at + self._step)) for at in range(0, self.shape[0], self._step))
        levels = {1: np.concatenate([_halved(slab.view(np.uint8)) for slab in slabs])}
        while (top := levels[len(levels)]).size > 1:
            levels[len(levels) + 1] = _halved(top if len(levels) < 2 else top.astype(np.uint32))
        return levels


def _outline(region: Region, start: int, stop: int) -> Region:
    margins = [(int(start == 0), int(stop >= len(region))), *[(1, 1)] * (region.ndim - 1)]
    padded = np.pad(region[max(start - 1, 0) : stop + 1], margins)
    core = [slice(1, -1)] * region.ndim
    inner = padded[*core].copy()
    for axis in range(region.ndim):
        for shifted in (slice(None, -2), slice(2, None)):
            inner &= padded[*core[:axis], shifted, *core[axis + 1 :]]
    outline: Region = padded[*core] ^ inner
    return outline


def _halved(counts: Counts) -> Counts:
    counts = np.pad(counts, [(0, size % 2) for size in counts.shape])
    for axis in range(counts.ndim):
        before = [slice(None)] * axis
        counts = counts[*before, ::2] + counts[*before, 1::2]
    return counts


class OutlineTree:
    """Distances to an outline of up to LARGEST_TREE pixels."""

    def __init__(self, outline: Outline, spacing: Floats) -> None:
        self._spacing = spacing
        points = np.concatenate(list(outline.points())) * spacing
        self._tree = KDTree(points, leafsize=32, balanced_tree=False)

    def distances(self, places: NDArray[Any], scale: int = 1) -> Floats:
        """From the centres of cells that are `scale` pixels a side."""
        found = np.empty(len(places))
        for start in range(0, len(places), _QUERIES_AT_ONCE):
            some = slice(start, start + _QUERIES_AT_ONCE)
            found[some] = self._tree.query((places[some] * scale + (scale - 1) / 2) * self._spacing)[0]
        return found


def distances_without_tree(points: Points, outline: Outline, spacing: Floats) -> Floats:
    """Most points are close to so large an outline, so each looks at its neighbours, the nearest first."""
    reach = min(10 * math.prod(spacing) ** (1 / len(spacing)), 20 * spacing.min())
    radii = (reach // spacing).astype(np.int32)
    offsets = np.argwhere(np.ones(2 * radii + 1)).astype(np.int32) - radii
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    found, left, probes = np.empty(len(points)), np.arange(len(points)), 0
    for at in np.argsort(lengths)[: np.count_nonzero(lengths < reach)]:
        if not len(left) or probes > _PROBES_A_POINT * len(points):
            break
        probes += len(left)
        hit = outline.count(points[left] + offsets[at], 0) > 0
        found[left[hit]] = lengths[at]
        left = left[~hit]
    if len(left):
        found[left] = _distances_by_slice(points[left], outline, spacing)
    return found


def _distances_by_slice(points: Points, outline: Outline, spacing: Floats) -> Floats:
    """The least, over the slices, of the distance to a slice's nearest pixel."""
    squares, heights = np.full(len(points), np.inf), points[:, 0] * spacing[0]
    # Slices far apart come first, so that the later ones can improve on few points.
    for index in sorted(range(outline.shape[0]), key=lambda index: index % 16):
        if not (plane := outline.part(index)).any():
            continue
        gaps = (heights - index * spacing[0]) ** 2
        if len(near := np.flatnonzero(gaps < squares)):
            nearest = ndimage.distance_transform_edt(~plane, spacing[1:], return_distances=False, return_indices=True)
            places = points[near, 1:].T
            within = (((nearest[:, *places] - places) * spacing[1:, None]) ** 2).sum(axis=0)
            squares[near] = np.minimum(squares[near], gaps[near] + within)
    distances: Floats = np.sqrt(squares)
    return distances
