"""One result of a rule, taken as the truth, and how many times as large a study must be to settle it."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cxrgate.decide.evidence import Evidence
from cxrgate.decide.policy import Allowances
from cxrgate.stats.drawn_studies import can_draw, columns_of, drawn_studies
from cxrgate.stats.estimate import Interval, crossing
from cxrgate.stats.methods import BOOTSTRAP, FOR_LARGE_SAMPLES, PERCENTILE, choosing
from cxrgate.stats.power import Precision, cases_for_share
from cxrgate.stats.proportions import effective_n
from cxrgate.stats.published import FEWEST_ERRORS, FEWEST_FOR_LARGE_SAMPLES, errors_seen
from cxrgate.stats.statistic import Statistic

USUAL_POWER = 0.8
MOST_CASES = 1_000_000
"""A larger study is not within reach."""

_REPLICATES = 400
_TRIALS, _FEW_TRIALS = 300, 12
_MOST_SCORES_IN_TRIALS, _MOST_SCORES_IN_FEW_TRIALS = 2_000, 60_000
_MOST_ROUNDS = 6
_CLOSE_ENOUGH = 1.25
# Where this many are expected, 97% of studies have enough.
_AMPLE_ERRORS = 2 * FEWEST_ERRORS


@dataclass(frozen=True)
class Pilot:
    evidence: Evidence
    interval: Interval
    statistic: Statistic | None
    """None for a metric that only SQL computes."""
    baseline: Statistic | None = None
    offset: float = 0.0
    """What `interval` adds to the statistic's own, whose value can only come near an expected one."""

    @property
    def distance(self) -> float:
        """From the criterion, on either side."""
        distance = abs(self.interval.value - self.evidence.subject.limit)
        return distance if distance > 1e-9 else 0.0

    @property
    def meets(self) -> bool:
        return self.distance > 0 and self._is_above == self.evidence.subject.from_below

    @property
    def is_met(self) -> bool:
        """A value on the criterion meets it too, if it is exact."""
        return self.meets or not self.distance

    @property
    def margin(self) -> float:
        return self._margins(self.interval)[0]

    @cached_property
    def scores(self) -> int:
        """What an interval costs."""
        if self.statistic is None:
            return 0
        subject, cases = self.evidence.subject, self.statistic.cases
        rows = sum(len(cases.rows(source.cases)) for source in subject.sources(cases))
        return rows * max(len(columns_of(self.statistic, subject.base)), 1) * (2 if self.baseline else 1)

    def least_scale(self, allow: Allowances) -> float:
        """Below it the rule has too few patients, whatever its interval."""
        fewest = allow.patients_at_least
        if self.evidence.subject.rule.method in FOR_LARGE_SAMPLES and not allow.unsuitable_method:
            fewest = max(fewest, FEWEST_FOR_LARGE_SAMPLES)
        return fewest / self.evidence.patients if self.evidence.patients else 0.0

    def with_enough_errors(self, scale: float, allow: Allowances, scale_of: Callable[["Pilot"], float]) -> float:
        """On few errors a large-sample method passes only what the default does, whose size `scale_of` then finds."""
        subject, statistic = self.evidence.subject, self.statistic
        if subject.rule.method not in FOR_LARGE_SAMPLES or allow.unsuitable_method or not (statistic and self.meets):
            return scale
        errors = errors_seen(statistic, self.baseline, subject.key, higher=subject.from_below)
        if errors is None or errors * scale >= _AMPLE_ERRORS:
            return scale
        if not (interval := self._interval_of(statistic, self.baseline)):
            return scale
        by_default = replace(subject, rule=subject.rule.model_copy(update={"method": None}))
        method = BOOTSTRAP if self.baseline else statistic.default_method(subject.key)
        evidence = replace(self.evidence, subject=by_default, method=method)
        shifted = Interval(*(end + self.interval.value - interval.value for end in interval))
        default = scale_of(replace(self, evidence=evidence, interval=shifted))
        return max(scale, min(default, _AMPLE_ERRORS / errors if errors else math.inf))

    def scale(self, power: float, *, resampling: bool = True) -> float:
        """Exact for a share. Without `resampling`, the whole margin counts as sampling error, which asks for more."""
        if not self.distance or math.isinf(self.margin):
            return math.inf
        if independent := self._independent_cases:
            exact = self.evidence.subject.rule.method in ("clopper-pearson", "korn-graubard")
            needed = cases_for_share(self.interval.value, self.evidence.subject.limit, power, clopper_pearson=exact)
            return needed / independent
        return (self._precision if resampling else self.unsplit_precision).scale_for(self.distance, power)

    def simulated_scale(self, power: float, least: float) -> float:
        """`scale`, corrected by the rule's own intervals on studies of about that size, where those are affordable."""
        scale = max(self.scale(power), least)
        if self._independent_cases or not (self._is_recomputable and self.statistic and can_draw(self.statistic)):
            return scale
        too_small, enough = 0.0, math.inf
        for _ in range(_MOST_ROUNDS):
            if scale * self.scores > _MOST_SCORES_IN_FEW_TRIALS:
                return scale
            clearance = self._simulated_clearance(scale, power)
            too_small, enough = (too_small, scale) if clearance <= self.distance else (scale, enough)
            correction = clearance / max(self._precision.clearance(scale, power), 1e-12)
            proposed = self._precision.scale_for(self.distance / correction, power) if correction > 0 else 0.0
            proposed = max(min(proposed, scale * 4), scale / 4, least)
            if 1 / _CLOSE_ENOUGH < proposed / scale < _CLOSE_ENOUGH:
                return min(max(proposed, too_small), enough)
            # A margin can fall in steps, as when there are first enough negatives to place a threshold.
            scale = proposed if too_small < proposed < enough else math.sqrt(too_small * enough)
            if enough < too_small * _CLOSE_ENOUGH:
                break
        return enough if math.isfinite(enough) else scale

    def _simulated_clearance(self, scale: float, power: float) -> float:
        assert self.statistic
        trials = _TRIALS if scale * self.scores <= _MOST_SCORES_IN_TRIALS else _FEW_TRIALS
        studies = drawn_studies([self.statistic, *filter(None, [self.baseline])], self.evidence.subject.base, scale)
        with choosing(self.evidence.subject.rule.method, _REPLICATES):
            found = [self._interval_of(*study) for study in itertools.islice(studies, trials)]
        if trials == _FEW_TRIALS:
            margins = [self._margins(each)[0] if each else math.inf for each in found]
            return self._precision.clearance(scale, power, float(np.mean(margins)))
        truth = self.interval.value - self.offset
        ends = [(truth - each.low if self._is_above else each.high - truth) if each else math.inf for each in found]
        # The trials have their own error, so one standard error of it is allowed for.
        level = min(power + math.sqrt(power * (1 - power) / trials), 1)
        return float(np.quantile(ends, level, method="higher"))

    @property
    def _is_above(self) -> bool:
        return self.interval.value > self.evidence.subject.limit

    @property
    def _is_recomputable(self) -> bool:
        return bool(self.statistic) and not (self.evidence.earlier or self.evidence.counted_as_worst)

    def _margins(self, interval: Interval) -> tuple[float, float]:
        """Towards the criterion, and away from it."""
        down, up = max(interval.value - interval.low, 0.0), max(interval.high - interval.value, 0.0)
        return (down, up) if self._is_above else (up, down)

    @cached_property
    def _independent_cases(self) -> float | None:
        """What a share's cases are worth. None for any other metric."""
        subject = self.evidence.subject
        if self.baseline or subject.key != subject.base or subject.rule.method == PERCENTILE:
            return None
        data = self.statistic.observations(subject.key) if self.statistic and self._is_recomputable else None
        return effective_n(data.values == 1, data.patients) if data and data.positive is None else None

    @cached_property
    def unsplit_precision(self) -> Precision:
        near, far = self._margins(self.interval)
        # A gap's ends, and an end that a bound has cut, say nothing of skew.
        alike = self.evidence.method != BOOTSTRAP or far < near / 2
        return Precision.of(near, (near, near if alike else far), self.evidence.patients or 1)

    @cached_property
    def _precision(self) -> Precision:
        # ECE's allowance for noise shrinks no faster than sampling error does.
        splits = self.evidence.method == BOOTSTRAP and self.evidence.subject.key.metric not in ("ece", "mece")
        if not (splits and self.statistic and self._is_recomputable):
            return self.unsplit_precision
        with choosing(PERCENTILE):
            plain = self._interval_of(self.statistic, self.baseline)
        if plain is None:
            return self.unsplit_precision
        return Precision.of(self.margin, self._margins(plain), self.evidence.patients or 1)

    def _interval_of(self, statistic: Statistic, baseline: Statistic | None = None) -> Interval | None:
        subject = self.evidence.subject
        if baseline:
            return next(statistic.differences(baseline, [subject.key])).interval
        return subject.combined(statistic.intervals(subject.sources(statistic.cases)), statistic.cases)


def share_of_power(pilots: Sequence[Pilot], power: float) -> float:
    """What the most demanding of several results needs, for all to pass with this power however they are related."""
    uncertain = [each for each in pilots if each.meets and 0 < each.margin < math.inf]
    if len(uncertain) < 2:
        return power

    def misses(log_scale: float) -> list[float]:
        return [1 - each.unsplit_precision.power_at(math.exp(log_scale), each.distance) for each in uncertain]

    return max(1 - max(misses(crossing(lambda log_scale: sum(misses(log_scale)) <= 1 - power, -15, 25))), power)
