"""Real boxes, polygons and masks."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from support.commands import query
from support.marking import BOX, write
from support.tasks import import_into, imported_cases


def seeded_marks(images, names):
    generator, marks = np.random.default_rng(18), []
    for image in images:
        for name, box in zip(image["syms"], image["boxes"], strict=True):
            sides = np.tile(np.subtract(box[2:], box[:2]), 2)
            for _ in range(generator.integers(4)):
                moved = box + generator.uniform(-0.3, 0.3, 4) * sides
                marks.append((image["file_name"], name, *moved.clip(0, 1024).tolist(), generator.beta(3, 2)))
        for x, y in generator.uniform(0, 800, (generator.integers(12), 2)).tolist():
            marks.append((image["file_name"], generator.choice(names), x, y, x + 150, y + 200, generator.beta(2, 4)))
    return marks


def test_ap50_equals_pycocotools(shared, tmp_path):
    path = shared / "data/boxes/ChestX_Det_test.json"
    images = json.loads(path.read_text())
    names = sorted({name for image in images for name in image["syms"]})
    numbers = {image["file_name"]: number for number, image in enumerate(images, 1)}
    marks = seeded_marks(images, names)

    def annotation(image, name, left, top, right, bottom):
        return {
            "image_id": numbers[image],
            "category_id": names.index(name),
            "bbox": [left, top, right - left, bottom - top],
        }

    boxes = [annotation(i["file_name"], n, *box) for i in images for n, box in zip(i["syms"], i["boxes"], strict=True)]
    document = {
        "info": {},
        "images": [
            {"id": number, "file_name": name, "width": 1024, "height": 1024} for name, number in numbers.items()
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [box | {"id": number, "area": 1, "iscrowd": 0} for number, box in enumerate(boxes, 1)],
    }
    (coco := tmp_path / "coco.json").write_text(json.dumps(document))
    (results := tmp_path / "results.json").write_text(json.dumps([annotation(*m[:6]) | {"score": m[6]} for m in marks]))
    truth = COCO(coco)
    check = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    check.params.iouThrs, check.params.maxDets, check.params.areaRng = np.array([0.5]), [10**6], [[0, 1e10]]
    check.evaluate()
    check.accumulate()
    expected = dict(zip(names, check.eval["precision"][0, :, :, 0, 0].mean(axis=0), strict=True))
    assert 0.05 < min(expected.values()) < max(expected.values()) < 0.9

    for files in (path, write(tmp_path / "marks.csv", (*BOX, "score"), marks)), (coco, results):
        run = import_into(tmp_path / "r.duckdb", "detect", truth=files[0], marks=files[1])
        rows = query(run.db, "FROM froc_metrics WHERE run = ?", run.name)
        assert {row["class"]: row["ap50"] for row in rows} == pytest.approx(expected, abs=1e-9, rel=0)
        assert (sum(row["lesions"] for row in rows), {row["images"] for row in rows}) == (1734, {553})


@pytest.mark.parametrize(
    ("truth", "images", "lesions"), [("boxes/BBox_List_2017.csv.gz", 880, 984), ("nih/lesions.csv", 80, 153)]
)
def test_nih_boxes_and_masks_are_read(shared, tmp_path, truth, images, lesions):
    marks = write(tmp_path / "marks.csv", BOX, [])
    where = {"images": shared / "data/nih/images"} if images == 80 else {"image_size": "1024"}
    cases = imported_cases("detect", truth=shared / "data" / truth, marks=marks, **where).cases
    assert (len(cases), sum(len(case.lesions) for case in cases)) == (images, lesions)
    assert all(case.patient for case in cases)
