"""Gathers what a rule is judged on: a metric or its difference from the baseline's, and what that rests on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cxrgate.decide.declines import Declines, declines_of
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.decide.subject import Subject
from cxrgate.phrasing import counted
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.differences import Pairing
from cxrgate.stats.estimate import Interval, unpaired_difference
from cxrgate.stats.methods import BOOTSTRAP, MOVER, MULTIREADER, PERCENTILE, Choice, chosen
from cxrgate.stats.statistic import Statistic, Support


class Tally(NamedTuple):
    """What became of a group of cases that a rule rests on, such as a class's positives."""

    name: str
    held: int
    scored: int
    unpredicted: int


@dataclass(frozen=True)
class Evidence:
    subject: Subject
    interval: Interval | None
    """None when the metric is undefined. An end that is not known is infinite."""
    n: int | None
    cases: int | None
    """All that were scored, of which a sensitivity's n is only the positives."""
    coverage: float | None
    patients: int | None
    rests_on: str | None = None
    missing_classes: tuple[str, ...] = ()
    tallies: tuple[Tally, ...] = ()
    baseline_tallies: tuple[Tally, ...] = ()
    thresholds: dict[str, float] | None = None
    paired: bool = False
    earlier: Interval | None = None
    """The baseline's metric, where the difference is not paired."""
    counted_as_worst: bool = False
    method: str | None = None
    replicates: int | None = None
    """None unless the interval comes from resampling that can be repeated."""
    cautious: Interval | None = None
    """By the default method, where the rule names another."""
    declines: Declines = Declines()  # noqa: RUF009
    baseline_declines: Declines = Declines()  # noqa: RUF009


def gather(subjects: Sequence[Subject], figures: RunMetrics) -> list[Evidence]:
    """For subjects of one rule on the same positives, whose resamples are then drawn once."""
    stored = [_as_stored(subject) for subject in subjects]
    statistic = subjects[0].statistic(figures.held)
    if statistic is None:
        return stored
    cases, listed = statistic.cases, subjects[0].statistic(figures.listed)
    assert listed is not None
    # A run of store format 1 may have stored an interval by a method that has since been corrected.
    as_stored = subjects[0].rule.threshold is None and not subjects[0].among and figures.keeps_left_out
    as_stored = as_stored and not (subjects[0].declined_as and figures.held.declined.any())
    as_stored = as_stored and chosen() == Choice() and not subjects[0].rule.against_readers
    fresh = [each for each in subjects if not as_stored or each.figure["high"] is None]
    if (first := subjects[0]).rule.is_relative and first.key == first.base and statistic.can_pair(first.key):
        fresh = []  # the paired difference takes the place of its own interval
    intervals = statistic.intervals([source for subject in fresh for source in subject.sources(cases)])
    found = []
    for subject, evidence in zip(subjects, stored, strict=True):
        if any(subject is each for each in fresh):
            evidence = replace(evidence, interval=subject.combined(intervals, cases))
        evidence = _by(chosen().method or statistic.default_method(subject.base), evidence)
        evidence = replace(_supported(evidence, statistic), declines=declines_of(subject, figures.held))
        found.append(
            replace(evidence, tallies=_tallies(subject, listed), thresholds=statistic.classes_of(subject.base))
        )
    return found


