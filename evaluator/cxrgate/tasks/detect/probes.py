"""The audit's flip and shift, and when two reruns' marks count as the same."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from cxrgate.stats.resampling import Floats
from cxrgate.store import Row, fetch
from cxrgate.tasks.detect.matching import FALSE
from cxrgate.tasks.detect.scoring import stored_marks
from cxrgate.tasks.detect.shapes import Marks, centres

# Shares of the image's width.
_SHIFT = 0.1
_NEAR = 0.025
_SAME_PLACE = 0.002
_SAME_SCORE = 0.01

_MARKS = """
    SELECT stored_marks.*, [score IS NOT NULL FOR score IN stored_predictions.scores] AS answered
    FROM stored_marks JOIN stored_predictions USING (run, case_id)
    WHERE run = $of AND case_id IN (SELECT case_id FROM stored_results WHERE run = $rerun AND completed)"""


def flip(pixels: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    return np.ascontiguousarray(pixels[:, ::-1])


def shift(pixels: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    """What leaves on the right comes back on the left, so that no lesion is lost."""
    return np.roll(pixels, round(_SHIFT * pixels.shape[1]), axis=1)


def moved_back(probe: str | None, marks: Marks, width: int) -> Marks:
    """From the picture that the probe sent, to the original's pixels."""
    boxes = marks.boxes.copy()
    if probe == "flip":
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    elif probe == "shift":
        boxes[:, [0, 2]] -= round(_SHIFT * width)
        boxes[:, [0, 2]] += width * (centres(boxes)[:, :1] < 0)
    return replace(marks, boxes=boxes)


def same_marks(connection: DuckDBPyConnection, run: str, rerun: str, shuffled: bool) -> dict[str, float]:
    """For each case, the share of both runs' marks that the other run has too. Two answers of "nothing" agree."""
    shares = {}
    for row, again in _pairs(connection, run, rerun):
        first, second = stored_marks(row), stored_marks(again)
        same = (np.abs(first.boxes[:, None] - second.boxes) <= max(1, _SAME_PLACE * row["width"])).all(axis=2)
        same &= first.classes[:, None] == second.classes
        same &= np.abs(first.levels[:, None] - second.levels) <= _SAME_SCORE
        kept = np.concatenate([same.any(axis=1), same.any(axis=0)])
        shares[row["case_id"]] = (float(kept.mean()) if len(kept) else 1.0) * (row["answered"] == again["answered"])
    return shares


def _follow(probe: str, connection: DuckDBPyConnection, run: str, rerun: str) -> dict[str, float]:
    """For each case, the share of its leading marks that moved with the anatomy.

    One has moved if the rerun has a leading mark less than half as far from the anatomy as staying put would leave it.
    Moving and staying look alike on the midline, or for a symmetrical pair, so such marks do not count.
    """
    query = "SELECT threshold FROM stored_lesion_classes WHERE run = ? AND position > 0 ORDER BY position"
    thresholds = np.array([row["threshold"] for row in fetch(connection, query, [run])])
    shares = {}
    for row, again in _pairs(connection, run, rerun):
        first = _leading(row, thresholds)
        # A mark that has moved may have lost some of its score.
        second = _leading(again, thresholds / 2)
        stayed = moved_back(probe, first, row["width"])
        telling = _nearest(stayed, first) > _NEAR * row["width"]
        if telling.any():
            travel = np.abs(centres(stayed.boxes) - centres(first.boxes))[:, 0]
            reach = np.minimum(travel, row["width"] - travel) if probe == "shift" else travel
            shares[row["case_id"]] = float((_nearest(first, second) < reach / 2)[telling].mean())
    return shares


follow_flip, follow_shift = partial(_follow, "flip"), partial(_follow, "shift")


def _leading(row: Row, thresholds: Floats) -> Marks:
    """Those that a user would be shown, and a class's highest if it hits a lesion."""
    marks, highest = stored_marks(row), np.zeros(len(thresholds))
    np.maximum.at(highest, marks.classes, marks.levels)
    hits = np.array(row["lesions"], np.intp) != FALSE
    shown = marks.levels >= thresholds[marks.classes]
    return marks.take(np.flatnonzero(shown | (hits & (marks.levels == highest[marks.classes]))))


def _nearest(marks: Marks, others: Marks) -> Floats:
    """How far each mark is from the nearest other of its class."""
    distances = np.linalg.norm(centres(marks.boxes)[:, None] - centres(others.boxes), axis=2)
    nearest: Floats = np.where(marks.classes[:, None] == others.classes, distances, np.inf).min(axis=1, initial=np.inf)
    return nearest


def _pairs(connection: DuckDBPyConnection, run: str, rerun: str) -> Iterator[tuple[Row, Row]]:
    again = {row["case_id"]: row for row in fetch(connection, _MARKS, {"of": rerun, "rerun": rerun})}
    for row in fetch(connection, _MARKS, {"of": run, "rerun": rerun}):
        yield row, again[row["case_id"]]
