"""Distances in millimetres equal a brute-force search, by every route that a large outline can take."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from cxrgate.tasks.segment import distances, outline
from cxrgate.tasks.segment.measures import Extent, measure
from support.volumes import blob


def brute_force(first, second, spacing):
    apart = cdist(*(np.argwhere(mask ^ ndimage.binary_erosion(mask)) * spacing for mask in (first, second)))
    return np.concatenate([apart.min(axis=0), apart.min(axis=1)])


@pytest.mark.parametrize("largest_tree", [10**6, 0], ids=["cells", "no tree"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("shape", "spacing"), [((61, 90), (0.14, 0.3)), ((13, 22, 27), (2.5, 0.7, 0.9))])
def test_equals_brute_force(shape, spacing, seed, largest_tree, monkeypatch):
    monkeypatch.setattr(distances, "LARGEST_TREE", largest_tree)
    monkeypatch.setattr(distances, "_FIRST_CELLS", 10)
    monkeypatch.setattr(distances, "_POINTS_AT_ONCE", 500)
    monkeypatch.setattr(outline, "_PIXELS_A_SLAB", 2000)
    truth, predicted = blob(seed, shape), blob(seed + 50, shape, smoothing=seed)
    if seed % 2:
        truth[..., 9:] = predicted[: shape[0] // 2] = False
    found = measure(truth, predicted, Extent(shape, spacing), tolerance=1.45)
    expected = brute_force(truth, predicted, spacing)
    assert found.hd95_mm == pytest.approx(np.percentile(expected, 95), abs=1e-9)
    assert found.surface_dice == np.mean(expected <= 1.45)
    assert found.hd95 == np.percentile(brute_force(truth, predicted, 1), 95)


def test_a_distance_of_exactly_the_tolerance_is_within_it():
    truth, predicted = np.zeros((2, 9, 9), bool)
    truth[1, 1] = predicted[6, 1] = True
    for spacing in [(float(np.float32(0.8)),) * 2, (float(np.float32(0.8)), 3)]:
        assert measure(truth, predicted, Extent((9, 9), spacing), tolerance=4).surface_dice == 1
        assert measure(truth, predicted, Extent((9, 9), spacing), tolerance=3.99).surface_dice == 0


def test_empty_masks():
    something, nothing, extent = np.eye(10, dtype=bool), np.zeros((10, 10), bool), Extent((10, 10), (3, 4))
    for truth, predicted, expected in [
        (something, nothing, (50, 0)),
        (nothing, something, (50, 0)),
        (nothing, nothing, (0, 1)),
    ]:
        found = measure(truth, predicted, extent, tolerance=1)
        assert (found.hd95_mm, found.surface_dice) == expected
