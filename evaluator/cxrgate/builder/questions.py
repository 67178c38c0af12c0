"""Our wording of the nine questions, as entries of `chexpercept.json`, with the pictures that each needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from cxrgate.builder.anatomy import Attributes, Unclear
from cxrgate.builder.balance import Dealer
from cxrgate.builder.edits import Flaw, Revision
from cxrgate.builder.outline import Floats, Outline
from cxrgate.builder.paths import LESION_FREE, REVISION_FREE, REVISION_REQUIRED
from cxrgate.builder.pictures import COLOURS, in_pixels

Entry = dict[str, Any]

REVISION_STEPS = ("expansion", "contraction", "revision_result")
ATTRIBUTE_KEYS = {
    "distribution": "distribution",
    "location": "location",
    "severity": "severity/measurement",
    "comparison": "comparison",
}
RADIOGRAPH = "detection_qa/xray.png"
REVISION_FOLDER = "contour_qa/contour_revision_qa"
POINTS_PICTURE = f"{REVISION_FOLDER}/xray_with_mask_and_points.png"

ZONE_COUNTS = ("One zone", "Two zones", "Three zones", "Four or more zones")
THIRDS = ("Less than one third", "Between one third and two thirds", "More than two thirds")
COMPARISONS = {
    "similar": "Similar in both lungs",
    "left": "In both lungs, larger in the left",
    "right": "In both lungs, larger in the right",
    "one": "In one lung only",
}
_SEVERAL = "Choose every option that applies."


@dataclass
class Case:
    """One case being written. `pictures` maps a path in the case's folder to the mask and points drawn there."""

    lesion: str
    dealer: Dealer
    entry: Entry = field(default_factory=dict)
    pictures: dict[str, tuple[Outline | None, Floats | None]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def _name(self) -> str:
        # "Pleural_Thickening" reads as two plain words, and "COVID-19" keeps its capitals.
        return " ".join(word.lower() if word.istitle() else word for word in self.lesion.replace("_", " ").split())

    def ask_detection(self, path: str) -> None:
        self.pictures[RADIOGRAPH] = (None, None)
        text = f"Does this chest radiograph show {self._name}?"
        self.entry["detection_qa"] = self._yes_or_no(f"detection on {path}", text, path != LESION_FREE)

    def skip_contour(self, reason: str) -> None:
        self.entry["contour_qa"] = {"no_deformation": True, "contour_eval_qa": None}
        self.left_out["contour_evaluation"] = reason

    def ask_contour(self, truth: Outline, flaw: Flaw | None, size: int) -> None:
        picture = "contour_eval_qa/xray_with_mask.png"
        self.pictures[f"contour_qa/{picture}"] = (flaw.outline if flaw else truth, None)
        text = (
            f"The cyan mask on the same radiograph is meant to cover the {self._name} and nothing else. "
            "Does it need a major correction, because it misses part of the finding or spreads well beyond it?"
        )
        question = self._yes_or_no("contour_evaluation", text, flaw is not None) | {"relative_path": picture}
        self.entry["contour_qa"] = {"no_deformation": flaw is None, "contour_eval_qa": question}
        if flaw and flaw.revision:
            self.entry["contour_qa"] |= self._revision(flaw.outline, flaw.revision, size)
        elif flaw:
            self.left_out |= dict.fromkeys(REVISION_STEPS, "the lesion is too small for three well-spaced points")

    def _revision(self, flawed: Outline, revision: Revision, size: int) -> Entry:
        self.pictures[POINTS_PICTURE] = (flawed, revision.points)
        places = zip(in_pixels(revision.points, size), COLOURS, strict=False)
        points: list[Entry] = [{"point": place, "color": colour} for place, colour in places]
        names = [*(f"{point['color']} point" for point in points), "None"]

        def which_points(text: str, right: frozenset[int]) -> Entry:
            numbers = sorted(index + 1 for index in right) or [len(names)]
            options = [*points, {"point": None, "color": "None"}]
            return _question(f"{text} {_SEVERAL}", names, numbers) | {"answer_options": options}

        outlines, number = self.dealer.place("revision_result", revision.options[0], revision.options[1:])
        masks = []
        for position, outline in enumerate(outlines, 1):
            name = f"option_{position}.png"
            self.pictures[f"{REVISION_FOLDER}/{name}"] = (outline, None)
            masks.append({"type": "true" if position == number else "fake", "relative_path": name})
        text = f"These four pictures show four revisions of the mask. Which one fits the {self._name} best?"
        result = _question(text, ["1st mask", "2nd mask", "3rd mask", "4th mask"], number)
        return {
            "initial_context": "This picture shows the same mask, with coloured points near its edge.",
            "contour_revision_qa_expansion": which_points(
                f"Which points lie on {self._name} that the mask misses, so that it should expand to them?",
                revision.expand,
            ),
            "contour_revision_qa_contraction": which_points(
                f"Which points lie in the mask but outside the {self._name}, so that it should contract from them?",
                revision.contract,
            ),
            "contour_revision_qa_revision_result": result | {"answer_options": masks},
        }

    def ask_attributes(self, facts: Attributes | Unclear) -> None:
        if isinstance(facts, Unclear):
            self.left_out |= dict.fromkeys(ATTRIBUTE_KEYS, facts.reason)
            return
        behind_heart = "does not count" if facts.heart_known else "counts"
        rules = f"Left and right are the patient's, and the area behind the heart {behind_heart} as lung."
        asked = {}
        for (step, key), ask in zip(
            ATTRIBUTE_KEYS.items(), (self._distribution, self._location, self._severity, self._comparison), strict=True
        ):
            question = ask(facts, rules)
            if isinstance(question, Unclear):
                self.left_out[step] = question.reason
            else:
                asked[key] = question
        self.entry["attribute_extraction_qa"] = asked or None

    def _distribution(self, facts: Attributes, rules: str) -> Entry | Unclear:
        if isinstance(facts.zones, Unclear):
            return facts.zones
        text = (
            "Each lung has three zones: the upper, middle and lower thirds of its height. "
            f"How many of the six zones does the {self._name} involve? Ignore a slight spill into a zone. {rules}"
        )
        return self._one_of("distribution", text, ZONE_COUNTS, ZONE_COUNTS[facts.zones - 1])

    def _location(self, facts: Attributes, rules: str) -> Entry | Unclear:
        if not facts.involved or len(facts.involved) + len(facts.spared) < 3:
            return Unclear("too few regions are clearly involved or clearly spared")
        count = self.dealer.deal("regions involved", (0, 1, 1, 1, 2, 2, 2, 3))
        count = max(min(count, len(facts.involved)), 3 - len(facts.spared))
        right = self.dealer.deal(("location", count), list(combinations((1, 2, 3), count)))
        involved, spared = self.dealer.shuffled(facts.involved), self.dealer.shuffled(facts.spared)
        regions = [(involved if number in right else spared).pop().capitalize() for number in (1, 2, 3)]
        text = (
            f"Which of these regions does the {self._name} involve? Zones are thirds of a lung's height. A zone's "
            "medial and lateral parts meet at the middle of the lung's width, and its peripheral part is the band "
            f"along the outer chest wall. {rules} {_SEVERAL}"
        )
        return _question(text, [*regions, "None of these"], list(right) or [4])

    def _severity(self, facts: Attributes, rules: str) -> Entry | Unclear:
        if not facts.thirds:
            return Unclear("the lesion covers close to one third or two thirds of the lung")
        side = self.dealer.shuffled(list(facts.thirds))[0]
        text = f"How much of the {side} lung's area does the {self._name} cover? {rules}"
        return self._one_of("severity", text, THIRDS, THIRDS[facts.thirds[side]])

    def _comparison(self, facts: Attributes, rules: str) -> Entry | Unclear:
        if isinstance(facts.comparison, Unclear):
            return facts.comparison
        text = (
            f"How does the area of the {self._name} compare between the lungs? "
            f"Larger means at least one and a half times the area. {rules}"
        )
        return self._one_of("comparison", text, list(COMPARISONS.values()), COMPARISONS[facts.comparison])

    def _yes_or_no(self, deck: str, text: str, truth: bool) -> Entry:
        return self._one_of(deck, text, ("Yes", "No"), "Yes" if truth else "No")

    def _one_of(self, deck: str, text: str, options: Sequence[str], right: str) -> Entry:
        # A deck for each answer, so that always choosing one position scores chance whatever the answers are.
        return _question(text, *self.dealer.place((deck, right), right, [o for o in options if o != right]))


def _question(text: str, options: list[str], right: int | list[int]) -> Entry:
    listing = "\n".join(f"({number}) {option}" for number, option in enumerate(options, 1))
    return {
        "question": f"{text}\n\nOptions:\n{listing}",
        "answer_options": options,
        "answer": ", ".join(options[number - 1] for number in (right if isinstance(right, list) else [right])),
        "answer_index": right,
    }


def path_of(entry: Entry) -> str:
    if entry["detection_qa"]["answer"] != "Yes":
        return LESION_FREE
    return REVISION_FREE if entry["contour_qa"]["no_deformation"] else REVISION_REQUIRED


def questions_of(entry: Entry) -> list[tuple[str, Entry, list[str]]]:
    """Each step that a built case asks, with its question and its pictures."""
    contour, attributes = entry.get("contour_qa") or {}, entry.get("attribute_extraction_qa") or {}
    steps = [("detection", entry["detection_qa"], [RADIOGRAPH])]
    if question := contour.get("contour_eval_qa"):
        steps.append(("contour_evaluation", question, [f"contour_qa/{question['relative_path']}"]))
    if result := contour.get("contour_revision_qa_revision_result"):
        options = [f"{REVISION_FOLDER}/{option['relative_path']}" for option in result["answer_options"]]
        for step, pictures in zip(REVISION_STEPS, ([POINTS_PICTURE], [], options), strict=True):
            steps.append((step, contour[f"contour_revision_qa_{step}"], pictures))
    return steps + [(step, attributes[key], []) for step, key in ATTRIBUTE_KEYS.items() if attributes.get(key)]
