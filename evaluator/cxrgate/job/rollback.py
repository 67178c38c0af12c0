"""Decides whether a Job that a rollback made again may repeat its stored verdict."""

from cxrgate.files import json_sha256
from cxrgate.job.progress import Progress
from cxrgate.job.spec import Job
from cxrgate_common.v1 import gateway_pb2 as pb


def address_of(model: pb.Model) -> str | None:
    """A hash of where the model is served, or None if it is not."""
    if model.HasField("failure"):
        return None
    settings = {setting.name: setting.value for setting in model.settings}
    return json_sha256([settings.get(name) for name in ("provider", "endpoint", "model")])[:12]


def rolled_back_to(job: Job, version: str, address: str | None) -> Progress | None:
    """The run of this very Job before it was deleted, unless its address may now serve other weights."""
    if not (job.attempt and address):
        return None
    others = [progress for progress in job.results.history() if progress.run != job.run]
    earlier = next((progress for progress in others if progress.first("fingerprint") == job.fingerprint), None)
    if not (earlier and earlier.verdict and job.results.stored_name(earlier.stored_run)):
        return None
    if (earlier.first("attempt"), earlier.first("version")) != (job.attempt, version):
        return None
    # A rollback restores the chart's values, and not the weights behind an address.
    for later in others:
        if later.started >= earlier.time_of("verdict") and later.first("address") in (address, None):
            is_own = later.is_of(job.release, job.evaluation)
            if is_own and later.first("declared_version") != job.declared_version:
                return None
            if later.first("address") and later.verdict not in (None, earlier.verdict):
                return None
    return earlier
