"""Holds one metric to one rule's acceptance criterion, and says why in words."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cxrgate.decide.evidence import Evidence
from cxrgate.decide.selection import dimensions
from cxrgate.decide.subject import Subject
from cxrgate.decide.verdict import RuleOutcome, RuleResult
from cxrgate.stats.calibration_line import IDEAL
from cxrgate.stats.estimate import Interval
from cxrgate.stats.methods import TITLES


class Advice(NamedTuple):
    more_cases: int | None
    """None where they are not within reach."""
    sentence: str


def judge(
    number: int,
    evidence: Evidence,
    advice: Advice | None,
    shortcomings: Sequence[str],
    remarks: Sequence[str],
    settings: Mapping[str, str | None],
) -> RuleResult:
    """Any shortcoming makes the result inconclusive, whatever the interval. `settings` define the metric."""
    subject = evidence.subject
    result: RuleOutcome = "inconclusive"
    if (interval := evidence.interval) is None:
        sentences = [f"{_opening(evidence)} undefined.", *remarks, *shortcomings]
    else:
        result = by_interval(interval, subject)
        sentences = [_finding(evidence, interval, result), *remarks, *shortcomings]
        result = "inconclusive" if shortcomings else result
        sentences += [advice.sentence] if advice else []
    value, low, high = (end if end is not None and math.isfinite(end) else None for end in interval or (None,) * 3)
    return RuleResult(
        rule=number,
        metric=subject.key.metric,
        class_name=subject.key.class_name,
        group_by=subject.key.group_by,
        group_value=subject.key.group_value,
        description=description(evidence, settings),
        bar=subject.rule.bar[0],
        bar_value=subject.rule.bar[1],
        from_below=subject.from_below,
        result=result,
        reason=" ".join(sentences),
        n=evidence.n,
        coverage=evidence.coverage,
        value=value,
        low=low,
        high=high,
        more_cases=advice.more_cases if advice else None,
        rests_on=evidence.rests_on,
        fewest_patients=evidence.patients,
        method=evidence.method if interval else None,
        replicates=evidence.replicates if interval else None,
    )


def by_interval(interval: Interval, subject: Subject) -> RuleOutcome:
    limit = subject.limit
    meets = [end >= limit if subject.from_below else end <= limit for end in (interval.low, interval.high)]
    return "pass" if all(meets) else "inconclusive" if any(meets) else "fail"


def in_words(interval: Interval, subject: Subject) -> str:
    value, low, high = (_number(end, subject.limit) for end in interval)
    return f"{value} ({low} to {high})"


def _opening(evidence: Evidence) -> str:
    figure = "the figure"
    if evidence.subject.rule.is_relative:
        figure = f"the {'paired' if evidence.paired else 'unpaired'} difference from the baseline"
        if (ideal := IDEAL.get(evidence.subject.key.metric)) is not None:
            figure += f", in distance from {ideal:g},"
    elif evidence.subject.rule.against_readers:
        figure = "the model's difference from the readers' mean"
    conditions = ["with each missing result as the worst possible"] if evidence.counted_as_worst else []
    if among := evidence.subject.among:
        conditions.insert(0, f"on the images whose truth holds {among.structure or 'the structure'}")
    opening = ", ".join([*conditions, f"{figure} is"])
    return opening[0].upper() + opening[1:]


def _finding(evidence: Evidence, interval: Interval, result: RuleOutcome) -> str:
    limit, opening = evidence.subject.limit, _opening(evidence)
    value, low, high = (_number(end, limit) for end in interval)
    if math.isinf(interval.low) and math.isinf(interval.high):
        return f"{opening} {value}, with no interval."
    if interval.low == interval.high and not evidence.subject.rule.method:
        return f"{opening} exactly {value}, which {'meets' if result == 'pass' else 'misses'} the bar of {limit:g}."
    share = {"pass": "all", "fail": "none", "inconclusive": "only part"}[result]
    by = f" The interval is by {TITLES.get(method, method)}." if (method := evidence.method) else ""
    return f"{opening} {value}, and {share} of its 95% interval, {low} to {high}, meets the bar of {limit:g}.{by}"


def _number(value: float, limit: float) -> str:
    """With enough digits to show which side of the bar it is on."""
    if math.isinf(value):
        return "unbounded"
    digits = next((d for d in range(3, 9) if round(value, d) != round(limit, d)), 3)
    return f"{value:.{digits}f}"


def description(evidence: Evidence, settings: Mapping[str, str | None]) -> str:
    subject, rule = evidence.subject, evidence.subject.rule
    named = dimensions(subject.figure)
    details = [value if name in ("class", "seen") else f"{name} {value}" for name, value in named.items()]
    details += [f"from {subject.reference}"] if subject.reference else []
    details += [f"{name.replace('_', ' ')} {value}" for name, value in settings.items()]
    if subject.among:
        details.append(f"where {subject.among.structure or 'the structure'} is present")
    if rule.threshold is not None:
        thresholds = set((evidence.thresholds or {}).values())
        details.append(f"threshold {thresholds.pop():g}" if len(thresholds) == 1 else "stored thresholds")
    elif rule.against_readers:
        details.append(f"at each reader's {'specificity' if rule.metric == 'sensitivity' else 'sensitivity'}")
    if rule.prevalence is not None and "prevalence" not in named:
        details.append(f"prevalence {rule.prevalence:g}")
    metric = f"{subject.key.metric} ({', '.join(details)})" if details else subject.key.metric
    return f"{metric} {rule.bar[0].replace('_', ' ')} {rule.bar[1]:g}"
