"""Calibration slope and intercept: logistic regressions of the label on the score's logit."""

import math

import numpy as np

from cxrgate.stats.classification import ClassScores
from cxrgate.stats.estimate import UNSEEN_PATIENTS, Estimate, Margins, Z
from cxrgate.stats.resampling import Floats, Indices, renumber, resampled_sums

IDEAL = {"calibration_slope": 1.0, "calibration_intercept": 0.0}
# These four are those of the macro calibration_line.
_LEAST_SCORE = 1e-7
_MOST_STEPS = 60
_LONGEST_STEP = 2.0
_CONVERGED = 1e-9


def calibration_estimate(metric: str, scores: ClassScores, patients: Indices) -> Estimate | None:
    """A replicate is one Newton step from the sample's fit, which costs a product where a refit costs a regression."""
    counted = scores.counted
    positive = scores.positive[counted]
    if positive.all() or not positive.any():
        return None
    numbers, count = renumber(patients)
    numbers = numbers[counted]
    clipped = np.clip(scores.scores[counted], _LEAST_SCORE, 1 - _LEAST_SCORE)
    logits, labels, ones = np.log(clipped / (1 - clipped)), positive.astype(np.float64), np.ones(len(clipped))
    is_slope = metric == "calibration_slope"
    if is_slope and (
        logits[positive].min() >= logits[~positive].max() or logits[positive].max() <= logits[~positive].min()
    ):
        return None  # the labels are separated, and the slope is infinite
    design, offset = (np.array([ones, logits - logits.mean()]), 0 * ones) if is_slope else (ones[None], logits)
    if (fit := _fit(design, offset, labels, ones)) is None:
        return None
    value, fitted, information = fit
    # A fit bends towards its outliers, so residuals are enlarged by their leverage (HC3).
    inverse = np.linalg.inv(information)
    leverage = np.minimum(fitted * (1 - fitted) * np.einsum("in,in->n", design, inverse @ design), 0.9)
    influence = np.bincount(numbers, inverse[-1] @ design * (labels - fitted) / (1 - leverage), count)
    errors = resampled_sums((influence - influence.mean())[None])[0]
    # On few positives the residuals can show less variance than the regression itself implies.
    errors *= max(math.sqrt(inverse[-1, -1] / max(float(influence @ influence), 1e-300)), 1)
    rarer = min(positive, ~positive, key=np.count_nonzero)
    unseen_cases = UNSEEN_PATIENTS * rarer.sum() / len(np.unique(numbers[rarer]))
    if is_slope:
        # The unseen patients are of the rarer kind, and are scored like the other kind.
        added = unseen_cases / (~rarer).sum()
        weights = 1 + added * ~rarer
        if (refit := _fit(design, offset, (labels + (weights - 1) * (1 - labels)) / weights, weights)) is None:
            return None
        shift = abs(refit[0] - value)
    else:
        shift = unseen_cases / float(information[0, 0])
    # A slope's standard error grows with the slope, so the upper side is as long as it would be on a log scale.
    margin = Z * float(errors.std())
    skew = margin**2 / (2 * max(value, margin)) if is_slope and margin else 0.0
    return Estimate(value, errors, Margins(shift, shift), Margins(up=skew), bounds=(-math.inf, math.inf))


def _fit(design: Floats, offset: Floats, labels: Floats, weights: Floats) -> tuple[float, Floats, Floats] | None:
    """The last coefficient, the fitted risks and the information matrix, by Newton's method with bounded steps."""
    coefficients = np.zeros(len(design))
    for _ in range(_MOST_STEPS):
        fitted = (1 + np.tanh((coefficients @ design + offset) / 2)) / 2
        information = (design * weights * fitted * (1 - fitted)) @ design.T
        if not np.linalg.det(information) > 0:
            return None
        step = np.linalg.solve(information, design @ (weights * (labels - fitted)))
        if (length := float(np.abs(step).max())) < _CONVERGED:
            return float(coefficients[-1]), fitted, information
        coefficients += step * min(1, _LONGEST_STEP / length)
    return None
