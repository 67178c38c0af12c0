"""What human readers said of a classification's cases: their agreement, their accuracy, and the model's beside it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.stats.agreement import kappa
from cxrgate.stats.cases import Cases, ClassColumn, MetricKey, Subgroup
from cxrgate.stats.class_metrics import members
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.estimate import Interval
from cxrgate.stats.methods import BOOTSTRAP, EFFECTIVE_WILSON, MULTIREADER
from cxrgate.stats.multireader import sensitivity_over_readers
from cxrgate.stats.proportions import wilson
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.stats.statistic import Scenario, Statistic, Support

Reads = Mapping[str, Mapping[str, NDArray[np.int8]]]
"""By class and reader, each case's 1 or 0, or -1 for no read."""

_TELLING_ERRORS = 10
_ANY = """
    SELECT run FROM stored_reads WHERE run = $run
    UNION ALL SELECT run FROM stored_reference_reads WHERE run = $run LIMIT 1"""
_READS = """
    SELECT case_id, class, reader, labels[position] AS said
    FROM {table} JOIN stored_classes USING (run) WHERE run = $of AND said IS NOT NULL"""


@dataclass(frozen=True)
class ReaderStatistic(ClassStatistic):
    """It covers no row of `metrics`. A rule against the readers uses it in place of the model's own statistic."""

    panel: Reads
    compared: Reads
    matched: bool = True
    """Whether the model is taken at each reader's own operating point, and not at a threshold."""

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        if not cases.facts(_ANY, run):
            return None
        panel = _reads(cases, run, "(FROM stored_reference_reads WHERE NOT adjudicates)")
        return cls(run, cases, cases.classes(run), panel, _reads(cases, run, "stored_reads"))

    def unread(self, key: MetricKey, among: Mask) -> dict[str, tuple[int, int]]:
        """For each reader, how many of these labelled cases they left unread, and of how many."""
        rows = self.cases.rows(key.cases)
        readers = sorted({reader for own in self.compared.values() for reader in own})
        found = {}
        for column, reader in itertools.product(members(key, self.classes), readers):
            due, said = (column.labelled & among)[rows], self.compared.get(column.name, {}).get(reader)
            found[reader] = int((due if said is None else due & (said[rows] < 0)).sum()), int(due.sum())
        return found

    def copies(self, key: MetricKey) -> list[str]:
        """Readers whose every read is another's, errors and all, as when one file is given under two names."""
        alike: dict[tuple[str, bytes], list[str]] = {}
        for column in members(key, self.classes):
            for reader, said in self.compared.get(column.name, {}).items():
                if (column.labelled & (said >= 0) & (said != column.scores.positive)).sum() >= _TELLING_ERRORS:
                    alike.setdefault((column.name, said.tobytes()), []).append(reader)
        return max(alike.values(), key=len) if any(len(each) > 1 for each in alike.values()) else []

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        """The model's sensitivity or specificity minus the readers'."""
        found = {key: self._difference(key, column) for key in keys for column in members(key, self.classes)}
        return {key: interval for key, interval in found.items() if interval}

    def _difference(self, key: MetricKey, column: ClassColumn) -> Interval | None:
        rows = self.cases.rows(key.cases)
        own, reads = column.take(rows).scores, [said[rows] for said in self.compared.get(column.name, {}).values()]
        positive, scores, calls = own.positive, own.scores, own.called
        if key.metric == "specificity":
            positive, scores, calls = ~positive, -scores, ~calls
            reads = [np.where(said < 0, said, 1 - said) for said in reads]
        return sensitivity_over_readers(
            positive, scores, None if self.matched else calls, reads, self.cases.patients[rows]
        )

    def support(self, key: MetricKey) -> Support | None:
        """That of the reader who has the least."""
        supports = []
        for column in members(key, self.classes):
            for said in self.compared.get(column.name, {}).values():
                read = replace(column.scores, scores=np.where(said < 0, np.nan, column.scores.scores))
                alone = ClassStatistic(self.run, self.cases, [replace(column, scores=read)])
                supports.append(alone.support(key._replace(metric="auroc") if self.matched else key))
        return min(filter(None, supports), key=lambda each: each.patients, default=None)

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        # Which cases of unknown subgroup would do most harm depends on the readers too.
        return None if len(scenario.unknown) else super().extreme(key, scenario, baseline)

    def default_method(self, key: MetricKey) -> str:
        return MULTIREADER

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        patients = self.cases.patients
        for column in self.classes:
            name, own = column.name, column.scores
            if name in self.panel and (interval := kappa(np.array([*self.panel[name].values()]), patients)):
                yield MetricKey("reader_kappa", name), interval, BOOTSTRAP
            for reader, said in self.compared.get(name, {}).items():
                for metric, label in ("reader_sensitivity", 1), ("reader_specificity", 0):
                    rows = own.counted & (said >= 0) & (own.positive == label)
                    if interval := wilson(said[rows] == label, patients[rows]):
                        yield MetricKey(metric, name, "reader", reader), interval, EFFECTIVE_WILSON
            if (interval := self._difference(MetricKey("sensitivity", name), column)) and math.isfinite(interval.low):
                yield MetricKey("sensitivity_over_readers", name), interval, MULTIREADER

    # The model's own statistic speaks for its scores.

    def covers(self, key: MetricKey) -> bool:
        return False

    def can_pair(self, key: MetricKey) -> bool:
        return False

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        return iter(())

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        return []

    def relabelled(self, baseline: Self) -> list[str]:
        return []

    def flips(self, baseline: Self) -> Iterator[tuple[MetricKey, Mask, Mask]]:
        return iter(())


def against_readers(own: Sequence[Statistic], model: Statistic | None, *, matched: bool) -> ReaderStatistic:
    """From a run's statistics, and the one that has the model's scores as a rule counts them."""
    readers = next((each for each in own if isinstance(each, ReaderStatistic)), None)
    if not (readers and readers.compared and isinstance(model, ClassStatistic)):
        raise InputError("it needs radiologists' reads of a classification; store them with `cxrgate readers`.")
    return replace(readers, classes=model.classes, matched=matched)


def _reads(cases: Cases, run: str, table: str) -> Reads:
    columns = cases.columns(_READS.format(table=table), run)
    found: dict[str, dict[str, NDArray[np.int8]]] = {}
    for name, reader in sorted(set(zip(columns["class"], columns["reader"], strict=True))):
        found.setdefault(name, {})[reader] = np.full(len(cases), -1, np.int8)
    for name, reader, said, row in zip(*(columns[each] for each in ("class", "reader", "said", "row")), strict=True):
        found[name][reader][row] = said
    return found
