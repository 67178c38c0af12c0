"""Records that a user gives as JSON lines or a JSON list, and lists inside a table's cells."""

import ast
import contextlib
import io
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.task.json_input import TooDeepError, json_text, parse_json, read_limited

Record = tuple[str, Callable[[], Any]]
"""A place in the file, and a function that gives the value there or raises LineError."""

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"
_LONGEST_LITERAL = 100_000


class LineError(Exception):
    """What is wrong with one line, and how to fix it."""


def text_if_json(path: InputPath) -> str | None:
    """None for a file that may be a table."""
    data = read_limited(path)
    is_json = path.suffix.lower() in _JSON_SUFFIXES or data.lstrip(_BEFORE_TEXT)[:1] in (b"{", b"[", b"")
    return json_text(data, path) if is_json else None


def json_records(text: str, path: InputPath) -> Iterator[Record]:
    if text.lstrip().startswith("["):
        try:
            items = decoded(text)
        except LineError as error:
            raise InputError(f"{path}: {error}.") from error
        for number, item in enumerate(items, 1):
            yield f"item {number}", partial(decoded, json.dumps(item))
        return
    # Not splitlines(), which would also split at the U+2028 that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.lstrip("\ufeff").strip():
            yield f"line {number}", partial(decoded, line)


def decoded(entry_text: str) -> Any:
    try:
        # pandas writes NaN for a missing value.
        value = parse_json(entry_text, object_pairs_hook=_without_repeats, parse_constant=lambda _: None)
        if "\\u" in entry_text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if "\n" in entry_text else f"column {error.colno}"
        raise LineError(f"this is not JSON ({error.msg}: {where}). Write one whole object a line") from error
    except TooDeepError as error:
        raise LineError(f"{error}. Flatten them") from error
    except ValueError as error:
        raise LineError("this holds half a Unicode character, or a value too large to read. Correct it") from error
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise LineError(f"the key {quoted(repeated)} is given twice. Keep one")
    return value


def list_cell(text: str) -> Any:
    """A list or object, in JSON or as pandas writes one, or else the text."""
    if (text[0], text[-1]) not in (("[", "]"), ("{", "}")):
        return text
    with contextlib.suppress(json.JSONDecodeError, ValueError):
        parse_json(text)
        return decoded(text)
    # NumPy writes no commas, and Python would join such texts into one.
    if len(text) <= _LONGEST_LITERAL and "' '" not in " ".join(text.replace('"', "'").split()):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            return decoded(json.dumps(value))
    raise LineError(f'{quoted(text)} is not a list that can be read. Write it as ["Left", "Right"]')
