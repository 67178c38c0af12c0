"""Every listed image or study is either a case of the run or left out for a reason."""

import numpy as np
import pytest

from cxrgate.errors import InputError
from support import tasks
from support.classifying import brightness_model
from support.label_files import LAYOUTS, MIMIC_METADATA
from support.pictures import dicom_bytes

STUDIES = """image,patient,study,view,Mass
a,p1,s1,PA,0
b,p1,s1,LL,1
c,p2,s2,PA,0
d,p2,s2,LL,0
e,p3,s3,AP,0
f,p4,s4,LL,1
"""


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def scores(ids):
    return table("image,Mass", ((name, 0.5) for name in ids))


def imported(work, labels, predictions, excluded=(), **choices):
    files = {"labels": work.write("labels.csv", labels), "predictions": work.write("scores.csv", predictions)}
    return tasks.imported_cases("classify", **files, **choices, excluded=excluded)


def left_out(benchmark):
    return {kind: [case.id for case in cases] for kind, cases in benchmark.left_out.items()}


def results(benchmark):
    scores = tasks.imported_results(benchmark)
    return {case.id: (case.labels[0], scores[case.id][0]) for case in benchmark.cases}


def test_the_40_missed_positives_that_were_deleted_from_400_predictions_are_stored_with_their_truth(work):
    labels = table("image,patient,Mass", ((f"i{n}", f"p{n}", int(n < 100)) for n in range(400)))
    work.import_(labels, table("image,Mass", ((f"i{n}", 0.9 if n < 100 else 0.1) for n in range(40, 400))))
    assert work.sql("SELECT listed, total_cases, unpredicted FROM stored_runs") == [(400, 360, 40)]
    query = "SELECT kind, labels, count(DISTINCT patient) FROM stored_left_out GROUP BY ALL"
    assert work.sql(query) == [("unpredicted", [1], 40)]


@pytest.mark.parametrize(
    ("columns", "predicted", "unpredicted", "kind"),
    [
        ("patient", ["p1", "p2"], ["p3", "p4", "p5"], "other_split"),
        ("patient", ["p1", "p2"], ["p3", "p4"], "unpredicted"),
        ("patient", ["p1", "p2"], ["p3", "p4", "P1"], "unpredicted"),
        ("patient", ["007", "008"], ["3", "4", "7"], "unpredicted"),
        ("patient", ["", "p2"], ["", "", "p5"], "other_split"),
        ("MRN", ["11", "12"], ["13", "14", "11"], "unpredicted"),
        ("anon_patient_ref", ["11", "12"], ["13", "14", "11"], "unpredicted"),
        ("anon_patient_ref", ["11", "12"], ["13", "14", "15"], "other_split"),
        ("study", ["s1", "s2"], ["s3", "s4", "s1"], "unpredicted"),
        ("AccessionNumber", ["s1", "s2"], ["s3", "s4", "s1"], "unpredicted"),
        ("split", ["test", "test"], ["train", "train", "val"], "other_split"),
        ("split", ["test", "test"], ["train", "train", "test"], "unpredicted"),
        ("patient,study", ["p1,1", "p2,1"], ["p3,1", "p4,1", "p4,2"], "other_split"),
        ("patient,study", ["p1,s1", "p2,s2"], ["p3,s3", "p4,s4", "p5,s1"], "unpredicted"),
        ("patient,site", ["p1,north", "p2,north"], ["p3,south", "p4,south", "p1,south"], "unpredicted"),
    ],
)
def test_another_split_outnumbers_the_predictions_and_shares_no_id(work, columns, predicted, unpredicted, kind):
    labels = table(f"image,{columns},Mass", ((f"i{n}", ids, n % 2) for n, ids in enumerate(predicted + unpredicted)))
    benchmark = imported(work, labels, scores(["i0", "i1"]))
    assert left_out(benchmark) == {kind: [f"i{n + 2}" for n in range(len(unpredicted))]}
    assert benchmark.unpredicted == len(unpredicted)


