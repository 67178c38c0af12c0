"""Merges a Job's shards, gates or monitors the run, and reports."""

import json
import logging
import shutil
from pathlib import Path

from cxrgate.errors import IncompleteError, InputError
from cxrgate.job import steps
from cxrgate.job.progress import Progress
from cxrgate.job.spec import Job, Status
from cxrgate.runs.merging import merge_shards
from cxrgate.store import Store
from cxrgate.store.journal import journal_paths

log = logging.getLogger(__name__)

_FILES = ("verdict.json", "junit.xml", "monitor.json", "report.html")


def conclude(job: Job) -> str:
    """Gives the verdict. The retry of a pod that was lost here takes up the step that it was on."""
    progress, report = job.progress(), job.folder / "report.html"
    verdict = progress.first("verdict")
    if verdict is None:
        verdict = _judge(job, progress.first("baseline"))
        _save(job)
        job.record(verdict=verdict)
    elif not progress.first("report"):
        job.results.load(job.db)
    if not progress.first("report"):
        study = ["--study", str(job.study)] if job.study else []
        if status := steps.cxrgate("report", job.run, "--out", report, "--db", job.db, *study).returncode:
            if job.study and status == Status.BAD_INPUT:
                raise InputError(f"The verdict is {verdict}, but the report could not be made, for the reason above.")
            raise steps.interrupted("the report", status)
        job.results.save(report)
        job.record(report=report.name)
    job.results.remove(job.shard_db(0).parent)
    return verdict


def repeat(job: Job, earlier: Progress) -> str:
    """Gives an earlier run's verdict and files as this Job's."""
    log.info("A rollback made this Job again, so it repeats the verdict of run %s.", earlier.stored_run)
    for name in _FILES:
        source = job.results.root / earlier.run / name
        job.results.load(source)
        if source.exists():
            job.results.save(Path(shutil.copyfile(source, job.folder / name)))
    job.record(repeats=earlier.stored_run, verdict=earlier.verdict, report="report.html")
    return str(earlier.verdict)


def _save(job: Job) -> None:
    store = Store(job.db)
    store.load_if_free()
    # A run's own database is one object in S3, and must be whole by itself.
    if job.db.parent == job.folder and journal_paths(store.journals):
        raise IncompleteError(f"{job.db} could not be written whole; give the pod more ephemeral storage.")
    job.results.save(job.db, *(job.folder / name for name in _FILES))


def _judge(job: Job, baseline: str | None) -> str:
    log.info("All shards are done; merging them into %s.", job.results.location(job.db))
    job.results.load(job.shard_db(0).parent)
    merged = merge_shards([job.shard_db(index) for index in range(job.shard[1])], job.db, job.run)
    if merged.missing:
        raise InputError(f"Run {job.run} lacks shards {', '.join(merged.missing)}; give every pod the same --shard N.")
    if baseline and (source := job.results.db(baseline)) != job.db:
        job.results.load(source)
        merge_shards([source], job.db, baseline)
    if job.policy:
        return _gate(job, job.policy, baseline)
    verdict = _monitor(job, baseline or job.reference) if job.reference else "pass"
    return "inconclusive" if verdict == "pass" and merged.unfinished else verdict


def _gate(job: Job, policy: Path, baseline: str | None) -> str:
    options: list[str | Path] = ["--db", job.db, "--format", "json", "--junit", job.folder / "junit.xml"]
    options += ["--baseline", baseline] if baseline else []
    gate = steps.cxrgate("gate", policy, job.run, *options, capture=True)
    if gate.returncode == Status.BAD_INPUT:
        return "bad_input"
    try:
        rules = json.loads(gate.stdout)
        status = Status[rules[0]["verdict"].upper()]
    except (ValueError, LookupError):
        raise steps.interrupted("the gate", gate.returncode) from None
    if status != gate.returncode:
        raise steps.interrupted("the gate", gate.returncode)
    (job.folder / "verdict.json").write_bytes(gate.stdout)
    for rule in rules:
        log.info("%s: %s. %s", rule["result"], rule["description"], rule["reason"])
    return status.name.lower()


def _monitor(job: Job, reference: str) -> str:
    options: list[str | Path] = ["--reference", reference, "--db", job.db, "--format", "json"]
    monitor = steps.cxrgate("monitor", job.run, *options, *(["--by", job.by] if job.by else []), capture=True)
    if monitor.returncode == Status.BAD_INPUT:
        return "bad_input"
    try:
        json.loads(monitor.stdout)
        verdict = {0: "pass", 1: "alarm", 3: "inconclusive"}[monitor.returncode]
    except (ValueError, LookupError):
        raise steps.interrupted("the monitor", monitor.returncode) from None
    (job.folder / "monitor.json").write_bytes(monitor.stdout)
    return verdict
