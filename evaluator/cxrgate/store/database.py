"""Shares one DuckDB file among runs, commands and analysts, although DuckDB lets only one process write it."""

import contextlib
import errno
import logging
import math
import os
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import duckdb
import filelock
from duckdb import DuckDBPyConnection

from cxrgate.errors import IncompleteError, InputError
from cxrgate.stopping import interrupted_by, private_folder, removing
from cxrgate.store import loader, schema
from cxrgate.store.backlog import Backlog, find_backlog
from cxrgate.store.connecting import UnavailableError, connect
from cxrgate.store.damage import naming_damage
from cxrgate.store.journal import Journal, Rows, is_closed, journal_paths, run_key
from cxrgate.store.memory_limit import Settings, limit_memory, spill_settings
from cxrgate.store.owners import installed
from cxrgate.store.snapshot import copy_while_still

log = logging.getLogger(__name__)

_READ_PATIENCE_SECONDS = 0.5
_WRITE_PATIENCE_SECONDS = 3.0
_HURRIED_SECONDS = 0.3
_WRITE_FAULTS = (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)
# DuckDB's lock keeps out other processes only. Two threads would each store the same records.
_loading = threading.Lock()


class _Synced(NamedTuple):
    connection: DuckDBPyConnection | None
    waiting: set[Path]
    """The journals that this install cannot load."""


