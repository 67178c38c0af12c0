"""Where Jobs keep their results: a volume that they share, or a prefix in S3. Each run has a folder there."""

import contextlib
import fcntl
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cxrgate.errors import InputError
from cxrgate.job.progress import Progress, event_line
from cxrgate.options import DEFAULT_DB
from cxrgate.stopping import private_folder
from cxrgate.store import Store, fetch, resolve_run

PROGRESS = "progress.jsonl"


class Results(ABC):
    """Files are made and read under `root`, and those that must last are passed to `save`."""

    root: Path

    @abstractmethod
    def location(self, path: Path) -> str:
        """Where a user finds a file that was saved."""

    @abstractmethod
    def runs(self) -> list[str]:
        """The names of the folders."""

    @abstractmethod
    def progress(self, run: str) -> Progress: ...

    @abstractmethod
    def record(self, run: str, shard: int | None, **facts: Any) -> Progress:
        """Adds to a run's progress, as one of its shards or from outside."""

    @abstractmethod
    def db(self, run: str) -> Path:
        """The database into which a run's shards are merged."""

    @abstractmethod
    def stored_name(self, run: str) -> str | None:
        """The name of a run whose results are here, or None."""

    @abstractmethod
    def save(self, *paths: Path) -> None:
        """Keeps those of the files that exist."""

    @abstractmethod
    def load(self, path: Path) -> None:
        """Brings under `root` what was saved as this file, or in this folder."""

    @abstractmethod
    def remove(self, path: Path) -> None:
        """Removes a folder, and all that was saved in it."""

    @abstractmethod
    def saving(self, db: Path) -> contextlib.AbstractContextManager[None]:
        """Keeps a database that is being written, so that another pod can carry on with it."""

    def history(self) -> list[Progress]:
        """The runs that Jobs made, newest first."""
        found = [progress for progress in map(self.progress, self.runs()) if progress.events]
        return sorted(found, key=lambda progress: -progress.started)


class Volume(Results):
    def __init__(self, root: Path) -> None:
        self.root = root

    def location(self, path: Path) -> str:
        return str(path)

    def runs(self) -> list[str]:
        return [path.parent.name for path in self.root.glob(f"*/{PROGRESS}")]

    def progress(self, run: str) -> Progress:
        with contextlib.suppress(FileNotFoundError):
            return Progress.parse(run, (self.root / run / PROGRESS).read_bytes())
        return Progress(run, [])

    def record(self, run: str, shard: int | None, **facts: Any) -> Progress:
        """It is one locked file, since NFS may show a folder as it was."""
        with locked(self.root / run / PROGRESS) as file:
            file.write(event_line(shard, facts))
            file.flush()
            os.fsync(file.fileno())
            file.seek(0)
            return Progress.parse(run, file.read())

    def db(self, run: str) -> Path:
        return self.root / DEFAULT_DB

    def stored_name(self, run: str) -> str | None:
        if not self.db(run).exists():
            return None
        with Store(self.db(run)).reading() as connection:
            run = resolve_run(connection, run)
            return run if fetch(connection, "SELECT run FROM stored_runs WHERE run = ?", [run]) else None

    def save(self, *paths: Path) -> None:
        """They are in their place already."""

    def load(self, path: Path) -> None:
        """It is in its place already."""

    def remove(self, path: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(path)

    def saving(self, db: Path) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


@contextlib.contextmanager
def open_results(location: str) -> Iterator[Results]:
    if location.startswith("s3://"):
        from cxrgate.job.bucket import Bucket

        with private_folder() as root:
            yield Bucket(location, root)
    elif "://" in location:
        raise InputError(f"--results takes a folder or s3://BUCKET/PREFIX, not {location}.")
    else:
        yield Volume(Path(location))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file
