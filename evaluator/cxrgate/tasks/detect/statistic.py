"""Detection's confidence intervals and paired differences, for a class and over classes."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cxrgate.phrasing import counted
from cxrgate.stats.cases import WHOLE_RUN, Cases, MetricKey, Subgroup
from cxrgate.stats.class_metrics import by_subgroup, class_observations
from cxrgate.stats.estimate import Estimate, Interval, Margins, difference, mean_of
from cxrgate.stats.formulas import Observations
from cxrgate.stats.methods import chosen
from cxrgate.stats.paired import FEWEST_EQUAL_RESULTS, Difference, are_continuous, are_equal, share
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.stats.statistic import DeclinedAs, Scenario, Statistic, Stratum, Support
from cxrgate.tasks.detect.estimates import ALL_SIZES, ClassMarks, estimates, image_scores
from cxrgate.tasks.detect.stored import read_classes
from cxrgate.tasks.detect.task import TASK
from cxrgate_common.labels import label_key

_METRICS = [metric.name for metric in TASK.metrics]
_SIZES = {"small": 1, "medium": 2, "large": 3}
_FALSE_RATE = "false_per_image"
_NOUNS = {"pointing_game": "positive", "auroc": "positive", "on_lesion": "flagged positive", _FALSE_RATE: "case"}


@dataclass(frozen=True)
class MarkStatistic(Statistic):
    run: str
    cases: Cases
    classes: list[ClassMarks]

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        return cls(run, cases, read_classes(cases, run)) if cases.task_of(run) == TASK.name else None

    def covers(self, key: MetricKey) -> bool:
        return key.metric in _METRICS

    def at(self, threshold: float | None, prevalence: float | None = None) -> Self:
        if threshold is None:
            return self
        return replace(self, classes=[replace(column, threshold=threshold) for column in self.classes])

    def counting_declines(self, declined: Mask, declined_as: DeclinedAs) -> Self:
        """Negative is no marks. A positive call has no place, and wrong marks no limit, so neither can be counted."""
        return self._with_no_marks(declined) if declined_as == "negative" else self

    def classes_of(self, key: MetricKey) -> dict[str, float]:
        return {column.name: column.threshold for column in self._members(key)}

    def class_parts(self) -> dict[str, dict[str, str]]:
        return {column.name: {"band": column.band} if column.band else {} for column in self.classes}

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        for column in self.classes:
            name, marks = label_key(column.name), column.marks
            yield f"label {name}", np.where(column.scored, column.labels, column.labels - 3.0)
            yield f"pointing {name}", column.pointing
            yield from (
                (f"lesions {size} {name}", counts.astype(np.float64)) for size, counts in enumerate(column.lesions.T)
            )
            kinds = np.sign(marks["lesion"]) + marks["found50"] * np.pi + np.nan_to_num(marks["lesion_size"]) / np.e
            sums = np.bincount(marks["row"], np.cos(marks["level"] + kinds), len(self.cases))
            yield f"marks {name}", sums.astype(np.float64)

    def observations(self, key: MetricKey, baseline: Self | None = None) -> Observations | None:
        if key.metric != "auroc" or key.class_name is None:
            return None
        own = (self.shared_with(baseline) if baseline else self)._members(key)
        if not own:
            return None
        rows, earlier = self.cases.rows(key.cases), baseline._members(key) if baseline else []
        before, after = (image_scores(column, _size(key), rows) for column in (*(earlier or own)[:1], own[0]))
        return class_observations("auroc", after, self.cases.patients[rows], before if baseline else None)

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        if formula := chosen().formula:
            return self.intervals_by_formula(formula, keys)
        return {key: _combined(key, list(own.values())).interval() for key, own in self._estimates(keys) if own}

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        keys = [key for subgroup in self.cases.subgroups for key in self.paired_keys(subgroup)]
        return ((key, interval, "bootstrap") for key, interval in self.intervals(keys).items())

    def support(self, key: MetricKey) -> Support | None:
        rows, columns = self.cases.rows(key.cases), self._members(key)
        if not any((column.labels[rows] >= 0).any() for column in columns):
            return None
        sizes, patients = {}, {}
        for column in columns:
            counts = [column.denominators(key.metric, _size(key))[rows]]
            counts += [(column.scored & (column.labels == 0))[rows]] if key.metric == "auroc" else []
            if fewest := min(len(np.unique(self.cases.patients[rows][each > 0])) for each in counts):
                sizes[column.name], patients[column.name] = int(counts[0].sum()), fewest
        cases = max(int(column.scored[rows].sum()) for column in columns)
        description = counted(cases, "case")
        if key.metric != _FALSE_RATE:
            description += f", {counted(min(sizes.values(), default=0), _NOUNS.get(key.metric, 'lesion'))}"
            description += " in the rarest class" if len(sizes) > 1 else ""
        lacking = tuple(column.name for column in columns if sizes and column.name not in sizes)
        return Support(cases, description, cases, min(patients.values(), default=0), lacking)

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        for column in self._members(key):
            yield Stratum(f"positives of {column.name}", column.labels == 1, column.scored)
            yield Stratum(f"negatives of {column.name}", column.labels == 0, column.scored)
            if size := _size(key):
                yield Stratum(f"cases with {key.part} {column.name}", column.lesions[:, size] > 0, column.scored)

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        bands = [("band", band) for band in ("head", "medium", "tail") if any(c.band == band for c in self.classes)]
        sizes = [("lesion_size", size) for size in _SIZES] if subgroup == WHOLE_RUN else []
        keys = [MetricKey(metric, None, *part, *subgroup) for metric in _METRICS for part in [(None, None), *bands]]
        keys += [MetricKey(metric, own.name, None, None, *subgroup) for metric in _METRICS for own in self.classes]
        by_size = itertools.product(_METRICS, [None, *self.class_parts()], sizes)
        sized = (MetricKey(metric, name, *part) for metric, name, part in by_size if metric != _FALSE_RATE)
        return keys + [key for key in sized if any(own.lesions[:, _size(key)].any() for own in self._members(key))]

    def shared_with(self, baseline: Self | None) -> Self:
        """A class that only the baseline has is here too, with no results, so that a mean is seen to lack it."""
        earlier = {label_key(column.name): column for column in (baseline.classes if baseline else ())}
        later = {label_key(column.name): column for column in self.classes}
        classes = []
        for name, column in (later | {name: own for name, own in earlier.items() if name not in later}).items():
            both = earlier[name].scored & later[name].scored if name in earlier and name in later else False
            classes.append(replace(column, scored=column.scored & both))
        return replace(self, classes=classes)

    def flips(self, baseline: Self) -> Iterator[tuple[MetricKey, Mask, Mask]]:
        earlier = {label_key(column.name): column for column in baseline.classes}
        for after in self.shared_with(baseline).classes:
            if before := earlier.get(label_key(after.name)):
                gain = (np.nan_to_num(after.pointing) - np.nan_to_num(before.pointing)) * after.scored
                yield MetricKey("pointing_game", after.name), gain > 0, gain < 0

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        after = self.shared_with(baseline)
        earlier = {label_key(column.name): column for column in (baseline.classes if baseline else ())}
        columns = [
            replace(earlier.get(label_key(own.name), own), name=own.name, band=own.band, scored=own.scored)
            for own in after.classes
        ]
        before = replace(after, run=baseline.run if baseline else "", classes=columns)
        reproduced = after._reproduces(before)
        for (key, old), (_, new) in zip(before._estimates(keys), after._estimates(keys), strict=True):
            members, rows, support = after._members(key), self.cases.rows(key.cases), after.support(key)
            used, counts = [name for name in new if name in old], [int(own.scored[rows].sum()) for own in members]
            result = Difference(
                key,
                "lower" if key.metric == _FALSE_RATE else "higher",
                max(counts, default=0),
                share(sum(counts), sum(int((own.labels[rows] >= 0).sum()) for own in members)),
                support.patients if support else 0,
                tuple(own.name for own in members if own.name not in used and key.class_name is None),
            )
            if used:
                changes = [difference(old[name], new[name], proportion=key.metric != "auroc") for name in used]
                change = _combined(key, changes)
                values = (_combined(key, [side[name] for name in used]).value for side in (old, new))
                result = result.measured(change.as_resampled() if reproduced else change, *values)
                if formula := chosen().formula:
                    result = result.by_formula(formula, self.observations(key, baseline))
            yield result

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        """An image with no result could have any number of false marks, so only a share of lesions has a worst case."""
        own, possible = scenario.rows(self.cases, key.cases)
        lacking = np.zeros(len(self.cases), np.bool_)
        for column in self._members(key):
            lacking |= scenario.missing & ~column.scored & (column.labels >= 0)
            # The lesions of a case that was left out are not stored.
            uncounted = scenario.missing & (column.labels == 1) & (column.lesions[:, ALL_SIZES] == 0)
            if uncounted[own].any() and (key.metric != "pointing_game" or _size(key)):
                return None
        bounded = key.metric in ("sensitivity", "pointing_game") and not scenario.favourable
        if len(possible) or (lacking[own].any() and not bounded):
            return None
        supposed = replace(self._with_no_marks(lacking), cases=self.cases.with_rows(key.cases, own))
        return next(supposed.differences(baseline, [key])).interval if baseline else supposed.intervals([key]).get(key)

    def _with_no_marks(self, cases: Mask) -> Self:
        return replace(self, classes=[replace(c, scored=c.scored | (cases & (c.labels >= 0))) for c in self.classes])

    def _members(self, key: MetricKey) -> list[ClassMarks]:
        """A class that was not evaluated may belong to any band or size, so each mean lacks it."""
        if key.class_name is not None:
            return [column for column in self.classes if label_key(column.name) == label_key(key.class_name)]
        if key.part_by == "band":
            return [column for column in self.classes if column.band in (None, key.part)]
        size = _size(key)
        return [c for c in self.classes if not size or c.lesions[:, size].any() or (c.labels < 0).all()]

    def _estimates(self, keys: Sequence[MetricKey]) -> Iterator[tuple[MetricKey, dict[str, Estimate]]]:
        """For each key, the estimates of those of its classes that have one. Each subgroup is resampled on its own."""
        columns = {column.name: column for column in self.classes}
        for subgroup, its_keys in by_subgroup(keys).items():
            members = {key: [column.name for column in self._members(key)] for key in its_keys}
            wanted = defaultdict(set)
            for key, names in members.items():
                for name in names:
                    wanted[name, _size(key)].add(key.metric)
            asked = [(columns[name], size, metrics) for (name, size), metrics in wanted.items()]
            found = dict(zip(wanted, estimates(asked, self.cases.rows(subgroup), self.cases.patients), strict=True))
            for key, names in members.items():
                yield key, {name: own[key.metric] for name in names if key.metric in (own := found[name, _size(key)])}

    def _reproduces(self, baseline: Self) -> bool:
        """Whether both runs are shown to be one model."""
        if sum(int(column.scored.sum()) for column in self.classes) < FEWEST_EQUAL_RESULTS:
            return False
        levels = []
        for before, after in zip(baseline.classes, self.classes, strict=True):
            old, new = (
                np.array(
                    [own.marks[name][own.scored[own.marks["row"]]] for name in ("row", "lesion", "found50", "level")]
                )
                for own in (before, after)
            )
            if before.threshold != after.threshold or not np.array_equal(old[:3], new[:3]):
                return False
            if not are_equal(old[3], new[3]):
                return False
            levels.append(new[3])
        return baseline.run == self.run or are_continuous(np.concatenate(levels))


def _size(key: MetricKey) -> int:
    return _SIZES[key.part or ""] if key.part_by == "lesion_size" else ALL_SIZES


def _combined(key: MetricKey, classes: Sequence[Estimate]) -> Estimate:
    """The mean over classes, but for false marks, of which a reader sees every class's."""
    if key.class_name is not None:
        return classes[0]
    mean, times = mean_of(classes), len(classes) if key.metric == _FALSE_RATE else 1
    unseen = Margins(*(times * margin for margin in mean.unseen_patients))
    return replace(mean, value=times * mean.value, errors=times * mean.errors, unseen_patients=unseen)
