"""The metrics that take a parameter: in SQL, in rules, against a baseline, and with results missing."""

import duckdb
import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve

from cxrgate.decide.gate import decide
from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError
from support.scored import add_classification, empty_database, noisy_scores

FINDINGS = (np.random.default_rng(0).random((600, 2)) < [0.4, 0.15]).astype(float)
LABELS = np.column_stack([FINDINGS, FINDINGS.sum(axis=1) == 0])
CLASSES = [{"class": name} for name in ("A", "B", "No Finding")]
GOOD, POOR = noisy_scores(LABELS, 2.5), noisy_scores(LABELS, 0.7)
TIED = GOOD.round(1)
STATED = {
    "sensitivity_at_specificity": {"specificity": 0.9},
    "specificity_at_sensitivity": {"sensitivity": 0.9},
    "partial_auroc": {"specificity": 0.8},
    "normals_cleared": {"miss_rate": 0.1},
    "net_benefit": {"risk": 0.3},
}


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    holed = np.where((np.arange(600) < 90)[:, None] & (LABELS == 1), np.nan, GOOD)
    sites = {"facts": lambda at: {"site": "north" if at < 500 else None}}
    for name, scores in {"good": GOOD, "poor": POOR, "tied": TIED, "holed": holed}.items():
        add_classification(connection, name, LABELS, scores, classes=CLASSES, with_intervals=False, **sites)
    # Scores of 1 / (1 + exp(1 - 2.5 y - noise)) have this true logit.
    calibrated = expit(2.5 * (logit(GOOD) + 1) - 2.5**2 / 2 + logit(0.4))
    add_classification(connection, "calibrated", LABELS, calibrated, classes=CLASSES, with_intervals=False, **sites)
    spared = [*CLASSES[:1], {"class": "B", "not_evaluated": "no column"}]
    add_classification(connection, "spared", LABELS[:, :1], GOOD[:, :1], classes=spared, with_intervals=False)
    return connection


def judged(database, run, rules, baseline=None, **policy):
    return decide(database, load_policy({"require": rules, **policy}), run, baseline).rules


def each_metric(**more):
    return [{"metric": metric, "class": "A", **stated, **more} for metric, stated in STATED.items()]


def in_sql(database, macro, *arguments, column="value"):
    marks = ", ".join("?" * len(arguments))
    return dict(database.execute(f"SELECT class, {column} FROM {macro}({marks})", arguments).fetchall())


