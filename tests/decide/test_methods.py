import numpy as np
import pytest
from scipy import stats

from cxrgate.decide.gate import decide
from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError
from cxrgate.runs.summary import caveats
from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.formulas import Observations, by_formula, tango
from cxrgate.stats.published import published_interval
from cxrgate.stats.results import RunStatistics
from cxrgate.store import fetch, find_run
from support.scored import add_classification, add_conversations, empty_database, noisy_scores, paired_differences

AT = np.arange(300)
# A has 100 positives, B 12 that are all found, and C two.
LABELS = np.array([AT % 3 == 0, AT % 25 == 0, AT < 2], float).T
NEW, OLD = noisy_scores(LABELS, [2, 20, 1]).round(2), noisy_scores(LABELS, 2, seed=1).round(2)
POSITIVE = LABELS[:, 0] == 1
SHUFFLED = np.random.default_rng(0).permutation(300)
AUROC = {"metric": "auroc", "class": "A"}
SENSITIVITY = {"metric": "sensitivity", "class": "A", "threshold": 0.4}


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    add_classification(connection, "new", LABELS, NEW)
    add_classification(connection, "old", LABELS, OLD, with_intervals=False)
    add_classification(connection, "visits", LABELS, NEW, facts=lambda at: {"patient": f"p{at // 4}"})
    # The same cases and patients under other ids, and with the classes in another order.
    labels, scores, classes = LABELS[SHUFFLED, ::-1], NEW[SHUFFLED, ::-1], [{"class": name} for name in "CBA"]
    add_classification(
        connection,
        "renamed",
        labels,
        scores,
        classes=classes,
        facts=lambda at: {"patient": f"q{99 - SHUFFLED[at] // 4}"},
    )
    return connection


@pytest.fixture
def judged(database):
    def judged(run, *rules, baseline=None, **policy):
        return decide(database, load_policy({"require": rules, **policy}), run, baseline).rules

    return judged


def interval(rule):
    return pytest.approx((rule.value, rule.low, rule.high), abs=1e-6)


def test_a_rule_is_judged_by_the_method_that_it_names_and_each_result_names_its_method(judged):
    rules = [AUROC, AUROC | {"method": "DeLong"}, AUROC | {"method": "percentile"}, SENSITIVITY]
    rules += [SENSITIVITY | {"method": "clopper-pearson"}, SENSITIVITY | {"metric": "lr_positive"}]
    own, delong, percentile, _, exact, _ = found = judged("new", *(rule | {"at_least": 0.5} for rule in rules))
    methods = ["bootstrap", "delong", "percentile", "wilson-effective-n", "clopper-pearson", "mover"]
    assert [(rule.method, rule.result) for rule in found] == [(method, "pass") for method in methods]
    assert by_formula("delong", Observations(NEW[:, 0], AT, POSITIVE)).interval == interval(delong)
    assert own.low < percentile.low == pytest.approx(delong.low, abs=0.006)
    hits = int((NEW[POSITIVE, 0] >= 0.4).sum())
    assert (exact.low, exact.high) == pytest.approx(tuple(stats.binomtest(hits, 100).proportion_ci()))
    assert f"by DeLong's method. The default method gives {own.value:.3f} ({own.low:.3f} to" in delong.reason


def test_a_rule_against_a_baseline_takes_the_paired_form(judged):
    rules = AUROC | {"method": "delong"}, SENSITIVITY | {"method": "tango"}
    delong, shares = judged("new", *(rule | {"no_worse_than_baseline_by": 0.3} for rule in rules), baseline="old")
    assert by_formula("delong", Observations(NEW[:, 0], AT, POSITIVE, OLD[:, 0])).interval == interval(delong)
    before, after = (scores[POSITIVE, 0] >= 0.4 for scores in (OLD, NEW))
    assert tango((after & ~before).sum(), (before & ~after).sum(), 100).interval == interval(shares)
    assert [(rule.method, rule.result) for rule in (delong, shares)] == [("delong", "pass"), ("tango", "pass")]
    (same,) = judged("new", rules[0] | {"no_worse_than_baseline_by": 0.01}, baseline="new")
    assert same.result == "pass"


def test_a_method_that_does_not_suit_the_data_is_a_shortcoming(judged):
    rules = [AUROC | {"method": "delong"}, SENSITIVITY | {"method": "wilson"}]
    rules += [AUROC | {"method": "obuchowski", "class": "B"}, AUROC | {"method": "obuchowski"}]
    rules = [rule | {"at_least": 0.5} for rule in rules]
    repeated, share, few, _ = found = judged("visits", *rules)
    assert [rule.result for rule in found] == ["inconclusive"] * 3 + ["pass"]
    assert "these 300 come from 75 patients; obuchowski allows for that (allow: unsuitable_method)" in repeated.reason
    assert "korn-graubard" in share.reason
    assert "there are 12" in few.reason
    assert "no width" in few.reason
    (allowed,) = judged("visits", rules[0], allow={"unsuitable_method": True})
    assert allowed.result == "pass"
    assert "takes cases as independent" in allowed.reason


def test_a_normal_approximation_on_few_errors_cannot_overrule_the_default(database, judged):
    scores = noisy_scores(LABELS, 3.2)
    add_classification(database, "sharp", LABELS, scores, with_intervals=False)
    low = by_formula("delong", Observations(scores[:, 0], AT, POSITIVE)).interval.low
    close, far = judged("sharp", *(AUROC | {"method": "delong", "at_least": bar} for bar in (low - 1e-4, 0.9)))
    assert (close.result, far.result) == ("inconclusive", "pass")
    assert "too few errors" in close.reason
    add_classification(
        database, "keen", LABELS, np.where(AT[:, None] == 0, 0.0, LABELS * 0.5 + NEW / 4), with_intervals=False
    )
    share = SENSITIVITY | {"method": "percentile"}
    rules = share | {"at_least": 0.96}, share | {"no_worse_than_baseline_by": 0.035}
    rules += (AUROC | {"method": "delong", "no_worse_than_baseline_by": 0.03},)
    add_classification(database, "perfect", LABELS, LABELS * 0.5 + NEW / 4, with_intervals=False)
    for rule in judged("keen", *rules, baseline="perfect"):
        assert (rule.result, "all of its 95% interval" in rule.reason) == ("inconclusive", True)
        assert "too few errors" in rule.reason


