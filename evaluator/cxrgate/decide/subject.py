"""What one result of a rule is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cxrgate.decide.policy import Rule
from cxrgate.stats.cases import UNKNOWN, Cases, MetricKey
from cxrgate.stats.estimate import Interval, gap, unpaired_difference
from cxrgate.stats.reader_statistic import against_readers
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.statistic import DeclinedAs, Statistic
from cxrgate.store import Row


class Positives(NamedTuple):
    """The cases whose truth holds a structure. It has no name where the run has no classes."""

    structure: str | None


@dataclass(frozen=True)
class Subject:
    """A row of `metrics`, at the rule's operating point, and perhaps on the positives alone."""

    rule: Rule
    figure: Row
    among: Positives | None = None
    declined_as: DeclinedAs | None = None

    @cached_property
    def key(self) -> MetricKey:
        return MetricKey.of(self.figure)

    @property
    def reference(self) -> str | None:
        """For a drop, the subgroup that it is measured from."""
        return self.figure.get("reference_subgroup")

    @property
    def base(self) -> MetricKey:
        """The metric that a gap or a drop is between; otherwise its own."""
        derived = self.key.is_gap or self.reference
        return self.key._replace(metric=self.key.metric.rpartition("_")[0]) if derived else self.key

    @property
    def from_below(self) -> bool:
        """Whether values below the acceptance criterion are the ones that miss it."""
        return self.figure["better"] == "higher" if self.rule.is_margin else self.rule.at_least is not None

    @property
    def limit(self) -> float:
        """The acceptance criterion on the scale of what is judged: a margin by which it may fall is negative."""
        value = self.rule.bar[1]
        return 0.0 - value if self.rule.is_margin and self.from_below else value

    def statistic(self, statistics: RunStatistics) -> Statistic | None:
        """None for a metric that only SQL computes, such as latency."""
        found = statistics.covering(self.base, self.declined_as)
        found = found and found.at(self.rule.fixed_threshold, self.rule.prevalence)
        if self.rule.against_readers:
            return against_readers(statistics.all, found, matched=self.rule.threshold is None)
        return found.on_positives(self.among.structure) if found and self.among else found

    def sources(self, cases: Cases) -> list[MetricKey]:
        """The subgroups' metrics that it is made of."""
        if self.key.is_gap:
            values = [value for by, value in cases.subgroups if by == self.key.subgroup_by and value != UNKNOWN]
            return [self.base._replace(subgroup=value) for value in values]
        return [self.base._replace(subgroup=self.reference), self.base] if self.reference else [self.key]

    def combined(self, intervals: Mapping[MetricKey, Interval | None], cases: Cases) -> Interval | None:
        """From the intervals of its sources."""
        defined = [interval for source in self.sources(cases) if (interval := intervals.get(source))]
        if self.key.is_gap:
            # The view also leaves a gap undefined between means over different classes.
            alike = self.key.class_name is not None or self.figure["value"] is not None
            return gap(defined) if len(defined) > 1 and alike else None
        if self.reference:
            return unpaired_difference(defined[1], defined[0]) if len(defined) > 1 else None
        return next(iter(defined), None)
