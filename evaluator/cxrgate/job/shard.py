"""A pod's share of the cases."""

import dataclasses
import logging
from pathlib import Path

from cxrgate.errors import IncompleteError, InputError
from cxrgate.job import steps
from cxrgate.job.spec import Job, Status
from cxrgate.job.waiting import wait_for_model
from cxrgate.options import Model
from cxrgate.store import Store, fetch

log = logging.getLogger(__name__)

PASSES = 3
"""How often a shard goes through its failed cases before the gate is left to judge the coverage."""


def run_shard(job: Job) -> None:
    index, count = job.shard
    own: list[str | Path] = ["--db", job.shard_db(index), "--name", job.run, "--tag", f"evaluation={job.evaluation}"]
    if job.policy:
        own += ["--policy", job.policy]
    if not job.imports:
        own += ["--shard", f"{index}/{count}", *_model_options(job.model)]
    token = _token(job.model)
    with job.results.saving(job.shard_db(index)):
        status = steps.cxrgate("import" if job.imports else "run", *job.arguments, *own).returncode
    if status == Status.BAD_INPUT:
        if not job.imports:
            # `run` calls an endpoint that is down bad input too, but here it may only be restarting.
            wait_for_model(job, 0)
        if token == _token(job.model):
            raise InputError(f"Shard {index}/{count} was refused for the reason above, which a retry cannot mend.")
    if (
        status == IncompleteError.exit_status
        and _tried_every_case(job.shard_db(index))
        and (job.imports or job.record(had_failures=index).all("had_failures").count(str(index)) >= PASSES)
    ):
        log.warning("some cases have failed at every try, and now count against the run's coverage.")
    elif status:
        raise steps.interrupted(f"shard {index}/{count}", status)


def _token(model: Model) -> bytes:
    return Path(model.gateway_token_file).read_bytes() if model.gateway_token_file else b""


def _model_options(model: Model) -> list[str]:
    options = [f"--model={model.name}"]
    for field, value in dataclasses.asdict(model).items():
        if field.startswith("gateway") and value is not None and value is not False:
            options.append(f"--{field.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return options


def _tried_every_case(db: Path) -> bool:
    if not db.exists():
        return False
    with Store(db).reading() as connection:
        query = """
            SELECT run FROM runs WHERE completed + failed = planned
                AND (failed > 0 OR run IN (SELECT run FROM judges WHERE failed > 0 AND pending = 0))"""
        return bool(fetch(connection, query))
