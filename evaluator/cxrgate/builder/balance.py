"""Keeps the answers from following position or shape, so that only the radiograph gives them away."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.stats import rankdata

from cxrgate.builder.edits import OPTIONS, Flaw, Revision
from cxrgate.builder.outline import Floats, Outline, cross, length

T = TypeVar("T")


class Dealer:
    """Deals from named decks without replacement, so that every card comes up equally often."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._decks: dict[Hashable, list[int]] = {}

    def shuffled(self, cards: Sequence[T]) -> list[T]:
        return [cards[index] for index in self.rng.permutation(len(cards))]

    def deal(self, deck: Hashable, cards: Sequence[T]) -> T:
        if not self._decks.get(deck):
            self._decks[deck] = self.shuffled(range(len(cards)))
        return cards[self._decks[deck].pop()]

    def place(self, deck: Hashable, right: T, wrong: Sequence[T]) -> tuple[list[T], int]:
        """The options in a random order, and the right one's number."""
        options = self.shuffled(wrong)
        position = self.deal(deck, range(len(options) + 1))
        options.insert(position, right)
        return options, position + 1


class FlawChooser:
    """Picks, of a case's candidate flaws, the one that brings blind guessers nearest to chance over the benchmark.

    Denting a natural outline tends to roughen it, so a flaw drawn at random leaves the true mask the smoothest.
    This is minimisation, as clinical trials use it to balance their arms.
    """

    def __init__(self) -> None:
        self._leads: dict[bool, Floats] = {}

    def choose(self, truth: Outline, candidates: Sequence[Flaw]) -> Flaw:
        true_shape = _shape(truth)
        revisable = candidates[0].revision is not None
        totals = np.array([_leads(true_shape, flaw) for flaw in candidates]) + self._leads.get(revisable, 0)
        best = int((totals**2).sum(axis=1).argmin())
        self._leads[revisable] = totals[best]
        return candidates[best]


def _leads(true_shape: Floats, flaw: Flaw) -> Floats:
    """How far above chance each guesser comes on this one flaw."""
    change = np.log(_shape(flaw.outline) / true_shape)
    leads = [np.sign(change) / 4, change]
    if flaw.revision:
        leads += [_option_leads(true_shape, flaw.outline, flaw.revision), _point_leads(flaw.outline, flaw.revision)]
    return np.concatenate(leads)


def _shape(outline: Outline) -> Floats:
    """Straightness, size, edge length, compactness, convexity, squareness, and bending at two scales."""
    area = max(outline.area, 1)
    edges = outline.ahead(1) - outline.ahead(-1)
    perimeter = length(edges).sum() / 2
    hull = ConvexHull(outline.points, qhull_options="QJ").volume
    # Masks drawn as polygons run in a few directions, and any bend adds more.
    heading = np.arctan2(edges[:, 1], edges[:, 0])
    shares = np.bincount((np.degrees(heading) % 360).astype(int) // 2, length(edges) / perimeter, 181)
    straightness = (ndimage.uniform_filter1d(shares, 5, mode="wrap") ** 2).sum()
    bending = []
    for reach in (3, 10):
        before, after = outline.points - outline.ahead(-reach), outline.ahead(reach) - outline.points
        bending.append(np.abs(np.arctan2(cross(before, after), (before * after).sum(axis=1))).sum())
    box = np.ptp(outline.points, axis=0).prod()
    return np.array([straightness, area, perimeter, perimeter / np.sqrt(area), hull / area, box / area, *bending])


def _option_leads(true_shape: Floats, flawed: Outline, revision: Revision) -> Floats:
    normals = flawed.normals(1)
    swept = np.array([((option.points - flawed.points) * normals).sum(axis=1) for option in revision.options])
    measures = np.column_stack(
        [
            [true_shape, *map(_shape, revision.options[1:])],
            np.abs(swept).sum(axis=1),
            np.abs(swept[:, None] - swept).sum(axis=(1, 2)),
        ]
    )
    rank = (measures[1:] < measures[0]).sum(axis=0)
    # Guessers go for an extreme more than for the second or third, and straightness is the hardest cue to hide.
    leads: Floats = (np.eye(OPTIONS)[rank] - 1 / OPTIONS) * (1.5, 0.7, 0.7, 1.5)
    leads[0] *= 2
    return leads.ravel()


def _point_leads(flawed: Outline, revision: Revision) -> Floats:
    points = revision.points
    true = np.isin(np.arange(len(points)), list(revision.expand | revision.contract))
    depth = flawed.depth_of(points)
    around = np.exp(2j * np.pi * np.arange(16) / 16) * 70
    probes = points[:, None] + np.column_stack([around.real, around.imag])
    cues = np.column_stack(
        [
            np.arange(len(points)),
            np.abs(depth),
            length(points - flawed.points.mean(axis=0)),
            np.sort(length(points[:, None] - points))[:, 1],
            flawed.contains(probes.reshape(-1, 2)).reshape(len(points), -1).mean(axis=1),
        ]
    )
    leads = [np.array([(true - true.mean()) @ (depth > 0)])]
    for side in (depth > 0, depth < 0):
        ranks = rankdata(cues[side], axis=0) / max(side.sum(), 1)
        leads.append((true[side] - true[side].sum() / max(side.sum(), 1)) @ ranks)
    return np.concatenate(leads)
