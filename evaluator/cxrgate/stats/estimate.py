"""A figure with what is known of its error, and the 95% interval that follows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cxrgate.stats.resampling import Floats

Z = NormalDist().inv_cdf(0.975)
# The rule of three: a kind of patient that a sample of n lacks may still be 3 in n of the population.
UNSEEN_PATIENTS = 3


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Arms(NamedTuple):
    """Two distances from a figure, neither negative."""

    down: float = 0.0
    up: float = 0.0


def unseen_reach(patients: int, room_down: float, room_up: float) -> Arms:
    """How far three more patients, all at one end of the scale, would move a figure."""
    share = UNSEEN_PATIENTS / (patients + UNSEEN_PATIENTS)
    return Arms(share * max(room_down, 0.0), share * max(room_up, 0.0))


@dataclass(frozen=True)
class Estimate:
    value: float
    errors: Floats
    """Each replicate minus the value; NaN where the figure is undefined in that resample."""
    reach: Arms
    """What no resample can show, such as the misses that a perfect sample lacks."""
    slack: Arms = Arms()  # noqa: RUF009
    """How far a bias that resampling cannot measure may have moved the truth from the value."""
    bounds: tuple[float, float] = (0.0, 1.0)

    def as_resampled(self) -> "Estimate":
        """With no allowance for what the resamples cannot show."""
        return replace(self, reach=Arms(), slack=Arms())

    def interval(self) -> Interval:
        errors = self.errors[np.isfinite(self.errors)]
        if not len(errors):
            return Interval(self.value, *self.bounds)
        # Plain percentiles would move with a bias, not against it. The replicates' drift shows only about half of
        # AP's bias on a rare class, and in a mean over classes the bias stays while the spread shrinks.
        drift = float(errors.mean())
        lowest, highest = np.quantile(errors - drift, [0.025, 0.975])
        bias = 2 * drift
        down = math.hypot(lowest, self.reach.down) + max(bias, 0.0) + self.slack.down
        up = math.hypot(highest, self.reach.up) + max(-bias, 0.0) + self.slack.up
        return Interval(self.value, max(self.value - down, self.bounds[0]), min(self.value + up, self.bounds[1]))

    def p_value(self) -> float:
        """Two-sided, against zero, from the bootstrap's standard error, which the reach keeps above zero."""
        errors = self.errors[np.isfinite(self.errors)]
        side = 0 if self.value > 0 else 1
        distance = abs(self.value) - self.slack[side]
        error = max(float(errors.std(ddof=1)) if len(errors) > 1 else math.inf, self.reach[side] / Z)
        if distance <= 0:
            return 1.0
        return math.erfc(distance / error / math.sqrt(2)) if error else 0.0


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over the same classes in every replicate.

    A class that a resample leaves undefined stands at its average over the other resamples. Dropping it would
    move the mean by how hard that class is, which is not sampling error.
    """
    errors = np.array([estimate.errors for estimate in estimates])
    defined = np.isfinite(errors)
    typical = np.where(defined, errors, 0.0).sum(axis=1) / np.maximum(defined.sum(axis=1), 1)
    return Estimate(
        value=float(np.mean([estimate.value for estimate in estimates])),
        errors=np.where(defined, errors, typical[:, None]).mean(axis=0),
        reach=Arms(*(np.linalg.norm([estimate.reach for estimate in estimates], axis=0) / len(estimates)).tolist()),
        slack=Arms(*np.mean([estimate.slack for estimate in estimates], axis=0).tolist()),
        bounds=estimates[0].bounds,
    )


def difference(baseline: Estimate, candidate: Estimate, *, proportion: bool = False) -> Estimate:
    """Candidate minus baseline, both from the same resamples.

    In a proportion one unseen patient can be the worst for one run and the best for the other, so the reaches add.
    """
    combine = sum if proportion else max
    span = candidate.bounds[1] - candidate.bounds[0]
    return Estimate(
        value=candidate.value - baseline.value,
        errors=candidate.errors - baseline.errors,
        reach=Arms(
            combine((candidate.reach.down, baseline.reach.up)), combine((candidate.reach.up, baseline.reach.down))
        ),
        slack=Arms(candidate.slack.down + baseline.slack.up, candidate.slack.up + baseline.slack.down),
        bounds=(-span, span),
    )


def unpaired_difference(first: Interval, second: Interval) -> Interval:
    """Second minus first, from their own intervals by Newcombe's square-and-add."""
    value = second.value - first.value
    return Interval(
        value,
        value - math.hypot(second.value - second.low, first.high - first.value),
        value + math.hypot(second.high - second.value, first.value - first.low),
    )


def gap(groups: Sequence[Interval]) -> Interval:
    """The highest of two or more groups minus the lowest.

    Noise alone parts the best of many groups from the worst, so the lower end carries Bonferroni's correction.
    """
    pairs = [unpaired_difference(a, b) for i, a in enumerate(groups) for j, b in enumerate(groups) if i != j]
    stretch = NormalDist().inv_cdf(1 - 0.05 / len(pairs)) / Z
    return Interval(
        max(pair.value for pair in pairs),
        max(0.0, *(pair.value - stretch * (pair.value - pair.low) for pair in pairs)),
        max(pair.high for pair in pairs),
    )
