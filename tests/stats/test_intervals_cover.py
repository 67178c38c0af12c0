"""Simulation: a 95% interval must hold the truth about that often. The bars allow for the few trials."""

import numpy as np
import pytest

from cxrgate.stats.estimate import gap
from cxrgate.stats.means import Sample, mean_interval
from cxrgate.stats.proportions import wilson
from support.simulation import POPULATIONS


@pytest.mark.parametrize(
    "title",
    [
        "10 of 300, AUROC 0.98",
        "10 of 300, AUROC 0.98 but a fifth invisible",
        "10 of 100 patients, 4 images each, AUROC 0.90",
    ],
)
def test_intervals_cover_with_ten_positives(title):
    coverage = POPULATIONS[title].coverage(trials=120, replicates=200)
    assert len(coverage) == 9
    assert min(coverage.values()) >= 0.9, coverage


def test_a_mean_over_rare_classes_covers_despite_the_bias_of_ap_and_ece():
    coverage = POPULATIONS["mean of 12 classes, each 10 of 500, AUROC 0.85"].coverage(trials=30, replicates=200)
    assert min(coverage.values()) >= 0.9, coverage


def test_a_mean_with_rare_catastrophes_is_covered():
    generator = np.random.default_rng(0)
    held = []
    for _ in range(200):
        dice = np.where(generator.random(20) < 0.08, 0.0, generator.uniform(0.9, 0.98, 20))
        interval = mean_interval(Sample(dice, np.arange(20)), replicates=200)
        held.append(interval.low <= 0.92 * 0.94 <= interval.high)
    assert np.mean(held) >= 0.93


def test_many_equal_sites_seldom_show_a_gap():
    generator = np.random.default_rng(0)
    gaps = [gap([wilson(generator.random(80) < 0.7, np.arange(80)) for _ in range(8)]) for _ in range(200)]
    assert np.mean([each.low > 0 for each in gaps]) <= 0.07
