"""The field's test sets as they are published, and files that hold two truths."""

import pytest

from cxrgate.errors import InputError
from cxrgate.tables.labels import labels_from, read_label_table
from cxrgate.tables.options import LabelOptions
from support import tasks
from support.classifying import brightness_model
from support.label_files import MIMIC_METADATA

GOOGLE = """Image Index,Finding Labels,Patient ID,Fracture,Pneumothorax,Nodule or mass,Set Id
a.png,No Finding,1,NO,YES,NO,test
b.png,Pneumothorax|Mass,2,YES,NO,YES,test
c.png,Pneumothorax,3,NO,YES,NO,val
"""
CHEXPERT = """Study,Mass,Edema
CheXpert-v1.0/test/patient70001/study1,1,0
CheXpert-v1.0/test/patient70001/study2,0,1
CheXpert-v1.0/test/patient70002/study1,0,0
"""
STUDIES = [line.split(",")[0] for line in CHEXPERT.splitlines()[1:]]
CHEXPERT_IMAGES = {
    "test/patient70001/study1/view1_frontal.png": 50,
    "test/patient70001/study1/view2_lateral.png": 150,
    "test/patient70001/study2/view1_frontal.png": 100,
    "test/patient70002/study1/view1_frontal.png": 20,
}
MIMIC = "study_id,Edema,Airspace Opacity\n50,1.0,\n51,-1.0,1.0\n"
RSNA = "patientId,x,y,width,height,Target\nk,5.0,6.0,7.0,8.0,1\nm,,,,,0\nk,50,60,7,8,1\n"
SIIM = "ImageId, EncodedPixels\n1.2.3, 7 2 1020 3\n1.2.4, -1\n1.2.3, 90 1\n"
VINDR_READS = "image_id,rad_id,ILD,COPD\na,R1,1,0\na,R2,1,0\nb,R1,0,1\na,R3,0,1\nb,R4,0,\n"


