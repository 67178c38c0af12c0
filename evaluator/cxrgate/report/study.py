"""A study file: what only the people who ran a validation study can say about it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cxrgate.decide.documents import read_document
from cxrgate.decide.names import resolve, suggest
from cxrgate.errors import InputError
from cxrgate_common.strict_yaml import load_yaml

StudySource = str | Path | Mapping[str, Any]
# YAML's spellings of no value, which are read as text here.
_BLANK = ("", "~", "null")


@dataclass(frozen=True)
class Study:
    answers: dict[str, Any]
    """For each topic that is not blank: text, or lists and mappings of text."""
    prevalence: dict[str, float]
    """Of each finding, where the model will be used."""

    def for_classes(self, classes: Collection[str]) -> "Study":
        """With findings spelt as the runs spell them."""
        try:
            spelt = {resolve(name, classes, "finding"): share for name, share in self.prevalence.items()}
        except InputError as error:
            raise InputError(f"`prevalence` in the study does not fit these runs: {error}") from error
        if len(spelt) < len(self.prevalence):
            raise InputError("`prevalence` in the study names a finding twice; keep one.")
        return replace(self, prevalence=spelt)


@cache
def topics() -> list[dict[str, str]]:
    """Those of the reporting guidelines. One with a `key` is answered in the study file."""
    text = (Path(__file__).parent / "topics.yaml").read_text(encoding="utf-8")
    return list(load_yaml(text, scalars_as_text=True))


def load_study(study: StudySource) -> Study:
    path, _, _, fields = read_document(study, "study")
    if not isinstance(fields, dict):
        raise InputError(f"{path} is not a study: it needs lines such as `intended_use: TEXT`.")
    known = ["prevalence", *(topic["key"] for topic in topics() if "key" in topic)]
    for key in fields:
        if key not in known:
            raise InputError(f"{path} has an unknown key `{key}`. {suggest(key, known)}")
    answers = _without_blanks(fields)
    if not isinstance(answers.get("title", ""), str):
        raise InputError(f"`title` in {path} must be one piece of text; put it in quotes.")
    prevalence = _prevalence(answers.pop("prevalence", {}), path)
    return Study(answers, prevalence)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_blanks(each))}
    if isinstance(value, list):
        return [kept for each in value if (kept := _without_blanks(each))]
    return "" if value.strip() in _BLANK else value.strip()


def _prevalence(given: Any, path: Path) -> dict[str, float]:
    if not isinstance(given, dict):
        raise InputError(f"`prevalence` in {path} must name each finding, as in `prevalence: {{Nodule: 0.02}}`.")
    shares = {}
    for name, text in given.items():
        try:
            shares[name] = float(text)
        except (TypeError, ValueError):
            shares[name] = math.nan
        if not 0 < shares[name] < 1:
            raise InputError(f"The prevalence of {name} in {path} must be above 0 and below 1; write 2% as 0.02.")
    return shares
