"""Gathers what a rule is judged on: a figure or its difference from the baseline's, and what that rests on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from duckdb import DuckDBPyConnection

from cxrgate.decide.policy import Rule
from cxrgate.decide.selection import dimensions, select
from cxrgate.errors import InputError
from cxrgate.stats.cases import Cases, ClassColumn, Key
from cxrgate.stats.class_figures import class_intervals, is_class_figure, members, sources, support
from cxrgate.stats.differences import Pairing
from cxrgate.stats.estimate import Interval, unpaired_difference
from cxrgate.store import Row, fetch


@dataclass(frozen=True)
class Evidence:
    key: Key
    dimensions: dict[str, str]
    better: str
    interval: Interval | None
    """None when the figure is undefined. An end that is not known is infinite."""
    n: int | None
    coverage: float | None
    patients: int | None
    missing_classes: tuple[str, ...] = ()
    threshold: float | None = None
    paired: bool = False


class Figures:
    """One run's figures. The costly parts are read when a rule first needs them."""

    def __init__(self, connection: DuckDBPyConnection, run: Row) -> None:
        self._connection, self._run = connection, run["run"]
        self._classifies = run["task"] == "classify"
        self._loaded: dict[bool, list[Row]] = {}

    def selected_by(self, rule: Rule) -> list[Row]:
        # Most rules are on the whole run, whose figures cost a fraction of all the subgroups'.
        if not self._loaded.get(True):
            try:
                return select(rule, self._rows(subgroups=False))
            except InputError:
                pass
        return select(rule, self._rows(subgroups=True))

    def evidence(self, rule: Rule, figures: list[Row]) -> list[Evidence]:
        found = [_as_stored(figure) for figure in figures]
        if not (self._classifies and is_class_figure(found[0].key)):
            return found
        classes = [column.at(rule.fixed_threshold, rule.prevalence) for column in self._classes]
        if rule.metric.startswith("deployment_"):
            for column in (column for each in found for column in members(each.key, classes)):
                if column.labelled.any() and not column.scores.deployment_prevalence:
                    raise InputError(f"{column.name} has no deployment prevalence. Add `prevalence:` to the rule.")
        if rule.threshold is not None:
            intervals = class_intervals(self._cases, classes, [each.key for each in found])
            found = [replace(each, interval=intervals.get(each.key)) for each in found]
        return [self._with_support(each, members(each.key, classes), rule) for each in found]

    def counterparts(self, rule: Rule, keys: list[Key]) -> dict[Key, Evidence]:
        """This run's evidence for figures that a rule selected in another."""
        rows = self._rows(subgroups=any(key.subgroup_by for key in keys))
        figures = [figure for figure in rows if Key.of(figure) in keys]
        return {each.key: each for each in self.evidence(rule, figures)} if figures else {}

    def _rows(self, *, subgroups: bool) -> list[Row]:
        if subgroups not in self._loaded:
            query = "SELECT * FROM metrics WHERE run = ?" + ("" if subgroups else " AND subgroup_by IS NULL")
            rows = fetch(self._connection, query, [self._run])
            self._loaded[subgroups] = self._with_all_classes(rows) if self._classifies else rows
        return self._loaded[subgroups]

    def _with_all_classes(self, rows: list[Row]) -> list[Row]:
        """A class that was asked for but not evaluated is no misspelling: its figures exist, and are undefined."""
        parts = {column.name: column.parts for column in self._classes}
        absent = parts.keys() - {row["class"] for row in rows}
        shapes = {Key.of(row)._replace(class_name=None): row for row in rows if row["class"] in parts}
        blank = dict.fromkeys(("n", "value", "low", "high", "coverage"))
        rows = rows + [row | blank | {"class": name} for name in absent for row in shapes.values()]
        return [row | parts.get(row["class"], {}) for row in rows]

    @cached_property
    def _cases(self) -> Cases:
        return Cases(self._connection, self._run)

    @cached_property
    def _classes(self) -> list[ClassColumn]:
        return self._cases.classes(self._run)

    def _with_support(self, evidence: Evidence, columns: list[ClassColumn], rule: Rule) -> Evidence:
        patients, missing = [], set[str]()
        for source in sources(evidence.key, self._cases):
            rows = self._cases.rows(source.cases)
            counts = {c.name: support(c.take(rows), self._cases.patients[rows], source.metric) for c in columns}
            defined = [count for count in counts.values() if count is not None]
            patients += defined
            if defined:
                missing |= {name for name, count in counts.items() if count is None}
            elif any(column.labelled[rows].any() for column in columns):
                patients.append(0)  # a gap must not pass by leaving out a subgroup
        thresholds = {column.scores.threshold for column in columns} if rule.threshold is not None else set()
        threshold = thresholds.pop() if len(thresholds) == 1 else None
        return replace(
            evidence, patients=min(patients, default=0), missing_classes=tuple(sorted(missing)), threshold=threshold
        )


def against_baseline(rule: Rule, own: list[Evidence], pairing: Pairing, baseline: Figures) -> list[Evidence]:
    """Paired where the cases' own values allow it; otherwise from the two intervals, which is more cautious."""
    keys = [each.key for each in own]
    if not pairing.can_pair(keys[0]):
        earlier = baseline.counterparts(rule, keys)
        return [_unpaired(earlier.get(each.key), each) for each in own]
    found = []
    for each, change in zip(own, pairing.differences(keys, rule.fixed_threshold), strict=True):
        interval = _interval(change.difference, change.low, change.high)
        paired = replace(each, interval=interval, paired=True, n=change.n, patients=change.patients)
        coverage = _least(each.coverage, change.coverage)
        found.append(replace(paired, coverage=coverage, missing_classes=change.missing_classes))
    return found


def _unpaired(earlier: Evidence | None, later: Evidence) -> Evidence:
    if earlier is None or earlier.interval is None or later.interval is None:
        return replace(later, interval=None)
    return replace(
        later,
        interval=unpaired_difference(earlier.interval, later.interval),
        coverage=_least(earlier.coverage, later.coverage),
        patients=min((count for count in (earlier.patients, later.patients) if count is not None), default=None),
        missing_classes=tuple(sorted({*earlier.missing_classes, *later.missing_classes})),
    )


def _as_stored(figure: Row) -> Evidence:
    interval = _interval(figure["value"], figure["low"], figure["high"])
    key, better = Key.of(figure), figure["better"]
    return Evidence(key, dimensions(figure), better, interval, figure["n"], figure["coverage"], figure["patients"])


def _interval(value: float | None, low: float | None, high: float | None) -> Interval | None:
    if value is None or not math.isfinite(value):
        return None
    return Interval(value, -math.inf if low is None else low, math.inf if high is None else high)


def _least(*shares: float | None) -> float | None:
    return min((share for share in shares if share is not None), default=None)
