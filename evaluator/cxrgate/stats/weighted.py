"""A metric that is no mean over cases, such as kappa, gets intervals and paired differences from one function."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from cxrgate.phrasing import counted
from cxrgate.stats.cases import Cases, MetricKey, Subgroup
from cxrgate.stats.estimate import Estimate, Interval, difference, unseen_patient_margins
from cxrgate.stats.paired import Difference, share
from cxrgate.stats.resampling import Floats, Indices, Mask, renumber, resamples
from cxrgate.stats.statistic import Statistic, Stratum, Support, strata_by_label


@dataclass(frozen=True)
class WeightedStatistic(Statistic):
    """A subclass gives the five class attributes and `compute`. The task's `figures_` view gives the metric's value."""

    task: ClassVar[str]
    metric: ClassVar[str]
    better: ClassVar[Literal["higher", "lower"]]
    bounds: ClassVar[tuple[float, float]]
    """The lowest and highest values that it can take."""
    query: ClassVar[str]
    """For the run $run: `case_id` and columns of numbers. A case with no row, or with a NULL, has no result."""

    run: str
    cases: Cases
    columns: dict[str, Floats]
    scored: Mask

    @staticmethod
    @abstractmethod
    def compute(columns: Mapping[str, Floats], weights: Floats) -> Floats:
        """The metric for each column of `weights`, which says how often each case (a row) counts."""

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        if cases.task_of(run) != cls.task:
            return None
        columns = cases.numbers(cls.query, run)
        return cls(run, cases, columns, ~np.isnan(np.sum(list(columns.values()), axis=0)))

    def covers(self, key: MetricKey) -> bool:
        return key.whole == MetricKey(self.metric)

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        return {key: estimate.interval() for key in keys if (estimate := self._estimate(self._rows(key)))}

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        keys = [key for subgroup in self.cases.subgroups for key in self.paired_keys(subgroup)]
        return ((key, interval, "bootstrap") for key, interval in self.intervals(keys).items())

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        return iter(self.columns.items())

    def support(self, key: MetricKey) -> Support:
        rows = self._rows(key)
        return Support(len(rows), counted(len(rows), "case"), len(rows), len(np.unique(self.cases.patients[rows])))

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        return strata_by_label(key, np.ones_like(self.scored), self.scored, self.cases.labels(self.run))

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        return [MetricKey(self.metric, None, None, None, *subgroup)]

    def shared_with(self, baseline: Self | None) -> Self:
        return replace(self, scored=self.scored & (baseline.scored if baseline else False))

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        shared = self.shared_with(baseline)
        for key in keys:
            rows, support = shared._rows(key), shared.support(key)
            result = Difference(
                key, self.better, support.n, share(support.n, len(self.cases.rows(key.cases))), support.patients
            )
            if baseline and (before := baseline._estimate(rows)) and (after := self._estimate(rows)):
                change = difference(before, after)
                change = change.as_resampled() if baseline.run == self.run else change
                result = result.measured(change, before.value, after.value)
            yield result

    def _rows(self, key: MetricKey) -> Indices:
        rows = self.cases.rows(key.cases)
        return rows[self.scored[rows]]

    def _estimate(self, rows: Indices) -> Estimate | None:
        if not len(rows):
            return None
        patients, count = renumber(self.cases.patients[rows])
        columns = {name: values[rows] for name, values in self.columns.items()}
        with np.errstate(invalid="ignore", divide="ignore"):
            value = float(self.compute(columns, np.ones((len(rows), 1)))[0])
            if not np.isfinite(value):
                return None
            replicates = [self.compute(columns, weights[patients].astype(np.float64)) for weights in resamples(count)]
        low, high = self.bounds
        unseen = unseen_patient_margins(count, value - low, high - value)
        return Estimate(value, np.concatenate(replicates) - value, unseen, bounds=self.bounds)
