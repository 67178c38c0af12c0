"""Run lengths and polygons, as truth and as prediction."""

import json

import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.task.benchmark import CaseFailedError
from support import tasks
from support.classifying import Workspace
from support.pictures import png_bytes

MASK = np.zeros((30, 40), np.uint8)
MASK[10:20, 4:6] = 1
CORNERS = [[4, 10], [6, 10], [6, 20], [4, 20]]
SIIM = "ImageId, EncodedPixels\na,130 10\nb, -1\na,160 10\n"
CHESTX_DET = [
    {"file_name": "a.png", "syms": ["Nodule"], "polygons": [CORNERS]},
    {"file_name": "b.png", "syms": [], "polygons": []},
]


def coco(segmentation, **changes):
    return {
        "images": [{"id": n, "file_name": f"{name}.png", "height": 30, "width": 40} for n, name in enumerate("ab", 7)],
        "categories": [{"id": 3, "name": "Nodule"}],
        "annotations": [{"image_id": 7, "category_id": 3, "segmentation": segmentation, **changes}],
    }


POLYGONS = coco([np.ravel(CORNERS).tolist()])
LAYOUTS = {
    "siim.csv": SIIM,
    "chestx_det.json": CHESTX_DET,
    "polygons.json": POLYGONS,
    "runs.json": coco({"size": [30, 40], "counts": [130, 10, 20, 10, 1030]}),
}


@pytest.fixture
def work(tmp_path):
    work = Workspace(tmp_path)
    for name, mask in {"a": MASK, "b": MASK * 0}.items():
        work.write(f"pictures/{name}.png", png_bytes(mask))
    work.write("cases.csv", "image,mask\na.png,pictures/a.png\nb.png,pictures/b.png\n")
    work.write("by_cell.csv", "image,mask,site\nb.png,polygons.json,x\na.png,polygons.json,y\n")
    for name, content in LAYOUTS.items():
        work.write(name, content if isinstance(content, str) else json.dumps(content))
    return work


def scored(folder, truth, predicted, **options):
    cases = tasks.imported_cases("segment", cases=folder / truth, masks=folder / predicted, **options)
    rows = [
        row
        for case in sorted(cases.cases, key=lambda case: case.id)
        for row in cases.result_of(case)["stored_overlaps"]
    ]
    return [(row["truth_pixels"], row["predicted_pixels"], row["shared_pixels"]) for row in rows], cases


@pytest.mark.parametrize("predicted", [*LAYOUTS, "pictures"])
@pytest.mark.parametrize("truth", [*LAYOUTS, "cases.csv", "by_cell.csv"])
def test_every_layout_against_every_other(work, tmp_path, truth, predicted):
    counts, cases = scored(tmp_path, truth, predicted, images=tmp_path / "pictures")
    assert counts == [(20, 20, 20), (0, 0, 0)]
    assert not cases.warnings


def test_the_published_size_is_assumed_aloud(work, tmp_path):
    counts, cases = scored(tmp_path, "siim.csv", "siim.csv")
    assert counts[0] == (20, 20, 20)
    assert "1024 by 1024" in "".join(cases.warnings)


def test_coco_results_go_by_the_truths_numbers(work, tmp_path):
    work.write("results.json", json.dumps([POLYGONS["annotations"][0] | {"image_id": 8, "score": 0.2}]))
    counts, cases = scored(tmp_path, "polygons.json", "results.json")
    assert counts == [(20, 0, 0), (0, 20, 0)]
    assert "whatever its score" in cases.notes[0]
    assert "list nothing for 1 of 2 images" in cases.notes[1]
    with pytest.raises(InputError, match="Give the COCO file"):
        scored(tmp_path, "cases.csv", "results.json")


def test_classes_go_by_name_and_may_overlap(work, tmp_path):
    wider = [[4, 10], [8, 10], [8, 20], [4, 20]]
    work.write("two.json", json.dumps([CHESTX_DET[0] | {"syms": ["Nodule", "Mass"], "polygons": [CORNERS, wider]}]))
    assert scored(tmp_path, "two.json", "chestx_det.json", classes="mass,nodule")[0] == [(40, 0, 0), (20, 20, 20)]
    with pytest.raises(InputError, match=r"a pixel of 'lung'\..*they name Mass, Nodule"):
        scored(tmp_path, "two.json", "two.json", classes="lung")
    with pytest.raises(InputError, match="names no classes"):
        scored(tmp_path, "two.json", "siim.csv", classes="mass,nodule")


@pytest.mark.parametrize(
    ("content", "error", "problem"),
    [
        (coco([]), InputError, "annotation 1: it has no segmentation"),
        (coco([[1, 2, 3, 4, 5, 6]], image_id=1), InputError, "its image_id, '1', is not listed"),
        ({"images": 3}, InputError, "no known layout"),
        ([CHESTX_DET[0]] * 2, InputError, "listed twice"),
        (CHESTX_DET[:1], CaseFailedError, "no mask in"),
        (coco([[0.1, 0.1, 0.5, 0.1, 0.5, 0.5]]), CaseFailedError, "give them in pixels"),
        (coco([[1, 1, 500, 1, 500, 500]]), CaseFailedError, "in an image of 40 by 30"),
        ("ImageId,EncodedPixels\na,130 10 1160 10\nb,-1", CaseFailedError, "row 2: the runs go past the end"),
        ("ImageId,EncodedPixels\na,130 10\nb,", InputError, "Write -1 for an empty one"),
    ],
)
def test_faults_are_named(work, tmp_path, content, error, problem):
    name = "faulty.csv" if isinstance(content, str) else "faulty.json"
    work.write(name, content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(error, match=problem):
        scored(tmp_path, "cases.csv", name)


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("a,130 10,0.14,40,30\na,160 10,,40,30", "row 3, column 'spacing'.* differs from an earlier row"),
        ("a,130 10,0.14,40,", "row 2, column 'height'.* Give both sides"),
    ],
)
def test_a_spacing_or_size_is_not_dropped_in_silence(work, tmp_path, rows, problem):
    work.write("half.csv", f"ImageId,EncodedPixels,spacing,width,height\n{rows}\n")
    with pytest.raises(InputError, match=problem):
        scored(tmp_path, "half.csv", "pictures")