def test_missing_results_count_as_the_worst_by_the_rules_method_too(database, judged):
    add_classification(database, "failed", LABELS, NEW, failed=[0, 1, 3], with_intervals=False)
    (rule,) = judged("failed", AUROC | {"method": "delong", "at_least": 0.5}, missing="worst")
    worst = np.where(np.isin(AT, [0, 1, 3]), ~POSITIVE, NEW[:, 0])
    assert by_formula("delong", Observations(worst, AT, POSITIVE)).interval == interval(rule)


def test_shares_of_other_tasks_take_the_methods_too(database, judged):
    add_conversations(database, "before", [(at >= 2, True) for at in range(60)], with_intervals=False)
    add_conversations(database, "after", [(not 2 <= at < 7, True) for at in range(60)], with_intervals=False)
    rule = {"metric": "accuracy", "step": "detection"}
    rules = rule | {"method": "wilson", "at_least": 0.5}, rule | {"method": "tango", "no_worse_than_baseline_by": 0.3}
    own, paired = judged("after", *rules, baseline="before")
    assert (own.low, own.high) == pytest.approx(tuple(stats.binomtest(55, 60).proportion_ci(method="wilson")))
    assert tango(2, 5, 60).interval == interval(paired)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (AUROC | {"method": "bca"}, "is 'bca': the published methods are delong"),
        (AUROC | {"method": "wilson"}, "for auroc use delong"),
        ({"metric": "mauroc", "method": "delong"}, "auroc of one class"),
        (SENSITIVITY | {"method": "tango"}, "difference from a baseline"),
        (SENSITIVITY | {"method": "wilson", "at_least": None, "no_worse_than_baseline_by": 0.1}, "no paired form"),
        ({"metric": "map", "method": "wilson"}, "wilson is not a method for map; use percentile"),
        ({"metric": "coverage", "method": "percentile"}, "no published one"),
    ],
)
def test_a_method_that_does_not_exist_for_the_metric_is_refused(judged, rule, message):
    with pytest.raises(InputError, match=message):
        judged("new", {"at_least": 0.5} | rule)


def test_renaming_cases_and_patients_moves_no_interval(database):
    query = "SELECT low, high FROM stored_intervals WHERE run = ? ORDER BY metric, class, part"
    first, second = (np.array(database.execute(query, [run]).fetchall(), float) for run in ("visits", "renamed"))
    assert len(first) > 30
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_swapping_baseline_and_candidate_mirrors_the_interval(database):
    ahead, behind = (paired_differences(database, *runs)[0] for runs in (("old", "new"), ("new", "old")))
    assert (ahead.low, ahead.high, ahead.p_value) == pytest.approx((-behind.high, -behind.low, behind.p_value))


def test_an_end_within_resampling_noise_of_the_criterion_gets_more_replicates(judged):
    (far,) = judged("new", AUROC | {"at_least": 0.5})
    (near,) = judged("new", AUROC | {"at_least": far.low - 1e-4})
    assert (far.replicates, near.replicates >= 10_000) == (1000, True)
    assert near.low == pytest.approx(far.low, abs=0.008)
    assert near.low != far.low
    assert f"{near.replicates:,} replicates were drawn" in near.reason


def test_a_mean_says_which_rare_class_drives_its_interval(database, judged):
    query = "SELECT metric, driven_by FROM metrics WHERE run = 'new' AND driven_by IS NOT NULL AND group_by IS NULL"
    assert dict(database.execute(query).fetchall())["mauroc"] == ["C"]
    (rule,) = judged("new", {"metric": "mauroc", "at_least": 0.5})
    assert "driven by C, which has only one or two positive patients" in rule.reason
    (note,) = (note for note in caveats(database, find_run(database, "new")) if "driven" in note)
    assert "mauroc" in note
    assert "mece" not in note


def test_every_stored_interval_names_its_method(database):
    rows = fetch(database, "SELECT DISTINCT metric, method FROM metrics WHERE run = 'new' AND low IS NOT NULL")
    methods = {row["metric"]: row["method"] for row in rows}
    assert None not in methods.values()
    expected = {"map": "bootstrap", "ppv": "wilson-effective-n", "lr_negative": "mover", "coverage": "exact"}
    assert expected.items() <= methods.items()


@pytest.mark.parametrize(
    ("run", "methods"),
    [("new", ["delong", "clopper-pearson", "percentile"]), ("visits", ["obuchowski", "korn-graubard", "percentile"])],
)
def test_the_published_interval_for_a_metric_is_by_a_method_that_suits_the_patients(database, run, methods):
    statistics = RunStatistics(Cases(database, run), run)
    found = [published_interval(statistics, MetricKey(name, "A"), 0.4) for name in ("auroc", "sensitivity", "ap")]
    assert [(each.method, each.objections) for each in found] == [(method, ()) for method in methods]
    assert found[1].interval.value == pytest.approx((NEW[POSITIVE, 0] >= 0.4).mean())
    assert published_interval(statistics, MetricKey("auroc", "C")).objections
    assert published_interval(statistics, MetricKey("lr_positive", "A")) is None
