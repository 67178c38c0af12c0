"""A policy file: the rules that a run must meet, and the shortcomings that it tolerates."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from cxrgate.decide.documents import read_document
from cxrgate.decide.names import suggest
from cxrgate.decide.stated_metrics import check_parameters
from cxrgate.errors import InputError
from cxrgate.minimums import TOO_FEW
from cxrgate.stats.methods import method_misfit, published_method
from cxrgate.task.definition import Metric
from cxrgate.task.registry import installed_tasks
from cxrgate_common.labels import label_key

_BARS = ("at_least", "at_most", "no_worse_than_baseline_by", "no_worse_than_readers_by")
_SELECTORS = ("band", "seen", "stage", "path", "level", "step", "lesion", "scale", "probe", "site", "between")


Number = Annotated[float, Field(allow_inf_nan=False)]


@cache
def _metrics() -> dict[str, list[Metric]]:
    """What each name means in the installed tasks. A policy is read before its run's task is known."""
    found = {name: [Metric(name, name)] for name in ("coverage", "agreement", "decline_rate")}
    for task in installed_tasks().usable.values():
        for metric in task.metrics:
            found.setdefault(metric.name, []).append(metric)
    return found


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Allowances(_Strict):
    """What would otherwise make a rule inconclusive."""

    coverage_at_least: Annotated[Number, Field(ge=0, le=1)] = 1.0
    patients_at_least: Annotated[int, Field(ge=0)] = TOO_FEW
    missing_classes: bool = False
    missing_baseline_cases: bool = False
    limited_run: bool = False
    unpredicted: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The share of labelled cases that may lack a prediction; `true` is 1."""
    other_split: bool = True
    excluded: bool = False
    unknown_subgroups: bool = False
    unused_patient_ids: bool = False
    changed_thresholds: bool = False
    unsuitable_method: bool = False
    readers_made_truth: bool = False
    partial_reads: bool = False
    relabelled: bool = False
    self_judged: bool = False

    @field_validator("unpredicted", mode="before")
    @classmethod
    def _all_or_none(cls, value: object) -> object:
        return {"true": 1, "false": 0}.get(str(value).lower(), value)


class Rule(_Strict):
    metric: str
    class_name: str | None = Field(default=None, alias="class")
    band: str | None = None
    seen: bool | None = None
    stage: str | None = None
    path: str | None = None
    level: str | None = None
    step: str | None = None
    lesion: str | None = None
    scale: str | None = None
    probe: str | None = None
    site: str | None = None
    between: str | None = None
    subgroup: dict[str, str] = {}
    every: tuple[str, ...] = ()
    threshold: Annotated[Number, Field(ge=0, le=1)] | Literal["stored"] | None = None
    prevalence: Annotated[Number, Field(gt=0, lt=1)] | None = None
    specificity: Annotated[Number, Field(gt=0, lt=1)] | None = None
    sensitivity: Annotated[Number, Field(gt=0, lt=1)] | None = None
    miss_rate: Annotated[Number, Field(gt=0, lt=1)] | None = None
    risk: Annotated[Number, Field(gt=0, lt=1)] | None = None
    at_least: Number | None = None
    at_most: Number | None = None
    no_worse_than_baseline_by: Annotated[Number, Field(ge=0)] | None = None
    no_worse_than_readers_by: Annotated[Number, Field(ge=0)] | None = None
    method: str | None = None
    """A published one, in place of the default."""

    @model_validator(mode="before")
    @classmethod
    def _as_metrics_has_it(cls, fields: object) -> object:
        """`group_by` and `group_value`, the view's own columns, are another way to write `subgroup` or `every`."""
        if not isinstance(fields, dict) or not isinstance(fields.get("group_by"), str):
            return fields
        fields = dict(fields)
        names = fields.pop("group_by").split("/")
        if "group_value" not in fields:
            key = "between" if str(fields.get("metric")).endswith("_gap") else "every"
            if key in fields:
                raise ValueError(f"has both `group_by` and `{key}`; keep one")
            return fields | {key: names[0] if key == "between" else names}
        values = str(fields.pop("group_value")).rsplit("/", len(names) - 1)
        if len(values) < len(names) or "subgroup" in fields:
            raise ValueError(
                "needs one group_value for each name in group_by, joined by /, and no `subgroup` beside them"
            )
        return fields | {"subgroup": dict(zip(names, values, strict=True))}

    @field_validator("every", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("metric")
    @classmethod
    def _as_we_spell_it(cls, value: str) -> str:
        spellings = {label_key(name): name for metric in _metrics() for name in (metric, f"{metric}_gap")}
        return spellings.get(label_key(value), value.lower())

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sum(getattr(self, bar) is not None for bar in _BARS) != 1:
            raise ValueError(f"needs exactly one of {', '.join(_BARS)}; write a rule for each bar")
        meanings = _metrics().get(re.sub(r"_(gap|change|drop)$", "", self.metric), [])
        if meanings and all(each.from_0_to_1 for each in meanings) and abs(value := self.bar[1]) > 1:
            raise ValueError(
                f"has a bar of {value:g}, but {self.metric} runs from 0 to 1; write {value:g}% as {value / 100:g}"
            )
        if self.against_readers:
            if self.metric not in ("sensitivity", "specificity") or self.method:
                raise ValueError("can hold only sensitivity or specificity to the readers', and with no `method`")
        elif any(each.at_threshold for each in meanings) and not self.metric.endswith(("_change", "_drop")):
            if self.threshold is None and all(each.at_threshold for each in meanings):
                raise ValueError(
                    f"must state the threshold of its {self.metric}: add `threshold: 0.5`, "
                    "or `threshold: stored` for those set by `cxrgate thresholds`"
                )
        elif self.threshold is not None and self.metric != "net_benefit":
            raise ValueError(f"gives a threshold, on which {self.metric} does not depend; remove it")
        if self.prevalence is not None and not self.metric.startswith(("deployment_", "net_benefit")):
            raise ValueError("gives a prevalence, which only deployment_ppv, deployment_npv and net_benefit take")
        check_parameters(self.metric, vars(self))
        return self

    @field_validator("method")
    @classmethod
    def _published(cls, value: str | None) -> str | None:
        return value if value is None else published_method(value)

    @model_validator(mode="after")
    def _method_fits(self) -> Self:
        """What can be told without a run, so that a registered policy does not fail only at the gate."""
        if self.method and (misfit := method_misfit(self.method, self.metric, paired=self.is_relative)):
            raise ValueError(f"names the method {self.method}, {misfit}")
        return self

    @property
    def selectors(self) -> dict[str, str]:
        """What narrows the metric besides the class, by the name of the column or grouping."""
        given = {name: getattr(self, name) for name in _SELECTORS}
        if self.seen is not None:
            given["seen"] = "seen" if self.seen else "unseen"
        return {name: value for name, value in given.items() if value is not None} | self.subgroup

    @property
    def is_relative(self) -> bool:
        return self.no_worse_than_baseline_by is not None

    @property
    def against_readers(self) -> bool:
        return self.no_worse_than_readers_by is not None

    @property
    def is_margin(self) -> bool:
        """Whether its criterion is on a difference."""
        return self.is_relative or self.against_readers

    @property
    def fixed_threshold(self) -> float | None:
        if self.threshold is None:
            return self.risk
        return None if isinstance(self.threshold, str) else self.threshold

    @property
    def bar(self) -> tuple[str, float]:
        return next((bar, value) for bar in _BARS if (value := getattr(self, bar)) is not None)


class _Document(_Strict):
    name: str | None = None
    allow: Allowances = Allowances()
    expect: dict[str, str | list[str]] = {}
    missing: Literal["left_out", "worst"] = "left_out"
    declined: Literal["negative", "positive", "wrong"] | None = None
    require: Annotated[tuple[Rule, ...], Field(min_length=1)]


@dataclass(frozen=True)
class Policy:
    name: str
    text: str
    sha256: str
    """Of the file's bytes, as `sha256sum` gives it."""
    rules: tuple[Rule, ...]
    allow: Allowances
    missing_as_worst: bool
    expected: Mapping[str, str | list[str]]
    """Settings that the run must have."""
    declined_as: Literal["negative", "positive", "wrong"] | None = None
    """None leaves a declined case without a result."""


def load_policy(policy: str | Path | Mapping[str, Any]) -> Policy:
    path, content, text, fields = read_document(policy, "policy")
    if not isinstance(fields, dict):
        raise InputError(f"{path} is not a policy: it needs `require:` with a list of rules.")
    try:
        document = _Document.model_validate(fields)
    except ValidationError as error:
        # A misspelt key also makes its right spelling missing, and the misspelling is the cause.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(first)}") from error
    digest = hashlib.sha256(content).hexdigest()
    return Policy(
        document.name or path.stem,
        text,
        digest,
        document.require,
        document.allow,
        document.missing == "worst",
        document.expect,
        document.declined,
    )


def _explain(error: ErrorDetails) -> str:
    place = list(error["loc"])
    model: type[BaseModel] = Allowances if place[0] == "allow" and place[1:] else _Document
    where = "the policy"
    if place[0] == "require" and place[1:]:
        model, where, place = Rule, f"rule {int(place[1]) + 1}", place[2:]
    elif model is Allowances:
        where, place = "`allow`", place[1:]
    key = str(place[0]) if place else None
    if error["type"] == "extra_forbidden" and key:
        known = (field.alias or name for name, field in model.model_fields.items())
        return f"{where} has an unknown key `{key}`. {suggest(key, known)}"
    if error["type"] == "missing":
        return f"{where} needs `{key}`."
    if key == "require":
        return "`require` must be a list of one or more rules."
    if error["type"] == "value_error" and not key:
        return f"{where} {error['msg'].removeprefix('Value error, ')}."
    if error["type"] == "model_type":
        return f"{f'`{key}`' if key else where} must be a set of `key: value` pairs."
    problem = error["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
    return f"`{key}` in {where} is {error['input']!r}: {problem}."
