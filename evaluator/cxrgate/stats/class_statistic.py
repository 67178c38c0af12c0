"""The metrics of scores against labels: of a class, and means over classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cxrgate.errors import InputError
from cxrgate.phrasing import counted
from cxrgate.stats.cases import Cases, ClassColumn, MetricKey, Subgroup
from cxrgate.stats.class_metrics import (
    BOOTSTRAPPED,
    all_keys,
    by_subgroup,
    class_intervals,
    class_observations,
    is_class_metric,
    keys_of,
    members,
    support,
)
from cxrgate.stats.classification import MEANS, PROPORTIONS, ClassScores, bootstrap, denominators
from cxrgate.stats.estimate import Interval, difference, mean_of
from cxrgate.stats.formulas import Observations
from cxrgate.stats.methods import BOOTSTRAP, EFFECTIVE_WILSON, MOVER, chosen
from cxrgate.stats.paired import FEWEST_EQUAL_RESULTS, Difference, are_continuous, are_equal, share
from cxrgate.stats.resampling import Floats, Indices, Mask
from cxrgate.stats.statistic import DeclinedAs, Scenario, Statistic, Stratum, Support
from cxrgate_common.labels import label_key

_PAIRED = (*BOOTSTRAPPED, *PROPORTIONS)
_DENOMINATORS = {"sensitivity": "positive", "specificity": "negative", "ppv": "positive call", "npv": "negative call"}


@dataclass(frozen=True)
class ClassStatistic(Statistic):
    run: str
    cases: Cases
    classes: list[ClassColumn]

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        classes = cases.classes(run)
        return cls(run, cases, classes) if classes else None

    def covers(self, key: MetricKey) -> bool:
        return is_class_metric(key)

    def can_pair(self, key: MetricKey) -> bool:
        return _metric(key) in _PAIRED

    def at(self, threshold: float | None, prevalence: float | None = None) -> Self:
        return replace(self, classes=[column.at(threshold, prevalence) for column in self.classes])

    def with_operating_points(self, classes: Mapping[str, tuple[float, float | None]]) -> Self:
        return replace(self, classes=[column.at(*classes[column.name]) for column in self.classes])

    def counting_declines(self, declined: Mask, declined_as: DeclinedAs) -> Self:
        # A declined image that counts as negative does not take back a finding on the study's other images.
        others = self.cases.other_scores(self.run) if declined_as == "negative" else {}
        classes = []
        for column in self.classes:
            own, other = column.scores, others.get(column.name, np.nan)
            lacking = declined & column.labelled & ~own.counted
            calls = ~own.positive if declined_as == "wrong" else declined_as == "positive"
            scores = np.where(lacking, np.fmax(calls, other), own.scores)
            classes.append(replace(column, scores=replace(own, scores=scores, assigned=lacking & np.isnan(other))))
        return replace(self, classes=classes)

    def classes_of(self, key: MetricKey) -> dict[str, float]:
        return {column.name: column.scores.threshold for column in members(key, self.classes)}

    def class_parts(self) -> dict[str, dict[str, str]]:
        return {column.name: column.parts for column in self.classes}

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        for column in (c for key in keys if key.metric.startswith("deployment_") for c in members(key, self.classes)):
            if column.labelled.any() and not column.scores.deployment_prevalence:
                raise InputError(f"{column.name} has no deployment prevalence. Add `prevalence:` to the rule.")
        if formula := chosen().formula:
            return self.intervals_by_formula(formula, keys)
        return class_intervals(self.cases, self.classes, keys)

    def default_method(self, key: MetricKey) -> str:
        if key.is_gap or key.metric.startswith(("lr_", "deployment_")):
            return MOVER
        return EFFECTIVE_WILSON if key.metric in PROPORTIONS else BOOTSTRAP

    def observations(self, key: MetricKey, baseline: Self | None = None) -> Observations | None:
        pairs = self._pairs(baseline) if baseline else [(column, column) for column in self.classes]
        if key.class_name is None or not (own := [pair for pair in pairs if members(key, [pair[1]])]):
            return None
        rows = self.cases.rows(key.cases)
        before, after = (column.take(rows).scores for column in own[0])
        return class_observations(key.metric, after, self.cases.patients[rows], before if baseline else None)

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        for column in self.classes:
            yield f"label {label_key(column.name)}", np.where(column.labelled, column.scores.positive, np.nan)
            yield f"score {label_key(column.name)}", column.scores.scores

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        for key, interval in class_intervals(self.cases, self.classes, all_keys(self.cases, self.classes)).items():
            yield key, interval, self.default_method(key)

    def support(self, key: MetricKey) -> Support | None:
        rows = self.cases.rows(key.cases)
        columns = [column.take(rows) for column in members(key, self.classes)]
        if not any(column.labelled.any() for column in columns):
            return None
        patients = {column.name: support(column, self.cases.patients[rows], key.metric) for column in columns}
        defined = [column.scores for column in columns if patients[column.name] is not None]
        lacking = tuple(name for name, count in patients.items() if count is None) if defined else ()
        fewest = min((count for count in patients.values() if count is not None), default=0)
        scored = defined or [column.scores for column in columns]
        cases = max(int(scores.counted.sum()) for scores in scored)
        if noun := _DENOMINATORS.get(key.metric):
            n = int(denominators(scored[0])[key.metric].sum())
            return Support(n, counted(n, noun), cases, fewest, lacking)
        positives = counted(min(int((scores.counted & scores.positive).sum()) for scores in scored), "positive")
        rarest = " in the rarest class" if len(scored) > 1 else ""
        return Support(cases, f"{counted(cases, 'case')}, {positives}{rarest}", cases, fewest, lacking)

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        for column in members(key, self.classes):
            for name, kind in ("positives", column.scores.positive), ("negatives", ~column.scores.positive):
                yield Stratum(f"{name} of {column.name}", column.labelled & kind, column.scores.counted)

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        return keys_of(self.classes, subgroup, _PAIRED)

    def shared_with(self, baseline: Self | None) -> Self:
        return replace(self, classes=[after for _, after in self._pairs(baseline)])

    def relabelled(self, baseline: Self) -> list[str]:
        earlier = {label_key(column.name): column for column in baseline.classes if column.labelled.any()}
        return [
            after.name
            for after in self.classes
            if (before := earlier.get(label_key(after.name)))
            and after.labelled.any()
            and ((before.labelled != after.labelled).any() or (before.scores.positive != after.scores.positive).any())
        ]

    def flips(self, baseline: Self) -> Iterator[tuple[MetricKey, Mask, Mask]]:
        for before, after in self._pairs(baseline):
            yield MetricKey("call", after.name), *_call_flips(before, after)

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        pairs = self._pairs(baseline)
        reproduced = self._reproduced(baseline, pairs)
        for subgroup, its_keys in by_subgroup(keys).items():
            rows = self.cases.rows(subgroup)
            needed = {column.name for key in its_keys for column in members(key, [after for _, after in pairs])}
            taken = [(before.take(rows), after.take(rows)) for before, after in pairs if after.name in needed]
            for result in _differences(taken, self.cases.patients[rows], its_keys, reproduced):
                formula = chosen().formula if result.interval else None
                yield result.by_formula(formula, self.observations(result.key, baseline)) if formula else result

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        own, possible = scenario.rows(self.cases, key.cases)
        columns = members(key, self.classes)
        if _metric(key) == "ece":
            return self._extreme_calibration(key, scenario, baseline)
        earlier = {label_key(column.name): column.scores for column in baseline.classes} if baseline else {}
        changed = []
        for column in columns:
            filled = scenario.missing & column.labelled & ~column.scores.counted
            values = np.where(filled, column.scores.positive == scenario.favourable, column.scores.scores)
            scores = replace(column.scores, scores=values)
            if len(possible):
                merits = _merits(scores, own, _metric(key))
                if before := earlier.get(label_key(column.name)):
                    merits -= _merits(before, own, _metric(key))
                for positive in True, False:
                    kind = (scores.positive == positive) & ~np.isnan(merits)
                    theirs = possible[kind[possible]]
                    joining = scenario.joining(merits[own[kind[own]]], merits[theirs])
                    if _metric(key) == "ap" and not positive and not baseline:
                        joining[:] = not scenario.favourable  # no negative raises AP
                    values[theirs[~joining]] = np.nan
            changed.append(replace(column, scores=scores))
        cases = self.cases.with_rows(key.cases, np.concatenate([own, possible]))
        supposed = replace(self, cases=cases, classes=changed)
        return next(supposed.differences(baseline, [key])).interval if baseline else supposed.intervals([key]).get(key)

    def _extreme_calibration(self, key: MetricKey, scenario: Scenario, baseline: Self | None) -> Interval | None:
        """A wrong score can even lower ECE, by cancelling others in its bin. But each case moves it by 1/n at most."""
        own, possible = scenario.rows(self.cases, key.cases)
        known = next(self.differences(baseline, [key])).interval if baseline else self.intervals([key]).get(key)
        shares = []
        for column in members(key, self.classes):
            scored = column.scores.counted
            doubtful = int((column.labelled & ~scored & scenario.missing)[own].sum() + column.labelled[possible].sum())
            shares.append(share(doubtful, doubtful + int(scored[own].sum())) or 0.0)
        part, end = max(shares), -1 if scenario.favourable else 1
        if known and baseline:
            return Interval(*(each + end * part for each in known))
        return known and Interval(*(max((1 - part) * each + end * part, 0.0) for each in known))

    def _pairs(self, baseline: Self | None) -> list[tuple[ClassColumn, ClassColumn]]:
        """Each class of either run, under this run's name for it, with only the scores that both runs have."""
        earlier = {label_key(column.name): column for column in (baseline.classes if baseline else ())}
        later = {label_key(column.name): column for column in self.classes}
        pairs = []
        for name, named in ({name: c for name, c in earlier.items() if c.labelled.any()} | later).items():
            before, after = earlier.get(name), later.get(name)
            labelled = both = np.zeros_like(named.labelled)
            if before and after and before.labelled.any() and after.labelled.any():
                labelled, both = after.labelled, before.scores.counted & after.scores.counted
            old, new = (
                replace(named, labelled=labelled, scores=_only((c or named).scores, both)) for c in (before, after)
            )
            pairs.append((old, new))
        order = {name: place for place, name in enumerate(later)}
        return sorted(pairs, key=lambda pair: order.get(label_key(pair[1].name), len(order)))

    def _reproduced(self, baseline: Self | None, pairs: Sequence[tuple[ClassColumn, ClassColumn]]) -> set[str]:
        """The classes for which both runs are shown to be one model."""
        results = sum(int(after.scores.counted.sum()) for _, after in pairs)
        if not baseline or results < FEWEST_EQUAL_RESULTS:
            return set()
        if not all(are_equal(before.scores.scores, after.scores.scores) for before, after in pairs):
            return set()
        return {
            after.name
            for before, after in pairs
            if before.scores.threshold == after.scores.threshold
            and (baseline.run == self.run or are_continuous(after.scores.scores))
        }


