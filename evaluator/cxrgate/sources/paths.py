"""A table or a benchmark's folder that is given by URL, with as much of `Path` as their readers use."""

import errno
import fnmatch
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from cxrgate.sources.locations import is_url, join, locate

_MOST_BYTES = 1 << 30


@dataclass(frozen=True, order=True)
class RemotePath:
    """It is read into memory, never to disk. It is no `os.PathLike`, so that nothing mistakes it for a local file."""

    url: str

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "InputPath":
        return as_path(locate(name, self.url))

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "RemotePath":
        return RemotePath(locate("..", self.url))

    def absolute(self) -> "RemotePath":
        return self

    def resolve(self) -> "RemotePath":
        return self

    def is_fifo(self) -> bool:
        return False

    def is_file(self) -> bool:
        from cxrgate.sources.reading import image_exists

        return image_exists(self.url)

    def is_dir(self) -> bool:
        from cxrgate.sources.reading import is_folder

        return is_folder(self.url)

    def glob(self, pattern: str) -> Iterator["RemotePath"]:
        from cxrgate.sources.reading import list_folder

        names = (name for name in list_folder(self.url) if "/" not in name and fnmatch.fnmatchcase(name, pattern))
        return (RemotePath(join(self.url, name)) for name in names)

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def read_bytes(self) -> bytes:
        return self._content

    @cached_property
    def _content(self) -> bytes:
        """Kept, since a reader opens a file several times, and must find the same one."""
        from cxrgate.sources.reading import UnreadableError, image_version, read_file

        try:
            if (size := image_version(self.url).size) > _MOST_BYTES:
                raise OSError(errno.EFBIG, f"{size:,} bytes is over the limit of {_MOST_BYTES:,}")
            return read_file(self.url)
        except UnreadableError as error:
            raise OSError(errno.ENOENT if error.missing else errno.EIO, error.reason) from error

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())


InputPath = Path | RemotePath


def as_path(value: "str | os.PathLike[str] | RemotePath") -> InputPath:
    if isinstance(value, RemotePath):
        return value
    text = os.fspath(value)
    location = locate(text, "") if is_url(text) else text
    return RemotePath(location) if is_url(location) else Path(location)
