"""--key: a radiology system's export as the label file, over a folder, a PACS and S3."""

from pathlib import Path

import pytest
from pydicom import uid

from cxrgate import Results
from cxrgate.runs.planning import data_sha256
from cxrgate.sources.reading import read_image
from cxrgate_common.v1.gateway_pb2 import Model
from support.radiology import overlay, radiograph, report, study_uid
from support.scripted_stores import ScriptedPacs, ScriptedS3
from support.tasks import benchmark, imported_cases, imported_results

SHE = {"PatientID": "she", "PatientSex": "F", "PatientAge": "058Y", "Manufacturer": "Acme"}
DERIVED = {"ImageType": ["DERIVED", "SECONDARY"]}
FILES = [
    radiograph("A1", 120, **SHE),
    radiograph("A1", 160, number=2, ViewPosition="LL", AccessionNumber="", **SHE),
    radiograph("ABDOMEN", 170, number=5, study="A1", ViewPosition="AP", **SHE),
    radiograph("A1", 190, number=3, **DERIVED, **SHE),
    radiograph("A1", 195, number=4, SOPClassUID=uid.DigitalXRayImageStorageForProcessing, **SHE),
    overlay("A1", **SHE),
    report("A1", **SHE),
    radiograph("A*2", 20, PatientBirthDate="19840201", **DERIVED),
    overlay("A*2", study="the product's own"),
    radiograph("AB2", 180),
    radiograph("007", 40, **SHE),
    overlay("BARE"),
    report("BARE"),
    radiograph("TWICE", study="x"),
    radiograph("TWICE", study="y", **DERIVED),
]
EXPORT = "Chest reports\nAccession Number;Mass\nA1;1\nA*2;0\n007;0\nBARE;1\nTWICE;1\nGONE;0\n"
KEY = ("--key", "AccessionNumber")


@pytest.fixture
def stores(work, monkeypatch):
    files = {f"dicom/IM{number}": data for number, data in enumerate([*FILES, FILES[0]])}
    for name, data in files.items():
        work.write(name, data)
    work.write("export.csv", EXPORT)
    with ScriptedPacs(FILES) as work.pacs, ScriptedS3(files) as s3:
        monkeypatch.setenv("AWS_ENDPOINT_URL", s3.address)
        work.pacs.page = 1
        yield {"folder": work.folder / "dicom", "pacs": work.pacs.url, "s3": "s3://cxr/dicom"}


def run(work, model, images, *options, status=3):
    return work.command("run", "classify", "export.csv", "--images", images, *model[0], *options, status=status)


def studies(work, images, key=KEY[1], **options):
    return benchmark("classify", labels=work.folder / "export.csv", images=images, key=key, **options)


def scores(work, name):
    return dict(work.sql("SELECT case_id, round(score * 200) FROM scores WHERE run = ? AND score > 0", name))


def test_every_store_gives_the_same_cases_and_keeps_every_row(work, model, stores):
    run(work, model, stores["pacs"], *KEY, "--name", "pacs")
    assert scores(work, "pacs") == {"A1": 160, "A*2": 20, "007": 40}
    assert work.sql("SELECT DISTINCT listed, failed, scored, patients, missing_positives FROM case_flow") == [
        (6, 3, 3, 2, 2)
    ]
    assert len(work.pacs.fetched()) == 4
    for images in stores.values():
        cases = studies(work, images).cases
        assert work.sql("SELECT data_sha256 FROM stored_runs") == [(data_sha256(cases),)]
        read = [FILES.index(read_image(path)) for case in cases for path in case.images if "=" not in path]
        assert read == [0, 1, 7, 10]

    errors = dict(work.sql("SELECT case_id, error FROM stored_results WHERE run = 'pacs' AND NOT completed"))
    assert "no radiograph, only 1 secondary capture and 1 report" in errors["BARE"]
    assert "2 studies have this AccessionNumber" in errors["TWICE"]
    assert "no study has this AccessionNumber" in errors["GONE"]
    assert "1 derived image, 2 reports, 3 secondary captures, 1 unprocessed image" in str(
        work.sql("SELECT notes FROM stored_runs")
    )

    facts = {
        case: rest for case, *rest in work.sql("SELECT case_id, patient, attributes FROM cases WHERE run = 'pacs'")
    }
    common = {"study": study_uid("A1"), "date": "2024-01-31", "view": "LL+PA", "manufacturer": "Acme"}
    assert facts["A1"] == ["she", common | {"sex": "F", "age": "58", "age_band": "40-59"}]
    assert facts["A*2"][1]["age"] == "39"


def test_views_come_from_the_headers_and_a_column_wins(work, stores):
    rows = f"{study_uid('A1')},M,m1,1,a.pdf\n{study_uid('007')},M,m2,0,b.pdf\n"
    work.write("export.csv", f"StudyInstanceUID,Patient Sex,MRN,Mass,path\n{rows}")
    cases = studies(work, stores["pacs"], "StudyInstanceUID", views="PA").cases
    assert {case.id: case.images for case in cases} == {
        study_uid("A1"): (work.pacs.url_of(FILES[0]),),
        study_uid("007"): (work.pacs.url_of(FILES[10]),),
    }
    facts = [(case.patient, *map(case.attributes.get, ("Patient Sex", "sex", "age"))) for case in cases]
    assert facts == [("m1", "M", None, "58"), ("m2", "M", None, "58")]


