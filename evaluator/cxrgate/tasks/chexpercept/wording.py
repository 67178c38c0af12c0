"""The system message and the explicit oracle's hints: ours, or the user's from a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.files import read_text
from cxrgate.task.questioning import Question
from cxrgate_common.strict_yaml import YamlError, load_yaml

SYSTEM = (
    "You are an expert radiologist reading chest radiographs. Each question has numbered options. "
    "Study the images, and reason first if that helps. End your reply with a last line of the form `Answer: N`, "
    "where N is the number of the right option. Where several options are right, give all their numbers, "
    "separated by commas."
)

# Named for the answer that they correct.
HINTS = {
    "detection": "A correction before we go on: this radiograph does show {lesion}.",
    "needs_revision": "A correction before we go on: the mask does need revising.",
    "needs_no_revision": "A correction before we go on: the mask is right as it is, and needs no revising.",
    "revision_points": (
        "A correction before we go on: the right answer on where to expand the mask is {expansion_text}, "
        "and on where to contract it {contraction_text}."
    ),
    "revision_result": "A correction before we go on: the rightly revised mask is the {revision_result_text}.",
}
_STEPS_OF_HINT = {
    "detection": ("detection",),
    "needs_revision": ("contour_evaluation",),
    "needs_no_revision": ("contour_evaluation",),
    "revision_points": ("expansion", "contraction"),
    "revision_result": ("revision_result",),
}
_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Wording:
    system: str
    hints: Mapping[str, str]

    def hint(self, checked: Sequence[Question], lesion: str, *, needs_revision: bool) -> str:
        name = {
            "contour_evaluation": "needs_revision" if needs_revision else "needs_no_revision",
            "expansion": "revision_points",
            "contraction": "revision_points",
        }.get(checked[0].step, checked[0].step)
        fields = {"lesion": lesion}
        for question in checked:
            fields[question.step] = ",".join(map(str, question.truth))
            fields[f"{question.step}_text"] = ", ".join(question.options[number - 1] for number in question.truth)
        return _FIELD.sub(lambda found: fields.get(found[1], "not asked"), self.hints[name])


OUR_WORDING = Wording(SYSTEM, HINTS)


def read_wording(path: Path) -> Wording:
    """The wording in a user's file, with ours for whatever it leaves out."""
    try:
        content = load_yaml(read_text(path), source=path)
    except YamlError as error:
        raise InputError(f"{path} is not valid YAML: {error}.") from error
    if not isinstance(content, dict) or not content or content.keys() - {"system", "hints"}:
        raise InputError(f"{path} must hold `system`, `hints` or both, and nothing else.")
    system, hints = content.get("system", SYSTEM), content.get("hints", {})
    if not isinstance(system, str) or not isinstance(hints, dict):
        raise InputError(f"{path}: `system` must be text, and `hints` a mapping from a hint's name to its text.")
    for name, text in hints.items():
        if name not in HINTS or not isinstance(text, str) or not text:
            raise InputError(f"{path}: hint {name} must be text, and one of {', '.join(HINTS)}.")
        fields = ["lesion", *(step + suffix for step in _STEPS_OF_HINT[name] for suffix in ("", "_text"))]
        if unknown := set(_FIELD.findall(text)).difference(fields):
            raise InputError(f"{path}: hint {name} has no field {{{min(unknown)}}}; it has {', '.join(fields)}.")
    return Wording(system, HINTS | hints)
