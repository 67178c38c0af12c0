"""Every layout of lesions and marks, and what is refused."""

import json

import numpy as np
import pytest
from PIL import Image

from cxrgate.errors import InputError
from support.tasks import imported_cases

PLAIN = "image,class,x_min,y_min,x_max,y_max\n"
MARKS = "image,class,x_min,y_min,x_max,y_max,score\n"
TRUTH = PLAIN + "a,Nodule,10,20,40,60\nb,,,,,\n"
COCO = {
    "images": [{"id": 7, "file_name": "a", "width": 100, "height": 80}, {"id": 3, "file_name": "b"}],
    "categories": [{"id": 5, "name": "Nodule"}],
    "annotations": [{"id": 1, "image_id": 7, "category_id": 5, "bbox": [10, 20, 30, 40]}],
}
VINDR = """image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max
a,Nodule,8,R1,10,20,40,60
a,Nodule,8,R2,13,20,43,60
a,Nodule,8,R3,16,20,46,60
a,Nodule,8,R1,20,30,44,64
a,Nodule,8,R1,70,70,90,90
a,Nodule,8,R2,72,70,92,90
b,No finding,14,R1,,,,
b,Nodule,8,R2,10,10,20,20
b,No finding,14,R3,,,,
"""


@pytest.fixture
def read(tmp_path):
    def read(truth, marks=MARKS, **options):
        for name, content in ("truth", truth), ("marks", marks):
            options[name] = tmp_path / f"{name}.{'csv' if isinstance(content, str) else 'json'}"
            options[name].write_text(content if isinstance(content, str) else json.dumps(content))
        return imported_cases("detect", **options)

    return read


def boxes(cases):
    return {case.id: case.lesions.boxes.tolist() for case in cases.cases}


def results(cases):
    """What each mark of the first image finds, from the highest score down."""
    return cases.result_of(cases.cases[0])["stored_marks"][0]["lesions"].tolist()


def points(*places):
    return "image,x,y,score\n" + "".join(f"a,{x},{y},{0.9 - at / 10}\n" for at, (x, y) in enumerate(places))


@pytest.mark.parametrize(
    ("truth", "name"),
    [
        (TRUTH, "Nodule"),
        (COCO, "Nodule"),
        ("patientId,x,y,width,height,Target\na,10,20,30,40,1\nb,,,,,0\n", "Pneumonia"),
        ("Image Index,Finding Label,Bbox [x,y,w,h],,,\na,Mass,10,20,30,40\nb,No Finding,,,,\n", "Mass"),
        ([{"file_name": "a", "syms": ["Mass"], "boxes": [[10, 20, 40, 60]]}, {"file_name": "b", "syms": []}], "Mass"),
    ],
)
def test_each_layout_gives_the_same_box(read, truth, name):
    cases = read(truth)
    assert boxes(cases) == {"a": [[10, 20, 40, 60]], "b": []}
    assert cases.settings["classes"] == name
    assert [(case.patient, dict(case.attributes)) for case in cases.cases] == [(None, {})] * 2
    assert not any("lesion-free" in note for note in cases.notes)


def test_nih_names_its_patients_and_has_no_lesion_free_image(read):
    cases = read("Image Index,Finding Label,Bbox [x,y,w,h],,,\n00013118_008.png,Mass,10,20,30,40\n")
    assert cases.cases[0].patient == "13118"
    assert any("no lesion-free image" in note for note in cases.notes)


def test_coco_results_name_images_and_classes_by_number(read):
    mark = {"image_id": 7, "category_id": 5, "bbox": [10, 20, 30, 40], "score": 0.9}
    assert results(read(COCO, [mark, mark | {"score": 0.3}, mark | {"bbox": [60, 5, 9, 9], "score": 0.1}])) == [
        1,
        -1,
        0,
    ]
    with pytest.raises(InputError, match="annotation 2: its category_id, '4', is not among"):
        read(COCO, [mark, mark | {"category_id": 4}])
    with pytest.raises(InputError, match="Give the COCO file"):
        read(TRUTH, [mark])


def test_siim_rows_are_lesions_whose_runs_go_down_the_columns(read):
    truth = "ImageId, EncodedPixels\na, 100 3 29 4\na,600 2 30 2\nb, -1\n"
    cases = read(truth, points((3.5, 7.5), (4.5, 7.5)), image_size="32")
    assert boxes(cases) == {"a": [[3, 4, 5, 8], [18, 24, 20, 26]], "b": []}
    assert results(cases) == [0, 1]
    assert boxes(read(truth))["a"][0] == [0, 100, 1, 136]


