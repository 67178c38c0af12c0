"""Holds one figure to one rule's bar."""

import math
from collections.abc import Sequence

from cxrgate.decide.evidence import Evidence
from cxrgate.decide.policy import Allowances, Rule
from cxrgate.decide.verdict import Result, RuleResult
from cxrgate.stats.estimate import Interval


def judge(number: int, rule: Rule, evidence: Evidence, allow: Allowances, doubts: Sequence[str]) -> RuleResult:
    """`doubts` are those about the run as a whole. Any doubt makes the result inconclusive, whatever the interval."""
    bar, bar_value = rule.bar
    from_below, limit = bar == "at_least", bar_value
    if bar == "no_worse_than_baseline_by":
        from_below = evidence.better == "higher"
        limit = 0.0 - bar_value if from_below else bar_value
    result: Result = "inconclusive"
    more_cases = None
    if (interval := evidence.interval) is None:
        sentences = ["The figure is undefined on these cases.", *doubts]
    else:
        result = _by_interval(interval, limit, from_below)
        sentences = [_finding(rule, evidence, interval, result, limit)]
        more_cases = _more_cases(evidence, interval, limit, allow)
        if all_doubts := [*doubts, *_doubts(evidence, allow)]:
            result = "inconclusive"
            sentences += all_doubts
        if more_cases:
            sentences.append(f"About {more_cases:,} more cases like these would be needed to settle it.")
    value, low, high = (end if end is not None and math.isfinite(end) else None for end in interval or (None,) * 3)
    return RuleResult(
        rule=number,
        metric=evidence.key.metric,
        class_name=evidence.key.class_name,
        group_by=evidence.key.group_by,
        group_value=evidence.key.group_value,
        description=_description(rule, evidence),
        bar=bar,
        bar_value=bar_value,
        from_below=from_below,
        result=result,
        reason=" ".join(sentences),
        n=evidence.n,
        coverage=evidence.coverage,
        value=value,
        low=low,
        high=high,
        more_cases=more_cases,
    )


def coverage_doubt(subject: str, coverage: float | None, allow: Allowances) -> list[str]:
    if coverage is None or coverage >= allow.coverage_at_least:
        return []
    shown = math.floor(coverage * 10_000) / 10_000  # never rounded up to 100%
    return [f"{subject} {shown:.2%}, and the policy needs {allow.coverage_at_least:.2%} (allow: coverage_at_least)."]


def _by_interval(interval: Interval, limit: float, from_below: bool) -> Result:
    meets = [end >= limit if from_below else end <= limit for end in (interval.low, interval.high)]
    return "pass" if all(meets) else "inconclusive" if any(meets) else "fail"


def _doubts(evidence: Evidence, allow: Allowances) -> list[str]:
    doubts = [] if evidence.key.metric == "coverage" else coverage_doubt("Its coverage is", evidence.coverage, allow)
    if evidence.missing_classes and not allow.missing_classes:
        doubts.append(f"The mean lacks {', '.join(evidence.missing_classes)} (allow: missing_classes).")
    if evidence.patients is not None and evidence.patients < allow.patients_at_least:
        doubts.append(
            f"Its smallest group, such as a class's positives, has {evidence.patients} "
            f"patient{'s' * (evidence.patients != 1)}, "
            f"and the policy needs {allow.patients_at_least} (allow: patients_at_least)."
        )
    return doubts


def _more_cases(evidence: Evidence, interval: Interval, limit: float, allow: Allowances) -> int | None:
    """An interval's arms shrink with the square root of the number of cases."""
    growth = allow.patients_at_least / evidence.patients if evidence.patients else 1.0
    if interval.low < interval.high and interval.low <= limit <= interval.high:
        arm = interval.value - interval.low if interval.value > limit else interval.high - interval.value
        if math.isclose(interval.value, limit, abs_tol=1e-9) or math.isinf(arm):
            return None
        growth = max(growth, (arm / (interval.value - limit)) ** 2)
    if not evidence.n or growth <= 1:
        return None
    cases = math.ceil(evidence.n * (growth - 1))
    step: int = 10 ** max(len(str(cases)) - 2, 0)
    return math.ceil(cases / step) * step


def _finding(rule: Rule, evidence: Evidence, interval: Interval, result: Result, limit: float) -> str:
    value, low, high = (_number(end, limit) for end in interval)
    subject = "The figure is"
    if rule.no_worse_than_baseline_by is not None:
        subject = f"The {'paired' if evidence.paired else 'unpaired'} difference from the baseline is"
    if math.isinf(interval.low) and math.isinf(interval.high):
        return f"{subject} {value}, with no interval."
    if interval.low == interval.high:
        return f"{subject} exactly {value}, which {'meets' if result == 'pass' else 'misses'} the bar of {limit:g}."
    share = {"pass": "all", "fail": "none", "inconclusive": "only part"}[result]
    return f"{subject} {value}, and {share} of its 95% interval, {low} to {high}, meets the bar of {limit:g}."


def _number(value: float, limit: float) -> str:
    """With enough digits to show which side of the bar it is on."""
    if math.isinf(value):
        return "unbounded"
    digits = next((d for d in range(3, 9) if round(value, d) != round(limit, d)), 3)
    return f"{value:.{digits}f}"


def _description(rule: Rule, evidence: Evidence) -> str:
    details = [value if name in ("class", "seen") else f"{name} {value}" for name, value in evidence.dimensions.items()]
    if rule.threshold is not None:
        details.append("stored thresholds" if evidence.threshold is None else f"threshold {evidence.threshold:g}")
    if rule.prevalence is not None:
        details.append(f"prevalence {rule.prevalence:g}")
    subject = f"{evidence.key.metric} ({', '.join(details)})" if details else evidence.key.metric
    return f"{subject} {rule.bar[0].replace('_', ' ')} {rule.bar[1]:g}"
