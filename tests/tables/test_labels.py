import logging

import pytest

from cxrgate.errors import InputError
from cxrgate.tables import vocabulary
from cxrgate.tables.attributes import age_band
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.sites import read_sites
from support.label_files import LAYOUTS, MIMIC_METADATA


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def read(text, **options):
        (tmp_path / "labels.csv").write_text(text)
        return read_sites(tmp_path / "labels.csv", LabelOptions(**options), images=None, metadata=None)[0].labels

    return read


def column(labels, name):
    return labels.values[:, labels.classes.index(name)].tolist()


def attributes(labels):
    return {name: cells.to_pylist() for name, cells in labels.attributes.items()}


def test_nih_has_its_fourteen_classes_and_no_finding_is_none(read):
    labels = read(LAYOUTS["nih"])
    assert labels.classes == list(vocabulary.NIH)
    assert column(labels, "Hernia") == [1, 0, 0]
    assert labels.values.sum(axis=1).tolist() == [2, 0, 1]
    assert labels.patients == ["3", "3", "4"]
    assert attributes(labels) == {
        "Follow-up #": ["0", "1", "0"],
        "age": ["76", "017Y", "414"],
        "sex": ["F", "F", "M"],
        "view": ["PA", "AP", "PA"],
        "age_band": ["60-79", "0-17", ""],
    }


def test_no_finding_is_a_class_when_asked_for(read):
    assert column(read(LAYOUTS["nih"], wanted=["no finding"]), "No Finding") == [0, 1, 0]


def test_a_file_that_borrows_the_nih_layout_has_only_its_own_classes(read):
    assert read("Image Index,Finding Labels\na,Mass|Tuberculosis\nb,No Finding\n").classes == ["Mass", "Tuberculosis"]


@pytest.mark.parametrize(("uncertain", "label"), [(None, -1), ("ignore", -1), ("negative", 0), ("positive", 1)])
def test_chexpert_blanks_are_negative_and_uncertain_labels_follow_the_option(read, uncertain, label):
    labels = read(LAYOUTS["chexpert"], uncertain=uncertain)
    assert column(labels, "Edema") == [1, label, 0]
    assert labels.patients == ["patient00001", "patient00001", "patient00002"]
    assert labels.studies[2] == "patient00002/study1"
    assert attributes(labels)["view"] == ["AP", "", "PA"]


def test_an_id_column_alone_does_not_make_a_named_layout(read):
    assert column(read("Path,Edema\na,1\nb,\n"), "Edema") == [1, -1]
    assert column(read("dicom_id,subject_id,study_id,Edema\na,1,5,1\nb,1,6,\n"), "Edema") == [1, -1]


def test_mimic_studies_reach_their_images_through_the_metadata_beside_them(read, tmp_path, caplog):
    with pytest.raises(InputError, match="with --metadata"):
        read(LAYOUTS["mimic"])
    (tmp_path / "mimic-cxr-2.0.0-metadata.csv").write_text(MIMIC_METADATA)
    labels = read(LAYOUTS["mimic"])
    assert labels.table.text(labels.id_column) == ["d1", "d2", "d3"]
    assert column(labels, "Edema") == [1, 1, 0]
    assert (labels.patients, labels.studies) == (["10", "10", "11"], ["50", "50", "51"])
    assert attributes(labels) == {"view": ["PA", "LATERAL", "AP"]}
    assert "1 images of other studies, and 1 studies with no image" in caplog.text


def test_padchest_matches_whole_items_and_null_is_unknown(read):
    labels = read(LAYOUTS["padchest"])
    assert column(labels, "pneumonia") == [0, 1, -1]
    assert column(labels, "atypical pneumonia") == [1, 0, -1]
    assert attributes(labels)["age_band"] == ["80+", "40-59", ""]


@pytest.mark.parametrize(
    ("readers", "cardiomegaly", "nodule"),
    [("majority", [1, 0, -1], [0, 0, 1]), ("any", [1, 0, 1], [1, 0, 1]), ("all", [0, 0, 0], [0, 0, 1])],
)
def test_vindr_readers_vote_once_however_many_boxes_they_drew(read, readers, cardiomegaly, nodule):
    labels = read(LAYOUTS["vindr"], readers=readers)
    assert labels.classes == ["Cardiomegaly", "Nodule/Mass"]
    assert (column(labels, "Cardiomegaly"), column(labels, "Nodule/Mass")) == (cardiomegaly, nodule)
    assert attributes(labels) == {}


