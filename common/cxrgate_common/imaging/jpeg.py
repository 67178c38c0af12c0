"""JPEG (ITU-T T.81) and JPEG-LS (T.87): walking the segments, leaving out all but the pixels, and decoding."""

import io
import re
import struct
from dataclasses import dataclass

import numpy as np

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.flatness import is_nearly_flat
from cxrgate_common.imaging.formats import damaged, truncated
from cxrgate_common.imaging.limits import check_pixels
from cxrgate_common.imaging.raster import Raster, Samples, aspect_of_densities, exif_orientation

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _JFIF, _EXIF, _ADOBE, _COMMENT, _JPEG_LS = 0xDA, 0xE0, 0xE1, 0xEE, 0xFE, 0xF7
_FRAMES = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_WIDELY_READ = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive, with Huffman coding
# Stuffed bytes, restart markers and fill are passed over.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
# JFIF and Adobe segments decide the colour space, so they stay, without their thumbnail or other payload.
_BARE_JFIF = b"\xff\xe0\0\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_BARE_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"


@dataclass(frozen=True)
class Jpeg:
    """A complete JPEG stream, from its start marker to its end marker, without its metadata."""

    stream: bytes
    height: int
    width: int
    bits: int
    channels: int
    process: int
    orientation: int
    pixel_aspect: float

    media_type = "image/jpeg"

    @property
    def can_pass_through(self) -> bool:
        """Whether every reader shows the file, without its metadata, just as we render it."""
        return self.bits == 8 and self.channels in (1, 3) and self.process in _WIDELY_READ and self.orientation == 1

    def without_metadata(self) -> bytes:
        return self.stream

    def is_nearly_flat(self) -> bool:
        """For a file that can pass through. JPEG has no checksum, so this decoding also shows that it is whole."""
        return is_nearly_flat(self.samples())

    def decode(self) -> Raster:
        return Raster(self.samples(), self.bits, orientation=self.orientation, pixel_aspect=self.pixel_aspect)

    def samples(self, colour_space: str | None = None) -> Samples:
        """RGB or grey; or, with `colour_space`, the components as they are stored."""
        import imagecodecs

        samples: Samples
        if self.process == _JPEG_LS:
            samples = imagecodecs.jpegls_decode(self.stream)
            return samples
        if self.channels == 4:
            from PIL import Image

            return np.asarray(Image.open(io.BytesIO(self.stream), formats=["JPEG"]).convert("RGB"))
        samples = imagecodecs.jpeg8_decode(self.stream, colorspace=colour_space, outcolorspace=colour_space)
        # libjpeg fills a scan that stops early with mid-grey. Bytes added to a whole scan change nothing.
        if np.all(samples[-1, -1] == 2 ** (self.bits - 1)):
            longer = self.stream[:-2] + bytes(range(1, 255)) + _END
            if not np.array_equal(
                samples, imagecodecs.jpeg8_decode(longer, colorspace=colour_space, outcolorspace=colour_space)
            ):
                raise truncated("JPEG")
        return samples


def parse(data: bytes) -> Jpeg:
    view = memoryview(data)
    kept: list[bytes | memoryview] = [_START]
    frames: list[tuple[int, ...]] = []
    position, orientation, aspect = len(_START), 1, 1.0
    while True:
        start = _next_marker(data, position)
        marker = data[start + 1]
        if data.startswith(_END, start):
            break
        position = start + 2 + max(2, int.from_bytes(view[start + 2 : start + 4]))
        body = data[start + 4 : position]
        if marker == _SCAN:
            position = _next_marker(data, position)
        if marker in _FRAMES and position <= len(data):
            frames.append((marker, *struct.unpack_from(">BHHB", body)))
        if marker == _JFIF and body.startswith(b"JFIF\0"):
            kept.append(_BARE_JFIF)
            aspect = aspect_of_densities(int.from_bytes(body[8:10]), int.from_bytes(body[10:12]))
        elif marker == _ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
            kept.append(_BARE_ADOBE + body[11:12])
        elif marker == _EXIF and body.startswith(b"Exif\0\0"):
            orientation = exif_orientation(body)
        elif marker != _COMMENT and not 0xE0 <= marker <= 0xEF:
            kept.append(view[start:position])
    if len(frames) != 1:
        raise damaged("JPEG")
    process, bits, height, width, channels = frames[0]
    check_pixels(height, width)
    if channels not in (1, 3, 4) or (channels == 4 and process not in _WIDELY_READ):
        raise ImageError("the JPEG file is neither grey, RGB nor CMYK; export it as grey.")
    return Jpeg(b"".join((*kept, _END)), height, width, bits, channels, process, orientation, aspect)


def _next_marker(data: bytes, position: int) -> int:
    found = _MARKER.search(data, position)
    if found is None:
        raise truncated("JPEG")
    return found.start()
