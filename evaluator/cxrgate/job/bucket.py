"""Results in S3. No object has two writers, so nothing needs a lock: each run has its own database."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxrgate.errors import InputError
from cxrgate.job.progress import Progress, event_line
from cxrgate.job.results import Results
from cxrgate.options import DEFAULT_DB
from cxrgate.sources.s3 import as_os_errors, bucket_and_key, s3_client
from cxrgate.stopping import before_ending
from cxrgate.store import Store
from cxrgate.store.journal import journal_paths

log = logging.getLogger(__name__)

SAVE_SECONDS = 30.0
"""The most work that is lost with a pod that is killed outright."""


class Bucket(Results):
    def __init__(self, url: str, root: Path) -> None:
        self.root = root
        self._bucket, prefix = bucket_and_key(url)
        if not self._bucket:
            raise InputError(f"{url} names no bucket; write s3://BUCKET/PREFIX.")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._client = s3_client()

    def location(self, path: Path) -> str:
        return f"s3://{self._bucket}/{self._key(path)}"

    def runs(self) -> list[str]:
        folders = self._list(self._prefix, "CommonPrefixes", Delimiter="/")
        return [folder["Prefix"].removeprefix(self._prefix).removesuffix("/") for folder in folders]

    def progress(self, run: str) -> Progress:
        return Progress.parse(run, b"".join(map(self._read, self._keys(self.root / run / "progress"))))

    def record(self, run: str, shard: int | None, **facts: Any) -> Progress:
        folder = self.root / run / "progress"
        key = self._key(folder / f"{'others' if shard is None else shard}.jsonl")
        self._write(key, (self._read(key) if key in self._keys(folder) else b"") + event_line(shard, facts))
        return self.progress(run)

    def db(self, run: str) -> Path:
        return self.root / run / DEFAULT_DB

    def stored_name(self, run: str) -> str | None:
        return run if "/" not in run and run != ".." and self._keys(self.db(run)) else None

    def save(self, *paths: Path) -> None:
        from boto3.exceptions import S3UploadFailedError

        for path in filter(Path.exists, paths):
            with as_os_errors(self._client):
                try:
                    self._client.upload_file(str(path), self._bucket, self._key(path))
                except S3UploadFailedError as error:
                    raise error.__context__ or error from None

    def load(self, path: Path) -> None:
        for key in self._keys(path):
            local = self.root / key.removeprefix(self._prefix)
            if ".." not in local.parts and not key.endswith("/"):
                local.parent.mkdir(parents=True, exist_ok=True)
                with as_os_errors(self._client):
                    self._client.download_file(self._bucket, key, str(local))

    def remove(self, path: Path) -> None:
        # A run's progress goes last, so that a removal which is cut short is taken up again.
        for key in sorted(self._keys(path), key=lambda key: Path(key).parent.name == "progress"):
            self._delete(key)

    @contextlib.contextmanager
    def saving(self, db: Path) -> Iterator[None]:
        """While it is written only its journals are sent, since any start of one can be loaded."""
        journals, stop, once = Store(db).journals, threading.Event(), threading.Lock()
        self.load(db)
        self.load(journals)

        def save_journals() -> None:
            for path in journal_paths(journals):
                with contextlib.suppress(FileNotFoundError):
                    self._write(self._key(path), path.read_bytes())

        def keep_saving() -> None:
            while not stop.wait(SAVE_SECONDS):
                try:
                    save_journals()
                except OSError as error:
                    log.warning("The results so far are not saved yet: %s.", error.strerror)

        def save_all() -> None:
            with once:
                if not stop.is_set():
                    stop.set()
                    saver.join()
                    save_journals()
                    self.save(db)
                    for key in set(self._keys(journals)) - set(map(self._key, journal_paths(journals))):
                        self._delete(key)

        saver = threading.Thread(target=keep_saving, daemon=True)
        saver.start()
        with before_ending(save_all):
            try:
                yield
            finally:
                save_all()

    def _key(self, path: Path) -> str:
        return self._prefix + path.relative_to(self.root).as_posix()

    def _keys(self, path: Path) -> list[str]:
        """Of this file, or of those in this folder."""
        key = self._key(path)
        return [item["Key"] for item in self._list(key, "Contents") if f"{item['Key']}/".startswith(f"{key}/")]

    def _list(self, prefix: str, part: str, **options: str) -> list[dict[str, Any]]:
        with as_os_errors(self._client):
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, **options
            )
            return [item for page in pages for item in page.get(part, ())]

    def _read(self, key: str) -> bytes:
        with contextlib.suppress(FileNotFoundError), as_os_errors(self._client):
            return bytes(self._client.get_object(Bucket=self._bucket, Key=key)["Body"].read())
        return b""

    def _write(self, key: str, data: bytes) -> None:
        with as_os_errors(self._client):
            self._client.put_object(Bucket=self._bucket, Key=key, Body=data)

    def _delete(self, key: str) -> None:
        with as_os_errors(self._client):
            self._client.delete_object(Bucket=self._bucket, Key=key)