def test_unlabelled_excluded_and_misspelt_rows_do_not_help_to_outnumber(work):
    labels = "image,Mass,Hernia\na,1,0\nb,0,0\nc,1,0\nd,1,0\ne,0,0\n"
    assert list(imported(work, labels, scores("ab")).left_out) == ["other_split"]
    assert list(imported(work, labels.replace("e,0", "e,"), scores("ab")).left_out) == ["unpredicted"]
    assert list(imported(work, labels, scores("ab"), excluded={"e"}).left_out) == ["unpredicted"]
    assert list(imported(work, labels, scores(["a", "b", "c_"])).left_out) == ["unpredicted"]


def test_a_patient_that_only_the_dicom_headers_name_is_shared_too(work):
    for name, patient in zip("abcde", "12341", strict=True):
        work.write(f"images/{name}.dcm", dicom_bytes(PatientID=patient))
    labels = "image,Mass\na,1\nb,0\nc,1\nd,1\ne,0\n"
    assert list(imported(work, labels, scores("ab"), images=work.folder / "images").left_out) == ["unpredicted"]


def test_a_patient_has_one_name_whether_a_case_is_held_or_left_out(work):
    labels = "image,patient,site,Mass\na,1,north,1\nb,2,north,0\nc,1,north,1\nd,1,south,0\n"
    benchmark = imported(work, labels, scores("ab"))
    assert [case.patient for case in (*benchmark.cases, *benchmark.left_out["unpredicted"])] == [
        "1",
        "2",
        "1",
        "south/1",
    ]


def test_a_labelled_study_that_mimic_s_metadata_lacks_is_still_counted(work):
    metadata = work.write("map.csv", MIMIC_METADATA)
    benchmark = imported(work, LAYOUTS["mimic"], "dicom_id,Edema\nd1,0.5\nd2,0.7\nd3,0.1\n", metadata=metadata)
    assert [(case.id, case.labels) for case in benchmark.left_out["unpredicted"]] == [("52", b"\1")]
    options = {"metadata": metadata, "images": work.images({"d1.png": 1, "d2.png": 1, "d3.png": 1})}
    assert left_out(tasks.benchmark("classify", labels=work.folder / "labels.csv", **options)) == {
        "unpredicted": ["52"]
    }


def test_a_study_with_any_unpredicted_image_is_unscored_whatever_its_label(work):
    benchmark = imported(work, STUDIES, scores("adf"), by_study=True, views="PA,LL")
    assert results(benchmark) == {"s1": (1, None), "s2": (0, None), "s4": (1, 0.5)}
    assert (left_out(benchmark), benchmark.unpredicted) == ({"other_view": ["s3"]}, 2)
    assert left_out(imported(work, STUDIES, scores("abef"), by_study=True)) == {"unpredicted": ["s2"]}


def test_views_limit_the_images_but_not_a_study_s_truth(work):
    predictions = "image,Mass\na,0.2\nb,0.9\nc,0.1\ne,0.3\n"
    benchmark = imported(work, STUDIES, predictions, by_study=True, views="pa, AP")
    assert results(benchmark) == {"s1": (1, 0.2), "s2": (0, 0.1), "s3": (0, 0.3)}
    assert (left_out(benchmark), benchmark.unpredicted) == ({"other_view": ["s4"]}, 0)
    assert benchmark.settings["views"] == "AP,PA"
    assert benchmark.notes == ["--views AP,PA leaves out 3 images (LL), and so 1 study with no other image."]
    assert left_out(imported(work, STUDIES, predictions, views="frontal")) == {"other_view": ["b", "d", "f"]}


