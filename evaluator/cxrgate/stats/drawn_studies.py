"""Studies of any size, drawn from a run's patients with replacement, as statistics that a rule can be judged on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cxrgate.stats.cases import WHOLE_RUN, Cases, ClassColumn, MetricKey, Subgroup
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.mean_statistic import MeanStatistic
from cxrgate.stats.resampling import SEED, Indices, renumber
from cxrgate.stats.statistic import Statistic
from cxrgate_common.labels import label_key


class SimulatedCases(Cases):
    """They are in no store, so they have patients and subgroups and nothing else."""

    def __init__(self, patients: Indices, subgroups: Mapping[Subgroup, Indices] | None = None) -> None:
        self.patients, self._left_out = patients, {}
        self.subgroups = {WHOLE_RUN: np.arange(len(patients)), **(subgroups or {})}


def can_draw(statistic: Statistic) -> bool:
    return isinstance(statistic, ClassStatistic | MeanStatistic)


def columns_of(statistic: Statistic, key: MetricKey) -> list[ClassColumn]:
    """The evaluated classes that a metric covers."""
    if not isinstance(statistic, ClassStatistic):
        return []
    names = statistic.classes_of(key)
    return [column for column in statistic.classes if column.name in names and column.labelled.any()]


def drawn_studies(statistics: Sequence[Statistic], key: MetricKey, scale: float) -> Iterator[list[Statistic]]:
    """Without end. `statistics` are of the same cases: a run, and perhaps its baseline.

    Each study has `scale` times the patients, and as many times those who are positive for the rarest class.
    """
    cases, columns = statistics[0].cases, columns_of(statistics[0], key)
    patients, count = renumber(cases.patients)
    sizes, by_patient = np.bincount(patients), np.argsort(patients, kind="stable")
    starts = np.cumsum(sizes) - sizes
    rarest = min((column.scores.positive for column in columns), key=np.count_nonzero, default=patients < 0)
    is_positive = np.bincount(patients[rarest], minlength=count) > 0
    strata = [np.flatnonzero(kind) for kind in (is_positive, ~is_positive) if kind.any()]
    groups = {
        subgroup: np.isin(np.arange(len(cases)), rows)
        for subgroup, rows in cases.subgroups.items()
        if subgroup != WHOLE_RUN and subgroup[0] == key.subgroup_by
    }
    names, generator = {label_key(column.name) for column in columns}, np.random.default_rng(SEED)
    while True:
        chosen = np.concatenate([generator.choice(each, max(round(scale * len(each)), 1)) for each in strata])
        numbers = np.repeat(np.arange(len(chosen)), sizes[chosen])
        nth = np.arange(len(numbers)) - (np.cumsum(sizes[chosen]) - sizes[chosen])[numbers]
        rows = by_patient[starts[chosen][numbers] + nth]
        drawn = SimulatedCases(numbers, {subgroup: np.flatnonzero(own[rows]) for subgroup, own in groups.items()})
        yield [_taken(statistic, key, names, drawn, rows) for statistic in statistics]


def _taken(statistic: Statistic, key: MetricKey, classes: set[str], cases: Cases, rows: Indices) -> Statistic:
    if isinstance(statistic, ClassStatistic):
        columns = [
            replace(column, labelled=column.labelled[rows], scores=column.scores.take(rows))
            for column in statistic.classes
            if label_key(column.name) in classes
        ]
        return replace(statistic, cases=cases, classes=columns)
    assert isinstance(statistic, MeanStatistic)
    own = statistic.values[key.whole]
    values = replace(own, applies=own.applies[rows], values=own.values[rows], ceilings=own.ceilings[rows])
    return replace(statistic, cases=cases, values={key.whole: values})
