"""The Python API. Each call blocks, and works the same in a script and in a notebook's running event loop."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation

from cxrgate.api import starting
from cxrgate.api.signatures import taking
from cxrgate.audit.auditing import audit
from cxrgate.audit.options import AuditOptions
from cxrgate.check import check_model
from cxrgate.decide.compare import compare
from cxrgate.decide.gate import gate
from cxrgate.decide.planning.plan import plan
from cxrgate.decide.policy import load_policy
from cxrgate.decide.thresholds import set_thresholds
from cxrgate.monitor.monitoring import monitor
from cxrgate.monitor.periods import Period
from cxrgate.options import (
    DEFAULT_DB,
    CheckOptions,
    ExportOptions,
    ImportOptions,
    Model,
    RunOptions,
    TaskOptions,
    per_class,
)
from cxrgate.options.declaration import as_table, build
from cxrgate.options.relabelling import ReadsOptions, RelabelOptions
from cxrgate.report import write_report
from cxrgate.runs.deleting import delete_runs
from cxrgate.runs.export import export_run
from cxrgate.runs.merging import merge_shards
from cxrgate.runs.reads import reader_notes, store_reads
from cxrgate.runs.relabelling import relabel
from cxrgate.runs.running import RunResult
from cxrgate.store import Store, find_run, resolve_run
from cxrgate.store.queries import user_query
from cxrgate.task.definition import Command, Task
from cxrgate.task.registry import installed_tasks
from cxrgate.terminal import PrintableRecords

log = logging.getLogger(__name__)
logging.getLogger("cxrgate").addHandler(PrintableRecords())

File = Path | str
PerClass = float | Mapping[str, float]


@dataclass(frozen=True)
class Run:
    """Failed cases are left out of the metrics; the same call tries them again."""

    name: str
    completed: int
    failed: int


@dataclass(frozen=True)
class Verdict:
    """True only when it is a pass."""

    result: Literal["pass", "fail", "inconclusive"]
    notes: tuple[str, ...]
    rules: DuckDBPyRelation = dataclasses.field(repr=False)
    cases: int = 0
    patients: int = 0

    def __bool__(self) -> bool:
        return self.result == "pass"


class Results:
    """A results file. It is open only during a call, so a notebook never locks out a run."""

    def __init__(self, db: File = DEFAULT_DB) -> None:
        self._db = Path(db).absolute()

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> DuckDBPyRelation:
        """The rows as they are now, in memory. Relations from any `Results` can be joined."""
        return _rows(Store(self._db), query, parameters)

    if TYPE_CHECKING:
        # `run_TASK` and `import_TASK` are added below, for each installed task.
        def __getattr__(self, name: str) -> Callable[..., Run]: ...

    @taking(options=CheckOptions)
    def check(self, model: Model, options: CheckOptions) -> DuckDBPyRelation:
        """A row for each check of an endpoint: its result, what was seen, and any fix. The database is not touched."""
        rows = [dataclasses.asdict(finding) for finding in check_model(model, options)]
        return _memory().from_arrow(pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(rows[0], pa.string()))))

    @taking(options=ExportOptions)
    def export(self, run: Run | str, options: ExportOptions) -> int:
        """Writes a run's scores or responses, and gives the number of rows."""
        return export_run(self._db, _name(run), options)

    def merge(self, *shards: File, name: str | None = None) -> Run:
        """Joins the shards of a run into this file."""
        merged = merge_shards([Path(shard) for shard in shards], self._db, name)
        if merged.missing:
            log.warning("Run %s still lacks shards %s.", merged.run, ", ".join(merged.missing))
        return self._stored_run(merged.run)

    def thresholds(
        self,
        run: Run | str,
        *,
        threshold: PerClass | None = None,
        sensitivity: PerClass | None = None,
        specificity: PerClass | None = None,
        confidence: float | None = None,
        on: Run | str | None = None,
        prevalence: PerClass | None = None,
    ) -> DuckDBPyRelation:
        """Sets those that are given, and gives the run's rows of `class_metrics`."""
        if any(value is not None for value in (threshold, sensitivity, specificity, confidence, on, prevalence)):
            set_thresholds(
                self._db,
                _name(run),
                thresholds=per_class("threshold", threshold),
                sensitivity=per_class("sensitivity", sensitivity),
                specificity=per_class("specificity", specificity),
                confidence=confidence,
                chosen_on=_name(on) if on else None,
                prevalence=per_class("prevalence", prevalence),
            )
        return self.sql("FROM class_metrics WHERE run = ?", [self._stored_name(run)])

    def readers(
        self, run: Run | str, *reads: Any, id_column: str | None = None, uncertain: str | None = None
    ) -> DuckDBPyRelation:
        """Stores the reads, if any are given, and gives the run's rows of `reader_metrics`."""
        options = build(ReadsOptions, {"id_column": id_column, "uncertain": uncertain})
        name = store_reads(self._db, _name(run), [as_table(each, "reads") for each in reads], options)
        with Store(self._db).reading() as connection:
            for note in reader_notes(connection, name):
                log.warning("%s", note)
        return self.sql("FROM reader_metrics WHERE run = ? ORDER BY position, reader", [name])

    @taking(options=RelabelOptions)
    def relabel(self, run: Run | str, labels: Any, options: RelabelOptions) -> Run:
        """A new run of the same results against corrected labels. The view `label_changes` has what changed."""
        return self._stored_run(relabel(self._db, _name(run), as_table(labels, "labels"), options))

    def compare(
        self, baseline: Run | str, candidate: Run | str, *, by: Sequence[str] = (), method: str | None = None
    ) -> DuckDBPyRelation:
        """Rows of the view `comparisons`."""
        store = Store(self._db)
        comparison = compare(store, _name(baseline), _name(candidate), by, method)
        for note in comparison.notes:
            log.warning("%s", note)
        latest = "FROM comparisons WHERE baseline = ? AND run = ? QUALIFY compared_at = max(compared_at) OVER ()"
        return _rows(store, latest, [comparison.baseline, comparison.candidate])

    def gate(self, policy: File | Mapping[str, Any], run: Run | str, *, baseline: Run | str | None = None) -> Verdict:
        store = Store(self._db)
        verdict = gate(store, load_policy(policy), _name(run), _name(baseline) if baseline else None)
        rules = _rows(store, "FROM verdict_rules WHERE run = ? AND decided_at = ?", [verdict.run, verdict.decided_at])
        return Verdict(verdict.result, verdict.notes, rules, verdict.counts["scored"], verdict.counts["patients"])

    def plan(
        self,
        policy: File | Mapping[str, Any],
        *,
        pilot: Run | str | None = None,
        baseline: Run | str | None = None,
        expect: Mapping[int, float] | None = None,
        prevalence: float | None = None,
        power: float = 0.8,
    ) -> DuckDBPyRelation:
        """A row for each rule, with the positives and cases that it needs. `expect` is by the rule's number, from 1."""
        runs = {name: _name(run) for name, run in (("pilot", pilot), ("baseline", baseline)) if run}
        sizes = plan(self._db, load_policy(policy), **runs, expect=expect, prevalence=prevalence, power=power)
        kinds = dict.fromkeys(("rule", "positives", "cases"), pa.int64())
        kinds |= dict.fromkeys(("expected", "power"), pa.float64())
        rows = [dataclasses.asdict(size) for size in sizes]
        schema = pa.schema({name: kinds.get(name, pa.string()) for name in rows[0]})
        return _memory().from_arrow(pa.Table.from_pylist(rows, schema))

    def monitor(self, run: Run | str, *, reference: Run | str, by: Period = "month") -> DuckDBPyRelation:
        """Rows of the view `drift_metrics`, with `result`: steady, alarm or inconclusive."""
        outcome = monitor(self._db, _name(run), _name(reference), by)
        for note in outcome.notes:
            log.warning("%s", note)
        query = "SELECT *, ? AS result FROM drift_metrics WHERE run = ? ORDER BY period, class NULLS FIRST, metric"
        return self.sql(query, [outcome.result, outcome.run])

    def delete(self, *runs: Run | str) -> list[str]:
        """Removes the runs from the file for good, and gives their names with those of their audits' reruns."""
        return delete_runs(self._db, [_name(run) for run in runs])

    @taking(options=AuditOptions)
    def audit(self, run: Run | str, options: AuditOptions, *, model: Model | None = None) -> DuckDBPyRelation:
        """Rows of the view `audit_findings`. `model` is another way to the run's own model."""
        audit(self._db, _name(run), options, model)
        return self.sql("FROM audit_findings WHERE run = ? ORDER BY position", [self._stored_name(run)])

    def report(
        self,
        *runs: Run | str,
        out: File,
        with_images: bool = False,
        with_case_ids: bool = False,
        with_reports: bool = False,
        study: File | Mapping[str, Any] | None = None,
    ) -> None:
        """`study` is a study file, or a dict of what it would hold."""
        names = [_name(run) for run in runs]
        write_report(
            self._db,
            names,
            Path(out),
            with_images=with_images,
            with_case_ids=with_case_ids,
            with_reports=with_reports,
            study=study if study is None or isinstance(study, Mapping) else Path(study),
        )

    def _stored_run(self, name: str) -> Run:
        with Store(self._db).reading() as connection:
            row = find_run(connection, name)
        return _public(RunResult(name, self._db, row["completed"], row["failed"]))

    def _stored_name(self, run: Run | str) -> str:
        with Store(self._db).reading() as connection:
            return resolve_run(connection, _name(run))


