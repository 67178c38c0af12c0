"""What one pod of a Job is asked to do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError
from cxrgate.job.progress import Progress
from cxrgate.job.results import Results
from cxrgate.options import Model
from cxrgate.report.study import load_study

_OWN_OPTIONS = ("--db", "--name", "--shard", "--policy", "--fresh", "--dry-run", "--help")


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
    results: Results
    shard: tuple[int, int]
    model: Model
    arguments: Sequence[str]
    """What follows `cxrgate run`, less the model, or `cxrgate import`."""
    evaluation: str
    imports: bool = False
    policy: Path | None = None
    baseline: str | None = None
    study: Path | None = None
    reference: str | None = None
    """The run to monitor against, named as a baseline is."""
    by: str | None = None
    last_shard_concludes: bool = False
    release: str = ""
    fingerprint: str | None = None
    """A hash of all that the Job tests."""
    attempt: str | None = None
    """Shared with the Job that a rollback makes again."""
    declared_version: str | None = None
    """The evaluation's `version`, by which a user tells of new weights at an unchanged address."""
    after: str | None = None
    """The attempt or fingerprint of the baseline's Job, or `any`."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,199}", self.run, re.ASCII):
            raise InputError(
                f"{self.run!r} cannot name a folder; keep --name and --uid to letters, digits and hyphens."
            )

    @property
    def db(self) -> Path:
        return self.results.db(self.run)

    @property
    def folder(self) -> Path:
        return self.results.root / self.run

    def shard_db(self, index: int) -> Path:
        return self.folder / "shards" / f"{index}.duckdb"

    def progress(self) -> Progress:
        return self.results.progress(self.run)

    def record(self, **facts: Any) -> Progress:
        return self.results.record(self.run, self.shard[0], **facts)

    def check(self) -> None:
        model = self.model
        if self.imports and self.shard[1] > 1:
            raise InputError("An import has one shard; remove --shard.")
        if not self.imports and (not model.gateway or model.endpoint or model.config or model.api_key_env):
            raise InputError(
                "The shards of a job share a gateway; give --gateway HOST:PORT, not --endpoint or --config."
            )
        for argument in self.arguments:
            option = argument.partition("=")[0]
            if option in _OWN_OPTIONS or (not self.imports and option in ("--model", "--gateway")):
                raise InputError(f"A job decides {option} itself; remove it from the benchmark's arguments.")
        if self.study:
            load_study(self.study)
        rules = load_policy(self.policy).rules if self.policy else ()
        if not self.baseline and any(rule.no_worse_than_baseline_by is not None for rule in rules):
            raise InputError("The policy has a rule against a baseline; name the baseline, or remove the rule.")
        if self.baseline and not self.policy:
            raise InputError("A baseline is used only by a policy; add one with `no_worse_than_baseline_by`.")
        if self.reference and self.policy:
            raise InputError("A job gates or monitors, not both; give --policy and --reference a job each.")
        if self.by and not self.reference:
            raise InputError("--by is for monitoring; name the accepted run with --reference.")
