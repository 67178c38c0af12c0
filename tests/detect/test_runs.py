"""`run detect` through the gateway, and its verdicts. tests/real/test_detect_evidence.py has the slower steps."""

import json

import pytest

import cxrgate as api
from support.commands import cxrgate, query
from support.marked_study import marked_study
from support.marking import import_marks

CPM = "metric: cpm, at_least: 0.8"
SHOWN = "metric: sensitivity, threshold: stored, at_least: 0.8"
JSON = ("--format", "json")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with marked_study(tmp_path_factory.mktemp("detect")) as study:
        yield study


def test_a_perfect_model_keeps_an_interval_and_passes_only_where_its_scores_reach(study):
    (row,) = query(study.db, "FROM froc_metrics WHERE run = 'boxes'")
    assert (row["images"], row["lesions"], row["marks"], row["cpm"], row["ap50"]) == (96, 64, 64, 1, 1)
    assert 0.9 < row["cpm_low"] < 0.97
    rules = CPM, f"{CPM}, every: lesion_size", "metric: sensitivity, class: Nodule, threshold: 0.8, at_least: 0.8"
    judged = json.loads(study.gate("boxes", *rules, rest="expect: {hit: 'iou:0.2'}", more=JSON).out)
    assert [row["result"] for row in judged] == ["pass", "pass", "fail"]
    assert "hit iou:0.2" in judged[0]["description"]


def test_a_classs_auroc_takes_a_published_method(study):
    rule = "metric: auroc, class: Nodule, method: obuchowski"
    rules = f"{rule}, at_least: 0.8", f"{rule}, no_worse_than_baseline_by: 0.1"
    own, paired = json.loads(study.gate("boxes", *rules, more=(*JSON, "--baseline", "boxes")).out)
    assert (own["method"], own["low"], own["result"], "no width" in own["reason"]) == (
        "obuchowski",
        1,
        "inconclusive",
        True,
    )
    assert (paired["method"], paired["low"], paired["high"]) == ("obuchowski", 0, 0)


def test_another_hit_rule_needs_no_call_and_is_not_compared(study):
    ran, calls = study.run("boxes", "--hit", "distance:0.01", "--threshold", "0.9", name="near")
    assert (calls, "replies that the model gave in run boxes" in ran.out) == (0, True)
    (row,) = query(study.db, "SELECT cpm, sensitivity FROM froc_metrics WHERE run = 'near'")
    assert row == {"cpm": 1, "sensitivity": 4 / 64}
    assert "their hit differs" in cxrgate("compare", "boxes", "near", "--db", study.db, status=2).err


def test_a_declined_image_earns_no_pass_unless_it_counts_as_unmarked(study):
    study.run("declines")
    (flow,) = query(study.db, "FROM case_flow WHERE run = 'declines'")
    assert (flow["listed"], flow["declined"], flow["scored"], flow["missing_positives"]) == (96, 4, 92, 4)
    # Only a share of lesions has a worst case.
    cpm, shown = json.loads(study.gate("declines", CPM, SHOWN, rest="missing: worst", more=JSON).out)
    assert (cpm["result"], shown["result"], shown["value"]) == ("inconclusive", "pass", 60 / 64)
    rules = CPM, "metric: decline_rate, at_most: 0.2"
    cpm, rate = study.gate("declines", *rules, rest="declined: negative", more=JSON).json()
    assert (cpm["value"], rate["value"]) == pytest.approx((60 / 64, 4 / 96))


def test_exported_marks_import_with_a_caveat_and_cannot_be_retuned_into_a_pass(study):
    marks, results, policy = study.folder / "marks.csv", api.Results(study.db), study.policy(SHOWN)
    results.export("boxes", out=marks)
    verdict = results.gate(policy, results.import_detect(study.truth, marks, name="high", threshold=0.9))
    assert (verdict.result, "cannot show what was withheld" in " ".join(verdict.notes)) == ("fail", True)
    verdict = results.gate(policy, results.import_detect(study.truth, marks, name="again", policy=policy))
    ((result, value, reason),) = verdict.rules.select("result, value, reason").fetchall()
    assert (result, value, "Run high has these very predictions" in reason) == ("inconclusive", 1, True)


def test_floods_and_lax_rules_are_remarked_on_and_other_scales_are_not_compared(tmp_path):
    truth, db = [("a", "N", 40, 40, 60, 60), ("b",)], ("--db", tmp_path / "r.duckdb")
    marks = [("b", "N", x, 5, x + 9, 14, 0.9) for x in range(17)]
    lax, mild = (("--hit", f"distance:{share}", "--lesion-sizes", "10,30mm") for share in (0.06, 0.05))
    said = import_marks(tmp_path, truth, marks, *lax, "--spacing", 1, "--image-size", 100, name="a").out
    assert ("8.5 false marks an image of N" in said, "distance:0.06 is so lax" in said) == (True, True)
    said = import_marks(tmp_path, truth, marks[1:], *mild, "--spacing", 1, "--image-size", 100, name="b").out
    assert ("by chance" in said, "so lax" in said) == (False, False)
    for spacing, side, differs in (2, 100, "spacings differs (1x1 and 2x2)"), (1, 900, "(100x100 and 900x900)"):
        import_marks(tmp_path, truth, marks, *mild, "--spacing", spacing, "--image-size", side, name=f"c{side}")
        assert differs in cxrgate("compare", "b", f"c{side}", *db, status=2).err
