import numpy as np
import pytest

from cxrgate.stats.tolerance import fewest_patients, threshold_for


@pytest.mark.parametrize("metric", ["sensitivity", "specificity"])
@pytest.mark.parametrize(("patients", "images"), [(30, 1), (100, 1), (62, 4)])
def test_a_confident_threshold_reaches_its_target_in_95_percent_of_samples(metric, patients, images):
    numbers = np.repeat(np.arange(patients), images)
    samples = np.random.default_rng(0).random((1000, patients))[:, numbers]

    def reaching(confidence):
        chosen = np.array([threshold_for(metric, 0.9, scores, numbers, confidence) for scores in samples])
        return ((1 - chosen if metric == "sensitivity" else chosen) >= 0.9).mean()

    assert 0.94 <= reaching(0.95) <= 0.99
    assert reaching(None) < 0.6


def test_ninety_percent_takes_29_patients_and_no_threshold_clears_a_score_of_1():
    scores = np.linspace(0.1, 1, 29)
    assert fewest_patients(0.9, 0.95) == 29
    assert threshold_for("sensitivity", 0.9, scores, np.arange(29), 0.95) == 0.1
    assert threshold_for("sensitivity", 0.9, scores[1:], np.arange(28), 0.95) is None
    assert threshold_for("specificity", 1, scores, np.arange(29)) is None
