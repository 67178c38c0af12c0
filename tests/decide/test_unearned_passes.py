"""Ways in which a bad model once passed, each beside the honest use that must still pass."""

import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from cxrgate.decide import gate as gating
from cxrgate.decide.verdict import FATES
from support.bundles import Bundle
from support.endpoint import ScriptedEndpoint
from support.scored import noisy_scores
from support.studies import SENSITIVITY, Study, misses


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_empty_masks_do_not_pass_on_the_images_that_hold_nothing(study):
    for folder in "truth", "blind", "sighted":
        (study.folder / folder).mkdir()
    for at in range(400):
        mask = np.zeros((8, 8), np.uint8)
        Image.fromarray(mask).save(study.folder / f"blind/{at}.png")
        mask[2:5, 2:5] = at < 10
        for folder in "truth", "sighted":
            Image.fromarray(mask).save(study.folder / f"{folder}/{at}.png")
    cases = study.table(
        "cases.csv", image=[f"{at}.png" for at in range(400)], mask=[f"truth/{at}.png" for at in range(400)]
    )
    for run in "blind", "sighted":
        study.command("import", "segment", cases, study.folder / run, "--name", run)
    rules = ["{metric: dice, at_least: 0.7}", "{metric: iou, at_least: 0.7}"]
    rules += ["{metric: hd95, at_most: 3}", "{metric: catastrophic, at_most: 0.3}"]

    assert study.sql("SELECT dice FROM segmentation_metrics WHERE run = 'blind'") == [{"dice": 0.975}]
    blind = study.gate("blind", *rules, "{metric: dice, no_worse_than_baseline_by: 0.1}", baseline="sighted")
    assert [(row["result"], row["n"]) for row in blind] == [("fail", 10)] * 5
    assert [row["value"] for row in blind] == pytest.approx([0, 0, 128**0.5, 1, -1])
    assert study.result("sighted", *rules) == "pass"
    (few,) = study.gate("sighted", rules[0], top="allow: {patients_at_least: 11}")
    assert (few["result"], few["fewest_patients"]) == ("inconclusive", 10)


def test_deleting_the_missed_positives_is_a_shortcoming(study):
    labels, scores = misses()
    study.import_("whole", labels, scores)
    study.import_("cut", labels, scores, withheld=range(40))
    assert study.result("whole", SENSITIVITY) == "fail"
    ran = study.command("gate", study.policy(SENSITIVITY), "cut", "--junit", study.folder / "junit.xml", status=3)
    assert "360 of 400 cases (90.0%) from 360 patients" in ran.out.splitlines()[0]
    assert "60 positives" in ran.out
    assert "(allow: unpredicted)" in ran.out
    properties = {each.get("name"): each.get("value") for each in ElementTree.parse(study.folder / "junit.xml").iter()}
    assert [properties[name] for name in ("listed", "cases_unpredicted", "cases_scored")] == ["400", "40", "360"]

    assert study.result("cut", "{metric: coverage, at_least: 1}") == "inconclusive"
    assert study.result("cut", SENSITIVITY, top="allow: {coverage_at_least: 0.5}") == "inconclusive"
    assert study.result("cut", SENSITIVITY, top="allow: {unpredicted: 0.15}") == "inconclusive"
    assert study.result("cut", SENSITIVITY, top="allow: {unpredicted: 0.4}") == "pass"
    assert study.result("cut", SENSITIVITY, top="allow: {unpredicted: true}") == "pass"
    (worst,) = study.gate("cut", SENSITIVITY, top="missing: worst")
    assert (worst["result"], worst["value"]) == ("fail", 0.6)
    no_worse = "{metric: auroc, class: Mass, no_worse_than_baseline_by: 0.1}"
    assert "The baseline has no prediction" in study.gate("whole", no_worse, baseline="cut")[0]["reason"]


def test_another_split_passes_with_its_share_in_the_first_line_unless_forbidden(study):
    labels, scores = (np.tile(each, 3) for each in misses(missed=0))
    study.import_("split", labels, scores, withheld=range(400, 1200))
    ran = study.command("gate", study.policy(SENSITIVITY), "split")
    assert re.match(r"PASS.* 400 of 1,200 cases \(33.3%\)", ran.out)
    assert study.result("split", SENSITIVITY, top="allow: {other_split: false}") == "inconclusive"
    study.import_("mixed", labels, scores, withheld=range(400, 1200), patient=[f"p{at % 1199}" for at in range(1200)])
    assert study.result("mixed", SENSITIVITY) == "inconclusive"


