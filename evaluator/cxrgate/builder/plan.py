"""From masks to cases: what each lesion can support, which path it takes, and what lesion-free images are asked."""

import math
import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cxrgate.builder.anatomy import Attributes, Unclear, describe
from cxrgate.builder.balance import Dealer, FlawChooser
from cxrgate.builder.edits import Editor, Flaw
from cxrgate.builder.outline import FULL_SIZE, Outline
from cxrgate.builder.paths import LESION_FREE, REVISION_FREE, REVISION_REQUIRED
from cxrgate.builder.questions import Case
from cxrgate.builder.sources import Source, load_masks, load_radiograph
from cxrgate_common.labels import label_key

_CANDIDATES = 48
_MOST_QUESTIONS_ON_A_CLEAR_IMAGE = 4


@dataclass(frozen=True)
class Lesion:
    source: Source
    editor: Editor | None  # None when the mask cannot be deformed
    revisable: Flaw | None  # proof that there is room for points
    attributes: Attributes | Unclear | None


def study(source: Source, seed: int, size: int) -> Lesion:
    shape = load_radiograph(source, size).shape
    masks = load_masks(source, shape)
    attributes: Attributes | Unclear | None
    if label_key(source.lesion) == "cardiomegaly":
        attributes = None
    elif masks.lungs is None:
        attributes = Unclear("the row has no lung mask")
    else:
        attributes = describe(masks.lesion, masks.lungs, masks.heart)
    if not masks.lesion.any():
        return Lesion(source, None, None, attributes)
    rng = np.random.default_rng([seed, zlib.crc32(f"{source.name}/{source.lesion}".encode())])
    editor = Editor(Outline.trace(masks.lesion), np.array(shape[::-1]) * FULL_SIZE / size, rng)
    if not editor.can_deform:
        return Lesion(source, None, None, attributes)
    # Where points fit only by luck, they fit only one way, and that way gives the answer.
    flaws = editor.revisable_flaws(16)
    return Lesion(source, editor, flaws[0] if len(flaws) >= 5 else None, attributes)


def plan_cases(lesions: list[Lesion], clear: list[Source], seed: int, size: int) -> list[tuple[Source, Case]]:
    dealer, chooser = Dealer(np.random.default_rng(seed)), FlawChooser()
    cases = []
    for lesion in sorted(lesions, key=_likeness):
        case = Case(lesion.source.lesion, dealer)
        flawed = lesion.editor is not None and dealer.deal("flawed", (True, False))
        case.ask_detection(REVISION_REQUIRED if flawed else REVISION_FREE)
        if editor := lesion.editor:
            flaw = None
            if flawed and lesion.revisable:
                flaw = chooser.choose(editor.truth, [lesion.revisable, *editor.revisable_flaws(_CANDIDATES)])
            elif flawed:
                flaw = chooser.choose(editor.truth, editor.plain_flaws(_CANDIDATES))
            case.ask_contour(editor.truth, flaw, size)
        else:
            case.skip_contour("the lesion is too small or too thin to deform visibly")
        if lesion.attributes:
            case.ask_attributes(lesion.attributes)
        cases.append((lesion.source, case))
    for source, name in _absent_lesions(dealer.shuffled(clear), Counter(lesion.source.lesion for lesion in lesions)):
        case = Case(name, dealer)
        case.ask_detection(LESION_FREE)
        cases.append((source, case))
    return cases


def _likeness(lesion: Lesion) -> tuple[bool, str, float]:
    """Neighbours in this order take opposite paths, so neither name nor size tells whether a mask is flawed."""
    return lesion.revisable is None, lesion.source.lesion, lesion.editor.truth.area if lesion.editor else 0


def _absent_lesions(clear: list[Source], present: Counter[str]) -> list[tuple[Source, str]]:
    """A third of the cases if the images allow, naming each lesion in the proportion in which it is present."""
    most = len(clear) * min(len(present), _MOST_QUESTIONS_ON_A_CLEAR_IMAGE)
    total = min(most, max(len(clear), math.ceil(present.total() / 2)))
    asked: Counter[str] = Counter()
    pairs: list[tuple[Source, str]] = []
    for place, source in enumerate(clear):
        count = total // len(clear) + (place < total % len(clear))
        for name in sorted(present, key=lambda name: (asked[name] + 0.5) / present[name])[:count]:
            asked[name] += 1
            pairs.append((source, name))
    return pairs
