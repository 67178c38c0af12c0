"""What a pod waits for: the model, its baseline and the other shards. It always says which."""

import dataclasses
import logging
import time

from cxrgate.client import background, connected
from cxrgate.errors import IncompleteError, InputError
from cxrgate.job.baselines import find_baseline
from cxrgate.job.progress import Progress
from cxrgate.job.spec import Job
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)

_REMIND_SECONDS = 60.0
# A changed Secret reaches each pod's files at the kubelet's next sync.
_SECRET_SECONDS = 150.0


class _Wait:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._said, self._said_at = "", 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def pause(self, what: str) -> None:
        if what != self._said or self.seconds - self._said_at > _REMIND_SECONDS:
            self._said, self._said_at = what, self.seconds
            log.info("Waiting for %s", what)
        time.sleep(min(0.2 + self.seconds / 10, 10))


def wait_for_model(job: Job, seconds: float) -> pb.Model:
    """Describes the model once the gateway reaches it. What else may be wrong is for `run` to say."""
    wait, is_recorded = _Wait(), False
    while True:
        limit = seconds
        try:
            with connected(dataclasses.replace(job.model, gateway_wait=1)) as client:
                model = background.wait_for(client.describe(job.model.name))
            if model.failure.kind != pb.FAILURE_KIND_UNREACHABLE:
                return model
            what, problem = f"the model {job.model.name}", IncompleteError(model.failure.message)
        except InputError as error:
            what, problem = "the gateway", IncompleteError(str(error))
            # A gateway that refuses us, as opposed to one that is not there.
            if not isinstance(error.__cause__, IncompleteError):
                limit = min(job.model.gateway_wait, _SECRET_SECONDS)
                if not (job.fingerprint and "valid token" in str(error)) or wait.seconds >= limit:
                    raise
        if wait.seconds >= limit:
            raise problem
        if not is_recorded:
            job.record(state="outage")
            is_recorded = True
        wait.pause(f"{what}, for up to {limit:.0f} s: {problem}")


def wait_for_baseline(job: Job, name: str) -> str:
    wait = _Wait()
    while True:
        history = job.results.history()
        has_ended = True
        if job.after:
            # A sibling is of this release, whichever others share the results.
            history = [each for each in history if each.first("release") in (job.release, None)]
            awaited = _awaited(job.after, [each for each in history if each.is_of(job.release, name)])
            has_ended = any(each.has_ended for each in awaited[:1])
            # After going back to earlier values, the sibling's newest pass is that of another configuration.
            history = [*awaited, *history] if job.after != "any" else history
        if has_ended or job.after == "any":
            if run := find_baseline(job.results, history, job.release, name):
                log.info("The %s is run %s.", "reference" if job.reference else "baseline", run)
                return run
            if has_ended:
                raise InputError(
                    f"{name} is neither a run in {job.results.location(job.results.root)} nor an evaluation that has "
                    "passed there; let that evaluation pass first, or name a run that is stored."
                )
        wait.pause(f"the evaluation {name} to end, since this one is compared with it.")


def _awaited(after: str, runs: list[Progress]) -> list[Progress]:
    """A Job that died with no verdict is stood in for by the one with which an upgrade repeats it."""
    awaited = {
        run.first("fingerprint") for run in runs if after in ("any", run.first("attempt"), run.first("fingerprint"))
    }
    return [run for run in runs if run.first("fingerprint") in awaited]


def wait_for_shards(job: Job) -> None:
    wait, shards = _Wait(), [str(index) for index in range(job.shard[1])]
    while True:
        progress = job.progress()
        if progress.has_ended or not (left := [index for index in shards if index not in progress.all("done")]):
            return
        unseen = [index for index in left if index not in progress.all("started")]
        if unseen and wait.seconds >= job.model.gateway_wait:
            raise IncompleteError(
                f"Shards {', '.join(unseen)} have left no trace in {job.results.location(job.folder)}. Unless their "
                "pods are still pending, they do not share this volume; use a ReadWriteMany one, or results in S3."
            )
        wait.pause(f"shards {', '.join(left)}" + (f", of which {', '.join(unseen)} have not begun." if unseen else "."))
