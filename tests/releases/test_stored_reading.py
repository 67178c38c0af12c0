"""A run of store format 1 keeps the reading of its label file, and --fresh takes the new one."""

from pathlib import Path

import duckdb
import numpy as np
import pytest

from cxrgate import Results
from cxrgate.options import RunOptions, build
from cxrgate.runs.running import import_results
from cxrgate.task.opening import open_cases
from cxrgate.task.registry import find_task
from releases import frozen
from support.commands import cxrgate, query

RELEASE = frozen.Release(Path(__file__).with_name("122e199"))
DB = "results.duckdb"


@pytest.mark.parametrize("named", [False, True])
def test_an_old_by_study_import_is_recognised_until_fresh_starts_another(named, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASE.unpack(tmp_path))
    old = RELEASE.study["reruns"]["classify_by_study"]
    command = [*old["command"].split(), *(["--name", old["run"]] if named else []), "--db", DB, "--format", "json"]

    def unscored(ran):
        run = ran.json()[0]["run"]
        return run, query(DB, "SELECT DISTINCT case_id FROM scores WHERE run = ? AND score IS NULL", run)

    resumed = cxrgate(*command)
    assert unscored(resumed) == (old["run"], [])
    assert "--fresh reads them the new way" in resumed.err
    fresh = unscored(cxrgate(*command, "--fresh"))
    assert fresh[0] != old["run"]
    assert fresh[1] == [{"case_id": "S000"}]
    assert unscored(cxrgate(*command)) == fresh


@pytest.mark.parametrize(("cut_off", "name"), [(1, "a259f863"), (1.0, "598b42f9"), (np.float32(0.3), "10d1f224")])
def test_a_cut_off_given_in_python_names_the_run_as_the_release_did(cut_off, name, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASE.unpack(tmp_path))
    run = Results("new.duckdb").import_segment("segment.csv", "masks", catastrophic_below=cut_off)
    assert run.name == f"segment-masks-{name}"


def test_an_old_run_on_two_truths_resumes_with_a_warning_and_no_new_run_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text("Image Index,Finding Labels,Mass\na,Mass,0\nb,No Finding,1\n")
    Path("scores.csv").write_text("image,Mass\na,0.9\nb,0.1\n")
    command = ("import", "classify", "labels.csv", "scores.csv", "--db", DB, "--format", "json")
    task = find_task("classify")
    options = build(task.import_.options, {"labels": "labels.csv", "predictions": "scores.csv", "legacy": True})
    old = import_results(open_cases(task, task.import_, options), RunOptions(db=Path(DB))).name
    with duckdb.connect(DB) as connection:
        connection.execute("UPDATE stored_runs SET listed = NULL")  # as store format 1 leaves it
    resumed = cxrgate(*command)
    assert [(row["run"], row["auroc"]) for row in resumed.json()] == [(old, 1)]
    assert "may be wrong: labels.csv holds two truths" in resumed.err
    for other in ("--fresh",), ("--name", "new"), ("--model", "other"):
        assert "two truths" in cxrgate(*command, *other, status=2).err
    assert query(DB, "SELECT run FROM runs") == [{"run": old}]


def test_a_file_that_only_the_new_reading_can_score_starts_a_run_beside_old_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASE.unpack(tmp_path))
    Path("siim.csv").write_text("ImageId,EncodedPixels\na,-1\nb,4 2\n")
    Path("siim_scores.csv").write_text("ImageId,Pneumothorax\na,0.1\nb,0.9\n")
    ran = cxrgate("import", "classify", "siim.csv", "siim_scores.csv", "--db", DB, "--format", "json")
    assert [(row["class"], row["auroc"]) for row in ran.json()] == [("Pneumothorax", 1)]
