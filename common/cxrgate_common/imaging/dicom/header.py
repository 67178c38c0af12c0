"""Reading a DICOM file up to its pixels, and tags that scanners leave empty or malformed."""

import io
import math
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

from cxrgate_common.imaging.formats import truncated
from cxrgate_common.imaging.limits import MAX_IMAGE_BYTES, check_bytes

_PIXEL_KEYWORDS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}


class PixelElement(NamedTuple):
    keyword: str
    vr: str | None
    offset: int
    length: int


@dataclass(frozen=True)
class Header:
    dataset: Dataset
    syntax: uid.UID
    pixels: PixelElement | None = None
    inflated: bytes | None = None  # in a deflated file, what the pixels' offset refers to

    @property
    def byte_order(self) -> str:
        return ">" if self.syntax == uid.ExplicitVRBigEndian else "<"

    def values(self, keyword: str) -> list[Any]:
        try:
            value = self.dataset.get(keyword)
        except (ValueError, OverflowError):  # a number that is not one
            return []
        return list(value) if isinstance(value, MultiValue | list) else [] if value is None else [value]

    def text(self, keyword: str) -> str:
        return "\\".join(str(value).strip() for value in self.values(keyword))

    def number(self, keyword: str) -> float | None:
        """The tag's first value, if that is a finite number. Some exports write a decimal comma."""
        try:
            number = float(str(self.values(keyword)[0]).replace(",", "."))
        except (IndexError, ValueError):
            return None
        return number if math.isfinite(number) else None

    def numbers(self, keyword: str) -> list[float]:
        """The tag's values, if all are finite numbers."""
        try:
            numbers = [float(str(value).replace(",", ".")) for value in self.values(keyword)]
        except ValueError:
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def item(self, keyword: str) -> "Header | None":
        """The first item of a sequence."""
        items = self.dataset.get(keyword)
        return Header(items[0], self.syntax) if items else None

    def for_first_frame(self, group: str) -> "Header":
        """Where the tags of a functional group are: enhanced objects nest them (PS3.3 C.7.6.16)."""
        for keyword in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
            if (groups := self.item(keyword)) and (found := groups.item(group)):
                return found
        return self


def read_header(file: BinaryIO) -> Header:
    """Reads the tags before the pixels. `dcmread` would copy the pixels, and inflate a deflated file without limit."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    syntax = uid.UID(meta.get("TransferSyntaxUID") or _guess_syntax(file))
    inflated = None
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflated = _inflate(file.read(MAX_IMAGE_BYTES))
        file = io.BytesIO(inflated)
    found: list[PixelElement] = []

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        if tag in _PIXEL_KEYWORDS:
            found.append(PixelElement(_PIXEL_KEYWORDS[tag], vr, file.tell(), length))
        return bool(found)

    implicit, little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    dataset = read_dataset(file, implicit, little, stop_when=at_pixels)
    return Header(dataset, syntax, found[-1] if found else None, inflated)


def _guess_syntax(file: BinaryIO) -> str:
    start = file.read(6)
    file.seek(-len(start), io.SEEK_CUR)
    if not start[4:].isalpha():
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if start[0] else uid.ExplicitVRBigEndian


def _inflate(deflated: bytes) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    inflated = inflater.decompress(deflated, MAX_IMAGE_BYTES + 1)
    check_bytes(len(inflated))
    if not inflater.eof:
        raise truncated("DICOM")
    return inflated
