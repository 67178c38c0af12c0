"""A metric with its bootstrap errors, and the 95% confidence interval that follows."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cxrgate.stats.methods import PERCENTILE, chosen
from cxrgate.stats.resampling import Floats

Z = NormalDist().inv_cdf(0.975)
# The rule of three: a kind of patient that a sample of n lacks may still be 3 in n of the population.
UNSEEN_PATIENTS = 3
_LARGEST_Z = 37  # beyond it a p-value underflows


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Margins(NamedTuple):
    """How far an interval extends below and above its metric. Neither is negative."""

    down: float = 0.0
    up: float = 0.0


def unseen_patient_margins(patients: int, room_down: float, room_up: float) -> Margins:
    """How far three more patients, all at one end of the scale, would move a metric."""
    share = UNSEEN_PATIENTS / (patients + UNSEEN_PATIENTS)
    return Margins(share * max(room_down, 0.0), share * max(room_up, 0.0))


@dataclass(frozen=True)
class Estimate:
    value: float
    errors: Floats
    """Each replicate minus the value; NaN where the metric is undefined in that resample."""
    unseen_patients: Margins
    """What no resample can show, such as the misses that a perfect sample lacks."""
    bias_allowance: Margins = Margins()  # noqa: RUF009
    """How far a bias that resampling cannot measure may have moved the truth from the value."""
    bounds: tuple[float, float] = (0.0, 1.0)

    def as_resampled(self) -> "Estimate":
        """With no allowance for what the resamples cannot show."""
        return replace(self, unseen_patients=Margins(), bias_allowance=Margins())

    def interval(self) -> Interval:
        errors = self.errors[np.isfinite(self.errors)]
        if not len(errors):
            return Interval(self.value, *self.bounds)
        if chosen().method == PERCENTILE:
            ordered, place = self._replicates(errors), math.ceil(len(errors) / 40)
            return Interval(self.value, float(ordered[place - 1]), float(ordered[-place]))
        down, up = (math.hypot(spread, unseen) + bias for spread, unseen, bias in self._sides(errors))
        return Interval(self.value, max(self.value - down, self.bounds[0]), min(self.value + up, self.bounds[1]))

    def p_value(self) -> float:
        """Two-sided, against zero: one minus the confidence at which the interval would just reach zero."""
        errors = self.errors[np.isfinite(self.errors)]
        if not len(errors):
            return 1.0
        if chosen().method == PERCENTILE:
            ordered = self._replicates(errors)
            beyond = min(int((ordered <= 0).sum()), int((ordered >= 0).sum()))
            return min(max(2 * beyond, 1) / len(errors), 1.0)
        spread, unseen, bias = self._sides(errors)[0 if self.value > 0 else 1]
        if (distance := abs(self.value) - bias) <= 0:
            return 1.0

        def reaches_zero(z: float) -> bool:
            # The rule of three is -ln(0.05) patients, and so grows faster with the confidence than the spread does.
            patients = math.log(math.erfc(z / math.sqrt(2)), 0.05)
            return math.hypot(spread * z / Z, unseen * patients) >= distance

        return math.erfc(crossing(reaches_zero, 0, _LARGEST_Z) / math.sqrt(2))

    def _replicates(self, errors: Floats) -> Floats:
        """In order, and rounded so that one which is exactly zero, or exactly a criterion, is not a hair beside it."""
        return np.sort((self.value + errors).round(12).clip(*self.bounds))

    def _sides(self, errors: Floats) -> list[tuple[float, float, float]]:
        """Below the value and above it: the replicates' spread, the unseen patients' margin, and the bias."""
        # Plain percentiles would move with a bias, not against it. The replicates' drift shows only about half of
        # AP's bias on a rare class, and in a mean over classes the bias stays while the spread shrinks.
        drift = float(errors.mean())
        lowest, highest = np.quantile(errors - drift, [0.025, 0.975]).tolist()
        return [
            (lowest, self.unseen_patients.down, max(2 * drift, 0.0) + self.bias_allowance.down),
            (highest, self.unseen_patients.up, max(-2 * drift, 0.0) + self.bias_allowance.up),
        ]


def crossing(is_past: Callable[[float], bool], low: float, high: float) -> float:
    """Where a condition that is false at `low` turns true for good; `high` if it never does."""
    steps = 2**50
    found = bisect.bisect_left(range(steps), True, key=lambda step: is_past(low + (high - low) * step / steps))
    return low + (high - low) * found / steps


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
        unseen_patients=Margins(
            *(np.linalg.norm([estimate.unseen_patients for estimate in estimates], axis=0) / len(estimates)).tolist()
        ),
        bias_allowance=Margins(*np.mean([estimate.bias_allowance for estimate in estimates], axis=0).tolist()),
        bounds=estimates[0].bounds,
    )


def difference(baseline: Estimate, candidate: Estimate, *, proportion: bool = False) -> Estimate:
    """Candidate minus baseline, both from the same resamples.

    In a proportion one unseen patient can be the worst for one run and the best for the other, so the margins add.
    """
    combine = sum if proportion else max
    span = candidate.bounds[1] - candidate.bounds[0]
    return Estimate(
        value=candidate.value - baseline.value,
        errors=candidate.errors - baseline.errors,
        unseen_patients=Margins(
            combine((candidate.unseen_patients.down, baseline.unseen_patients.up)),
            combine((candidate.unseen_patients.up, baseline.unseen_patients.down)),
        ),
        bias_allowance=Margins(
            candidate.bias_allowance.down + baseline.bias_allowance.up,
            candidate.bias_allowance.up + baseline.bias_allowance.down,
        ),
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
