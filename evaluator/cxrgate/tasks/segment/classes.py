"""Named classes, and the mask values that stand for each in the truth and in a prediction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.tasks.segment.measures import Labels, Region
from cxrgate_common.labels import label_key

_VALUE = re.compile(r"[0-9]{1,8}|#[0-9a-fA-F]{6}")
_HOW = "Write --classes as in 'right lung=1,left lung=2', 'lungs=1+2' or 'heart=#ff0000'."


@dataclass(frozen=True)
class MaskClass:
    name: str
    truth_values: tuple[int, ...]
    """Empty means every value but zero."""
    predicted_values: tuple[int, ...]


FOREGROUND = MaskClass("foreground", (), ())


def region(labels: Labels, values: Sequence[int]) -> Region:
    found: Region = labels == values[0] if values else labels != 0
    # np.isin would make a copy of a volume in 64 bits.
    for value in values[1:]:
        found |= labels == value
    return found


def parse_classes(text: str | None) -> list[MaskClass]:
    """`a=1,b=2+3`, or bare names for the values 1, 2 and so on."""
    if text is None:
        return [FOREGROUND]
    parts = [part.partition("=") for part in text.split(",")]
    if len({equals for _, equals, _ in parts}) > 1:
        raise InputError(f"Some classes have a mask value and some have none. {_HOW}")
    classes: dict[str, MaskClass] = {}
    for place, (name, equals, listed) in enumerate(parts, 1):
        name = name.strip()
        # "--classes 2,3" would otherwise name the values 1 and 2.
        values = _values(listed if equals else name) if equals or name.isdecimal() else (place,)
        if not label_key(name) or label_key(name) in classes:
            raise InputError(f"The class name {quoted(name)} is blank or given twice. {_HOW}")
        classes[label_key(name)] = MaskClass(name, values, values)
    return list(classes.values())


def _values(listed: str) -> tuple[int, ...]:
    texts = [text.strip() for text in listed.split("+")]
    if not all(_VALUE.fullmatch(text) for text in texts):
        raise InputError(f"{quoted(listed)} is not a mask value. {_HOW}")
    values = tuple(sorted({int(text[1:], 16) if text[0] == "#" else int(text) for text in texts}))
    if 0 in values:
        raise InputError(f"The mask value 0 is the background, and cannot be a class. {_HOW}")
    return values


def match_model(classes: Sequence[MaskClass], labels: Sequence[str]) -> list[MaskClass]:
    """A model that names its mask values is matched by name, since it need not number them as the truth does."""
    if not labels or list(classes) == [FOREGROUND]:
        return list(classes)
    matched = []
    for wanted in classes:
        values = tuple(value for value, label in enumerate(labels, 1) if label_key(label) == label_key(wanted.name))
        if not values:
            raise InputError(
                f"The model has no class {quoted(wanted.name)}; it outlines {some(labels)}. Use its names in --classes."
            )
        matched.append(replace(wanted, predicted_values=values))
    return matched
