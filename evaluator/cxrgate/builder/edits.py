"""Local growth and shrinkage of an outline, and the flawed masks, points and wrong revisions made of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cxrgate.builder.outline import STEP, Floats, Indices, Outline, corners, length

MOST_POINTS = 8
MOST_FLAWS = 3
POINT_SPACING = 100
POINT_RADIUS = 15
# A point's centre keeps this far from the true and the flawed edge, so that its side is plain.
CLEARANCE = 12
OPTIONS = 4
_SHALLOWEST, _DEEPEST = 36, 60
_SITES = 240


@dataclass(frozen=True)
class Edit:
    """A stretch of one ring pushed out or in: by `push` at `vertex`, and elsewhere by each vertex's weight."""

    vertex: int
    ring: slice
    weights: NDArray[np.float32]
    push: Floats
    grows: bool
    point: Floats  # in the middle of the area that changes

    def weight_at(self, vertex: int) -> float:
        return float(self.weights[vertex - self.ring.start]) if self.ring.start <= vertex < self.ring.stop else 0


@dataclass(frozen=True)
class Revision:
    """Points on a flawed mask, and the masks that acting on some of them gives. The first is the true mask."""

    points: Floats
    expand: frozenset[int]
    contract: frozenset[int]
    options: tuple[Outline, ...]


@dataclass(frozen=True)
class Flaw:
    outline: Outline
    revision: Revision | None


class Editor:
    """Draws flaws for one true outline."""

    def __init__(self, truth: Outline, frame: Floats, rng: np.random.Generator) -> None:
        self.truth = truth
        self._rng = rng
        self._edits = _possible_edits(truth, frame, rng)
        self._grows = np.array([edit.grows for edit in self._edits], bool)

    @property
    def can_deform(self) -> bool:
        # Were growth the only flaw that fits, the thinner mask would always be the true one.
        return bool(min(self._grows.sum(), (~self._grows).sum()) >= 8)

    def plain_flaws(self, count: int) -> list[Flaw]:
        """Flawed masks with no points, for a lesion that has no room for them."""
        chosen = self._rng.permutation(len(self._edits))[:count]
        return [Flaw(self._edited([self._edits[index]]), None) for index in chosen]

    def revisable_flaws(self, tries: int) -> list[Flaw]:
        sites = [self._sites() for _ in range(tries)]
        return [flaw for edits in sites if len(edits) >= 3 and (flaw := self._revisable(edits))]

    def _edited(self, edits: Iterable[Edit]) -> Outline:
        shift = np.zeros_like(self.truth.points)
        for edit in edits:
            shift[edit.ring] += edit.weights[:, None] * edit.push
        return self.truth.moved(shift)

    @cached_property
    def _compatible(self) -> NDArray[np.bool_]:
        """Which pairs of edits keep out of each other's way."""
        points = np.array([edit.point for edit in self._edits])
        pull = np.array([[edit.weight_at(other.vertex) for other in self._edits] for edit in self._edits])
        apart = length(points[:, None] - points) >= POINT_SPACING + 2  # rounding to pixels may cost 2
        compatible: NDArray[np.bool_] = apart & (np.maximum(pull, pull.T) < 0.2)
        return compatible

    def _sites(self) -> list[Edit]:
        """As many edits as fit, each growth or shrinkage by a coin's toss."""
        free = np.ones(len(self._edits), bool)
        chosen: list[Edit] = []
        while len(chosen) < MOST_POINTS:
            fitting = np.flatnonzero(free & (self._grows == (self._rng.random() < 0.5)))
            if not len(fitting):
                break
            index = fitting[self._rng.integers(len(fitting))]
            chosen.append(self._edits[index])
            free &= self._compatible[index]
        return [chosen[index] for index in self._rng.permutation(len(chosen))]

    def _revisable(self, edits: list[Edit]) -> Flaw | None:
        """Four sets of points are drawn alike and the first becomes the flaws, so no option is special by design."""
        sets: list[frozenset[int]] = []
        while len(sets) < OPTIONS:
            size = int(self._rng.integers(1, min(MOST_FLAWS, len(edits) - 1) + 1))
            choices = list(combinations(range(len(edits)), size))
            if (drawn := frozenset(choices[self._rng.integers(len(choices))])) not in sets:
                sets.append(drawn)
        flaws = sets[0]
        points = np.array([edit.point for edit in edits])
        shapes: list[Outline] = []
        # Acting on a flaw's point undoes its edit; acting on a decoy makes one.
        for applied in [flaws, *(flaws ^ acted_on for acted_on in sets)]:
            shape = self._edited(edits[index] for index in sorted(applied))
            sides = [1 if edit.grows == (index in applied) else -1 for index, edit in enumerate(edits)]
            if (shape.depth_of(points) * sides).min() < (0 if shapes else CLEARANCE):
                return None
            shapes.append(shape)
        grown = frozenset(index for index in flaws if edits[index].grows)
        return Flaw(shapes[0], Revision(points, expand=flaws - grown, contract=grown, options=tuple(shapes[1:])))


def _possible_edits(truth: Outline, frame: Floats, rng: np.random.Generator) -> list[Edit]:
    usual_depth = np.clip(0.25 * np.sqrt(max(truth.area, 0)), _SHALLOWEST, _DEEPEST)
    vertices = rng.integers(len(truth.points), size=_SITES)
    grows = np.arange(_SITES) % 2 == 0
    depths = usual_depth * rng.uniform(1, 1.25, _SITES)
    reaches = np.minimum(depths * rng.uniform(1.8, 4, _SITES), truth.ring_size[vertices] * STEP / 3.5)
    outward = np.where(grows, 1, -1)
    starts, pushes = truth.points[vertices], truth.normals(6)[vertices] * (outward * depths)[:, None]
    fits = reaches >= 1.4 * depths
    # Neither a sliver of mask nor a sliver of gap may be left beyond the pushed edge.
    for share, room in ((0.5, CLEARANCE + 2), (1, CLEARANCE + 2), (1.3, 0)):
        fits &= -outward * truth.depth_of(starts + share * pushes) >= room
    fits &= ((starts + pushes >= POINT_RADIUS) & (starts + pushes <= frame - POINT_RADIUS)).all(axis=1)
    normals = truth.normals(1)
    corners_of: dict[int, Indices] = {}
    edits = []
    for at in np.flatnonzero(fits):
        ring = truth.ring_of(vertices[at])
        place, size = vertices[at] - ring.start, ring.stop - ring.start
        apart = np.abs(np.arange(size) - place)
        weights = (1 + np.cos(np.pi * np.minimum(np.minimum(apart, size - apart) * STEP / reaches[at], 1))) / 2
        # Many masks are drawn as polygons, where a curve is a giveaway. So most edits keep straight edges straight.
        if rng.random() < 0.8:
            if ring.start not in corners_of:
                corners_of[ring.start] = corners(truth.points[ring])
            knots = corners_of[ring.start]
            weights = np.interp(np.arange(size), knots, weights[knots], period=size)
            weights = ndimage.gaussian_filter1d(weights, 1, mode="wrap")
        swept = weights * (normals[ring] @ pushes[at]) * outward[at]
        # Round a sharp tip, one push would grow one side and shrink the other.
        if weights[place] >= 0.75 and -swept[swept < 0].sum() < 0.05 * swept.sum():
            weights = np.minimum(weights / weights[place], 1.3).astype(np.float32)
            edits.append(Edit(int(vertices[at]), ring, weights, pushes[at], grows[at], starts[at] + pushes[at] / 2))
    return edits
