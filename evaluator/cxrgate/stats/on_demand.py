"""Class metrics that no run stores, because they take a parameter or a regression. A rule has them computed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cxrgate.stats.calibration_line import IDEAL, calibration_estimate
from cxrgate.stats.cases import ClassColumn, MetricKey
from cxrgate.stats.class_metrics import members
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.classification import ClassScores
from cxrgate.stats.estimate import Estimate, Interval, Margins, difference
from cxrgate.stats.methods import BOOTSTRAP
from cxrgate.stats.operating_metrics import ABOVE_ALL, BELOW_ALL, operating_estimate
from cxrgate.stats.paired import Difference, share
from cxrgate.stats.resampling import Indices, Mask
from cxrgate.stats.statistic import Scenario, Stratum, Support
from cxrgate_common.labels import label_key

METRICS = (
    *("sensitivity_at_specificity", "specificity_at_sensitivity", "partial_auroc", "normals_cleared", "net_benefit"),
    *IDEAL,
)
"""A key holds their parameters as its part: `part_by` is "specificity" and `part` is "0.9"."""
_NORMAL = {label_key(name) for name in ("normal", "no finding", "no findings")}
_ANY_FINDING = "any finding"


def estimate(key: MetricKey, scores: ClassScores, patients: Indices) -> Estimate | None:
    if key.metric in IDEAL:
        return calibration_estimate(key.metric, scores, patients)
    stated = dict(zip(str(key.part_by).split("/"), map(float, str(key.part).split("/")), strict=True))
    return operating_estimate(key.metric, stated, scores, patients)


def change(metric: str, before: Estimate, after: Estimate) -> Estimate:
    """For a calibration metric, the change in its distance from the ideal."""
    if metric not in IDEAL:
        return difference(before, after, proportion=metric != "partial_auroc")
    ideal = IDEAL[metric]
    sides = [_distances(each, ideal) for each in (before, after)]
    # Where a run may lie on either side of the ideal, the interval must hold for both.
    seen, *others = (difference(old, new) for old, new in itertools.product(*sides))
    own, ends = seen.interval(), [each.interval() for each in (seen, *others)]
    down, up = own.low - min(end.low for end in ends), max(end.high for end in ends) - own.high
    return replace(seen, bias_allowance=Margins(seen.bias_allowance.down + down, seen.bias_allowance.up + up))


def _distances(fitted: Estimate, ideal: float) -> list[Estimate]:
    _, low, high = fitted.interval()
    above = replace(fitted, value=fitted.value - ideal)
    below = replace(
        above, value=-above.value, errors=-above.errors, bias_allowance=Margins(*above.bias_allowance[::-1])
    )
    sides = [above, below] if fitted.value >= ideal else [below, above]
    return sides if low <= ideal <= high else sides[:1]


@dataclass(frozen=True)
class OnDemandStatistic(ClassStatistic):
    findings: frozenset[str] = frozenset()
    unevaluated: tuple[str, ...] = ()
    """The classes that "any finding" is made of, and those that it lacks."""

    @classmethod
    def of(cls, source: ClassStatistic, key: MetricKey) -> Self:
        if key.metric != "normals_cleared":
            return cls(source.run, source.cases, source.classes)
        if key.class_name is not None:
            return cls(source.run, source.cases, [_as_finding(column) for column in source.classes])
        findings = frozenset(label_key(column.name) for column in source.classes if column.labelled.any())
        lacking = tuple(column.name for column in source.classes if label_key(column.name) not in findings | _NORMAL)
        return cls(source.run, source.cases, [_any_finding(source.classes)], findings, lacking)

    def covers(self, key: MetricKey) -> bool:
        return key.metric in METRICS

    def can_pair(self, key: MetricKey) -> bool:
        return True

    def default_method(self, key: MetricKey) -> str:
        return BOOTSTRAP

    def observations(self, key: MetricKey, baseline: Self | None = None) -> None:
        return None

    def column(self, key: MetricKey) -> ClassColumn:
        return members(_as_auroc(key), self.classes)[0]

    def classes_of(self, key: MetricKey) -> dict[str, float]:
        return super().classes_of(_as_auroc(key))

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        return super().strata(_as_auroc(key))

    def support(self, key: MetricKey) -> Support | None:
        found = super().support(_as_auroc(key))
        return found and found._replace(missing_classes=self.unevaluated)

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        return {key: found.interval() for key in keys if (found := self._estimate(key, self.column(key)))}

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        pairs = self._pairs(baseline)
        reproduced = self._reproduced(baseline, pairs)
        shared = replace(self, classes=[after for _, after in pairs])
        unshared = self.findings ^ baseline.findings if baseline else frozenset()
        lacking = (*self.unevaluated, *sorted(unshared - set(map(label_key, self.unevaluated))))
        for key in keys:
            after, support = shared.column(key), shared.support(key)
            before = next(old for old, new in pairs if new is after)
            n, patients = (support.cases, support.patients) if support else (0, 0)
            coverage = share(n, int(after.labelled[self.cases.rows(key.cases)].sum()))
            result = Difference(key, "lower" if key.metric in IDEAL else "higher", n, coverage, patients, lacking)
            if (old := self._estimate(key, before)) and (new := self._estimate(key, after)):
                changed = change(key.metric, old, new)
                result = result.measured(
                    changed.as_resampled() if after.name in reproduced else changed, old.value, new.value
                )
            yield result

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        """A case of unknown subgroup joins with the extreme result, since its own may move any threshold."""
        if key.metric in IDEAL:
            return None  # one score near 0 or 1 can move a regression without limit
        own, possible = scenario.rows(self.cases, key.cases)
        column, joining = self.column(key), np.zeros(len(self.cases), np.bool_)
        joining[possible] = True
        lacking = scenario.missing & ~column.scores.counted
        supposed = self._filled(key, lacking | joining, favourable=scenario.favourable)
        earlier = baseline and baseline._filled(key, joining, favourable=not scenario.favourable)
        joiners = [possible]
        if key.metric == "net_benefit" and len(possible):
            # A case that adds nothing draws the mean towards zero, from either side.
            joiners += [possible[column.scores.positive[possible] == positive] for positive in (True, False)]
        found = []
        for rows in joiners:
            each = replace(supposed, cases=self.cases.with_rows(key.cases, np.concatenate([own, rows])))
            found.append(next(each.differences(earlier, [key])).interval if earlier else each.intervals([key]).get(key))
        defined = [interval for interval in found if interval]
        return min(defined, key=lambda each: -each.high if scenario.favourable else each.low, default=None)

    def _filled(self, key: MetricKey, cases: Mask, *, favourable: bool) -> Self:
        classes = []
        for column in members(_as_auroc(key), self.classes):
            own, filled = column.scores, cases & column.labelled
            scores = np.where(filled, np.where(own.positive == favourable, ABOVE_ALL, BELOW_ALL), own.scores)
            assigned = None if own.assigned is None else own.assigned & ~filled
            classes.append(replace(column, scores=replace(own, scores=scores, assigned=assigned)))
        return replace(self, classes=classes)

    def _estimate(self, key: MetricKey, column: ClassColumn) -> Estimate | None:
        rows = self.cases.rows(key.cases)
        return estimate(key, column.scores.take(rows), self.cases.patients[rows])


def _as_auroc(key: MetricKey) -> MetricKey:
    """Which rests on the same cases."""
    return key._replace(metric="auroc", part_by=None, part=None)


def _as_finding(column: ClassColumn) -> ClassColumn:
    """A class such as "No Finding" is turned round, so that its positives are the abnormal studies."""
    if label_key(column.name) not in _NORMAL:
        return column
    return replace(column, scores=ClassScores(column.labelled & ~column.scores.positive, 1 - column.scores.scores))


def _any_finding(classes: Sequence[ClassColumn]) -> ClassColumn:
    """Abnormal with any finding, normal when all are known to be absent, and scored by the highest labelled one."""
    evaluated = [column for column in classes if column.labelled.any()]
    findings = [column for column in evaluated if label_key(column.name) not in _NORMAL]
    nothing = np.zeros_like(classes[0].labelled)
    if not findings:
        return ClassColumn(_ANY_FINDING, {}, nothing, ClassScores(nothing, np.full(len(nothing), np.nan)))
    abnormal = np.any([_as_finding(column).scores.positive for column in evaluated], axis=0)
    labelled = abnormal | np.all([column.labelled for column in findings], axis=0)
    labelled &= np.any([column.labelled for column in findings], axis=0)
    scores = np.max([np.where(column.labelled, column.scores.scores, 0) for column in findings], axis=0)
    return ClassColumn(_ANY_FINDING, {}, labelled, ClassScores(abnormal, np.where(labelled, scores, np.nan)))
