"""From bytes in any supported format to an 8-bit picture, and to the bytes that a chat model is sent."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cxrgate_common.imaging import jpeg, png
from cxrgate_common.imaging.flatness import NEARLY_FLAT, is_nearly_flat
from cxrgate_common.imaging.formats import SNIFF_BYTES, Format, decoding, identify, sniff
from cxrgate_common.imaging.raster import Pixels, Raster, display, grey_if_colourless, note_distortion


@dataclass(frozen=True)
class Rendered:
    pixels: Pixels  # HxW, or HxWx3 where the channels differ
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Encoded:
    data: bytes
    media_type: str
    warnings: tuple[str, ...] = ()


def render(data: bytes) -> Rendered:
    """The picture at full size, or an ImageError."""
    name = identify(data)
    notes: list[str] = []
    with decoding(name):
        if name == "DICOM":
            from cxrgate_common.imaging import dicom

            pixels = dicom.render(data, notes)
        else:
            pixels = display(read_raster(data, name), notes)
        if is_nearly_flat(pixels) and not any("blank" in note or "nearly black" in note for note in notes):
            notes.append(NEARLY_FLAT)
        return Rendered(np.ascontiguousarray(grey_if_colourless(pixels)), tuple(notes))


def read_raster(data: bytes, name: Format) -> Raster:
    if name == "TIFF":
        from cxrgate_common.imaging import tiff

        return tiff.decode(data)
    return _parse(data, name).decode()


def encode_for_chat(data: bytes, max_side: int | None = None) -> Encoded:
    """A PNG or JPEG that shows the rendered picture, no longer than `max_side`, and holds nothing else."""
    name = identify(data)
    if name in ("PNG", "JPEG"):
        with decoding(name):
            file = _parse(data, name)
            if file.can_pass_through and (max_side is None or max(file.height, file.width) <= max_side):
                notes: list[str] = []
                note_distortion(file.pixel_aspect, notes)
                notes += [NEARLY_FLAT] if file.is_nearly_flat() else []
                return Encoded(file.without_metadata(), file.media_type, tuple(notes))
    rendered = render(data)
    return Encoded(png.encode_png(shrink(rendered.pixels, max_side)), png.Png.media_type, rendered.warnings)


def shrunk_shape(shape: tuple[int, ...], max_side: int | None) -> tuple[int, int]:
    """The height and width that `shrink` gives."""
    height, width = shape[:2]
    scale = 1 if max_side is None else min(1, max_side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def shrink(pixels: Pixels, max_side: int | None) -> Pixels:
    """Shrinks the longer side to `max_side`, with antialiasing and in proportion. It never enlarges."""
    shape = shrunk_shape(pixels.shape, max_side)
    if shape == pixels.shape[:2]:
        return pixels
    from PIL import Image

    size = shape[::-1]
    # Averaging whole blocks first leaves the filter a fraction of the pixels.
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, reducing_gap=1.0))


def dicom_tags(image: Path | str | bytes, keywords: Iterable[str]) -> dict[str, str] | None:
    """Those of the header's `keywords` that have a value, or None if the file is not DICOM. No pixel is read."""
    with io.BytesIO(image) if isinstance(image, bytes) else Path(image).open("rb") as file:
        if sniff(file.read(SNIFF_BYTES)) != "DICOM":
            return None
        from cxrgate_common.imaging.dicom.header import read_header

        file.seek(0)
        with decoding("DICOM"):
            header = read_header(file)
            return {keyword: text for keyword in keywords if (text := header.text(keyword))}


def _parse(data: bytes, name: Format) -> png.Png | jpeg.Jpeg:
    return png.parse(data) if name == "PNG" else jpeg.parse(data)
