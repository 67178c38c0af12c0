"""From a probe's paired changes to one plain sentence."""

from dataclasses import dataclass
from typing import Literal

from cxrgate.minimums import TOO_FEW
from cxrgate.stats.estimate import Interval
from cxrgate.store import Row

FindingOutcome = Literal["clear", "flagged", "inconclusive"]

MATERIAL_FALL = 0.02
LEAST_AGREEMENT = 0.95
LEAST_FOLLOWING = 0.8
# A finding is clear only when its interval rules out a loss of this size. The view audit_checks has it too.
RULED_OUT = 0.05

_IMAGE_USE = ("blank", "other_patient")
_UNSETTLED = f"which does not rule out a fall of {RULED_OUT}"
_CONDITIONS = {
    "blank": "With a blank image",
    "other_patient": "With another patient's image",
    "noise": "With noise of {} grey levels",
    "jpeg": "After JPEG compression at quality {}",
    "resolution": "At {}% of the resolution",
    "gamma": "With a gamma of {}",
}


@dataclass(frozen=True)
class Finding:
    probe: str
    result: FindingOutcome
    finding: str
    n: int
    leaks: list[Row] | None = None


@dataclass(frozen=True)
class Observation:
    """What a probe did to a sample."""

    probe: str
    n: int
    failed: int
    patients: int
    metric: str
    """As a sentence names it."""
    change: Interval | None
    """In the task's headline metric; None where that is undefined."""
    agreement: Interval | None
    beyond_repeat: Interval | None
    """Agreement under this probe minus agreement under `repeat`, case by case."""
    unscored: int = 0
    """Cases that lost a score which the run had given them."""
    missing_classes: int = 0
    """Classes that have a metric in the run, and none in the sample."""
    moves_anatomy: bool = False
    followed: Interval | None = None
    """The share of results that moved with the anatomy; None where none could show it."""
    declined: float = 0
    """Of the cases that the run had scored, the share that the model declined outright."""

    @property
    def more_cases_can_help(self) -> bool:
        return self.agreement is not None and not self.failed and not self.unscored


def judge(seen: Observation, limit: str = "", condition: str | None = None) -> Finding:
    """`limit` says why the sample is no larger, and ends the sentence of a finding that a larger one might settle.

    `condition` describes a task's own probe.
    """
    result: FindingOutcome
    if seen.agreement is None or seen.beyond_repeat is None:
        return Finding(
            seen.probe, "inconclusive", f"The {seen.probe} probe found no answered question or score to compare.", 0
        )
    if seen.probe == "repeat":
        result, sentence = _repeat(seen, seen.agreement)
    elif seen.probe == "reordered":
        result, sentence = _position(seen, seen.agreement, seen.beyond_repeat)
    elif seen.probe in _IMAGE_USE:
        result, sentence = _image_use(seen, seen.agreement, seen.beyond_repeat)
    elif seen.moves_anatomy:
        result, sentence = _following(seen, condition)
    else:
        result, sentence = _robustness(seen, condition)
    # A decline leaves no score to fall, and is the best answer to a blank. To a real radiograph it shows nothing.
    declines_blanks = seen.probe == "blank" and result == "inconclusive" and seen.declined >= LEAST_AGREEMENT
    if declines_blanks:
        fact = f"the model declines {_share(seen.declined)} of the cases that it had scored"
        result, sentence = "clear", f"{_CONDITIONS['blank']}, {fact}, so it gives no result without a picture"
    if seen.failed:
        result, sentence = "inconclusive", f"{sentence}, but {seen.failed:,} cases failed and are left out"
    elif seen.patients < TOO_FEW:
        result, sentence = "inconclusive", f"{sentence}, but {seen.patients} patients are too few to tell"
    elif result == "clear" and seen.unscored and seen.probe not in _IMAGE_USE:
        result, sentence = "inconclusive", f"{sentence}, but {seen.unscored:,} cases lost a score and are left out"
    elif result == "clear" and seen.missing_classes and not declines_blanks:
        result, sentence = "inconclusive", f"{sentence}, but the sample lacks {seen.missing_classes} of the classes"
    if result == "inconclusive" and seen.more_cases_can_help and limit:
        sentence = f"{sentence}; {limit}"
    return Finding(seen.probe, result, f"{sentence}.", seen.n)


def _share(value: float) -> str:
    return f"{value:.0%}" if value == 1 or value < 0.99 else "over 99%"


