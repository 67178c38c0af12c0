"""One paired difference, with its tests, and when two runs count as one model."""

from dataclasses import dataclass, replace

import numpy as np

from cxrgate.stats.cases import MetricKey
from cxrgate.stats.estimate import Estimate, Interval
from cxrgate.stats.formulas import Inference, Observations, by_formula
from cxrgate.stats.methods import BOOTSTRAP, chosen
from cxrgate.stats.resampling import Floats, Indices, Mask
from cxrgate.stats.significance import mcnemar

FEWEST_EQUAL_RESULTS = 100
_FEWEST_LEVELS = 20
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Difference:
    """Candidate minus baseline. The metrics are None where either run leaves them undefined."""

    key: MetricKey
    better: str
    n: int
    coverage: float | None
    patients: int
    """In classification, the fewest positive or negative patients of any class that it covers."""
    missing_classes: tuple[str, ...] = ()
    baseline_value: float | None = None
    candidate_value: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    test: str | None = None
    """The method of both the interval and `p_value`."""
    p_value: float | None = None
    p_holm: float | None = None
    p_wilcoxon: float | None = None
    improved: int | None = None
    worsened: int | None = None
    p_mcnemar: float | None = None

    @property
    def interval(self) -> Interval | None:
        if self.difference is None or self.low is None or self.high is None:
            return None
        return Interval(self.difference, self.low, self.high)

    @property
    def change(self) -> str | None:
        """As the view `comparisons` has it."""
        if not (interval := self.interval):
            return None
        if interval.low <= 0 <= interval.high:
            return "unclear"
        return "better" if (interval.low > 0) == (self.better == "higher") else "worse"

    def measured(self, change: Estimate, before: float, after: float) -> "Difference":
        values = replace(self, baseline_value=before, candidate_value=after)
        return values._inferred(chosen().method or BOOTSTRAP, Inference(change.interval(), change.p_value()))

    def by_formula(self, method: str, data: Observations | None) -> "Difference":
        """With a published formula's interval and p-value in place of the bootstrap's."""
        if found := data and by_formula(method, data):
            return self._inferred(method, found)
        return replace(self, difference=None, low=None, high=None, test=None, p_value=None)

    def with_flips(self, improved: Mask, worsened: Mask, patients: Indices) -> "Difference":
        gained, lost = int(improved.sum()), int(worsened.sum())
        independent = len(np.unique(patients)) == len(patients)
        return replace(self, improved=gained, worsened=lost, p_mcnemar=mcnemar(gained, lost) if independent else None)

    def _inferred(self, method: str, found: Inference) -> "Difference":
        value, low, high = found.interval
        return replace(self, difference=value, low=low, high=high, test=method, p_value=found.p_value)


def are_equal(before: Floats, after: Floats) -> bool:
    """But for rounding."""
    return bool(np.allclose(before, after, rtol=_TOLERANCE, atol=1e-9, equal_nan=True))


def are_continuous(scores: Floats) -> bool:
    """Two models may make the same decisions by chance, but not give the same scores on many levels.

    Levels are counted further apart than the tolerance, so that jitter cannot make flags look like scores.
    """
    known = np.abs(scores[~np.isnan(scores)])
    return len(np.unique(np.floor(np.log(np.maximum(known, 1e-7)) / (2 * _TOLERANCE)))) >= _FEWEST_LEVELS


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
