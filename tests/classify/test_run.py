import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.options import Model
from support import tasks
from support.classifying import brightness_model
from support.endpoint import ScriptedEndpoint, completion, last_text
from support.pictures import dicom_bytes

LABELS = "image,Mass,Pleural_Thickening,Hernia\na,1,0,0\nb,0,1,1\n"
LEVELS = {"a.png": 150, "deep/b.png": 50}


@pytest.fixture
def fixed():
    with brightness_model("Edema", "pleural thickening", "MASS") as (model, _):
        yield model


def test_labels_match_whatever_their_spelling_and_the_rest_are_not_evaluated(work, fixed):
    work.run(LABELS, fixed, images=work.images(LEVELS))
    assert work.scores() == [
        ("a", "Mass", 1, 0.75),
        ("a", "Pleural_Thickening", 0, 0.25),
        ("b", "Mass", 0, 0.25),
        ("b", "Pleural_Thickening", 1, 0.75),
    ]
    assert work.sql("SELECT DISTINCT method FROM scores") == [("fixed_label",)]
    assert work.sql("SELECT notes FROM runs") == [(["Not evaluated, since the model has no such label: Hernia."],)]


def test_a_model_with_no_class_in_common_is_refused(work, fixed):
    with pytest.raises(InputError, match=r"no class in common.*it scores Edema"):
        work.run(LABELS, fixed, images=work.images(LEVELS), classes="Hernia")


def test_a_missing_or_unreadable_image_fails_its_own_case_until_it_is_put_right(work):
    work.images(LEVELS)
    work.write("images/c.png", b"no picture")
    work.write("labels.csv", LABELS + "c,0,0,0\nd.png,0,0,0\n")
    with brightness_model() as (model, asked):
        command = ["run", "classify", "labels.csv", "--images", "images", "--gateway", model.gateway, "--model", "m"]
        done = work.command(*command, status=3)
        assert "images/c.png: " in done.err
        assert "images/d.png: no file in the image folder matches" in done.err
        assert work.sql("SELECT case_id FROM cases WHERE status = 'failed' ORDER BY 1") == [("c",), ("d.png",)]
        work.images({"c.png": 20, "d.png": 40})
        asked.clear()
        work.command(*command)
    assert len(asked) == 2
    assert work.sql("SELECT outcome, count(*) FROM responses GROUP BY 1") == [("answered", 4)]


def test_a_folder_with_none_of_the_images_is_refused(work):
    with pytest.raises(InputError, match=r"row 2.*'a' matches no file under .*, nor does any other id"):
        tasks.benchmark("classify", labels=work.write("labels.csv", LABELS), images=work.images({"z.png": 1}))


def test_an_unlabelled_list_is_scored_for_the_model_s_own_labels(work, fixed):
    work.run("ImageID,StudyDate_DICOM,PatientID\na.png,20140915,7\n", fixed, images=work.images(LEVELS))
    assert [row[1:] for row in work.scores()] == [
        ("Edema", None, 0.25),
        ("MASS", None, 0.75),
        ("pleural thickening", None, 0.25),
    ]


def test_a_zero_shot_model_is_asked_in_plain_english_and_must_be_told_the_classes(work):
    images = work.images(LEVELS)
    with brightness_model() as (model, asked):
        with pytest.raises(InputError, match="Say which to score with --classes"):
            work.run("image\na\n", model, images=images)
        work.run("image,GOITER\na,1\n", model, images=images, classes="cxr-lt-2026-unseen")
    assert ("Adenopathy", "lymphadenopathy") in asked[0]
    assert work.sql("SELECT class, label FROM scores WHERE label IS NOT NULL") == [("GOITER", 1)]
    assert work.sql("SELECT seen, count(*) FROM stored_classes GROUP BY 1") == [(False, 6)]


def test_a_chat_model_s_replies_and_methods_are_kept_and_a_missing_score_stays_missing(work):
    def reply(body):
        if "mass" in last_text(body):
            return completion("Yes", logprobs=[{"Yes": 0.6, "No": 0.2}])
        return completion("Sunny weather today.", logprobs=[{"Sunny": 0.9}])

    with ScriptedEndpoint(reply) as endpoint:
        model = Model(name="scripted", endpoint=endpoint.url)
        work.run("image,Hernia,Mass\na,0,1\n", model, images=work.images(LEVELS))
    hernia, mass = work.sql("SELECT score, method FROM scores ORDER BY class")
    assert (hernia[0], mass) == (None, (pytest.approx(0.75), "token_probability"))
    replies = work.sql("SELECT outcome, reply FROM responses ORDER BY reply")
    assert replies == [("unparsed", "Sunny weather today."), ("answered", "Yes")]


def test_a_manifest_runs_sites_that_share_ids_as_one(work, fixed):
    work.images({"IM1.png": 150}, "north")
    work.images({"IM1.png": 50}, "south/x")
    work.write("north.csv", "Image Index,Finding Labels,Patient ID\nIM1.png,Mass,1\n")
    work.write("south.csv", "image,patient,MASS\nIM1,1,0\n")
    work.run("site,labels,images\nN,north.csv,north\nS,south.csv,south\n", fixed, classes="Mass,Edema")
    assert work.scores() == [
        ("N/IM1.png", "Edema", 0, 0.25),
        ("N/IM1.png", "Mass", 1, 0.75),
        ("S/IM1", "Edema", None, 0.75),
        ("S/IM1", "Mass", 0, 0.25),
    ]
    assert work.sql("SELECT site, patient FROM cases ORDER BY 1") == [("N", "N/1"), ("S", "S/1")]


def test_sites_that_share_ids_in_one_file_have_a_folder_each(work):
    labels = work.write("labels.csv", "image,site,Mass\nIM1,n,1\nIM1,s,0\n")
    options = {"labels": labels, "images": work.images({"n/IM1.png": 1})}
    with pytest.raises(InputError, match="there is no folder"):
        tasks.benchmark("classify", **options)
    work.images({"s/IM1.png": 1})
    cases = tasks.benchmark("classify", **options).cases
    assert [(case.id, case.images[0][-9:]) for case in cases] == [("n/IM1", "n/IM1.png"), ("s/IM1", "s/IM1.png")]


def test_a_study_is_scored_by_its_highest_image_for_each_class(work, fixed):
    work.run("image,study,Mass,Edema\na,s,1,0\nb,s,0,0\n", fixed, images=work.images(LEVELS), by_study=True)
    assert work.scores() == [("s", "Edema", 0, 0.75), ("s", "Mass", 1, 0.75)]
    assert work.sql("SELECT count(*) FROM responses") == [(2,)]


def test_dicom_tags_become_attributes_and_the_recipe_opens_the_same_cases(work):
    tags = {"SOPInstanceUID": "2.25.7", "Manufacturer": "Agfa", "PatientAge": "061Y", "PatientID": "p7"}
    work.write("images/IM1", dicom_bytes(np.zeros((8, 8), np.uint16), **tags))
    labels = work.write("labels.csv", "image,Mass\n2.25.7,1\na,0\n")
    options = {"labels": labels, "images": work.images(LEVELS)}
    cases = tasks.reopened(
        tasks.benchmark("classify", **options, dicom_tag=["manufacturer", "PatientAge", "PatientID"])
    ).cases
    assert [(case.patient, dict(case.attributes)) for case in cases] == [
        ("p7", {"Manufacturer": "Agfa", "PatientAge": "061Y", "age_band": "60-79"}),
        (None, {}),
    ]
    with pytest.raises(InputError, match=r"no DICOM keyword. Write one such as ViewPosition"):
        tasks.benchmark("classify", **options, dicom_tag="ViewPositon")
