"""What follows a detection run: gates on missing results, compare, the audit, a Job's shards, and the report."""

import json
import os
import subprocess

import pytest

from support.browser import browser_page
from support.commands import cxrgate, query, start
from support.marked_study import marked_study
from support.marking import import_marks
from support.servers import ROOT, free_port

CPM = "metric: cpm, at_least: 0.8"
METRICS = """
    SELECT metric, class, group_by, group_value, round(value, 9), round(low, 6), round(high, 6) FROM metrics
    WHERE run = ? AND metric IN ('cpm', 'ap50', 'auroc', 'sensitivity', 'false_per_image') ORDER BY ALL"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with marked_study(tmp_path_factory.mktemp("detect")) as study:
        study.run("fixed")
        yield study


def test_points_go_by_their_centre(study):
    assert "marks points" in study.run("points", "--hit", "iou:0.5", name="refused", status=None)[0].err
    study.run("points")
    assert query(study.db, "SELECT cpm, ap50 FROM froc_metrics WHERE run = 'points'") == [{"cpm": 1, "ap50": None}]
    assert study.gate("points", CPM, rest="expect: {hit: 'iou:0.2'}").status == 3


def test_marks_with_no_score_give_one_point_and_image_sized_ones_are_remarked_on(tmp_path):
    truth = [("a", "Heart", 40, 40, 60, 60), ("b",)]
    said = import_marks(tmp_path, truth, [("a", "Heart", 0, 0, 100, 100)], "--hit", "centre").out
    assert "one operating point" in said
    assert "Of 1 lesion found, 1 had a box that covers half the image" in said
    points = query(tmp_path / "r.duckdb", "SELECT threshold, false_per_image, sensitivity FROM froc_points")
    assert points == [{"threshold": None, "false_per_image": 0, "sensitivity": 1}]


@pytest.mark.parametrize(("habit", "fate"), [("unparsed", "unscored"), ("fails", "failed")])
def test_an_image_with_no_result_earns_no_pass(study, habit, fate):
    study.run(habit, status=3 if habit == "fails" else 0)
    (flow,) = query(study.db, "FROM case_flow WHERE run = ?", habit)
    assert (flow["listed"], flow[fate], flow["scored"], flow["missing_positives"]) == (96, 4, 92, 4)
    assert study.gate(habit, CPM, rest="missing: worst\ndeclined: negative").status == 3


def test_a_run_with_a_tag_of_its_own_asks_the_model(study):
    assert study.run("boxes", "--hit", "centre", "--tag", "release=2", name="next")[1] == 96


def test_excluding_a_case_earns_no_pass(study):
    (listed := study.folder / "exclude.csv").write_text("case_id,reason\n001.png,hard\n")
    study.run("boxes", "--exclude", listed, name="fewer")
    ran = study.gate("fewer", CPM)
    assert (ran.status, "allow: excluded" in ran.out) == (3, True)


def test_the_right_images_for_the_wrong_place_lose_only_where_place_counts(study):
    rows = cxrgate("compare", "boxes", "fixed", "--db", study.db, "--format", "json").json()
    overall = {row["metric"]: row["difference"] for row in rows if row["class"] is None and row["group_by"] is None}
    assert (overall["cpm"], overall["on_lesion"], overall["auroc"]) == (-1, -1, 0)


@pytest.mark.parametrize(("run", "result"), [("boxes", "clear"), ("fixed", "flagged")])
def test_the_audit_sees_whether_marks_move_with_the_anatomy(study, run, result):
    cxrgate("audit", run, "--probes", "flip,shift", "--no-leakage", "--db", study.db)
    findings = query(study.db, "FROM audit_findings WHERE run = ? AND probe <> 'repeat'", run)
    assert {row["probe"]: row["result"] for row in findings} == {"flip": result, "shift": result}, findings


def test_the_report_of_a_failed_gate_draws_each_shape_at_its_place_on_the_radiograph(study):
    report = study.folder / "report.html"
    rule = "metric: cpm, no_worse_than_baseline_by: 0.1"
    assert study.gate("fixed", rule, more=("--baseline", "boxes")).status == 1
    cxrgate("report", "fixed", "--with-images", "--out", report, "--db", study.db, status=0)
    assert ".png" not in report.read_text()
    with browser_page() as page:
        page.goto(report.as_uri())
        assert page.locator(".froc svg").is_visible()
        assert page.locator("p.key").first.bounding_box()["width"] > 300, "the section's styles reach the verdict"
        picture = page.locator(".radiograph").first
        whole, mark = (picture.locator(part).bounding_box() for part in ("image", ".is-false rect"))
        assert picture.locator(".is-missed").count() == 1
    centre = [(mark[at] + mark[side] / 2 - whole[at]) / whole[side] for at, side in (("x", "width"), ("y", "height"))]
    assert centre == pytest.approx([11 / 100, 66 / 80], abs=0.005)


def test_the_pods_of_a_job_merge_their_shards_into_the_same_metrics(study, tmp_path, monkeypatch):
    def in_this_process(*arguments, capture=False):
        ran = cxrgate(*arguments)
        return subprocess.CompletedProcess(arguments, ran.status, ran.out.encode())

    monkeypatch.setattr("cxrgate.job.steps.cxrgate", in_this_process)
    monkeypatch.setenv("PYTHONPATH", f"{study.plugins}{os.pathsep}{ROOT / 'tests'}", prepend=os.pathsep)
    address, config = f"127.0.0.1:{free_port()}", tmp_path / "gateway.yaml"
    config.write_text(json.dumps({"listen": address, "models": {"m": {"endpoint": "marker://here"}}}))
    pod = ["job", "--results", tmp_path, "--name", "job", "--uid", "00000001", "--evaluation", "release"]
    pod += ["--model", "m", "--gateway", address, "--policy", study.policy(CPM)]
    with start("serve", "--config", config) as gateway:
        try:
            assert "listening" in gateway.stderr.readline()
            for shard in "0/2", "1/2":
                cxrgate(*pod, "--shard", shard, "--", "detect", study.truth, "--images", study.folder, status=0)
        finally:
            gateway.kill()
    assert json.loads((tmp_path / "job-00000001" / "verdict.json").read_text())[0]["verdict"] == "pass"
    assert query(tmp_path / "cxrgate.duckdb", METRICS, "job-00000001") == query(study.db, METRICS, "boxes")
