"""Finding the file of each image id under a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.tables.ids import match_ids, refuse_shared
from cxrgate.tables.table import Table, some
from cxrgate_common.errors import GatewayError

_UID = re.compile(r"[0-9]+(\.[0-9]+){2,}")
_NOT_DICOM = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".csv", ".json", ".txt", ".xml")


class ImageIndex:
    """Every file under a folder, to be found by relative path, name or SOPInstanceUID."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            problem = "is a file, not a folder" if folder.exists() else "does not exist"
            raise InputError(f"The image folder {folder} {problem}. Check the path.")
        self.folder = folder
        self.files = sorted(_walk(str(folder), "", frozenset()))

    def find(self, table: Table, column: str) -> list[str | None]:
        """Each row's file, relative to the folder, or None. An ambiguous id is refused."""
        among = f"the files in {self.folder}"
        places = match_ids(table, column, self.files, among=among)
        for index, name in enumerate(table.text(column)):
            if places[index] is None and _UID.fullmatch(uid := name.removesuffix(".dcm")):
                found = self._by_uid.get(uid, [])
                if len(found) > 1:
                    files = some([self.files[place] for place in found], 4)
                    raise table.error(index, column, f"is the SOPInstanceUID of {files} in {self.folder}. Keep one")
                places[index] = found[0] if found else None
        refuse_shared(table, column, places, self.files, among=among)
        return [None if place is None else self.files[place] for place in places]

    @cached_property
    def _by_uid(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.files):
            if may_be_dicom(name):
                places[readable_tags(self.folder / name, ["SOPInstanceUID"]).get("SOPInstanceUID", "")].append(place)
        return places


def may_be_dicom(name: str) -> bool:
    """By its name alone, so that a folder of PNG files costs no reading."""
    return not name.lower().endswith(_NOT_DICOM)


def readable_tags(path: Path, keywords: Sequence[str]) -> dict[str, str]:
    """No tags for a file that is not DICOM or is damaged: a damaged image fails its own case when it is scored."""
    from cxrgate_common.imaging import dicom_tags

    try:
        return dicom_tags(path, keywords) or {}
    except (GatewayError, OSError):
        return {}


def _walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    """Follows links, but not in a circle. Hidden files and the copies that macOS adds to archives are no images."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in ("__MACOSX", "lost+found"):
                    continue
                if entry.is_dir():
                    yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
                elif entry.is_file():
                    yield prefix + entry.name
    except OSError as error:
        raise InputError(f"The image folder {folder} cannot be read: {error.strerror}.") from error
