"""The records of a questions file, which is JSON lines, one JSON list or a table."""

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
from cxrgate.sources.paths import InputPath
from cxrgate.tables.read import read_table
from cxrgate.tables.table import quoted, some
from cxrgate.task.json_input import TooDeepError, json_text, parse_json, read_limited
from cxrgate.tasks.questions.fields import LineError, spellings
from cxrgate_common.labels import label_key

Record = tuple[str, Callable[[], Any]]
"""A place in the file, and a function that gives the value there or raises LineError."""

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"
_MAY_BE_LISTS = {label_key(key) for name in ("image", "options", "answer", "turns") for key in spellings(name)}
_LONGEST_LITERAL = 100_000


def records(path: InputPath) -> Iterator[Record]:
    data = read_limited(path)
    if path.suffix.lower() in _JSON_SUFFIXES or data.lstrip(_BEFORE_TEXT)[:1] in (b"{", b"[", b""):
        return _json_records(json_text(data, path), path)
    return _table_records(path)


def _json_records(text: str, path: InputPath) -> Iterator[Record]:
    if text.lstrip().startswith("["):
        try:
            items = _decoded(text)
        except LineError as error:
            raise InputError(f"{path}: {error}.") from error
        for number, item in enumerate(items, 1):
            yield f"item {number}", partial(_decoded, json.dumps(item))
        return
    # Not splitlines(), which would also split at the U+2028 that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.lstrip("\ufeff").strip():
            yield f"line {number}", partial(_decoded, line)


def _decoded(entry_text: str) -> Any:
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


def _table_records(path: InputPath) -> Iterator[Record]:
    table = read_table(path, expect=[key for name in ("image", "question", "answer") for key in spellings(name)])
    if not table.find(*spellings("question"), *spellings("turns")):
        raise InputError(f"{path} needs a column called 'question'; its columns are {some(table.columns)}.")
    for index, cells in enumerate(zip(*map(table.text, table.columns), strict=True)):
        yield f"row {table.row_number(index)}", partial(_row, dict(zip(table.columns, cells, strict=True)))


def _row(cells: dict[str, str]) -> dict[str, Any]:
    return {key: _cell(text) if label_key(key) in _MAY_BE_LISTS else text for key, text in cells.items() if text}


def _cell(text: str) -> Any:
    """A list or object, in JSON or as pandas writes one, or else the text."""
    if (text[0], text[-1]) not in (("[", "]"), ("{", "}")):
        return text
    with contextlib.suppress(json.JSONDecodeError, ValueError):
        parse_json(text)
        return _decoded(text)
    # NumPy writes no commas, and Python would join such texts into one.
    if len(text) <= _LONGEST_LITERAL and "' '" not in " ".join(text.replace('"', "'").split()):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            return _decoded(json.dumps(value))
    raise LineError(f'{quoted(text)} is not a list that can be read. Write it as ["Left", "Right"]')