@pytest.mark.parametrize(("run", "scores"), [("good", GOOD[:, 0]), ("tied", TIED[:, 0])])
def test_sql_and_a_rule_give_the_values_that_scikit_learn_does(database, run, scores):
    positive = LABELS[:, 0] == 1
    fpr, tpr, _ = roc_curve(positive, scores, drop_intermediate=False)
    cut = np.sort(scores[positive])[positive.sum() // 10]
    expected = [
        np.interp(0.1 + 1e-13, fpr, tpr),
        1 - np.interp(0.9 - 1e-13, tpr, fpr),
        roc_auc_score(positive, scores, max_fpr=0.2),
        (scores[~positive] < cut).mean(),
        np.where(positive, 1, -0.3 / 0.7)[scores >= 0.3].sum() / 600,
    ]
    logits = logit(scores.clip(1e-7, 1 - 1e-7))
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(logits[:, None], positive).coef_[0, 0]
    line = [{"metric": f"calibration_{name}", "class": "A", "at_least": 0} for name in ("slope", "intercept")]
    *rules, fitted, shift = judged(database, run, each_metric(at_least=0.1) + line)
    assert [rule.value for rule in rules] == pytest.approx(expected)
    assert [in_sql(database, name, run, *stated.values())["A"] for name, stated in STATED.items()] == pytest.approx(
        expected
    )
    assert all(rule.low < rule.value < rule.high for rule in (*rules, fitted, shift))
    assert fitted.value == pytest.approx(slope, rel=1e-5)
    assert expit(logits + shift.value).sum() == pytest.approx(positive.sum())
    for rule in fitted, shift:
        assert in_sql(database, "calibration_line", run, column=rule.metric)["A"] == pytest.approx(rule.value)
    assert rules[0].description == "sensitivity_at_specificity (A, specificity 0.9) at least 0.1"


def test_normal_studies_are_cleared_by_the_highest_finding_or_by_a_class_for_normal(database):
    normal, rule = LABELS[:, 2] == 1, {"metric": "normals_cleared", "miss_rate": 0.05, "at_least": 0.1}
    expected = [
        (suspicion[normal] < np.sort(suspicion[~normal])[(~normal).sum() // 20]).mean()
        for suspicion in (GOOD[:, :2].max(axis=1), -GOOD[:, 2])
    ]
    rules = judged(database, "good", [rule, rule | {"class": "no_finding"}])
    assert [each.value for each in rules] == pytest.approx(expected)
    found = in_sql(database, "normals_cleared", "good", 0.05)
    assert [found[None], found["No Finding"]] == pytest.approx(expected)
    (spared,) = judged(database, "spared", [rule])
    assert (spared.result, "lacks B" in spared.reason) == ("inconclusive", True)


def test_net_benefit_takes_another_threshold_and_prevalence(database):
    rule = {"metric": "net_benefit", "class": "A", "risk": 0.2, "threshold": 0.6, "prevalence": 0.05, "at_least": 0}
    called, positive = GOOD[:, 0] >= 0.6, LABELS[:, 0] == 1
    (found,) = judged(database, "good", [rule])
    assert found.value == pytest.approx(0.05 * called[positive].mean() - 0.95 * called[~positive].mean() / 4)
    assert found.description == "net_benefit (A, risk 0.2, prevalence 0.05, threshold 0.6) at least 0"


def test_against_a_baseline_they_are_paired_and_calibration_is_its_distance_from_the_ideal(database):
    rules = each_metric(no_worse_than_baseline_by=0.01)
    assert {rule.result for rule in judged(database, "good", rules, "poor")} == {"pass"}
    assert {rule.result for rule in judged(database, "poor", rules, "good")} == {"fail"}
    slope = [{"metric": "calibration_slope", "class": "A", "no_worse_than_baseline_by": 0.1}]
    assert {(rule.low, rule.high) for rule in judged(database, "good", rules + slope, "good")} == {(0, 0)}
    (better,), (worse,) = (judged(database, a, slope, b) for a, b in [("calibrated", "good"), ("good", "calibrated")])
    assert (better.result, worse.result) == ("pass", "fail")
    assert "in distance from 1," in worse.reason


def test_withheld_scores_never_help(database):
    slope = {"metric": "calibration_slope", "class": "A", "at_least": 0.1}
    rules = [*each_metric(at_least=0.1), slope]
    assert {rule.result for rule in judged(database, "holed", rules)} == {"inconclusive"}
    *worst, unbounded = judged(database, "holed", rules, missing="worst")
    assert all(a.value < b.value - 0.03 for a, b in zip(worst, judged(database, "good", rules[:-1]), strict=True))
    assert (worst[1].value, worst[0].result, unbounded.result) == (0, "pass", "inconclusive")


def test_cases_of_unknown_site_could_change_a_pass_at_one_site(database):
    rule = [
        {"metric": "sensitivity_at_specificity", "class": "A", "specificity": 0.9, "site": "north", "at_least": 0.6}
    ]
    (found,) = judged(database, "good", rule)
    assert (found.result, "unknown site could change it" in found.reason) == ("inconclusive", True)
    assert judged(database, "good", rule, allow={"unknown_subgroups": True})[0].result == "pass"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"metric": "partial_auroc"}, "must state the specificity of its partial_auroc, as in `specificity: 0.9`"),
        ({"metric": "auroc", "miss_rate": 0.1}, "`miss_rate`, which is only for normals_cleared"),
        ({"metric": "normals_cleared", "miss_rate": 5}, "should be less than 1"),
        ({"metric": "partial_auroc", "specificity": 0.9, "threshold": 0.5}, "does not depend"),
        ({"metric": "partial_auroc", "specificity": 0.9}, "partial_auroc is a figure of one class"),
        ({"metric": "calibration_slop"}, "Did you mean 'calibration_slope'"),
    ],
)
def test_a_rule_that_misstates_one_is_told_how(database, rule, message):
    with pytest.raises(InputError, match=message):
        judged(database, "good", [rule | {"at_least": 0.5}])


def test_sql_refuses_a_percentage(database):
    with pytest.raises(duckdb.Error, match="write 90% as 0\\.9"):
        in_sql(database, "partial_auroc", "good", 90)
