"""The paper's steps and oracle."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxrgate.task.benchmark import Case
from cxrgate.task.questioning import Question

ATTRIBUTE_STEPS = ("distribution", "location", "severity", "comparison")
MULTIPLE_CHOICE_STEPS = ("expansion", "contraction", "location")

# Each checkpoint is known by the first step that it comes before, and names the answers that it checks.
_CHECKED_BEFORE = {
    "contour_evaluation": ("detection",),
    "expansion": ("contour_evaluation",),
    "revision_result": ("expansion", "contraction"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class PerceptionCase(Case):
    questions: tuple[Question, ...]


def checkpoints(steps: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each step that the oracle acts before, the earlier steps whose answers it checks.

    A built case may lack steps; its first attribute question then takes the place of `distribution`.
    """
    found = {step: tuple(s for s in _CHECKED_BEFORE[step] if s in steps) for step in steps if step in _CHECKED_BEFORE}
    for place, step in enumerate(steps):
        if step in ATTRIBUTE_STEPS:
            found[step] = (steps[place - 1],)
            break
    return found


def right_reply(question: Question) -> str:
    return "Answer: " + ",".join(map(str, question.truth))
