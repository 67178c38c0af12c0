"""The file through which the pods of a Job work together."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PROGRESS = "progress.jsonl"


class Progress:
    """What the pods of a Job tell each other. It is one locked file, since NFS may show a folder as it was."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, event: str, value: str | int) -> None:
        # The first newline ends any line that a full disk cut short.
        self._file.write(f"\n{json.dumps({event: value})}\n".encode())
        self._file.flush()
        os.fsync(self._file.fileno())

    def all(self, event: str) -> list[str]:
        self._file.seek(0)
        values = []
        for line in self._file.read().splitlines():
            with contextlib.suppress(ValueError, KeyError):
                values.append(str(json.loads(line)[event]))
        return values

    def first(self, event: str) -> str | None:
        return next(iter(self.all(event)), None)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


@contextlib.contextmanager
def progress_in(folder: Path) -> Iterator[Progress]:
    with locked(folder / _PROGRESS) as file:
        yield Progress(file)


def has_passed(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), (folder / _PROGRESS).open("rb") as file:
        return Progress(file).first("verdict") == "pass"
    return False
