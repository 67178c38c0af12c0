"""What a policy makes of declines. The run is the one of `misses`: 40 of its 100 positives score low."""

import csv

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from cxrgate import Results
from cxrgate.decide.gate import decide
from cxrgate.decide.policy import load_policy
from cxrgate.store import Store
from support.studies import SENSITIVITY, Study, misses

LABELS, SCORES = misses()
SITES = np.array(["north", "south"] * 200)
HARD_POSITIVES, SOME_NEGATIVES = np.arange(40), np.arange(100, 130)
SPECIFICITY = "{metric: specificity, class: Mass, threshold: 0.5, at_least: 0.9}"


def declining(study, run, declined, scores=SCORES):
    ids = [f"i{at}.png" for at in range(len(LABELS))]
    marked = np.isin(np.arange(len(LABELS)), declined)
    truth = study.table("labels.csv", image=ids, Mass=LABELS, site=SITES, patient=[f"p{name}" for name in ids])
    reasons = np.where(marked, "=unsure", "")
    results = study.table("scores.csv", image=ids, Mass=np.where(marked, np.nan, scores), declined=reasons)
    import_as(study, run, truth, results)


def import_as(study, run, labels, predictions):
    Results(study.db).import_classify(labels, predictions, name=run)


def judged(study, run, *rules, top="", baseline=None):
    """The rows of `study.gate`, without the cost of storing them."""
    with Store(study.db).reading() as connection:
        return decide(connection, load_policy(study.policy(*rules, top=top)), run, baseline).rows()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("declines"))
    declining(study, "honest", [])
    declining(study, "both", [*HARD_POSITIVES, *SOME_NEGATIVES])
    return study


def test_by_default_declines_are_a_shortcoming_of_every_rule_but_their_own(study):
    rules = SENSITIVITY, "{metric: ece, class: Mass, at_most: 0.5}", "{metric: decline_rate, at_most: 0.25}"
    sensitivity, ece, rate = study.gate("both", *rules)
    assert (sensitivity["value"], sensitivity["result"], ece["result"]) == (1, "inconclusive", "inconclusive")
    assert "The model declined 70 cases, and the policy does not say how declines count" in sensitivity["reason"]
    assert (rate["value"], rate["result"]) == (70 / 400, "pass")
    assert study.result("honest", "{metric: decline_rate, every: site, at_most: 0.05}") == "pass"


@pytest.mark.parametrize(("way", "positives", "negatives"), [("negative", 0, 0), ("positive", 1, 1), ("wrong", 0, 1)])
def test_every_metric_takes_a_decline_for_the_call_that_the_policy_names(study, way, positives, negatives):
    scores = SCORES.copy()
    scores[HARD_POSITIVES], scores[SOME_NEGATIVES] = positives, negatives
    called, truth = scores >= 0.5, LABELS == 1
    by_site = [called[truth & (site == SITES)].mean() for site in ("north", "south")]
    expected = {
        "auroc, class: Mass": roc_auc_score(LABELS, scores),
        "map": average_precision_score(LABELS, scores),
        "brier, class: Mass": np.mean((scores - LABELS) ** 2),
        "sensitivity, class: Mass, threshold: 0.5": called[truth].mean(),
        "sensitivity, class: Mass, threshold: stored, site: south": by_site[1],
        "sensitivity_gap, class: Mass, threshold: 0.5": abs(by_site[0] - by_site[1]),
        "ppv, class: Mass, threshold: 0.5": truth[called].mean(),
        "npv, class: Mass, threshold: 0.5": 1 - truth[~called].mean(),
        # No score is under 0, and yet a decline that counts as negative is.
        "specificity, class: Mass, threshold: 0": 0.1 * (1 - negatives),
    }
    rows = judged(study, "both", *(f"{{metric: {rule}, at_most: 1}}" for rule in expected), top=f"declined: {way}")
    assert [row["value"] for row in rows] == pytest.approx(list(expected.values()))
    assert (rows[0]["result"], rows[0]["n"], rows[0]["coverage"]) == ("pass", 400, 330 / 400)
    assert f"The model declined 70 cases, counted as {way}." in rows[0]["reason"]


def test_declines_cannot_cancel_the_calibration_error_of_other_scores(study):
    # The negatives' scores are too high by 0.05 each, which 15 positives at 0 would make up for in one bin.
    declining(study, "cancelling", np.arange(15), np.where(LABELS == 1, 1, 0.05))
    for way in "negative", "wrong":
        (row,) = judged(study, "cancelling", "{metric: ece, class: Mass, at_most: 0.04}", top=f"declined: {way}")
        assert (row["value"], row["result"] == "pass") == (pytest.approx(30 / 400), False)


