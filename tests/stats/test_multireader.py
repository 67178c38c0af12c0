import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import cohen_kappa_score, roc_curve

from cxrgate.stats.agreement import kappa
from cxrgate.stats.methods import choosing
from cxrgate.stats.multireader import sensitivity_over_readers
from support.readers import study


def true_difference(model, matched, skill=2.0, spread=0.3, cut=1.3):
    rng = np.random.default_rng(0)
    skills, cuts = skill + spread * rng.normal(size=400_000), cut + 0.25 * rng.normal(size=400_000)
    return float((norm.cdf(model - (cuts if matched else cut)) - norm.cdf(skills - cuts)).mean())


@pytest.mark.parametrize(
    ("design", "matched"),
    [
        ({"positives": 15, "negatives": 30, "readers": 3}, True),
        ({"positives": 120, "negatives": 120, "readers": 4, "spread": 0.5}, True),
        ({"positives": 50, "negatives": 50, "readers": 5, "cut": 2.2}, True),
        ({"positives": 120, "negatives": 10, "readers": 4, "spread": 0.5}, False),
    ],
)
def test_a_model_at_the_margin_passes_no_more_often_than_the_level(design, matched):
    rng, trials, passes = np.random.default_rng(1), 200, 0
    truth = true_difference(1.7, matched, **{name: design[name] for name in ("spread", "cut") if name in design})
    with choosing(None, 96):
        for _ in range(trials):
            positive, scores, reads = study(rng, model=1.7, **design)
            calls = None if matched else scores >= 0.5
            passes += sensitivity_over_readers(positive, scores, calls, reads, np.arange(len(scores))).low > truth
    # 2.5% of 200 is 5, and more than 10 has a chance of 1%.
    assert passes <= 10


def test_a_better_model_is_shown_to_be_better():
    positive, scores, reads = study(np.random.default_rng(2), 200, 400, 8, model=3.2)
    assert sensitivity_over_readers(positive, scores, None, reads, np.arange(600)).low > 0


def test_the_model_is_taken_at_no_more_false_positives_than_each_reader_and_names_do_not_matter():
    rng = np.random.default_rng(3)
    positive, scores, reads = study(rng)
    scores = scores.round(1)
    false, true, _ = roc_curve(positive, scores, drop_intermediate=False)
    expected = [true[false <= said[~positive].mean() + 1e-12].max() - said[positive].mean() for said in reads]
    found = sensitivity_over_readers(positive, scores, None, reads, np.arange(120))
    assert found.value == pytest.approx(np.mean(expected))
    assert sensitivity_over_readers(positive, scores, None, reads, rng.permutation(120)) == pytest.approx(found)


def test_copies_of_a_patient_do_not_narrow_the_interval():
    positive, scores, reads = study(np.random.default_rng(4))
    once = sensitivity_over_readers(positive, scores, scores >= 0.5, reads, np.arange(120))
    positive, scores, patients, *reads = (np.tile(each, 9) for each in (positive, scores, np.arange(120), *reads))
    assert sensitivity_over_readers(positive, scores, scores >= 0.5, reads, patients) == pytest.approx(once, abs=0.01)


def test_kappa_is_cohens_for_two_readers_and_fleisss_for_more():
    *_, reads = study(np.random.default_rng(5), readers=2)
    assert kappa(np.array(reads), np.arange(120)).value == pytest.approx(cohen_kappa_score(*reads))
    # Agreement (1 + 1/3 + 1/3 + 1) / 4 against a chance of one half.
    three = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]], np.int8)
    assert kappa(three, np.arange(4)).value == pytest.approx(1 / 3)


def test_kappas_interval_covers_and_is_not_empty_for_perfect_agreement():
    rng = np.random.default_rng(6)

    def reads(cases):
        return ((rng.random(cases) < 0.15) ^ (rng.random((3, cases)) < 0.05)).astype(np.int8)

    with choosing(None, 200):
        truth = kappa(reads(20_000), np.arange(20_000)).value
        found = [kappa(reads(80), np.arange(80)) for _ in range(150)]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.93
    assert kappa(np.array([[1, 0] * 10] * 2, np.int8), np.arange(20)).low < 0.8
