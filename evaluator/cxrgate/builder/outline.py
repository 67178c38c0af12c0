"""A mask's boundary as closed rings of points, which bend smoothly and measure exactly."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Lengths in the builder are in pixels of a picture this large, whatever size is drawn.
FULL_SIZE = 1024
STEP = 4.0


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def length(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)
    return lengths


@dataclass(frozen=True)
class Outline:
    """Rings of (x, y) vertices about STEP apart, end to end in one array. Holes run the other way round."""

    points: Floats
    ring_start: Indices  # for each vertex, where its ring begins
    ring_size: Indices

    @classmethod
    def trace(cls, mask: Mask) -> Self:
        rings = [_even(ring, FULL_SIZE / max(mask.shape)) for ring in _rings(mask)]
        sizes = np.array([len(ring) for ring in rings])
        return cls(np.concatenate(rings), np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes))

    def moved(self, shift: Floats) -> Self:
        return replace(self, points=self.points + shift)

    def ahead(self, vertices: int) -> Floats:
        """For each vertex, the one that many further round its ring."""
        place = np.arange(len(self.points), dtype=np.intp) - self.ring_start
        return self.points.take(self.ring_start + np.mod(place + vertices, self.ring_size), axis=0)

    def normals(self, reach: int) -> Floats:
        """Unit vectors out of the mask, square to the chord from `reach` vertices behind to as many ahead."""
        chord = self.ahead(reach) - self.ahead(-reach)
        return chord[:, ::-1] * (1, -1) / np.maximum(length(chord), 1e-9)[:, None]

    def ring_of(self, vertex: int) -> slice:
        return slice(self.ring_start[vertex], self.ring_start[vertex] + self.ring_size[vertex])

    @property
    def area(self) -> float:
        return float(cross(self.points, self.ahead(1)).sum() / 2)

    def contains(self, places: Floats) -> Mask:
        start, end = self.points, self.ahead(1)
        start_above, end_above = start[:, 1] <= places[:, 1:], end[:, 1] <= places[:, 1:]
        place, edge = np.nonzero(start_above != end_above)
        direction = np.where(start_above[place, edge], 1, -1)
        passes_right = direction * cross(end[edge] - start[edge], places[place] - start[edge]) > 0
        return np.asarray(np.bincount(place, direction * passes_right, len(places)) > 0)

    def depth_of(self, places: Floats) -> Floats:
        """How far inside the mask each place lies; negative outside."""
        distance = length(places[:, None] - self.points).min(axis=1)
        return np.asarray(np.where(self.contains(places), distance, -distance))

    def fill(self, shape: tuple[int, ...]) -> Mask:
        """The pixels whose centres the rings wind round, so that a boundary pushed through another cuts cleanly."""
        scale = max(shape) / FULL_SIZE
        start, end = self.points * scale - 0.5, self.ahead(1) * scale - 0.5
        first = np.ceil(np.minimum(start[:, 1], end[:, 1])).clip(0, shape[0]).astype(int)
        counts = np.ceil(np.maximum(start[:, 1], end[:, 1])).clip(0, shape[0]).astype(int) - first
        edge = np.repeat(np.arange(len(start)), counts)
        row = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
        run, rise = (end - start)[edge].T
        column = np.ceil(start[edge, 0] + (row - start[edge, 1]) * run / rise).clip(0, shape[1]).astype(int)
        crossings = np.zeros((shape[0], shape[1] + 1), np.int16)
        np.add.at(crossings, (row, column), np.where(rise < 0, 1, -1))
        return crossings.cumsum(axis=1, dtype=np.int16)[:, :-1] > 0


def corners(ring: Floats) -> Indices:
    """The vertices of a polygon that follows the ring within a pixel or so (Douglas and Peucker)."""
    first = int(length(ring - ring.mean(axis=0)).argmax())
    closed = np.roll(np.vstack([ring, ring]), -first, axis=0)[: len(ring) + 1]
    opposite = int(length(closed - closed[0]).argmax())
    found, spans = [0, opposite], [(0, opposite), (opposite, len(ring))]
    while spans:
        start, end = spans.pop()
        chord = closed[end] - closed[start]
        astray = np.abs(cross(chord, closed[start : end + 1] - closed[start]))
        if astray.max() > 1.2 * length(chord):
            found.append(start + int(astray.argmax()))
            spans += [(start, found[-1]), (found[-1], end)]
    return np.sort((np.array(found) + first) % len(ring))


def _rings(mask: Mask) -> list[Floats]:
    """Walk the cracks between pixels, clockwise round the foreground."""
    padded = np.pad(mask, 1)
    exits: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for neighbour, (x0, y0), (x1, y1) in (
        (padded[:-2, 1:-1], (0, 0), (1, 0)),
        (padded[1:-1, 2:], (1, 0), (1, 1)),
        (padded[2:, 1:-1], (1, 1), (0, 1)),
        (padded[1:-1, :-2], (0, 1), (0, 0)),
    ):
        for pixel in np.flatnonzero(mask & ~neighbour).tolist():
            y, x = divmod(pixel, mask.shape[1])
            exits.setdefault((x + x0, y + y0), []).append((x + x1, y + y1))
    rings = []
    for corner in list(exits):
        ring = []
        while exits[corner]:
            corner = exits[corner].pop()
            ring.append(corner)
        if ring:
            rings.append(np.array(ring, float))
    return rings


def _even(ring: Floats, scale: float) -> Floats:
    """The ring without its pixel staircase, resampled at equal steps."""
    smooth = ndimage.gaussian_filter1d(ring, min(1.5, len(ring) / 24), axis=0, mode="wrap") * scale
    closed = np.vstack([smooth, smooth[:1]])
    travelled = np.concatenate([[0], length(np.diff(closed, axis=0)).cumsum()])
    stops = np.linspace(0, travelled[-1], max(12, round(travelled[-1] / STEP)), endpoint=False)
    return np.column_stack([np.interp(stops, travelled, closed[:, axis]) for axis in (0, 1)])
