"""The two ways to make a run: ask a model, or import results."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxrgate import client
from cxrgate.client import background, connected
from cxrgate.errors import IncompleteError, InputError
from cxrgate.options import Model, RunOptions
from cxrgate.options.judges import JudgeGateway
from cxrgate.runs.confirmation import guessed, note_confirmation
from cxrgate.runs.identity import differences
from cxrgate.runs.jury.judge import Judge
from cxrgate.runs.jury.seating import jury_settings, seated
from cxrgate.runs.jury.stage import JudgingStage
from cxrgate.runs.ledger import Ledger, new_run_row, now, open_ledger
from cxrgate.runs.legacy import stored_reading
from cxrgate.runs.planning import Plan, make_plan
from cxrgate.runs.progress import showing_progress
from cxrgate.runs.recording import write_imported, write_in_batches
from cxrgate.runs.reusing import reuse_results
from cxrgate.runs.runner import Runner
from cxrgate.sources.changes import stamp
from cxrgate.store import Row, fetch
from cxrgate.task.benchmark import AnyImport, Benchmark, CaseSet, CaseT
from cxrgate.task.definition import resolved
from cxrgate.task.judged import conditions
from cxrgate.task.opening import read_as_legacy
from cxrgate.task.session import ImageSwap, RunStoppedError
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    """A run's name and database, and how many of this shard's cases were completed or failed."""

    name: str
    db: Path
    completed: int
    failed: int
    unjudged: int = 0
    """Calls to judges that failed."""


@dataclass(frozen=True)
class AuditRerun:
    """Marks a run as an audit's rerun of another."""

    name: str
    parent: Row
    swap: ImageSwap | None = None


def count_work(benchmark: Benchmark[CaseT], options: RunOptions) -> Row:
    """What a run would send. A conversation sends its images to the endpoint again on every turn."""
    cases = make_plan(benchmark, options).cases
    return {
        "cases": len(cases),
        "requests": sum(case.calls for case in cases),
        "images": sum(len(case.images) for case in cases),
        "image_bytes": sum(stamp(case.images).size for case in cases),
    }


def run_benchmark(
    benchmark: Benchmark[CaseT], model: Model, options: RunOptions, probe: AuditRerun | None = None
) -> RunResult:
    with connected(model) as connection, seated(benchmark.judging, model) as judges:
        described = background.wait_for(client.describe(connection, model.name, benchmark.needs))
        offered = list(map(_capability_name, described.capabilities))
        if benchmark.needs not in offered:
            can = " and ".join(offered) or "do nothing that we know"
            raise InputError(
                f"{benchmark.task.name} needs a model that can {benchmark.needs}, "
                f"but {model.name} can only {can}; check --model."
            )
        benchmark.adapt_to(described)
        benchmark.settings = {**benchmark.settings, **jury_settings(judges)}
        columns = {"origin": "endpoint", **_model_columns(described, model.name)}
        if probe:
            benchmark.left_out = {}
        else:
            read_legacy = functools.partial(_reopened_as_legacy, benchmark, described)
            benchmark = stored_reading(benchmark, read_legacy, lambda each: _row(each, options, columns), options)
        plan, row = _planned_row(benchmark, options, columns)
        row["recipe"]["model"] = _model_recipe(model)
        note_confirmation(row, described, model.gateway)
        if probe:
            row |= _probe_columns(probe, row)
        elif row["assumed"]:
            assumed = ", ".join(f"{name} = {row['model_settings'][name]}" for name in row["assumed"])
            log.warning(
                "assumed for %s: %s. A config file sets each; a wrong one gives wrong scores.", model.name, assumed
            )
        with open_ledger(benchmark, plan, options, row) as ledger:
            runner = Runner(benchmark, ledger, connection, probe.swap if probe else None)
            stage = JudgingStage(judges, ledger, options.concurrency, options.shard)
            _update_patients(ledger)
            # A policy is registered before the first call, so its run must make its own.
            reused = not (probe or options.fresh or options.policy_sha256) and reuse_results(benchmark, ledger)
            stage.test_judges()
            if ledger.remaining:
                _play(runner, ledger, options.concurrency)
            stage.judge_replies()
            if not (ledger.remaining or probe or reused or (judges and not ledger.row["finished_at"])):
                log.info("Run %s was already finished, so it made no calls; --fresh starts another.", ledger.name)
            ledger.store_intervals()
    if not probe:
        _review(benchmark, ledger)
    return RunResult(ledger.name, options.db, ledger.done_before + runner.completed, runner.failed, stage.failed)


def import_results(current: AnyImport[CaseT], options: RunOptions) -> RunResult:
    way = None
    if current.judging and isinstance(current.options, JudgeGateway):
        way = current.options.way_to_judges()
        options = dataclasses.replace(options, concurrency=current.options.concurrency)
    with seated(current.judging, way) as judges:
        current.settings = {**current.settings, **jury_settings(judges)}
        return _import(current, options, judges)


def _import(current: AnyImport[CaseT], options: RunOptions, judges: Sequence[Judge]) -> RunResult:
    columns = {"origin": "import", "model": current.model}
    benchmark = stored_reading(
        current, lambda: read_as_legacy(current), lambda each: _row(each, options, columns), options
    )
    plan, row = _planned_row(benchmark, options, columns)
    with open_ledger(benchmark, plan, options, row) as ledger:
        if not ledger.remaining:
            log.info("Run %s already holds these results.", ledger.name)
        failed = write_imported(ledger.journal, benchmark, ledger.remaining, now())
        stage = JudgingStage(judges, ledger, options.concurrency, None)
        stage.test_judges()
        stage.judge_replies()
        ledger.store_intervals()
    for warning, count in benchmark.warnings.items():
        log.warning("in %d of %d cases %s", count, len(plan.cases) - failed, warning)
    _review(benchmark, ledger)
    return RunResult(ledger.name, options.db, len(plan.cases) - failed, failed, stage.failed)


