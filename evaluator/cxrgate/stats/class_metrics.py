"""Classification metrics by their keys: those of a class, means over classes, and gaps between subgroups."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cxrgate.stats.cases import UNKNOWN, Cases, ClassColumn, MetricKey, Subgroup
from cxrgate.stats.classification import MEANS, PROPORTIONS, ClassScores, bootstrap, denominators, threshold_intervals
from cxrgate.stats.estimate import Estimate, Interval, gap, mean_of
from cxrgate.stats.formulas import Observations
from cxrgate.stats.methods import PERCENTILE, chosen
from cxrgate.stats.resampling import Indices
from cxrgate_common.labels import label_key

BOOTSTRAPPED = ("ap", "auroc", "f1", "ece", "brier")
CLASS_METRICS = (*BOOTSTRAPPED, *PROPORTIONS, "lr_positive", "lr_negative", "deployment_ppv", "deployment_npv")
_WITH_GAPS = ("ap", "auroc", "f1", "ece", "sensitivity", "specificity", *MEANS)
_PARTS = (("band", "head"), ("band", "medium"), ("band", "tail"), ("seen", "seen"), ("seen", "unseen"))


def is_class_metric(key: MetricKey) -> bool:
    metric = key.metric.removesuffix("_gap")
    return metric in (MEANS if key.class_name is None else CLASS_METRICS)


def keys_of(
    classes: Sequence[ClassColumn], subgroup: Subgroup, metrics: Sequence[str] = CLASS_METRICS
) -> list[MetricKey]:
    """The means, then these metrics of each class."""
    parts = [(None, None), *(part for part in _PARTS if any(part in column.parts.items() for column in classes))]
    means = [MetricKey(metric, None, *part, *subgroup) for metric in MEANS for part in parts]
    return means + [MetricKey(metric, column.name, None, None, *subgroup) for metric in metrics for column in classes]


def all_keys(cases: Cases, classes: Sequence[ClassColumn]) -> Iterator[MetricKey]:
    for subgroup in cases.subgroups:
        yield from keys_of(classes, subgroup)
    for subgroup_by in dict.fromkeys(by for by, _ in cases.subgroups if by):
        for key in keys_of(classes, (subgroup_by, None)):
            if key.metric in _WITH_GAPS and key.part is None:
                yield key._replace(metric=f"{key.metric}_gap")


def members(key: MetricKey, classes: Sequence[ClassColumn]) -> list[ClassColumn]:
    """The classes that a metric is asked to cover."""
    if key.class_name is not None:
        return [column for column in classes if label_key(column.name) == label_key(key.class_name)]
    # A class with no labels may belong to any band, so each band's mean lacks it.
    unknown = key.part if key.part_by == "band" else None
    return [column for column in classes if key.part_by is None or column.parts.get(key.part_by, unknown) == key.part]


def sources(key: MetricKey, cases: Cases) -> list[MetricKey]:
    """The subgroups' metrics that a gap lies between; for any other metric, itself."""
    if not key.metric.endswith("_gap"):
        return [key]
    values = [value for by, value in cases.subgroups if by == key.subgroup_by and value != UNKNOWN]
    return [key._replace(metric=key.metric.removesuffix("_gap"), subgroup=value) for value in values]


def by_subgroup(keys: Iterable[MetricKey]) -> dict[Subgroup, list[MetricKey]]:
    grouped = defaultdict(list)
    for key in dict.fromkeys(keys):
        grouped[key.cases].append(key)
    return grouped


def support(column: ClassColumn, patients: Indices, metric: str) -> int | None:
    """The fewer of a class's positive and negative patients, or None where the metric is undefined for want of any.

    PPV and NPV also rest on the patients who were called so, who may be fewer still.
    """
    scores = column.scores
    positive, negative = (
        int(np.count_nonzero(np.bincount(patients[scores.counted & kind])))
        for kind in (scores.positive, ~scores.positive)
    )
    needed = {"ap": positive, "f1": positive, "sensitivity": positive, "specificity": negative}
    needed |= dict.fromkeys(("ece", "brier", "ppv", "npv"), positive + negative)
    if not needed.get(MEANS.get(metric, metric), min(positive, negative)):
        return None
    among = [denominators(scores)[metric]] if metric in ("ppv", "npv") else []
    return min(positive, negative, *(len(np.unique(patients[cases])) for cases in among))


def class_observations(
    metric: str, scores: ClassScores, patients: Indices, baseline: ClassScores | None = None
) -> Observations | None:
    """`baseline` counts the same cases. Two runs' PPVs are shares of different cases, which no formula here pairs."""
    if metric == "auroc":
        kept = scores.counted
        earlier = baseline.scores[kept] if baseline else None
        return Observations(scores.scores[kept], patients[kept], scores.positive[kept], earlier)
    if metric not in PROPORTIONS or (baseline and metric in ("ppv", "npv")):
        return None
    kept = denominators(scores)[metric]
    right = [(each.called == each.positive)[kept].astype(np.float64) for each in (scores, baseline) if each]
    return Observations(right[0], patients[kept], baseline=right[1] if baseline else None)


def class_intervals(
    cases: Cases, classes: Sequence[ClassColumn], keys: Iterable[MetricKey]
) -> dict[MetricKey, Interval]:
    """Those of the metrics that are defined. Each subgroup is resampled on its own."""
    wanted = {key: sources(key, cases) for key in keys}
    found: dict[MetricKey, Interval] = {}
    used: dict[MetricKey, tuple[str, ...]] = {}
    for subgroup, its_keys in by_subgroup(source for each in wanted.values() for source in each).items():
        for key, interval, names in _in_subgroup(cases, classes, subgroup, its_keys):
            found[key], used[key] = interval, names
    for key, its_sources in wanted.items():
        defined = [source for source in its_sources if source in found]
        if len(defined) > 1 and len({used[source] for source in defined}) == 1:
            found[key] = gap([found[source] for source in defined])
    return {key: found[key] for key in wanted if key in found}


def _in_subgroup(
    cases: Cases, classes: Sequence[ClassColumn], subgroup: Subgroup, keys: Sequence[MetricKey]
) -> Iterator[tuple[MetricKey, Interval, tuple[str, ...]]]:
    rows = cases.rows(subgroup)
    patients = cases.patients[rows]
    metrics = (*BOOTSTRAPPED, *PROPORTIONS) if chosen().method == PERCENTILE else BOOTSTRAPPED
    resampled = {key: members(key, classes) for key in keys if MEANS.get(key.metric, key.metric) in metrics}
    needed = {column.name: column for columns in resampled.values() for column in columns}
    results = bootstrap((column.take(rows).scores for column in needed.values()), patients)
    estimates = dict(zip(needed, results, strict=True))
    for key, columns in resampled.items():
        metric = MEANS.get(key.metric, key.metric)
        defined: dict[str, Estimate] = {
            c.name: estimates[c.name][metric] for c in columns if metric in estimates[c.name]
        }
        if defined:
            estimate = defined[key.class_name] if key.class_name is not None else mean_of(list(defined.values()))
            yield key, estimate.interval(), tuple(defined)
    for column in classes:
        if others := [key for key in keys if key.class_name == column.name and key not in resampled]:
            intervals = threshold_intervals(column.take(rows).scores, patients)
            yield from ((key, intervals[key.metric], ()) for key in others if key.metric in intervals)
