"""A JSON object with an entry for each case, whose faults are reported by line and by case."""

import json
import re
from collections import Counter
from typing import Any

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath
from cxrgate.task.json_input import MAX_BYTES, TooDeepError, json_text, parse_json, read_limited


def read_entries(path: InputPath, max_bytes: int = MAX_BYTES) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {repeated} twice, and one would hide the other; remove one.")
        return found

    text = json_text(read_limited(path, max_bytes), path)
    try:
        entries = parse_json(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        case = _key_before(text, error.pos)
        place = f"line {error.lineno}, column {error.colno}" + (f", in or just after case {case}" if case else "")
        raise InputError(f"{path} is broken JSON at {place}: {error.msg}.") from error
    except TooDeepError as error:
        raise InputError(f"In {path}, {error}. Check that it is the right file.") from error
    except ValueError as error:
        raise InputError(f"{path} is broken JSON: {error}.") from error
    if not isinstance(entries, dict) or not entries:
        raise InputError(f"{path} must be one JSON object with an entry for each case.")
    return entries


def _key_before(text: str, position: int) -> str | None:
    """The last key of the outermost object before a position."""
    depth, key = 0, None
    for token in re.finditer(r'"((?>[^"\\\n]|\\.)*+)"|[{}\[\]]', text[:position]):
        if token[1] is None:
            depth += 1 if token[0] in "{[" else -1
        elif depth == 1:
            key = token[1]
    return key
