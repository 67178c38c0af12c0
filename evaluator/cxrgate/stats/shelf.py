"""Keeps a large run's scores on disk until they are resampled, so that memory does not grow with its classes."""

import contextlib
import pickle
import tempfile
import weakref
from typing import IO

from cxrgate.stats.cases import ClassColumn, ClassSource
from cxrgate.stats.resampling import Indices

_FEWEST_CASES = 20_000


class _Shelved:
    def __init__(self, column: ClassColumn) -> None:
        self.name, self.parts = column.name, column.parts
        # It has no name, so no other process can open it, and a kill leaves nothing behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        pickle.dump(column, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()

    def take(self, rows: Indices) -> ClassColumn:
        self._file.seek(0)
        column: ClassColumn = pickle.load(self._file)
        return column.take(rows)


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing tries the last write again.
    with contextlib.suppress(OSError):
        file.close()


def shelved(column: ClassColumn) -> ClassSource:
    """The column stays in memory if it is small, or if there is no room on disk."""
    try:
        return _Shelved(column) if len(column.labelled) >= _FEWEST_CASES else column
    except OSError:
        return column
