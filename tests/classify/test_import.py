import pytest

from cxrgate.errors import InputError
from support.label_files import LAYOUTS, MIMIC_METADATA

LABELS = "image,patient,Mass,Pleural_Thickening,Hernia\na.png,1,1,0,0\nb.png,2,0,,0\nc.png,3,0,1,1\nd.png,4,1,0,0\n"
SCORES = "image,Mass,Pleural_Thickening\na.png,0.9,0.1\nb.png,0.2,0.5\nc.png,0.4,\n"
TWO_SITES = "image,patient,site,Mass\nIM1,1,north,1\nIM1,1,south,0\nIM2,2,south,1\n"


def test_it_evaluates_what_both_files_have_and_says_what_it_left_out(work):
    work.write("labels.csv", LABELS)
    work.write("model-a.csv", "image,Mass,Pleural_Thickening,Edema\na,0.9,0.1,0\nb,0.2,0.5,0\nc,0.4,,0\nz,0,0,0\n")
    done = work.command(
        "import", "classify", "labels.csv", "model-a.csv", "--threshold", "Mass=0.3", "--format", "json"
    )
    assert done.json()[0]["auroc"] == 1
    assert work.scores() == [
        ("a.png", "Mass", 1, 0.9),
        ("a.png", "Pleural_Thickening", 0, 0.1),
        ("b.png", "Mass", 0, 0.2),
        ("b.png", "Pleural_Thickening", None, 0.5),
        ("c.png", "Mass", 0, 0.4),
        ("c.png", "Pleural_Thickening", 1, None),
    ]
    assert work.sql("SELECT model, planned, coverage, unpredicted FROM runs") == [("model-a", 3, 1, 1)]
    assert work.sql("SELECT class, position, threshold FROM stored_classes ORDER BY position") == [
        ("Mass", 1, 0.3),
        ("Pleural_Thickening", 2, 0.5),
        ("Hernia", None, 0.5),
    ]
    for said in ("1 of the 4 labelled images", "no such column: Hernia", "Predictions with no label: z", "Edema"):
        assert said in done.err
    assert any(note.endswith("have no label, and are left out.") for note in work.sql("SELECT notes FROM runs")[0][0])


def test_the_same_scores_saved_another_way_are_the_same_run(work):
    messy = "Scores\n\n;PROB_pleural thickening;prob_mass;Path\n0;;0,4;x\\c\n1;0,1;0,9;x\\a\n2;0,5;0,2;x\\b\n"
    assert work.import_(LABELS, messy.encode("utf-16")).name == work.import_(LABELS, SCORES).name
    assert work.import_(LABELS, SCORES.replace("0.9", "0.8")).name != work.import_(LABELS, SCORES).name


def test_declared_logits_go_through_the_sigmoid(work):
    work.import_(LABELS, "image,logit_Mass\na,0\nb,-800\nc,2\n", logits=True)
    assert [row[3] for row in work.scores()] == pytest.approx([0.5, 0, 0.8807970779778823], abs=1e-15)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ("image,Mass\na,0.5\nb,1.2", r"scores.csv, row 3, column 'Mass': '1.2' is outside \[0, 1\].*--logits"),
        ("image,Mass\na,NaN", r"row 2, column 'Mass': 'NaN' is not a number"),
        ("image,Mass\na,0.5\na,0.5", r"row 3.*repeats the id in row 2"),
        ("image,Mass\na.png,0.5\nx/a.png,0.5", r"row 3.*row 2 both match a.png"),
        ("image,Edema\na,0.5", "no class in common"),
        ("image,Mass\nq,0.5", r"row 2.*'q' matches no id"),
        ("image,Mass,prob_Mass\na,1,0.5", "several columns for the class 'Mass'"),
        ("image,logit_Mass\na,0.5", "named as a logit"),
    ],
)
def test_wrong_predictions_are_refused_before_anything_is_stored(work, predictions, message):
    with pytest.raises(InputError, match=message):
        work.import_(LABELS, predictions)
    assert not work.db.exists()


def test_columns_copied_from_the_label_file_are_not_scored(work):
    labels = "image,sex,kvp,maker,Mass\na,1,120,GE,1\nb,0,90,Agfa,0\n"
    work.import_(labels, "image,sex,kvp,maker,Mass\na,1,120,GE,0.4\nb,0,90,Agfa,0.6\n")
    assert work.scores() == [("a", "Mass", 1, 0.4), ("b", "Mass", 0, 0.6)]


def test_a_classes_file_maps_the_model_s_labels(work):
    classes = work.write("classes.csv", "class,model_label\nmass,Tumour\n")
    work.import_(LABELS, "image,Tumour\na,0.7\n", classes=str(classes))
    assert work.scores() == [("a.png", "Mass", 1, 0.7)]


@pytest.mark.parametrize(
    "predictions",
    [
        "image,site,Mass\nIM1,south,0.2\nIM1,north,0.9\nIM2,south,0.6",
        "image,Mass\nsouth/IM1,0.2\nnorth/IM1,0.9\nIM2,0.6",
    ],
)
def test_ids_and_patients_are_scoped_by_site(work, predictions):
    work.import_(TWO_SITES, predictions)
    assert work.sql("SELECT case_id, patient, score FROM cases JOIN scores USING (run, case_id) ORDER BY 1") == [
        ("north/IM1", "north/1", 0.9),
        ("south/IM1", "south/1", 0.2),
        ("south/IM2", "2", 0.6),
    ]


def test_an_id_that_two_sites_share_needs_its_site(work):
    with pytest.raises(InputError, match=r"'IM1' matches 2 .*north/IM1, south/IM1"):
        work.import_(TWO_SITES, "image,Mass\nIM1,0.2\n")


def test_a_study_takes_its_highest_image_and_a_missing_score_stays_missing(work):
    labels = "image,patient,study,view,Mass\na,p,1,PA,0\nb,p,1,LL,1\nc,q,1,PA,0\nd,q,1,PA,\ne,q,2,AP,0\n"
    work.import_(labels, "image,Mass\na,0.8\nb,0.3\nc,0.1\nd,\ne,0.2\n", by_study=True)
    assert work.scores() == [("p/1", "Mass", 1, 0.8), ("q/1", "Mass", None, None), ("q/2", "Mass", 0, 0.2)]
    assert work.sql("SELECT attributes['view'] FROM cases ORDER BY case_id") == [("LL+PA",), ("PA",), ("AP",)]
    with pytest.raises(InputError, match=r"row 2.*has no study"):
        work.import_(LABELS, SCORES, by_study=True)


def test_mimic_takes_predictions_by_study_or_by_image(work):
    by_study = work.import_(LAYOUTS["mimic"], "study_id,Fracture\n50,0.7\n51,0.1\n", uncertain="positive")
    metadata = work.write("map.csv", MIMIC_METADATA)
    by_image = work.import_(LAYOUTS["mimic"], "dicom_id,Fracture\nd2,0.7\nd3,0.1\n", metadata=metadata)
    query = "SELECT case_id, label, settings['uncertain'] FROM scores JOIN runs USING (run) WHERE run = ? ORDER BY 1"
    assert work.sql(query, by_study.name) == [("50", 1, "positive"), ("51", 0, "positive")]
    assert work.sql(query, by_image.name) == [("d2", None, "ignore"), ("d3", 0, "ignore")]


def test_nearly_constant_scores_are_warned_of_but_small_ones_are_not(work, caplog):
    work.import_(LABELS, "image,Mass,Hernia\na,0.501,1e-6\nb,0.502,2e-6\nc,0.5,9e-5\n")
    assert "nearly the same score to every image for Mass. Check" in caplog.text
