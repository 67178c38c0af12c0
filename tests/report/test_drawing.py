"""Scales, curves and numbers."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from cxrgate.report import charts, wording
from cxrgate.report.queries import Queries
from cxrgate.task.registry import find_task
from cxrgate.tasks.classify.report import charts as curves
from support.scored import add_classification, empty_database, noisy_scores


@pytest.mark.parametrize(
    ("value", "low", "high"),
    [(0.5, 0.5, 0.5), (0, 0, 0), (-0.22, -0.38, 0.07), (0.8385, 0.838, 0.839), (9, None, 1200)],
)
def test_an_axis_holds_the_whole_interval(value, low, high):
    ticks = charts.axis([{"value": value, "low": low, "high": high}]).ticks
    assert ticks[0] <= (value if low is None else low) <= high <= ticks[-1]
    assert 2 <= len(ticks) <= 7


def test_thinned_curves_keep_their_area():
    labels = (np.random.default_rng(0).random((20_000, 1)) < 0.05).astype(int)
    scores = noisy_scores(labels, 2, seed=1)
    with empty_database() as connection:
        add_classification(connection, "r", labels, scores, with_intervals=False)
        queries, folder = Queries(connection, None), find_task("classify").folder / "report"
        roc, steps = (queries.read(folder / file, run="r").rows for file in ("roc.sql", "precision_recall.sql"))

    def area(path):
        x, y = np.array([point.split(",") for point in path.split()], float).T / 100
        return np.trapezoid(1 - y, x)

    assert len(roc) <= 120
    assert len(steps) <= 100
    assert area(curves.roc_path(roc)) == pytest.approx(roc_auc_score(labels, scores), abs=0.002)
    assert area(curves.precision_path(steps)) == pytest.approx(average_precision_score(labels, scores), abs=0.01)


def test_marks_on_one_spot_get_their_numbers_in_different_places():
    rows = [{"prevalence": 0.02, "ap": 0.3}] * 4
    assert len(set(curves.label_offsets(rows, charts.log_axis(0.01, 1), charts.axis([], 0, 1)))) == 4


def test_subgroups_are_in_natural_order_and_a_lone_one_is_dropped():
    groups = [(None, None), *(("age", age) for age in ("unknown", "100+", "18-39", "<18")), ("view", "PA")]
    rows = [{"subgroup_by": by, "subgroup": name, "patients": 10} for by, name in groups]
    assert [row["subgroup"] for row in charts.subgroups(rows, "patients")] == [None, "<18", "18-39", "100+", "unknown"]


def test_the_weakest_subgroup_needs_enough_positives():
    cells = [(None, 0.9, 50, 100), ("few", 0.1, 9, 20), ("low", 0.7, 10, 30), ("high", 0.95, 31, 50)]
    rows = [dict(zip(("subgroup", "value", "positives", "n"), cell, strict=True), **{"class": "A"}) for cell in cells]
    assert [(row["subgroup"], row["chance"]) for row in curves.weakest_subgroups(rows)] == [("low", 0.9)]


def test_code_in_a_note_is_still_text():
    assert wording.with_code("<b> in `<i>`") == "&lt;b&gt; in <code>&lt;i&gt;</code>"


def test_rounding_never_makes_all_or_none():
    shares = [0, 1e-5, 0.5, 0.99999, 1]
    assert list(map(wording.percent, shares)) == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]


@pytest.mark.parametrize("name", ["number", "signed", "whole", "short", "percent", "score", "duration", "dollars"])
def test_null_is_undefined(name):
    assert wording.FILTERS[name](None) == "undefined"
