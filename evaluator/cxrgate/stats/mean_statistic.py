"""The metrics that are means over cases, from the view `case_values`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.phrasing import counted
from cxrgate.stats.cases import Cases, CaseValues, MetricKey, Subgroup
from cxrgate.stats.estimate import Interval
from cxrgate.stats.formulas import Observations
from cxrgate.stats.means import Sample, mean_difference, mean_interval
from cxrgate.stats.methods import BOOTSTRAP, EFFECTIVE_WILSON, chosen
from cxrgate.stats.paired import FEWEST_EQUAL_RESULTS, Difference, are_continuous, are_equal, share
from cxrgate.stats.resampling import Floats, Indices, Mask
from cxrgate.stats.significance import wilcoxon
from cxrgate.stats.statistic import DeclinedAs, Scenario, Statistic, Stratum, Support, strata_by_label


@dataclass(frozen=True)
class MeanStatistic(Statistic):
    run: str
    cases: Cases
    values: dict[MetricKey, CaseValues]
    labels: Callable[[], dict[str | None, NDArray[np.int8]]]
    """Each class's positives and negatives. Only a gate and an audit ask for them, while the file is open."""
    lacks_cases: bool = field(default=False, kw_only=True)

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        if not (given := cases.values(run)):
            return None
        # A case that was left out, or that the task's view lacks, may have counted in any metric.
        absent = cases.left_out() | ~np.any([each.applies for each in given.values()], axis=0)
        values = {key: replace(each, applies=each.applies | absent) for key, each in given.items()}
        return cls(run, cases, values, cache(partial(cases.labels, run)), lacks_cases=bool(absent.any()))

    def covers(self, key: MetricKey) -> bool:
        return key.whole in self.values

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        if formula := chosen().formula:
            return self.intervals_by_formula(formula, keys)
        found = {}
        for key in keys:
            if sample := self._sample(key):
                found[key] = mean_interval(sample)
        return found

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        # SQL computes the interval of a share.
        means = [key for key, figure in self.values.items() if not figure.is_share]
        for key in (MetricKey(*key[:4], *subgroup) for key in means for subgroup in self.cases.subgroups):
            if sample := self._sample(key):
                yield key, mean_interval(sample), self.default_method(key)

    def default_method(self, key: MetricKey) -> str:
        sample = self._sample(key)
        return EFFECTIVE_WILSON if self.values[key.whole].is_share or (sample and sample.is_binary) else BOOTSTRAP

    def observations(self, key: MetricKey, baseline: Self | None = None) -> Observations | None:
        figure, earlier = self.values[key.whole], baseline.values.get(key.whole) if baseline else None
        rows = (self.shared_with(baseline) if baseline else self)._scored(key)
        columns = [each.values[rows] for each in (figure, earlier) if each]
        if not figure.is_share or not np.isin(columns, (0, 1)).all():
            return None
        return Observations(columns[0], self.cases.patients[rows], baseline=columns[1] if earlier else None)

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        for key, figure in self.values.items():
            yield str(key[:4]), np.where(figure.applies, figure.values, -1.0)

    def support(self, key: MetricKey) -> Support:
        rows = self._scored(key)
        return Support(len(rows), counted(len(rows), "case"), len(rows), len(np.unique(self.cases.patients[rows])))

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        figure = self.values[key.whole]
        return strata_by_label(key, figure.applies, ~np.isnan(figure.values), self.labels())

    def counting_declines(self, declined: Mask, declined_as: DeclinedAs) -> Self:
        """A mean has no negative or positive result, and a wrong one only where its scale has an end."""
        values = dict(self.values)
        for key, figure in self.values.items():
            if declined_as == "wrong" and not ((figure.values < 0) | (figure.values > figure.ceilings)).any():
                worst = 0 if figure.better == "higher" else figure.ceilings
                lacking = declined & figure.applies & np.isnan(figure.values)
                values[key] = replace(figure, values=np.where(lacking, worst, figure.values))
        return replace(self, values=values)

    def structures(self, key: MetricKey) -> list[str | None]:
        if not self.values[key.whole].must_hold_on_positives:
            return []
        rows = self.cases.rows(key.cases)
        return [name for name, labels in self.labels().items() if key.class_name in (None, name) and 0 in labels[rows]]

    def on_positives(self, class_name: str | None) -> Self:
        return self._only(
            {key: self.labels().get(class_name, np.ones(len(self.cases))) != 0 for key in self.values}, True
        )

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        rows = self.cases.rows(subgroup)
        return [MetricKey(*key[:4], *subgroup) for key, figure in self.values.items() if figure.applies[rows].any()]

    def shared_with(self, baseline: Self | None) -> Self:
        earlier = baseline.values if baseline else {}
        nothing = np.zeros(len(self.cases), np.bool_)
        return self._only({key: ~np.isnan(earlier[key].values) if key in earlier else nothing for key in self.values})

    def flips(self, baseline: Self) -> Iterator[tuple[MetricKey, Mask, Mask]]:
        # A stage or level flips only because one of its steps does.
        by_step = any(key.part_by == "step" for key in self.values)
        for key, figure in self.values.items():
            if (earlier := baseline.values.get(key)) and (key.part_by == "step" if by_step else figure.is_share):
                gain = (figure.values - earlier.values) * (1 if figure.better == "higher" else -1)
                yield key, gain > 0, gain < 0

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        shared, reproduced = self.shared_with(baseline), bool(baseline and self._reproduces(baseline))
        for key in keys:
            figure, rows = self.values[key.whole], shared._scored(key)
            planned, patients = int(figure.applies[self.cases.rows(key.cases)].sum()), self.cases.patients[rows]
            result = Difference(key, figure.better, len(rows), share(len(rows), planned), len(np.unique(patients)))
            if baseline and len(rows):
                earlier = baseline.values[key.whole]
                before, after = earlier.values[rows], figure.values[rows]
                change = mean_difference(before, after, patients, float(figure.ceilings[rows].max()))
                change = change.as_resampled() if reproduced else change
                result = result.measured(change, float(before.mean()), float(after.mean()))
                if figure.is_share and earlier.is_share:
                    gain = after - before if figure.better == "higher" else before - after
                    result = result.with_flips(gain > 0, gain < 0, patients)
                else:
                    result = replace(result, p_wilcoxon=wilcoxon(after - before, patients))
                if formula := chosen().formula:
                    result = result.by_formula(formula, self.observations(key, baseline))
            yield result

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        own, possible = scenario.rows(self.cases, key.cases)
        figure, sign = self.values[key.whole], 1 if self.values[key.whole].better == "higher" else -1
        ceilings = np.where(self.cases.left_out(), figure.ceilings.max(), figure.ceilings)
        filled = scenario.missing & figure.applies & np.isnan(figure.values)
        if filled.any() and ((figure.values < 0) | (figure.values > ceilings)).any():
            return None  # its scale has no known end
        values = np.where(filled, ceilings if scenario.favourable == (sign > 0) else 0, figure.values)
        earlier = baseline.values.get(key.whole) if baseline else None
        merits = sign * (values - (earlier.values if earlier else 0))
        own, possible = (rows[~np.isnan(merits[rows])] for rows in (own, possible))
        rows = np.concatenate([own, possible[scenario.joining(merits[own], merits[possible])]])
        changed = self.values | {key.whole: replace(figure, values=values, ceilings=ceilings)}
        supposed = replace(self, cases=self.cases.with_rows(key.cases, rows), values=changed)
        return next(supposed.differences(baseline, [key])).interval if baseline else supposed.intervals([key]).get(key)

    def _sample(self, key: MetricKey) -> Sample | None:
        figure, rows = self.values[key.whole], self._scored(key)
        if not len(rows):
            return None
        return Sample(figure.values[rows], self.cases.patients[rows], float(figure.ceilings[rows].max()))

    def _scored(self, key: MetricKey) -> Indices:
        rows = self.cases.rows(key.cases)
        return rows[~np.isnan(self.values[key.whole].values[rows])]

    def _only(self, kept: dict[MetricKey, Mask], applying: bool = False) -> Self:
        """With `applying`, the other cases do not count as missing either."""
        values = {
            key: replace(
                figure,
                values=np.where(kept[key], figure.values, np.nan),
                applies=figure.applies & kept[key] if applying else figure.applies,
            )
            for key, figure in self.values.items()
        }
        return replace(self, values=values)

    def _reproduces(self, baseline: Self) -> bool:
        """Whether both runs are shown to be one model."""
        steps = sum(int(figure.applies.sum()) for key, figure in self.values.items() if key.part_by == "step")
        pairs = [(baseline.values[key], figure) for key, figure in self.values.items() if key in baseline.values]
        return (
            max(len(self.cases), steps) >= FEWEST_EQUAL_RESULTS
            and all(are_equal(before.values, after.values) for before, after in pairs)
            and (baseline.run == self.run or any(new.is_measured and are_continuous(new.values) for _, new in pairs))
        )
