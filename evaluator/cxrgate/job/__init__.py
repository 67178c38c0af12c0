"""One pod of a Kubernetes Job: it runs a shard, and the last to finish merges, gates and reports.

The steps are child processes, so that one that crashes or is killed for memory cannot pass for a verdict.
"""

import dataclasses
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from cxrgate.client import background, connected
from cxrgate.decide.policy import load_policy
from cxrgate.errors import IN_JOB, IncompleteError, InputError
from cxrgate.job.progress import Progress, has_passed, locked, progress_in
from cxrgate.options import DEFAULT_DB, Model
from cxrgate.report.study import load_study
from cxrgate.runs.merging import merge_shards
from cxrgate.stopping import before_ending
from cxrgate.store import Store, fetch, resolve_run
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)

PASSES = 3
"""How often a shard goes through its failed cases before the gate is left to judge the coverage."""

_OWN_OPTIONS = ("--db", "--name", "--shard", "--policy", "--fresh", "--dry-run", "--help", "--model", "--gateway")


class Status(IntEnum):
    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    RETRY = 75  # EX_TEMPFAIL


@dataclass(frozen=True, kw_only=True)
class Job:
    run: str
    """Shared by the pods of one Job, and by no other."""
    results: Path
    shard: tuple[int, int]
    model: Model
    arguments: Sequence[str]
    """What follows `cxrgate run`, less the model."""
    evaluation: str
    policy: Path | None = None
    baseline: str | None = None
    study: Path | None = None

    @property
    def db(self) -> Path:
        return self.results / DEFAULT_DB

    @property
    def folder(self) -> Path:
        return self.results / self.run

    def shard_db(self, index: int) -> Path:
        return self.folder / "shards" / f"{index}.duckdb"


def run_job(job: Job) -> Status:
    _check(job)
    job.folder.mkdir(parents=True, exist_ok=True)
    try:
        # Kubernetes may start two pods for one index. The second waits, and finds the work done.
        with locked(job.folder / f".{job.shard[0]}.lock"):
            return _take_part(job)
    except IncompleteError as error:
        log.warning("%s", error)
        return Status.RETRY


def _take_part(job: Job) -> Status:
    index, count = job.shard
    with progress_in(job.folder) as progress:
        if job.baseline and not progress.first("baseline"):
            progress.add("baseline", _find_baseline(job, job.baseline))
        done = str(index) in progress.all("done")
    if not done:
        _run_shard(job)
    # A shard reports and counts under one lock, so of those that finish together exactly one finds itself last.
    with progress_in(job.folder) as progress:
        progress.add("done", index)
        if waiting := count - len(set(progress.all("done"))):
            log.info("Shard %d/%d is done. The last of the %d left gives the verdict.", index, count, waiting)
            return Status.PASS
        return _conclude(job, progress)


def _check(job: Job) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,199}", job.run, re.ASCII):
        raise InputError(f"{job.run!r} cannot name a folder; keep --name and --uid to letters, digits and hyphens.")
    if not job.model.gateway or job.model.endpoint or job.model.config or job.model.api_key_env:
        raise InputError("The shards of a job share a gateway; give --gateway HOST:PORT, not --endpoint or --config.")
    for argument in job.arguments:
        if (option := argument.partition("=")[0]) in _OWN_OPTIONS:
            raise InputError(f"A job decides {option} itself; remove it from the benchmark's arguments.")
    if job.study:
        load_study(job.study)
    rules = load_policy(job.policy).rules if job.policy else ()
    if not job.baseline and any(rule.no_worse_than_baseline_by is not None for rule in rules):
        raise InputError("The policy has a rule against a baseline; name the baseline, or remove the rule.")
    if job.baseline and not job.policy:
        raise InputError("A baseline is used only by a policy; add one with `no_worse_than_baseline_by`.")


def _find_baseline(job: Job, name: str) -> str:
    """The run of this name, or else the newest run of the evaluation of this name that passed."""
    runs = []
    if job.db.exists():
        with Store(job.db).reading() as connection:
            name = resolve_run(connection, name)
            query = """
                SELECT run FROM runs WHERE $name IN (run, tags['evaluation']) AND probe IS NULL
                ORDER BY run <> $name, started_at DESC"""
            runs = [row["run"] for row in fetch(connection, query, {"name": name})]
    for run in runs:
        if run == name or has_passed(job.results / run):
            log.info("The baseline is run %s.", run)
            return str(run)
    raise InputError(
        f"The baseline {name} is neither a run in {job.db} nor an evaluation that has passed there; "
        "let that evaluation finish first, or name a run that `cxrgate runs` lists."
    )


def _run_shard(job: Job) -> None:
    index, count = job.shard
    _wait_for_model(job.model, job.model.gateway_wait)
    own: list[str | Path] = ["--db", job.shard_db(index), "--name", job.run, "--shard", f"{index}/{count}"]
    own += ["--tag", f"evaluation={job.evaluation}"]
    if job.policy:
        own += ["--policy", job.policy]
    status = _cxrgate("run", *job.arguments, *_model_options(job.model), *own).returncode
    if status == Status.BAD_INPUT:
        # `run` calls an endpoint that is down bad input too, but here it may only be restarting.
        _wait_for_model(job.model, 0)
        raise InputError(f"Shard {index}/{count} was refused for the reason above, which a retry cannot mend.")
    if status == IncompleteError.exit_status and _tried_every_case(job):
        with progress_in(job.folder) as progress:
            progress.add("had_failures", index)
            if progress.all("had_failures").count(str(index)) >= PASSES:
                log.warning("some cases have failed %d times, and now count against the run's coverage.", PASSES)
                return
    if status:
        raise _interrupted(f"shard {index}/{count}", status)