def test_a_view_with_no_prediction_at_all_is_left_out_of_studies_but_not_of_images(work):
    studies, images = (imported(work, STUDIES, scores("ace"), by_study=by_study) for by_study in (True, False))
    assert results(studies) == {"s1": (1, 0.5), "s2": (0, 0.5), "s3": (0, 0.5)}
    assert (left_out(studies), studies.unpredicted) == ({"unpredicted_view": ["s4"]}, 1)
    assert "3 images (LL) are left out as --views would" in studies.notes[0]
    assert "views" not in studies.settings
    assert left_out(images) == {"unpredicted": ["b", "d", "f"]}
    assert "name its views with --views" in images.notes[0]


def test_a_study_of_an_unpredicted_view_belongs_to_another_split_unless_its_patient_was_predicted(work):
    training = "".join(f"t{n},q{n},u{n},PA,0\n" for n in range(4))
    benchmark = imported(work, STUDIES + "g,p1,s5,LL,1\n" + training, scores("ace"), by_study=True)
    assert left_out(benchmark) == {"other_split": ["s4", "u0", "u1", "u2", "u3"], "unpredicted_view": ["s5"]}


def test_a_view_whose_predictions_are_all_blank_leaves_its_studies_unscored_and_points_to_views(work):
    benchmark = imported(work, STUDIES, scores("ace") + "b,\nd,\nf,\n", by_study=True)
    assert [score for _, score in results(benchmark).values()] == [None, None, 0.5, None]
    assert "Every prediction for LL is blank" in benchmark.notes[0]


def test_an_image_of_unknown_view_is_never_dropped(work):
    labels = STUDIES.replace("s1,LL", "s1,")
    assert results(imported(work, labels, scores("ace"), by_study=True))["s1"] == (1, None)
    assert left_out(imported(work, labels, scores("ace"), views="PA,AP"))["unpredicted"] == ["b"]


def test_chexpert_s_lateral_images_have_their_view_in_another_column(work):
    benchmark = imported(work, LAYOUTS["chexpert"], "Path,Edema\npatient00001/study1/view1_frontal,1\n", views="AP,PA")
    assert [name[-11:] for name in left_out(benchmark)["other_view"]] == ["lateral.jpg"]


@pytest.mark.parametrize(
    ("labels", "views", "message"),
    [
        (STUDIES, "PA,PAA", "--views PAA is no view. The images' views are AP, LL, PA"),
        (STUDIES, "RLD", "No image has a view of --views RLD"),
        (STUDIES, "AP", "No image of --views AP has a prediction"),
        (STUDIES, ",", "--views names no view"),
        ("image,Mass\na,1\n", "PA", "Add a column called 'view'"),
    ],
)
def test_wrong_views_are_refused(work, labels, views, message):
    with pytest.raises(InputError, match=message):
        imported(work, labels, scores("a"), views=views)


def test_a_run_takes_views_from_dicom_headers_and_stores_what_they_leave_out_in_the_model_s_classes(work):
    for name, view in zip("abc", ["PA", "LL", "LL"], strict=True):
        work.write(f"images/{name}.dcm", dicom_bytes(np.zeros((8, 8), np.uint16), ViewPosition=view))
    work.write("labels.csv", "image,study,Hernia,Mass\na,s1,0,0\nb,s1,0,1\nc,s2,0,1\n")
    with brightness_model("Mass") as (model, asked):
        command = ["run", "classify", "labels.csv", "--images", "images", "--gateway", model.gateway, "--model", "m"]
        work.command(*command, "--by-study", "--views", "PA,AP")
    assert (len(asked), [row[:3] for row in work.scores()]) == (1, [("s1", "Mass", 1)])
    assert work.sql("SELECT case_id, kind, labels FROM stored_left_out") == [("s2", "other_view", [1])]


@pytest.mark.parametrize("text", ["100", "0:a", "0:1:2"])
def test_a_score_range_is_two_numbers(work, text):
    assert "is not LOW:HIGH" in work.command("import", "classify", "a", "b", "--score-range", text, status=2).err
