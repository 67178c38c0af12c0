"""Finds a file whose name has another Unicode form on disk. macOS writes accents apart from their letters."""

import os
import unicodedata
from pathlib import Path

from cxrgate.sources.locations import is_url
from cxrgate_common.labels import form_key


def as_on_disk(location: str) -> str:
    """The location itself, unless nothing is there and exactly one path differs from it only in form."""
    if location.isascii() or is_url(location) or os.path.lexists(location):
        return location
    path = Path(location)
    folder, key = Path(as_on_disk(str(path.parent))), form_key(path.name)
    if os.path.lexists(folder / path.name):
        return str(folder / path.name)
    # Trying the usual forms first spares a listing of a large folder for each of its files.
    usual = {unicodedata.normalize(form, path.name) for form in ("NFC", "NFD")}
    found = [name for name in usual if os.path.lexists(folder / name)]
    try:
        found = found or [entry.name for entry in folder.iterdir() if form_key(entry.name) == key]
    except (OSError, ValueError):
        return location
    return str(folder / found[0]) if len(found) == 1 else location
