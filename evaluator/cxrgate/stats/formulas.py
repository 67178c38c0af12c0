"""The published 95% confidence intervals that need no resampling, as R computes them.

SciPy is imported where it is used, since a gate by the default methods may need none of it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cxrgate.stats.estimate import Interval, Z, crossing
from cxrgate.stats.proportions import wilson_of
from cxrgate.stats.resampling import Floats, Indices, Mask, renumber


@dataclass(frozen=True)
class Observations:
    """The cases that an AUROC or a share is computed from."""

    values: Floats
    """Scores for an AUROC; for a share, 1 or 0."""
    patients: Indices
    positive: Mask | None = None
    """None for a share."""
    baseline: Floats | None = None
    """For a paired difference, the baseline's values on the same cases."""

    @property
    def repeats_patients(self) -> bool:
        return len(np.unique(self.patients)) < len(self.patients)


class Inference(NamedTuple):
    interval: Interval
    p_value: float | None = None
    """For a difference: two-sided, against zero, and under 0.05 just when the interval leaves zero out."""


def by_formula(method: str, data: Observations) -> Inference | None:
    """None where the metric is undefined."""
    if data.positive is not None:
        defined = data.positive.any() and not data.positive.all()
        return _AUROC[method](data, data.positive) if defined else None
    if not (n := len(data.values)):
        return None
    if data.baseline is not None:
        return tango(int((data.values > data.baseline).sum()), int((data.values < data.baseline).sum()), n)
    if method == "korn-graubard":
        return Inference(korn_graubard(data.values, data.patients))
    return Inference({"wilson": wilson_of, "clopper-pearson": clopper_pearson}[method](float(data.values.mean()), n))


def clopper_pearson(share: float, n: float) -> Interval:
    from scipy.special import betaincinv

    hits, misses = n * share, n * (1 - share)
    low = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
    return Interval(share, low, float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0)


def korn_graubard(values: Floats, patients: Indices) -> Interval:
    """Clopper and Pearson's, on an effective n that allows for the few degrees of freedom among patients (1998)."""
    from scipy.special import stdtrit

    numbers, count = renumber(patients)
    n, share = len(values), float(values.mean())
    residuals = np.bincount(numbers, values - share)
    if (squares := float(residuals @ residuals)) < 1e-12:
        return clopper_pearson(share, count)  # nothing shows how far a patient's cases agree
    effective = share * (1 - share) / (count / (count - 1) * squares / n**2)
    return clopper_pearson(share, min(effective * float(stdtrit(n - 1, 0.975) / stdtrit(count - 1, 0.975)) ** 2, n))


def tango(gained: int, lost: int, n: int) -> Inference:
    """The score interval for a difference between paired shares (1998). Its test at zero is McNemar's chi-squared."""

    def score(difference: float) -> float:
        linear = (2 * n - gained + lost) * difference - gained - lost
        discriminant = linear**2 + 8 * n * lost * difference * (1 - difference)
        share_lost = (math.sqrt(max(discriminant, 0.0)) - linear) / (4 * n)
        variance = n * (2 * share_lost + difference * (1 - difference))
        return (gained - lost - n * difference) / math.sqrt(max(variance, 1e-300))

    value = (gained - lost) / n
    low, high = crossing(lambda at: score(at) < Z, -1, value), crossing(lambda at: score(at) < -Z, value, 1)
    return Inference(Interval(value, low, high), math.erfc(abs(score(0.0)) / math.sqrt(2)))


def _delong(data: Observations, positive: Mask) -> Inference:
    """DeLong, DeLong and Clarke-Pearson (1988), which is Obuchowski's method with each case a patient of its own."""
    return _obuchowski(Observations(data.values, np.arange(len(positive)), positive, data.baseline), positive)


def _obuchowski(data: Observations, positive: Mask) -> Inference:
    """Obuchowski (1997): placements are summed within each patient, who may have both positive and negative cases."""
    placed = placements(positive, data.values)
    if data.baseline is not None:
        placed -= placements(positive, data.baseline)
    value = float(placed[positive].mean())
    numbers, count = renumber(data.patients)
    kinds = positive, ~positive
    totals = [np.bincount(numbers[kind], placed[kind] - value, count) / kind.sum() for kind in kinds]
    sizes = [len(np.unique(numbers[kind])) for kind in kinds]
    if min(sizes) < 2:
        return _normal(value, math.inf, data)
    variance = sum(size / (size - 1) * float(own @ own) for size, own in zip(sizes, totals, strict=True))
    return _normal(value, variance + 2 * count / (count - 1) * float(totals[0] @ totals[1]), data)


def _hanley_mcneil(data: Observations, positive: Mask) -> Inference:
    """Their variance of 1982, from the area and the two counts, and for a difference their correlation of 1983."""
    positives, negatives = int(positive.sum()), int((~positive).sum())

    def area_and_variance(scores: Floats) -> tuple[float, float]:
        area = float(placements(positive, scores)[positive].mean())
        two_positives, two_negatives = area / (2 - area) - area**2, 2 * area**2 / (1 + area) - area**2
        spread = area * (1 - area) + (positives - 1) * two_positives + (negatives - 1) * two_negatives
        return area, max(spread, 0.0) / (positives * negatives)

    area, variance = area_and_variance(data.values)
    if data.baseline is None:
        return _normal(area, variance, data)
    earlier, its_variance = area_and_variance(data.baseline)
    between_scores = sum(_correlation(data.values[kind], data.baseline[kind]) for kind in (positive, ~positive)) / 2
    covariance = correlation_of_areas(between_scores, (area + earlier) / 2) * math.sqrt(variance * its_variance)
    return _normal(area - earlier, variance + its_variance - 2 * covariance, data)


def correlation_of_areas(between_scores: float, area: float) -> float:
    """What Hanley and McNeil tabulate, worked out for binormal scores of equal variance."""
    from scipy.special import ndtri, owens_t

    def covariance(correlation: float) -> float:
        """Of two placements: the bivariate normal distribution at (h, h), less the square of its margin."""
        slope = math.sqrt((1 - correlation / 2) / (1 + correlation / 2))
        h = ndtri(min(max(area, 1e-4), 1 - 1e-4))
        return float(owens_t(h, 1) - owens_t(h, slope))

    return covariance(between_scores) / covariance(1)


def placements(positive: Mask, scores: Floats) -> Floats:
    """For each case, the share of the opposite cases that it is rightly ordered against. A tie counts a half."""
    placed = np.empty(len(scores))
    for kind, sign in (positive, 1), (~positive, -1):
        opposite, own = np.sort(sign * scores[~kind]), sign * scores[kind]
        beaten = np.searchsorted(opposite, own, "left") + np.searchsorted(opposite, own, "right")
        placed[kind] = beaten / (2 * len(opposite))
    return placed


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def _normal(value: float, variance: float, data: Observations) -> Inference:
    error = math.sqrt(max(variance, 0.0))
    if data.baseline is None:
        return Inference(Interval(value, max(value - Z * error, 0.0), min(value + Z * error, 1.0)))
    p_value = math.erfc(abs(value) / error / math.sqrt(2)) if error else float(value == 0)
    return Inference(Interval(value, max(value - Z * error, -1.0), min(value + Z * error, 1.0)), p_value)


_AUROC = {"delong": _delong, "obuchowski": _obuchowski, "hanley-mcneil": _hanley_mcneil}
