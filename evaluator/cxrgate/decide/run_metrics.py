"""One run's rows of `metrics`, and the statistics behind them, each read when a rule first needs it."""

from functools import cached_property

from duckdb import DuckDBPyConnection

from cxrgate.decide import stated_metrics
from cxrgate.decide.policy import Rule
from cxrgate.decide.selection import select
from cxrgate.errors import InputError
from cxrgate.runs.summaries import case_flow
from cxrgate.stats.cases import Cases, MetricKey, checked_direction
from cxrgate.stats.results import RunStatistics
from cxrgate.store import Row, fetch


class RunMetrics:
    def __init__(self, connection: DuckDBPyConnection, run: Row) -> None:
        self._connection, self.run = connection, run
        self._loaded: dict[bool, list[Row]] = {}

    @cached_property
    def flow(self) -> list[Row]:
        """Its rows of `case_flow`."""
        return case_flow(self._connection, self.run["run"])

    @cached_property
    def keeps_left_out(self) -> bool:
        """False for a run begun in store format 1, which has only the number of the cases that it left out."""
        query = "SELECT 1 FROM stored_runs WHERE run = ? AND listed IS NOT NULL"
        return bool(fetch(self._connection, query, [self.run["run"]]))

    @cached_property
    def held(self) -> RunStatistics:
        """Of the cases that the run holds."""
        return RunStatistics(Cases(self._connection, self.run["run"]), self.run["run"])

    @cached_property
    def listed(self) -> RunStatistics:
        """With the excluded and unpredicted cases too."""
        query = "SELECT 1 FROM stored_left_out WHERE run = ? AND kind NOT IN ('other_split', 'other_view') LIMIT 1"
        if not fetch(self._connection, query, [self.run["run"]]):
            return self.held
        return RunStatistics(Cases(self._connection, self.run["run"], with_left_out=True), self.run["run"])

    def selected_by(self, rule: Rule) -> list[Row]:
        # Most rules are on the whole run, whose metrics cost a fraction of all the subgroups'.
        if not self._loaded.get(True):
            try:
                return _selected(rule, self._rows(subgroups=False))
            except InputError:
                pass
        return _selected(rule, self._rows(subgroups=True))

    def named(self, keys: list[MetricKey]) -> list[Row]:
        """Those that this run has of the metrics that a rule selected in another."""
        return [row for row in self._rows(subgroups=any(key.subgroup_by for key in keys)) if MetricKey.of(row) in keys]

    def _rows(self, *, subgroups: bool) -> list[Row]:
        if subgroups not in self._loaded:
            query = "SELECT * FROM metrics WHERE run = ?" + ("" if subgroups else " AND subgroup_by IS NULL")
            rows = fetch(self._connection, query, [self.run["run"]])
            # A metric may have no direction, as a prevalence has none.
            for metric, better in {(row["metric"], row["better"]) for row in rows if row["better"] is not None}:
                checked_direction(metric, better)
            self._loaded[subgroups] = self._with_all_classes(rows)
        return self._loaded[subgroups]

    def _with_all_classes(self, rows: list[Row]) -> list[Row]:
        """A class that was asked for but not evaluated is no misspelling: its metrics exist, and are undefined."""
        parts = {name: its for statistic in self.held.all for name, its in statistic.class_parts().items()}
        absent = parts.keys() - {row["class"] for row in rows}
        shapes = {MetricKey.of(row)._replace(class_name=None): row for row in rows if row["class"] in parts}
        blank = dict.fromkeys(("n", "value", "low", "high", "coverage"))
        rows = rows + [row | blank | {"class": name} for name in absent for row in shapes.values()]
        return [row | parts.get(row["class"], {}) for row in rows]


def _selected(rule: Rule, rows: list[Row]) -> list[Row]:
    if rule.metric in stated_metrics.METRICS and (own := stated_metrics.figures_of(rule.metric, rows)):
        return [row | stated_metrics.stated_part(rule.metric, vars(rule)) for row in select(rule, own)]
    # The others are offered too, in case the rule misspells one.
    offered = stated_metrics.METRICS if any(row["metric"] == "ece" for row in rows) else ()
    return select(rule, rows + [{"metric": name} for name in offered])
