"""How often the intervals of the metrics that take a parameter lie wholly above or below the truth.

`python tests/support/stated_coverage.py TRIALS` prints the table in docs/operating-metrics.md.
"""

import sys

import numpy as np
from scipy.special import expit, logit

from cxrgate.stats.cases import MetricKey
from cxrgate.stats.classification import ClassScores
from cxrgate.stats.methods import choosing
from cxrgate.stats.on_demand import change, estimate

KEYS = [
    MetricKey("sensitivity_at_specificity", "A", "specificity", "0.95"),
    MetricKey("specificity_at_sensitivity", "A", "sensitivity", "0.95"),
    MetricKey("partial_auroc", "A", "specificity", "0.9"),
    MetricKey("normals_cleared", "A", "miss_rate", "0.02"),
    MetricKey("net_benefit", "A", "risk", "0.1"),
    MetricKey("calibration_slope", "A"),
    MetricKey("calibration_intercept", "A"),
]
# Patients, prevalence, images a patient, separation, and the share of positives that the model cannot see.
SCENARIOS = [
    (150, 0.1, 1, 2.0, 0.0),
    (150, 0.1, 1, 3.0, 0.15),
    (60, 0.5, 1, 2.0, 0.0),
    (120, 0.25, 3, 1.5, 0.0),
    (600, 0.4, 1, 2.5, 0.03),
]


def draw(generator, patients, prevalence, images, separation, blind):
    """A model, and a second that also misses a tenth of the positives and is overconfident."""
    numbers = np.repeat(np.arange(patients), images)
    positive = (generator.random(patients) < prevalence)[numbers]
    noise = 0.8 * generator.normal(size=patients)[numbers] + 0.6 * generator.normal(size=len(numbers))
    chance, models = generator.random(patients)[numbers], []
    for missed, stretch in (blind, 1.0), (blind + 0.1, 1.2):
        signal = noise + separation * (positive & (chance >= missed))
        risks = expit(stretch * separation * (signal - separation / 2) + logit(prevalence))
        models.append(ClassScores(positive, risks, 0.1))
    return models, numbers


def estimates(key, models, patients):
    first, second = (estimate(key, scores, patients) for scores in models)
    return first, first and second and change(key.metric, first, second)


def error_rates(key, scenario, trials):
    """For the metric and its paired difference, the shares of intervals above the truth and below it."""
    generator = np.random.default_rng(1)
    with choosing(None, 1):
        truths = [each.value for each in estimates(key, *draw(generator, 100_000, *scenario[1:]))]
    errors = np.zeros((2, 2))
    for _ in range(trials):
        for row, found in enumerate(estimates(key, *draw(generator, *scenario))):
            if found:
                _, low, high = found.interval()
                errors[row] += low > truths[row], high < truths[row]
    return errors / trials


if __name__ == "__main__":
    print("| metric | too high | too low | difference too high | difference too low |\n" + "| --- " * 5 + "|")
    for each in KEYS:
        rates = np.array([error_rates(each, scenario, int(sys.argv[1])).ravel() for scenario in SCENARIOS])
        print(f"| `{each.metric}` |", *(f"{rate:.1%} |" for rate in rates.max(axis=0)), flush=True)
        print(rates.round(3).tolist(), file=sys.stderr)
