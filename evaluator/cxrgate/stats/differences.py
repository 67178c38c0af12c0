"""Paired differences between two runs, on the cases that both have scored. Nothing here checks that they are alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from duckdb import DuckDBPyConnection

from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.paired import Difference
from cxrgate.stats.patient_order import order_patients
from cxrgate.stats.resampling import Mask
from cxrgate.stats.results import RunStatistics
from cxrgate.stats.significance import holm


class Pairing:
    def __init__(self, connection: DuckDBPyConnection, baseline: str, candidate: str) -> None:
        self.cases = Cases(connection, candidate, shared_with=baseline)
        self.baseline, self.candidate = (RunStatistics(self.cases, run) for run in (baseline, candidate))
        order_patients(self.cases, self.baseline.all, self.candidate.all)
        self._pairs = [(self.baseline.like(statistic), statistic) for statistic in self.candidate.all]
        self.relabelled = [name for before, after in self._pairs if before for name in after.relabelled(before)]
        """The classes whose labels differ between the runs."""

    def keys(self, by: Collection[str] = ()) -> list[MetricKey]:
        shared = [after.shared_with(before) for before, after in self._pairs]
        subgroups = [subgroup for subgroup in self.cases.subgroups if subgroup[0] is None or subgroup[0] in by]
        return [key for subgroup in subgroups for statistic in shared for key in statistic.paired_keys(subgroup)]

    def can_pair(self, key: MetricKey) -> bool:
        statistic = self.candidate.covering(key)
        return not key.is_gap and statistic is not None and statistic.can_pair(key)

    def differences(self, keys: Iterable[MetricKey], threshold: float | None = None) -> list[Difference]:
        """With no threshold, each run calls a class at its own."""
        wanted = list(keys)
        found: dict[MetricKey, Difference] = {}
        for before, after in self._pairs:
            its_keys = [key for key in wanted if self.candidate.covering(key) is after]
            changes = after.at(threshold).differences(before and before.at(threshold), its_keys)
            found |= {change.key: change for change in changes}
        families = defaultdict(list)
        for key, each in found.items():
            if each.p_value is not None:
                families[key._replace(class_name=None), key.class_name is None].append((key, each.p_value))
        for family in families.values():
            for (key, _), adjusted in zip(family, holm([p for _, p in family]), strict=True):
                found[key] = replace(found[key], p_holm=adjusted)
        return [found[key] for key in wanted]

    def flips(self) -> Iterator[tuple[MetricKey, Mask, Mask]]:
        """For each class's call and each right-or-wrong metric, the cases that got better and those that got worse."""
        for before, after in self._pairs:
            yield from after.flips(before) if before else ()
