"""Shuffles a question's options, and moves the truth with them."""

import dataclasses
import random
import re

from cxrgate.task.questioning import Question

# "(1) Yes", "2. No" or "B) Left".
_LABEL = r"\(?(?:[0-9]{1,2}|[A-Z])[.):][ \t]+"
_LINE = re.compile(rf"^[ \t]*{_LABEL}(.*?)[ \t\r]*$", re.MULTILINE)


def shuffled(question: Question, generator: random.Random, *, options_are_images: bool = False) -> Question:
    """Any order may come out, the first too: a model that follows position must be right by chance, not never.

    Where each option is an image ("1st mask"), the images move and the words stay. A question in whose text the
    options cannot be found is returned as it is.
    """
    order = generator.sample(range(len(question.options)), len(question.options))
    truth = tuple(sorted(order.index(number - 1) + 1 for number in question.truth))
    if options_are_images:
        return dataclasses.replace(question, images=tuple(question.images[at] for at in order), truth=truth)
    spans = _option_spans(question)
    if not spans:
        return question
    text = question.text
    for (start, end), at in reversed(list(zip(spans, order, strict=True))):
        text = text[:start] + question.text[slice(*spans[at])] + text[end:]
    return dataclasses.replace(question, text=text, options=tuple(question.options[at] for at in order), truth=truth)


def _option_spans(question: Question) -> list[tuple[int, int]]:
    """The last numbered lines, which may say more than the options do; else the options' own text, run together."""
    count = len(question.options)
    if not count:
        return []
    if len(lines := list(_LINE.finditer(question.text))) >= count:
        return [line.span(1) for line in lines[-count:]]
    listing = r"[\s,;]+(?:or\s+)?".join(f"{_LABEL}({re.escape(option)})" for option in question.options)
    found = list(re.finditer(rf"{listing}(?!\w)", question.text))
    return [found[-1].span(number) for number in range(1, count + 1)] if found else []
