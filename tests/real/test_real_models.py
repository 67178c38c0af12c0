"""Whole commands against a real VLM and real Triton."""

import json
import shutil

import pytest

from support.bundles import Bundle
from support.commands import cxrgate, query


@pytest.fixture
def bundle(shared, tmp_path):
    """One case on each path, with real radiographs. Cardiomegaly's paths are the shortest."""
    bundle = Bundle(tmp_path, lesions=["cardiomegaly"])
    radiographs = sorted((shared / "data" / "nih" / "images").glob("*.png"))
    for image, radiograph in zip(sorted(tmp_path.rglob("*.png")), radiographs, strict=False):
        shutil.copyfile(radiograph, image)
    return bundle


def test_a_case_on_each_path_goes_to_smolvlm_and_its_replies_and_figures_are_stored(bundle, vlm, tmp_path):
    db, model = tmp_path / "db", ("--endpoint", vlm.url, "--model", vlm.model)
    cxrgate("run", "chexpercept", tmp_path, *model, "--db", db, "--max-tokens", "12", "--concurrency", "2", status=0)
    responses = query(db, "FROM responses")
    assert {f"{row['case_id']}/{row['step']}" for row in responses} == set(bundle.truth)
    assert all(row["reply"].strip() and row["input_tokens"] > 64 and row["outcome"] != "failed" for row in responses)
    stages = query(
        db, "SELECT path, count(*) AS stages FROM stage_metrics WHERE n = 1 AND end_to_end IN (0, 1) GROUP BY ALL"
    )
    assert {row["path"]: row["stages"] for row in stages} == {
        "revision_required": 3,
        "revision_free": 2,
        "lesion_free": 1,
    }


def test_the_same_benchmark_runs_on_a_vlm_inside_triton(bundle, triton, tmp_path):
    del bundle.cases["cardiomegaly_revision_required_0"]
    bundle.save()
    triton.load("vlm")
    db, model = tmp_path / "db", ("--endpoint", triton.endpoint, "--model", "vlm")
    cxrgate("run", "chexpercept", tmp_path, *model, "--db", db, "--max-tokens", "8", status=0)
    responses = query(db, "FROM responses")
    assert len(responses) == 3
    assert all(
        row["reply"].strip() and "Which?" not in row["reply"] and row["model_version"] == "1" for row in responses
    )


@pytest.mark.parametrize(("name", "check"), [("baseline", "scores differ"), ("lung_baseline", "masks differ")])
def test_check_passes_tritons_baselines(triton, name, check):
    ran = cxrgate("check", "--endpoint", triton.endpoint, "--model", name, "--format", "json", status=0)
    results = {finding["check"]: finding["result"] for finding in json.loads(ran.out)}
    assert results[check] == results["repeats itself"] == results["reachable"] == "pass"


def test_check_catches_a_wrong_input_range_and_confirms_the_right_one(triton, shared, tmp_path):
    nih, db = shared / "data" / "nih", tmp_path / "db"
    model = ("--endpoint", triton.endpoint, "--model", "baseline")
    cxrgate(
        "run", "classify", nih / "labels.csv", "--images", nih / "images", *model, "--limit", "5", "--db", db, status=0
    )
    wide = "PIVOT (SELECT case_id AS image, class, score FROM scores) ON class USING max(score)"
    (tmp_path / "own.csv").write_text(cxrgate("sql", wide, "--db", db, "--format", "csv", status=0).out)
    vendor = ("--scores", tmp_path / "own.csv", "--images", nih / "images")
    assert "PASS  your scores" in cxrgate("check", *model, *vendor, status=0).out
    wrong = {"models": {"baseline": {"endpoint": triton.endpoint, "preprocess": {"input_range": [0, 0.001]}}}}
    (tmp_path / "wrong.yaml").write_text(json.dumps(wrong))
    ran = cxrgate("check", "--config", tmp_path / "wrong.yaml", "--model", "baseline", *vendor, status=1)
    assert "FAIL  your scores" in ran.out


def test_an_audit_finds_that_the_lung_baseline_uses_the_picture(triton, shared, tmp_path):
    db, model = ("--db", tmp_path / "db"), ("--endpoint", triton.endpoint, "--model", "lung_baseline")
    cxrgate("run", "segment", shared / "data" / "hannover" / "lungs.csv", *model, "--name", "r", *db, status=0)
    findings = cxrgate("audit", "r", "--probes", "blank,other_patient,reordered", *db, "--format", "json").json()
    results = {finding["probe"]: finding["result"] for finding in findings}
    assert [results.get(probe) for probe in ("blank", "other_patient", "reordered")] == ["clear", "clear", None]
    assert query(db[1], "SELECT DISTINCT change FROM audit_metrics WHERE probe = 'repeat'") == [{"change": 0}]
    assert query(db[1], "SELECT max(high) < 0 AS falls FROM audit_metrics WHERE probe = 'blank'") == [{"falls": True}]