def read(work, labels, **choices):
    """Each class's labels, in the order of the cases."""
    found = labels_from(read_label_table(work.write("labels.csv", labels)), LabelOptions(**choices))
    return dict(zip(found.classes, found.values.T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("labels", "list_column", "by_list", "by_columns"),
    [
        (GOOGLE, "Finding Labels", [0, 1, 1], [1, 0, 1]),
        ("ImageID,Labels,pneumothorax\na,['pneumothorax'],0\nb,[],0\n", "Labels", [1, 0], [0, 0]),
        ("image,Finding Labels,Pneumothorax\na,Pneumothorax,1\nb,No Finding,1\n", "Finding Labels", [1, 0], [1, 1]),
        ("ImageId,EncodedPixels,Pneumothorax\na,1 2,0\na,5 2,0\nb,-1,0\n", "EncodedPixels", [1, 0], [0, 0]),
        ("image_id,class_name,rad_id,Pneumothorax\na,Pneumothorax,R1,\nb,ILD,R1,0\n", "class_name", [1, 0], [-1, 0]),
    ],
)
def test_the_user_chooses_between_two_truths(work, labels, list_column, by_list, by_columns):
    with pytest.raises(InputError, match=f"two truths.*'{list_column}' and '[Pp]neumothorax' differ.*--labels-from"):
        read(work, labels)
    for source, expected in (("list", by_list), ("columns", by_columns)):
        found = {name.lower(): values for name, values in read(work, labels, labels_from=source).items()}
        assert found["pneumothorax"] == expected


def test_a_column_under_another_name_for_rsnas_target_is_a_second_truth(work):
    with pytest.raises(InputError, match="'Target' and 'Pneumonia' differ for 1 of 2 images"):
        read(work, "patientId,x,y,width,height,Target,Pneumonia\nk,5,6,7,8,1,1\nm,,,,,0,1\n")


def test_the_radiologists_labels_are_never_mixed_with_the_text_mined_ones(work):
    work.write("labels.csv", GOOGLE)
    work.write("scores.csv", "image,Pneumothorax,Mass,Nodule or mass\na,0.9,0,0.1\nb,0.1,1,0.8\nc,0.8,0,0.2\n")
    command = ("import", "classify", "labels.csv", "scores.csv")
    assert "--labels-from columns" in work.command(*command, status=2).err
    work.command(*command, "--labels-from", "columns")
    assert work.sql("SELECT class, auroc FROM class_metrics ORDER BY 1") == [("Nodule or mass", 1), ("Pneumothorax", 1)]
    [(notes, settings, subgroups)] = work.sql("SELECT notes, settings, subgroups FROM stored_runs")
    assert any("'Finding Labels' is not used" in note for note in notes)
    assert (settings["labels_from"], subgroups) == ("columns", ["Set Id"])


def test_columns_that_spell_out_the_list_are_no_second_truth(work):
    labels = "Image Index,Finding Labels,Mass,No Finding,Fracture\na,Mass,1,0,0\nb,No Finding,0,1,1\n"
    found = read(work, labels)
    assert (len(found), found["Mass"]) == (14, [1, 0])
    assert read(work, labels, wanted=["fracture"])["Fracture"] == [0, 1]
    with pytest.raises(InputError, match="has no column of labels for a single class"):
        work.import_("Image Index,Finding Labels\na,Mass\n", "image,Mass\na,1\n", labels_from="columns")


@pytest.mark.parametrize(
    ("column", "cells", "warns"),
    [
        ("Pneumothorax_expert", ("YES", "NO"), True),
        ("adjudicatedPneumothorax", ("1", "0"), True),
        ("Adjudicated Labels", ("Pneumothorax|Mass", "No Finding"), True),
        ("Original Labels", ("No Finding", "Pneumothorax"), False),
        ("Massachusetts", ("1", "0"), False),
        ("Label source", ("physician", "model"), False),
    ],
)
def test_a_second_truth_under_another_name_is_warned_of(work, caplog, column, cells, warns):
    labels = f"Image Index,Finding Labels,{column}\na,No Finding,{cells[0]}\nb,Pneumothorax,{cells[1]}\n"
    assert read(work, labels)["Pneumothorax"] == [0, 1]
    assert any(column in message and "second truth" in message for message in caplog.messages) == warns


def test_the_first_reading_of_two_truths_is_kept_for_its_runs(work):
    assert read(work, GOOGLE, legacy=True)["Pneumothorax"] == [0, 1, 1]
    assert read(work, GOOGLE, legacy=True, labels_from="columns")["Pneumothorax"] == [1, 0, 1]


def test_chexperts_test_set_is_scored_by_study_however_the_scores_come(work):
    images = work.images(CHEXPERT_IMAGES)
    work.write("images/test/patient70002/study1/index.html", "<html>")
    with brightness_model("Mass") as (model, _):
        assert work.run(CHEXPERT, model, images=images).failed == 0
    scores = [0.75, 0.5, 0.1]
    work.import_(CHEXPERT, "Mass,Study\n" + "".join(f"{s},{name}\n" for name, s in zip(STUDIES, scores, strict=True)))
    work.import_(CHEXPERT, "Path,Mass\n" + "".join(f"{n},{v / 200}\n" for n, v in CHEXPERT_IMAGES.items()), model="m")
    patients = ["patient70001", "patient70001", "patient70002"]
    query = "SELECT case_id, patient, label, score, count(*) FROM scores JOIN cases USING (run, case_id) GROUP BY ALL"
    assert sorted(work.sql(query)) == list(zip(STUDIES, patients, [1, 0, 0], scores, [3] * 3, strict=True))


def test_a_study_with_no_folder_fails_and_views_come_from_the_file_names(work):
    images = work.images(dict(list(CHEXPERT_IMAGES.items())[:3]))
    with brightness_model("Mass") as (model, _):
        assert work.run(CHEXPERT, model, images=images, views="FRONTAL").failed == 1
    assert [row[3] for row in work.scores()] == [0.25, 0.5, None]


def test_mimics_test_set_takes_its_images_and_patients_from_the_metadata(work):
    scores = "study_id,Edema,Lung Opacity\n50,0.9,0.2\n51,0.1,0.7\n"
    work.import_(MIMIC, scores)
    assert work.scores() == [
        ("50", "Airspace Opacity", 0, 0.2),
        ("50", "Edema", 1, 0.9),
        ("51", "Airspace Opacity", 1, 0.7),
        ("51", "Edema", None, 0.1),
    ]
    work.write("mimic-cxr-2.0.0-metadata.csv", MIMIC_METADATA)
    by_study = work.import_(MIMIC, scores).name
    with brightness_model("Lung Opacity") as (model, _):
        by_image = work.run(MIMIC, model, images=work.images({"d1.png": 0, "d2.png": 0, "d3.png": 0})).name
    query = "SELECT case_id, patient FROM cases WHERE run = ? ORDER BY 1"
    assert work.sql(query, by_study) == [("50", "10"), ("51", "11")]
    assert work.sql(query, by_image) == [("d1", "10"), ("d2", "10"), ("d3", "11")]


@pytest.mark.parametrize("header", ["patientId,Target", "image,prob_pneumonia"])
def test_rsna_has_a_row_for_each_box(work, header):
    work.import_(RSNA, f"{header}\nm,0.2\nk,0.6\n")
    assert work.scores() == [("k", "Target", 1, 0.6), ("m", "Target", 0, 0.2)]
    assert work.sql("SELECT DISTINCT patient, cardinality(attributes) FROM cases") == [(None, 0)]


@pytest.mark.parametrize(
    ("offered", "classes", "asked"),
    [
        ((), None, ("Target", "pneumonia")),
        (("Lung Opacity", "Pneumonia"), None, ("Pneumonia", "pneumonia")),
        (("Lung Opacity", "Pneumonia"), "Lung Opacity", ("Lung Opacity", "lung opacity")),
    ],
)
def test_a_model_is_asked_for_rsnas_target_by_its_meaning(work, offered, classes, asked):
    with brightness_model(*offered) as (model, calls):
        work.run(RSNA, model, images=work.images({"k.png": 50, "m.png": 150}), classes=classes)
    assert calls == [[asked]] * 2
    assert work.scores() == [("k", "Target", 1, 0.75), ("m", "Target", 0, 0.25)]


@pytest.mark.parametrize(
    ("labels", "choices", "expected"),
    [
        (SIIM, {}, {"Pneumothorax": [1, 0]}),
        (SIIM, {"legacy": True}, {"Pneumothorax": [1, 0]}),
        (VINDR_READS, {}, {"ILD": [1, 0], "COPD": [0, 1]}),
        (VINDR_READS, {"readers": "any"}, {"ILD": [1, 0], "COPD": [1, 1]}),
        (VINDR_READS, {"readers": "all"}, {"ILD": [0, 0], "COPD": [0, 1]}),
        ("image_id,rad_id,ILD\na,R1,1\na,R2,0\nb,R1,\n", {"uncertain": "positive"}, {"ILD": [1, -1]}),
        ("image_id,ILD,No finding\na,1,0\nb,0,1\n", {}, {"ILD": [1, 0], "No finding": [0, 1]}),
        (
            "image_id,class_name,x_min,y_min,x_max,y_max\na,ILD,1,2,3,4\na,ILD,5,6,7,8\nb,No finding,,,,\n",
            {},
            {"ILD": [1, 0]},
        ),
        ("Bild,Finding Labels\na,Tube\nb,No Finding\n", {"id_column": "bild"}, {"Tube": [1, 0]}),
    ],
)
def test_several_rows_make_one_label(work, labels, choices, expected):
    assert read(work, labels, **choices) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (RSNA + "k,,,,,0\n", "row 5.*contradicts row 2"),
        (RSNA + "n,1,2,3,4,0\n", "row 5.*Write 1 beside a box"),
        (SIIM + "1.2.4,5 5\n", "row 5.*contradicts row 3"),
        (SIIM + "1.2.5,\n", "row 5.*a blank is no mask"),
        (SIIM + "1.2.5,1 2 3\n", "row 5.*is no mask"),
        (VINDR_READS + "b,R1,1,1\n", "row 7.*already read this image in row 4"),
        ("Bild,study,Mass\na,1,0\nb,1,1\n", "no column of image ids.*--id-column"),
    ],
)
def test_rows_that_cannot_be_one_label_are_refused(work, labels, message):
    with pytest.raises(InputError, match=message):
        read(work, labels)


def test_any_column_can_be_named_as_the_id(work):
    labels = "Report of May\nid,Aufnahme,Mass\n2,1,1\n1,2,0\n"
    for header in ("aufnahme", "image"):
        work.import_(labels, f"{header},Mass\n1,0.9\n2,0.1\n", id_column="Aufnahme")
    assert work.scores() == [("1", "Mass", 1, 0.9), ("2", "Mass", 0, 0.1)]
    images = work.images({"1.png": 0, "2.png": 0})
    cases = tasks.benchmark("classify", labels=work.folder / "labels.csv", images=images, id_column="Aufnahme").cases
    assert [(case.id, case.images[0][-5:]) for case in cases] == [("1", "1.png"), ("2", "2.png")]
    with pytest.raises(InputError, match="--id-column Bild is no column"):
        work.import_(labels, "image,Mass\n1,0.9\n", id_column="Bild")


def test_patient_ids_are_not_taken_for_another_files_image_ids(work):
    with pytest.raises(InputError, match=r"scores\.csv has no column of image ids"):
        work.import_("image,PatientID,Mass\n1,2,1\n2,1,0\n", "PatientID,Mass\n1,0.1\n2,0.9\n")