@pytest.mark.parametrize(
    "truth",
    [
        [{"file_name": "a", "syms": ["N"], "boxes": [[10, 20, 40, 60]], "polygons": [[[10, 20], [40, 20], [10, 60]]]}],
        COCO | {"annotations": [{"image_id": 7, "category_id": 5, "segmentation": [[10, 20, 40, 20, 10, 60]]}]},
    ],
)
def test_a_centre_must_lie_in_the_polygon_and_not_just_its_box(read, truth):
    cases = read(truth, points((38, 58), (12, 22)))
    assert (cases.settings["hit"], results(cases)) == ("centre", [0, 1])


def test_each_region_of_a_mask_file_is_a_lesion(read, tmp_path):
    mask = np.zeros((80, 100), np.uint8)
    mask[20:60, 10:14] = mask[56:60, 10:40] = mask[5:9, 70:80] = 255
    Image.fromarray(mask).save(tmp_path / "m.png")
    truth = "image,lesion,mask\na,Nodule,m.png\nb,,\n"
    cases = read(truth, points((30, 30), (30, 58), (75, 6)))
    assert (boxes(cases)["a"], results(cases)) == ([[10, 20, 40, 60], [70, 5, 80, 9]], [0, 1, 2])
    with pytest.raises(InputError, match="row 2: the mask is 100 by 80 pixels, and its image 50 by 40"):
        read(truth, image_size="50x40")


def test_readers_boxes_are_merged_but_never_two_of_one_reader(read):
    agreed, second, pair = [13, 20, 43, 60], [20, 30, 44, 64], [71, 70, 91, 90]
    assert boxes(read(VINDR)) == {"a": [agreed, second, pair], "b": [[10, 10, 20, 20]]}
    assert boxes(read(VINDR, readers="majority")) == {"a": [agreed, pair], "b": []}
    assert boxes(read(VINDR, readers="all")) == {"a": [agreed], "b": []}


def test_points_are_hit_by_distance_on_the_diagonal_or_in_millimetres(read):
    truth, marks = "file_name,x,y\na,100,100\n", "file_name,x,y,confidence\na,111,100,0.9\na,106,108,0.8\n"
    assert results(read(truth, marks, hit="distance:2%", image_size="300x400")) == [0, 1]
    assert results(read(truth, marks, hit="distance:5.5mm", spacing=0.5)) == [1, -1]
    for options, said in [
        ({}, "can hit only by distance"),
        ({"hit": "iou:0.2"}, "can hit only by distance"),
        ({"hit": "distance:0.02"}, "row 2.* has no known size"),
        ({"hit": "distance:10mm"}, "has no known pixel spacing"),
        ({"hit": "distance:10mm", "spacing": 0.00035}, "row 2.* has pixels of 0.00035 by 0.00035 mm"),
    ]:
        with pytest.raises(InputError, match=said):
            read(truth, marks, **options)


@pytest.mark.parametrize(("spacing", "doubted"), [(0.35, False), (0.035, True)])
def test_a_spacing_in_centimetres_is_doubted(read, spacing, doubted):
    notes = read(TRUTH, hit="distance:10mm", spacing=spacing, image_size="1024").notes
    assert ("2 images are under 100 mm" in " ".join(notes)) == doubted


def test_three_decimals_are_no_thousands(read):
    assert boxes(read(PLAIN + "a,N,1.610,20.000,40.500,60.000\n"))["a"] == [[1.61, 20, 40.5, 60]]


def test_numbered_classes_are_kept_apart(read):
    head = "image,class_id,x_min,y_min,x_max,y_max,score\n"
    truth = head + "a,0,10,20,40,60,\na,1,50,20,90,60,\n"
    assert results(read(truth, head + "a,0,50,20,90,60,1\na,1,50,20,90,60,0.9\n")) == [0, 2]
    assert results(read(TRUTH, head + "a,0,10,20,40,60,1\n")) == [1]


def test_a_repeated_lesion_is_remarked_on(read):
    assert "same lesion twice in 1 image" in " ".join(read(TRUTH + "a,Nodule,10,20,40,60\n").notes)
    assert "twice" not in " ".join(read(TRUTH + "a,Mass,10,20,40,60\n").notes)


def test_a_coco_result_may_have_a_confidence(read):
    cases = read(COCO, [{"image_id": 7, "category_id": 5, "bbox": [10, 20, 30, 40], "confidence": 0.1}])
    assert cases.result_of(cases.cases[0])["stored_predictions"] == [{"scores": [0.1]}]


def test_sizes_come_from_the_images(read, tmp_path):
    for name in "ab":
        Image.new("L", (100, 50)).save(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match=r"row 2: the box \(10, 20\) to \(40, 60\) lies outside .* 100 by 50"):
        read(TRUTH, images=tmp_path)
    with pytest.raises(InputError, match=r"'200' is not that of .*a\.png, which is 100 by 50"):
        read("image,x,y,image_width\na,5,5,200\n", images=tmp_path)


