"""A JSON object with an entry for each case, read an entry at a time: whole, it takes six times the file's size."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxrgate.errors import InputError
from cxrgate.files import read_text

_SPACE = re.compile(r"[ \t\r\n]*")


def read_entries(path: Path) -> Iterator[tuple[str, Any]]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {repeated} twice, and one would hide the other; remove one.")
        return found

    text, decoder = read_text(path), json.JSONDecoder(object_pairs_hook=without_repeats)
    try:
        try:
            yield from _entries(text, decoder)
            return
        except ValueError:
            decoder.decode(text)  # which says what is wrong, and where
    except json.JSONDecodeError as error:
        case = _key_before(text, error.pos)
        place = f"line {error.lineno}, column {error.colno}" + (f", in or just after case {case}" if case else "")
        raise InputError(f"{path} is broken JSON at {place}: {error.msg}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is broken JSON: {error}.") from error
    raise InputError(f"{path} must be one JSON object with an entry for each case.")


def _entries(text: str, decoder: json.JSONDecoder) -> Iterator[tuple[str, Any]]:
    """Raises ValueError unless the text is one object, with one or more keys that all differ."""
    keys: set[str] = set()
    end = 0
    while not keys or not text.startswith("}", _past_space(text, end)):
        key, end = decoder.raw_decode(text, _past(text, end, "," if keys else "{"))
        if not isinstance(key, str) or key in keys:
            raise ValueError
        keys.add(key)
        entry, end = decoder.raw_decode(text, _past(text, end, ":"))
        yield key, entry
    if _past(text, end, "}") < len(text):
        raise ValueError


def _past(text: str, position: int, mark: str) -> int:
    position = _past_space(text, position)
    if not text.startswith(mark, position):
        raise ValueError
    return _past_space(text, position + 1)


def _past_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _key_before(text: str, position: int) -> str | None:
    """The last key of the outermost object before a position."""
    depth, key = 0, None
    for token in re.finditer(r'"((?:[^"\\\n]|\\.)*+)"|[{}\[\]]', text[:position]):
        if token[1] is None:
            depth += 1 if token[0] in "{[" else -1
        elif depth == 1:
            key = token[1]
    return key
