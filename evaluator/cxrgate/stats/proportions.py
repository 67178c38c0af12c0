"""Wilson's interval on the patient-effective n, and the ratios of two proportions."""

import math

import numpy as np

from cxrgate.stats.estimate import Interval, Z
from cxrgate.stats.resampling import Indices, Mask


def effective_n(successes: Mask, patients: Indices) -> float:
    """How many independent cases these are worth: between Kish's count of patients and the number of cases."""
    sizes = np.bincount(patients).astype(np.float64)
    n = float(len(successes))
    share = float(successes.sum()) / n
    kish = n**2 / float(sizes @ sizes)
    # Whole numbers, so that a variance of zero is exactly zero.
    residuals = np.bincount(patients, successes) * n - float(successes.sum()) * sizes
    variance = float(residuals @ residuals) / n**4
    return min(max(share * (1 - share) / variance, kish), n) if variance else kish


def wilson(successes: Mask, patients: Indices) -> Interval | None:
    if not len(successes):
        return None
    return wilson_of(float(successes.mean()), effective_n(successes, patients))


def wilson_of(share: float, n: float) -> Interval:
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Interval(share, centre - half if share > 0 else 0.0, centre + half if share < 1 else 1.0)


def complement(share: Interval) -> Interval:
    return Interval(1 - share.value, 1 - share.high, 1 - share.low)


def ratio(top: Interval, bottom: Interval) -> Interval | None:
    """Top over bottom by Donner and Zou's MOVER-R, which needs no correction for an empty cell. It may be infinite."""
    if top.value == bottom.value == 0:
        return None
    inverse_low = _lowest_ratio(bottom, top)
    return Interval(
        top.value / bottom.value if bottom.value else math.inf,
        _lowest_ratio(top, bottom),
        1 / inverse_low if inverse_low else math.inf,
    )


def _lowest_ratio(top: Interval, bottom: Interval) -> float:
    product = top.value * bottom.value
    constant = top.low * (2 * top.value - top.low)
    square = bottom.high * (2 * bottom.value - bottom.high)
    return constant / (product + math.sqrt(max(product**2 - constant * square, 0.0))) if constant else 0.0


def posterior(likelihood_ratio: Interval, prevalence: float) -> Interval:
    """The chance of disease after a result with this likelihood ratio."""
    prior_odds = prevalence / (1 - prevalence)
    return Interval(*(1 - 1 / (1 + prior_odds * end) for end in likelihood_ratio))
