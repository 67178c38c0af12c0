"""The stamps and hashes that tell a resume or an audit whether a case's images have changed."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.sources.reading import UnreadableError, image_version, read_file


class Stamp(NamedTuple):
    text: str | None
    """Changes whenever one of the files may have. None if a source cannot tell."""
    size: int
    """Of all the files together, in bytes."""


def stamp(locations: Sequence[str]) -> Stamp:
    versions = []
    for location in locations:
        try:
            versions.append(image_version(location))
        except UnreadableError:
            continue
    known = [(version.size, *version.revision) for version in versions if version.revision]
    text = json_sha256(known)[:16] if len(known) == len(locations) else None
    return Stamp(text, sum(version.size for version in versions))


def image_sha256(location: str) -> bytes:
    return hashlib.sha256(read_file(location)).digest()


def combined_sha256(digests: Iterable[bytes]) -> str:
    """For one file this is its own SHA-256, so that `sha256sum` can check it."""
    parts = list(digests)
    return parts[0].hex() if len(parts) == 1 else hashlib.sha256(b"".join(parts)).hexdigest()


def are_unchanged(locations: Sequence[str], sha256: str, stored_stamp: str | None = None) -> bool:
    """Whether the files still have this hash. They are read only if their stamp is not the stored one."""
    if stored_stamp and stamp(locations).text == stored_stamp:
        return True
    try:
        return combined_sha256(map(image_sha256, locations)) == sha256
    except UnreadableError as error:
        if error.missing:
            return False
        raise InputError(f"{error} So it is unknown whether the image has changed; try again later.") from error