def _metric(key: MetricKey) -> str:
    return MEANS.get(key.metric, key.metric)


def _only(scores: ClassScores, kept: Mask) -> ClassScores:
    return scores if (scores.counted == kept).all() else replace(scores, scores=np.where(kept, scores.scores, np.nan))


def _merits(scores: ClassScores, own: Indices, metric: str) -> Floats:
    """How well each case is handled: for a ranking, the share of the own opposite cases that it is ordered against."""
    if metric == "brier":
        merits = -((scores.scores - scores.positive) ** 2)
    elif metric in ("ap", "auroc"):
        merits = np.zeros(len(scores.scores))
        for positive in True, False:
            opposite = np.sort(scores.scores[own[(scores.counted & (scores.positive != positive))[own]]])
            values = scores.scores[scores.positive == positive]
            below = np.searchsorted(opposite, values, "left") + np.searchsorted(opposite, values, "right")
            below = below / max(2 * len(opposite), 1)
            merits[scores.positive == positive] = below if positive else 1 - below
    else:
        merits = (scores.called == scores.positive).astype(np.float64)
    return np.where(scores.counted, merits, np.nan)


def _differences(
    pairs: Sequence[tuple[ClassColumn, ClassColumn]], patients: Indices, keys: Sequence[MetricKey], reproduced: set[str]
) -> Iterator[Difference]:
    before, after = ({pair[side].name: pair[side] for pair in pairs} for side in (0, 1))
    estimates = bootstrap([column.scores for column in (*before.values(), *after.values())], patients)
    old, new = dict(zip(before, estimates, strict=False)), dict(zip(after, estimates[len(before) :], strict=True))
    for key in keys:
        metric, columns = _metric(key), members(key, list(after.values()))
        used = [c.name for c in columns if metric in old[c.name] and metric in new[c.name]]
        counts = [int(column.scores.counted.sum()) for column in columns]
        result = Difference(
            key,
            "lower" if metric in ("ece", "brier") else "higher",
            max(counts, default=0),
            share(sum(counts), sum(int(column.labelled.sum()) for column in columns)),
            min((support(after[name], patients, metric) or 0 for name in used), default=0),
            tuple(column.name for column in columns if column.name not in used and key.class_name is None),
        )
        if used:
            changes = [difference(old[c][metric], new[c][metric], proportion=metric in PROPORTIONS) for c in used]
            if reproduced.issuperset(used):
                changes = [change.as_resampled() for change in changes]
            values = (float(np.mean([side[name][metric].value for name in used])) for side in (old, new))
            result = result.measured(changes[0] if key.class_name is not None else mean_of(changes), *values)
        if used and metric in ("sensitivity", "specificity"):
            among = denominators(after[used[0]].scores)[metric]
            improved, worsened = _call_flips(before[used[0]], after[used[0]])
            result = result.with_flips(improved[among], worsened[among], patients[among])
        yield result


def _call_flips(before: ClassColumn, after: ClassColumn) -> tuple[Mask, Mask]:
    was_right, is_right = (column.scores.called == column.scores.positive for column in (before, after))
    return after.scores.counted & is_right & ~was_right, after.scores.counted & was_right & ~is_right