def _wait_for_model(model: Model, seconds: float) -> None:
    """Returns once the gateway reaches the model. What else may be wrong is for `run` to say."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with connected(dataclasses.replace(model, gateway_wait=max(1, deadline - time.monotonic()))) as client:
                failure = background.wait_for(client.describe(model.name)).failure
        except InputError as error:
            # A gateway that is not there, as opposed to one that refuses us.
            raise error.__cause__ if isinstance(error.__cause__, IncompleteError) else error from None
        if failure.kind != pb.FAILURE_KIND_UNREACHABLE:
            return
        if time.monotonic() >= deadline:
            raise IncompleteError(failure.message)
        time.sleep(2)


def _model_options(model: Model) -> list[str]:
    options = [f"--model={model.name}"]
    for field, value in dataclasses.asdict(model).items():
        if field.startswith("gateway") and value is not None and value is not False:
            options.append(f"--{field.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return options


def _tried_every_case(job: Job) -> bool:
    db = job.shard_db(job.shard[0])
    if not db.exists():
        return False
    with Store(db).reading() as connection:
        query = """
            SELECT run FROM runs WHERE completed + failed = planned
                AND (failed > 0 OR run IN (SELECT run FROM judges WHERE failed > 0 AND pending = 0))"""
        return bool(fetch(connection, query))


def _conclude(job: Job, progress: Progress) -> Status:
    """The retry of a pod that was lost here takes up the step that it was on."""
    verdict, report = progress.first("verdict"), job.folder / "report.html"
    if verdict is None:
        verdict = _judge(job, progress.first("baseline")).name.lower()
        progress.add("verdict", verdict)
    if not progress.first("report"):
        study = ["--study", str(job.study)] if job.study else []
        if status := _cxrgate("report", job.run, "--out", report, "--db", job.db, *study).returncode:
            if job.study and status == Status.BAD_INPUT:
                raise InputError(f"The verdict is {verdict}, but the report could not be made, for the reason above.")
            raise _interrupted("the report", status)
        progress.add("report", report.name)
    shutil.rmtree(job.shard_db(0).parent, ignore_errors=True)
    said = "complete, with no policy to meet" if verdict == "pass" and not job.policy else verdict.replace("_", " ")
    log.info("Run %s: %s. The report is %s.", job.run, said, report)
    return Status[verdict.upper()]


def _judge(job: Job, baseline: str | None) -> Status:
    log.info("All shards are done; merging them into %s.", job.db)
    merged = merge_shards([job.shard_db(index) for index in range(job.shard[1])], job.db, job.run)
    if merged.missing:
        raise InputError(f"Run {job.run} lacks shards {', '.join(merged.missing)}; give every pod the same --shard N.")
    if job.policy:
        return _gate(job, job.policy, baseline)
    return Status.INCONCLUSIVE if merged.unfinished else Status.PASS


def _gate(job: Job, policy: Path, baseline: str | None) -> Status:
    options: list[str | Path] = ["--db", job.db, "--format", "json", "--junit", job.folder / "junit.xml"]
    gate = _cxrgate("gate", policy, job.run, *options, *(["--baseline", baseline] if baseline else []), capture=True)
    if gate.returncode == Status.BAD_INPUT:
        return Status.BAD_INPUT
    try:
        rules = json.loads(gate.stdout)
        status = Status[rules[0]["verdict"].upper()]
    except (ValueError, LookupError):
        raise _interrupted("the gate", gate.returncode) from None
    if status != gate.returncode:
        raise _interrupted("the gate", gate.returncode)
    (job.folder / "verdict.json").write_bytes(gate.stdout)
    for rule in rules:
        log.info("%s: %s. %s", rule["result"], rule["description"], rule["reason"])
    return status


def _interrupted(step: str, status: int) -> IncompleteError:
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return IncompleteError(f"{step} {how}, which is no verdict; the same command carries on from here.")


def _cxrgate(*arguments: str | Path, capture: bool = False) -> subprocess.CompletedProcess[bytes]:
    # -P keeps a folder of results from being imported.
    command = [sys.executable, "-P", "-m", "cxrgate", *arguments]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE if capture else None, env=os.environ | {IN_JOB: "1"}) as child,
        before_ending(lambda: _stop(child)),
    ):
        try:
            output, _ = child.communicate()
        except BaseException:
            # Only this process is sent the eviction's signal. The child must close its journal before we leave.
            child.terminate()
            child.communicate()
            raise
    return subprocess.CompletedProcess(command, child.returncode, output)


def _stop(child: subprocess.Popen[bytes]) -> None:
    """The child's time to unwind began a little after ours, and the container ends with us."""
    child.terminate()
    child.wait(0.5)
