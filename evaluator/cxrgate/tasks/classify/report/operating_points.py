"""Each gated finding's 2x2 table, at the thresholds that the policies state, by the gate's own statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cxrgate.report.gating import Gating
from cxrgate.report.study import Study
from cxrgate.stats.cases import ClassColumn, MetricKey
from cxrgate.stats.class_metrics import members
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.classification import PROPORTIONS, ClassScores, threshold_intervals
from cxrgate.stats.estimate import Interval
from cxrgate.stats.published import PublishedInterval, published_interval
from cxrgate.stats.resampling import Indices
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.statistic import DeclinedAs
from cxrgate.store import Row

_USUAL_GROUPINGS = (None, "site", "sex", "age_band", "view")


@dataclass(frozen=True)
class OperatingPoint:
    statistics: RunStatistics
    name: str
    threshold: float
    declined_as: DeclinedAs | None
    source: str
    """Of the threshold: `policy` states it, asks for the `stored` one, has `none`, or leaves the finding `ungated`."""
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
    def patients(self) -> dict[str, int]:
        """How many the positives and the negatives come from. One patient can be among both."""
        return self._patients(self._column.scores, self.statistics.cases.patients)

    @staticmethod
    def _patients(scores: ClassScores, patients: Indices) -> dict[str, int]:
        sides = {"positive": scores.positive, "negative": ~scores.positive}
        return {side: len(np.unique(patients[cases & scores.counted])) for side, cases in sides.items()}

    def subgroups(self) -> list[Row]:
        """Sensitivity and specificity in all cases, and then in each site and subgroup."""
        cases, found = self.statistics.cases, []
        for (subgroup_by, subgroup), rows in cases.subgroups.items():
            scores, patients = self._column.scores.take(rows), cases.patients[rows]
            row: Row = {"subgroup_by": subgroup_by, "subgroup": subgroup, "n": int(scores.counted.sum())}
            row["positives"] = int((scores.counted & scores.positive).sum())
            row["patients"] = min(self._patients(scores, patients).values())
            if row["n"]:
                found.append(row | _ends(threshold_intervals(scores, patients), ("sensitivity", "specificity")))
        return sorted(found, key=lambda row: [*_USUAL_GROUPINGS, row["subgroup_by"]].index(row["subgroup_by"]))

    @property
    def of_scored(self) -> "OperatingPoint":
        """Without the declines that the policy counts, as the curves are."""
        return replace(self, declined_as=None) if self.declined_as else self

    def intervals(self, prevalence: float | None = None) -> dict[str, Interval]:
        return threshold_intervals(self._column.at(None, prevalence).scores, self.statistics.cases.patients)

    def published(self, metric: str) -> PublishedInterval | None:
        if metric == "auroc":
            return published_interval(self.statistics, MetricKey(metric, self.name))
        return published_interval(self.statistics, MetricKey(metric, self.name), self.threshold, self.declined_as)


def operating_points(gating: Gating, study: Study | None) -> list[OperatingPoint]:
    """In the policies' order. One that is gated at no threshold, or only has a study's prevalence, is at the run's."""
    described = study.prevalence if study else {}
    statistic = gating.statistics.covering(MetricKey("mauroc")) if gating.rules or described else None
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
        if column.name in described and column.name not in points and column.scores.counted.any():
            points[column.name] = {(column.scores.threshold, None): "ungated"}
        stored = column.scores.deployment_prevalence
        for prevalence, who in (described.get(column.name), "the study"), (stored, "the run"):
            if prevalence:
                prevalences.setdefault(column.name, {}).setdefault(prevalence, who)
    return [
        OperatingPoint(gating.statistics, name, threshold, declined_as, source, prevalences[name])
        for name, own in points.items()
        for (threshold, declined_as), source in own.items()
    ]


def at_policy_thresholds(classes: Sequence[Row], points: Sequence[OperatingPoint]) -> list[Row]:
    """Rows of classes.sql, the gated findings first, each at its first operating point."""
    first = {point.name: point for point in reversed(points)}
    order = [point.name for point in points]
    classes = sorted(classes, key=lambda row: [*order, row["class"]].index(row["class"]))
    return [row | _as_row(first[row["class"]].of_scored) if row["class"] in first else row for row in classes]


def _as_row(point: OperatingPoint) -> Row:
    prevalence = next(iter(point.prevalences), None)
    row: Row = {"threshold": point.threshold, "deployment_prevalence": prevalence}
    if point.source == "policy":
        row["threshold_of"] = "policy"
    return row | _ends(point.intervals(prevalence), (*PROPORTIONS, "deployment_ppv"))


def _ends(found: Mapping[str, Interval], metrics: Sequence[str]) -> Row:
    """As the views name their columns."""
    row: Row = {}
    for metric in metrics:
        ends = found.get(metric) or (None, None, None)
        row |= zip((metric, f"{metric}_low", f"{metric}_high"), ends, strict=True)
    return row
