"""The metrics that take a parameter, and sample sizes, against R's values in the shared statistics."""

import csv
import os
import subprocess
import sys
from statistics import NormalDist

import pytest

import cxrgate
from cxrgate.stats.power import textbook_positives
from support.servers import ROOT, require

IN_OLD_DUCKDB = """
import duckdb, sys
with duckdb.connect(sys.argv[1], read_only=True) as connection:
    connection.execute("SET enable_progress_bar = false")
    print(*connection.sql(sys.argv[2]).fetchall()[0])
"""


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def by_r(shared):
    rows = rows_of(shared / "data" / "statistics" / "expected.csv")
    return lambda name: [float(row["value"]) for row in rows if name in row["name"]]


@pytest.fixture(scope="module")
def db(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stated")
    asah, nih = rows_of(shared / "data" / "statistics" / "asah.csv"), shared / "data" / "nih-predictions"
    (folder / "labels.csv").write_text("image,poor\n" + "".join(f"{row['image']},{row['poor']}\n" for row in asah))
    (folder / "s100b.csv").write_text("image,poor\n" + "".join(f"{row['image']},{row['s100b']}\n" for row in asah))
    results = cxrgate.Results(folder / "db")
    results.import_classify(folder / "labels.csv", folder / "s100b.csv", name="asah", score_range=(0, 4))
    files = nih / "Data_Entry_2017_v2020.csv.gz", nih / "chexnet.csv.gz"
    results.import_classify(*files, name="nih", classes="Pneumothorax")
    return folder / "db"


def gated(db, run, rules):
    verdict = cxrgate.Results(db).gate({"require": [rule | {"at_least": 0.1} for rule in rules]}, run)
    return [value for (value,) in verdict.rules.order("rule").select("value").fetchall()]


def test_sensitivity_at_a_specificity_and_partial_auroc_are_those_of_proc(db, by_r):
    points, (area, standardised) = (0.8, 0.9, 0.95), by_r("partial auc")
    rules = [{"metric": "sensitivity_at_specificity", "class": "poor", "specificity": each} for each in points]
    rules.append({"metric": "partial_auroc", "class": "poor", "specificity": 0.9})
    assert gated(db, "asah", rules) == pytest.approx([*by_r("sensitivity at specificity"), standardised], abs=1e-12)
    sql = cxrgate.Results(db).sql
    found = [sql("SELECT value FROM sensitivity_at_specificity('asah', ?)", [each]).fetchall()[0][0] for each in points]
    assert found == pytest.approx(by_r("sensitivity at specificity"), abs=1e-12)
    assert sql("SELECT area, value FROM partial_auroc('asah', 0.9)").fetchall()[0] == pytest.approx(
        (area, standardised)
    )


def test_calibration_slope_and_intercept_are_those_of_glm(db, by_r):
    rules = [{"metric": f"calibration_{name}", "class": "Pneumothorax"} for name in ("slope", "intercept")]
    found = cxrgate.Results(db).sql("SELECT calibration_slope, calibration_intercept FROM calibration_line('nih')")
    assert list(found.fetchall()[0]) == pytest.approx(by_r("calibration"), abs=1e-7)
    assert gated(db, "nih", rules) == pytest.approx(by_r("calibration"), abs=1e-7)


def test_duckdb_1_2_gives_the_same(db):
    old = require(ROOT / ".tools" / "duckdb-1.2", "run make test-real")
    macros = (
        "sensitivity_at_specificity",
        "specificity_at_sensitivity",
        "partial_auroc",
        "normals_cleared",
        "net_benefit",
    )
    values = ", ".join(f"(SELECT max(value) FROM {macro}('nih', 0.1))" for macro in macros)
    query = f"SELECT {values}, calibration_slope, calibration_intercept FROM calibration_line('nih')"
    command = [sys.executable, "-c", IN_OLD_DUCKDB, db, query]
    theirs = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(old)}, text=True).split()
    assert list(map(float, theirs)) == pytest.approx(list(cxrgate.Results(db).sql(query).fetchall()[0]))


def test_sample_sizes_are_those_of_r(by_r, tmp_path):
    rule = {"metric": "sensitivity", "class": "A", "threshold": 0.5, "at_least": 0.8, "method": "clopper-pearson"}
    planned = cxrgate.Results(tmp_path / "db").plan({"require": [rule]}, expect={1: 0.9}, prevalence=0.1)
    _, stable = by_r("exact binomial n")
    assert planned.select("positives").fetchall() == [(stable,)]
    sizes = [textbook_positives(area, 0.5, 1, 0.9, z=NormalDist().inv_cdf(0.95)) for area in (0.6, 0.7, 0.8)]
    assert sizes == pytest.approx(by_r("cases for auc"))
    assert textbook_positives(0.73, 0.5, 72 / 41, *by_r("power auc")) == pytest.approx(41)