def test_a_coverage_allowance_holds_for_positives_and_negatives_separately(study):
    labels, scores = misses(positives=60, missed=20, negatives=1940)
    study.import_("blanks", labels, np.where(np.arange(2000) < 20, np.nan, scores))
    study.import_("unlucky", labels, np.where(np.arange(2000) >= 1990, np.nan, misses(60, 0, 1940)[1]))
    allow = "allow: {coverage_at_least: 0.99}"
    (row,) = study.gate("blanks", SENSITIVITY, top=allow)
    assert (row["result"], row["coverage"]) == ("inconclusive", 0.99)
    assert "Of the 60 positives of Mass, the scored are 66.66%" in row["reason"]
    assert study.result("unlucky", SENSITIVITY, top=allow) == "pass"

    specificity = "{metric: specificity, class: Mass, threshold: 0.5, at_least: 0.98}"
    assert study.gate("blanks", SENSITIVITY, top="missing: worst")[0]["value"] == pytest.approx(40 / 60)
    (row,) = study.gate("unlucky", specificity, top="missing: worst")
    assert (row["result"], row["value"]) == ("pass", pytest.approx(1930 / 1940))


def test_exclusions_cannot_turn_a_failure_into_a_pass(study):
    for run, missed, excluded in ("bad", 40, range(40)), ("good", 0, [0, 1, 200]):
        file = study.table("exclude.csv", case_id=[f"i{at}.png" for at in excluded], reason=["poor"] * len(excluded))
        study.import_(run, *misses(missed=missed), "--exclude", file)
    (row,) = study.gate("bad", SENSITIVITY)
    assert row["result"] == "inconclusive"
    assert "40 excluded cases could change it, to 0.600" in row["reason"]
    assert study.result("bad", SENSITIVITY, top="allow: {excluded: true}") == "pass"
    assert study.result("good", SENSITIVITY, "{metric: ece, class: Mass, at_most: 0.2}") == "pass"


def test_withholding_a_hard_class_does_not_raise_the_mean(study):
    labels, scores = misses(missed=0)
    study.import_("run", labels, scores, Hernia=labels)
    assert "The mean lacks Hernia" in study.gate("run", "{metric: mauroc, at_least: 0.8}")[0]["reason"]


def test_a_site_that_was_withheld_whole_does_not_vanish_from_every_site(study):
    labels, scores = misses(missed=0)
    sites = ["west" if at % 100 == 0 else ["north", "south"][at % 2] for at in range(400)]
    study.import_("run", labels, scores, withheld=range(0, 400, 100), site=sites)
    rows = study.gate("run", "{metric: auroc, class: Mass, every: site, at_least: 0.7}", top="missing: worst")
    assert rows[0]["verdict"] == "inconclusive"
    assert "left-out cases of site west" in rows[0]["reason"]


def test_a_scanner_that_was_excluded_whole_does_not_vanish_from_every_subgroup(study):
    file = study.table("exclude.csv", case_id=[f"i{at}.png" for at in range(5)], reason=["poor"] * 5)
    scanners = ["B" if at < 5 else "A" for at in range(400)]
    study.import_(
        "run", *misses(missed=5), "--exclude", file, scanner=scanners, sex=["FM"[at % 2] for at in range(400)]
    )
    rule = "{metric: auroc, class: Mass, every: subgroup, at_least: 0.6}"
    assert "left-out cases of scanner B" in study.gate("run", rule)[0]["reason"]
    assert study.result("run", rule, top="allow: {excluded: true}") == "pass"


def test_a_run_is_not_resumed_with_more_labels_than_it_accounts_for(study):
    labels, scores = (each[::-1] for each in misses())
    study.import_("run", labels[:360], scores[:360])
    ran = study.import_("run", labels, scores, withheld=range(360, 400), status=2)
    assert "labelled cases that have no prediction" in ran.err


