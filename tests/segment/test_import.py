"""Scoring a folder of masks, from the files to the views."""

import math
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score

from cxrgate.errors import InputError
from cxrgate.runs.summary import summarise
from cxrgate.store import fetch
from cxrgate.tasks.segment.classes import match_model, parse_classes
from cxrgate.tasks.segment.table import MaskTable
from support import tasks


def box(left, width=10, value=1):
    mask = np.zeros((30, 40), np.uint8)
    mask[10:20, left : left + width] = value
    return mask


def save(path, mask):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask).save(path)


def write(folder, images):
    """`images` holds (site, name, truth, predicted). Every site numbers its patients alike."""
    lines = ["image,mask,site,patient"]
    for site, name, truth, predicted in images:
        save(folder / "truth" / site / f"{name}.png", truth)
        if predicted is not None:
            save(folder / "model" / site / f"{name}.png", predicted)
        lines.append(f"{name}.dcm,truth/{site}/{name}.png,{site},p{name}")
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder / "cases.csv"


def score(folder, **scoring):
    return tasks.import_into(
        folder / "db.duckdb", "segment", cases=folder / "cases.csv", masks=folder / "model", **scoring
    )


def query(result, sql):
    with duckdb.connect(result.db, read_only=True) as connection:
        return fetch(connection, sql)


def test_figures_by_site_with_the_drop_from_home(tmp_path):
    shifts = {"north": [0, 1, 1, 2, 0, 1, 2, 1] * 3, "south": [5, 6, 7, 9, 5, 6, 8, 4] * 3}
    images = [(site, n, box(5, value=255), box(5 + by)) for site in shifts for n, by in enumerate(shifts[site])]
    write(tmp_path, [*images, ("south", 99, box(5), None)])
    result = score(tmp_path, home="North")

    assert (result.completed, result.failed) == (48, 1)
    rows = {row["site"]: row for row in query(result, "FROM segmentation_metrics")}
    assert set(rows) == {"north", "south", "all"}
    for site, row in rows.items():
        pairs = [(t.ravel() > 0, p.ravel() > 0) for at, _, t, p in images if site in (at, "all")]
        dice = np.array([f1_score(*pair) for pair in pairs])
        assert row["n"] == row["patients"] == len(pairs)
        assert row["dice"] == pytest.approx(dice.mean(), abs=1e-12)
        assert row["iou"] == pytest.approx(np.mean([jaccard_score(*pair) for pair in pairs]), abs=1e-12)
        assert row["catastrophic"] == pytest.approx((dice < 0.5).mean())
        assert row["dice_low"] < row["dice"] < row["dice_high"]
    south = rows["south"]
    assert south["hd95"] == pytest.approx(np.mean(shifts["south"]))
    assert south["coverage"] == 24 / 25
    assert south["dice_drop"] == pytest.approx(rows["north"]["dice"] - south["dice"])
    assert 0 < south["dice_drop_low"] < south["dice_drop"] < south["dice_drop_high"]
    assert rows["north"]["dice_drop"] is None

    # Another home site is another view of the same run.
    again = score(tmp_path, home="south")
    assert again.name == result.name
    with duckdb.connect(again.db, read_only=True) as connection:
        [drop] = summarise(connection, again.name).tables["Drop in Dice from the home site"]
    assert (drop["site"], drop["high"]) == ("north", pytest.approx(-south["dice_drop_low"]))


def test_empty_resized_and_unusable_masks(tmp_path, caplog):
    nothing = box(0, value=0)
    write(
        tmp_path,
        [
            ("a", "both_empty", nothing, nothing),
            ("a", "missed", box(5), nothing),
            ("a", "half_size", box(6), box(6)[::2, ::2]),
            ("a", "squashed", box(6), box(6)[:, ::2]),
            ("a", "transposed", box(5), box(5).T.copy()),
            ("a", "blurred", box(5), np.arange(1200, dtype=np.uint16).reshape(30, 40)),
            ("a", "broken", box(5), box(5)),
        ],
    )
    (tmp_path / "model/a/broken.png").write_text("no picture")
    result = score(tmp_path, catastrophic_below=0.1)

    rows = query(result, "SELECT case_id, dice, hd95, catastrophic, resized FROM segmentation_images")
    found = {row.pop("case_id").removesuffix(".dcm"): tuple(row.values()) for row in rows}
    assert found["both_empty"] == (1, 0, False, False)
    assert found["missed"] == (0, math.hypot(30, 40), True, False)
    assert found["half_size"] == found["squashed"] == (1, 0, False, True)
    assert found["transposed"] == found["broken"] == (None,) * 4
    assert found["blurred"][0] < 0.5
    assert not found["blurred"][2]
    assert "in 1 of 5 cases the predicted mask has other proportions" in caplog.text
    assert "in 1 of 5 cases the predicted mask has more than 32 values" in caplog.text


def test_named_classes_are_scored_apart(tmp_path):
    both = box(0) + box(20, value=2)
    write(tmp_path, [("a", "swapped", both, box(0, value=2) + box(20)), ("a", "one_lung", box(0), box(5))])
    result = score(tmp_path, classes="right,left")
    rows = query(result, "SELECT class, value FROM metrics WHERE metric = 'dice' AND group_by IS NULL")
    # The left lung that neither mask of one_lung holds does not raise that image's Dice.
    assert {row["class"]: row["value"] for row in rows} == {None: 0.25, "right": 0.25, "left": 0.5}


def test_a_site_is_never_given_another_sites_mask(tmp_path):
    table = MaskTable(write(tmp_path, [("a", 1, box(0), box(0)), ("b", 1, box(0), None)]), needs_images=False)
    assert table.predicted_masks(str(tmp_path / "model")) == [str(tmp_path / "model/a/1.png"), None]


def test_a_model_that_names_its_classes_is_matched_by_name():
    classes = parse_classes("left_lung=#ff0000, Right lung = 3+4")
    matched = match_model(classes, ["Right Lung", "Left Lung"])
    assert matched == [replace(classes[0], predicted_values=(2,)), replace(classes[1], predicted_values=(1,))]
    assert [wanted.truth_values for wanted in matched] == [(0xFF0000,), (3, 4)]
    with pytest.raises(InputError, match="no class 'left_lung'; it outlines heart"):
        match_model(classes, ["heart"])


@pytest.mark.parametrize(
    ("scoring", "edit", "problem"),
    [
        ({"home": "c"}, ("", ""), "its sites are a, b"),
        ({"classes": "heart=7"}, ("", ""), r"a pixel of 'heart' \(value 7\)"),
        ({"classes": "a=1,b"}, ("", ""), "Some classes have a mask value"),
        ({"classes": "a=0"}, ("", ""), "is the background"),
        ({"classes": "a,A"}, ("", ""), "given twice"),
        ({"catastrophic_below": 50}, ("", ""), "up to 1"),
        ({"catastrophic_below": math.nan}, ("", ""), "up to 1"),
        ({}, ("truth/", "gone/"), "row 2, column 'mask': .* is not a file, nor are those in row 3"),
        ({}, (",b,", ",a,"), "repeats the id"),
        ({}, (",b,", ",A,"), "Spell each site one way"),
        ({}, (",b,", ",all,"), "Rename the site"),
        ({}, ("mask", "truth"), "needs a column called 'mask'"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, scoring, edit, problem):
    path = write(tmp_path, [("a", 1, box(0), None), ("b", 1, box(0), None)])
    path.write_text(path.read_text().replace(*edit))
    with pytest.raises(InputError, match=problem):
        tasks.imported_cases("segment", cases=path, masks=tmp_path / "model", **scoring)
