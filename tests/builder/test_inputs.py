import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pydicom.dataset import Dataset

from cxrgate.builder.build import build_benchmark
from cxrgate.errors import InputError
from support.built import box, digests, entries, write_inputs

HEADER = "image,lesion,mask,lungs\n"
ONE = HEADER + "a.png,Mass,small.png,lungs.png\n"


def build(tmp_path, table, **options):
    build_benchmark(write_inputs(tmp_path / "in", table), tmp_path / "out", size=256, **options)
    return entries(tmp_path / "out")


def save(tmp_path, name, pixels):
    (tmp_path / "in").mkdir(exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "in" / name)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,lesion,mask\na.png,Mass,small.png\n", "needs a column called 'lungs'"),
        (HEADER, "no row with a lesion"),
        (HEADER + "a.png,,,\n", "no row with a lesion"),
        (HEADER + ",Mass,small.png,lungs.png\n", "row 2, column 'image': a blank names no image"),
        (HEADER + "a.png,Mass,gone.png,lungs.png\n", "row 2, column 'mask': 'gone.png' is not a file"),
        (HEADER + "a.png,Mass,,lungs.png\n", "names no mask"),
        (HEADER + "a.png,,small.png,lungs.png\n", "names no lesion"),
        (HEADER + "a.png,Mass,empty.png,lungs.png\n", "is an empty mask"),
        (HEADER + "a.png,Mass,b.png,lungs.png\n", "background of a mask must be zero"),
        (HEADER + "a.png,Mass,wide.png,lungs.png\n", "is 256 × 100 pixels, another shape"),
        (ONE + "cases.csv,,,\n", "row 3, column 'image': 'cases.csv' cannot be read"),
        (ONE + "./a.png,,,\n", r"a lesion in one row and none in another \(row 2\)"),
        ("patient," + HEADER + "1,a.png,Mass,small.png,\n2,a.png,Cyst,other.png,\n", "another patient in row 2"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(tmp_path, table, message):
    save(tmp_path, "wide.png", box(40, 70, 40, 70)[:100])
    with pytest.raises(InputError, match=message):
        build(tmp_path, table)
    assert not (tmp_path / "out").exists()


def test_any_lesion_name_gives_a_safe_key_and_keeps_its_spelling(tmp_path):
    names = ["../COVID-19", "Pleural_Thickening", "结节", "肿块"]
    built = build(tmp_path, HEADER + "".join(f"a.png,{name},small.png,lungs.png\n" for name in names))
    assert {key: entry["lesion"] for key, entry in built.items()} == dict(
        zip(["covid-19_a", "pleural-thickening_a", "lesion_a", "lesion_a_2"], names, strict=True)
    )
    assert "show pleural thickening?" in built["pleural-thickening_a"]["detection_qa"]["question"]
    assert {entry["patient"] for entry in built.values()} == {"a.png"}


def test_patient_ids_are_read_as_in_a_label_file(tmp_path):
    built = build(tmp_path, "patient," + HEADER + "17.0,a.png,Mass,small.png,\nn/a,b.png,,,\n")
    assert [entry["patient"] for entry in built.values()] == ["17", "b.png"]


def test_two_masks_of_one_lesion_are_one_case(tmp_path):
    [entry] = build(tmp_path, ONE + "a.png,mass,other.png,lungs.png\n").values()
    assert entry["attribute_extraction_qa"]["comparison"]["answer"] == "Similar in both lungs"


def test_the_questions_say_whether_the_heart_is_lung(tmp_path):
    built = build(
        tmp_path, "heart," + HEADER + "other.png,a.png,Mass,small.png,lungs.png\n,b.png,Mass,small.png,lungs.png"
    )
    for key, words in (("mass_a", "heart does not count as lung"), ("mass_b", "heart counts as lung")):
        questions = built[key]["attribute_extraction_qa"].values()
        assert [words in question["question"] for question in questions] == [True] * 4


def test_a_case_keeps_the_stages_that_it_can_support(tmp_path):
    save(tmp_path, "thin.png", box(35, 85, 50, 55))
    save(tmp_path, "low.png", box(205, 245, 30, 110))
    rows = "a.png,Scar,thin.png,lungs.png\na.png,Effusion,low.png,lungs.png\na.png,Cardiomegaly,low.png,\n"
    built = build(tmp_path, HEADER + rows)
    assert list(built["scar_a"]["left_out"]) == ["contour_evaluation"]
    assert len(built["scar_a"]["attribute_extraction_qa"]) == 4
    assert list(built["effusion_a"]["left_out"]) == ["distribution", "location", "severity", "comparison"]
    assert built["effusion_a"]["contour_qa"]["contour_eval_qa"]
    assert (built["cardiomegaly_a"]["left_out"], built["cardiomegaly_a"]["attribute_extraction_qa"]) == ({}, None)


def test_a_dicom_image_keeps_its_shape_and_loses_its_header(tmp_path):
    save(tmp_path, "half.png", box(20, 60, 20, 60)[:128, :96])
    image = Dataset()
    image.SOPClassUID, image.PatientName = "1.2.840.10008.5.1.4.1.1.1", "Secret^Name"
    image.set_pixel_data(np.repeat(np.arange(512, dtype=np.uint16)[:, None], 384, axis=1), "MONOCHROME1", 12)
    image.save_as(tmp_path / "in" / "scan.dcm", enforce_file_format=True)
    build(tmp_path, HEADER + "scan.dcm,Mass,half.png,\n")
    picture = np.asarray(Image.open(tmp_path / "out/chexpercept/mass_scan/detection_qa/xray.png"))
    assert picture.shape == (256, 192)
    assert picture[0, 0] > 250 > 5 > picture[-1, 0]
    assert not any(b"Secret" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


@pytest.mark.parametrize("name", ["notes.txt", "build.json", "chexpercept.json"])
def test_a_folder_that_is_no_earlier_build_is_not_touched(tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    with pytest.raises(InputError, match="did not make"):
        build(tmp_path, ONE)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


def test_a_new_build_replaces_only_the_old_one_and_only_if_it_succeeds(tmp_path):
    build(tmp_path, ONE)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = digests(tmp_path / "out")
    with pytest.raises(InputError):
        build(tmp_path, ONE + "cases.csv,,,\n")
    assert digests(tmp_path / "out") == before
    build(tmp_path, HEADER + "b.png,Cyst,small.png,lungs.png\n")
    assert [path.name for path in (tmp_path / "out" / "chexpercept").iterdir()] == ["cyst_b"]
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_another_seed_gives_other_questions(tmp_path):
    assert build(tmp_path, ONE, seed=1) != build(tmp_path, ONE, seed=2)


def test_the_commands_build_and_review(tmp_path):
    def cxrgate(*arguments):
        command = [sys.executable, "-m", "cxrgate", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    write_inputs(tmp_path, ONE + "b.png,,,\n")
    assert "Nobody has reviewed" in cxrgate("build", "cases.csv", "out")
    assert Image.open(tmp_path / "out/chexpercept/mass_a/detection_qa/xray.png").size == (1024, 1024)
    (tmp_path / "decisions.csv").write_text("case,decision\nmass_a,accept\nmass_b,reject\n")
    assert cxrgate("review", "out", "decisions.csv", "--reviewer", "R1") == "Reviewed by R1: 1 accepted, 1 rejected.\n"
