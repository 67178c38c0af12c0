import pytest

from cxrgate.errors import InputError
from cxrgate.tables.labels import labels_from, read_label_table
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.panels import Read, study_panel

TWO = "image,reader,patient,Mass\na,Ames,7,1\na,Bo,,1\nb,Ames,8,1\nb,Bo,8,0\nc,ames,9,0\nc,Bo,9,1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "labels.csv").write_text(text)
        return labels_from(read_label_table(tmp_path / "labels.csv"), LabelOptions(**options))

    return read


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (TWO, {}, [1, -1, -1]),
        (TWO, {"readers": "any"}, [1, 1, 1]),
        (TWO + "b,Adjudicator,,0\n", {}, [1, 0, -1]),
        (TWO + "a,Cy,,0\nb,Cy,,1\n", {}, [1, 1, -1]),
        (TWO + "a,Cy,,0\nb,Cy,,1\nc,Cy,,\n", {"adjudicators": ["cy"], "readers": "all"}, [0, 1, 0]),
        ("image,reader,adjudicator,Mass\na,A,no,1\na,B,,0\na,A,yes,0\n", {}, [0]),
        ("image,reader,adjudicator,Mass\na,A,C,0\na,B,C,0\na,C,C,1\n", {}, [1]),
        ("Image Index,Finding Labels,reader\na,Mass,A\na,Mass|Hernia,B\na,No Finding,C\nb,Hernia,A\n", {}, [1, 0]),
        ("study,reader,Mass\n1,A,1\n1,B,1\n2,A,0\n", {}, [1, 0]),
    ],
)
def test_reads_form_the_reference_standard(read, text, options, expected):
    labels = read(text, **options)
    assert labels.values[:, labels.classes.index("Mass")].tolist() == expected
    assert not {"reader", "adjudicator"} & {*labels.classes, *labels.attributes}


def test_an_image_keeps_its_patient_and_its_reads_and_ties_are_told(read):
    labels = read(TWO.replace("a,Ames,7", "a,Ames,").replace("a,Bo,", "a,Bo,7"))
    assert labels.patients == ["7", "8", "9"]
    assert labels.panels[2] == (Read("Ames", False, {"mass": 0}), Read("Bo", False, {"mass": 1}))
    assert "tied on 2 labels" in labels.note


def test_one_row_an_image_keeps_the_reader_as_a_subgroup(read):
    labels = read("image,reader,Mass\na,Ames,1\nb,,0\n")
    assert labels.attributes["reader"].to_pylist() == ["Ames", ""]
    assert labels.panels == [(Read("Ames", False, {"mass": 1}),), ()]
    assert not labels.voted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO + "a,AMES,7,0\n", "row 8.*already read this image in row 2"),
        (TWO + "a,,7,0\n", "row 8.*needs its finding and its reader"),
        (TWO + "a,Cy,6,0\n", "row 8.*differs from '7'"),
        ("image,reader,adjudicator,Mass\na,A,1,1\na,B,1,0\n", "row 3.*second adjudicator"),
        ("image,reader,site,Mass\na,A,north,1\na,B,,0\na,C,north,0\n", "row 3.*which site"),
    ],
)
def test_doubtful_reads_are_refused_by_row(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_reader_clears_a_study_only_by_reading_all_its_images():
    front = (Read("A", False, {"mass": 0, "hernia": 1}), Read("B", False, {"mass": 0}))
    side = (Read("B", False, {"mass": 0}),)
    assert study_panel([front, side]) == (Read("A", False, {"hernia": 1}), Read("B", False, {"mass": 0}))
