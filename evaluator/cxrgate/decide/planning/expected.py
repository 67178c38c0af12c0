"""A pilot made up from a rule's expected value: a large sample, without noise, of a model that has that value."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cxrgate.decide.evidence import Evidence
from cxrgate.decide.planning.pilot import Pilot
from cxrgate.decide.policy import Rule
from cxrgate.decide.stated_metrics import stated_part
from cxrgate.decide.subject import Subject
from cxrgate.errors import InputError
from cxrgate.stats import on_demand
from cxrgate.stats.cases import CaseValues, ClassColumn, MetricKey
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.classification import MEANS, ClassScores
from cxrgate.stats.drawn_studies import SimulatedCases
from cxrgate.stats.estimate import Interval
from cxrgate.stats.mean_statistic import MeanStatistic
from cxrgate.stats.methods import choosing
from cxrgate.stats.resampling import Floats
from cxrgate.stats.statistic import Statistic
from cxrgate.task.registry import installed_tasks

_OF_A_CURVE = (
    *("auroc", "ap", "partial_auroc"),
    *("sensitivity_at_specificity", "specificity_at_sensitivity", "normals_cleared"),
)
_OF_A_THRESHOLD = (
    *("sensitivity", "specificity", "ppv", "npv", "f1", "net_benefit"),
    *("lr_positive", "lr_negative", "deployment_ppv", "deployment_npv"),
)
_RARER_CASES, _FEWEST_RARER_CASES, _MOST_CASES = 400, 20, 20_000
_WIDEST_SEPARATION = 8.0
_HALVINGS = 16
_TOLERANCE = 0.05


class Supposed(NamedTuple):
    pilot: Pilot
    assumptions: list[str]
    positives: int = 0
    negatives: int = 0


def needs_pilot(rule: Rule) -> str | None:
    """Why an expected value cannot tell a rule's precision, if it cannot."""
    if rule.is_relative:
        return "it depends on how alike the two models' errors are"
    if not (_is_of_a_class(rule) or _is_a_share(rule)) or rule.probe:
        return f"the value of {rule.metric} does not tell how much it varies"
    return None


def supposed(rule: Rule, value: float, prevalence: float | None, known: Mapping[str, float]) -> Supposed:
    """`known` has any sensitivity and specificity that other rules expect at this rule's operating point."""
    if not _is_of_a_class(rule):
        if not 0 <= value <= 1:
            raise InputError(f"{rule.metric} runs from 0 to 1; write 85% as 0.85.")
        key, flags = MetricKey(rule.metric), (np.arange(1000) < 1000 * value).astype(np.float64)
        values = {key: CaseValues(flags >= 0, flags, np.ones(1000), is_share=True, better="higher")}
        statistic = MeanStatistic("expected", SimulatedCases(np.arange(1000)), values, dict)
        return Supposed(_pilot(rule, key, statistic, value), ["The cases are those that the metric is a share of."])
    if prevalence is None:
        raise InputError(f"the cases for {rule.metric} depend on the share that is positive; give --prevalence.")
    metric, rarer = MEANS.get(rule.metric, rule.metric), min(prevalence, 1 - prevalence)
    fewer = int(np.clip(_MOST_CASES * rarer, _FEWEST_RARER_CASES, _RARER_CASES))
    positives, negatives = (round(fewer * share / rarer) for share in (prevalence, 1 - prevalence))
    part = stated_part(metric, vars(rule)) if metric in on_demand.METRICS else {}
    key = MetricKey(metric, "finding", **part)
    assumptions = ["It is planned as for one class, the rarest; a mean needs fewer."] if rule.metric in MEANS else []
    if metric in _OF_A_CURVE:
        scores = _binormal(positives, negatives)
        assumptions.append("Scores are taken as binormal, with equal variance.")
    else:
        fixed = {} if metric in ("sensitivity", "specificity") else dict(list(known.items())[:1])
        scores = _called(positives, negatives, fixed)
        assumptions += [f"The {name} is taken as {each:g}." for name, each in fixed.items()]
        if not fixed and metric not in ("sensitivity", "specificity"):
            assumptions.append("Sensitivity and specificity are taken as equal, since no rule expects either.")
    positive, cases = np.arange(positives + negatives) < positives, SimulatedCases(np.arange(positives + negatives))
    kind = on_demand.OnDemandStatistic if metric in on_demand.METRICS else ClassStatistic

    def model(skill: float) -> Statistic:
        own = ClassScores(positive, scores(skill), 0.5, rule.prevalence or prevalence)
        return kind("expected", cases, [ClassColumn("finding", {}, np.ones_like(positive), own)])

    return Supposed(_pilot(rule, key, _fitted(model, key, value), value), assumptions, positives, negatives)


def _is_of_a_class(rule: Rule) -> bool:
    return MEANS.get(rule.metric, rule.metric) in (*_OF_A_CURVE, *_OF_A_THRESHOLD)


def _is_a_share(rule: Rule) -> bool:
    return any(task.metric(rule.metric).percent for task in installed_tasks().usable.values())


def _binormal(positives: int, negatives: int) -> Callable[[float], Floats]:
    from scipy.special import expit, ndtri

    ill, well = (ndtri((np.arange(count) + 0.5) / count) for count in (positives, negatives))
    return lambda skill: expit(np.concatenate([ill + _WIDEST_SEPARATION * (2 * skill - 1), well]))


def _called(positives: int, negatives: int, fixed: Mapping[str, float]) -> Callable[[float], Floats]:
    def scores(skill: float) -> Floats:
        found = np.arange(positives) + 0.5 < positives * fixed.get("sensitivity", skill)
        cleared = np.arange(negatives) + 0.5 < negatives * fixed.get("specificity", skill)
        return np.concatenate([found, ~cleared]).astype(np.float64)

    return scores


def _fitted(model: Callable[[float], Statistic], key: MetricKey, value: float) -> Statistic:
    """The model, of a skill from 0 to 1, that comes nearest the value."""
    low, high, misses = 0.0, 1.0, {}
    for _ in range(_HALVINGS):
        skill = (low + high) / 2
        with choosing(None, 1):
            found = model(skill).intervals([key]).get(key)
        if found:
            misses[skill] = abs(found.value - value)
        too_good = (found.value > value) != (key.metric == "lr_negative") if found else skill > 0.5
        low, high = (low, skill) if too_good else (skill, high)
    nearest = min(misses, key=misses.__getitem__, default=None)
    is_bounded = not key.metric.startswith("lr_")
    if nearest is None or misses[nearest] > _TOLERANCE * max(abs(value), 1) or (is_bounded and abs(value) > 1):
        raise InputError(f"no model has a {key.metric} of {value:g} at this prevalence; write 85% as 0.85.")
    return model(nearest)


def _pilot(rule: Rule, key: MetricKey, statistic: Statistic, value: float) -> Pilot:
    with choosing(rule.method):
        interval, support = statistic.intervals([key]).get(key), statistic.support(key)
    assert interval
    assert support
    offset = value - interval.value
    interval = Interval(value, interval.low + offset, interval.high + offset)
    figure = {"metric": key.metric, "class": key.class_name, "part_by": key.part_by, "part": key.part}
    method = rule.method or statistic.default_method(key)
    evidence = Evidence(Subject(rule, figure), interval, support.n, support.cases, 1.0, support.patients, method=method)
    return Pilot(evidence, interval, statistic, offset=offset)
