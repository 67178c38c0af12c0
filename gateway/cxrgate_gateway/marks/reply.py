"""Reads the boxes in a chat model's reply. A reply is read whole or not at all, so that no box is left out."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cxrgate_gateway.marks.view import are_numbers

MAX_BOXES = 1000
_BOX_KEYS = ("box_2d", "bbox_2d", "bbox", "box", "bounding_box")
_SCORE_KEYS = ("score", "confidence", "probability")
_FINAL_ANSWER = re.compile(r"final answer[\s*_]*:", re.IGNORECASE)
_NOTHING = re.compile(r"[\s*`\"']*(?:none|no|nothing)[\s*`\"'.]*", re.IGNORECASE)


class WrittenBox(NamedTuple):
    numbers: tuple[float, ...]
    # None unless the model stated one from 0 to 1.
    score: float | None = None


def read_boxes(answer: str) -> list[WrittenBox] | None:
    """An empty list if the model says that there is nothing, and None if the reply says neither that nor where."""
    answer = _FINAL_ANSWER.split(answer)[-1]
    if _NOTHING.fullmatch(answer):
        return []
    try:
        values = [json.loads(span) for span in _bracketed(answer) if not _is_prose(span)]
        groups = [_boxes(value) for value in values]
    except (ValueError, RecursionError):
        return None
    # Boxes may come one to a line. Two whole lists that differ are a draft and an answer, in no known order.
    one_to_a_line = all(are_numbers(value, 4) or _box_of(value) is not None for value in values)
    if not groups or not (one_to_a_line or all(group == groups[0] for group in groups)):
        return None
    # A box of zeros is how some models say that there is none.
    boxes = list(dict.fromkeys(box for group in groups for box in group if any(box.numbers)))
    return boxes if len(boxes) <= MAX_BOXES else None


def _bracketed(text: str) -> Iterator[str]:
    depth = start = 0
    for bracket in re.finditer(r"[\[\]{}]", text):
        if bracket[0] in "[{":
            start, depth = (start if depth else bracket.start()), depth + 1
        elif depth:
            depth -= 1
            if not depth:
                yield text[start : bracket.end()]
    if depth:
        raise ValueError("a bracket is left open")


def _is_prose(span: str) -> bool:
    """Such as `[y0, x0, y1, x1]` or `[0, 1000]`, which restate the question."""
    return len(re.findall(r"(?<![\w.])[0-9]*\.?[0-9]+", span)) < 3 and not re.search(r"\[\s*\]", span)


def _box_of(value: Any) -> Any:
    return next((value[key] for key in _BOX_KEYS if key in value), None) if isinstance(value, dict) else None


def _boxes(value: Any) -> list[WrittenBox]:
    if are_numbers(value, 4):
        return [WrittenBox(tuple(value))]
    if isinstance(value, list):
        return [box for item in value for box in _boxes(item)]
    if (inner := _box_of(value)) is not None:
        stated: Any = next((value[key] for key in _SCORE_KEYS if key in value), None)
        score = stated if are_numbers([stated], 1) and 0 <= stated <= 1 else None
        return [box._replace(score=score) for box in _boxes(inner)]
    # A model that is held to JSON objects wraps its list in one.
    if isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
        return _boxes(inner)
    raise ValueError("no box")
