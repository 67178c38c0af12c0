"""The text of a user's file, and the JSON form in which values are stored and hashed."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol

import orjson

from cxrgate.errors import InputError
from cxrgate_common.text import decode_text

_read: ContextVar[list[str] | None] = ContextVar("read", default=None)


def to_json(value: Any, option: int = orjson.OPT_SORT_KEYS) -> bytes:
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError as error:
        if broken := re.search(r"[^'\"]{0,60}\\ud[89a-f]..[^'\"]{0,20}", repr(value)):
            raise InputError(f"This text or path is not valid Unicode; correct or rename it: {broken[0]}") from error
        if "64-bit" in str(error):
            raise InputError("A whole number in the input has more than 64 bits; write it as text.") from error
        raise


def json_sha256(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


@contextlib.contextmanager
def files_read() -> Iterator[list[str]]:
    """Collects the local tables and texts that are read meanwhile, such as those that a manifest names."""
    paths: list[str] = []
    token = _read.set(paths)
    try:
        yield paths
    finally:
        _read.reset(token)


def note_read(path: object) -> None:
    if isinstance(path, Path) and (paths := _read.get()) is not None:
        paths.append(str(path.absolute()))


def read_text(path: Readable) -> str:
    note_read(path)
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8.") from error
