"""The metrics of each class, with their bootstrap replicates or their intervals."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from cxrgate.stats.calibration import calibration_terms
from cxrgate.stats.estimate import Estimate, Interval, Margins, unseen_patient_margins
from cxrgate.stats.proportions import complement, posterior, ratio, wilson
from cxrgate.stats.ranking import Array, Ranking
from cxrgate.stats.resampling import Floats, Indices, Mask, renumber, resamples
from cxrgate_common.cores import usable_cores

MEANS = {"map": "ap", "mauroc": "auroc", "mf1": "f1", "mece": "ece"}
PROPORTIONS = ("sensitivity", "specificity", "ppv", "npv")
_MOST_THREADS = 4
_HANDFUL = 5


@dataclass(frozen=True)
class ClassScores:
    """One class over a list of cases."""

    positive: Mask
    scores: Floats
    """NaN for a case that does not count: its label is unknown or it has no score."""
    threshold: float = 0.5
    deployment_prevalence: float | None = None
    assigned: Mask | None = None
    """The cases whose 0 or 1 is not the model's score, but a call that a policy gave to its decline."""

    @property
    def counted(self) -> Mask:
        return ~np.isnan(self.scores)

    @property
    def called(self) -> Mask:
        called = self.scores >= self.threshold
        return called if self.assigned is None else np.where(self.assigned, self.scores == 1, called)

    def take(self, rows: Indices) -> "ClassScores":
        assigned = None if self.assigned is None else self.assigned[rows]
        return replace(self, positive=self.positive[rows], scores=self.scores[rows], assigned=assigned)


def bootstrap(
    classes: Iterable[ClassScores], patients: Indices, replicates: int | None = None
) -> list[dict[str, Estimate]]:
    """For each class, its defined metrics by name. All share their resamples, so they can be averaged or subtracted."""
    numbers, count = renumber(patients)
    if not (classes := list(classes)) or not count:
        return [{} for _ in classes]
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        return _resampled(classes, numbers, count, replicates, pool)


def _resampled(
    classes: Sequence[ClassScores], patients: Indices, count: int, replicates: int | None, pool: Executor
) -> list[dict[str, Estimate]]:
    # One dense product for all classes reads the weights once.
    totals = np.zeros((len(classes), 6, count), np.float32)
    plans = list(pool.map(lambda scores, own: _ClassTotals(scores, patients, own), classes, totals))
    chunks = resamples(count, replicates)
    coming = pool.submit(next, chunks, None)
    while (weights := coming.result()) is not None:
        coming = pool.submit(next, chunks, None)
        sums = (totals.reshape(-1, count) @ weights).reshape(len(classes), 6, weights.shape[1])
        list(pool.map(_ClassTotals.add_replicates, plans, [weights] * len(plans), sums))
    return [plan.estimates() for plan in plans]


def threshold_intervals(scores: ClassScores, patients: Indices) -> dict[str, Interval]:
    """The metrics that are proportions, or follow from two of them."""
    right = scores.called == scores.positive
    found = {name: wilson(right[cases], patients[cases]) for name, cases in denominators(scores).items()}
    if (sensitivity := found["sensitivity"]) and (specificity := found["specificity"]):
        found["lr_positive"] = after_positive = ratio(sensitivity, complement(specificity))
        found["lr_negative"] = after_negative = ratio(complement(sensitivity), specificity)
        if prevalence := scores.deployment_prevalence:
            found["deployment_ppv"] = after_positive and posterior(after_positive, prevalence)
            found["deployment_npv"] = after_negative and complement(posterior(after_negative, prevalence))
    return {name: interval for name, interval in found.items() if interval and math.isfinite(interval.value)}


def denominators(scores: ClassScores) -> dict[str, Mask]:
    """The cases among which each proportion counts the right calls."""
    among = scores.positive, ~scores.positive, scores.called, ~scores.called
    return {name: cases & scores.counted for name, cases in zip(PROPORTIONS, among, strict=True)}


class _ClassTotals:
    """One class reduced to totals by patient, so that a replicate is a product with the weights."""

    def __init__(self, scores: ClassScores, patients: Indices, totals_out: Array) -> None:
        """Fills `totals_out` with each patient's ECE terms, squared errors, cases, hits, misses and false alarms."""
        counted, count = scores.counted, totals_out.shape[1]
        self._chunks: list[dict[str, Floats]] = []
        self._values: dict[str, float] = {}
        if not counted.any():
            return
        positive, called, values = scores.positive[counted], scores.called[counted], scores.scores[counted]
        patients = patients[counted]
        self._ranking = Ranking(positive, values, patients, count) if positive.any() else None
        assigned = None if scores.assigned is None else scores.assigned[counted]
        ece_terms, self._ece_noise = calibration_terms(positive, values, patients, assigned)
        cells = positive & called, positive & ~called, ~positive & called
        terms = ece_terms, (values - positive) ** 2, None, *cells
        totals = np.array([np.bincount(patients, row, count) for row in terms], np.float64)

        def among(cases: Mask) -> int:
            return int(np.count_nonzero(np.bincount(patients[cases])))

        everyone, positives, negatives = int(np.count_nonzero(totals[2])), among(positive), among(~positive)
        self._patients = {
            "ap": min(positives, negatives),
            "auroc": min(positives, negatives),
            "f1": among(positive | called),
            "ece": everyone,
            "brier": everyone,
            "sensitivity": positives,
            "specificity": negatives,
            "ppv": among(called),
            "npv": among(~called),
        }
        figures = self._figures(np.ones((count, 1)), totals.sum(axis=1, keepdims=True))
        self._values = {name: float(value[0]) for name, value in figures.items() if np.isfinite(value[0])}
        totals_out[:] = totals

    def add_replicates(self, weights: Array, sums: Array) -> None:
        if self._values:
            self._chunks.append(self._figures(weights, sums))

    def estimates(self) -> dict[str, Estimate]:
        found = {}
        for name, value in self._values.items():
            # An unseen patient is taken to be ranked at random, which is worth half of AUROC's scale. With a handful
            # the resamples show next to nothing, and all of it is needed.
            room = 0.5 if name == "auroc" and self._patients[name] >= _HANDFUL else 1.0
            found[name] = Estimate(
                value,
                np.concatenate([chunk[name] for chunk in self._chunks]) - value,
                unseen_patient_margins(self._patients[name], room * value, room * (1 - value)),
                Margins(down=self._ece_noise if name == "ece" else 0.0),
            )
        return found

    def _figures(self, weights: Array, sums: Array) -> dict[str, Floats]:
        calibration, squared_error, n, tp, fn, fp = np.asarray(sums, np.float64)
        tn = n - tp - fn - fp
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = {
                "f1": np.where(tp + fn > 0, 2 * tp / (2 * tp + fp + fn), np.nan),
                "ece": calibration / n,
                "brier": squared_error / n,
                "sensitivity": tp / (tp + fn),
                "specificity": tn / (tn + fp),
                "ppv": tp / (tp + fp),
                "npv": tn / (tn + fn),
            }
        if self._ranking:
            figures["ap"], figures["auroc"] = self._ranking.ap_and_auroc(weights)
        return figures