def images_by_row(work, files, export, **options):
    """Each row's files by their number, or nothing for a row that fails."""
    for number, data in enumerate(files):
        work.write(f"own/{number}", data)
    work.write("export.csv", export)
    cases = studies(work, work.folder / "own", **options).cases
    return {case.id: [int(Path(path).name) for path in case.images if "=" not in path] for case in cases}


def test_a_row_gets_no_image_that_is_another_patient_s_or_another_row_s(work):
    files = [radiograph(name, PatientID=f"00{at}") for at, name in enumerate(["A", "B", "7", "007"], 1)]
    files += [radiograph(name, study="one", number=at, PatientID="5") for at, name in enumerate(["C", "D", ""], 1)]
    export = "accession,MRN,Mass\nA,1,1\nB,2,0\n7,4,1\nC,5,1\nD,5,0\n"
    assert images_by_row(work, files, export) == {"A": [0], "B": [1], "7": [], "C": [], "D": []}
    pseudonyms = "accession,MRN,Mass\nA,1,1\nB,x2,0\n7,x3,1\n"
    assert images_by_row(work, files, pseudonyms) == {"A": [0], "B": [1], "7": [2]}


@pytest.mark.parametrize("export", ["accession,Mass\nA,1\nB,0\n", "accession,view,Mass\nA,PA,1\nB,PA,0\n"])
def test_a_lateral_image_neither_displaces_nor_passes_for_the_frontal_one(work, export):
    files = [radiograph("A", **DERIVED), radiograph("B")]
    files += [radiograph(name, number=2, ViewPosition="LL") for name in "AB"]
    assert images_by_row(work, files, export, views="PA") == {"A": [0], "B": [1]}


def test_rows_without_an_image_can_be_excluded_by_their_key(work, model, stores):
    work.write("out.csv", "case_id,reason\nBARE,no image\nTWICE,two studies\nGONE,broken\n")
    work.pacs.fault = lambda request: request.query.get("AccessionNumber") == "GONE" and (500, {}, b"")
    assert "GONE" in run(work, model, stores["pacs"], *KEY, status=2).err
    run(work, model, stores["pacs"], *KEY, "--exclude", "out.csv", status=0)
    assert work.sql("SELECT listed, excluded, scored FROM case_flow") == [(6, 3, 3)]


def test_predictions_are_imported_by_the_key_or_by_instance(work, stores):
    by_key = work.write("by_key.csv", "accession,Mass\nA1,0.8\nA*2,0.1\n007,0.2\n")
    rows = [
        (f"{study_uid(name)}.{number}.1", score)
        for name, number, score in [("A1", 1, 0.6), ("A1", 2, 0.8), ("A*2", 1, 0.1), ("007", 1, 0.2)]
    ]
    by_instance = work.write(
        "by_uid.csv", "SOPInstanceUID,Mass\n" + "".join(f"{name},{score}\n" for name, score in rows)
    )
    labels = work.folder / "export.csv"
    Results(work.db).import_classify(labels, by_instance, key=KEY[1], images=stores["s3"], name="r")
    assert scores(work, "r") == {"A1": 160, "A*2": 20, "007": 40}
    assert work.sql("SELECT listed, unpredicted, patients FROM case_flow") == [(6, 3, 2)]
    for images, patient in (None, None), (stores["pacs"], "she"):
        found = imported_cases("classify", labels=labels, predictions=by_key, key=KEY[1], images=images)
        given = imported_results(found)
        assert (given, found.unpredicted) == ({"A1": [0.8], "A*2": [0.1], "007": [0.2]}, 3)
        assert [case.patient for case in found.cases if case.id != "A*2"] == [patient] * 2
    assert not work.pacs.fetched()


@pytest.mark.parametrize(
    ("export", "options", "message"),
    [
        (EXPORT, (), "--key AccessionNumber"),
        ("image,Mass\nIM0,1\n", KEY, "needs a column called 'AccessionNumber'"),
        ("accession,Mass\nA1,1\nA1,0\n", KEY, "row 3"),
        ("accession,Mass\nA1,1\n1.23E+11,0\n", KEY, "Export the column as text"),
        ("accession,Mass\n7,1\n", KEY, "leading zeros"),
        (EXPORT, (*KEY, "--id-column", "Mass"), "Keep one"),
    ],
)
def test_an_export_that_cannot_be_used_says_why(work, model, stores, export, options, message):
    work.write("export.csv", export)
    assert message in run(work, model, "dicom", *options, status=2).err


def test_a_damaged_header_is_noted_since_it_may_be_a_study_s_image(work, stores):
    work.write("dicom/damaged", FILES[0][:132] + b"\2\0\x10\0ZZ\xff\xff")
    (found := studies(work, work.folder / "dicom")).adapt_to(Model())
    assert "header of 1 file cannot be read" in " ".join(found.notes)