def test_excluding_cases_from_the_baseline_does_not_hide_a_regression(study):
    file = study.table("exclude.csv", case_id=[f"i{at}.png" for at in range(40)], reason=["poor"] * 40)
    study.import_("old", *misses(missed=0), "--exclude", file)
    study.import_("new", *misses(missed=40))
    rule = SENSITIVITY.replace("at_least: 0.8", "no_worse_than_baseline_by: 0.05")
    (row,) = study.gate("new", rule, baseline="old")
    assert (row["result"], row["value"]) == ("inconclusive", 0)
    assert "The baseline excluded 40" in row["reason"]


def test_a_policy_can_fix_the_settings_that_define_its_metrics(study):
    for folder in "truth", "model":
        (study.folder / folder).mkdir()
    for at in range(40):
        Image.fromarray(np.ones((4, 4), np.uint8)).save(study.folder / f"truth/{at}.png")
        Image.fromarray((np.arange(16) < (16 if at < 20 else 2)).reshape(4, 4)).save(study.folder / f"model/{at}.png")
    names = [f"{at}.png" for at in range(40)]
    cases = study.table(
        "cases.csv", image=names, mask=[f"truth/{name}" for name in names], site=["A"] * 20 + ["B"] * 20
    )
    drop, failures = "{metric: dice_drop, every: site, at_most: 0.1}", "{metric: catastrophic, at_most: 0.2}"
    options = "--name", "run", "--catastrophic-below", "0.01", "--policy", study.policy(drop)
    study.command("import", "segment", cases, study.folder / "model", *options, "--home", "A")
    first, second = study.gate("run", drop, failures)
    assert (first["result"], first["description"]) == ("fail", "dice_drop (site B, from A) at most 0.1")
    assert (second["result"], second["description"]) == ("pass", "catastrophic (catastrophic below 0.01) at most 0.2")
    assert study.result("run", failures, top="expect: {catastrophic_below: 0.5}") == "inconclusive"
    assert study.result("run", failures, top="expect: {catastrophic_below: .010, home: a, classes: none}") == "pass"
    assert (
        "Did you mean 'home'" in study.command("gate", study.policy(drop, top="expect: {hom: A}"), "run", status=2).err
    )

    study.policy(drop)
    study.command("import", "segment", cases, study.folder / "model", *options, "--home", "B")
    (row,) = study.gate("run", drop)
    assert (row["result"], row["high"] < 0) == ("inconclusive", True)
    assert study.sql("SELECT outdated FROM verdicts ORDER BY decided_at") == [{"outdated": True}, {"outdated": False}]


def test_a_policy_can_fix_the_classes(study):
    labels, scores = misses(missed=0)
    ran = study.import_("run", labels, scores, "--classes", "Mass", Nodule=labels)
    assert "also has Nodule" in ran.out
    rule = "{metric: mauroc, at_least: 0.8}"
    assert study.result("run", rule, top="expect: {classes: [Nodule, Mass]}") == "inconclusive"
    assert study.result("run", rule, top="expect: {classes: [mass], views: none}") == "pass"


def test_a_policy_can_forbid_sparing_the_product_a_view(study):
    labels, scores = (np.repeat(each, 2) for each in misses(missed=0))
    studies = [f"s{at // 2}" for at in range(800)]
    study.import_(
        "run",
        labels,
        scores,
        "--by-study",
        withheld=range(1, 800, 2),
        study=studies,
        patient=studies,
        view=["PA", "AP"] * 400,
    )
    assert study.result("run", SENSITIVITY) == "pass"
    (row,) = study.gate("run", SENSITIVITY, top="expect: {unpredicted_views: none}")
    assert row["result"] == "inconclusive"
    assert "expects unpredicted_views to be none, but the run has AP" in row["reason"]


