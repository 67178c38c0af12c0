"""Studies of the size that a plan gives, judged by the gate's intervals, pass as often as it says."""

import numpy as np
import pytest
from scipy import special, stats

from cxrgate import InputError, Results
from cxrgate.decide.gate import decide
from cxrgate.decide.planning.plan import from_expected, from_pilot
from cxrgate.decide.policy import load_policy
from cxrgate.stats.classification import ClassScores, bootstrap
from cxrgate.stats.estimate import difference
from cxrgate.stats.formulas import Observations, by_formula
from cxrgate.stats.proportions import wilson
from support.commands import cxrgate
from support.scored import add_classification, add_conversations, empty_database

SEPARATION = 2**0.5 * special.ndtri(0.9)
"""Of binormal scores whose AUROC is 0.9."""
AUROC = {"metric": "auroc", "class": "A", "at_least": 0.8}
SENSITIVITY = {"metric": "sensitivity", "class": "A", "threshold": 0.5, "at_least": 0.8}


def policy(*rules, **more):
    return load_policy({"require": list(rules), **more})


def study(generator, positives, cases):
    """Labels, and the scores of two equally good models that mostly agree."""
    positive = np.arange(cases) < positives
    noise = 0.9 * generator.normal(size=cases) + (1 - 0.9**2) ** 0.5 * generator.normal(size=(2, cases))
    return positive, special.expit(noise + SEPARATION * positive)


def pass_rate(size, lower_end, criterion, trials=250):
    generator = np.random.default_rng(7)
    return np.mean([lower_end(*study(generator, size.positives, size.cases)) >= criterion for _ in range(trials)])


def aurocs(positive, scores):
    return [each["auroc"] for each in bootstrap([ClassScores(positive, s) for s in scores], np.arange(len(positive)))]


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    positive, scores = study(np.random.default_rng(1), 600, 1500)
    for name, own in zip(("old", "new"), scores, strict=True):
        facts = {"facts": lambda at: {"site": "north" if at % 5 else "south"}}
        add_classification(connection, name, positive[:, None], own[:, None], with_intervals=False, **facts)
    add_classification(connection, "small", positive[::25, None], scores[0, ::25, None])
    add_conversations(connection, "talk", [(at % 10 > 0, True) for at in range(50)])
    return connection


def test_studies_of_the_size_for_an_expected_auroc_pass_at_the_stated_rate():
    (size,) = from_expected(policy(AUROC), {1: 0.9}, 0.3)
    assert size.cases == pytest.approx(size.positives / 0.3, abs=1)
    assert 0.76 <= pass_rate(size, lambda *drawn: aurocs(drawn[0], drawn[1][:1])[0].interval().low, 0.8) <= 0.89


def test_a_rules_own_method_and_another_power_are_planned_for():
    def delong(positive, scores):
        return by_formula("delong", Observations(scores[0], np.arange(len(positive)), positive)).interval.low

    (size,) = from_expected(policy(AUROC | {"at_least": 0.83, "method": "delong"}), {1: 0.9}, 0.3, power=0.9)
    assert (size.method, 0.87 <= pass_rate(size, delong, 0.83, trials=1000) <= 0.95) == ("delong", True)
    lenient = policy(AUROC | {"at_least": 0.6, "method": "delong"})
    assert from_expected(lenient, {1: 0.9}, 0.3)[0].positives == 30


def test_a_method_that_would_see_too_few_errors_is_planned_as_the_default():
    rule = SENSITIVITY | {"at_least": 0.9}
    own, percentile = from_expected(policy(rule, rule | {"method": "percentile"}), {1: 0.98, 2: 0.98}, 0.5)
    assert percentile.positives == own.positives


def test_studies_of_the_size_from_a_paired_pilot_pass_at_the_stated_rate(database):
    rule = {"metric": "auroc", "class": "A", "no_worse_than_baseline_by": 0.05}
    (size,) = from_pilot(database, policy(rule), "new", "old")
    # The pilot's own difference is taken for the truth, which here is 0.
    rate = pass_rate(size, lambda *drawn: difference(*aurocs(*drawn)).interval().low, -0.05 - size.expected)
    assert 0.74 <= rate <= 0.91


def test_a_share_has_its_power_from_the_planned_size_on_and_not_just_below():
    def power(n):
        hits = next(x for x in range(n + 1) if wilson(np.arange(n) < x, np.arange(n)).low >= 0.8)
        return stats.binom.sf(hits - 1, n, 0.9)

    rules = SENSITIVITY, SENSITIVITY | {"metric": "specificity"}, {"metric": "accuracy", "at_least": 0.8}
    sensitivity, specificity, accuracy = from_expected(policy(*rules), {1: 0.9, 2: 0.9, 3: 0.9}, 0.2)
    n = sensitivity.positives
    assert power(n - 1) < 0.8 <= min(map(power, range(n, n + 12)))
    assert (sensitivity.cases, accuracy.cases) == (5 * n, n)
    assert n <= specificity.cases - specificity.positives <= n + 4


