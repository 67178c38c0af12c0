import numpy as np
import pytest
from scipy import ndimage

from cxrgate.builder.outline import Outline, corners
from support.built import box


def blobs(seed, shape):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 9) > 0.01


@pytest.mark.parametrize(("seed", "shape"), [(0, (256, 256)), (1, (200, 300)), (2, (1024, 700))])
def test_a_traced_mask_fills_back_but_for_its_edge_pixels(seed, shape):
    mask = blobs(seed, shape)
    changed = Outline.trace(mask).fill(shape) ^ mask
    edge = ndimage.binary_dilation(mask, np.ones((3, 3))) & ~ndimage.binary_erosion(mask, np.ones((3, 3)))
    assert not (changed & ~edge).any()
    assert changed.sum() < 0.02 * mask.sum()


def test_a_hole_is_outside_and_lengths_are_in_pixels_of_1024():
    ring = Outline.trace(box(50, 200, 50, 200) & ~box(100, 150, 100, 150))
    assert ring.area == pytest.approx(16 * (150**2 - 50**2), rel=0.005)
    places = np.array([[100.0, 500], [280, 500], [500, 500]])
    assert ring.depth_of(places) == pytest.approx([-100, 80, -100], abs=1)


def test_normals_point_out_of_the_mask():
    ring = Outline.trace(box(50, 200, 50, 200) & ~box(100, 150, 100, 150))
    assert not ring.contains(ring.points + 8 * ring.normals(2)).any()


def test_a_rectangle_has_corners_only_at_its_corners():
    points = Outline.trace(box(100, 500, 200, 900, size=1024)).points
    true = np.array([[200, 100], [900, 100], [900, 500], [200, 500]])
    distances = np.linalg.norm(points[corners(points)][:, None] - true, axis=2)
    assert distances.min(axis=0).max() < 5
    assert distances.min(axis=1).max() < 10