def test_case_flow_accounts_for_every_listed_case(study):
    labels, scores = misses(missed=0)
    labels[[0, 1, 399]], scores[[1, 2, 3, 4, 5]] = np.nan, np.nan
    file = study.table("exclude.csv", case_id=["i6.png", "i7.png"], reason=["poor"] * 2)
    patients = [f"p{at // 2}" for at in range(400)]
    study.import_("run", labels, scores, "--exclude", file, withheld=[7, 8, 398, 399], patient=patients)
    (flow,) = study.sql("FROM case_flow")
    assert [flow[name] for name in ("class", "listed", *FATES)] == ["Mass", 400, 2, 3, 2, 0, 0, 4, 389]
    assert (flow["patients"], flow["positives"], flow["missing_positives"]) == (195, 91, 7)
    rules = [SENSITIVITY.replace("sensitivity", metric) for metric in ("sensitivity", "specificity", "ppv")]
    rows = study.gate("run", *rules)
    assert [row["rests_on"] for row in rows] == ["91 positives", "298 negatives", "91 positive calls"]
    assert [rows[0][name] for name in ("n", "listed", "cases", "patients")] == [91, 400, 389, 195]
    study.command("report", "run", "--out", study.folder / "report.html")
    page = (study.folder / "report.html").read_text()
    assert "389 of 400 listed cases, from 195 patients" in page
    assert "91 positives" in page


def test_an_unused_patient_column_is_a_shortcoming_and_unknown_patients_are_said(study):
    labels, scores = misses(missed=0)
    study.import_("run", labels, scores, patient=None, **{"anon_patient_key": [f"A{at // 4}" for at in range(400)]})
    (row,) = study.gate("run", SENSITIVITY)
    assert row["result"] == "inconclusive"
    assert "--patient-column" in row["reason"]
    (row,) = study.gate("run", SENSITIVITY, top="allow: {unused_patient_ids: true}")
    assert row["result"] == "pass"
    assert any("patient" in note and "known" in note for note in row["notes"])


def test_equal_decisions_do_not_prove_one_model_and_equal_scores_do(study):
    labels, scores = misses(positives=50, missed=10, negatives=50)
    jittered = (scores > 0.5) * 0.8 + 0.1 + np.arange(100) * 1e-9
    for run, own in {"flags": (scores > 0.5) * 1, "jittered": jittered, "scores": scores}.items():
        study.import_(run, labels, own)
        study.import_(f"{run}-again", labels, own)
    rule = "{metric: sensitivity, class: Mass, threshold: 0.5, no_worse_than_baseline_by: 0.001}"
    for run in "flags", "jittered":
        (row,) = study.gate(f"{run}-again", rule, baseline=run)
        assert (row["result"], row["value"]) == ("inconclusive", 0)
        assert row["low"] < -0.05
    assert any("AUROC" in note and "Mass" in note for note in study.gate("flags", SENSITIVITY)[0]["notes"])
    assert study.result("flags", rule, baseline="flags") == "pass"
    assert study.result("scores-again", rule, baseline="scores") == "pass"