def test_sites_may_share_ids(read):
    truth = "image,site,class,x_min,y_min,x_max,y_max\na,north,N,10,20,40,60\na,south,N,50,20,90,60\n"
    assert results(read(truth, "image,site,x,y\na,north,20,30\na,south,20,30\n")) == [1]
    with pytest.raises(InputError, match="matches 2 of the images"):
        read(truth, points((20, 30)))


def test_marks_that_are_left_out_are_named(read):
    cases = read(TRUTH + "a,Mass,5,5,9,9\n", MARKS + "a,nodule,10,20,40,60,1\na,Mas,5,5,9,9,1\nz,Nodule,5,5,9,9,1\n")
    notes = " ".join(cases.notes)
    for said in "1 image that the truth does not list", "Marks of Mas are left out", "no mark of Mass", "withheld":
        assert said in notes


@pytest.mark.parametrize(
    ("truth", "marks", "said"),
    [
        (TRUTH + "c,N,0.1,0.2,0.4,0.6\n", MARKS, "truth.csv, row 4: .* fractions"),
        (TRUTH + "c,N,10,20,140,60\n", MARKS, "truth.csv, row 4: .* outside"),
        (TRUTH + "c,N,50,50,20,20\n", MARKS, "row 4: .* ends before it starts"),
        (TRUTH + "c,N,50,,60,60\n", MARKS, "row 4, column 'y_min'"),
        (TRUTH + "c,N,,,,\n", MARKS, "row 4.* has no box"),
        (TRUTH + "c,,5,5,9,9\n", MARKS, "row 4.* Name its class"),
        (TRUTH + "a,,,,,\n", MARKS, "row 4: .* no lesion, but row 2"),
        ("image,patient,x,y\na,1,5,5\na,2,9,9\n", MARKS, "row 3.* differs from row 2"),
        ("image,x,y,width,height\na,5,5,512,512\n", MARKS, "may be the image's"),
        ("patientId,x,y,width,height,Target\na,,,,,1\n", MARKS, "row 2, column 'Target'"),
        ("image,Nodule\na,1\n", MARKS, "has no boxes, points or masks"),
        (PLAIN + "b,,,,,\n", MARKS, "no lesion at all"),
        (COCO | {"annotations": [COCO["annotations"][0] | {"iscrowd": 1}]}, MARKS, "annotation 1: it is a crowd"),
        ({"images": 3}, MARKS, "no JSON layout"),
        (TRUTH, MARKS + "a,Nodule,0.1,0.2,0.4,0.6,1\n", "marks.csv, row 2: .* fractions"),
        (TRUTH, "image,x,y\na,0.2,0.4\n", "marks.csv, row 2: .* fractions"),
        (TRUTH, MARKS + "a,Nodule,10,20,400,600,1\n", "marks.csv, row 2: .* outside"),
        (TRUTH, MARKS + "a,Nodule,10,20,40,60,85\n", "row 2: its score is not from 0 to 1"),
        (TRUTH, MARKS + "a,Nodule,10,20,40,60,1\nb,Nodule,5,5,9,9,\n", "row 3: it has no score"),
        (TRUTH, PLAIN[:-1] + ",confidence_score\na,Nodule,10,20,40,60,0.01\n", "no column called score, but has conf"),
        (TRUTH + 'c,N,12.5,20,"1,040",60\n', MARKS, "row 4, column 'x_max': '1,040' may be in thousands"),
        (TRUTH, MARKS + "a,Nodule,1.010,20,1.040,60,1\n", "row 2, column 'x_min': '1.010' may be in thousands"),
        (
            COCO | {"annotations": [COCO["annotations"][0] | {"segmentation": [[0.1, 0.2, 0.4, 0.2, 0.1, 0.6]]}]},
            MARKS,
            "annotation 1: its outline lies outside its box",
        ),
        (TRUTH, MARKS + "z,Nodule,10,20,40,60,1\n", "nor is any other"),
        (TRUTH, MARKS + "a,Mass,10,20,40,60,1\n", "no class in common"),
    ],
)
def test_a_fault_is_refused_by_its_row(read, truth, marks, said):
    with pytest.raises(InputError, match=said):
        read(truth, marks, image_size="100")


@pytest.mark.parametrize("rule", ["iou", "iou:0", "iou:20", "distance:10", "distance:0mm", "near"])
def test_a_hit_rule_is_checked(read, rule):
    with pytest.raises(InputError, match="is no rule"):
        read(TRUTH, hit=rule)


def test_overlap_is_refused_for_point_marks(read):
    with pytest.raises(InputError, match=r"row 2: the point .* has no overlap"):
        read(TRUTH, points((20, 30)), hit="iou:0.2")
