"""The geometry of classification's curves, and the choice of each class's weakest subgroup."""

from collections.abc import Sequence

from cxrgate.minimums import TOO_FEW
from cxrgate.report.charts import Axis, group_by
from cxrgate.store import Row

_PRINTED_CHART = (620, 220)  # pixels; on a desktop it is larger, and less crowded
_ROC_SIDE = 400  # pixels, of the curve with the readers
_LABEL_OFFSETS = ((14, 0), (0, -14), (0, 14), (-14, 0), (11, -12), (-11, 12), (0, -26), (0, 26))


def label_offsets(rows: Sequence[Row], prevalence: Axis, ap: Axis) -> list[tuple[int, int]]:
    width, height = _PRINTED_CHART
    return _clear_offsets(
        [(width * prevalence.share(row["prevalence"]), -height * ap.share(row["ap"])) for row in rows]
    )


def reader_label_offsets(readers: Sequence[Row]) -> list[tuple[float, float]]:
    """In a box of 100 by 100."""
    marks = [(-_ROC_SIDE * row["specificity"], -_ROC_SIDE * row["sensitivity"]) for row in readers]
    return [(100 * dx / _ROC_SIDE, 100 * dy / _ROC_SIDE) for dx, dy in _clear_offsets(marks)]


def _clear_offsets(marks: Sequence[tuple[float, float]]) -> list[tuple[int, int]]:
    """For each mark, the nearest place for its number that is clear of the other marks and numbers."""
    taken, offsets = list(marks), []
    for x, y in marks:
        clashes = [sum(abs(x + dx - u) < 13 and abs(y + dy - v) < 11 for u, v in taken) for dx, dy in _LABEL_OFFSETS]
        dx, dy = _LABEL_OFFSETS[clashes.index(min(clashes))]
        offsets.append((dx, dy))
        taken.append((x + dx, y + dy))
    return offsets


def _path(points: Sequence[tuple[float, float]]) -> str:
    """Points in the unit square, as a polyline in a box of 100 by 100."""
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in points)


def roc_path(rows: Sequence[Row]) -> str:
    return _path([(0, 0), *((row["fpr"], row["tpr"]) for row in rows), (1, 1)])


def precision_path(rows: Sequence[Row]) -> str:
    """Steps, as AP sums them: a straight line between two points would promise a precision that no threshold gives."""
    points, reached = [], 0.0
    for row in rows:
        points += [(reached, row["precision"]), (row["recall"], row["precision"])]
        reached = row["recall"]
    return _path(points)


def reliability_path(rows: Sequence[Row]) -> str:
    return _path([(row["mean_score"], row["share_positive"]) for row in rows if row["n"] >= TOO_FEW])


def guessing_path(prevalence: Axis, ap: Axis) -> str:
    """AP equal to prevalence, which a logarithmic axis bends."""
    first, last = prevalence.ticks[0], ap.ticks[-1]
    shares = (first * (last / first) ** (step / 60) for step in range(61))
    return _path([(prevalence.share(share), ap.share(share)) for share in shares])


def weakest_subgroups(rows: Sequence[Row]) -> list[Row]:
    """Each class's lowest subgroup that has enough positives, the furthest below the class's own AUROC first."""
    weakest = []
    for name, (whole, *groups) in group_by(rows, "class").items():
        enough = [row for row in groups if row["value"] is not None and row["positives"] >= TOO_FEW]
        if name is not None and (smaller := [row for row in enough if row["n"] < whole["n"]]):
            weakest.append(min(smaller, key=lambda row: row["value"]) | {"chance": whole["value"]})
    return sorted(weakest, key=lambda row: row["value"] - row["chance"])