class TestThresholds:
    RULE = "{metric: sensitivity, class: Mass, threshold: stored, at_least: 0.8}"

    @pytest.fixture
    def study(self, study):
        study.import_("test", *misses(missed=20), "--policy", study.policy(self.RULE))
        study.import_("tuning", *misses(missed=20), prefix="t")
        return study

    def test_one_that_is_set_after_an_inconclusive_gate_does_not_pass(self, study):
        (first,) = study.gate("test", self.RULE)
        assert (first["result"], first["registered"]) == ("inconclusive", True)
        for change in ["--threshold", "0.005"], ["--sensitivity", "0.99", "--on", "tuning"]:
            study.command("thresholds", "test", *change)
            (row,) = study.gate("test", self.RULE)
            assert (row["result"], row["low"] > 0.8) == ("inconclusive", True)
            assert "(allow: changed_thresholds)" in row["reason"]
        assert sum(note.startswith("Earlier verdict on this run: inconclusive") for note in row["notes"]) == 2
        assert study.result("test", self.RULE, top="allow: {changed_thresholds: true}") == "pass"
        assert study.result("test", self.RULE.replace("stored", "0.005")) == "pass"

    def test_one_that_is_chosen_on_another_run_before_the_first_verdict_passes(self, study):
        for _ in range(2):
            study.command("thresholds", "test", "--sensitivity", "0.99", "--on", "tuning")
            (row,) = study.gate("test", self.RULE)
            assert (row["result"], row["registered"]) == ("pass", True)
        assert any("sensitivity 0.99 on tuning" in note for note in row["notes"])
        query = "SELECT threshold_set_at > started_at AS later FROM classes JOIN runs USING (run) ORDER BY run"
        assert study.sql(query) == [{"later": True}, {"later": False}]

    def test_retuning_the_baseline_or_the_prevalence_is_caught_too(self, study):
        study.command("thresholds", "test", "--prevalence", "0.001")
        npv = "{metric: deployment_npv, class: Mass, threshold: 0.5, at_least: 0.99}"
        assert "prevalence of Mass changed" in study.gate("test", npv)[0]["reason"]
        study.import_("old", *misses(missed=20))
        study.command("thresholds", "old", "--threshold", "0.95")
        (row,) = study.gate("test", self.RULE.replace("at_least: 0.8", "no_worse_than_baseline_by: 0"), baseline="old")
        assert (row["result"], row["low"] > 0) == ("inconclusive", True)

    def test_importing_the_same_predictions_again_with_another_threshold_does_not_pass(self, study):
        study.gate("test", self.RULE)
        study.import_("again", *misses(missed=20), "--policy", study.policy(self.RULE), "--threshold", "0.005")
        (row,) = study.gate("again", self.RULE)
        assert (row["result"], row["low"] > 0.8) == ("inconclusive", True)
        assert any(note.startswith("Earlier verdict on test") for note in row["notes"])

    def test_a_gate_that_overlaps_a_change_keeps_no_stale_pass(self, study, monkeypatch):
        study.command("thresholds", "tuning", "--threshold", "0.005")
        decide = gating.decide

        def overlapped(*arguments):
            verdict = decide(*arguments)
            monkeypatch.undo()
            study.command("thresholds", "tuning", "--threshold", "0.95")
            return dataclasses.replace(verdict, decided_at=gating.datetime.fromisoformat(gating.now()))

        monkeypatch.setattr(gating, "decide", overlapped)
        assert study.gate("tuning", self.RULE)[0]["verdict"] == "fail"
        stored = study.sql("SELECT verdict, outdated FROM verdicts ORDER BY decided_at")
        assert stored == [{"verdict": "pass", "outdated": True}, {"verdict": "fail", "outdated": False}]


@pytest.mark.parametrize(("unknown", "expected"), [(1000, "inconclusive"), (3, "pass")])
def test_cases_of_unknown_subgroup_block_a_pass_where_they_could_change_it(study, unknown, expected):
    labels = (np.random.default_rng(1).random(3000) < 0.4) * 1
    scores = np.where(np.arange(3000) < unknown, noisy_scores(labels, 0), noisy_scores(labels, 2.5))
    study.import_("run", labels, scores, sex=["" if at < unknown else "FM"[at % 2] for at in range(3000)])
    rules = [
        "{metric: auroc_gap, class: Mass, between: sex, at_most: 0.05}",
        "{metric: auroc, class: Mass, subgroup: {sex: F}, at_least: 0.9}",
        "{metric: sensitivity_gap, class: Mass, between: sex, threshold: 0.5, at_most: 0.1}",
    ]
    rows = study.gate("run", *rules)
    assert [row["result"] for row in rows] == [expected] * 3
    assert f"{unknown:,} cases have no recorded sex" in rows[0]["reason"]
    assert study.result("run", *rules, top="allow: {unknown_subgroups: true}") == "pass"


def test_a_baseline_with_other_wording_is_named_and_on_another_board(study):
    bundle = Bundle(study.folder)
    (study.folder / "wording.yaml").write_text("system: Be brief.")
    with ScriptedEndpoint(bundle.model()) as endpoint:
        for run, options in {"a": [], "b": [], "c": ["--wording", study.folder / "wording.yaml"]}.items():
            model = "--endpoint", endpoint.url, "--model", "scripted"
            study.command("run", "chexpercept", study.folder, *model, "--name", run, *options)
    a, b, c = (row["board"] for row in study.sql("SELECT board FROM leaderboard ORDER BY run"))
    assert a == b != c
    rule, named = "{metric: accuracy, no_worse_than_baseline_by: 0.1}", "The baseline c differs from a in its wording"
    assert any(named in note for note in study.gate("a", rule, baseline="c")[0]["notes"])
    assert named in study.command("compare", "c", "a").out
    assert "differs" not in study.command("compare", "b", "a").out
