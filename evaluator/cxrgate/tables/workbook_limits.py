"""Measures a workbook from its XML. The reader sets memory aside for every cell up to the last that holds anything."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted
from cxrgate.sources.paths import InputPath
from cxrgate.tables import limits

MOST_SHEET_CELLS = 20_000_000
# Beyond this many cells, a sheet that is nearly all empty has a stray cell far from its table.
_LARGE_SHEET = 1_000_000
_LEAST_SHARE_FILLED = 0.01

# A cell with content, and its address if it gives one.
_CELL = re.compile(rb"""<(?:\w+:)?c(?=[\s>])(?:[^<>]*?\sr=["']([A-Za-z]+)([0-9]+)["'])?[^<>]*+(?<!/)>\s*+<[^/]""")
_ROW = re.compile(rb"""<(?:\w+:)?row(?:\s[^<>]*?)?\sr=["']([0-9]+)""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>([0-9]{1,9})<""")


def check_workbook(path: InputPath, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        limits.check_bytes(path, sum(member.file_size for member in archive.infolist()))
        size = 0
        for member in archive.infolist():
            if member.filename.lower().endswith((".xml", ".rels", ".bin")):
                member.file_size = limits.MOST_BYTES + 1  # the declared size may be false
                size += sum(map(len, _pieces(path, archive, member.filename)))
                limits.check_bytes(path, size)
        if "xl/workbook.xml" not in archive.namelist():
            return
        lengths = _shared_text_lengths(archive)
        for name, part in _visible_sheets(archive):
            filled = _check_extent(path, name, _whole_cells(_pieces(path, archive, part)))
            # A text is stored once, however many cells hold it.
            if size + filled * max(lengths, default=0) > limits.MOST_BYTES:
                for xml in _whole_cells(_pieces(path, archive, part)):
                    size += sum(lengths[int(place)] for place in _SHARED_TEXT.findall(xml))
                    limits.check_bytes(path, size)


def check_sheet(path: InputPath, sheet: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_SHEET_CELLS:
        raise limits.too_large(path, f"more than {MOST_SHEET_CELLS:,} cells in the sheet {quoted(sheet)}")


def _pieces(path: InputPath, archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    with archive.open(part) as file:
        yield from limits.pieces(path, file, ends=b"" if part.endswith(".bin") else b"<", unit="cell")


def _whole_cells(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Each piece begins with the last tags of the one before, so that no cell is missed where they meet."""
    end = b""
    for piece in pieces:
        yield end + piece
        end = piece[-200:]


def _elements(archive: zipfile.ZipFile, part: str, tag: str) -> Iterator[ElementTree.Element]:
    with archive.open(part) as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _shared_text_lengths(archive: zipfile.ZipFile) -> list[int]:
    parts = [name for name in archive.namelist() if name.lower() == "xl/sharedstrings.xml"]
    return [sum(map(len, item.itertext())) for part in parts for item in _elements(archive, part, "si")]


def _visible_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each one's name, and its file in the archive."""
    parts = {name.lower(): name for name in archive.namelist()}
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    targets = {link.get("Id"): link.get("Target", "").lower().lstrip("/").removeprefix("xl/") for link in links}
    for sheet in _elements(archive, "xl/workbook.xml", "sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if sheet.get("state", "visible") == "visible" and (part := parts.get(f"xl/{targets.get(link)}")):
            yield sheet.get("name", ""), part


def _check_extent(path: InputPath, sheet: str, pieces: Iterator[bytes]) -> int:
    """Gives the number of filled cells."""
    filled = rows = columns = 0
    lowest = rightmost = b""
    for xml in pieces:
        cells = _CELL.findall(xml)
        filled += len(cells)
        check_sheet(path, sheet, filled, 1)
        for letters, row in dict(cells).items():  # the last cell of each column
            # A cell that gives no address is in the row that encloses it.
            row = row or max(_ROW.findall(xml), key=int, default=b"0")
            if int(row) > rows:
                rows, lowest = int(row), (letters or b"A") + row
            if (column := _column_number(letters)) > columns:
                columns, rightmost = column, letters + row
    extent = rows * max(columns, 1)
    if extent > _LARGE_SHEET and filled < _LEAST_SHARE_FILLED * extent:
        cells_named = " and ".join(dict.fromkeys(cell.decode() for cell in (lowest, rightmost) if cell))
        raise InputError(
            f"{path}: the sheet {quoted(sheet)} reaches as far as {cells_named}, and is almost all empty. "
            "Delete the stray cell, which may hold only a space, and save it again."
        )
    check_sheet(path, sheet, rows, columns)
    return filled


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper()[:8])))
