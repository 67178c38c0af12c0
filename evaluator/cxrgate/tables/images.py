"""Finding the images that a table names, by their ids under a folder or by their paths."""

import re
from collections import defaultdict
from functools import cached_property

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.sources.headers import find_instances, is_archive
from cxrgate.sources.locations import is_url, join, locate, scheme_of
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import are_local, for_each, list_folder, may_be_dicom, readable_tags
from cxrgate.sources.registry import installed_sources
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.ids import match_ids, refuse_shared
from cxrgate.tables.table import Table

_UID = re.compile(r"[0-9]+(\.[0-9]+){2,}")


class ImageIndex:
    """Every file under a folder, to be found by relative path, name or SOPInstanceUID.

    A PACS is not listed, but asked for each id.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files = [] if is_archive(folder) else list_folder(folder)

    def find(self, table: Table, column: str) -> list[str | None]:
        """Each row's file, relative to the folder, or None. An ambiguous id is refused."""
        if is_archive(self.folder):
            return self._ask_archive(table, column)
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

    def _ask_archive(self, table: Table, column: str) -> list[str | None]:
        uids = [name.rpartition("/")[2].removesuffix(".dcm") for name in table.text(column)]
        if not any(map(_UID.fullmatch, uids)):
            raise table.error(
                0, column, "is no SOPInstanceUID, by which a PACS knows an image. For studies, give --key"
            )
        instances = find_instances(self.folder, "SOPInstanceUID", filter(_UID.fullmatch, uids)).instances
        names: list[str | None] = []
        for index, uid in enumerate(uids):
            if len(found := list(instances.get(uid, ()))) > 1:
                raise table.error(index, column, f"names {len(found)} instances in {self.folder}. Write the URL of one")
            names.append(found[0].removeprefix(f"{self.folder}/") if found else None)
        self.files = sorted({*self.files, *filter(None, names)})
        places = {name: place for place, name in enumerate(self.files)}
        refuse_shared(table, column, [places.get(name or "") for name in names], self.files, among=self.folder)
        return names

    @cached_property
    def _by_uid(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, uid in enumerate(for_each(self._uid_of, self.files, local=are_local([self.folder]))):
            if uid:
                places[uid].append(place)
        return places

    def _uid_of(self, name: str) -> str | None:
        tags = readable_tags(join(self.folder, name), ["SOPInstanceUID"]) if may_be_dicom(name) else {}
        return tags.get("SOPInstanceUID")


def url_locations(table: Table, column: str, folder: str | None) -> dict[int, str]:
    """The rows whose id is a URL to read. If all are and the folder is local, it holds copies, and there are none."""
    schemes = installed_sources().usable
    urls = {index: text for index, text in enumerate(table.text(column)) if is_url(text) and scheme_of(text) in schemes}
    if len(urls) == len(table) and folder and not is_url(folder):
        return {}
    return {index: locate_cell(table, index, column, text, "") for index, text in urls.items()}


def locate_cell(table: Table, index: int, column: str, text: str, folder: InputPath | str) -> str:
    """The location that a cell names. An error gives the row but not the cell, which may hold a password."""
    try:
        return as_on_disk(locate(text.replace("\\", "/"), str(folder)))
    except InputError as error:
        raise InputError(f"{table.path}, row {table.row_number(index)}, column {quoted(column)}: {error}") from error
