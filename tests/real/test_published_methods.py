"""The published methods against R's results."""

import csv
import gzip

import numpy as np
import pytest

from cxrgate.stats.estimate import Z
from cxrgate.stats.formulas import Observations, by_formula, tango


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "statistics"


@pytest.fixture(scope="module")
def expected(folder):
    table = read(folder / "expected.csv")
    values = dict(zip(zip(table["name"], table["item"], strict=True), table["value"].astype(float), strict=True))
    return lambda name, *items, within=1e-9: pytest.approx([values[name, item] for item in items], abs=within)


def asah(folder, marker, baseline=None):
    table = read(folder / "asah.csv")
    earlier = table[baseline].astype(float) if baseline else None
    return Observations(table[marker].astype(float), np.arange(113), table["poor"] == "1", earlier)


def standard_error(interval):
    return (interval.high - interval.low) / (2 * Z)


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_delong_equals_proc(folder, expected, marker):
    found = by_formula("delong", asah(folder, marker)).interval
    assert [*found, standard_error(found) ** 2] == expected(f"asah delong {marker}", "auc", "low", "high", "var")


def test_paired_delong_equals_proc(folder, expected):
    found, p_value = by_formula("delong", asah(folder, "wfns", "s100b"))
    figures = [found.low, found.high, found.value / standard_error(found), p_value]
    assert figures == expected("asah paired delong wfns-s100b", "low", "high", "z", "p")


@pytest.mark.parametrize(
    ("name", "model", "baseline"), [("A", "chexnet", None), ("B", "fork_a", None), ("AminusB", "chexnet", "fork_a")]
)
def test_obuchowski_equals_the_fdas_code(folder, name, model, baseline):
    table, results = read(folder / "nih_effusion_300_patients.csv"), read(folder / "expected_clustered.csv")
    values = dict(zip(results["item"], results["value"].astype(float), strict=True))
    earlier = table[baseline].astype(float) if baseline else None
    data = Observations(table[model].astype(float), table["patient"].astype(int), table["Effusion"] == "1", earlier)
    found, p_value = by_formula("obuchowski", data)
    figures = [*found, standard_error(found), standard_error(found) ** 2]
    assert figures == pytest.approx(
        [values[f"{item}.{name}"] for item in ("auc", "ci.bot", "ci.top", "auc.se", "auc.var")]
    )
    assert p_value == (pytest.approx(values["p.value"]) if baseline else None)


@pytest.mark.parametrize("method", ["wilson", "clopper-pearson"])
@pytest.mark.parametrize(("hits", "n"), [(44, 51), (168, 169)])
def test_shares_equal_r(expected, method, hits, n):
    found = by_formula(method, Observations((np.arange(n) < hits) * 1.0, np.arange(n))).interval
    assert [found.low, found.high] == expected(f"{method} {hits} of {n}", "1", "2")


@pytest.mark.parametrize(("gained", "lost", "n"), [(0, 0, 10), (0, 6, 100), (2, 2, 100)])
def test_tango_equals_propcis(expected, gained, lost, n):
    found = tango(gained, lost, n).interval
    # PropCIs stops its search at 1e-7.
    assert [found.low, found.high] == expected(f"tango gained,lost,n {gained}, {lost}, {n}", "1", "2", within=2e-7)


def test_all_of_nih_pneumothorax_equals_proc_and_survey(shared, expected):
    folder = shared / "data" / "nih-predictions"
    labels, predictions = read(folder / "Data_Entry_2017_v2020.csv.gz"), read(folder / "chexnet.csv.gz")
    places = {image: place for place, image in enumerate(labels["Image Index"])}
    rows = [places[image] for image in predictions["Image Index"]]
    positive = np.char.find(labels["Finding Labels"][rows], "Pneumothorax") >= 0
    scores, patients = predictions["prob_Pneumothorax"].astype(float), labels["Patient ID"][rows].astype(int)
    found = by_formula("delong", Observations(scores, patients, positive)).interval
    assert list(found) == expected("nih chexnet Pneumothorax delong (images independent)", "auc", "low", "high")
    found = by_formula("korn-graubard", Observations((scores[positive] >= 0.05) * 1.0, patients[positive])).interval
    assert list(found) == expected(
        "nih chexnet Pneumothorax sensitivity at 0.05, Korn-Graubard", "value", "low", "high"
    )
