import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from cxrgate.stats.classification import ClassScores, bootstrap
from cxrgate.stats.estimate import Z, difference
from cxrgate.stats.formulas import Observations, by_formula, correlation_of_areas, tango
from cxrgate.stats.means import mean_difference
from cxrgate.stats.methods import choosing, published_method
from support.scored import noisy_scores

POSITIVE = np.arange(90) < 30
FIRST = noisy_scores(POSITIVE, 1.5).round(1)
SECOND = (FIRST + noisy_scores(POSITIVE, 0.5, seed=1)).round(1) / 2
EACH = np.arange(90)


def variance(found):
    return ((found.interval.high - found.interval.low) / (2 * Z)) ** 2


@pytest.mark.parametrize("baseline", [None, SECOND])
def test_delong_is_the_variance_of_the_pairwise_comparisons(baseline):
    def wins(scores):
        return (np.sign(scores[POSITIVE, None] - scores[~POSITIVE]) + 1) / 2

    pairs = wins(FIRST) - (0 if baseline is None else wins(baseline))
    found = by_formula("delong", Observations(FIRST, EACH, POSITIVE, baseline))
    assert found.interval.value == pytest.approx(pairs.mean())
    assert variance(found) == pytest.approx(pairs.mean(axis=1).var(ddof=1) / 30 + pairs.mean(axis=0).var(ddof=1) / 60)


def test_copies_of_a_patients_image_narrow_only_the_methods_for_independent_cases():
    once, copied = Observations(FIRST, EACH, POSITIVE), Observations(*(x.repeat(4) for x in (FIRST, EACH, POSITIVE)))
    assert by_formula("obuchowski", copied).interval == pytest.approx(by_formula("delong", once).interval)
    assert variance(by_formula("delong", copied)) < variance(by_formula("delong", once)) / 3.9
    right = POSITIVE * 1.0
    exact = stats.binomtest(30, 90).proportion_ci()
    assert by_formula("clopper-pearson", Observations(right, EACH)).interval[1:] == pytest.approx(tuple(exact))
    clustered = by_formula("korn-graubard", Observations(right.repeat(4), EACH.repeat(4))).interval
    assert clustered[1:] == pytest.approx(tuple(exact), abs=0.003)


def test_hanley_and_mcneils_example_and_table():
    # Their 1982 ratings of 58 normal and 51 abnormal CT images, for which this variance gives an error of 3.3%.
    ratings = np.repeat([1.0, 2, 3, 4, 5] * 2, [33, 6, 6, 11, 2, 3, 2, 2, 11, 33])
    found = by_formula("hanley-mcneil", Observations(ratings, np.arange(109), np.arange(109) >= 58))
    assert (found.interval.value, variance(found) ** 0.5) == pytest.approx((0.893, 0.0325), abs=5e-4)
    for between_scores, area, printed in (0.1, 0.7, 0.09), (0.5, 0.8, 0.45), (0.7, 0.9, 0.62), (0.9, 0.975, 0.82):
        assert correlation_of_areas(between_scores, area) == pytest.approx(printed, abs=0.015)
    # On the binormal scores that their table assumes, a paired difference has about DeLong's variance.
    positive = np.arange(2000) < 1000
    first, second = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000).T + positive
    data = Observations(first, np.arange(2000), positive, second)
    paired, delong = (by_formula(method, data) for method in ("hanley-mcneil", "delong"))
    assert paired.interval.value == pytest.approx(roc_auc_score(positive, first) - roc_auc_score(positive, second))
    assert variance(paired) == pytest.approx(variance(delong), rel=0.1)


def test_tangos_test_is_mcnemars_chi_squared_and_agrees_with_its_interval():
    for gained in range(13):
        for lost in range(13 - gained):
            interval, p_value = tango(gained, lost, 12)
            assert p_value == pytest.approx(stats.chi2.sf((gained - lost) ** 2 / max(gained + lost, 1), 1))
            assert (p_value < 0.05) == (interval.low > 0 or interval.high < 0)
            assert -1 <= interval.low <= interval.value <= interval.high <= 1
            assert tango(lost, gained, 12).interval.low == pytest.approx(-interval.high)


@pytest.mark.parametrize("method", [None, "percentile"])
def test_a_bootstraps_p_value_is_under_5_percent_just_when_its_interval_leaves_out_zero(method):
    generator, seen = np.random.default_rng(0), []
    for n in generator.integers(12, 150, 25):
        positive = np.arange(n) % 3 == 0
        runs = [ClassScores(positive, noisy_scores(positive, generator.uniform(0, 3), seed=n)) for _ in range(2)]
        before, after = bootstrap(runs, np.arange(n), 200)
        with choosing(method):
            changes = [difference(before[name], after[name]) for name in before.keys() & after.keys()]
            seen += [(change.p_value() < 0.05, change.interval()) for change in changes]
    assert all(significant == (low > 0 or high < 0) for significant, (_, low, high) in seen)
    assert 0.2 < np.mean([significant for significant, _ in seen]) < 0.8


def test_ten_cases_that_all_improve_give_about_the_sign_tests_p():
    assert mean_difference(np.zeros(10), np.ones(10), np.arange(10)).p_value() == pytest.approx(2 / 2**10, rel=0.3)


def test_a_method_may_be_spelled_as_a_protocol_would():
    names = "DeLong", "Hanley and McNeil", "clopper_pearson", "Korn\u2013Graubard"
    assert list(map(published_method, names)) == ["delong", "hanley-mcneil", "clopper-pearson", "korn-graubard"]
