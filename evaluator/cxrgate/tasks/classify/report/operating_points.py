"""Each gated finding's 2x2 table, at the thresholds that the policies state, by the gate's own statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cxrgate.report.gating import Gating
from cxrgate.report.study import Study
from cxrgate.stats.cases import ClassColumn, MetricKey
from cxrgate.stats.class_metrics import members
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.classification import PROPORTIONS, threshold_intervals
from cxrgate.stats.estimate import Interval
from cxrgate.stats.published import PublishedInterval, published_interval
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.statistic import DeclinedAs
from cxrgate.store import Row


@dataclass(frozen=True)
class OperatingPoint:
    statistics: RunStatistics
    name: str
    threshold: float
    declined_as: DeclinedAs | None
    source: str
    """Of the threshold: `policy` states it, asks for the `stored` one, or has `none`."""
    prevalences: dict[float, str]
    """Each deployment prevalence, and who states it."""

    @cached_property
    def _column(self) -> ClassColumn:
        key = MetricKey("auroc", self.name)
        statistic = self.statistics.covering(key, self.declined_as)
        assert isinstance(statistic, ClassStatistic)
        return members(key, statistic.classes)[0].at(self.threshold)

    @cached_property
    def counts(self) -> dict[str, int]:
        scores = self._column.scores
        positive, negative, called = scores.counted & scores.positive, scores.counted & ~scores.positive, scores.called
        cells = {"tp": positive & called, "fn": positive & ~called, "fp": negative & called, "tn": negative & ~called}
        cells["unscored"] = self._column.labelled & ~scores.counted
        return {name: int(cases.sum()) for name, cases in cells.items()}

    @property
    def of_scored(self) -> "OperatingPoint":
        """Without the declines that the policy counts, as the curves are."""
        return replace(self, declined_as=None) if self.declined_as else self

    def intervals(self, prevalence: float | None = None) -> dict[str, Interval]:
        return threshold_intervals(self._column.at(None, prevalence).scores, self.statistics.cases.patients)

    def published(self, metric: str) -> PublishedInterval | None:
        return published_interval(self.statistics, MetricKey(metric, self.name), self.threshold, self.declined_as)


def operating_points(gating: Gating, study: Study | None) -> list[OperatingPoint]:
    """In the policies' order. A finding that is gated at no threshold has one point, at the run's own."""
    statistic = gating.statistics.covering(MetricKey("mauroc")) if gating.rules else None
    if not isinstance(statistic, ClassStatistic):
        return []
    any_declined = gating.statistics.declined.any()
    points: dict[str, dict[tuple[float, DeclinedAs | None], str]] = {}
    prevalences: dict[str, dict[float, str]] = {}
    # A net benefit's risk is a threshold too, but yields to one that is called so.
    for gated in sorted(gating.rules, key=lambda each: (each.rule.threshold is None, each.rule.risk is None)):
        rule, fixed = gated.rule, gated.rule.fixed_threshold
        source = "policy" if fixed is not None else "stored" if rule.threshold else "none"
        if gated.result["class"] is None and source == "none":
            continue
        for column in members(gating.key(gated), statistic.classes):
            own, stated = points.setdefault(column.name, {}), prevalences.setdefault(column.name, {})
            if column.scores.counted.any() and (source != "none" or not own):
                threshold = column.scores.threshold if fixed is None else fixed
                own.setdefault((threshold, gated.policy.declined_as if any_declined else None), source)
            if rule.prevalence:
                stated[rule.prevalence] = "the policy"
    for column in statistic.classes:
        stored, described = column.scores.deployment_prevalence, study and study.prevalence.get(column.name)
        for prevalence, who in (stored, "the run"), (described, "the study"):
            if prevalence:
                prevalences.setdefault(column.name, {}).setdefault(prevalence, who)
    return [
        OperatingPoint(gating.statistics, name, threshold, declined_as, source, prevalences[name])
        for name, own in points.items()
        for (threshold, declined_as), source in own.items()
    ]


def at_policy_thresholds(classes: Sequence[Row], points: Sequence[OperatingPoint]) -> list[Row]:
    """Rows of classes.sql, each gated finding's at its first operating point."""
    first = {point.name: point for point in reversed(points)}
    return [row | _as_row(first[row["class"]].of_scored) if row["class"] in first else row for row in classes]


def _as_row(point: OperatingPoint) -> Row:
    prevalence = next(iter(point.prevalences), None)
    found = point.intervals(prevalence)
    row: Row = {"threshold": point.threshold, "deployment_prevalence": prevalence}
    if point.source == "policy":
        row["threshold_of"] = "policy"
    for metric in (*PROPORTIONS, "deployment_ppv"):
        ends = found.get(metric) or (None, None, None)
        row |= zip((metric, f"{metric}_low", f"{metric}_high"), ends, strict=True)
    return row