def test_declining_the_false_alarms_or_a_whole_site_earns_nothing(study):
    # The negatives that it scored are all right, and it declined a tenth of them.
    rule = SPECIFICITY.replace("0.9", "0.95")
    ways = ["allow: {coverage_at_least: 0.8}", "declined: wrong", "missing: worst"]
    assert [study.result("both", rule, top=top) for top in ways] == ["inconclusive", "fail", "fail"]

    declining(study, "site", np.flatnonzero(SITES == "south"))
    rules = (
        "{metric: auroc, class: Mass, site: south, at_least: 0.5}",
        "{metric: auroc_gap, class: Mass, at_most: 0.4}",
        "{metric: decline_rate, site: south, at_most: 0.6}",
    )
    for top, result in ("allow: {coverage_at_least: 0}", "inconclusive"), ("declined: wrong", "fail"):
        assert [row["result"] for row in judged(study, "site", *rules, top=top)] == [result, result, "fail"]


def test_the_baselines_declines_count_in_the_same_way(study):
    changes = {"specificity": -0.1, "deployment_npv, prevalence: 0.5": 0.9 / 1.3 - 1 / 1.4}
    rules = [f"{{metric: {each}, class: Mass, threshold: 0.5, no_worse_than_baseline_by: 0.3}}" for each in changes]
    for run, baseline, sign, who in ("both", "honest", 1, "The model"), ("honest", "both", -1, "The baseline"):
        unsaid, counted = (judged(study, run, *rules, baseline=baseline, top=top) for top in ("", "declined: wrong"))
        assert [row["result"] for row in unsaid + counted] == ["inconclusive"] * 2 + ["pass"] * 2
        assert [sign * row["value"] for row in counted] == pytest.approx(list(changes.values()))
        assert all(f"{who} declined 70 cases, and the policy" in row["reason"] for row in unsaid)
        assert all(f"{who} declined 70 cases, counted as wrong" in row["reason"] for row in counted)


def test_the_rate_is_compared_where_either_run_declines(study):
    def rates(*runs):
        rows = study.command("compare", *runs, "--format", "json").json()
        return [row["difference"] for row in rows if row["metric"] == "decline_rate"]

    assert (rates("both", "honest"), rates("honest", "honest")) == (pytest.approx([-0.175] * 3), [])
    assert study.result("both", "{metric: decline_rate, no_worse_than_baseline_by: 0.05}", baseline="honest") == "fail"


def test_an_export_keeps_its_declines_and_one_without_them_earns_nothing(study):
    study.command("export", "both", "--out", exported := study.folder / "exported.csv")
    import_as(study, "again", study.folder / "labels.csv", exported)
    assert study.sql("SELECT reason, count(*) AS n FROM declines WHERE run = 'again' GROUP BY 1") == [
        {"reason": "=unsure", "n": 70}
    ]
    with exported.open() as file:
        rows = list(csv.DictReader(file))
    stripped = study.table("stripped.csv", **{name: [row[name] for row in rows] for name in ("image", "Mass")})
    refused = study.command("import", "classify", study.folder / "labels.csv", stripped, "--name", "again", status=2)
    assert "declines" in refused.err
    import_as(study, "stripped", study.folder / "labels.csv", stripped)
    rows = judged(study, "stripped", SENSITIVITY, "{metric: decline_rate, at_most: 0.05}", top="declined: positive")
    assert [row["result"] for row in rows] == ["inconclusive"] * 2


def test_a_declined_lateral_does_not_take_back_a_false_alarm_on_the_frontal(study):
    ids, views = [f"{at}.png" for at in range(40)], ["PA", "LL"] * 20
    truth = study.table("studies.csv", image=ids, study=np.arange(40) // 2, view=views, Mass=np.arange(40) < 20)
    results = study.table("images.csv", image=ids, Mass=[0.9, np.nan] * 20, declined=["no", "yes"] * 20)
    ran = study.command("import", "classify", truth, results, "--by-study", "--name", "studies")
    assert "Every prediction for LL is blank or declined" in ran.out
    study.command("export", "studies", "--out", exported := study.folder / "by_study.csv")
    import_as(study, "studies again", truth, exported)
    for run in "studies", "studies again":
        (row,) = judged(study, run, SPECIFICITY, top="declined: negative")
        assert (row["value"], row["result"], "--views" in " ".join(row["notes"])) == (0, "fail", True)


def test_a_row_with_a_decline_and_all_its_scores_is_refused(study):
    results = study.table("both.csv", image=["i0.png"], Mass=[0], declined=["child"])
    ran = study.command("import", "classify", study.folder / "labels.csv", results, status=2)
    assert "row 2, column 'declined': 'child' says that the row was declined" in ran.err
