"""One object that says everything about a task. It is imported for --help, so it names its heavy parts as text."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from cxrgate.options import TaskOptions
from cxrgate.phrasing import sql_text

Reference = str | Callable[..., Any]
"""A class or function, or its name as "package.module:name", which is imported on first use."""


def resolved(reference: Reference) -> Callable[..., Any]:
    found: Callable[..., Any] = pkgutil.resolve_name(reference) if isinstance(reference, str) else reference
    return found


@dataclass(frozen=True)
class Command:
    """`cxrgate run TASK` or `cxrgate import TASK`, and the method of `Results` that does the same."""

    help: str
    options: type[TaskOptions]
    reader: Reference
    """Takes the options, and gives a `Benchmark` for a run or an `Import` for an import."""


@dataclass(frozen=True)
class Metric:
    """What policies and reports know of a metric. Its values and direction are in the task's SQL."""

    name: str
    title: str
    _: KW_ONLY
    from_0_to_1: bool = True
    """A policy that asks for more than 1 is then refused."""
    percent: bool = False
    """The report shows it as a percentage."""
    at_threshold: bool = False
    """A rule on it must state an operating point."""
    defined_by: Sequence[str] = ()
    """Settings that change its meaning, which a verdict names beside it."""
    compared: bool = True
    """`compare` prints it without being asked."""

    @property
    def in_a_sentence(self) -> str:
        """A title that is the name of a person or an abbreviation keeps its capital."""
        first, *rest = self.title.split(" ")
        return " ".join([first if first == "Dice" or not first[1:].islower() else first.lower(), *rest])


@dataclass(frozen=True)
class Condition:
    """A setting on which comparable runs agree."""

    setting: str
    _: KW_ONLY
    required: bool = True
    """Runs that differ in it are refused. Otherwise the difference is named beside the result."""
    usual: str | None = None
    """A value that is left out of the name of a leaderboard's board."""
    called: str | None = None
    """Its name in messages, if not the setting's own."""


@dataclass(frozen=True)
class Probe:
    """A change to the picture that should not change the score."""

    name: str
    condition: str
    """How a finding begins, such as "With the image mirrored"."""
    perturb: Reference
    """Takes 8-bit pixels and a seed, and gives new pixels."""
    _: KW_ONLY
    follows: Reference | None = None
    """For a probe that moves the anatomy, which the benchmark undoes in its results (see `Benchmark.probe`).
    Takes a connection, a run and its rerun; gives each case's share of results that moved with the anatomy."""


@dataclass(frozen=True, kw_only=True)
class Auditing:
    metrics: Sequence[str] = ()
    """Those whose change is measured; findings go by the first. By default the headline.

    The first must run from 0 to 1, and all must be better when higher.
    """
    probes: Sequence[Probe] = ()
    """Besides those that every task has."""
    agreement: Reference | None = None
    """Takes a connection, a run, its rerun and whether options were shuffled; gives each case's share of equal results.
    By default a case agrees when its value of the first metric is within 0.001."""
    images_screened: int | None = None
    """How many of a case's images the leakage screen looks at; by default all."""


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    title: str
    folder: Path
    """Holds sql/tables, sql/views, and optionally summary.sql and report/."""
    metrics: Sequence[Metric]
    """The first is the headline, on which the leaderboard ranks."""
    run: Command | None = None
    import_: Command | None = None
    conditions: Sequence[Condition] = ()
    auditing: Auditing = Auditing()
    export_view: str = "case_values"
    """What `cxrgate export` writes, unless the run has scores for classes."""
    parsers: Sequence[str] = ()
    """Those with which `cxrgate rescore` can read its replies again."""
    oracle_checks: Reference | None = None
    """Takes a conversation's steps, and gives for a step those that an oracle checks before it."""
    review: Reference | None = None
    """Takes a connection and a run that has just ended, and logs what looks wrong with its results."""
    caveats: Reference | None = None
    """Takes a connection and a row of `runs`, and gives sentences to show wherever the run's metrics are."""
    comparison_notes: Reference | None = None
    """Takes the differences between two runs, and gives sentences to print beside them."""
    summary_reuses: Mapping[str, str] = field(default_factory=dict)
    """Costly views that summary.sql reads more than once, each with a filter for the rows that it needs."""
    kept_views: Sequence[str] = ()
    """Costly views that read a summarised run's rows from a table `stored_VIEW`, which is filled from them."""
    upgrade_recipe: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """From a recipe that an earlier version stored, to values for today's options."""

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    @property
    def audited_metrics(self) -> Sequence[str]:
        return self.auditing.metrics or (self.headline.name,)

    def metric(self, name: str) -> Metric:
        """One that the task does not declare goes by its own name."""
        undeclared = Metric(name, name.replace("_", " ").capitalize(), from_0_to_1=False)
        return next((metric for metric in self.metrics if metric.name == name), undeclared)

    def checked_by_oracle(self, steps: Sequence[str]) -> list[Sequence[str]]:
        return list(resolved(self.oracle_checks)(steps).values()) if self.oracle_checks else []

    def declared_views(self) -> dict[str, str]:
        """What SQL needs to know of the task, as views that stay in the file when the task is uninstalled."""
        task, suffix = _literal(self.name), self.name.replace("-", "_")
        headline, audited = _literal(self.headline.name), _literal(self.audited_metrics[0])
        queries = {f"headline_{suffix}": f"SELECT {task} AS task, {headline} AS metric, {audited} AS audited_metric"}
        rows = ", ".join(
            f"({place}, {_literal(each.called or each.setting)}, {_literal(each.setting)}, "
            f"{each.required}, {_literal(each.usual)})"
            for place, each in enumerate(self.conditions, 1)
        )
        if rows:
            queries[f"conditions_{suffix}_settings"] = (
                "SELECT run, position, name, settings[setting] AS value, required, value = usual_value AS usual "
                f"FROM stored_runs, (VALUES {rows}) AS asked (position, name, setting, required, usual_value) "
                f"WHERE task = {task}"
            )
        return {name: f"CREATE OR REPLACE VIEW {name} AS {query};" for name, query in queries.items()}


def _literal(text: str | None) -> str:
    return "NULL::VARCHAR" if text is None else sql_text(text)
