"""Opens NIfTI files, which may be far larger than any image."""

import contextlib
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from cxrgate.sources.locations import is_url
from cxrgate.sources.reading import UnreadableError, image_version, read_file
from cxrgate_common.imaging.nifti import MAX_VOLUME_BYTES, Nifti

_LARGEST_FILE = MAX_VOLUME_BYTES + 2**24


@contextlib.contextmanager
def open_volume(location: str) -> Iterator[Nifti]:
    """Raises UnreadableError or ImageError."""
    with _opened(location) as file:
        yield Nifti(file)


def volume_sha256(location: str) -> bytes:
    with _opened(location) as file:
        return hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").digest()


@contextlib.contextmanager
def _opened(location: str) -> Iterator[BinaryIO]:
    if not is_url(location):
        try:
            with Path(location).open("rb") as file:
                yield file
        except OSError as error:
            raise UnreadableError(location, error.strerror or str(error), missing=True) from error
    elif (size := image_version(location).size) > _LARGEST_FILE:
        raise UnreadableError(location, f"{size:,} bytes is over the limit of {_LARGEST_FILE:,} for a volume")
    else:
        yield io.BytesIO(read_file(location))
