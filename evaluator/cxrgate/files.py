"""Hashes and text of the user's files."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson

from cxrgate.errors import InputError
from cxrgate_common.text import decode_text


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


def file_sha256(path: Path | str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def combined_sha256(digests: Iterable[bytes]) -> str:
    """For one file this is its own SHA-256, so that `sha256sum` can check it."""
    parts = list(digests)
    return parts[0].hex() if len(parts) == 1 else hashlib.sha256(b"".join(parts)).hexdigest()


def stamp(paths: Sequence[str]) -> tuple[str, int]:
    """A mark that changes whenever one of the files may have, and their total size."""
    marks, size = [], 0
    for path in paths:
        try:
            status = Path(path).stat()
        except OSError:
            continue
        marks.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        size += status.st_size
    return json_sha256(marks)[:16], size


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8.") from error
