import zipfile

import pyarrow.parquet as pq
import pytest

from cxrgate import Results
from cxrgate.errors import InputError
from support.classifying import brightness_model
from support.endpoint import ScriptedEndpoint

LABELS = "image,site,Mass,Nodule\n=a.png,n,1,0\n007,s,0,1\n"
SCORES = "image,Mass,Nodule\n=a.png,0.1234567890123456,1e-9\n007,0.25,\n"


def export_run(db, run, out, **options):
    return Results(db).export(run, out=out, **options)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_exported_scores_import_as_the_same_run(work, name):
    run = work.import_(LABELS, SCORES).name
    assert export_run(work.db, run, work.folder / name) == 2
    assert work.import_(LABELS, (work.folder / name).read_bytes()).name == run


def test_csv_holds_no_formula_and_any_view_can_be_written(work):
    run = work.import_(LABELS, SCORES).name
    export_run(work.db, run, out := work.folder / "out.csv", id_column="dicom_id")
    assert out.read_text() == "dicom_id,site,Mass,Nodule\n007,s,0.25,\n'=a.png,n,0.1234567890123456,1e-09\n"
    export_run(work.db, run, out := work.folder / "cases.parquet", view="cases")
    assert pq.read_table(out)["site"].to_pylist() == ["s", "n"]
    for options, message in [({"view": "case"}, "no view called case"), ({"code": work.folder}, "ends in .zip")]:
        with pytest.raises(InputError, match=message):
            export_run(work.db, run, out, **options)
    with pytest.raises(InputError, match=r"must end in .csv, .parquet or .zip"):
        export_run(work.db, run, work.db)


def test_a_submission_has_one_csv_and_a_code_folder(work):
    work.write("src/model.py", "print()")
    work.write("src/.env", "KEY=1")
    images = work.images({"a.png": 150, "b.png": 50})
    with brightness_model() as (model, _):
        run = work.run("ImageID\na.png\nb.png\n", model, images=images, classes="Mass,goiter").name
        sample = work.run("ImageID\na.png\nb.png\n", model, images=images, classes="Mass", limit=1).name
    work.command("export", run, "--out", "out.zip", "--code", "src")
    with zipfile.ZipFile(work.folder / "out.zip") as archive:
        assert archive.namelist() == ["predictions.csv", "code/", "code/cxrgate-run.json", "code/model.py"]
        assert archive.read("predictions.csv") == b"ImageID,Mass,goiter\na.png,0.75,0.25\nb.png,0.25,0.75\n"
    with pytest.raises(InputError, match="leaves out images"):
        export_run(work.db, sample, work.folder / "out.zip")


@pytest.mark.parametrize(
    ("scores", "message"),
    [(SCORES, "the first for Nodule in 007"), ("image,Mass\n=a.png,0.1\n007,0.2\n", "no scores for Nodule")],
)
def test_a_submission_with_missing_scores_is_refused(work, scores, message):
    with pytest.raises(InputError, match=message):
        export_run(work.db, work.import_(LABELS, scores).name, work.folder / "out.zip")
    assert not list(work.folder.glob("*out.zip*"))


def test_a_run_of_another_task_exports_its_responses(work):
    work.images({"a.png": 9})
    work.write(
        "questions.jsonl", '{"image": "images/a.png", "question": "Side?", "options": ["L", "R"], "answer": "A"}'
    )
    with ScriptedEndpoint(lambda body: "=1+1") as endpoint:
        work.command(
            "run", "questions", "questions.jsonl", "--endpoint", endpoint.url, "--model", "scripted", "--name", "q"
        )
    export_run(work.db, "q", work.folder / "out.parquet")
    assert pq.read_table(work.folder / "out.parquet")["reply"].to_pylist() == ["=1+1"]
    export_run(work.db, "q", work.folder / "out.csv")
    assert ",'=1+1," in (work.folder / "out.csv").read_text()
    with pytest.raises(InputError, match="scores of a classify run"):
        export_run(work.db, "q", work.folder / "out.zip")
