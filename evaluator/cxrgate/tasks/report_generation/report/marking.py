"""Cuts a report at its errors' quotations, so that a template can mark them and still escape every piece."""

from collections.abc import Iterable
from itertools import groupby

from cxrgate.store import Row


def pieces(text: str, errors: Iterable[Row]) -> list[tuple[str, list[str]]]:
    """Each stretch of the text, with the kinds of error that quote it. Ids may have been hidden in both."""
    kinds: list[set[str]] = [set() for _ in text]
    for error in errors:
        quote = error["quote"]
        start = error["start"] if text.startswith(quote, error["start"]) else text.find(quote)
        for place in range(start, start + len(quote)) if start >= 0 else ():
            kinds[place].add(error["kind"])
    stretches = groupby(zip(text, kinds, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in pairs), sorted(own)) for own, pairs in stretches]
