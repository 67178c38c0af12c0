"""Finding the patients of each task's cases, and saying so where a run has not."""

import json

import numpy as np
import pytest

from cxrgate.audit.training import read_training
from cxrgate.errors import InputError
from cxrgate.options import Model, RunOptions
from cxrgate.runs.patients import patient_findings
from cxrgate.runs.planning import make_plan
from cxrgate.runs.running import run_benchmark
from cxrgate.store import Store
from cxrgate.tables.patients import is_named_like_patients
from support import tasks
from support.classifying import Workspace, brightness_model
from support.endpoint import ScriptedEndpoint, completion
from support.pictures import dicom_bytes

TASKS = ["classify", "segment", "questions"]


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


def benchmark_of(work, task, columns, *, tags=None, patient_column=None):
    """`columns` gives each column's values, and `tags` each image's PatientID."""
    count = len(tags or next(iter(columns.values())))
    names = [f"i{n}.{'dcm' if tags else 'png'}" for n in range(count)]
    work.images({"mask.png": 255} | ({} if tags else dict.fromkeys(names, 1)), ".")
    for name, tag in zip(names, tags or (), strict=False):
        work.write(name, dicom_bytes(np.zeros((8, 8), np.uint16), SpecificCharacterSet="ISO_IR 192", PatientID=tag))
    own = {"classify": {"Mass": "1"}, "segment": {"mask": "mask.png"}, "questions": {"question": "Q", "answer": "no"}}
    rows = [{"image": names[n], **own[task], **{key: columns[key][n] for key in columns}} for n in range(count)]
    if task == "questions":
        return tasks.benchmark(
            "questions",
            questions=work.write("q.jsonl", "\n".join(map(json.dumps, rows))),
            patient_column=patient_column,
        )
    path = work.write("cases.csv", "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
    if task == "segment":
        return tasks.benchmark("segment", cases=path, patient_column=patient_column)
    return tasks.benchmark("classify", labels=path, images=work.folder, patient_column=patient_column)


def planned(benchmark, **options):
    return make_plan(benchmark, RunOptions(**options), read_headers=True)


def patients(benchmark):
    return [case.patient for case in planned(benchmark).cases]


def findings(work, run):
    with Store(work.db).reading() as connection:
        return patient_findings(connection, run.name)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "name",
    ["MRN", "Medical Record Number", "patient_number", "PatID", "PID", "subject", "NHS number", "Hospital No", "EMPI"],
)
def test_the_names_that_hospitals_use_are_known(work, task, name):
    benchmark = benchmark_of(work, task, {name: "1120"})
    assert [(case.patient, dict(case.attributes)) for case in benchmark.cases] == [(own, {}) for own in "1120"]


@pytest.mark.parametrize("task", TASKS)
def test_a_usual_name_comes_first_unless_another_is_named_and_neither_makes_subgroups(work, task):
    columns = {"MRN": "556655", "patient_id": "112233", "who": "777888"}
    assert patients(benchmark_of(work, task, columns)) == list("112233")
    named = benchmark_of(work, task, columns, patient_column="Who")
    assert patients(named) == patients(tasks.reopened(named)) == list("777888")
    assert planned(named).subgroups == planned(named, group_by=["MRN"]).subgroups == []
    with pytest.raises(InputError, match=r"--patient-column whom is no column of .*, which has .*who"):
        benchmark_of(work, task, columns, patient_column="whom")


@pytest.mark.parametrize("task", TASKS)
def test_a_subject_that_is_a_topic_stays_a_subgroup(work, task):
    benchmark = benchmark_of(work, task, {"subject": ["heart", "lungs"] * 2})
    assert (patients(benchmark), planned(benchmark).subgroups) == ([None] * 4, ["subject"])


def test_patient_ids_are_no_class_whatever_their_values(work):
    benchmark = benchmark_of(work, "classify", {"patient": "1234", "anon_id": "0011"})
    assert {len(case.labels) for case in benchmark.cases} == {1}


def test_what_looks_like_a_patient_id():
    for name in ("anon_patient_id", "OtherPatientIDs", "hashed_mrn", "Pat. Nr.", "id_patient", "PatientName", "anonID"):
        assert is_named_like_patients(name), name
    for name in ("Patient Age", "patient_notes", "dept_id", "inpatient_no", "IssuerOfPatientID", "hospital", "rapid"):
        assert not is_named_like_patients(name), name


def test_training_lists_know_the_same_names(work):
    assert read_training([work.write("train.csv", "MRN\n007\n12\n")]).patients == {("", "7"), ("", "12")}


