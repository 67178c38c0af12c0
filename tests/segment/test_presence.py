"""Figures for the images with and without the structure, and the upper bound of HD95."""

import json
import math

import duckdb
import numpy as np
import pytest

from cxrgate.runs.summary import summarise
from cxrgate.stats.means import Sample, mean_difference, mean_interval
from cxrgate.store import fetch
from segment.test_import import box, query, score, write
from support.commands import cxrgate
from support.scored import add_run, empty_database, paired_differences

NOTHING = box(0, value=0)
PRESENT = "Only the images whose true mask holds the structure"
ABSENT = "Only the images whose true mask lacks it"


def tables(result):
    with duckdb.connect(result.db, read_only=True) as connection:
        return summarise(connection, result.name).tables


def page(result):
    cxrgate("report", result.name, "--out", result.db.with_name("report.html"), "--db", result.db)
    return result.db.with_name("report.html").read_text()


def overlap(truth, predicted, hd95=2.0, size=(300, 400)):
    """The smaller region lies within the larger."""
    shared = min(truth, predicted)
    dice = 2 * shared / (truth + predicted) if truth or predicted else 1.0
    distance = hd95 if shared else math.hypot(*size) if truth or predicted else 0.0
    pixels = {"truth_pixels": truth, "predicted_pixels": predicted, "shared_pixels": shared}
    return pixels | {"dice": dice, "iou": dice / (2 - dice), "hd95": distance, "width": size[0], "height": size[1]}


def stored(overlaps, connection=None, run="r", **columns):
    connection = connection or empty_database()
    cases = [{"case_id": f"{at:03}"} for at in range(len(overlaps))]
    rows = [case | {"class": "foreground"} | row for case, row in zip(cases, overlaps, strict=True)]
    columns = {"settings": {"catastrophic_below": "0.5"}, "listed": len(cases)} | columns
    add_run(connection, run, "segment", cases, {"stored_overlaps": rows}, **columns)
    return connection


def figures(connection):
    return {row["metric"]: row for row in fetch(connection, "FROM metrics WHERE run = 'r'")}


def test_empty_masks_for_ten_lesions_in_400_images_have_missed_them_all(tmp_path):
    write(tmp_path, [("a", at, box(5) if at < 10 else NOTHING, NOTHING) for at in range(400)])
    result = score(tmp_path)

    (row,) = query(result, "FROM segmentation_metrics WHERE site = 'all'")
    assert (row["n"], row["dice"], row["catastrophic"]) == (400, 0.975, 0.025)
    assert (row["n_present"], row["patients_present"], row["coverage_present"]) == (10, 10, 1)
    assert (row["dice_present"], row["iou_present"], row["catastrophic_present"], row["missed"]) == (0, 0, 1, 1)
    assert (row["hd95_present"], row["hd95_present_high"], row["hd95_relative_present"]) == (50, 50, 1)
    assert row["dice_present_high"] < 0.3 < 0.7 < row["missed_low"]
    assert (row["n_absent"], row["false_alarm"]) == (390, 0)
    summary = tables(result)
    assert [summary[PRESENT][-1][name] for name in ("site", "n", "dice_present", "missed")] == ["all", 10, 0, 1]
    assert [summary[ABSENT][-1][name] for name in ("n", "false_alarm")] == [390, 0]
    html = page(result)
    assert "<dt>Dice where present</dt><dd><b>0.000</b>" in html
    assert "<dt>Missed</dt><dd><b>100%</b>" in html
    compared = cxrgate("compare", result.name, result.name, "--db", result.db).out
    assert {"dice_present", "missed", "false_alarm"} <= {line.split(" ")[0] for line in compared.splitlines()}


def test_nothing_is_repeated_where_every_truth_holds_the_structure(tmp_path):
    write(tmp_path, [("a", at, box(5), box(5 + at)) for at in range(3)])
    first = score(tmp_path)
    assert tables(first)[PRESENT] == tables(first)[ABSENT] == []
    assert "where present" not in page(first).partition("How were the intervals made?")[0]

    write(tmp_path, [("a", at, box(5), box(5 + 10 * at)) for at in range(3)])
    arguments = "compare", first.name, score(tmp_path).name, "--db", first.db
    shown = {line.split(" ")[0] for line in cxrgate(*arguments).out.splitlines()}
    assert "dice" in shown
    assert not shown & {"iou_present", "hd95_present", "false_alarm"}
    flips = json.loads(cxrgate(*arguments, "--flips", "--format", "json").out)
    assert sorted(flip["metric"] for flip in flips) == sorted(["catastrophic", "catastrophic_present", "missed"] * 2)


def test_each_class_has_its_own_misses_and_false_alarms(tmp_path):
    left = box(20, value=2)
    images = [
        ("a", "half_found", box(0) + left, box(0)),
        ("a", "wrong_place", box(0), box(10)),
        ("a", "one_too_many", box(0), box(0) + left),
        ("a", "imagined", NOTHING, left),
        ("a", "clear", NOTHING, NOTHING),
    ]
    write(tmp_path, images)
    sql = """
        SELECT class, n_present, dice_present, missed, n_absent, false_alarm
        FROM segmentation_cells WHERE site = 'all'"""
    found = {row.pop("class"): list(row.values()) for row in query(score(tmp_path, classes="right,left"), sql)}
    assert found == {None: [3, 1 / 3, 1 / 3, 2, 0.5], "right": [3, 2 / 3, 1 / 3, 2, 0], "left": [1, 0, 1, 4, 0.5]}


