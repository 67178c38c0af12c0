"""Finding the images that a table names, by their ids under a folder or by their paths."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.sources.locations import join, locate
from cxrgate.sources.reading import list_folder, may_be_dicom, readable_tags
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.ids import match_ids, refuse_shared
from cxrgate.tables.table import Table, quoted, some

_UID = re.compile(r"[0-9]+(\.[0-9]+){2,}")


class ImageIndex:
    """Every file under a folder, to be found by relative path, name or SOPInstanceUID."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files = list_folder(folder)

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
                tags = readable_tags(join(self.folder, name), ["SOPInstanceUID"])
                places[tags.get("SOPInstanceUID", "")].append(place)
        return places


def locate_cell(table: Table, index: int, column: str, text: str, folder: Path | str) -> str:
    """The location that a cell names. An error gives the row but not the cell, which may hold a password."""
    try:
        return as_on_disk(locate(text.replace("\\", "/"), folder))
    except InputError as error:
        raise InputError(f"{table.path}, row {table.row_number(index)}, column {quoted(column)}: {error}") from error
