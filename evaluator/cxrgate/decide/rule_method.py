"""A rule's confidence interval: by the method that it names, with more replicates where their noise could decide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from cxrgate.decide.evidence import Evidence
from cxrgate.decide.judging import by_interval, in_words
from cxrgate.decide.policy import Allowances
from cxrgate.decide.subject import Subject
from cxrgate.errors import InputError
from cxrgate.stats.methods import FOR_LARGE_SAMPLES, REPLICATES, choosing
from cxrgate.stats.published import FEWEST_ERRORS, errors_seen, fitting_methods, has_no_width, objections
from cxrgate.stats.rare_classes import driven_sentence
from cxrgate.stats.statistic import Statistic

_MORE_REPLICATES = {10_000: math.inf, 40_000: 50_000}
"""Each with the most cases for which it is worth the time."""
# From 1,000 replicates an end has a standard error of about a twentieth of its distance from the value.
_NOISE = 4 / 20


def refuse_unfit(subject: Subject, statistic: Statistic | None) -> None:
    """A method that does not exist for the metric is a mistake in the policy, whatever the data."""
    if (method := subject.rule.method) is None:
        return
    paired = subject.rule.is_relative
    fitting = fitting_methods(statistic, subject.key, paired=paired) if statistic and not subject.reference else ()
    if method not in fitting:
        advice = f"use {' or '.join(fitting)}" if fitting else "it has no published one, so remove `method`"
        what = f"a difference in {subject.key.metric}" if paired else subject.key.metric
        raise InputError(f"{method} is not a method for {what}; {advice}.")


def by_rule_method(
    subjects: Sequence[Subject], gather: Callable[[Sequence[Subject]], list[Evidence]]
) -> list[Evidence]:
    """`gather` follows the method and the number of replicates that are chosen while it runs."""
    found = defaults = gather(subjects)
    if method := subjects[0].rule.method:
        with choosing(method):
            found = gather(subjects)
    found = settled(found, lambda near: gather([each.subject for each in near]))
    if not method:
        return found
    return [replace(each, cautious=default.interval) for each, default in zip(found, defaults, strict=True)]


def settled(found: Sequence[Evidence], again: Callable[[list[Evidence]], list[Evidence]]) -> list[Evidence]:
    """Those with an end near the criterion are drawn `again`, with more replicates."""
    found = list(found)
    for replicates, most_cases in _MORE_REPLICATES.items():
        places = [
            at
            for at, each in enumerate(found)
            if _is_near(each) and (each.replicates or 0) < replicates and (each.cases or 0) <= most_cases
        ]
        if places:
            with choosing(found[0].subject.rule.method, replicates):
                for at, each in zip(places, again([found[at] for at in places]), strict=True):
                    found[at] = replace(each, replicates=replicates)
    return found


def unsuitable(
    evidence: Evidence, statistic: Statistic | None, baseline: Statistic | None, allow: Allowances
) -> tuple[list[str], list[str]]:
    """Why the rule's method does not suit the data: as shortcomings or, where the policy allows it, as remarks."""
    if not (statistic and evidence.interval and (method := evidence.subject.rule.method)):
        return [], []
    # Two runs that are shown to be one model differ by exactly nothing.
    interval = None if evidence.cautious and has_no_width(evidence.cautious) else evidence.interval
    found = objections(method, statistic.observations(evidence.subject.key, baseline), evidence.patients or 0, interval)
    found = found or _too_few_errors(evidence, statistic, baseline)
    if allow.unsuitable_method:
        return [], found
    return [f"{sentence.removesuffix('.')} (allow: unsuitable_method)." for sentence in found], []


def method_remarks(evidence: Evidence) -> list[str]:
    subject, remarks = evidence.subject, []
    if evidence.interval is None:
        return []
    if cautious := evidence.cautious:
        outcome = by_interval(cautious, subject)
        differs = outcome != by_interval(evidence.interval, subject)
        would = {"pass": "pass", "fail": "fail", "inconclusive": "be inconclusive"}[outcome]
        remarks.append(f"The default method gives {in_words(cautious, subject)}{f', which would {would}' * differs}.")
    if (evidence.replicates or 0) > REPLICATES:
        still = ", and it still is" if _is_near(evidence) else ""
        drawn = f"{evidence.replicates:,} replicates were drawn"
        remarks.append(f"An end was within resampling noise of the bar, so {drawn}{still}.")
    if classes := subject.figure.get("driven_by"):
        remarks.append(driven_sentence("Its interval is", classes))
    return remarks


def _too_few_errors(evidence: Evidence, statistic: Statistic, baseline: Statistic | None) -> list[str]:
    subject, own, cautious = evidence.subject, evidence.interval, evidence.cautious
    if subject.rule.method not in FOR_LARGE_SAMPLES or not (own and cautious):
        return []
    if by_interval(own, subject) != "pass" or by_interval(cautious, subject) == "pass":
        return []
    errors = errors_seen(statistic, baseline, subject.key, higher=subject.from_below)
    if errors is None or errors >= FEWEST_ERRORS:
        return []
    return [
        f"Its interval rests on too few errors ({math.floor(errors * 10) / 10:g}, in patients), and a large-sample "
        f"approximation needs {FEWEST_ERRORS} before it can overrule the default method."
    ]


def _is_near(evidence: Evidence) -> bool:
    """Whether other draws of as many replicates might give another result."""
    if not (evidence.replicates and (interval := evidence.interval)):
        return False
    value, low, high = interval
    share = _NOISE * (REPLICATES / evidence.replicates) ** 0.5
    down, up = (share * abs(end - value) if math.isfinite(end) else 0.0 for end in (low, high))
    wider, narrower = (interval._replace(low=low - way * down, high=high + way * up) for way in (1, -1))
    return by_interval(wider, evidence.subject) != by_interval(narrower, evidence.subject)
