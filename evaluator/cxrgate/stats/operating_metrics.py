"""Metrics of one class at a stated specificity, sensitivity, miss rate or risk, with their bootstrap replicates."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from cxrgate.stats.classification import ClassScores
from cxrgate.stats.estimate import UNSEEN_PATIENTS, Estimate, Margins
from cxrgate.stats.ranking import Array, Ranking
from cxrgate.stats.resampling import Floats, Indices, Mask, renumber, resamples

BELOW_ALL, ABOVE_ALL = -1.0, 2.0
"""Scores that tie with none of a model's."""
# A missed positive, a false alarm, a found positive and a cleared negative.
_UNSEEN_POSITIVE = np.array([True, False, True, False])
_UNSEEN_SCORES = np.array([BELOW_ALL, ABOVE_ALL, ABOVE_ALL, BELOW_ALL])
_ROUNDING = 1e-12
_CELLS_AT_ONCE = 500_000

Measure = Callable[[Array], Floats]
"""A metric for each column of weights on the patients."""


class _RocCurve(Ranking):
    """Tied scores are a straight stretch of the curve."""

    def _steps(self, weights: Array) -> tuple[Floats, Floats, Floats]:
        """At each score of a positive, from the top: its share of the positives, and of negatives above and tied."""
        positives, tied, reached = (
            np.asarray((counts @ weights)[self._row_of_level], np.float64)
            for counts in (self._positives, self._tied_negatives, self._negatives)
        )
        positives, tied, reached = positives[:-1], tied[:-1], reached.cumsum(axis=0)
        return positives / positives.sum(axis=0), (reached[:-1] - tied) / reached[-1], tied / reached[-1]

    def sensitivity(self, weights: Array, specificity: float) -> Floats:
        share, above, tied = self._steps(weights)
        room = 1 - specificity - above
        found = np.where(tied == 0, room >= -_ROUNDING, np.clip(room / tied, 0, 1))
        return np.asarray((share * found).sum(axis=0))

    def partial_area(self, weights: Array, specificity: float) -> Floats:
        """On McClish's (1989) scale, where guessing gives 0.5 and a perfect model 1."""
        share, above, tied = self._steps(weights)
        width = 1 - specificity
        rising = np.where(tied == 0, 0, np.clip(width - above, 0, tied) ** 2 / (2 * tied))
        area = (share * (rising + np.maximum(width - above - tied, 0))).sum(axis=0)
        return np.asarray((1 + (area - width**2 / 2) / (width - width**2 / 2)) / 2)

    def specificity(self, weights: Array, sensitivity: float, *, interpolated: bool) -> Floats:
        share, above, tied = self._steps(weights)
        found = share.cumsum(axis=0)
        at = np.argmax((found >= sensitivity - _ROUNDING) & (share > 0), axis=0), np.arange(share.shape[1])
        part = 1 - (found[at] - sensitivity) / share[at] if interpolated else np.where(np.isnan(share[at]), np.nan, 1)
        return np.asarray(1 - above[at] - tied[at] * part)


def operating_estimate(
    metric: str, stated: Mapping[str, float], scores: ClassScores, patients: Indices
) -> Estimate | None:
    """The unseen patients are added to the sample, since three of them can move a threshold off the scale."""
    counted = scores.counted
    positive = scores.positive[counted]
    if positive.all() or not positive.any():
        return None
    numbers, count = renumber(patients)
    numbers = numbers[counted]
    measure = _measure(
        metric,
        stated,
        np.append(positive, _UNSEEN_POSITIVE),
        np.append(scores.scores[counted], _UNSEEN_SCORES),
        np.append(scores.called[counted], _UNSEEN_SCORES > 1),
        np.append(numbers, count + np.arange(4)),
    )
    sizes = [kind.sum() / len(np.unique(numbers[kind])) for kind in (positive, ~positive)]
    with_unseen = np.vstack([np.ones((count, 5)), np.eye(4, 5, 1) * UNSEEN_PATIENTS * np.tile(sizes, 2)[:, None]])
    block = max(_CELLS_AT_ONCE // int(positive.sum()), 16)
    with np.errstate(invalid="ignore", divide="ignore"):
        value, *moved = measure(with_unseen).tolist()
        resampled = [
            measure(np.pad(weights[:, start : start + block], ((0, 4), (0, 0))))
            for weights in resamples(count)
            for start in range(0, weights.shape[1], block)
        ]
    shifts = [each - value for each in moved]
    unseen = Margins(math.hypot(*shifts[:2]), math.hypot(*shifts[2:]))
    bounds = (-_odds(stated["risk"]) if metric == "net_benefit" else 0.0), 1.0
    return Estimate(min(max(value, bounds[0]), 1.0), np.concatenate(resampled) - value, unseen, bounds=bounds)


def _measure(
    metric: str, stated: Mapping[str, float], positive: Mask, scores: Floats, called: Mask, patients: Indices
) -> Measure:
    count = int(patients.max()) + 1
    if metric == "net_benefit":
        kinds = positive & called, ~positive & called, positive, ~positive
        cells = np.array([np.bincount(patients[kind], minlength=count) for kind in kinds], np.float64)
        return lambda weights: _net_benefit(cells @ weights, stated["risk"], stated.get("prevalence"))
    curve = _RocCurve(positive, scores, patients, count)
    measures: dict[str, Measure] = {
        "sensitivity_at_specificity": lambda weights: curve.sensitivity(weights, stated["specificity"]),
        "partial_auroc": lambda weights: curve.partial_area(weights, stated["specificity"]),
        "specificity_at_sensitivity": lambda w: curve.specificity(w, stated["sensitivity"], interpolated=True),
        "normals_cleared": lambda weights: curve.specificity(weights, 1 - stated["miss_rate"], interpolated=False),
    }
    return measures[metric]


def _net_benefit(cells: Array, risk: float, prevalence: float | None) -> Floats:
    """Vickers and Elkin's (2006): true positives for each case, less false positives weighted by the risk's odds."""
    true_calls, false_calls, positives, negatives = cells
    if prevalence is None:
        return np.asarray((true_calls - false_calls * _odds(risk)) / (positives + negatives))
    return np.asarray(prevalence * true_calls / positives - (1 - prevalence) * false_calls / negatives * _odds(risk))


def _odds(risk: float) -> float:
    return risk / (1 - risk)
