"""Run lengths and polygons, held to pycocotools and to masks worked out by hand."""

import numpy as np
import pytest
from pycocotools import mask as coco
from scipy import ndimage

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.outlines import coco_mask, polygon_mask, siim_mask

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def test_siim_runs_are_relative_and_go_down_the_columns():
    assert siim_mask("1 2 4 1", 3, 4).astype(int).tolist() == [[0, 0, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]]
    assert not siim_mask(" -1", 3, 4).any()


@pytest.mark.parametrize("seed", range(8))
def test_compressed_runs_are_read_as_pycocotools_wrote_them(seed):
    mask = ndimage.uniform_filter(np.random.default_rng(seed).random((90, 140)), 1 + 4 * seed) > 0.5
    written = coco.encode(np.asfortranarray(mask, np.uint8))
    assert (coco_mask({"size": [90, 140], "counts": written["counts"].decode()}, 90, 140) == mask).all()


def test_plain_runs_are_read_as_pycocotools_reads_them():
    runs = {"size": [3, 4], "counts": [0, 2, 5, 4, 1]}
    assert (coco_mask(runs, 3, 4) == coco.decode(coco.frPyObjects(runs, 3, 4))).all()


def test_a_polygon_holds_the_pixels_whose_centres_are_inside():
    expected = np.zeros((6, 8), bool)
    expected[1:4, 2:8] = True
    assert (polygon_mask([[[2, 1], [11, 1], [11, 4], [2, 4]]], 6, 8) == expected).all()
    assert not polygon_mask([[20, 20, 30, 20, 30, 30], [1, 1, 2, 1, 3, 1]], 6, 8).any()


@pytest.mark.parametrize("seed", range(8))
def test_polygons_differ_from_pycocotools_only_in_a_few_edge_pixels(seed):
    polygons = np.random.default_rng(seed).uniform(-10, 130, (2, 14)).tolist()
    ours, theirs = coco_mask(polygons, 100, 120), coco.decode(coco.merge(coco.frPyObjects(polygons, 100, 120)))
    assert (ours != theirs).sum() < 0.03 * theirs.sum()


@pytest.mark.parametrize(
    ("decode", "given", "said"),
    [
        (siim_mask, "1 2 3", "pairs of whole numbers"),
        (siim_mask, "", "pairs of whole numbers"),
        (siim_mask, "10 3", "past the end of a 4 by 3 image"),
        (coco_mask, {"size": [4, 3], "counts": [12]}, "have the size"),
        (coco_mask, {"size": [3, 4], "counts": [5, 5]}, "cover 10 pixels"),
        (coco_mask, {"size": [3, 4], "counts": [14, -2]}, "from 0 up"),
        (coco_mask, {"size": [3, 4], "counts": "1 2"}, "character"),
        (coco_mask, {"size": [3, 4], "counts": "1P"}, "cut short"),
        (coco_mask, [[1, 2, 3, 4]], "three or more corners"),
        (coco_mask, [[1, 2, 3, 4, 5, None]], "three or more corners"),
        (coco_mask, "abc", "list of polygons"),
    ],
)
def test_a_faulty_outline_is_refused(decode, given, said):
    with pytest.raises(ImageError, match=said):
        decode(given, 3, 4)
