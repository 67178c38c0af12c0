"""The limits on a JSON file that a user gives a task."""

import io
import json
from collections.abc import Callable
from typing import Any

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath
from cxrgate_common.text import decode_text

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64
_NESTING = (list, dict)


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"lists and objects are nested beyond the limit of {MAX_DEPTH} levels")


def read_limited(path: InputPath, max_bytes: int = MAX_BYTES) -> bytes:
    data = bytearray()
    try:
        with path.open("rb") as file:
            size = 0  # a pipe has none until it is read
            if file.seekable():
                size = file.seek(0, io.SEEK_END)
                file.seek(0)
            while max(size, len(data)) <= max_bytes and (block := file.read(2**22)):
                data += block
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if max(size, len(data)) > max_bytes:
        raise InputError(
            f"{path} is larger than the limit of {max_bytes >> 20:,} MiB. Check that it is the right file."
        )
    return bytes(data)


def json_text(data: bytes, path: InputPath) -> str:
    try:
        return decode_text(data, path)
    except UnicodeError as error:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8.") from error


def parse_json(text: str, **hooks: Callable[[Any], Any]) -> Any:
    """As `json.loads`, but raises TooDeepError beyond the limit."""
    try:
        value = json.loads(text, **hooks)  # type: ignore[arg-type]
    except RecursionError:
        raise TooDeepError from None
    level = [value] if isinstance(value, _NESTING) else []
    for _ in range(MAX_DEPTH):
        members = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in members if isinstance(item, _NESTING)]):
            return value
    raise TooDeepError
