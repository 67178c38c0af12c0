"""The declined cases that a rule rests on: how many the policy gave a result, and what a verdict says of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cxrgate.decide.subject import Subject
from cxrgate.phrasing import counted
from cxrgate.stats.results import RunStatistics


class Declines(NamedTuple):
    counted: int = 0
    """As the policy says."""
    without_result: int = 0

    def remarks(self, subject: Subject, who: str) -> list[str]:
        if not self.counted:
            return []
        return [f"{who} declined {counted(self.counted, 'case')}, counted as {subject.declined_as}."]

    def advice(self, subject: Subject, who: str) -> list[str]:
        """Goes with a shortcoming in coverage."""
        if not self.without_result:
            return []
        fact = f"{who} declined {counted(self.without_result, 'case')}"
        if subject.declined_as:
            return [f"{fact}, which {subject.key.metric} cannot count as {subject.declined_as}."]
        return [f"{fact}, and the policy does not say how declines count (declined: negative, positive or wrong)."]


def declines_of(subject: Subject, statistics: RunStatistics) -> Declines:
    if not statistics.declined.any():
        return Declines()
    before, after = (_without_result(each, statistics) for each in (replace(subject, declined_as=None), subject))
    return Declines(before - after, after)


def _without_result(subject: Subject, statistics: RunStatistics) -> int:
    if (statistic := subject.statistic(statistics)) is None:
        return 0
    lacking = np.zeros(len(statistic.cases), np.bool_)
    for source in subject.sources(statistic.cases):
        rows = statistic.cases.rows(source.cases)
        for _, members, scored in statistic.strata(source):
            lacking[rows] |= (members & ~scored)[rows]
    return int((lacking & statistics.declined).sum())
