"""The Python API. Each call blocks, and works the same in a script and in a notebook's running event loop."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import duckdb
from duckdb import DuckDBPyRelation

from cxrgate.audit import auditing
from cxrgate.decide.compare import compare
from cxrgate.decide.gate import gate
from cxrgate.decide.policy import load_policy
from cxrgate.decide.thresholds import set_thresholds
from cxrgate.options import DEFAULT_DB, Generation, Model, RunOptions
from cxrgate.report import write_report
from cxrgate.runs.planning import read_exclusions
from cxrgate.runs.running import RunResult, run_benchmark
from cxrgate.store import Store
from cxrgate.store.queries import user_query
from cxrgate.tables.options import Uncertain
from cxrgate.task.benchmark import Benchmark, CaseT
from cxrgate.tasks.chexpercept.benchmark import CheXpercept
from cxrgate.tasks.chexpercept.results_file import import_results_file
from cxrgate.tasks.chexpercept.wording import OUR_WORDING, read_wording
from cxrgate.tasks.classify.benchmark import Classification
from cxrgate.tasks.classify.imported import import_predictions
from cxrgate.tasks.classify.options import ClassifyOptions
from cxrgate.tasks.classify.sanity import warn_of_flat_scores
from cxrgate.tasks.questions.benchmark import Questions
from cxrgate.tasks.segment.benchmark import Scoring, Segment, import_masks

log = logging.getLogger(__name__)

File = Path | str
PerClass = float | Mapping[str, float]
Parser = Literal["careful", "published"]


class ImportKeywords(TypedDict, total=False):
    name: str
    fresh: bool
    tags: Mapping[str, str]
    exclude: File
    policy: File
    group_by: Sequence[str]


class RunKeywords(ImportKeywords, total=False):
    concurrency: int
    limit: int
    shard: tuple[int, int]


@dataclass(frozen=True)
class Run:
    """Failed cases are left out of the figures; the same call tries them again."""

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
        with Store(self._db).reading() as connection, user_query(connection, query, parameters) as relation:
            return _memory().from_arrow(relation.to_arrow_table())

    def run_chexpercept(
        self,
        folder: File,
        model: Model,
        *,
        oracle: Literal["implicit", "explicit", "none"] = "implicit",
        parser: Parser = "careful",
        wording: File | None = None,
        generation: Generation | None = None,
        **options: Unpack[RunKeywords],
    ) -> Run:
        texts = read_wording(Path(wording)) if wording else OUR_WORDING
        benchmark = CheXpercept(
            Path(folder),
            oracle=oracle,
            parser=parser,
            wording=texts,
            generation=generation,
            excluded=read_exclusions(_path(options.get("exclude"))),
        )
        return _public(self._run(benchmark, model, options))

    def run_classify(
        self,
        labels: File,
        model: Model,
        *,
        images: File | None = None,
        classes: File | Sequence[str] | None = None,
        uncertain: Uncertain | None = None,
        by_study: bool = False,
        views: str | Sequence[str] | None = None,
        patient_column: str | None = None,
        generation: Generation | None = None,
        **options: Unpack[RunKeywords],
    ) -> Run:
        choices = ClassifyOptions(
            images=_path(images),
            classes=_listed(classes),
            uncertain=uncertain,
            by_study=by_study,
            views=_listed(views),
            patient_column=patient_column,
        )
        result = self._run(Classification(Path(labels), choices, generation), model, options)
        warn_of_flat_scores(result)
        return _public(result)

    def run_segment(
        self,
        cases: File,
        model: Model,
        *,
        classes: str | None = None,
        home: str | None = None,
        catastrophic_below: float = Scoring.catastrophic_below,
        patient_column: str | None = None,
        **options: Unpack[RunKeywords],
    ) -> Run:
        scoring = Scoring(
            classes=classes, home=home, catastrophic_below=catastrophic_below, patient_column=patient_column
        )
        return _public(self._run(Segment(Path(cases), scoring), model, options))

    def run_questions(
        self,
        questions: File,
        model: Model,
        *,
        system: str = "",
        patient_column: str | None = None,
        generation: Generation | None = None,
        **options: Unpack[RunKeywords],
    ) -> Run:
        benchmark = Questions(Path(questions), system=system, generation=generation, patient_column=patient_column)
        return _public(self._run(benchmark, model, options))

    def import_chexpercept(
        self, folder: File, results: File, *, parser: Parser = "careful", **options: Unpack[ImportKeywords]
    ) -> Run:
        chosen = self._options(options, ImportKeywords)
        return _public(import_results_file(Path(folder), Path(results), chosen, parser=parser))

    def import_classify(
        self,
        labels: File,
        predictions: File,
        *,
        classes: File | Sequence[str] | None = None,
        uncertain: Uncertain | None = None,
        by_study: bool = False,
        views: str | Sequence[str] | None = None,
        patient_column: str | None = None,
        logits: bool = False,
        score_range: tuple[float, float] | None = None,
        **options: Unpack[ImportKeywords],
    ) -> Run:
        choices = ClassifyOptions(
            classes=_listed(classes),
            uncertain=uncertain,
            by_study=by_study,
            views=_listed(views),
            patient_column=patient_column,
        )
        chosen = self._options(options, ImportKeywords)
        if score_range is not None:
            low, high = score_range
            score_range = float(low), float(high)
        files = Path(labels), Path(predictions)
        return _public(import_predictions(*files, choices, chosen, logits=logits, score_range=score_range))

    def import_segment(
        self,
        cases: File,
        masks: File,
        *,
        classes: str | None = None,
        home: str | None = None,
        catastrophic_below: float = Scoring.catastrophic_below,
        patient_column: str | None = None,
        **options: Unpack[ImportKeywords],
    ) -> Run:
        scoring = Scoring(
            classes=classes, home=home, catastrophic_below=catastrophic_below, patient_column=patient_column
        )
        return _public(import_masks(Path(cases), Path(masks), scoring, self._options(options, ImportKeywords)))

    def thresholds(
        self,
        run: Run | str,
        *,
        threshold: PerClass | None = None,
        sensitivity: PerClass | None = None,
        on: Run | str | None = None,
        prevalence: PerClass | None = None,
    ) -> DuckDBPyRelation:
        """Sets those that are given, and gives the run's rows of `class_metrics`."""
        if any(value is not None for value in (threshold, sensitivity, on, prevalence)):
            set_thresholds(
                self._db,
                _name(run),
                thresholds=_by_class(threshold),
                sensitivity=_by_class(sensitivity),
                chosen_on=_name(on) if on else None,
                prevalence=_by_class(prevalence),
            )
        return self.sql("FROM class_metrics WHERE run = ?", [_name(run)])

    def compare(self, baseline: Run | str, candidate: Run | str, *, by: Sequence[str] = ()) -> DuckDBPyRelation:
        """Rows of the view `comparisons`."""
        comparison = compare(self._db, _name(baseline), _name(candidate), by)
        for note in comparison.notes:
            log.warning("%s", note)
        latest = "FROM comparisons WHERE baseline = ? AND run = ? QUALIFY compared_at = max(compared_at) OVER ()"
        return self.sql(latest, [comparison.baseline, comparison.candidate])

    def gate(self, policy: File, run: Run | str, *, baseline: Run | str | None = None) -> Verdict:
        verdict = gate(self._db, load_policy(Path(policy)), _name(run), _name(baseline) if baseline else None)
        rules = self.sql("FROM verdict_rules WHERE run = ? AND decided_at = ?", [verdict.run, verdict.decided_at])
        return Verdict(verdict.result, verdict.notes, rules, verdict.counts["scored"], verdict.counts["patients"])

    def audit(
        self,
        run: Run | str,
        *,
        probes: Sequence[str] | None = None,
        sample: int | None = auditing.AuditOptions.sample,
        seed: int = 0,
        train: Sequence[File] = (),
    ) -> DuckDBPyRelation:
        """Rows of the view `audit_findings`."""
        options = auditing.AuditOptions(probes=probes, sample=sample, seed=seed, train=[Path(path) for path in train])
        auditing.audit(self._db, _name(run), options)
        return self.sql("FROM audit_findings WHERE run = ? ORDER BY position", [_name(run)])

    def report(self, *runs: Run | str, out: File, with_images: bool = False, with_case_ids: bool = False) -> None:
        names = [_name(run) for run in runs]
        write_report(self._db, names, Path(out), with_images=with_images, with_case_ids=with_case_ids)

    def _run(self, benchmark: Benchmark[CaseT], model: Model, options: Mapping[str, Any]) -> RunResult:
        return run_benchmark(benchmark, model, self._options(options, RunKeywords))

    def _options(self, given: Mapping[str, Any], known: type) -> RunOptions:
        if unknown := given.keys() - known.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        paths: dict[str, Any] = {name: _path(given.get(name)) for name in ("exclude", "policy")}
        return RunOptions(db=self._db, **{**given, **paths})


@cache
def _memory() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def _public(result: RunResult) -> Run:
    if result.failed:
        log.warning("%d cases of run %s failed, and are left out of its figures.", result.failed, result.name)
    return Run(result.name, result.completed, result.failed)


def _name(run: Run | str) -> str:
    return run if isinstance(run, str) else run.name


def _by_class(values: PerClass | None) -> dict[str | None, float]:
    if isinstance(values, Mapping):
        return {name: values[name] for name in values}
    return {} if values is None else {None: values}


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _listed(classes: File | Sequence[str] | None) -> str | None:
    if classes is None:
        return None
    return str(classes) if isinstance(classes, Path | str) else ",".join(classes)