class Store:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        real = self.path.resolve()
        if "?" in str(real):
            raise InputError(f"DuckDB cannot use a path with a question mark, as {real} has; give --db another.")
        self.journals = real.with_name(f"{real.name}.journal")
        self.began_blank = False
        """Whether `writing` found nothing stored, and so left the file to be made when it is first needed."""
        self._has_read = False
        self._load_until = math.inf
        self._unstored: list[tuple[str, Rows]] = []

    def create(self) -> None:
        """Makes the file if there is none. It appears whole, so a kill cannot leave half of one."""
        if self.path.exists():
            return
        self.journals.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.journals / "create.lock"):
            if self.path.exists():
                return
            try:
                with removing(self.journals / f"{secrets.token_hex(4)}.draft") as draft, removing(Path(f"{draft}.wal")):
                    schema.write_empty(draft)
                    draft.rename(self.path.resolve())
            except (OSError, *_WRITE_FAULTS) as error:
                # DuckDB gives the system's message, and no number.
                if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
                    advice = "What was stored is safe; make room and run the same command again."
                    raise IncompleteError(f"Cannot create {self.path}: {error}. {advice}") from error
                raise InputError(f"Cannot create {self.path}: {error}") from error

    def is_blank(self) -> bool:
        """Whether nothing is stored, which can be told with no database."""
        # In this order, since a journal is removed only once the file exists.
        return not journal_paths(self.journals) and not self.path.exists()

    @contextlib.contextmanager
    def reading(self, *, limited: bool = True) -> Iterator[DuckDBPyConnection]:
        """Everything stored so far, journals included, whoever else holds the file.

        Our own queries have a memory limit. A user's query is not `limited`.
        """
        if self.is_blank():
            raise InputError(f"There is no database at {self.path}; give --db the file that a run wrote.")
        self.create()
        with contextlib.ExitStack() as stack:
            settings = stack.enter_context(spill_settings(limited=limited))
            connection = None
            if not self._unstored:
                with contextlib.suppress(UnavailableError):
                    connection = self._sync(_READ_PATIENCE_SECONDS, reader=settings).connection or connect(
                        self.path, self.path, settings, read_only=True, patience=_READ_PATIENCE_SECONDS
                    )
            if connection is None:
                copy = self._snapshot(stack.enter_context(private_folder()))
                connection = connect(copy, self.path, settings, read_only=True, patience=0)
            self._has_read = True
            with self._using(connection):
                if limited and settings:
                    limit_memory(connection)
                yield connection

    @contextlib.contextmanager
    def writing(self, run: str, task: str | None = None) -> Iterator[Journal]:
        """A journal for a run that no other process is writing. It is loaded on the way out, if the file is free.

        A new run gives its task, and is refused if that task's SQL cannot be used in this file.
        """
        with self._owning(run, InputError, "wait for it, or use another --name or --db"):
            # Making the file takes a second, which an endpoint need not wait for. Only a plug-in's SQL can be faulty.
            self.began_blank = self.is_blank() and task not in installed().plug_ins
            if not self.began_blank:
                self.create()
            with self._journal(run, task, owned=True) as journal:
                yield journal

    @contextlib.contextmanager
    def without_journals(self, runs: Sequence[str]) -> Iterator[None]:
        """Meanwhile all that is stored of these runs is in the file itself, and none of them can be resumed.

        One command does this at a time, since the second to replace the file would bring back the first one's runs.
        """
        self.journals.mkdir(exist_ok=True)
        with filelock.FileLock(self.journals / "create.lock"), contextlib.ExitStack() as stack:
            for run in runs:
                stack.enter_context(self._owning(run, IncompleteError, "stop it first"))
            try:
                self._sync(_WRITE_PATIENCE_SECONDS)
            except UnavailableError as error:
                raise IncompleteError(f"{error}, so nothing was changed.") from error
            for path in self.journals.iterdir():
                # The draft of a delete that was killed holds the runs that it meant to keep.
                if ".draft" in path.suffixes or any(_is_of(path, run) for run in runs):
                    path.unlink(missing_ok=True)
            with _loading:
                yield

    def write(self, run: str, put: Rows | None = None, *, replace: Rows | None = None) -> None:
        """Stores something about a run, such as a verdict, whether or not the run is going on."""
        self.journals.mkdir(exist_ok=True)
        with self._journal(run, None, owned=False) as journal:
            journal.write(put, replace=replace)

    def write_if_allowed(self, run: str, put: Rows) -> bool:
        """False in a read-only folder. The rows are then seen by this object's own reading alone."""
        try:
            self.write(run, put)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            self._unstored.append((run, put))
            return False
        return True

    def load_if_free(self) -> None:
        if self.path.exists():
            with contextlib.suppress(UnavailableError, loader.OutOfTimeError):
                self._sync(patience=0)

    def hurry(self) -> None:
        """For a run that is being stopped: what is not loaded in a moment stays in the journal for the next command."""
        self._load_until = min(self._load_until, time.monotonic() + _HURRIED_SECONDS)

    @contextlib.contextmanager
    def _owning(self, run: str, refusal: type[Exception], advice: str) -> Iterator[None]:
        self.journals.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.journals / f"{run_key(run)}.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise refusal(f"Another process is writing run {run} in {self.path}; {advice}.") from None
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def _journal(self, run: str, task: str | None, *, owned: bool) -> Iterator[Journal]:
        # Reading refuses a newer or foreign file before anything is written beside it.
        if not (self.began_blank if owned else self._has_read):
            with self.reading() as connection, self._open_journals() as files:
                if task:
                    schema.require_task(connection, task)
                if find_backlog(connection, [file for file in files if _is_of(_path_of(file), run)]).waiting:
                    raise InputError(self._cannot_load(run))
        journal = Journal(self.journals, run)
        try:
            with contextlib.closing(journal):
                yield journal
        except (KeyboardInterrupt, SystemExit):
            self.hurry()
            self.load_if_free()
            raise
        except BaseException:
            self._load_last(run if owned else None)
            raise
        waiting = self._load_last(run if owned else None)
        if journal.path in waiting:
            raise IncompleteError(self._cannot_load(run))
        if (kept := journal.path.with_suffix(".damaged")).exists():
            raise IncompleteError(f"Not all of {kept} could be loaded; run the same command again.")

    def _load_last(self, owned: str | None) -> set[Path]:
        self.create()
        try:
            return self._sync(_WRITE_PATIENCE_SECONDS, owned=owned).waiting
        except UnavailableError as error:
            log.warning(
                "%s, so the newest results wait in %s. cxrgate commands see them, and the next one that can "
                "write the file loads them.",
                error,
                self.journals,
            )
            return set()

    def _cannot_load(self, run: str) -> str:
        return (
            f"Run {run} has results in {self.journals} that this install cannot load, since it lacks the run's task "
            "or has an older or faulty version of it. They are kept until an install that has the task opens the file."
        )

    def _sync(self, patience: float, owned: str | None = None, *, reader: Settings | None = None) -> _Synced:
        """Opening the file is most of what this costs, so a `reader` is handed the connection that found no news."""
        with self._open_journals() as files:
            # Judged before loading: a journal that closes meanwhile may have grown since it was read.
            spent = {path for path in map(_path_of, files) if _is_spent(path, owned)}
            synced = None if reader is None else self._connect_if_current(files, reader, patience)
            if synced is None:
                try:
                    backlog, faults = self._load(self.path, files, patience)
                except _WRITE_FAULTS as error:
                    raise UnavailableError(f"{self.path} cannot be written ({error})") from error
                for path, damage in faults.items():
                    _set_aside(path, damage)
                synced = _Synced(None, backlog.waiting)
        for path in spent - synced.waiting:
            with contextlib.suppress(OSError):
                path.unlink()
        return synced

    def _load(self, path: Path, journals: list[BinaryIO], patience: float) -> tuple[Backlog, dict[Path, str]]:
        """Short transactions keep memory low with no limit."""
        with (
            _loading,
            spill_settings() as settings,
            self._using(connect(path, self.path, settings, read_only=False, patience=patience)) as connection,
        ):
            schema.install(connection, self.path)
            outcome = loader.load(connection, journals, lambda: time.monotonic() < self._load_until)
            connection.execute("CHECKPOINT")
            return outcome

    def _connect_if_current(self, journals: list[BinaryIO], settings: Settings, patience: float) -> _Synced | None:
        with contextlib.ExitStack() as stack, naming_damage(self.path):
            connection = stack.enter_context(connect(self.path, self.path, settings, read_only=True, patience=patience))
            if not schema.is_current(connection, self.path) or (backlog := find_backlog(connection, journals)).ready:
                return None
            stack.pop_all()
            return _Synced(connection, backlog.waiting)

    @contextlib.contextmanager
    def _using(self, connection: DuckDBPyConnection) -> Iterator[DuckDBPyConnection]:
        with connection, naming_damage(self.path), interrupted_by(connection.interrupt):
            try:
                yield connection
            except BaseException:
                # Closing would wait for a query that DuckDB's own threads are still computing.
                connection.interrupt()
                raise

    @contextlib.contextmanager
    def _open_journals(self, *more: Path) -> Iterator[list[BinaryIO]]:
        """Open files stay readable when another process loads and removes them."""
        with contextlib.ExitStack() as stack:
            files: list[BinaryIO] = []
            for path in (*journal_paths(self.journals), *more):
                with contextlib.suppress(FileNotFoundError):
                    files.append(stack.enter_context(path.open("rb")))
            yield files

    def _snapshot(self, folder: Path) -> Path:
        copy = folder / self.path.name
        for run, rows in self._unstored:
            with contextlib.closing(Journal(folder, run)) as journal:
                journal.write(rows)
        with self._open_journals(*journal_paths(folder)) as files:
            copy_while_still(self.path.resolve(), copy)
            try:
                self._load(copy, files, patience=0)
            except _WRITE_FAULTS as error:
                raise IncompleteError(f"Cannot write a snapshot of {self.path} in {folder.parent}: {error}") from error
        return copy


def _set_aside(journal: Path, damage: str) -> None:
    kept = journal.with_suffix(".damaged")
    with contextlib.suppress(OSError):
        journal.rename(kept)
    log.warning("%s is damaged (%s), and is loaded only up to there; a rerun asks again for the rest.", kept, damage)


def _path_of(file: BinaryIO) -> Path:
    return Path(file.name)


def _is_of(journal: Path, run: str) -> bool:
    return f"-{run_key(run)}-" in journal.name


def _is_spent(path: Path, owned: str | None) -> bool:
    """Whether nothing more can be appended. A killed run's journal is known dead only to its next writer."""
    try:
        return is_closed(path) or (owned is not None and _is_of(path, owned))
    except FileNotFoundError:
        return False
