"""A published confidence interval for a run's metric, and whether a published method suits the data."""

from typing import NamedTuple

import numpy as np

from cxrgate.phrasing import counted
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.estimate import Interval
from cxrgate.stats.formulas import Observations
from cxrgate.stats.methods import (
    FOR_A_SHARE,
    FOR_AUROC,
    FOR_LARGE_SAMPLES,
    FOR_PAIRED_SHARES,
    PERCENTILE,
    TITLES,
    choosing,
)
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.statistic import DeclinedAs, Statistic

FEWEST_FOR_LARGE_SAMPLES = 30
"""Patients in the smallest group, for a normal approximation or the percentile bootstrap."""
FEWEST_ERRORS = 5
"""For those methods to pass what the default would not."""
_OF_RANKS = ("auroc", "partial_auroc", "sensitivity_at_specificity", "specificity_at_sensitivity")
_WITH_REPEATED_PATIENTS = {
    **dict.fromkeys(("delong", "hanley-mcneil"), "obuchowski"),
    **dict.fromkeys(("wilson", "clopper-pearson"), "korn-graubard"),
    "tango": PERCENTILE,
}
"""For each method that takes cases as independent, one that does not."""


class PublishedInterval(NamedTuple):
    method: str
    """As a rule would name it. `methods.TITLES` has it in words."""
    interval: Interval
    objections: tuple[str, ...]
    """Sentences on why the method does not suit these data; none if it does."""


def published_interval(
    statistics: RunStatistics,
    key: MetricKey,
    threshold: float | None = None,
    declined_as: DeclinedAs | None = None,
    baseline: RunStatistics | None = None,
) -> PublishedInterval | None:
    """The interval by the published method that fits the metric and the patients. None where there is none.

    `statistics` is `RunStatistics(Cases(connection, run), run)`, which serves for any number of metrics.
    With `baseline`, on the same cases, the interval is that of the paired difference.
    """
    if (statistic := statistics.covering(key, declined_as)) is None:
        return None
    statistic = statistic.at(threshold)
    if not (methods := fitting_methods(statistic, key, paired=baseline is not None)):
        return None
    before = baseline.covering(key, declined_as) if baseline else None
    before = before.at(threshold) if before else None
    data = statistic.observations(key, before)
    # Where each patient has one case, Wilson's would only repeat the default.
    method = next(each for each in methods if each != "wilson")
    if data and data.repeats_patients:
        method = _WITH_REPEATED_PATIENTS[method]
    with choosing(method):
        if baseline:
            interval = next(statistic.differences(before, [key])).interval
            statistic = statistic.shared_with(before)
        else:
            interval = statistic.intervals([key]).get(key)
    if interval is None or (support := statistic.support(key)) is None:
        return None
    return PublishedInterval(method, interval, tuple(objections(method, data, support.patients, interval)))


def fitting_methods(statistic: Statistic, key: MetricKey, *, paired: bool) -> tuple[str, ...]:
    """The published methods that exist for a metric, or for its paired difference."""
    if key.is_gap or not statistic.can_pair(key):
        return ()
    if (data := statistic.observations(key, statistic if paired else None)) is None:
        return (PERCENTILE,)
    return (*(FOR_AUROC if data.positive is not None else FOR_PAIRED_SHARES if paired else FOR_A_SHARE), PERCENTILE)


def objections(method: str, data: Observations | None, patients: int, interval: Interval | None) -> list[str]:
    """Why the method's interval may be too narrow here. `patients` are those of the metric's smallest group."""
    title, found = TITLES[method][0].upper() + TITLES[method][1:], []
    if data and data.repeats_patients and (other := _WITH_REPEATED_PATIENTS.get(method)):
        found.append(
            f"{title} takes cases as independent, but these {len(data.patients):,} come from "
            f"{counted(len(np.unique(data.patients)), 'patient')}; {other} allows for that."
        )
    if method in FOR_LARGE_SAMPLES and patients < FEWEST_FOR_LARGE_SAMPLES:
        found.append(
            f"{title} is a large-sample approximation that needs {FEWEST_FOR_LARGE_SAMPLES} patients in the smallest "
            f"group, such as a class's positives, and there {'is' if patients == 1 else 'are'} {patients}."
        )
    if interval and has_no_width(interval):
        found.append(f"{title} sees no variation in these cases, so its interval has no width.")
    return found


def errors_seen(statistic: Statistic, baseline: Statistic | None, key: MetricKey, *, higher: bool) -> float | None:
    """The cases, or patients' worth of misranking, that count against a metric. None where that has no meaning.

    A large-sample interval takes its width from these, so a sample that lacks them looks both good and precise.
    """
    data = statistic.observations(key, baseline)
    if data and data.positive is None:
        against = data.values != higher
        return len(np.unique(data.patients[against if data.baseline is None else against & (data.baseline == higher)]))
    if key.metric not in _OF_RANKS or not higher:
        return None
    with choosing(None, 1):
        interval, support = statistic.intervals([key]).get(key), statistic.support(key)
    return support.patients * (1 - interval.value) if interval and support else None


def has_no_width(interval: Interval) -> bool:
    """But for the rounding of the replicates, which are in single precision."""
    return interval.high - interval.low < 1e-6