def test_a_ppv_takes_its_calls_from_the_expected_sensitivity():
    rules = policy(SENSITIVITY | {"at_least": 0.3}, SENSITIVITY | {"metric": "ppv"})
    calls = from_expected(policy(SENSITIVITY), {1: 0.9}, 0.1)[0].positives
    assert from_expected(rules, {1: 0.45, 2: 0.9}, 0.1)[1].positives == pytest.approx(calls * 0.9 / 0.45, abs=2)


def test_a_pilot_gives_one_row_a_rule_for_its_most_demanding_result(database):
    rules = [
        SENSITIVITY | {"every": "site"},
        AUROC | {"at_least": 0.99},
        {"metric": "coverage", "at_least": 1},
        {"metric": "map", "no_worse_than_baseline_by": 0.01},
        {"metric": "sensitivity", "class": "A", "no_worse_than_readers_by": 0.05},
    ]
    by_site, *others = from_pilot(database, policy(*rules), "new")
    assert ("site south" in by_site.description, by_site.cases) == (True, pytest.approx(by_site.positives / 0.4, abs=3))
    assert [(each.status, each.cases) for each in others] == [
        (status, None) for status in ("not within reach", "any size", "unknown", "unknown")
    ]


def test_a_rule_on_every_class_is_sized_for_all_to_pass_together(database):
    connection, (positive, scores) = database, study(np.random.default_rng(1), 100, 200)
    add_classification(connection, "twins", np.tile(positive, (2, 1)).T, scores[[0, 0]].T, with_intervals=False)
    every = {"metric": "sensitivity", "every": "class", "threshold": 0.5, "at_least": 0.85}
    (both,) = from_pilot(connection, policy(every), "twins")
    assert both.cases == from_pilot(connection, policy(SENSITIVITY | {"at_least": 0.85}), "twins", power=0.9)[0].cases


def test_the_gate_advises_what_a_plan_finds_or_says_that_it_is_not_within_reach(database):
    share = policy({"metric": "accuracy", "step": "detection", "at_least": 0.8})
    (size,), (rule,) = from_pilot(database, share, "talk"), decide(database, share, "talk").rules
    assert rule.more_cases == size.cases - 50
    (value,) = (rule.value for rule in decide(database, policy(AUROC), "small").rules)
    criteria = [AUROC | {"at_least": value + gap} for gap in (-0.06, 0.03, -0.0003)]
    passing, failing, near = decide(database, policy(*criteria), "small").rules
    assert passing.more_cases + 60 == pytest.approx(
        from_pilot(database, policy(criteria[0]), "small")[0].cases, rel=0.25
    )
    assert ("as a pass, with 80% power" in passing.reason, "as a fail" in failing.reason) == (True, True)
    assert (near.more_cases, near.reason.endswith("not within reach.")) == (None, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --pilot"),
        ({"expect": {2: 0.9}, "prevalence": 0.1}, "from 1 to 1"),
        ({"expect": {1: 90}, "prevalence": 0.1}, "write 85% as 0.85"),
        ({"expect": {1: 0.9}}, "give --prevalence"),
        ({"expect": {1: 0.9}, "prevalence": 10}, "write 5% as 0.05"),
        ({"expect": {1: 0.9}, "prevalence": 0.1, "power": 80}, "write 80% as 0.8"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        Results(tmp_path / "db").plan({"require": [SENSITIVITY]}, **options)


def test_the_command_and_python_agree_and_make_no_database(tmp_path):
    file, db = tmp_path / "policy.yaml", tmp_path / "db"
    file.write_text(policy(SENSITIVITY, SENSITIVITY, {"metric": "dice", "at_least": 0.8}).text)
    expect = "--expect", "1=0.9", "--expect", "2=0.8001", "--prevalence", "0.1"
    printed = cxrgate("plan", file, *expect, "--db", db, status=3).out
    found = Results(db).plan(file, expect={1: 0.9, 2: 0.8001}, prevalence=0.1).select("status, cases").fetchall()
    assert [status for status, _ in found] == ["planned", "not within reach", "unknown"]
    assert printed.startswith(f"{found[0][1]:,} cases give each rule at least 80% power, except rules 2, 3.")
    assert not db.exists()
