"""Simulated studies whose true metrics are known from a very large one."""

import numpy as np
import pytest

from cxrgate.tasks.detect.estimates import ClassMarks, estimates

METRICS = ("cpm", "ap50", "sensitivity_at_0.125", "sensitivity", "false_per_image", "pointing_game", "on_lesion")


def simulate(generator, patients, skill, false_rate, scored=True):
    """A patient's images share how many lesions they hold, how hard those are, and how many false marks they draw."""
    patient = np.repeat(np.arange(patients), generator.geometric(0.6, patients))
    lesions = (generator.geometric(0.6, patients) * (generator.random(patients) < 0.5))[patient]
    of_lesion = np.repeat(np.arange(len(patient)), lesions)
    merit = skill + generator.normal(size=patients)[patient[of_lesion]] + generator.normal(size=len(of_lesion)) / 2
    of_false = np.repeat(np.arange(len(patient)), generator.poisson(generator.gamma(1, false_rate, patients)[patient]))
    rows = np.concatenate([of_lesion[merit > -1], of_false])
    levels = 1 / (1 + np.exp(-np.concatenate([merit[merit > -1], generator.normal(size=len(of_false))])))
    levels, found = levels if scored else np.ones(len(rows)), np.arange(len(rows)) < len(rows) - len(of_false)
    highest = np.zeros(len(patient))
    np.maximum.at(highest, rows, levels)
    top = levels == highest[rows]
    with np.errstate(invalid="ignore"):
        pointing = np.divide(*(np.bincount(rows[which], minlength=len(patient)) for which in (top & found, top)))
    marks = {"row": rows, "level": levels, "found50": found} | dict.fromkeys(
        ("lesion", "lesion_size", "size50"), found * 1
    )
    counts = np.transpose([lesions, lesions, 0 * lesions, 0 * lesions])
    every = np.ones(len(patient), bool)
    return ClassMarks("A", None, 0.5, scored, (lesions > 0) * 1, every, counts, highest, pointing, marks), patient


def measured(column, patient):
    return estimates([(column, 0, METRICS)], np.arange(len(patient)), patient)[0]


def misses(trials, patients, *model, population=20_000):
    """For each metric, the share of studies whose interval lies above the truth, and below it."""
    generator = np.random.default_rng(0)
    truth = {name: each.value for name, each in measured(*simulate(generator, population, *model)).items()}
    counts = {name: np.zeros(2) for name in truth}
    for _ in range(trials):
        for name, estimate in measured(*simulate(generator, patients, *model)).items():
            _, low, high = estimate.interval()
            counts[name] += low > truth[name], high < truth[name]
    return {name: both / trials for name, both in counts.items()}


@pytest.mark.parametrize("model", [(1, 1), (3, 0.15)], ids=["middling", "nearly perfect"])
def test_small_studies_seldom_miss_the_truth(model):
    for name, both in misses(100, 24, *model, population=3000).items():
        assert both.max() <= 0.07, name
