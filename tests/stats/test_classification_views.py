import itertools
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.class_metrics import all_keys, class_intervals
from cxrgate.stats.intervals import compute_intervals, read_results
from cxrgate.stats.proportions import wilson
from cxrgate.store import fetch
from support.scored import add_classification, add_conversations, empty_database, noisy_scores

GENERATOR = np.random.default_rng(0)
LABELS = (GENERATOR.random((400, 4)) < [0.3, 0.06, 0.2, 0]).astype(float)
LABELS[300:, 2] = np.nan
SCORES = noisy_scores(LABELS, 1.5).round(2)
SCORES[:8, 1] = np.nan
CLASSES = [
    {"class": "A", "seen": True, "threshold": 0.4, "deployment_prevalence": 0.01},
    {"class": "B", "seen": True},
    {"class": "C", "seen": False, "training_prevalence": 0.005},
    {"class": "D"},
]
NAMES = itertools.count()


def facts(at):
    return {"patient": f"p{at // 2}", "site": "north" if at < 300 else "south", "attributes": {"sex": "FM"[at % 3 % 2]}}


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    add_classification(connection, "run", LABELS, SCORES, classes=CLASSES, facts=facts)
    return connection


def by(connection, view, column, where="true", run="run"):
    return {row[column]: row for row in fetch(connection, f"FROM {view} WHERE run = ? AND {where}", [run])}


label = st.sampled_from([0, 0, 1, np.nan])
score = st.one_of(st.sampled_from([0, 0.2, 0.5, 1, np.nan]), st.floats(0, 1))


@settings(
    derandomize=True,
    deadline=None,
    max_examples=20,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.lists(st.tuples(label, score), min_size=8, max_size=8), min_size=1, max_size=25))
def test_ap_auroc_and_f1_equal_scikit_learn_with_ties_unknown_labels_and_empty_classes(database, cells):
    labels, scores = np.array(cells, float).transpose(2, 0, 1)
    run = f"drawn-{next(NAMES)}"
    add_classification(database, run, labels, scores, with_intervals=False)
    found = by(database, "class_metrics", "class", run=run)
    assert len(found) == 8
    for name, truth, given_scores in zip("ABCDEFGH", labels.T, scores.T, strict=True):
        counted = ~np.isnan(truth + given_scores)
        y, s = truth[counted], given_scores[counted]
        expected = {
            "n": len(y),
            "ap": metrics.average_precision_score(y, s) if y.any() else None,
            "auroc": metrics.roc_auc_score(y, s) if len(set(y)) == 2 else None,
            "f1": metrics.f1_score(y, s >= 0.5) if y.any() else None,
            "brier": np.mean((s - y) ** 2) if len(y) else None,
        }
        assert {column: found[name][column] for column in expected} == pytest.approx(expected, abs=1e-12)


def test_ece_bins_are_closed_above_and_hold_zero_in_the_first(database):
    add_classification(
        database, "edges", [[1], [0], [1], [0], [0]], [[0], [0.05], [0.2], [0.21], [1]], with_intervals=False
    )
    assert by(database, "class_metrics", "class", run="edges")["A"]["ece"] == pytest.approx((0.95 + 0.8 + 0.21 + 1) / 5)
    bins = by(database, "reliability_points", "bin", run="edges")
    assert {number: row["n"] for number, row in bins.items()} == {1: 2, 3: 1, 4: 1, 15: 1}


def test_threshold_figures_follow_from_the_confusion_matrix(database):
    (tn, fp), (fn, tp) = metrics.confusion_matrix(LABELS[:, 0], SCORES[:, 0] >= 0.4)
    sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    expected = {
        **{"sensitivity": sensitivity, "specificity": specificity, "ppv": tp / (tp + fp), "npv": tn / (tn + fn)},
        **{"lr_positive": sensitivity / (1 - specificity), "lr_negative": (1 - sensitivity) / specificity},
        "deployment_ppv": sensitivity / (sensitivity + 99 * (1 - specificity)),
        "prevalence": LABELS[:, 0].mean(),
    }
    row = by(database, "class_metrics", "class")["A"]
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_coverage_is_scored_over_labelled(database):
    coverage = {name: row["coverage"] for name, row in by(database, "class_metrics", "class").items()}
    assert coverage == {"A": 1, "B": 392 / 400, "C": 1, "D": 1}
    whole = by(database, "metrics", "metric", "class IS NULL AND group_by IS NULL")
    assert whole["coverage"]["value"] == whole["map"]["coverage"] == pytest.approx(1492 / 1500)


def test_means_take_the_defined_classes_and_bands_prefer_training_counts(database):
    classes, bands = by(database, "class_metrics", "class"), by(database, "longtail_metrics", "band")
    assert {name: row["band"] for name, row in classes.items()} == {
        "A": "head",
        "B": "medium",
        "C": "tail",
        "D": "tail",
    }
    assert {name: row["classes"] for name, row in bands.items()} == {"all": 3, "head": 1, "medium": 1, "tail": 1}
    assert bands["all"]["map"] == pytest.approx(np.mean([classes[name]["ap"] for name in "ABC"]))
    assert bands["all"]["mece"] == pytest.approx(np.mean([row["ece"] for row in classes.values()]))
    assert by(database, "seen_metrics", "seen")["unseen"]["mauroc"] == classes["C"]["auroc"]


