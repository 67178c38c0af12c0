"""Image ids: which column holds them, and when two spellings name the same image."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables.options import KEY_COLUMNS
from cxrgate.tables.read import UNNAMED_FIRST_COLUMN
from cxrgate.tables.table import Table
from cxrgate_common.labels import form_key

log = logging.getLogger(__name__)

# In order of preference. `ImageID` also covers `image_id`.
ID_COLUMNS = (
    *("image", "ImageID", "Image Index", "dicom_id", "path", "fpath"),
    *("image_path", "image_name", "filename", "filepath", "file", "SOPInstanceUID", "case_id", "id"),
)
PATH_COLUMNS = ("fpath", "path", "image_path", "filepath", "filename")

_SUMMARY_ROWS = {"total", "totals", "grand total", "sum", "mean", "average", "count"}
_EXTENSIONS = {"png", "jpg", "jpeg", "tif", "tiff", "dcm", "dicom", "ima", "jp2", "bmp"}


def find_id_column(table: Table) -> str | None:
    return table.find(*ID_COLUMNS, UNNAMED_FIRST_COLUMN)


def require_id_column(table: Table) -> str:
    column = find_id_column(table)
    if column is None:
        raise no_id_column(table)
    return column


def no_id_column(table: Table) -> InputError:
    by_accession = table.find(*KEY_COLUMNS["AccessionNumber"])
    return InputError(
        f"{table.path} has no column of image ids. Call it 'image' or 'path', or name it with --id-column; "
        f"it has {some(table.columns)}."
        + (" If its rows are studies, give --key AccessionNumber." if by_accession else "")
    )


def check_ids(table: Table, column: str, sites: Sequence[str] | None = None) -> None:
    """Refuses a blank id, and one that a site has twice, if only once with its extension."""
    first: dict[tuple[str, str], int] = {}
    for index, name in enumerate(table.text(column)):
        if not name or "\0" in name:
            raise table.error(index, column, "is no id. Name the image, or remove the row")
        _refuse_repeat(table, column, index, first.setdefault((sites[index] if sites else "", _path(name)), index))
    if len(table) and table.arrow(column)[-1].as_py().casefold().rstrip(":") in _SUMMARY_ROWS:
        raise table.error(
            len(table) - 1, column, "looks like a summary of the rows above, not an image. Remove the row"
        )
    for (site, path), index in first.items():
        bare = first.get((site, _without_extension(path)), index)
        _refuse_repeat(table, column, max(index, bare), min(index, bare))


def _refuse_repeat(table: Table, column: str, index: int, earlier: int) -> None:
    if earlier != index:
        raise table.error(index, column, f"repeats the id in row {table.row_number(earlier)}. Keep one row an image")


def match_ids(table: Table, column: str, names: Sequence[str], *, among: str) -> list[int | None]:
    """For each id in the column, its place in `names`, or None. `among` says in messages what the names are.

    An id matches a name when one ends with the other, whatever their extension, case or kind of slash. An id that
    matches several names is refused, and so are two ids that match one name.
    """
    ids = table.text(column)
    paths = [_path(name) for name in names]
    by_path = {path: place for place, path in enumerate(paths)}
    # Names that differ only in form are no exact match for either, and so are refused as ambiguous.
    if len(by_path) < len(paths):
        for path in {path for name, path in zip(names, paths, strict=True) if name != names[by_path[path]]}:
            del by_path[path]
    exact = [by_path.get(_path(name)) for name in ids]
    claimed = set(exact)
    # Most files spell every id exactly, and then only the names left over need the larger index.
    loose = _LooseIndex({place: path for place, path in enumerate(paths) if None in claimed or place not in claimed})
    places: list[int | None] = []
    for index, (name, place) in enumerate(zip(ids, exact, strict=True)):
        if place is None:
            found = loose.find(_path(name))
        elif "/" in name or "\\" in name:
            found = [place]
        else:
            found = [place, *(other for other in loose.namesakes(_path(name)) if other not in claimed)]
        if len(found) > 1:
            raise _ambiguous(table, column, index, [names[place] for place in found], among)
        places.append(found[0] if found else None)
    if all(place is None for place in places):
        places = _match_under_other_folders(table, column, loose, among)
    refuse_shared(table, column, places, names, among=among)
    return places


def refuse_shared(table: Table, column: str, places: Sequence[int | None], names: Sequence[str], *, among: str) -> None:
    owners: dict[int, int] = {}
    for index, place in enumerate(places):
        if place is not None and (owner := owners.setdefault(place, index)) != index:
            raise table.error(
                index,
                column,
                f"and the id in row {table.row_number(owner)} both match {some([names[place]])} among {among}. "
                "Keep one row an image",
            )


def _ambiguous(table: Table, column: str, index: int, names: list[str], among: str) -> InputError:
    return table.error(
        index,
        column,
        f"matches {len(names)} of {among}: {some(names, 4)}. "
        "Write the id with its folder (./ for none) and extension, or remove the others",
    )


def _match_under_other_folders(table: Table, column: str, loose: "_LooseIndex", among: str) -> list[int | None]:
    """Ids written on another machine: drops their leading folders for as long as the rest tells them apart."""
    paths = [_path(name) for name in table.text(column)]
    while any("/" in path for path in paths):
        paths = [path.split("/", 1)[-1] for path in paths]
        if len(set(paths)) < len(paths):
            break
        found = [loose.find(path) for path in paths]
        if any(len(places) > 1 for places in found):
            break
        if any(found):
            log.warning("%s: the ids' leading folders differ from those of %s, and are ignored.", table.path, among)
            return [places[0] if places else None for places in found]
    return [None] * len(paths)


class _LooseIndex:
    def __init__(self, paths: dict[int, str]) -> None:
        self._paths = paths
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._ending: dict[str, list[int]] = defaultdict(list)
        for place, path in paths.items():
            whole, *endings = _endings(path)
            self._whole[whole].append(place)
            for ending in endings:
                self._ending[ending].append(place)

    def find(self, path: str) -> list[int]:
        whole, *endings = _endings(path)
        found = self._whole.get(whole, []) + self._ending.get(whole, [])
        found = found or next((self._whole[ending] for ending in endings if ending in self._whole), [])
        if len(found) > 1 and _extension(path):
            return [place for place in found if _extension(self._paths[place]) == _extension(path)] or found
        return found

    def namesakes(self, name: str) -> list[int]:
        """The same file name in other folders."""
        found = self._ending.get(_endings(name)[0], []) if self._ending else []
        return [place for place in found if self._paths[place].endswith("/" + name)]


def _path(name: str) -> str:
    name = form_key(name)
    if "/" not in name and "\\" not in name:
        return name
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def may_be_image(name: str) -> bool:
    """By its extension. DICOM files often have none, or end in the digits of a UID."""
    file = _path(name).rpartition("/")[2]
    return bool(_extension(file)) or not (file.partition(".")[2].strip(".0123456789") or file == "DICOMDIR")


def _extension(path: str) -> str:
    _, dot, extension = path.rpartition(".")
    return extension.lower() if dot and extension.lower() in _EXTENSIONS else ""


def _without_extension(path: str) -> str:
    return path.rpartition(".")[0] if _extension(path) else path


def _endings(path: str) -> list[str]:
    """`a/b/c.png` gives `a/b/c`, `b/c` and `c`."""
    parts = _without_extension(path).casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
