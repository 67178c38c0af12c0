"""Images in a folder on this machine. Their locations are paths."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from cxrgate.sources.base import ImageSource, ImageVersion
from cxrgate.sources.locations import is_hidden


class FolderSource(ImageSource):
    local = True

    def list(self, folder: str) -> Iterator[str]:
        return _walk(folder, "", frozenset())

    def read(self, location: str) -> bytes:
        return Path(location).read_bytes()

    def version(self, location: str) -> ImageVersion:
        status = os.stat(location)  # noqa: PTH116 (making a Path takes longer than the call)
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError(errno.ENOENT, "Not a file")
        return ImageVersion(status.st_size, (status.st_mtime_ns, status.st_ctime_ns))

    def is_folder(self, location: str) -> bool:
        return os.path.isdir(location)  # noqa: PTH112 (it is false, not an error, for odd names)

    def dicom_tags(self, location: str, keywords: Sequence[str]) -> dict[str, str]:
        from cxrgate_common.imaging import dicom_tags

        return dicom_tags(location, keywords) or {}


def _walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    """Follows links, but not in a circle."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                if not is_hidden(entry.name):
                    yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
            elif entry.is_file():
                yield prefix + entry.name
