from xml.etree import ElementTree

import numpy as np
import pytest

from cxrgate.decide.gate import decide
from cxrgate.decide.junit import junit_xml
from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError
from support.scored import add_classification, add_conversations, empty_database, noisy_scores

LABELS = (np.random.default_rng(0).random((600, 2)) < [0.4, 0.08]).astype(float)
GOOD, POOR = noisy_scores(LABELS, 2.5), noisy_scores(LABELS, 0.7)
EASY = "{metric: auroc, class: A, at_least: 0.6}"
NO_WORSE = "{metric: map, no_worse_than_baseline_by: 0.05}"


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    by_site = np.where(np.arange(600)[:, None] < 400, GOOD, POOR)
    add_classification(connection, "sites", LABELS, by_site, facts=lambda at: {"site": "north" if at < 400 else "NO"})
    add_classification(connection, "good", LABELS, GOOD, unpredicted=700)
    add_classification(connection, "poor", LABELS, POOR)
    return connection


@pytest.fixture
def gate(database, tmp_path):
    def gate(run, *rules, baseline=None, allow="{}"):
        (tmp_path / "policy.yaml").write_text(f"allow: {allow}\nrequire: [{', '.join(rules)}]")
        return decide(database, load_policy(tmp_path / "policy.yaml"), run, baseline)

    return gate


def results(verdict):
    return [rule.result for rule in verdict.rules]


def test_a_rule_needs_its_whole_interval_on_one_side_of_the_bar(gate):
    bars = ["at_least: 0.9", "at_least: 0.96", "at_least: 0.99", "at_most: 0.9"]
    verdict = gate("good", *(f"{{metric: AUROC, class: a, {bar}}}" for bar in bars))
    assert results(verdict) == ["pass", "inconclusive", "fail", "fail"]
    assert [bool(rule.more_cases) for rule in verdict.rules] == [False, True, False, False]
    assert (verdict.result, verdict.exit_status, verdict.outside_predictions) == ("fail", 1, 700)
    suite = ElementTree.fromstring(junit_xml(verdict)).find("testsuite")
    assert [test[0].tag for test in suite.iter("testcase")] == ["system-out", "error", "failure", "failure"]
    assert "700 labelled images" in suite.find("system-out").text


def test_a_rule_is_judged_at_its_own_threshold(gate):
    rules = [f"{{metric: sensitivity, class: A, threshold: {at}, at_least: 0.5}}" for at in (0.3, 0.9, "stored")]
    verdict = gate("good", *rules, "{metric: mf1, threshold: 0.999, at_most: 0.2}")
    positives = GOOD[LABELS[:, 0] == 1, 0]
    assert [rule.value for rule in verdict.rules] == pytest.approx(
        [*((positives >= t).mean() for t in (0.3, 0.9, 0.5)), 0]
    )
    assert results(verdict) == ["pass", "fail", "pass", "pass"]


def test_every_subgroup_is_judged_on_its_own(gate):
    verdict = gate(
        "sites",
        "{metric: auroc, class: A, every: subgroup, at_least: 0.85}",
        "{metric: auroc, class: A, site: NO, at_least: 0.5}",
        "{metric: auroc_gap, class: A, at_most: 0.05}",
        "{metric: auroc, band: head, every: class, at_least: 0.5}",
        "{metric: mauroc, band: medium, site: north, at_least: 0.5}",
    )
    assert [(rule.class_name, rule.group_value, rule.result) for rule in verdict.rules] == [
        ("A", "NO", "fail"),
        ("A", "north", "pass"),
        ("A", "NO", "pass"),
        ("A", None, "fail"),
        ("A", None, "pass"),
        (None, "north/medium", "pass"),
    ]


def test_non_inferiority_follows_the_metrics_own_direction(gate):
    rules = NO_WORSE, "{metric: brier, class: A, no_worse_than_baseline_by: 0.01}"
    unpaired = "{metric: lr_positive, class: A, threshold: 0.3, no_worse_than_baseline_by: 0.05}"
    assert results(gate("good", *rules, baseline="poor")) == ["pass", "pass"]
    worse = gate("poor", *rules, unpaired, baseline="good")
    assert results(worse)[:2] == ["fail", "fail"]
    assert worse.rules[0].value < 0 < worse.rules[1].value
    assert "unpaired" in worse.rules[2].reason


def test_identical_results_on_few_cases_do_not_prove_non_inferiority(database, gate):
    add_conversations(database, "twenty", np.ones((20, 2), bool))
    verdict = gate("twenty", "{metric: accuracy, step: detection, no_worse_than_baseline_by: 0.05}", baseline="twenty")
    assert (verdict.rules[0].value, verdict.result) == (0, "inconclusive")


def one_site_without_positives(at):
    return {"site": "west" if at < 50 and not LABELS[at, 0] else ["north", "south"][at % 2]}


SKIPPED = np.where(np.arange(600)[:, None] < 6, np.nan, GOOD)
ABSENT = [{"class": "A"}, {"class": "B"}, {"class": "C", "not_evaluated": "the model has no such label"}]


