import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score, roc_auc_score

from cxrgate.stats import resampling
from cxrgate.stats.classification import ClassScores, bootstrap, threshold_intervals
from cxrgate.stats.estimate import Interval, difference, gap, mean_of
from cxrgate.stats.means import Sample, mean_difference, mean_interval
from cxrgate.stats.proportions import effective_n, wilson
from cxrgate.stats.significance import holm, mcnemar, wilcoxon


def noisy(generator, n, prevalence):
    positive = generator.random(n) < prevalence
    return ClassScores(positive, np.round(0.3 * positive + 0.7 * generator.random(n), 2))


def test_each_replicate_equals_scikit_learn_on_that_resample_of_patients():
    generator = np.random.default_rng(0)
    sample, patients = noisy(generator, 300, 0.3), generator.permutation(np.arange(300) % 90)
    (found,) = bootstrap([sample], patients, replicates=5)
    for replicate, weights in enumerate(next(resampling.resamples(90, 5)).T):
        assert weights.sum() == 90
        for name, figure, given in [
            ("ap", average_precision_score, sample.scores),
            ("auroc", roc_auc_score, sample.scores),
            ("f1", f1_score, sample.called),
            ("brier", brier_score_loss, sample.scores),
        ]:
            expected = figure(sample.positive, given, sample_weight=weights[patients])
            assert found[name].value + found[name].errors[replicate] == pytest.approx(expected, abs=1e-6)


def test_the_size_of_a_chunk_changes_no_draw(monkeypatch):
    whole = np.hstack(list(resampling.resamples(50)))
    monkeypatch.setattr(resampling, "_CHUNK_CELLS", 1)
    assert whole.shape == (50, 1000)
    assert np.array_equal(whole, np.hstack(list(resampling.resamples(50))))


def test_a_large_sample_gets_the_percentile_interval():
    (found,) = bootstrap([noisy(np.random.default_rng(0), 5000, 0.2)], np.arange(5000))
    auroc = found["auroc"]
    assert auroc.interval()[1:] == pytest.approx(auroc.value + np.quantile(auroc.errors, [0.025, 0.975]), abs=1e-3)


def test_copies_of_a_patients_image_do_not_narrow_an_interval():
    sample = noisy(np.random.default_rng(0), 200, 0.3)
    copied = ClassScores(np.repeat(sample.positive, 5), np.repeat(sample.scores, 5))
    patients = np.repeat(np.arange(200), 5)
    once, five_times = bootstrap([sample], np.arange(200))[0], bootstrap([copied], patients)[0]
    assert five_times["auroc"].interval() == pytest.approx(once["auroc"].interval(), abs=1e-5)
    assert threshold_intervals(copied, patients)["ppv"] == pytest.approx(
        threshold_intervals(sample, np.arange(200))["ppv"]
    )


def test_a_perfect_sample_is_not_certain():
    positive = np.arange(100) < 10
    (found,) = bootstrap([ClassScores(positive, positive * 1.0)], np.arange(100))
    for name in ("auroc", "ap", "f1"):
        value, low, high = found[name].interval()
        assert (value, high) == (1, 1)
        assert low < 0.9
    assert difference(found["auroc"], found["auroc"]).interval().low < -0.1


def test_a_class_missing_from_a_resample_stays_in_the_mean():
    everyone = np.arange(200)
    easy = ClassScores(everyone < 100, (everyone < 100) * 1.0)
    rare_and_hard = ClassScores(everyone == 0, (everyone > 0) * 1.0)
    estimates = [each["auroc"] for each in bootstrap([easy, rare_and_hard], everyone)]
    assert np.isnan(estimates[1].errors).mean() > 0.3
    assert mean_of(estimates).value == 0.5
    assert np.abs(mean_of(estimates).errors).max() < 1e-6


@pytest.mark.parametrize(("successes", "n"), [(8, 8), (0, 5), (3, 10), (81, 263)])
def test_wilson_equals_scipy_where_each_patient_has_one_case(successes, n):
    expected = stats.binomtest(successes, n).proportion_ci(method="wilson")
    assert wilson(np.arange(n) < successes, np.arange(n))[1:] == pytest.approx(tuple(expected))


def test_the_effective_n_lies_between_patients_and_cases():
    patients = np.array([0, 0, 1, 1, 2, 2, 3, 3])
    assert effective_n(np.ones(8, bool), patients) == 4
    assert effective_n(patients < 2, patients) == 4
    assert effective_n(np.array([1, 1, 1, 0, 1, 0, 1, 0], bool), patients) == 8


def test_likelihood_ratios_are_close_to_the_textbook_log_interval():
    positive = np.arange(1000) < 200
    called = np.where(positive, np.arange(1000) < 160, np.arange(1000) >= 920)
    found = threshold_intervals(ClassScores(positive, called * 1.0, deployment_prevalence=0.01), np.arange(1000))
    spread = np.exp(1.96 * np.sqrt(1 / 160 - 1 / 200 + 1 / 80 - 1 / 800))
    assert found["lr_positive"] == pytest.approx((8, 8 / spread, 8 * spread), rel=0.01)
    assert found["deployment_ppv"].value == pytest.approx(0.008 / (0.008 + 0.099))
    assert found["deployment_npv"].low < found["deployment_npv"].value < found["deployment_npv"].high


def test_equal_values_on_few_cases_leave_room_for_a_difference():
    values = np.full(12, 0.9)
    assert mean_interval(Sample(values, np.arange(12))).low == pytest.approx(0.72)
    change = mean_difference(values, values, np.arange(12))
    assert change.interval() == pytest.approx((0, -0.2, 0.2))
    assert change.p_value() == 1


def test_a_gap_between_two_sites_is_newcombes_interval():
    # Example (a) of Newcombe, Statistics in Medicine 17 (1998): 56/70 against 48/80.
    sites = [wilson(np.arange(n) < k, np.arange(n)) for k, n in [(48, 80), (56, 70)]]
    assert gap(sites) == pytest.approx(Interval(0.2, 0.0524, 0.3339), abs=1e-4)


def test_paired_tests_equal_scipy():
    assert mcnemar(3, 12) == pytest.approx(stats.binomtest(3, 15).pvalue)
    assert mcnemar(0, 0) == 1
    changes = np.random.default_rng(0).normal(0.3, 1, 30)
    assert wilcoxon(np.repeat(changes, 2), np.repeat(np.arange(30), 2)) == pytest.approx(stats.wilcoxon(changes).pvalue)
    assert wilcoxon(np.zeros(4), np.arange(4)) == 1


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
