"""Detection whose truth, marks and images are in S3 or a PACS."""

import json

import numpy as np
import pytest

from cxrgate.errors import InputError
from support.pictures import png_bytes
from support.radiology import overlay, radiograph, study_uid
from support.scripted_stores import ScriptedPacs, ScriptedS3
from support.tasks import benchmark, imported_cases

BOX = "class,x_min,y_min,x_max,y_max"
PIXELS = np.zeros((80, 100), np.uint8)


@pytest.fixture
def s3(monkeypatch):
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "Mass"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]}],
    }
    mask = PIXELS.copy()
    mask[20:60, 10:40] = 255
    texts = {
        "coco.json": json.dumps(coco),
        "masks.csv": "image,class,mask\na.png,Mass,masks/a.png\n",
        "urls.csv": f"image,{BOX}\ns3://cxr/set/images/a.png,Mass,10,20,40,60\n",
        "outside.csv": f"image,{BOX}\na.png,Mass,10,20,40,90\n",
        "marks.csv": f"image,{BOX},score\na.png,Mass,10,20,40,60,0.9\n",
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {"images/a.png": png_bytes(PIXELS), "masks/a.png": png_bytes(mask)}
    with ScriptedS3({f"set/{name}": data for name, data in files.items()}) as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, str(value))
        yield "s3://cxr/set"


def test_truth_marks_and_images_are_read_from_s3(s3):
    where = {"marks": f"{s3}/marks.csv", "images": f"{s3}/images"}
    for truth in "coco.json", "masks.csv":
        cases = imported_cases("detect", truth=f"{s3}/{truth}", **where)
        (case,) = cases.cases
        assert (case.lesions.boxes.tolist(), case.frame[:2]) == ([[10, 20, 40, 60]], (100, 80))
        assert cases.result_of(case)["stored_marks"][0]["lesions"].tolist() == [1]
    with pytest.raises(InputError, match=r"row 2: .* which is 100 by 80"):
        imported_cases("detect", truth=f"{s3}/outside.csv", **where)
    assert benchmark("detect", truth=f"{s3}/urls.csv").cases[0].images == (f"{s3}/images/a.png",)


def test_a_study_s_lesions_are_on_its_one_frontal_image(work):
    frontals = [radiograph(name, PIXELS, number=2, PixelSpacing=[0.2, 0.1]) for name in ("A1", "A2", "A3")]
    others = [overlay("A1"), radiograph("A2", ViewPosition="LL"), radiograph("A3", ViewPosition="AP")]
    rows = "".join(f"A{number},Mass,10,20,40,60\n" for number in range(1, 5))
    work.write("truth.csv", f"Accession No,{BOX}\n{rows}")
    work.write("marks.csv", f"AccessionNumber,{BOX}\nA2,Mass,10,20,40,60\n")
    options = {"truth": work.folder / "truth.csv", "key": "AccessionNumber"}
    with ScriptedPacs([*frontals, *others]) as pacs:
        run = benchmark("detect", images=pacs.url, **options)
        assert not pacs.fetched()
        imported = imported_cases("detect", marks=work.folder / "marks.csv", images=pacs.url, **options)
    alone, with_lateral, two_frontals, absent = run.cases
    assert [*alone.images, *with_lateral.images] == list(map(pacs.url_of, frontals[:2]))
    assert (alone.id, alone.patient, alone.attributes["view"]) == ("A1", f"P{study_uid('A1')[5:]}", "PA")
    assert [bool(case.why_missing) for case in run.cases] == [False, False, True, True]
    assert ("has 2 radiographs" in two_frontals.why_missing, "no study has" in absent.why_missing) == (True, True)
    assert any("drawn on the frontal one" in note for note in run.notes)
    assert imported.cases[0].frame == (100, 80, 0.1, 0.2)
    assert [len(imported.result_of(case)["stored_marks"][0]["lesions"]) for case in imported.cases] == [0, 1, 0, 0]


def test_shapes_on_two_images_of_a_study_are_not_pooled(work):
    work.write("truth.csv", f"accession,image,{BOX}\nA1,pa,Mass,10,20,40,60\nA1,lateral,Mass,5,5,30,30\n")
    with pytest.raises(InputError, match=r"row 3.* is a second image of its study"):
        benchmark("detect", truth=work.folder / "truth.csv", key="AccessionNumber", images=work.folder)