def test_a_gap_names_the_worst_site_and_needs_the_same_classes_at_each(database):
    sites = by(database, "subgroup_metrics", "subgroup", "class = 'A' AND subgroup_by = 'site'")
    aurocs = {
        site: metrics.roc_auc_score(LABELS[rows, 0], SCORES[rows, 0])
        for site, rows in {"north": slice(300), "south": slice(300, None)}.items()
    }
    assert {site: row["auroc"] for site, row in sites.items()} == pytest.approx(aurocs)
    gaps = by(database, "subgroup_gaps", "class", "subgroup_by = 'site' AND metric IN ('auroc', 'mauroc')")
    assert gaps["A"]["low"] <= gaps["A"]["gap"] == pytest.approx(abs(aurocs["north"] - aurocs["south"]))
    assert gaps["A"]["high"] > gaps["A"]["gap"]
    assert gaps["A"]["worst_subgroup"] == min(aurocs, key=aurocs.get)
    assert (gaps["A"]["few_positives"], gaps["B"]["few_positives"]) == (False, True)
    assert gaps["C"]["gap"] is gaps[None]["gap"] is None


def test_subgroups_and_patients_whose_names_duckdb_hashes_alike_stay_apart(database):
    def alike(at):
        return {"site": ("Scanner3, room 2", "Scanner8, room 9")[at % 2], "patient": f"{at // 20:08}_{at % 20:07}"}

    add_classification(database, "alike", LABELS[:, :1], SCORES[:, :1], facts=alike, with_intervals=False)
    sites = by(database, "subgroup_metrics", "subgroup", "class = 'A' AND subgroup_by = 'site'", "alike")
    for at in 0, 1:
        own, row = (LABELS[at::2, 0], SCORES[at::2, 0]), sites[alike(at)["site"]]
        expected = metrics.average_precision_score(*own), metrics.roc_auc_score(*own)
        assert (row["ap"], row["auroc"]) == pytest.approx(expected)
    assert by(database, "case_flow", "class", run="alike")["A"]["patients"] == 400


def test_curves_equal_scikit_learn(database):
    fpr, tpr, _ = metrics.roc_curve(LABELS[:, 0], SCORES[:, 0], drop_intermediate=False)
    query = "SELECT {} WHERE run = 'run' AND class = 'A' ORDER BY threshold DESC"
    assert np.allclose(database.sql(query.format("fpr, tpr FROM roc_points")).fetchall(), np.c_[fpr, tpr][1:])
    recall, precision = np.array(database.sql(query.format("recall, precision FROM pr_points")).fetchall()).T
    area = np.diff(recall, prepend=0) @ precision
    assert area == pytest.approx(metrics.average_precision_score(LABELS[:, 0], SCORES[:, 0]))


def test_every_figure_in_sql_has_an_interval_around_the_same_value_in_numpy(database):
    cases = Cases(database, "run")
    classes = cases.classes("run")
    computed = class_intervals(cases, classes, all_keys(cases, classes))
    query = "FROM metrics WHERE run = 'run' AND value IS NOT NULL AND metric NOT IN ('coverage', 'decline_rate')"
    rows = fetch(database, query)
    assert {MetricKey.of(row): row["value"] for row in rows} == pytest.approx({k: v.value for k, v in computed.items()})
    assert len(rows) == len(computed) > 300
    assert all(row["low"] - 1e-12 <= row["value"] <= (row["high"] or np.inf) + 1e-12 for row in rows)


def test_intervals_do_not_depend_on_the_order_of_storing(database):
    order = GENERATOR.permutation(400).tolist()
    add_classification(
        database, "shuffled", LABELS, SCORES, classes=CLASSES, facts=facts, order=order, with_intervals=False
    )
    assert compute_intervals(read_results(database, "shuffled")) == compute_intervals(read_results(database, "run"))


def test_wilson_in_numpy_equals_wilson_in_sql(database):
    right, patients = GENERATOR.random((60, 2)) < 0.7, GENERATOR.integers(25, size=60)
    add_conversations(database, "talk", right)
    for at, patient in enumerate(patients.tolist()):
        database.execute(
            "UPDATE stored_cases SET patient = ? WHERE run = 'talk' AND case_id = ?", [patient, f"case-{at:05}"]
        )
    row = by(database, "step_metrics", "step", run="talk")["detection"]
    assert (row["accuracy"], row["low"], row["high"]) == pytest.approx(wilson(right[:, 0], patients))


@pytest.mark.parametrize(
    "view", ["metrics", "class_metrics", "longtail_metrics", "subgroup_gaps", "roc_points", "reliability_points"]
)
def test_a_query_on_one_run_scans_no_other(database, view):
    add_classification(database, f"z-{view}", [[1], [0]], [[0.9], [0.1]], with_intervals=False)
    (_, plan), *_ = database.sql(f"EXPLAIN (FORMAT json) FROM {view} WHERE run = 'run'").fetchall()

    def scans(nodes):
        for node in nodes:
            yield from [node["extra_info"]] if "Table" in node["extra_info"] else scans(node["children"])

    large = [scan for scan in scans(json.loads(plan)) if scan["Table"].endswith(("cases", "predictions", "results"))]
    assert large
    assert [scan for scan in large if "'run'" not in str(scan.get("Filters"))] == []
