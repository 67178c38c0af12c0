import csv
import json

import numpy as np
import pytest
from PIL import Image

from cxrgate.audit.training import read_training
from cxrgate.errors import InputError
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint, completion
from support.pictures import textured


def save(path, pixels, side=None):
    path.parent.mkdir(exist_ok=True)
    image = Image.fromarray(pixels)
    (image.resize((side, side), Image.Resampling.BILINEAR) if side else image).save(path)


def test_the_screen_finds_each_kind_of_leak_calls_no_model_and_writes_a_file_for_exclude(tmp_path):
    rows = [(f"{name}.png", f"p{name}", "north" if number < 5 else "south") for number, name in enumerate("abcdefgh")]
    for number, (name, *_) in enumerate(rows):
        save(tmp_path / "images" / name, textured(number))
    save(tmp_path / "images" / "b.png", textured(0), side=200)
    save(tmp_path / "images" / "f.png", (255 * (textured(2) / 255) ** 0.7).astype(np.uint8))
    rows[6] = ("g.png", "pa", "south")
    (tmp_path / "labels.csv").write_text("image,patient,site,Mass\n" + "".join(f"{','.join(row)},1\n" for row in rows))
    save(tmp_path / "train" / "x.jpg", textured(3))
    save(tmp_path / "train" / "y.png", textured(50))
    (tmp_path / "train.csv").write_text("path,Patient ID\nold/E.jpg,q1\nold/z.png,PH\n")

    db = ("--db", tmp_path / "db")
    with ScriptedEndpoint(lambda body: completion("Yes", logprobs=[{"Yes": 0.6, "No": 0.4}])) as endpoint:
        run = ("run", "classify", tmp_path / "labels.csv", "--images", tmp_path / "images", "--endpoint", endpoint.url)
        cxrgate(*run, "--model", "m", "--name", "r", *db, status=0)
        calls = len(endpoint.requests)
        training = ("--train", tmp_path / "train", "--train", tmp_path / "train.csv")
        (tmp_path / "r-exclude.csv").write_text("case_id,reason\na.png,the wrong side is marked\n")
        cxrgate("audit", "r", "--probes", "none", *training, *db, status=0)
        assert len(endpoint.requests) == calls
        leaks = query(
            tmp_path / "db", "SELECT probe, list(case_id ORDER BY case_id) AS found FROM audit_leaks GROUP BY 1"
        )
        assert {row["probe"]: [case.rpartition("/")[2][0] for case in row["found"]] for row in leaks} == {
            "copies_within": ["b"],
            "copies_between_sites": ["f"],
            "copies_in_training": ["d"],
            "names_in_training": ["e"],
            "patients_between_sites": ["a", "g"],
            "patients_in_training": ["h"],
        }
        with (tmp_path / "r-exclude.csv").open() as file:
            assert len(list(csv.DictReader(file))) == 6
        cxrgate(*run, "--model", "m", "--name", "clean", "--exclude", tmp_path / "r-exclude.csv", *db, status=0)
        (tmp_path / "names.txt").write_text("C.jpg\r\nz.png\r\n")
        findings = cxrgate(
            "audit", "clean", "--probes", "none", "--train", tmp_path / "names.txt", *db, "--format", "json"
        )
    assert {row["probe"] for row in findings.json() if row["result"] == "flagged"} == {"names_in_training"}


@pytest.mark.parametrize(
    ("text", "names", "patients"),
    [
        ("a.png\n\nb.png\n", ["a.png", "b.png"], set()),
        ("\ufeffImage Index\na.png\n", ["a.png"], set()),
        ("017\n18\n", ["017", "18"], {("", "17"), ("", "18")}),
        ("subject_id;site\n007;North\n", [], {("north", "7")}),
        ("Path,Sex\ntrain/patient00001/study1/v.jpg,F\n", ["train/patient00001/study1/v.jpg"], {("", "patient00001")}),
    ],
)
def test_training_lists_are_read_as_people_keep_them(tmp_path, text, names, patients):
    (tmp_path / "list.csv").write_text(text)
    training = read_training([tmp_path / "list.csv"])
    assert (training.names, training.patients) == (names, patients)


@pytest.mark.parametrize("name", ["absent.txt", "empty", "other.csv", "blank.txt"])
def test_a_training_source_with_nothing_in_it_is_refused(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "other.csv").write_text("colour,size\nred,1\n")
    (tmp_path / "blank.txt").write_text("\n")
    with pytest.raises(InputError, match=name):
        read_training([tmp_path / name])


def test_one_file_at_two_sites_is_a_leak_and_a_training_row_with_no_patient_is_a_doubt(tmp_path):
    save(tmp_path / "a.png", textured(0))
    lines = [{"image": "a.png", "question": "Is it?", "answer": "yes", "site": site, "patient": site} for site in "AAB"]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "train.csv").write_text("image,patient\nx,someone\ny,\n")
    db = ("--db", tmp_path / "db")
    with ScriptedEndpoint() as endpoint:
        cxrgate(
            "run", "questions", tmp_path / "q.jsonl", "--endpoint", endpoint.url, "--model", "m", "--name", "r", *db
        )
    findings = cxrgate("audit", "r", "--probes", "none", "--train", tmp_path / "train.csv", *db, "--format", "json")
    assert {row["probe"]: row["result"] for row in findings.json() if row["result"] != "clear"} == {
        "copies_between_sites": "flagged",
        "patients_in_training": "inconclusive",
    }
