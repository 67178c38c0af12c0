"""docs/guide-hospital.md from top to bottom, against real Orthanc and a product on real LitServe."""

import csv
import re
import shlex

import numpy as np
import pytest
from PIL import Image

from cxrgate.demo.phantoms import HOME_SITE, write_phantoms
from support.commands import cxrgate, query
from support.radiology import overlay, radiograph, report
from support.servers import ROOT, serve_framework
from support.stores import PACS_USER, serve_orthanc, use_environment

GUIDE = (ROOT / "docs" / "guide-hospital.md").read_text()
STUDIES = 100


def load_hospital(pacs, folder):
    """Stores the studies, and writes the export under the guide's header. Its last examination was cancelled."""
    phantoms = write_phantoms(folder / "phantoms", patients=2 * STUDIES, seed=0, cases=0)
    export = [re.search(r"```csv\n(Accession.*)", GUIDE)[1]]
    with phantoms.labels.open() as file:
        for place, row in enumerate((row for row in csv.DictReader(file) if row["site"] == HOME_SITE), 1):
            number, pixels = f"A{1_000_000 + place}", np.asarray(Image.open(phantoms.images / row["image"]))
            tags = {"PatientSex": row["sex"], "PatientAge": f"{row['age']:0>3}Y", "Manufacturer": "AB"[place % 2]}
            pacs.store([radiograph(number, pixels, **tags)])
            if place <= 5:
                lateral = radiograph(number, number=2, ViewPosition="LL", **tags)
                pacs.store([lateral, overlay(number, **tags), report(number, **tags)])
            export.append(f"{number},{row['Cardiomegaly']},{('ED', 'ICU', 'clinic')[place % 3]}")
    (folder / "export.csv").write_text("\n".join([*export, f"A{1_000_001 + STUDIES},0,ED\n"]))


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """The page, with our servers' addresses in place of its two. The reader has the export and the secrets."""
    with (
        serve_orthanc(tmp_path / "orthanc") as pacs,
        serve_framework("litserve", tmp_path / "litserve.log", ready_path="/health") as (port,),
    ):
        load_hospital(pacs, tmp_path)
        (tmp_path / "pacs-password.txt").write_text(f"{PACS_USER[1]}\n")
        (tmp_path / "vendor-key.txt").write_text("a-key-for-tests\n")
        use_environment(monkeypatch, {"CXRGATE_PACS_REQUESTS_PER_SECOND": 500})
        monkeypatch.chdir(tmp_path)
        page = GUIDE.replace("https://pacs.example.org", f"http://127.0.0.1:{pacs.port}")
        page = page.replace("https://ai.example.org", f"http://127.0.0.1:{port}")
        assert "example.org" not in page
        yield page


def follow(page, folder, monkeypatch):
    """Saves each file and gives each command, in the page's order. Gives the commands' results."""
    results = []
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        if saved := re.search(r"Save this as `(.+?)`", prose):
            (folder / saved[1]).write_text(code)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line)
            if program == "export":
                for assignment in arguments:
                    monkeypatch.setenv(*assignment.split("=", 1))
            else:
                assert program == "cxrgate"
                results.append(cxrgate(*arguments))
                print(line, results[-1].err, results[-1].out, sep="\n")
                assert results[-1].status == 0
    return results


def test_a_hospital_can_follow_the_guide_to_a_verdict(guide, tmp_path, monkeypatch):
    check, dry_run, run, *_ = follow(guide, tmp_path, monkeypatch)
    assert "findings[?name=='Cardiomegaly']" in check.out
    assert "A1000101: no study has this AccessionNumber" in dry_run.err
    assert "leaves out 5 images (LL)" in run.out
    assert "unknown view" not in run.out

    db = tmp_path / "cxrgate.duckdb"
    assert query(db, "SELECT verdict, registered FROM verdicts") == [{"verdict": "pass", "registered": True}]
    flow = "SELECT listed, excluded, scored, patients, positives FROM case_flow WHERE run = 'acceptance'"
    assert query(db, flow) == [
        {"listed": STUDIES + 1, "excluded": 1, "scored": STUDIES, "patients": STUDIES, "positives": 19}
    ]
    groups = {row["group_by"] for row in query(db, "SELECT group_by FROM metrics WHERE metric = 'auroc'")}
    assert groups >= {"sex", "age_band", "manufacturer", "ward"}
    page = (tmp_path / "acceptance.html").read_text()
    assert "cardiomegaly-acceptance" in page
    assert "A1000" not in page
