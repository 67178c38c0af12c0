"""Keeps a large run's scores on disk until they are resampled, so that memory does not grow with its classes."""

import os
import pickle
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from cxrgate.stats.cases import ClassColumn, ClassSource
from cxrgate.stats.resampling import Indices

_FEWEST_CASES = 20_000


class Shelf:
    def put(self, column: ClassColumn) -> ClassSource:
        """The column stays in memory if it is small, or if there is no room on disk."""
        if len(column.labelled) < _FEWEST_CASES:
            return column
        data = pickle.dumps(column, pickle.HIGHEST_PROTOCOL)
        try:
            start = self._file.seek(0, os.SEEK_END)
            whole = self._file.write(data) == len(data)
        except OSError:
            return column
        return _Shelved(column.name, column.parts, self, start) if whole else column

    def get(self, start: int) -> ClassColumn:
        self._file.seek(start)
        column: ClassColumn = pickle.load(self._file)
        return column

    @cached_property
    def _file(self) -> IO[bytes]:
        """It has no name, so a kill leaves nothing behind; and no buffer, so a failed write spoils no later read."""
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@dataclass(frozen=True)
class _Shelved:
    name: str
    parts: dict[str, str]
    shelf: Shelf
    start: int

    def take(self, rows: Indices) -> ClassColumn:
        return self.shelf.get(self.start).take(rows)
