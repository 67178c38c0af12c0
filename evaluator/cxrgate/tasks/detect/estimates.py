"""One class's metrics on some images, with their bootstrap replicates. The views compute the same values in SQL."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.classification import ClassScores, bootstrap
from cxrgate.stats.estimate import UNSEEN_PATIENTS, Estimate, Margins, unseen_patient_margins
from cxrgate.stats.resampling import Floats, Indices, Mask, Weights, renumber, resamples
from cxrgate.tasks.detect.matching import FALSE
from cxrgate.tasks.detect.task import RATES

ALL_SIZES = 0


@dataclass(frozen=True)
class ClassMarks:
    """A class that was asked for. One that was not evaluated has no label and no result."""

    name: str
    band: str | None
    threshold: float
    has_ap: bool
    # For each case.
    labels: NDArray[np.int8]
    """1, 0, or -1 where not known."""
    scored: Mask
    lesions: NDArray[np.int32]
    """How many there are in all, and of each size."""
    highest: Floats
    pointing: Floats
    """The share of the highest marks that hit; NaN with no mark."""
    marks: dict[str, NDArray[Any]]
    """For each mark: its case's `row`, its `level`, and its items of the lists of stored_marks."""

    def positives(self, size: int) -> Mask:
        """An image goes with the size of its largest lesion."""
        if size == ALL_SIZES:
            return np.asarray(self.labels == 1)
        found: Mask = (self.lesions[:, size] > 0) & ~self.lesions[:, size + 1 :].any(axis=1)
        return found

    def flagged(self) -> Mask:
        return ~np.isnan(self.pointing) & (self.highest >= self.threshold)

    def denominators(self, metric: str, size: int) -> NDArray[Any]:
        """What each case adds to the count that the metric is a share of."""
        if metric == "false_per_image":
            return self.scored
        if metric == "on_lesion":
            return self.scored & self.positives(size) & self.flagged()
        return self.scored * (self.positives(size) if metric in ("pointing_game", "auroc") else self.lesions[:, size])


def estimates(
    wanted: Sequence[tuple[ClassMarks, int, Collection[str]]], rows: Indices, patients: Indices
) -> list[dict[str, Estimate]]:
    """For each class, size and metrics, those that are defined on the cases `rows`. All share their resamples."""
    if not len(rows):
        return [{} for _ in wanted]
    numbers, count = renumber(patients[rows])
    patient_of = np.full(len(patients), -1)
    patient_of[rows] = numbers
    samples = [_Sample(column, size, metrics, patient_of, count) for column, size, metrics in wanted]
    draws = map(_Weights.in_both_types, resamples(count))
    chunks = [[sample.values(weights) for sample in samples] for weights in draws]
    found = [sample.estimates(own) for sample, own in zip(samples, zip(*chunks, strict=True), strict=True)]
    ranked = [place for place, (_, _, metrics) in enumerate(wanted) if "auroc" in metrics]
    image_level = (image_scores(*wanted[place][:2], rows) for place in ranked)
    for place, results in zip(ranked, bootstrap(image_level, patients[rows]), strict=True):
        found[place] |= {"auroc": results["auroc"]} if "auroc" in results else {}
    return found


def image_scores(column: ClassMarks, size: int, rows: Indices) -> ClassScores:
    positive = column.positives(size)
    counted = column.scored & (positive | (column.labels == 0))
    return ClassScores(positive[rows], np.where(counted, column.highest, np.nan)[rows])


class _Weights(NamedTuple):
    """A column for each replicate. Whole numbers are exact in single precision, which is quicker; shares are not."""

    single: Weights
    double: Floats

    @classmethod
    def in_both_types(cls, weights: Weights) -> Self:
        return cls(weights, weights.astype(np.float64))


class _Curve:
    """Marks counted by patient at the distinct scores at which a lesion is found, since only those make a point."""

    def __init__(self, levels: Floats, patients: Indices, count: int, found: Mask, false: Mask) -> None:
        from scipy import sparse

        steps = np.unique(-levels[found])
        step = np.searchsorted(steps, -levels)
        # A first row for the point at which nothing is shown. By column, so that the weights are read once, in order.
        self._found, self._false = (
            sparse.coo_array(
                (np.ones(kind.sum(), np.float32), ((step[kind] + 1).astype(np.int32), patients[kind].astype(np.int32))),
                shape=(len(steps) + 1, count),
            ).tocsc()
            for kind in (found, false & (step < len(steps)))
        )

    def totals(self, weights: Weights) -> tuple[Floats, Floats]:
        """Lesions found and false marks down to each score (a row), for each column of weights."""
        found, false = (np.cumsum(counts @ weights, axis=0, dtype=np.float64) for counts in (self._found, self._false))
        return found, false


