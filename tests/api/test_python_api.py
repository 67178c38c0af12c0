import re
from pathlib import Path

import duckdb
import pytest

import cxrgate
from support.bundles import Bundle
from support.endpoint import ScriptedEndpoint

DOCS = Path(__file__).parents[2] / "docs"


def test_the_public_names_are_these_and_the_docs_list_them_all():
    names = ["CxrgateError", "Generation", "IncompleteError", "InputError", "Model", "Results", "Run", "Verdict"]
    methods = sorted(name for name in vars(cxrgate.Results) if not name.startswith("_"))
    assert cxrgate.__all__ == names
    assert methods == [
        *("audit", "check", "compare", "delete", "export", "gate"),
        *("import_chexpercept", "import_classify", "import_detect", "import_report_generation", "import_segment"),
        *("merge", "monitor", "plan", "readers", "relabel", "report"),
        *("run_chexpercept", "run_classify", "run_detect", "run_questions", "run_report_generation"),
        *("run_segment", "sql", "thresholds"),
    ]
    documented = set(re.findall(r"`(\w+)", (DOCS / "python.md").read_text()))
    assert {*names, *methods} <= documented


async def test_a_notebook_runs_compares_gates_audits_and_reports_inside_its_event_loop(tmp_path):
    bundle, results = Bundle(tmp_path, copies=10), cxrgate.Results(str(tmp_path / "db"))
    with ScriptedEndpoint(bundle.model()) as endpoint:
        model = cxrgate.Model("m", endpoint=endpoint.url)
        good = results.run_chexpercept(str(tmp_path), model, name="good", concurrency=4)
        endpoint.reply = bundle.model({"detection": "Answer: 2"})
        worse = results.run_chexpercept(tmp_path, model, name="worse", generation=cxrgate.Generation(max_tokens=9))
        findings = results.audit(worse, probes=["repeat"], sample=12)
    assert good == cxrgate.Run("good", 30, 0)
    assert "100% of the time" in findings.filter("probe = 'repeat'").project("finding").fetchall()[0][0]

    depth = results.sql(
        "SELECT run, depth FROM depth_metrics WHERE path = ? AND run IN ('good', 'worse')", ["revision_free"]
    )
    assert isinstance(depth, duckdb.DuckDBPyRelation)
    assert depth.order("run").fetchall() == [("good", 3), ("worse", 0)]
    change = results.compare(good, worse).filter("metric = 'detection_sensitivity' AND group_by IS NULL")
    assert change.project("difference").fetchall() == [(-1,)]

    (tmp_path / "policy.yaml").write_text("require: [{metric: detection_sensitivity, at_least: 0.5}]")
    passed, failed = (results.gate(tmp_path / "policy.yaml", run) for run in (good, "worse"))
    assert (bool(passed), bool(failed), failed.result) == (True, False, "fail")
    assert failed.rules.project("value").fetchall() == [(0,)]
    results.report(worse, good, out=tmp_path / "report.html")
    assert "worse" in (tmp_path / "report.html").read_text()


def test_the_notebooks_own_connection_to_the_file_is_no_obstacle(tmp_path):
    (tmp_path / "labels.csv").write_text("image,Mass\na,1\nb,0\nc,0\n")
    (tmp_path / "scores.csv").write_text("image,Mass\na,0.5\nb,0.9\nc,0.1\n")
    results = cxrgate.Results(tmp_path / "db")
    results.import_classify(tmp_path / "labels.csv", tmp_path / "scores.csv", name="first")
    with duckdb.connect(tmp_path / "db"):
        results.import_classify(tmp_path / "labels.csv", tmp_path / "scores.csv", classes=["mass"], name="second")
        assert results.sql("SELECT auroc FROM class_metrics").fetchall() == [(0.5,), (0.5,)]
    assert results.thresholds("first", threshold={"mass": 0.6}).project("sensitivity").fetchall() == [(0,)]


def test_mistakes_raise_our_errors(tmp_path):
    results = cxrgate.Results(tmp_path / "db")
    with pytest.raises(cxrgate.InputError, match="no database"):
        results.sql("FROM runs")
    Bundle(tmp_path)
    with pytest.raises(TypeError, match="limt"):
        results.run_chexpercept(tmp_path, cxrgate.Model("m", endpoint="http://127.0.0.1:1/v1"), limt=3)
