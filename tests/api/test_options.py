"""The Python API offers what the command line does."""

import dataclasses
import inspect

import pandas as pd
import pyarrow as pa
import pytest
import typer

import cxrgate
from cxrgate.cli.app import app
from cxrgate.options import Generation, Model
from support.classifying import Workspace, brightness_model
from support.commands import cxrgate as command
from support.endpoint import ScriptedEndpoint
from support.studies import misses

METHODS = {
    **{("run", task): f"run_{task}" for task in ("chexpercept", "classify", "detect", "questions", "segment")},
    **{("import", task): f"import_{task}" for task in ("chexpercept", "classify", "detect", "segment")},
    **{(verb, "report-generation"): f"{verb}_report_generation" for verb in ("run", "import")},
    **{(name,): name for name in ("audit", "check", "export", "merge", "plan", "readers", "relabel", "thresholds")},
    **{(name,): name for name in ("delete", "monitor")},
}
# `Results` holds the database, and Python gets values in place of printed or side files.
ONLY_TYPED = {"db", "format", "help", "exclude_out"}


def tree():
    command("--version")
    return typer.main.get_command(app)


def test_every_run_and_import_is_listed_here():
    groups = tree().commands
    assert {(verb, task) for verb in ("run", "import") for task in groups[verb].list_commands(None)} <= METHODS.keys()


@pytest.mark.parametrize("words", METHODS, ids=" ".join)
def test_a_command_and_its_method_take_the_same_options(words):
    typed = tree()
    for word in words:
        typed = typed.get_command(None, word)
    arguments = [each for each in typed.params if each.param_type_name == "argument"]
    flags = {each.opts[0][2:].replace("-", "_") for each in typed.params if each not in arguments} - ONLY_TYPED

    _, *parameters = inspect.signature(getattr(cxrgate.Results, METHODS[words])).parameters.values()
    names = {each.name for each in parameters[len(arguments) :]}
    for name, group in ("model", Model), ("generation", Generation):
        if name in names and words[0] != "import":
            names = names - {name} | {field.name for field in dataclasses.fields(group)} - {"name"} | {"model"}
    assert {"tag" if name == "tags" else name for name in names} == flags
    assert all(each.kind is not each.KEYWORD_ONLY for each in parameters[: len(arguments)])


def test_frames_and_a_dict_give_what_files_do(tmp_path):
    labels, scores = misses(missed=10)
    ids = [f"i{at}.png" for at in range(400)]
    truth = pd.DataFrame({"Mass": labels, "night": [0, 1] * 200}, index=pd.Index(ids, name="image"))
    predictions = pd.DataFrame({"image": ids, "Mass": scores})
    exclusions = pd.DataFrame({"case_id": ids[-2:], "reason": "poor"})
    truth.to_csv(tmp_path / "labels.csv")
    predictions.to_csv(tmp_path / "scores.csv", index=False)
    exclusions.to_csv(tmp_path / "exclude.csv", index=False)
    policy = {"require": [{"metric": "sensitivity", "class": "Mass", "threshold": "stored", "at_least": 0.8}]}
    results = cxrgate.Results(tmp_path / "results.duckdb")
    options = {"threshold": {"mass": 0.3}, "attribute": "night", "model": "m", "policy": policy}

    run = results.import_classify(
        truth, pa.table(predictions), exclude=exclusions, classes=pd.DataFrame({"class": ["Mass"]}), **options
    )
    files = tmp_path / "labels.csv", str(tmp_path / "scores.csv")
    assert results.import_classify(*files, exclude=tmp_path / "exclude.csv", classes=["Mass"], **options) == run
    assert results.sql("SELECT threshold, sensitivity FROM class_metrics").fetchall() == [(0.3, 0.9)]
    verdict = results.gate(policy, run)
    assert (verdict.result, verdict.cases) == ("pass", 398)
    assert results.sql("SELECT registered FROM verdicts").fetchall() == [(True,)]
    assert results.export(run, out=tmp_path / "out.csv") == 398
    with pytest.raises(cxrgate.InputError, match="unknown key `at_lest`"):
        results.gate({"require": [{"metric": "map", "at_lest": 0.5}]}, run)
    with pytest.raises(cxrgate.InputError, match="must be a path, a data frame or an Arrow table"):
        results.import_classify(truth, 7)
    with pytest.raises(cxrgate.InputError, match="readers is one of majority, any, all"):
        results.import_classify(truth, predictions, readers="most")
    with pytest.raises(TypeError, match="limit"):
        results.import_classify(truth, predictions, limit=3)


def test_a_run_from_a_frame_counts_its_work_and_says_why_it_cannot_be_probed(tmp_path):
    images = Workspace(tmp_path).images({"a.png": 10, "b.png": 190})
    labels, results = (
        pd.DataFrame({"image": ["a.png", "b.png"], "Mass": [0, 1]}),
        cxrgate.Results(tmp_path / "r.duckdb"),
    )
    with brightness_model("Mass") as (model, asked):
        assert results.run_classify(labels, model, images=images, dry_run=True)["requests"] == 2
        assert not asked
        run = results.run_classify(labels, model, images=images)
        with pytest.raises(cxrgate.InputError, match="labels were a table in memory"):
            results.audit(run)
    assert results.sql("SELECT auroc FROM class_metrics").fetchall() == [(1.0,)]


def test_check_gives_its_findings(tmp_path):
    with ScriptedEndpoint(lambda body: "") as endpoint:
        rows = cxrgate.Results(tmp_path / "unused.duckdb").check(Model("scripted", endpoint=endpoint.url))
    results = {row[0]: row[1] for row in rows.project('"check", result').fetchall()}
    assert (results["reachable"], results["replies"]) == ("pass", "fail")
    assert not list(tmp_path.iterdir())