class _Sample:
    """One class reduced to totals by patient, so that a replicate is a product with the weights."""

    def __init__(
        self, column: ClassMarks, size: int, metrics: Collection[str], patient_of: Indices, count: int
    ) -> None:
        from scipy import sparse

        counted, self._count = column.scored & (patient_of >= 0), count
        own = counted[column.marks["row"]]
        marks = {name: values[own] for name, values in column.marks.items()}
        found = (marks["lesion"] > 0) & ((marks["lesion_size"] == size) | (size == ALL_SIZES))
        false, shown = marks["lesion"] == FALSE, marks["level"] >= column.threshold

        def by_patient(values: NDArray[Any]) -> Floats:
            return np.bincount(patient_of[counted], values[counted].astype(np.float64), count).astype(np.float64)

        def by_case(which: Mask) -> Indices:
            return np.bincount(marks["row"][which], minlength=len(counted))

        pointing = np.nan_to_num(column.pointing) * column.positives(size)
        numerators = {
            "sensitivity": by_case(found & shown),
            "false_per_image": by_case(false & shown),
            "pointing_game": pointing,
            "on_lesion": pointing * column.flagged(),
        }
        self._ratios = [name for name in numerators if name in metrics]
        denominators = {"lesions": by_patient(column.lesions[:, size]), "images": by_patient(counted)}
        denominators |= {name: by_patient(column.denominators(name, size)) for name in self._ratios}
        self._patients = {name: _kish(totals) for name, totals in denominators.items()}
        # Sparse, since most patients have no lesion of the class.
        self._totals = sparse.csr_array(
            np.array([*denominators.values(), *(by_patient(numerators[name]) for name in self._ratios)])
        )
        self._most_false = max(1, int(numerators["false_per_image"].max()))
        self._froc = self._ap = None
        patients = patient_of[marks["row"]]
        if not {"cpm", *RATES}.isdisjoint(metrics):
            self._froc = _Curve(marks["level"], patients, count, found, false)
        if "ap50" in metrics and column.has_ap:
            of_size = (marks["size50"] == size) | (size == ALL_SIZES)
            self._ap = _Curve(marks["level"], patients, count, marks["found50"] & of_size, ~marks["found50"] & of_size)

    def values(self, weights: _Weights, unseen: int = 0) -> dict[str, Floats]:
        """For each column of weights; NaN where undefined.

        `unseen` 1 adds three patients with a false mark above all others on each image, and -1 three with none.
        """
        lesions, images, *sums = self._totals @ weights.double
        with np.errstate(invalid="ignore", divide="ignore"):
            denominators, numerators = sums[: len(self._ratios)], sums[len(self._ratios) :]
            values = dict(zip(self._ratios, np.divide(numerators, denominators), strict=True))
            if self._froc:
                found, false = self._froc.totals(weights.single)
                more = UNSEEN_PATIENTS * abs(unseen) * images / self._patients["images"]
                for name, rate in RATES.items():
                    within = false <= rate * (images + more) - more * (unseen > 0)
                    values[name] = (found * within).max(axis=0) / lesions
                values["cpm"] = np.mean([values[name] for name in RATES], axis=0)
            if self._ap:
                values["ap50"] = _average_precision(*self._ap.totals(weights.single), lesions)
        return values

    def estimates(self, chunks: Sequence[dict[str, Floats]]) -> dict[str, Estimate]:
        once = _Weights.in_both_types(np.ones((self._count, 1), np.float32))
        worse, better = self.values(once, 1), self.values(once, -1)
        found = {}
        for name, (value,) in self.values(once).items():
            if math.isnan(value := float(value)):
                continue
            patients = self._patients[name if name in self._ratios else "lesions"]
            is_count = name == "false_per_image"
            down, up = unseen_patient_margins(patients, value, self._most_false if is_count else 1 - value)
            # No resample has a false mark that the sample lacks, though one could take a point past its rate.
            unseen = Margins(max(down, value - float(worse[name][0])), max(up, float(better[name][0]) - value))
            errors = np.concatenate([chunk[name] for chunk in chunks]) - value
            found[name] = Estimate(value, errors, unseen, bounds=(0.0, math.inf if is_count else 1.0))
        return found


def _kish(sizes: Floats) -> int:
    """How many patients of equal weight these are worth."""
    return max(1, int(sizes.sum() ** 2 / max(sizes @ sizes, 1) + 1e-9))


def _average_precision(found: Floats, false: Floats, lesions: Floats) -> Floats:
    """COCO's: the mean, over 101 recalls, of the best precision at that recall or more."""
    best = np.maximum.accumulate((found / np.maximum(found + false, 1))[::-1], axis=0)[::-1]
    recall = found / lesions
    # Its recalls are multiples of the double 0.01, so that 7 lesions of 100 fall just short of the eighth.
    nearest = np.round(100 * recall)
    reached = np.where(found > 0, nearest + (nearest * 0.01 <= recall), 0)
    precision: Floats = np.where(lesions > 0, (np.diff(reached, axis=0) * best[1:]).sum(axis=0) / 101, np.nan)
    return precision
