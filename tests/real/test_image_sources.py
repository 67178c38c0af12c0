"""The same radiographs from a folder, from real Orthanc by accession number, and from real SeaweedFS."""

import csv
import re

import numpy as np
import pytest
from PIL import Image

from cxrgate.sources.dicomweb import connection
from support.classifying import Workspace
from support.radiology import overlay, radiograph, report, study_uid
from support.stores import serve_orthanc, use_environment

STUDIES = 24
# Orthanc 1.10 does not decode a query, and takes * and ? for wildcards.
ODD_NUMBERS = ["CH*100", "CH?100", "CHX100", "24/0100", "CH 100", "CH,100", "000100"]
FLOW = "SELECT DISTINCT listed, failed, scored FROM case_flow WHERE run = ?"


@pytest.fixture(scope="module")
def hospital(tmp_path_factory, shared):
    """Each study has a report and an overlay. The last repeats the first one's picture, and three have no image."""
    work = Workspace(tmp_path_factory.mktemp("hospital"))
    with (shared / "data/nih/labels.csv").open() as file:
        rows = list(csv.DictReader(file))[: 8 * (STUDIES - 1) : 8]
    numbers = [*ODD_NUMBERS, *(f"A{number}" for number in range(STUDIES - len(ODD_NUMBERS)))]
    files = [overlay("BARE"), radiograph("TWICE", study="x"), radiograph("TWICE", study="y")]
    export = [["Accession Number", "Effusion", "Cardiomegaly"], *([name, 1, 0] for name in ("BARE", "TWICE", "GONE"))]
    for place, (number, row) in enumerate(zip(numbers, [*rows, rows[0]], strict=True)):
        pixels = np.asarray(Image.open(shared / "data/nih/images" / row["Image Index"]).convert("L").resize((512, 512)))
        tags = {"PatientID": f"p{place // 2}", "PatientSex": "FM"[place // 2 % 2], "Manufacturer": "AB"[place % 2]}
        files += [radiograph(number, pixels, **tags), overlay(number, **tags), report(number, **tags)]
        export.append([number, *(int(name in row["Finding Labels"]) for name in export[0][1:])])
    work.files = {f"dicom/{place}.dcm": data for place, data in enumerate(files)}
    work.files["export.csv"] = "".join("\t".join(map(str, row)) + "\n" for row in export).encode()
    for name, data in work.files.items():
        work.write(name, data)
    return work


@pytest.fixture
def run(hospital, triton):
    def run(name, images, *options, labels="export.csv", status=3):
        arguments = (labels, "--key", "AccessionNumber", "--images", images, "--name", name, *options)
        return hospital.command(
            "run", "classify", *arguments, "--endpoint", triton.endpoint, "--model", "baseline", status=status
        )

    return run


def results(work, name):
    """But for times, and for the last digits of a sum, which depend on the order of its terms."""
    views = ("scores", "(FROM metrics WHERE metric NOT SIMILAR TO 'latency.*')", "case_flow")
    tables = (work.sql(f"SELECT * EXCLUDE (run) FROM {view} WHERE run = ? ORDER BY ALL", name) for view in views)
    return [[[round(cell, 10) if isinstance(cell, float) else cell for cell in row] for row in rows] for rows in tables]


def test_a_folder_a_pacs_and_s3_give_the_same_scores_and_figures(hospital, run, seaweedfs, orthanc, monkeypatch):
    use_environment(
        monkeypatch, orthanc.environment | seaweedfs.environment | {"CXRGATE_PACS_REQUESTS_PER_SECOND": 500}
    )
    orthanc.store(data for name, data in hospital.files.items() if name.endswith(".dcm"))
    run("folder", "dicom")
    run("pacs", orthanc.url)
    bucket = seaweedfs.store("hospital", hospital.files)
    run("s3", f"{bucket}/dicom", labels=f"{bucket}/export.csv")

    _, metrics, _ = expected = results(hospital, "folder")
    assert len(set(hospital.sql("SELECT score FROM scores WHERE class = 'Effusion' AND score > 0"))) == STUDIES - 1
    assert {"auroc", "sex", "manufacturer"} <= {cell for row in metrics for cell in row if isinstance(cell, str)}
    assert hospital.sql(FLOW, "folder") == [(STUDIES + 3, 3, STUDIES)]
    assert results(hospital, "pacs") == expected
    assert results(hospital, "s3") == expected
    assert hospital.sql("SELECT count(DISTINCT (case_id, files_sha256)) FROM stored_results WHERE completed") == [
        (STUDIES,)
    ]

    pictures = {}
    for name in ("pacs", "s3"):
        hospital.command("audit", name, "--probes", "repeat", status=None)
        assert hospital.sql("SELECT case_id, other FROM audit_leaks WHERE run = ?", name) == [("CH*100", "A16")]
        assert hospital.sql("SELECT DISTINCT change FROM audit_metrics WHERE run = ? AND metric = 'mauroc'", name) == [
            (0,)
        ]
        hospital.command("report", name, "--out", f"{name}.html", "--with-images")
        page = (hospital.folder / f"{name}.html").read_text()
        pictures[name] = re.findall(r"data:image/jpeg;base64,[^\"']+", page)
        assert not [
            secret for secret in ("GONE", "CHX100", study_uid("CHX100"), "s3://", "dicomweb+") if secret in page
        ]
    assert pictures["pacs"] == pictures["s3"] != []

    monkeypatch.setenv("CXRGATE_PACS_PASSWORD", "wrong")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "401" in run("refused", orthanc.url, status=2).err
    assert "SignatureDoesNotMatch" in run("refused", f"{bucket}/dicom", status=2).err


def test_shards_of_a_run_outlast_a_restart_of_the_pacs(hospital, run, tmp_path, monkeypatch):
    with serve_orthanc(tmp_path) as pacs:
        use_environment(monkeypatch, pacs.environment | {"CXRGATE_PACS_REQUESTS_PER_SECOND": 500})
        pacs.store(data for name, data in hospital.files.items() if name.endswith(".dcm"))
        run("shards", pacs.url, "--shard", "0/2", status=None)
    monkeypatch.setattr(connection, "RETRY_AFTER_SECONDS", ())
    assert "cannot be reached" in run("shards", pacs.url, "--shard", "1/2", status=2).err
    with serve_orthanc(tmp_path, port=pacs.port):
        run("shards", pacs.url, "--shard", "1/2", status=None)
    run("whole", "dicom")
    assert results(hospital, "shards") == results(hospital, "whole")