def _add_run(task: Task, command: Command) -> None:
    def run(self: Results, chosen: TaskOptions, model: Model, options: RunOptions) -> Run | dict[str, int]:
        options = dataclasses.replace(options, db=self._db)
        if options.dry_run:
            return starting.count_work(task, chosen, options)
        return _public(starting.run(task, chosen, model, options))

    _add(f"run_{task.name}", run, command, RunOptions)


def _add_import(task: Task, command: Command) -> None:
    def import_(self: Results, chosen: TaskOptions, options: ImportOptions) -> Run:
        return _public(starting.import_(task, chosen, dataclasses.replace(options, db=self._db)))

    _add(f"import_{task.name}", import_, command, ImportOptions)


def _add(name: str, method: Callable[..., Any], command: Command, shared: type) -> None:
    method.__name__, method.__doc__ = name.replace("-", "_"), command.help
    method.__qualname__ = f"Results.{method.__name__}"
    setattr(Results, method.__name__, taking(chosen=command.options, options=shared)(method))


for each in installed_tasks().usable.values():
    if each.run:
        _add_run(each, each.run)
    if each.import_:
        _add_import(each, each.import_)


@cache
def _memory() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def _rows(store: Store, query: str, parameters: object) -> DuckDBPyRelation:
    with store.reading(limited=False) as connection, user_query(connection, store.path, query, parameters) as relation:
        return _memory().from_arrow(relation.to_arrow_table())


def _public(result: RunResult) -> Run:
    if result.failed:
        log.warning("%d cases of run %s failed, and are left out of its figures.", result.failed, result.name)
    if result.unjudged:
        log.warning("%d calls to the judges of run %s failed, which lowers coverage.", result.unjudged, result.name)
    return Run(result.name, result.completed, result.failed)


def _name(run: Run | str) -> str:
    return run if isinstance(run, str) else run.name
