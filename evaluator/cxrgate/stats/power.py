"""The size of study at which a 95% confidence interval clears a criterion with a stated power."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cxrgate.stats.estimate import UNSEEN_PATIENTS, Z, crossing

_LARGEST_EXACT = 5_000
_NORMAL = NormalDist()


def cases_for_share(expected: float, criterion: float, power: float, *, clopper_pearson: bool = False) -> float:
    """Independent cases for Wilson's interval, or Clopper and Pearson's, to lie on the expected side.

    Binomial power rises in a saw-tooth, so this is the size from which it never again falls short.
    """
    from scipy import special

    if expected < criterion:
        expected, criterion = 1 - expected, 1 - criterion
    if criterion <= 0:
        return 1
    spreads = Z * _deviation(criterion) + _NORMAL.inv_cdf(power) * _deviation(expected)
    approximate = (spreads / (expected - criterion)) ** 2
    if approximate > _LARGEST_EXACT:
        return approximate + 2 / (expected - criterion)
    sizes = np.arange(int(approximate / 2) + 1, int(1.2 * approximate + 6 / (expected - criterion)) + 50)
    fewest_hits = np.ceil(sizes * criterion + Z * _deviation(criterion) * np.sqrt(sizes) - 1e-9).astype(np.intp)
    if clopper_pearson:
        # Its count lies within a few of Wilson's.
        near = np.clip(fewest_hits[:, None] + np.arange(-3, 5), 1, sizes[:, None] + 1)
        clears = special.bdtrc(near - 1, sizes[:, None], criterion) <= 0.025
        fewest_hits = near[np.arange(len(sizes)), clears.argmax(axis=1)]
    powers = special.bdtrc(np.minimum(fewest_hits - 1, sizes), sizes, expected)
    return int(sizes[powers < power].max(initial=sizes[0] - 1)) + 1


@dataclass(frozen=True)
class Precision:
    """What one study's interval shows of the precision of a larger or smaller one, on the side of the criterion."""

    error: float
    """The standard error."""
    skew: float
    """Of the estimate, towards the criterion."""
    unseen: float
    """The cautious part of the margin. It shrinks with the number of patients, and the rest with its root."""
    patients: int

    @classmethod
    def of(cls, margin: float, resampled: tuple[float, float], patients: int) -> "Precision":
        """`resampled` are the margins of the percentile interval: towards the criterion, and away from it."""
        near, far = resampled
        error = max((near + far) / (2 * Z), near / (Z + (Z**2 - 1) / 6))
        # Cornish and Fisher: a skew g lengthens one side by g (z² - 1) / 6 errors, and shortens the other as much.
        skew = max((near / error - Z) * 6 / (Z**2 - 1), 0.0) if error else 0.0
        return cls(
            min(error, near / Z) if not skew else error, skew, math.sqrt(max(margin**2 - near**2, 0.0)), patients
        )

    def clearance(self, scale: float, power: float, margin: float | None = None) -> float:
        """How far from the criterion the truth must be, in a study `scale` times as large.

        `margin` is such a study's usual one, where it has been measured.
        """
        z = _NORMAL.inv_cdf(power)
        error, skew = self.error / math.sqrt(scale), min(self.skew / math.sqrt(max(scale, 0.5)), 1.0)
        shortfall = z + skew * (z**2 - 1) / 6
        # A sample that falls short on the side of the long tail also varies more, and so has a wider interval.
        widening = 1 + skew * shortfall / 2
        if margin is not None:
            return shortfall * error + widening * margin
        unseen = self.unseen * (self.patients + UNSEEN_PATIENTS) / (scale * self.patients + UNSEEN_PATIENTS)
        return shortfall * error + math.hypot(widening * error * (Z + skew * (Z**2 - 1) / 6), unseen)

    def scale_for(self, distance: float, power: float) -> float:
        """How many times as large a study must be, if the truth is this far from the criterion."""
        return math.exp(crossing(lambda log: self.clearance(math.exp(log), power) <= distance, -15, 25))

    def power_at(self, scale: float, distance: float) -> float:
        return crossing(lambda power: self.clearance(scale, power) > distance, 0.01, 1 - 1e-6)


def textbook_positives(
    auroc: float, criterion: float, negatives_per_positive: float, power: float, *, z: float = Z
) -> float:
    """By Obuchowski and McClish's binormal variance, as in pROC's `power.roc.test`, whose criterion is 0.5."""
    errors = [_binormal_error(area, negatives_per_positive) for area in (criterion, auroc)]
    return ((z * errors[0] + _NORMAL.inv_cdf(power) * errors[1]) / (auroc - criterion)) ** 2


def _binormal_error(auroc: float, negatives_per_positive: float) -> float:
    square = (1.414 * _NORMAL.inv_cdf(auroc)) ** 2
    return math.sqrt(0.0099 * math.exp(-square / 2) * (5 * square + 8 + (square + 8) / negatives_per_positive))


def _deviation(share: float) -> float:
    return math.sqrt(share * (1 - share))