@pytest.mark.parametrize("task", TASKS)
def test_dicom_headers_give_the_patients_that_the_files_lack(work, task):
    assert patients(benchmark_of(work, task, {}, tags=["a", "a", "b", "ANONYMOUS"])) == ["a", "a", "b", None]
    assert patients(benchmark_of(work, task, {"site": "nnss"}, tags="abac")) == ["n/a", "b", "s/a", "c"]
    constant = planned(benchmark_of(work, task, {}, tags="aaa"))
    assert [case.patient for case in constant.cases] == [None] * 3
    assert "the same PatientID" in constant.notes[0]
    one_each = planned(benchmark_of(work, task, {"patient": "123"}, tags="aab"))
    assert ([case.patient for case in one_each.cases], one_each.ungrouped_by_patient_id) == (list("123"), 2)


def test_patient_ids_in_headers_that_differ_only_in_unicode_form_are_one(work):
    tags = ["Zo\u00eb 1", "Zoe\u0308 1", "Zo\u00eb\u00a01", "b"]
    assert patients(benchmark_of(work, "classify", {}, tags=tags)) == [tags[0]] * 3 + ["b"]


def test_a_column_called_mrn_makes_753_patients_of_2821_images_and_an_unused_one_is_a_shortcoming(work):
    rows = "".join(f"i{n},{9000 + n % 753},{n % 2}\n" for n in range(2821))
    scores = "image,Mass\n" + "".join(f"i{n},0.{n % 10}\n" for n in range(2821))
    known = work.import_("image,MRN,Mass\n" + rows, scores)
    assert work.sql("SELECT count(DISTINCT patient) FROM cases") == [(753,)]
    assert findings(work, known) == ([], [])

    (note,), (shortcoming,) = findings(work, work.import_("image,hashed mrn,Mass\n" + rows, scores))
    assert note.startswith("Patients are unknown for all 2,821 cases")
    assert "repeat among 2,821 cases" in shortcoming
    assert shortcoming.endswith("--patient-column 'hashed mrn' --fresh (allow: unused_patient_ids).")
    assert work.import_("image,hashed mrn,Mass\n" + rows, scores, patient_column="hashed mrn").name == known.name


def test_only_repeats_beyond_the_patient_column_are_a_shortcoming(work):
    labels = (
        "image,patient,site,MRN,EMPI,anon_id,PatientName,Mass\n"
        "a,1,n,71,81,0,N1,1\nb,1,n,71,81,0,N1,0\nc,2,n,72,81,0,N1,0\nd,,s,71,83,0,N2,1\ne,,s,NA,84,0,N3,1\n"
    )
    (note,), (shortcoming,) = findings(work, work.import_(labels, "image,Mass\na,1\nb,0\nc,0\nd,1\ne,1\n"))
    assert note.startswith("Patients are unknown for 2 of the 5 cases")
    assert shortcoming.startswith("The column 'EMPI' looks like a patient id, and its values repeat among 3 cases")


def test_a_dicom_run_resumes_when_a_missing_image_arrives_and_an_unused_tag_is_a_shortcoming(work):
    def add(name, patient):
        work.write(f"images/{name}.dcm", dicom_bytes(np.zeros((8, 8), np.uint16), PatientID=patient))

    labels, images = "image,Mass\na,1\nb,0\nc,1\n", work.folder / "images"
    add("a", "p1")
    add("b", "p2")
    with brightness_model() as (model, asked):
        first = work.run(labels, model, images=images)
        add("c", "p1")
        assert (work.run(labels, model, images=images).name, len(asked)) == (first.name, 3)
        assert work.sql("SELECT patient FROM cases ORDER BY case_id") == [("p1",), ("p2",), ("p1",)]
        assert findings(work, first) == ([], [])
        one_each = work.run("image,patient,Mass\na,1,1\nb,2,0\nc,3,1\n", model, images=images)
    (shortcoming,) = findings(work, one_each).shortcomings
    assert shortcoming.startswith("The DICOM tag PatientID is not used, and its values repeat among 2 cases")


def test_questions_that_are_grouped_only_by_their_image_have_no_known_patient(work):
    work.images({"a.png": 1, "b.png": 2})
    lines = [{"image": f"images/{name}.png", "question": "Q", "answer": "no"} for name in "aab"]
    benchmark = tasks.benchmark("questions", questions=work.write("q.jsonl", "\n".join(map(json.dumps, lines))))
    with ScriptedEndpoint(lambda _: completion("No")) as endpoint:
        run = run_benchmark(benchmark, Model("scripted", endpoint=endpoint.url), RunOptions(db=work.db))
    assert findings(work, run).notes[0].startswith("Patients are unknown for all 3 cases")
