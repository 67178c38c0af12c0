"""Journals: append-only JSON lines beside the database, each written once by one process for one run.

The first line is {"format": 2, "run": NAME, "tables": DIGEST}, where the digest stands for the SQL that its writer
knew. Each later line is stored whole or not at all: "replace" gives a run's whole content for some tables, "put" adds
rows or overwrites them by key, "columns" does the same with Arrow tables, and {"closed": true} ends the file.
"""

import contextlib
import hashlib
import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import orjson

from cxrgate.errors import IncompleteError, InputError
from cxrgate.files import to_json
from cxrgate.store.owners import tables_digest

if TYPE_CHECKING:
    from cxrgate.store.columns import Columns

FORMAT = 2
_CLOSED = b'{"closed":true}\n'

Row = dict[str, Any]
Rows = Mapping[str, Sequence[Row]]
"""Rows by table name. They leave out `run`, and any column that is NULL."""


def run_key(run: str) -> str:
    """Stands for a run in file names, since a run's own name may hold any character."""
    return hashlib.sha256(run.encode()).hexdigest()[:16]


def journal_paths(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("*.jsonl"))


def is_closed(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - len(_CLOSED)))
        return file.read() == _CLOSED


class DamagedJournalError(Exception):
    """A whole line makes no sense, which no kill or full disk can cause."""


class Journal:
    def __init__(self, folder: Path, run: str) -> None:
        # Names must sort in the order of writing, even when another machine's clock ran ahead.
        serials = [int(head) for path in journal_paths(folder) if (head := path.name.split("-")[0]).isdigit()]
        serial = max([time.time_ns(), *serials]) + 1
        self.path = folder / f"{serial:020}-{run_key(run)}-{secrets.token_hex(4)}.jsonl"
        self._failure: OSError | None = None
        self._file = self.path.open("xb", buffering=0)
        self._append(orjson.dumps({"format": FORMAT, "run": run, "tables": tables_digest()}) + b"\n")

    def write(self, put: Rows | None = None, *, replace: Rows | None = None, columns: "Columns | None" = None) -> None:
        record: Row = {name: rows for name, rows in (("replace", replace), ("put", put)) if rows}
        if columns:
            from cxrgate.store.columns import encode  # here, so that other runs are spared Arrow

            record["columns"] = {name: encode(table) for name, table in columns.items()}
        self._append(to_json(record, orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY))

    def flush(self) -> None:
        """What is written already outlives the process; this makes it outlive the machine."""
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            self._failure = error

    def close(self) -> None:
        with contextlib.suppress(IncompleteError):
            self._append(_CLOSED)
        self.flush()
        self._file.close()

    def _append(self, line: bytes) -> None:
        # Nothing may follow a line that was cut short, or it would be lost with it.
        if self._failure is None:
            try:
                rest = memoryview(line)
                while rest:
                    rest = rest[self._file.write(rest) :]
                return
            except OSError as error:
                self._failure = error
        raise IncompleteError(
            f"Cannot write to {self.path.parent}: {self._failure.strerror}. "
            "What was stored is safe; make room and run the same command again."
        ) from self._failure


def read_header(file: BinaryIO) -> Row | None:
    """The journal's first line, or None when its writer died before the first line was whole."""
    file.seek(0)
    header = _parse(file.readline())
    if header is None:
        return None
    if not header.keys() >= {"format", "run"}:
        raise DamagedJournalError("its first line is no header")
    if header["format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"{file.name} has journal format {header['format']}, and this cxrgate reads up to {FORMAT}; "
            "upgrade cxrgate. Nothing was changed."
        )
    return header


def read_records(file: BinaryIO) -> Iterator[tuple[Row, int]]:
    """Whole records from the file's position on, each with the offset after it."""
    offset = file.tell()
    for line in file:
        record = _parse(line)
        if record is None:
            return
        offset += len(line)
        yield record, offset


def _parse(line: bytes) -> Row | None:
    """None for a line that was cut short."""
    if not line.endswith(b"\n"):
        return None
    with contextlib.suppress(orjson.JSONDecodeError):
        if isinstance(record := orjson.loads(line), dict):
            return record
    raise DamagedJournalError("a line is not a JSON object")
