"""One pod of a Kubernetes Job: it runs a shard, and one of the pods merges, gates and reports."""

import contextlib
import errno
import logging
import os

import duckdb

from cxrgate.errors import CxrgateError, IncompleteError, InputError
from cxrgate.job import steps
from cxrgate.job.conclusion import conclude, repeat
from cxrgate.job.faults import may_pass
from cxrgate.job.progress import Progress
from cxrgate.job.results import Volume, locked
from cxrgate.job.rollback import address_of, rolled_back_to
from cxrgate.job.shard import run_shard
from cxrgate.job.spec import Job, Status
from cxrgate.job.waiting import wait_for_baseline, wait_for_model, wait_for_shards
from cxrgate.job.webhook import notify

log = logging.getLogger(__name__)


class _Remember(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        steps.said.append(record.getMessage())


_remember = _Remember()


def run_job(job: Job) -> Status:
    steps.said.clear()
    logging.getLogger("cxrgate").addHandler(_remember)
    try:
        _begin(job)
        # Kubernetes may start two pods for one index. The second waits, and finds the work done.
        with locked(job.folder / f".{job.shard[0]}.lock"):
            verdict = _take_part(job)
    except (CxrgateError, OSError, duckdb.Error) as error:
        if isinstance(error, IncompleteError) or may_pass(error):
            log.warning("%s", error if isinstance(error, CxrgateError) else f"{error}. A retry carries on from here.")
            _end(job, None, "outage")
            return Status.RETRY
        if not isinstance(error, duckdb.Error):
            steps.said.append(f"error: {error}")
            _end(job, "bad_input", "bad_input")
        raise
    if verdict is None:
        _end(job, None)
        return Status.PASS
    said = verdict.replace("_", " ")
    if verdict == "pass" and not job.policy:
        said = "no alarm" if job.reference else "complete, with no policy to meet"
    log.info("Run %s: %s. The report is %s.", job.run, said, job.results.location(job.folder / "report.html"))
    _end(job, verdict, "bad_input" if verdict == "bad_input" else None)
    return Status.FAIL if verdict == "alarm" else Status[verdict.upper()]


def _begin(job: Job) -> None:
    names = {
        name: getattr(job, name) for name in ("release", "evaluation", "fingerprint", "attempt", "declared_version")
    }
    try:
        job.record(started=job.shard[0], **names)
    except OSError as error:
        if not isinstance(job.results, Volume) or error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise InputError(
            f"User {os.getuid()} cannot write to {job.results.root} ({error.strerror}). Some volumes, such as NFS, "
            f"ignore fsGroup: run `chown {os.getuid()}` on the volume's folder, or put its group in "
            "podSecurityContext.supplementalGroups. It must not be mounted read-only."
        ) from None


def _take_part(job: Job) -> str | None:
    """Gives the verdict, or None if that is for another pod."""
    job.check()
    index, count = job.shard
    # With no lock in S3, one pod must be chosen beforehand. It is the last, which Kubernetes starts last.
    is_chosen = job.last_shard_concludes or not isinstance(job.results, Volume)
    progress = _unless_superseded(job)
    if progress.first("repeats"):
        return progress.verdict
    if str(index) not in progress.all("done"):
        if (name := job.baseline or job.reference) and not progress.first("baseline"):
            job.record(baseline=wait_for_baseline(job, name))
        version = ""
        address: str | None = None
        if not job.imports:
            log.info("Asking the gateway at %s for the model %s.", job.model.gateway, job.model.name)
            model = wait_for_model(job, job.model.gateway_wait)
            version, address = model.version, address_of(model)
        job.record(state="running", version=version, address=address)
        if not (earlier := rolled_back_to(job, version, address)):
            run_shard(job)
        elif index == count - 1:
            return repeat(job, earlier)
    # A shard reports and counts under one lock, so of those that finish together exactly one finds itself last.
    left = count - len(set(job.record(done=index, state="running").all("done")))
    if is_chosen and index == count - 1:
        wait_for_shards(job)
    elif is_chosen or left:
        _unless_superseded(job)
        log.info("Shard %d/%d is done. The last shard gives the verdict.", index, count)
        return None
    if _unless_superseded(job).state == "bad_input" and len(set(job.progress().all("done"))) < count:
        raise InputError("Another shard was given bad input; see its log.")
    with locked(job.folder / ".verdict.lock"):
        return conclude(job)


def _unless_superseded(job: Job) -> Progress:
    progress = job.progress()
    if progress.state == "superseded":
        job.results.remove(job.shard_db(0).parent)
        raise InputError(f"The evaluation was changed, and run {progress.first('successor')} has replaced this one.")
    return progress


def _end(job: Job, verdict: str | None, state: str | None = None) -> None:
    """None of this may change the pod's status, and the results may be out of reach."""
    with contextlib.suppress(OSError):
        if state:
            job.record(state=state)
    try:
        if verdict and job.progress().state != "superseded":
            notify(job, verdict)
            _clear_replaced_runs(job)
        own_log = job.folder / "logs" / f"{job.shard[0]}.txt"
        own_log.parent.mkdir(parents=True, exist_ok=True)
        own_log.write_text("".join(f"{line}\n" for line in list(steps.said)), encoding="utf-8")
        job.results.save(own_log)
    except OSError as error:
        if not state:
            log.warning("The log was not stored, or earlier runs not tidied: %s.", error)


def _clear_replaced_runs(job: Job) -> None:
    """A Job that an upgrade deleted cannot tell that from an eviction, and so leaves its shards."""
    started = job.progress().started
    for progress in job.results.history() if job.fingerprint else ():
        is_earlier = progress.is_of(job.release, job.evaluation) and progress.started < started
        is_replaced = progress.first("fingerprint") != job.fingerprint
        if is_earlier and is_replaced and progress.state not in ("concluded", "superseded"):
            job.results.record(progress.run, None, state="superseded", successor=job.run)
            job.results.remove(job.results.root / progress.run / "shards")