def _review(benchmark: CaseSet[CaseT], ledger: Ledger[CaseT]) -> None:
    if benchmark.task.review:
        with ledger.store.reading() as connection:
            resolved(benchmark.task.review)(connection, ledger.name)


def _row(benchmark: CaseSet[CaseT], options: RunOptions, columns: Row) -> Row:
    """Enough of a run's row to name it."""
    return new_run_row(benchmark, make_plan(benchmark, options), options, **columns)


def _planned_row(benchmark: CaseSet[CaseT], options: RunOptions, columns: Row) -> tuple[Plan[CaseT], Row]:
    plan = make_plan(benchmark, options, read_headers=True)
    row = new_run_row(benchmark, plan, options, **columns)
    row["notes"] += plan.notes
    row["recipe"]["ungrouped_by_patient_id"] = plan.ungrouped_by_patient_id
    return plan, row


def _reopened_as_legacy(benchmark: Benchmark[CaseT], model: pb.Model) -> Benchmark[CaseT]:
    legacy = read_as_legacy(benchmark)
    legacy.adapt_to(model)
    return legacy


def _update_patients(ledger: Ledger[CaseT]) -> None:
    """An image that was missing or damaged may now be there, with the PatientID that its case lacked."""
    if not ledger.failed_before:
        return
    patients = {case.id: case.patient for case in ledger.remaining if case.id in ledger.failed_before}
    with ledger.store.reading() as connection:
        query = """
            SELECT * EXCLUDE (run) FROM stored_cases WHERE run = $run
                AND case_id IN (SELECT case_id FROM stored_results WHERE run = $run AND NOT completed)"""
        rows = fetch(connection, query, {"run": ledger.name})
    changed = (row for row in rows if patients.get(row["case_id"]) not in (None, row["patient"]))
    write_in_batches(
        ledger.journal, ({"stored_cases": [row | {"patient": patients[row["case_id"]]}]} for row in changed)
    )


def _play(runner: Runner[CaseT], ledger: Ledger[CaseT], concurrency: int) -> None:
    total = ledger.done_before + len(ledger.remaining)

    def how_to_resume() -> str:
        done = ledger.done_before + runner.completed
        return f"Run {ledger.name} has {done} of {total} cases stored; the same command (without --fresh) resumes it."

    if ledger.done_before:
        log.info("Resuming %s: %d of %d cases remain.", ledger.name, len(ledger.remaining), total)
    try:
        with showing_progress(ledger.row["probe"] or ledger.name, total, ledger.done_before) as advance:
            background.wait_for(runner.play(concurrency, advance))
    except RunStoppedError as error:
        if ledger.had_intervals:
            ledger.store_intervals()
        # With nothing answered yet, a wrong address, key or model name is bad input rather than an interruption.
        if error.misconfigured and not ledger.row["model_version"] and not ledger.done_before + runner.completed:
            raise InputError(str(error)) from error
        raise IncompleteError(f"{error} {how_to_resume()}") from error
    except (KeyboardInterrupt, SystemExit):
        log.info("Stopped. %s", how_to_resume())
        raise
    for warning, count in runner.warnings.items():
        if count > 1:
            log.warning("%d cases in all: %s", count, warning)


def _capability_name(capability: pb.Capability.ValueType) -> str:
    return pb.Capability.Name(capability).removeprefix("CAPABILITY_").lower()


def _model_columns(described: pb.Model, name: str) -> Row:
    return {
        "model": name,
        "model_version": described.version or None,
        "model_settings": {setting.name: setting.value for setting in described.settings},
        "assumed": guessed(described),
    }


def _probe_columns(probe: AuditRerun, row: Row) -> Row:
    parent = probe.parent
    # The model may have moved to another address, and the probe is then still the same run.
    address = {name: value for name, value in parent["model_settings"].items() if name == "endpoint"}
    served = {
        "model": row["model"],
        "model_version": row["model_version"],
        "model_settings": row["model_settings"] | address,
    }
    judges = {name: row["settings"][name] for name in (conditions.NAMES, conditions.SETUP) if name in row["settings"]}
    if changes := differences(parent, parent | served | {"settings": parent["settings"] | judges}):
        raise InputError(f"Run {parent['run']} cannot be audited, because this differs: {'; '.join(changes)}.")
    kept = {name: parent[name] for name in ("model_version", "model_settings")}
    if judges:
        kept["settings"] = row["settings"] | {conditions.ADDRESSES: parent["settings"][conditions.ADDRESSES]}
    return {"parent": parent["run"], "probe": probe.name, **kept}


def _model_recipe(model: Model) -> dict[str, Any]:
    """Where the model was, for an audit. An address that may hold a password or a key is not stored."""
    fields = dataclasses.asdict(model)
    if set(model.endpoint or "") & set("@?#"):
        fields["endpoint"] = None
    files = ("config", "gateway_ca", "gateway_cert", "gateway_key", "gateway_token_file")
    return fields | {name: str(Path(fields[name]).absolute()) for name in files if fields[name]}
