"""The measures equal independent implementations, and follow the stated rules for empty masks."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score, jaccard_score

from cxrgate.tasks.segment.measures import measure, resample


def blob(seed, shape=(48, 61)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), seed % 5)
    return field > np.quantile(field, 0.7)


def brute_force_hd95(first, second):
    distances = cdist(*(np.argwhere(mask ^ ndimage.binary_erosion(mask)) for mask in (first, second)))
    return np.percentile([*distances.min(axis=0), *distances.min(axis=1)], 95)


@pytest.mark.parametrize("seed", range(12))
def test_equals_independent_implementations(seed):
    truth, predicted = blob(seed), blob(seed * 7 + 100)
    found = measure(truth, predicted)
    assert found.dice == pytest.approx(f1_score(truth.ravel(), predicted.ravel()), abs=1e-12)
    assert found.iou == pytest.approx(jaccard_score(truth.ravel(), predicted.ravel()), abs=1e-12)
    assert found.hd95 == pytest.approx(brute_force_hd95(truth, predicted), abs=1e-12)


def test_two_empty_masks_agree():
    found = measure(np.zeros((3, 4), bool), np.zeros((3, 4), bool))
    assert (found.dice, found.iou, found.hd95) == (1, 1, 0)


def test_predicting_nothing_is_worse_than_the_farthest_pixel():
    truth, nothing = np.zeros((2, 30, 40), bool)
    truth[0, 0] = True
    farthest = measure(truth, truth[::-1, ::-1])
    for found in (measure(truth, nothing), measure(nothing, truth)):
        assert (found.dice, found.iou, found.hd95) == (0, 0, 50)
        assert found.hd95 > farthest.hd95


def test_resampling_keeps_labels_and_does_not_shift_them():
    labels = np.arange(6).reshape(2, 3) * 50
    enlarged = np.kron(labels, np.ones((3, 4), int))
    assert (resample(labels, (6, 12)) == enlarged).all()
    assert (resample(enlarged, (2, 3)) == labels).all()
    assert resample(np.array([[1, 2, 3]]), (1, 1)).tolist() == [[2]]
