"""Means of a value that each case has, and paired differences between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cxrgate.stats.estimate import Estimate, Interval, unseen_patient_margins
from cxrgate.stats.methods import PERCENTILE, chosen
from cxrgate.stats.proportions import wilson
from cxrgate.stats.resampling import Floats, Indices, renumber, resampled_sums


@dataclass(frozen=True)
class Sample:
    """One or more values, each with its patient's number."""

    values: Floats
    patients: Indices
    ceiling: float = 1.0
    """The highest value possible, where that is known."""

    @property
    def is_binary(self) -> bool:
        return self.ceiling == 1 and bool(((self.values == 0) | (self.values == 1)).all())


def mean_interval(sample: Sample, replicates: int | None = None) -> Interval:
    """Wilson's interval for a proportion, the bootstrap's for any other mean."""
    if sample.is_binary and chosen().method != PERCENTILE and (interval := wilson(sample.values == 1, sample.patients)):
        return interval
    low, high = _scale([sample.values], sample.ceiling)
    estimate = _mean(sample, low, high, replicates)
    bounds = (0.0 if low == 0 else -math.inf, high if high == sample.ceiling else math.inf)
    return replace(estimate, bounds=bounds).interval()


def mean_difference(
    baseline: Floats, candidate: Floats, patients: Indices, ceiling: float = 1.0, replicates: int | None = None
) -> Estimate:
    """The mean of candidate minus baseline, case by case."""
    low, high = _scale([baseline, candidate], ceiling)
    estimate = _mean(Sample(candidate - baseline, patients), low - high, high - low, replicates)
    return estimate if (low, high) == (0, ceiling) else replace(estimate, bounds=(-math.inf, math.inf))


def _scale(columns: Sequence[Floats], ceiling: float) -> tuple[float, float]:
    """The values that an unseen case might take: 0 to the ceiling, or as far beyond as any was seen."""
    return min(0.0, *(float(c.min()) for c in columns)), max(ceiling, *(float(c.max()) for c in columns))


def _mean(sample: Sample, low: float, high: float, replicates: int | None) -> Estimate:
    patients, count = renumber(sample.patients)
    value = float(sample.values.mean())
    totals = np.array([np.bincount(patients, sample.values - value), np.bincount(patients)], np.float64)
    deviations, cases = resampled_sums(totals, replicates)
    return Estimate(
        value, deviations / cases, unseen_patient_margins(count, value - low, high - value), bounds=(low, high)
    )