def test_two_spellings_of_a_finding_do_not_split_its_votes(read):
    labels = read("image_id,class_name,rad_id\na,Mass,R1\na,mass.,R2\na,No finding,R3\n")
    assert (labels.classes, labels.values.tolist()) == (["Mass"], [[1]])


def test_cxr_lt_2024_finds_its_images_by_fpath(read):
    labels = read(LAYOUTS["cxr-lt-2024"])
    assert (labels.id_column, labels.path_column, labels.classes) == (
        "dicom_id",
        "fpath",
        ["Adenopathy", "Azygos Lobe"],
    )
    assert attributes(labels)["view"] == ["PA", "AP"]


def test_rounded_patient_ids_are_unknown_and_warned_of(read, caplog):
    labels = read(LAYOUTS["cxr-lt-2026"])
    assert labels.patients == ["", "", "1e234567"]
    assert labels.classes == ["Normal", "pneumoperitoneo"]
    assert "rounded PatientID in 2 rows (1.23E+38 in row 2)" in caplog.text


def test_a_plain_table_says_which_columns_are_classes(read, caplog):
    labels = read("image,site,Rare sign,Mass,sex,kvp,maker\na,n,TRUE,1.0,1,120,GE\nb,s,false,,0,90,Agfa\n")
    assert (column(labels, "Rare sign"), column(labels, "Mass"), labels.sites) == ([1, 0], [1, -1], ["n", "s"])
    assert "Classes: Rare sign, Mass. Attributes: sex, kvp, maker." in caplog.text


def test_one_attribute_value_in_several_spellings_is_one_subgroup(read):
    labels = read("image,sex,kvp\na,female,90.0\nb,Female,90\nc,Female,NaN\n")
    assert attributes(labels) == {"sex": ["Female"] * 3, "kvp": ["90", "90", ""]}


def test_a_column_of_zeros_and_ones_is_an_attribute_when_named_as_one(read):
    labels = read("image,Mass,night\na,1,0\nb,0,1\n", attributes=["Night"])
    assert (labels.classes, attributes(labels)) == (["Mass"], {"night": ["0", "1"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,Rare sign\na,1\nb,l\nc,0", r"row 3, column 'Rare sign': 'l' is not a label"),
        ("image,Rare sign\na,2\nb,2\nc,0", r"row 2, column 'Rare sign': '2' is not a label"),
        ("image,Mass\na,0.3\nb,0.9", r"row 2, column 'Mass': '0.3' is not a label"),
        ("image,Mass\na,1\nb,NaN", r"row 3, column 'Mass': 'NaN' is not a label"),
        ("image,Mass\na,1\nb,-1", r"row 3, column 'Mass': '-1' could mean uncertain or negative"),
        ("image,Mass\na,1\nb,0\na,1", r"row 4, column 'image': 'a' repeats the id in row 2"),
        ("image,Mass\na.png,1\na,0", r"row 3, column 'image': 'a' repeats the id in row 2"),
        ("image,Mass\na,1\n,0", r"row 3, column 'image': a blank is no id"),
        ("image,Mass,mass\na,1,0", "Mass, mass, which are the same name"),
        ("image,Mass\na,1\nb,0\nTotal,1", r"row 4.*'Total' looks like a summary"),
        ("picture,Mass\na,1", "no column of image ids"),
        ("image,Mass\n", "no rows below its header"),
        ("image,site,Mass\na,North,1\nb,north,0", r"row 3.*differs from the site 'North' only in case"),
        ("Image Index,Finding Labels\na,Mass\nb,Efusion", r"row 3.*mistyped 'Effusion'"),
        ("Image Index,Finding Labels\na,Mass|No Finding", r"row 2.*beside No Finding"),
        ("ImageID,Labels\na,['x']\nb,['x'", r"row 3.*is not a list of findings"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_row_and_value(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("age", "band"),
    [("17.9", "0-17"), ("18", "18-39"), ("059Y", "40-59"), ("030M", "0-17"), ("80,0", "80+"), ("-1", ""), ("", "")],
)
def test_age_bands(age, band):
    assert age_band(age) == band
