"""Names that differ only in Unicode form are one name, and counters are no subgroups."""

import json
import unicodedata

import pytest

from cxrgate.errors import InputError
from cxrgate.options import RunOptions
from cxrgate.runs.planning import make_plan
from cxrgate.tables.counters import counts_or_measures
from cxrgate.task.opening import read_as_legacy
from support import tasks
from support.classifying import Workspace


def apart(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


def benchmark_of(work, task, rows, **options):
    if task == "questions":
        lines = (json.dumps(row | {"question": "Q", "answer": "no"}) for row in rows)
        return tasks.benchmark(task, questions=work.write("q.jsonl", "\n".join(lines)), **options)
    work.images({"mask.png": 255}, ".")
    rows = [row | ({"mask": "mask.png"} if task == "segment" else {"Mass": "1"}) for row in rows]
    path = work.write("cases.csv", "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
    if task == "segment":
        return tasks.benchmark(task, cases=path, **options)
    return tasks.benchmark(task, labels=path, images=work.folder, **options)


@pytest.mark.parametrize("task", ["classify", "segment", "questions"])
def test_sites_patients_subgroups_and_files_have_one_name(work, task):
    work.images({apart("thórax/é.png"): 1, "ü.png": 1}, ".")
    first = {"image": "thórax/é.png", "site": "Zürich", "patient": "Noël 7", apart("Gerät"): "Söhne 2"}
    second = {key: apart(value) for key, value in first.items()} | {"image": apart("ü.png")}
    second[apart("Gerät")] = "Söhne\N{NO-BREAK SPACE}\N{FULLWIDTH DIGIT TWO}"
    one, other = benchmark_of(work, task, [first, second]).cases
    assert (one.site, one.attributes["Gerät"]) == (other.site, other.attributes["Gerät"]) == ("Zürich", "Söhne 2")
    assert one.patient == other.patient
    assert one.patient.endswith("Noël 7")
    assert [*one.images, *other.images] == [str(work.folder / name) for name in (apart("thórax/é.png"), "ü.png")]


@pytest.mark.parametrize("task", ["classify", "segment"])
def test_a_run_of_the_first_store_format_keeps_its_spelling(work, task):
    work.images({"a.png": 1}, ".")
    rows = [{"image": "a.png", "site": apart("Zürich")}]
    benchmark = benchmark_of(work, task, rows)
    assert [benchmark.cases[0].site, read_as_legacy(benchmark).cases[0].site] == ["Zürich", apart("Zürich")]


def test_predictions_classes_and_exclusions_match_in_either_form(work):
    work.write("labels.csv", "image,site,Ödem\né,Zürich,1\né,Genève,0\nö,Genève,1\n")
    work.write("scores.csv", apart("image,site,ödem\né,Genève,0.2\né,Zürich,0.8\nö,Genève,0.1\n"))
    work.write("out.csv", apart("case_id,reason\nGenève/ö,blurred\n"))
    work.command(
        "import", "classify", "labels.csv", "scores.csv", "--exclude", "out.csv", "--threshold", apart("Ödem=0.3")
    )
    assert work.scores() == [("Genève/é", "Ödem", 0, 0.2), ("Zürich/é", "Ödem", 1, 0.8)]


def test_a_manifest_and_site_folders_are_found_in_either_form(work):
    work.images({apart("Zürich/a.png"): 1, apart("Genève/a.png"): 2})
    work.write(apart("Zürich.csv"), "image,Mass\na,1\n")
    manifest = work.write("sites.csv", f"site,labels,images\n{apart('Zürich')},Zürich.csv,images/Zürich\n")
    assert [case.id for case in tasks.benchmark("classify", labels=manifest).cases] == ["Zürich/a"]
    shared = work.write("labels.csv", "image,site,Mass\na,Zürich,1\na,Genève,0\n")
    cases = tasks.benchmark("classify", labels=shared, images=work.folder / "images").cases
    assert [case.images[0].split("/")[-2] for case in cases] == [apart("Zürich"), apart("Genève")]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (f"image,Mass\né,1\n{apart('é')},0\n", "repeats the id in row 2"),
        (f"image,Ödem,{apart('Ödem')}\né,1,0\n", "the same name"),
        ("image,Mass\né.png,1\n", "matches 2 of the files"),
    ],
)
def test_two_forms_of_one_name_are_a_repeat(work, labels, message):
    images = work.images({"é.png": 1, apart("é.png"): 2})
    with pytest.raises(InputError, match=message):
        tasks.benchmark("classify", labels=work.write("labels.csv", labels), images=images)


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("Follow-up #|followup_no|VisitNumber|Series Number|img_idx|index|level_0|#|n_images|box count", "0|1", True),
        ("visit|follow_up|InstanceNumber|Nr.|study order", "1|2|NA", True),
        ("OriginalImage[Width|Height]|Rows|Columns|BitsStored|image_size", "2048|2500", True),
        ("OriginalImagePixelSpacing[x|y]|pixel size (mm)|ImagerPixelSpacing", "0.14|0,2|[0.1, 0.1]|0.1\\0.1", True),
        ("scanner number|Room no|ward #|site_id|fold|N_stage|level|year|portable|follow_up", "0|1", False),
        ("visit|follow-up|resolution|image size", "first|later", False),
    ],
)
def test_counters_and_pixel_sizes_are_told_from_numbered_groups(columns, values, expected):
    assert [name for name in columns.split("|") if counts_or_measures(name, values.split("|")) != expected] == []


def test_a_counter_makes_subgroups_only_on_request(work):
    images = work.images({f"{n}.png": 1 for n in range(6)})
    rows = "".join(f"{n},{n % 2},{n % 3},{n % 2 + 1},{'FM'[n % 2]}\n" for n in range(6))
    labels = work.write("labels.csv", "image,Mass,Follow-up #,image_no,sex\n" + rows)
    benchmark = tasks.benchmark("classify", labels=labels, images=images)
    assert make_plan(benchmark, RunOptions()).subgroups == ["sex"]
    assert make_plan(benchmark, RunOptions(group_by=["follow-up #"])).subgroups == ["Follow-up #", "sex"]
