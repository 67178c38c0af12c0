"""Turns what each result says into a score for each class, and refuses what could be read in two ways."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.tables.score_scales import PROBABILITIES, ScoreRange, SeenScores
from cxrgate.tasks.classify.options import ClassifyImportOptions
from cxrgate.tasks.classify.results.content import Mention, Number, Result

_PERCENT = ScoreRange(0, 100)
_ROUNDED_SUM = 0.011


class _Reading(NamedTuple):
    """What one result says of one class."""

    score: float
    present: bool | None
    is_flag: bool


def class_scores(results: Sequence[Result], name: str, options: ClassifyImportOptions) -> NDArray[np.float64]:
    """A score for each result, with NaN for a blank or a decline."""
    scale = ScoreRange(*options.score_range) if options.score_range else None
    readings: dict[int, _Reading] = {}
    scores = np.full(len(results), np.nan)
    complementary = []
    for row, result in enumerate(results):
        if result.declined:
            continue
        if mentions := [mention for mention in result.mentions if mention.class_name == name]:
            own = [_read(mention, result, scale) for mention in mentions]
            readings[row] = _highest(own)
            scores[row] = readings[row].score
            if not readings[row].is_flag and not math.isnan(scores[row]):
                complementary.append(len(own) == 2 and abs(own[0].score + own[1].score - 1) <= _ROUNDED_SUM)
        elif options.unmentioned is None:
            raise InputError(
                f"{result.name} does not mention {name}, which other results do. If the product lists only what it "
                "finds, add --unmentioned absent. If it may not have looked, add --unmentioned blank."
            )
        elif options.unmentioned == "absent":
            scores[row] = 0
    if complementary and all(complementary):
        raise InputError(
            f"Every result gives {name} two scores that add up to 1, so one must be for its absence, and the higher "
            "would be no score of the finding. Give the results with the finding's own score alone."
        )
    _check_alike({results[row].name: reading for row, reading in readings.items()}, name)
    return scores


def scale_notes(results: Sequence[Result], options: ClassifyImportOptions) -> list[str]:
    """Probabilities that are divided once more keep their ranks, and miss every threshold."""
    if not options.score_range:
        return []
    scale = ScoreRange(*options.score_range)
    numbers = [number.value for result in results for mention in result.mentions for number in mention.numbers]
    seen = SeenScores.of(np.array([numbers], float).T)
    if scale == PROBABILITIES or not seen.barely_use(scale):
        return []
    return [f"The scores only run {seen}, a small part of {scale.flag}. Check the range."]


def _highest(readings: Sequence[_Reading]) -> _Reading:
    """Of several marks, or of two lungs. A number says more than a flag, and a blank may have been the highest."""
    numbers = [each.score for each in readings if not each.is_flag]
    calls = [each.present for each in readings if each.present is not None]
    score = float(np.max(numbers or [each.score for each in readings]))
    return _Reading(score, max(calls, default=None), not numbers)


def _read(mention: Mention, result: Result, scale: ScoreRange | None) -> _Reading:
    def refusal(problem: str) -> InputError:
        return InputError(f"{result.name} {problem}")

    name = mention.class_name
    if len(mention.presence) > 1:
        raise refusal(f"says of one {name} both that it is present and that it is absent. Ask the vendor which holds.")
    present = next(iter(mention.presence), None)
    if len({number.value for number in mention.numbers}) > 1:
        codes = " and ".join(dict.fromkeys(str(number.name) for number in mention.numbers))
        raise refusal(f"gives one {name} several scores, under {codes}. In the table, mark all but one as `ignored`.")
    if not mention.numbers:
        if present is None and mention.named_as_found and not mention.is_blank:
            present = True
        return _Reading(math.nan, None, False) if present is None else _Reading(float(present), present, True)
    number = mention.numbers[0]
    score = _rescaled(number, result, scale)
    if number.role == "certainty" and present is False:
        raise refusal(
            f"says that {name} is absent, with {number.value:g} as its {number.name}. In the table, say whether that "
            "code means the `probability` of the finding, or the `confidence` in what is said of it."
        )
    return _Reading(round(1 - score, 12) if number.role == "confidence" and present is False else score, present, False)


def _rescaled(number: Number, result: Result, scale: ScoreRange | None) -> float:
    if number.is_percent and scale not in (None, _PERCENT):
        raise InputError(f"{result.name} gives its {number.name} in percent. Leave out --score-range.")
    own = _PERCENT if number.is_percent else scale or PROBABILITIES
    if not own.low <= number.value <= own.high:
        raise InputError(
            f"{result.name} has {number.value:g} as its {number.name}, which is outside {own}. "
            "If the product's scores have another scale, give it, as in --score-range 0:100."
        )
    return number.value if own == PROBABILITIES else float(own.rescale(np.array([number.value]))[0])


def _check_alike(readings: dict[str, _Reading], name: str) -> None:
    numbers = {file: each for file, each in readings.items() if not each.is_flag and not math.isnan(each.score)}
    if numbers and (bare := [file for file, each in readings.items() if each.is_flag and each.present]):
        raise InputError(
            f"{bare[0]} has {name} with no score, while {next(iter(numbers))} gives it one, so the two cannot be "
            "ranked. To go by presence alone, mark the score's code as `ignored` in the table."
        )
    absent, present = (
        [(each.score, file) for file, each in numbers.items() if each.present is way] for way in (False, True)
    )
    if absent and present and (high := max(absent))[0] > (low := min(present))[0]:
        raise InputError(
            f"{name} is absent at {high[0]:g} in {high[1]} but present at {low[0]:g} in {low[1]}, so no threshold "
            "gives the product's calls. If the number is its confidence in the call, say `confidence` for its code in "
            "the table. Otherwise mark either the number's code or the presence's as `ignored`."
        )