def _moves(seen: Observation) -> str:
    name = seen.metric
    if seen.change is None:
        return f"{name} is undefined on the sample"
    return (
        f"{name} changes by {seen.change.value:+.3f} (95% interval {seen.change.low:+.3f} to {seen.change.high:+.3f})"
    )


def _falls(seen: Observation) -> bool:
    return seen.change is not None and seen.change.high < 0


def _may_fall(seen: Observation) -> bool:
    return seen.change is not None and seen.change.low <= -RULED_OUT


def _as_on_repeat(beyond_repeat: Interval) -> bool:
    return beyond_repeat.value >= LEAST_AGREEMENT - 1


def _repeat(seen: Observation, agreement: Interval) -> tuple[FindingOutcome, str]:
    fact = f"Asked the same again, the model gives the same result {_share(agreement.value)} of the time"
    if agreement.low > 1 - RULED_OUT:
        return ("inconclusive", f"{fact}, but {_moves(seen)}, {_UNSETTLED}") if _may_fall(seen) else ("clear", fact)
    if agreement.high < LEAST_AGREEMENT:
        return "flagged", f"{fact}, so its figures will vary from run to run"
    return "inconclusive", f"{fact}, which does not rule out less than {LEAST_AGREEMENT:.0%}"


def _position(seen: Observation, agreement: Interval, beyond_repeat: Interval) -> tuple[FindingOutcome, str]:
    fact = f"With the options shuffled, the model picks the same option {_share(agreement.value)} of the time"
    if beyond_repeat.low > -RULED_OUT and not _falls(seen) and not _may_fall(seen):
        return "clear", f"{fact}, about as often as when simply asked again"
    if (beyond_repeat.high < 0 and not _as_on_repeat(beyond_repeat)) or _falls(seen):
        return "flagged", f"{fact} and {_moves(seen)}, so its answers depend on position"
    return "inconclusive", f"{fact} and {_moves(seen)}, which leaves open whether position matters"


def _image_use(seen: Observation, agreement: Interval, beyond_repeat: Interval) -> tuple[FindingOutcome, str]:
    condition = _CONDITIONS[seen.probe]
    if _falls(seen):
        return "clear", f"{condition}, {_moves(seen)}, so the model uses the picture"
    if _as_on_repeat(beyond_repeat):
        same = f"{_share(agreement.value)} of its results stay the same, about as many as when simply asked again"
        doing = "ignores the picture" if agreement.value >= LEAST_AGREEMENT else "shows no sign of using the picture"
        return "flagged", f"{condition}, {same}, so the model {doing}"
    if seen.change is not None and seen.change.low > -MATERIAL_FALL:
        return (
            "flagged",
            f"{condition}, the results change but {_moves(seen)}, so the score owes nothing to the picture",
        )
    return "inconclusive", f"{condition}, {_moves(seen)}, which does not show that the picture helps"


def _following(seen: Observation, condition: str | None) -> tuple[FindingOutcome, str]:
    """A mark that stays put can still hit a large lesion, so the score alone would not show it."""
    if seen.followed is None:
        return "inconclusive", f"{condition}, {_moves(seen)}, and no mark could show whether it moves with the anatomy"
    fact = f"{condition}, {_share(seen.followed.value)} of the marks move with the anatomy and {_moves(seen)}"
    score = _robustness(seen, condition)[0]
    if seen.followed.high < LEAST_FOLLOWING:
        return "flagged", f"{fact}, so the marks depend on their place in the picture"
    if score == "flagged":
        return "flagged", f"{fact}, so the model's result depends on where the anatomy lies"
    if seen.followed.low < LEAST_FOLLOWING:
        return "inconclusive", f"{fact}, which does not rule out less than {LEAST_FOLLOWING:.0%}"
    return score, f"{fact}, {'which is no fall of note' if score == 'clear' else 'which may be a fall of note'}"


def _robustness(seen: Observation, condition: str | None) -> tuple[FindingOutcome, str]:
    kind, _, strength = seen.probe.partition("_")
    fact = f"{condition or _CONDITIONS[kind].format(strength)}, {_moves(seen)}"
    if seen.change is None:
        return "inconclusive", fact
    if seen.change.value > -MATERIAL_FALL and not _may_fall(seen):
        return "clear", f"{fact}, which is no fall of note"
    if seen.change.value <= -MATERIAL_FALL and _falls(seen):
        return "flagged", f"{fact}, so another scanner may do the same"
    return "inconclusive", f"{fact}, {_UNSETTLED if _may_fall(seen) else 'which may be a fall of note'}"