@pytest.mark.parametrize(
    ("unscored", "present", "absent"),
    [({}, 3 / 4, 1 / 2), ({"truth_pixels": 9}, 3 / 4, 1), ({"truth_pixels": 0}, 1, 1 / 2)],
)
def test_an_unscored_image_lowers_the_coverage_of_each_figure_that_it_may_belong_to(unscored, present, absent):
    connection = stored([overlap(9, 9)] * 3 + [overlap(0, 0), unscored])
    found = {metric: (row["n"], row["value"], row["coverage"]) for metric, row in figures(connection).items()}
    assert found["dice"] == (4, 1, 4 / 5)
    assert found["dice_present"] == (3, 1, present)
    assert found["missed"] == found["catastrophic_present"] == (3, 0, present)
    assert found["false_alarm"] == (1, 0, absent)


@pytest.mark.parametrize(("truth", "lacking"), [(9, "false_alarm"), (0, "missed"), (0, "dice_present")])
def test_an_unknown_truth_makes_no_figure_by_itself(truth, lacking):
    connection = stored([overlap(truth, truth), {}])
    stored([overlap(9, 9), overlap(0, 0)], connection, "other")
    assert lacking not in figures(connection)


def test_a_known_truth_is_not_a_score():
    connection = stored([overlap(0, 5), {"truth_pixels": 9}])
    assert [figures(connection)["missed"][name] for name in ("n", "value", "coverage")] == [0, None, 0]
    summary = summarise(stored([overlap(9, 9), {"truth_pixels": 0}, {"truth_pixels": 9}]), "r").tables
    assert [title for title, rows in summary.items() if rows] == ["Means over images, by site"]


def test_what_the_gate_is_told_of_each_metric():
    sql = "SELECT DISTINCT metric, better, is_share, is_measured, must_hold_on_positives FROM values_segment"
    found = {metric: rest for metric, *rest in stored([overlap(9, 9), overlap(0, 0)]).sql(sql).fetchall()}
    overlaps, distances, share = ["higher", False, True], ["lower", False, True], ["lower", True, False]
    plain = {"dice": overlaps, "iou": overlaps, "hd95": distances, "hd95_relative": distances, "catastrophic": share}
    expected = {metric: [*facts, True] for metric, facts in plain.items()}
    expected |= {f"{metric}_present": [*facts, False] for metric, facts in plain.items()}
    assert found == expected | {"missed": [*share, False], "false_alarm": [*share, False]}


def test_the_ceiling_of_hd95_is_the_diagonal_or_else_the_largest_of_the_run():
    connection = stored([overlap(9, 9), overlap(9, 9, size=(30, 40)), {"width": 3, "height": 4}, {}])
    stored([overlap(9, 9, size=(3000, 4000))], connection, "other")
    sql = "SELECT metric, list(ceiling ORDER BY case_id) FROM case_values WHERE run = 'r' AND ceiling > 0 GROUP BY 1"
    assert dict(connection.sql(sql).fetchall()) == {"hd95": [500, 50, 5, 500], "hd95_present": [500, 50, 5, 500]}


@pytest.mark.parametrize("hd95", [0.0, 1.0, 4.0])
def test_the_bounds_of_hd95_allow_for_empty_predictions_that_the_sample_lacks(hd95):
    connection = stored([overlap(9, 9, hd95)] * 27)
    for metric in "hd95", "hd95_present":
        assert figures(connection)[metric]["high"] == pytest.approx(hd95 + (500 - hd95) * 3 / 30)
    stored([overlap(9, 9, hd95 + 1)] * 27, connection, "worse")
    (change,) = (each for each in paired_differences(connection, "r", "worse") if each.key.metric == "hd95")
    assert (change.low, change.high) == pytest.approx((1 - 501 * 3 / 30, 1 + 499 * 3 / 30))


@pytest.mark.parametrize("n", [10, 60, 150])
def test_the_upper_bound_of_hd95_holds_when_three_in_a_hundred_predictions_are_empty(n):
    random, patients, diagonal = np.random.default_rng(n), np.arange(n), 1448.0
    truth = 0.03 * diagonal + 0.97 * 8
    too_low = []
    for _ in range(200):
        baseline = random.gamma(4, 2, n)
        values = np.where(random.random(n) < 0.03, diagonal, random.gamma(4, 2, n))
        highs = [mean_interval(Sample(values, patients, ceiling), 300).high for ceiling in (diagonal, 1)]
        paired = mean_difference(baseline, values, patients, diagonal, 300).interval().high
        too_low.append([highs[0] < truth, paired < truth - 8, highs[1] < truth])
    alone, paired, with_no_ceiling = np.mean(too_low, axis=0)
    assert max(alone, paired) <= 0.025
    assert with_no_ceiling > 0.1 or n > 60


def test_the_bound_of_hd95_that_store_format_1_holds_is_not_shown():
    connection = stored([overlap(9, 9)] * 12, listed=None)
    connection.execute("UPDATE stored_intervals SET high = 2.1 WHERE metric = 'hd95'")
    (row,) = fetch(connection, "FROM segmentation_metrics")
    assert (row["hd95"], row["hd95_high"]) == (2, None)
    assert row["hd95_relative_high"] > 0.2
    assert figures(connection)["hd95"]["high"] is None
