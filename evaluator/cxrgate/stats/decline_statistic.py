"""The share of cases that the model declined, in any task."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from cxrgate.stats.cases import Cases, CaseValues, MetricKey, Subgroup
from cxrgate.stats.mean_statistic import MeanStatistic


@dataclass(frozen=True)
class DeclineStatistic(MeanStatistic):
    any_declined: bool
    """In this run, or in the baseline that it is paired with. A comparison lists the rate only then."""

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        if (flags := cases.decline_flags(run)) is None:
            return None
        values = CaseValues(np.ones(len(cases), np.bool_), flags, np.ones(len(cases)), is_share=True, better="lower")
        labels = cache(partial(cases.labels, run))
        return cls(run, cases, {MetricKey("decline_rate"): values}, labels, bool((flags == 1).any()))

    def shared_with(self, baseline: Self | None) -> Self:
        in_either = self.any_declined or bool(baseline and baseline.any_declined)
        return replace(super().shared_with(baseline), any_declined=in_either)

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        return super().paired_keys(subgroup) if self.any_declined else []