@pytest.mark.parametrize(
    ("changes", "rule", "allowance"),
    [
        ({"failed": [3]}, EASY, "coverage_at_least: 0.99"),
        ({"scores": SKIPPED}, EASY, "coverage_at_least: 0.97"),
        ({"sample_limit": 600}, EASY, "limited_run: true"),
        ({"classes": ABSENT}, "{metric: map, at_least: 0.3}", "missing_classes: true"),
        ({"classes": ABSENT}, "{metric: auroc, every: class, at_least: 0.6}", "missing_classes: true"),
        ({"classes": ABSENT}, "{metric: map, band: head, at_least: 0.3}", "missing_classes: true"),
        ({"facts": one_site_without_positives}, "{metric: auroc_gap, class: A, at_most: 0.2}", "patients_at_least: 0"),
        ({"order": range(599)}, NO_WORSE, "missing_baseline_cases: true"),
        ({"facts": lambda at: {"patient": f"p{at % 9}"}}, EASY, "patients_at_least: 9"),
    ],
)
def test_a_shortcoming_is_inconclusive_unless_the_policy_allows_it(request, database, gate, changes, rule, allowance):
    run = request.node.name
    add_classification(database, run, **{"labels": LABELS, "scores": GOOD} | changes)
    assert gate(run, rule, baseline="poor").exit_status == 3
    assert gate(run, rule, baseline="poor", allow=f"{{{allowance}}}").exit_status == 0


@pytest.mark.parametrize(("run", "changes"), [("shard", {"total_cases": 601}), ("killed", {"finished_at": None})])
def test_nothing_allows_a_lone_shard_or_an_unfinished_run(database, gate, run, changes):
    add_classification(database, run, LABELS, GOOD, **changes)
    assert gate(run, EASY, allow="{coverage_at_least: 0}").result == "inconclusive"
    assert gate("good", NO_WORSE, baseline=run, allow="{coverage_at_least: 0}").result == "inconclusive"


def test_an_undefined_figure_never_passes(database, gate):
    add_classification(database, "empty", np.zeros((50, 2)), GOOD[:50], classes=ABSENT)
    rules = [f"{{metric: auroc, class: {name}, at_least: 0}}" for name in "AC"]
    verdict = gate("empty", *rules, allow="{missing_classes: true, patients_at_least: 0}")
    assert results(verdict) == ["inconclusive"] * 2


def test_stages_coverage_and_latency_are_gated_alike(database, gate):
    add_conversations(database, "talk", [(True, at % 2 == 0) for at in range(200)], failed=[0])
    verdict = gate(
        "talk",
        "{metric: end_to_end, path: revision_free, stage: detection, at_least: 0.9}",
        "{metric: oracle_passed, level: fine, every: lesion, at_least: 0.9}",
        "{metric: latency_p95_ms, at_most: 150}",
        "{metric: coverage, at_least: 1}",
        allow="{coverage_at_least: 0.98}",
    )
    assert results(verdict) == ["pass", "pass", "fail", "pass", "fail"]
    assert "1 cases failed" in verdict.notes[0]


def test_a_figure_from_a_view_that_the_gate_never_heard_of_can_be_gated(tmp_path):
    connection = empty_database()
    add_classification(connection, "run", LABELS, GOOD)
    connection.execute("CREATE TABLE earlier AS FROM all_figures")
    connection.execute("""
        CREATE OR REPLACE VIEW all_figures AS FROM earlier UNION ALL BY NAME
        SELECT 'run' AS run, 'drift' AS metric, 'probe' AS part_by, 'blank' AS part, 'lower' AS better,
            -0.3 AS value, -0.4 AS low, -0.2 AS high""")
    (tmp_path / "policy.yaml").write_text("require: [{metric: drift, probe: blank, at_most: -0.1}]")
    assert decide(connection, load_policy(tmp_path / "policy.yaml"), "run").result == "pass"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{metric: aurco, class: A, at_least: 0}", "Did you mean 'auroc'"),
        ("{metric: auroc, class: Z, at_least: 0}", "no class 'Z'. Choose from: A, B"),
        ("{metric: auroc, at_least: 0}", "add `every: class`"),
        ("{metric: map, class: A, at_least: 0}", "no breakdown of map by 'class'"),
        ("{metric: map, site: nort, at_least: 0}", "Did you mean 'north'"),
        ("{metric: map, site: all, at_least: 0}", "Write `every: site`"),
        ("{metric: map, every: sex, at_least: 0}", "no breakdown of map by 'sex'"),
        ("{metric: deployment_ppv, class: A, threshold: 0.5, at_least: 0}", "no deployment prevalence"),
        (NO_WORSE, "give --baseline"),
    ],
)
def test_a_rule_that_fits_nothing_is_an_error(gate, rule, message):
    with pytest.raises(InputError, match=message):
        gate("sites", rule)
