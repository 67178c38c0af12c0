"""Paired differences between two runs, on the cases that both have scored. Nothing here checks that they are alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.stats.cases import Cases, ClassColumn, Key, Subgroup
from cxrgate.stats.class_figures import BOOTSTRAPPED, by_subgroup, keys_of, members, support
from cxrgate.stats.classification import MEANS, PROPORTIONS, bootstrap, denominators
from cxrgate.stats.estimate import Estimate, difference, mean_of
from cxrgate.stats.means import mean_difference
from cxrgate.stats.resampling import Indices, Mask
from cxrgate.stats.significance import holm, mcnemar, wilcoxon
from cxrgate_gateway.labels import label_key

LEAST_REPRODUCED = 100
_FEW_PATIENTS = 10
_PAIRED = (*BOOTSTRAPPED, *PROPORTIONS)


@dataclass(frozen=True)
class Difference:
    """Candidate minus baseline. The figures are None where either run leaves them undefined."""

    key: Key
    better: str
    n: int
    coverage: float | None
    patients: int
    """In classification, the fewest positive or negative patients of any class that it covers."""
    missing_classes: tuple[str, ...] = ()
    baseline_value: float | None = None
    candidate_value: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    test: str | None = None
    p_value: float | None = None
    p_holm: float | None = None
    p_wilcoxon: float | None = None
    improved: int | None = None
    worsened: int | None = None


def paired_differences(
    connection: DuckDBPyConnection, baseline: str, candidate: str, by: Collection[str] = ()
) -> list[Difference]:
    """Every figure that can be paired, for the whole run and for the subgroups of the groupings in `by`."""
    pairing = Pairing(connection, baseline, candidate)
    return pairing.differences(pairing.keys(by))


class Pairing:
    def __init__(self, connection: DuckDBPyConnection, baseline: str, candidate: str) -> None:
        self.cases = Cases(connection, candidate, shared_with=baseline)
        self._values = self.cases.values(baseline), self.cases.values(candidate)
        before, after = ({label_key(c.name): c for c in self.cases.classes(run)} for run in (baseline, candidate))
        self.relabelled: list[str] = []
        """The classes whose labels differ between the runs."""
        self._before: list[ClassColumn] = []
        self._after: list[ClassColumn] = []
        for name in after | {name: column for name, column in before.items() if column.labelled.any()}:
            self._pair_class(before.get(name), after.get(name))

    @cached_property
    def reproduced(self) -> bool:
        """Whether many results are all the baseline's again, but for rounding: then it is the same model at work."""
        values = [(self._values[0].get(key), figure, key) for key, figure in self._values[1].items()]
        pairs = [
            (before.scores.scores, after.scores.scores) for before, after in zip(self._before, self._after, strict=True)
        ]
        pairs += [(old.values, new.values) for old, new, _ in values if old]
        steps = sum(int(new.applies.sum()) for _, new, key in values if key.part_by == "step")
        results = max(len(self.cases.patients), steps, sum(int(each.scores.counted.sum()) for each in self._after))
        return results >= LEAST_REPRODUCED and all(
            np.allclose(old, new, rtol=1e-3, atol=1e-9, equal_nan=True) for old, new in pairs
        )

    def keys(self, by: Collection[str] = ()) -> list[Key]:
        found = []
        for subgroup in self.cases.subgroups:
            if subgroup[0] is None or subgroup[0] in by:
                rows = self.cases.rows(subgroup)
                found += keys_of(self._after, subgroup, _PAIRED) if self._after else []
                found += [
                    key._replace(subgroup_by=subgroup[0], subgroup=subgroup[1])
                    for key, figure in self._values[1].items()
                    if figure.applies[rows].any()
                ]
        return found

    def can_pair(self, key: Key) -> bool:
        if key.subgroup_by is not None and key.subgroup is None:
            return False
        return _whole(key) in self._values[1] or (bool(self._after) and MEANS.get(key.metric, key.metric) in _PAIRED)

    def differences(self, keys: Iterable[Key], threshold: float | None = None) -> list[Difference]:
        """With no threshold, each run calls a class at its own."""
        found: dict[Key, Difference] = {}
        for subgroup, its_keys in by_subgroup(keys).items():
            of_classes = [key for key in its_keys if _whole(key) not in self._values[1]]
            results = {each.key: each for each in self._of_classes(subgroup, of_classes, threshold)}
            found |= {key: results.get(key) or self._of_values(key) for key in its_keys}
        families = defaultdict(list)
        for key, each in found.items():
            if each.p_value is not None:
                families[key._replace(class_name=None), key.class_name is None].append((key, each.p_value))
        for family in families.values():
            for (key, _), adjusted in zip(family, holm([p for _, p in family]), strict=True):
                found[key] = replace(found[key], p_holm=adjusted)
        return list(found.values())

    def flips(self) -> Iterator[tuple[Key, Mask, Mask]]:
        """For each class's call and each right-or-wrong figure, the cases that got better and those that got worse."""
        for before, after in zip(self._before, self._after, strict=True):
            yield Key("call", after.name), *_call_flips(before, after)
        # A stage or level flips only because one of its steps does.
        by_step = any(key.part_by == "step" for key in self._values[1])
        for key, figure in self._values[1].items():
            if (earlier := self._values[0].get(key)) and (key.part_by == "step" if by_step else figure.is_share):
                gain = (figure.values - earlier.values) * (1 if figure.better == "higher" else -1)
                yield key, gain > 0, gain < 0

    def _pair_class(self, before: ClassColumn | None, after: ClassColumn | None) -> None:
        named = after or before
        assert named is not None
        labelled = counted = np.zeros_like(named.labelled)
        if before and after and before.labelled.any() and after.labelled.any():
            if (before.labelled != after.labelled).any() or (before.scores.positive != after.scores.positive).any():
                self.relabelled.append(named.name)
            labelled, counted = after.labelled, before.scores.counted & after.scores.counted
        for column, columns in (before or named, self._before), (after or named, self._after):
            column.scores.scores[~counted] = np.nan
            columns.append(replace(named, labelled=labelled, scores=column.scores))

    def _of_classes(self, subgroup: Subgroup, keys: Sequence[Key], threshold: float | None) -> Iterator[Difference]:
        rows = self.cases.rows(subgroup)
        patients = self.cases.patients[rows]
        needed = {column.name for key in keys for column in members(key, self._after)}
        before, after = (
            {column.name: column.take(rows).at(threshold) for column in columns if column.name in needed}
            for columns in (self._before, self._after)
        )
        estimates = bootstrap([column.scores for column in (*before.values(), *after.values())], patients)
        old, new = dict(zip(before, estimates, strict=False)), dict(zip(after, estimates[len(before) :], strict=True))
        for key in keys:
            metric, columns = MEANS.get(key.metric, key.metric), members(key, list(after.values()))
            used = [c.name for c in columns if metric in old[c.name] and metric in new[c.name]]
            counts = [int(column.scores.counted.sum()) for column in columns]
            result = Difference(
                key,
                "lower" if metric in ("ece", "brier") else "higher",
                max(counts, default=0),
                _share(sum(counts), sum(int(column.labelled.sum()) for column in columns)),
                min((support(after[name], patients, metric) or 0 for name in used), default=0),
                tuple(column.name for column in columns if column.name not in used and key.class_name is None),
            )
            if used:
                changes = [difference(old[c][metric], new[c][metric], proportion=metric in PROPORTIONS) for c in used]
                if self.reproduced and all(before[c].scores.threshold == after[c].scores.threshold for c in used):
                    changes = [change.as_resampled() for change in changes]
                values = (float(np.mean([side[name][metric].value for name in used])) for side in (old, new))
                result = _measured(result, changes[0] if key.class_name is not None else mean_of(changes), *values)
            if used and metric in ("sensitivity", "specificity"):
                among = denominators(after[used[0]].scores)[metric]
                improved, worsened = _call_flips(before[used[0]], after[used[0]])
                result = _with_flips(result, improved[among], worsened[among], patients[among])
            yield result

    def _of_values(self, key: Key) -> Difference:
        earlier, figure = self._values[0].get(_whole(key)), self._values[1][_whole(key)]
        rows = self.cases.rows(key.cases)
        planned = int(figure.applies[rows].sum())
        rows = rows[~np.isnan(figure.values[rows] - earlier.values[rows])] if earlier else rows[:0]
        patients = self.cases.patients[rows]
        result = Difference(key, figure.better, len(rows), _share(len(rows), planned), len(np.unique(patients)))
        if not earlier or not len(rows):
            return result
        before, after = earlier.values[rows], figure.values[rows]
        change = mean_difference(before, after, patients, float(figure.ceilings[rows].max()))
        result = _measured(
            result, change.as_resampled() if self.reproduced else change, float(before.mean()), float(after.mean())
        )
        if not (figure.is_share and earlier.is_share):
            return replace(result, p_wilcoxon=wilcoxon(after - before, patients))
        gain = after - before if figure.better == "higher" else before - after
        return _with_flips(result, gain > 0, gain < 0, patients)


def _whole(key: Key) -> Key:
    return key._replace(subgroup_by=None, subgroup=None)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _call_flips(before: ClassColumn, after: ClassColumn) -> tuple[Mask, Mask]:
    was_right, is_right = (column.scores.called == column.scores.positive for column in (before, after))
    return after.scores.counted & is_right & ~was_right, after.scores.counted & was_right & ~is_right


def _measured(result: Difference, change: Estimate, before: float, after: float) -> Difference:
    value, low, high = change.interval()
    # On a few patients, or with no spread at all, the resamples' own standard error is far too small.
    sound = result.patients >= _FEW_PATIENTS and np.nanstd(change.errors) > 1e-12
    p_value = (change.as_resampled() if sound else change).p_value()
    values = replace(result, baseline_value=before, candidate_value=after)
    return replace(values, difference=value, low=low, high=high, test="bootstrap", p_value=p_value)


def _with_flips(result: Difference, improved: Mask, worsened: Mask, patients: Indices) -> Difference:
    gained, lost = int(improved.sum()), int(worsened.sum())
    if len(np.unique(patients)) == len(patients):
        result = replace(result, test="mcnemar", p_value=mcnemar(gained, lost))
    return replace(result, improved=gained, worsened=lost)