def against_baseline(own: Sequence[Evidence], pairing: Pairing, baseline: RunMetrics) -> list[Evidence]:
    """Paired where the cases' own values allow it; otherwise from the two intervals, which is more cautious."""
    first, keys = own[0].subject, [each.subject.key for each in own]
    if not pairing.can_pair(first.key):
        subjects = [replace(first, figure=figure) for figure in baseline.named(keys)]
        earlier = {each.subject.key: each for each in (gather(subjects, baseline) if subjects else ())}
        return [_unpaired(earlier.get(each.subject.key), each) for each in own]
    before, after, listed = (first.statistic(s) for s in (pairing.baseline, pairing.candidate, baseline.listed))
    assert after is not None
    shared, found = after.shared_with(before), []
    changes = {change.key: change for change in after.differences(before, keys)}
    for each in own:
        change = changes[each.subject.key]
        both = tuple(tally._replace(name=f"{tally.name} in both runs") for tally in _tallies(each.subject, shared))
        found.append(
            replace(
                _by(chosen().method or BOOTSTRAP, _supported(each, shared)),
                interval=change.interval,
                paired=True,
                patients=change.patients,
                coverage=_least(each.coverage, change.coverage),
                missing_classes=change.missing_classes,
                tallies=each.tallies + both,
                baseline_tallies=_tallies(each.subject, listed) if listed else (),
                baseline_declines=declines_of(each.subject, baseline.held),
            )
        )
    return found


def _unpaired(earlier: Evidence | None, later: Evidence) -> Evidence:
    if earlier is None or earlier.interval is None or later.interval is None:
        return replace(later, interval=None)
    return replace(
        later,
        interval=unpaired_difference(earlier.interval, later.interval),
        earlier=earlier.interval,
        method=MOVER,
        coverage=_least(earlier.coverage, later.coverage),
        patients=min((count for count in (earlier.patients, later.patients) if count is not None), default=None),
        missing_classes=tuple(sorted({*earlier.missing_classes, *later.missing_classes})),
        baseline_tallies=earlier.tallies,
        baseline_declines=earlier.declines,
    )


def _by(method: str, evidence: Evidence) -> Evidence:
    """`method` is that of its sources, which a gap or a drop combines."""
    combined = evidence.subject.key != evidence.subject.base
    replicates = chosen().replicates if method in (BOOTSTRAP, PERCENTILE, MULTIREADER) else None
    return replace(evidence, method=MOVER if combined else method, replicates=replicates)


def _supported(evidence: Evidence, statistic: Statistic) -> Evidence:
    """A subgroup whose metric is undefined has 0 patients, so that a gap cannot pass by leaving it out."""
    subject = evidence.subject
    supports = [support for source in subject.sources(statistic.cases) if (support := statistic.support(source))]
    if not supports:
        return replace(evidence, patients=0)
    n, smallest = sum(each.n for each in supports), min(supports, key=lambda each: each.patients)
    return replace(
        evidence,
        n=n,
        cases=sum(each.cases for each in supports),
        patients=smallest.patients,
        rests_on=_described(smallest, several=len(supports) > 1),
        missing_classes=tuple(sorted({name for each in supports for name in each.missing_classes})),
    )


def _described(support: Support, *, several: bool) -> str:
    return f"{support.description} (smallest subgroup)" if several else support.description


def _tallies(subject: Subject, statistic: Statistic) -> tuple[Tally, ...]:
    cases, sources = statistic.cases, subject.sources(statistic.cases)
    held, unpredicted, found = ~cases.left_out(), cases.left_out("unpredicted"), []
    for source in sources:
        rows = cases.rows(source.cases)
        for name, members, scored in statistic.strata(source):
            counts = (int((members & kind)[rows].sum()) for kind in (held, scored, unpredicted))
            found.append(Tally(_placed(name, source) if len(sources) > 1 else name, *counts))
    return tuple(found)


def _placed(name: str, key: MetricKey) -> str:
    return f"{name} with {key.subgroup_by} {key.subgroup}"


def _as_stored(subject: Subject) -> Evidence:
    value, low, high, n = (subject.figure[name] for name in ("value", "low", "high", "n"))
    interval = None
    if value is not None and math.isfinite(value):
        interval = Interval(value, -math.inf if low is None else low, math.inf if high is None else high)
    rests_on = None if n is None else counted(n, "call" if subject.key.metric.startswith("latency") else "case")
    coverage, patients, method = (subject.figure[name] for name in ("coverage", "patients", "method"))
    return Evidence(subject, interval, n, n, coverage, patients, rests_on, method=method)


def _least(*shares: float | None) -> float | None:
    return min((share for share in shares if share is not None), default=None)
