"""The demo's models. They get what any endpoint gets, pixels and text, and never the truth or a file."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from cxrgate.builder.pictures import COLOURS
from cxrgate.builder.questions import COMPARISONS, THIRDS, ZONE_COUNTS
from cxrgate.demo.chest import boxes_around
from cxrgate.demo.reading import FINDINGS, GRID, Mask, Reading, decode, read_chest

_OPTION = re.compile(r"^\((\d+)\) (.+)$", re.MULTILINE)
_USUAL_ANSWERS = ("Yes", "None", "None of these", ZONE_COUNTS[1], THIRDS[0], COMPARISONS["one"])


@dataclass(frozen=True)
class Conversation:
    """The user's side of a chat."""

    texts: list[str]
    images: list[bytes]

    @property
    def finding(self) -> str | None:
        return next((name for name in FINDINGS if name in self.texts[0].lower()), None)

    @property
    def options(self) -> dict[str, int]:
        return {text.strip(): int(number) for number, text in _OPTION.findall(self.texts[-1])}


@dataclass(frozen=True)
class Reply:
    text: str
    yes: float | None = None  # the probability of the word "Yes", for a question with no options


def _yes_or_no(probability: float) -> Reply:
    return Reply("Yes" if probability >= 0.5 else "No", probability)


def _choose(chat: Conversation, wanted: list[str]) -> Reply:
    numbers = sorted(chat.options[text] for text in wanted if text in chat.options)
    fallback = next((number for text, number in chat.options.items() if text.startswith("None")), 1)
    return Reply(f"Answer: {','.join(map(str, numbers or [fallback]))}")


def blind(chat: Conversation) -> Reply:
    """Gives the answer that is most often right, and never opens a picture."""
    return _choose(chat, list(_USUAL_ANSWERS)) if chat.options else _yes_or_no(0.2)


@dataclass(frozen=True)
class Baseline:
    resolution: int
    swaps_sides: bool = False

    def __call__(self, chat: Conversation) -> Reply:
        if not chat.images or chat.finding is None:
            return Reply(f"I can only look for {', '.join(FINDINGS)} in a chest radiograph.")
        reading = read_chest(chat.images[0], self.resolution)
        question = chat.texts[-1]
        lesion = reading.outline.get(chat.finding, np.zeros((GRID, GRID), bool))
        if "box_2d" in question:
            return _boxes(lesion[:, ::-1] if self.swaps_sides else lesion, reading.probability[chat.finding])
        if not chat.options:
            return _yes_or_no(reading.probability[chat.finding])
        if "four revisions" in question:
            errors = [np.count_nonzero(_cyan(image) ^ lesion) for image in chat.images[-4:]]
            return Reply(f"Answer: {np.argmin(errors) + 1}")
        if "Which points" in question:
            return _choose(chat, _points_to_act_on(chat, lesion, expand="should expand" in question))
        if "major correction" in question:
            wrong_patch = ndimage.binary_erosion(_cyan(chat.images[-1]) ^ lesion, np.ones((4, 4))).any()
            return _choose(chat, ["Yes" if wrong_patch else "No"])
        if "Yes" in chat.options:
            return _choose(chat, [_yes_or_no(reading.probability[chat.finding]).text])
        return _choose(chat, _attributes(question, lesion, reading))


# The second version reads smaller pictures, as a team might do to save time. Small lesions suffer.
MODELS: dict[str, Callable[[Conversation], Reply]] = {
    "baseline": Baseline(resolution=GRID),
    "baseline-v2": Baseline(resolution=28),
    "blind": blind,
    # It takes the patient's left for the picture's, which no image-level metric can see.
    "mirrored": Baseline(resolution=GRID, swaps_sides=True),
}


def _boxes(lesion: Mask, probability: float) -> Reply:
    """The largest patch, with y first and on a scale of 1000."""
    patches, _ = ndimage.label(lesion)
    largest = lesion & (patches == np.bincount(patches[lesion], minlength=1).argmax())
    boxes = [[round(1000 * each / GRID) for each in (y0, x0, y1, x1)] for x0, y0, x1, y1 in boxes_around(largest)]
    return Reply(json.dumps([{"box_2d": box, "score": round(probability, 6)} for box in boxes]))


@lru_cache(maxsize=256)
def _cyan(image: bytes) -> Mask:
    pixels = decode(image, "RGB", GRID).astype(np.int16)
    cyan: Mask = pixels[..., 1] - pixels[..., 0] > 64
    return cyan


@lru_cache(maxsize=64)
def _points(image: bytes) -> dict[str, tuple[int, int]]:
    pixels = decode(image, "RGB", 2 * GRID).astype(np.int16)
    rows, columns = np.nonzero(np.abs(pixels[..., 2] - pixels[..., 1]) + np.abs(pixels[..., 1] - pixels[..., 0]) > 40)
    found = {}
    for name, colour in COLOURS.items():
        matches = np.abs(pixels[rows, columns] - colour).sum(axis=1) < 60
        if matches.any():
            found[name] = (int(np.median(rows[matches])) // 2, int(np.median(columns[matches])) // 2)
    return found


def _points_to_act_on(chat: Conversation, lesion: Mask, *, expand: bool) -> list[str]:
    mask = _cyan(chat.images[-2:][0])  # the picture before the points hid parts of it
    return [f"{name} point" for name, at in _points(chat.images[-1]).items() if lesion[at] == expand != mask[at]]


def _attributes(question: str, lesion: Mask, reading: Reading) -> list[str]:
    """Cruder than the builder's rules: zones are judged whole, and the periphery is not told from the lateral part."""
    area = {side: int((lesion & lung).sum()) for side, lung in reading.lungs.items()}
    if match := re.search(r"How much of the (left|right) lung", question):
        return [THIRDS[min(3 * area[match[1]] // int(reading.lungs[match[1]].sum()), 2)]]
    if "compare between the lungs" in question:
        less, more = sorted(area, key=area.__getitem__)
        if area[less] <= 0.1 * area[more]:
            return [COMPARISONS["one"]]
        return [COMPARISONS[more if area[more] > 1.5 * area[less] else "similar"]]
    zones, regions = 0, []
    for side, lung in reading.lungs.items():
        rows, columns = np.nonzero(lung)
        third = 3 * (rows - rows.min()) // (np.ptp(rows) + 1)
        medial = (columns > columns.mean()) == (side == "right")
        covered = lesion[rows, columns]
        for number, zone in enumerate(("upper", "middle", "lower")):
            zones += covered[third == number].mean() > 0.15
            for part, within in (("medial", medial), ("lateral", ~medial), ("peripheral", ~medial)):
                if covered[(third == number) & within].sum() > 0.2 * ((third == number) & within).sum():
                    regions.append(f"{side.capitalize()} {zone} zone ({part} part)")
    return [ZONE_COUNTS[min(max(zones, 1), 4) - 1]] if "How many" in question else regions
