"""The parts of a DICOM frame that are no part of the picture: padding, and what a display shutter hides."""

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.imaging.dicom.frames import Frame
from cxrgate_common.imaging.dicom.header import Header

Region = NDArray[np.bool_]

_SHUTTER_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
_SMALLEST_OPENING = 0.05  # some scanners fill the tags with zeros or ones


def padding(header: Header, frame: Frame) -> Region | None:
    """The pixels from PixelPaddingValue to PixelPaddingRangeLimit (PS3.3 C.7.5.1.1.2)."""
    is_float = frame.values.dtype.kind == "f"
    prefix = ("Float" if frame.values.itemsize == 4 else "DoubleFloat") if is_float else ""
    value, limit = (header.number(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit"))
    if value is None:
        return None
    ends = [end if is_float else _as_stored(int(end), frame) for end in (value, value if limit is None else limit)]
    padded: Region = (frame.values >= min(ends)) & (frame.values <= max(ends))
    return padded


def _as_stored(value: int, frame: Frame) -> int:
    """Writers confuse US with SS, and set bits beyond the stored ones, as they do in the pixels."""
    lowest = -(1 << (frame.bits - 1)) if frame.signed else 0
    return (value - lowest) % (1 << frame.bits) + lowest


def shuttered(header: Header, shape: tuple[int, ...], notes: list[str]) -> Region | None:
    """The pixels outside any of the shutter's shapes (PS3.3 C.7.6.11)."""
    shutter = header.for_first_frame("FrameDisplayShutterSequence")
    names = {name for name in shutter.text("ShutterShape").upper().split("\\") if name}
    if not names:
        return None
    visible = np.ones(shape[:2], bool)
    for name in names:
        visible &= _opening(shutter, name, shape[0], shape[1], pixel_aspect(header))
    if visible.mean() < _SMALLEST_OPENING:
        notes.append("the DICOM shutter is a bitmap, incomplete or nearly shut, and was not applied.")
        return None
    return ~visible


def shutter_level(header: Header) -> int:
    """The grey of what is hidden: black, unless the file names another."""
    value = header.for_first_frame("FrameDisplayShutterSequence").number("ShutterPresentationValue") or 0
    return int(value) >> 8 & 255


def _opening(header: Header, name: str, height: int, width: int, aspect: float) -> Region:
    rows, columns = np.ogrid[1 : height + 1, 1 : width + 1]
    inside: Region = np.zeros((height, width), bool)
    if name == "RECTANGULAR":
        edges = [number for edge in _SHUTTER_EDGES for number in header.numbers(f"Shutter{edge}Edge")]
        if len(edges) == 4:
            left, right, upper, lower = edges
            inside = ((left <= columns) & (columns <= right)) & ((upper <= rows) & (rows <= lower))
    elif name == "CIRCULAR":
        circle = header.numbers("CenterOfCircularShutter") + header.numbers("RadiusOfCircularShutter")
        if len(circle) == 3:
            row, column, radius = circle
            inside = (columns - column) ** 2 <= radius**2 - ((rows - row) * aspect) ** 2
    elif name == "POLYGONAL":
        from PIL import Image, ImageDraw

        vertices = header.numbers("VerticesOfThePolygonalShutter")
        if len(vertices) >= 6 and len(vertices) % 2 == 0:
            drawing = Image.new("1", (width, height))
            corners = np.clip(np.reshape(vertices, (-1, 2))[:, ::-1] - 1, -(2**16), 2**17)
            ImageDraw.Draw(drawing).polygon(corners.ravel().tolist(), fill=1, outline=1)
            inside = np.asarray(drawing.convert("L")) > 0
    return inside


def pixel_aspect(header: Header) -> float:
    """A pixel's height over its width, by the first tag that gives both."""
    measures = header.for_first_frame("PixelMeasuresSequence")
    keywords = ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
    for sides in (measures.numbers("PixelSpacing"), *map(header.numbers, keywords)):
        if len(sides) == 2 and min(sides) > 0:
            return sides[0] / sides[1]
    return 1.0
