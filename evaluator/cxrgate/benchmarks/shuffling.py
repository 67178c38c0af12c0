"""Shuffles a question's options, and moves the truth with them."""

import dataclasses
import random
import re

from cxrgate.benchmarks.questioning import Question

# "(1) Yes", "2. No" or "B) Left", at the start of a line.
_LISTED = re.compile(r"^([ \t]*\(?(?:[0-9]{1,2}|[A-Z])[.):][ \t]+)(.*?)[ \t\r]*$", re.MULTILINE)


def shuffled(question: Question, dice: random.Random, *, options_are_images: bool = False) -> Question:
    """Any order may come out, the first too: a model that follows position must be right by chance, not never.

    Where each option is an image ("1st mask"), the images move and the words stay. A question whose text does not
    list its options one a line is returned as it is.
    """
    order = dice.sample(range(len(question.options)), len(question.options))
    truth = tuple(sorted(order.index(number - 1) + 1 for number in question.truth))
    if options_are_images:
        return dataclasses.replace(question, images=tuple(question.images[at] for at in order), truth=truth)
    lines = list(_LISTED.finditer(question.text))[-len(order) :]
    if not order or len(lines) < len(order):
        return question
    text = question.text
    for line, at in reversed(list(zip(lines, order, strict=True))):
        text = text[: line.start(2)] + lines[at][2] + text[line.end(2) :]
    return dataclasses.replace(question, text=text, options=tuple(question.options[at] for at in order), truth=truth)
