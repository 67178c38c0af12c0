"""PNG (ISO/IEC 15948): checking its chunks, leaving out all but the pixels, decoding and encoding."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cxrgate_common.imaging.flatness import has_clear_contrast, is_nearly_flat
from cxrgate_common.imaging.formats import PNG_SIGNATURE, damaged, truncated
from cxrgate_common.imaging.limits import check_pixels
from cxrgate_common.imaging.raster import (
    Pixels,
    Raster,
    Samples,
    aspect_of_densities,
    exif_orientation,
    look_up,
    split_alpha,
)

_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_DEPTHS = {_GREY: (1, 2, 4, 8, 16), _RGB: (8, 16), _PALETTE: (1, 2, 4, 8), _GREY_ALPHA: (8, 16), _RGBA: (8, 16)}
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
_HEADER = struct.Struct(">IIBBBBB")
_CHUNK_START = struct.Struct(">I4s")
_FIRST_CHUNK = len(PNG_SIGNATURE)
_HEADER_END = _FIRST_CHUNK + 12 + _HEADER.size
_END = b"\0\0\0\0IEND\xaeB`\x82"
_CHUNKS_READ = (b"PLTE", b"tRNS", b"eXIf", b"acTL", b"pHYs")
_FILTER_UP = 2
_TOP_PART = 32
_LEAST_ROWS_FOR_TOP = 256
# Inflating ahead holds two more copies of the picture.
_MOST_BYTES_INFLATED_AHEAD = 16 << 20


@dataclass(frozen=True)
class Png:
    """A file whose structure and checksums have been checked."""

    data: bytes
    height: int
    width: int
    bits: int
    colour_type: int
    pixel_chunks: slice  # all the IDAT chunks, which are consecutive
    extras: dict[bytes, bytes]
    orientation: int

    media_type = "image/png"

    @property
    def can_pass_through(self) -> bool:
        """Whether every reader shows the file, without its metadata, just as we render it."""
        simple = self.bits == 8 and self.colour_type in (_GREY, _RGB) and self.orientation == 1
        return simple and not self.extras.keys() & {b"tRNS", b"acTL"}

    @property
    def pixel_aspect(self) -> float:
        densities = self.extras.get(b"pHYs", b"")
        return aspect_of_densities(int.from_bytes(densities[:4]), int.from_bytes(densities[4:8]))

    def is_nearly_flat(self) -> bool:
        """For a file that can pass through. Decoding all of it would cost more than the rest of the request."""
        is_interlaced = self.data[_HEADER_END - 5]
        is_large = self.height >= _LEAST_ROWS_FOR_TOP
        if is_large and not is_interlaced and has_clear_contrast(self._top(self.height // _TOP_PART)):
            return False
        return is_nearly_flat(self._samples())

    def _top(self, rows: int) -> Samples:
        import imagecodecs

        size = self._filtered_size(rows)
        inflater, filtered = zlib.decompressobj(), bytearray()
        # In short pieces, since zlib copies all the input that it does not use.
        for piece in (body[at : at + size] for body in self._compressed() for at in range(0, len(body), size)):
            filtered += inflater.decompress(piece, size - len(filtered))
            if len(filtered) == size:
                break
        header = _HEADER.pack(self.width, rows, 8, self.colour_type, 0, 0, 0)
        samples: Samples = imagecodecs.png_decode(_file(header, imagecodecs.deflate_encode(filtered, level=0)))
        return samples

    def without_metadata(self) -> bytes:
        if self.pixel_chunks == slice(_HEADER_END, len(self.data) - len(_END)):
            return self.data
        view = memoryview(self.data)
        return b"".join((view[:_HEADER_END], view[self.pixel_chunks], _END))

    def decode(self) -> Raster:
        samples, alpha = split_alpha(self._samples())
        palette = None
        if self.bits < 8:
            samples = samples // (255 // (2**self.bits - 1))  # the decoder spreads them over 0 to 255
        if self.colour_type == _PALETTE:
            palette = np.frombuffer(self.extras[b"PLTE"], np.uint8).reshape(-1, 3)
            if samples.max() >= len(palette):
                raise damaged("PNG")
            if b"tRNS" in self.extras:
                alpha = look_up(np.frombuffer(self.extras[b"tRNS"].ljust(256, b"\xff"), np.uint8), samples)
        return Raster(
            samples,
            self.bits,
            alpha,
            palette,
            orientation=self.orientation,
            more_frames=b"acTL" in self.extras,
            pixel_aspect=self.pixel_aspect,
        )

    def _samples(self) -> Samples:
        import imagecodecs

        header = bytearray(self.data[_FIRST_CHUNK + 8 : _HEADER_END - 4])
        if self.colour_type == _PALETTE:
            header[9] = _GREY  # so that the indices come back, not their colours
        pixels = self._uncompressed_chunk() or memoryview(self.data)[self.pixel_chunks]
        file = b"".join((PNG_SIGNATURE, _chunk(b"IHDR", bytes(header)), pixels, _END))
        del pixels
        samples: Samples = imagecodecs.png_decode(file)
        return samples

    def _uncompressed_chunk(self) -> bytes | None:
        """libdeflate inflates twice as fast as libpng's zlib, which then only has the row filters to undo."""
        from imagecodecs import DeflateError, deflate_decode, deflate_encode

        size = self._filtered_size(self.height)
        if size > _MOST_BYTES_INFLATED_AHEAD:
            return None
        try:
            return _chunk(b"IDAT", deflate_encode(deflate_decode(b"".join(self._compressed()), out=size), level=0))
        except DeflateError:
            return None  # interlaced, damaged, or with surplus rows: libpng tells which

    def _filtered_size(self, rows: int) -> int:
        return rows * (1 + (self.width * _CHANNELS[self.colour_type] * self.bits + 7) // 8)

    def _compressed(self) -> Iterator[memoryview]:
        position = self.pixel_chunks.start
        while position < self.pixel_chunks.stop:
            length, _ = _CHUNK_START.unpack_from(self.data, position)
            yield memoryview(self.data)[position + 8 : position + 8 + length]
            position += 12 + length


def parse(data: bytes) -> Png:
    from imagecodecs import deflate_crc32

    view = memoryview(data)
    extras: dict[bytes, bytes] = {}
    position, first, last, kind = _FIRST_CHUNK, 0, 0, b""
    while kind != b"IEND":
        if position + 12 > len(data):
            raise truncated("PNG")
        length, kind = _CHUNK_START.unpack_from(data, position)
        end = position + 12 + length
        if end > len(data):
            raise truncated("PNG")
        critical = kind[:1].isupper()
        used = critical or kind in _CHUNKS_READ
        if used and deflate_crc32(view[position + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
            raise damaged("PNG")
        if kind == b"IDAT" and last in (0, position):
            first, last = first or position, end
        elif kind in _CHUNKS_READ:
            extras[kind] = data[position + 8 : end - 4]
        elif critical and (kind, length) != (b"IEND", 0) and (kind, end) != (b"IHDR", _HEADER_END):
            raise damaged("PNG")
        position = end
    if not first or data[_FIRST_CHUNK + 4 : _FIRST_CHUNK + 8] != b"IHDR":
        raise damaged("PNG")
    width, height, bits, colour_type, compression, filtering, interlace = _HEADER.unpack_from(data, _FIRST_CHUNK + 8)
    if bits not in _DEPTHS.get(colour_type, ()) or compression or filtering or interlace > 1:
        raise damaged("PNG")
    check_pixels(height, width)
    orientation = exif_orientation(extras[b"eXIf"]) if b"eXIf" in extras else 1
    return Png(data, height, width, bits, colour_type, slice(first, last), extras, orientation)


def encode_png(pixels: Pixels) -> bytes:
    """An 8-bit grey or RGB PNG that holds nothing but `pixels`."""
    from imagecodecs import deflate_encode

    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise ValueError(f"expected uint8 pixels of shape HxW or HxWx3, not {pixels.dtype} {pixels.shape}")
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    # Trying every filter on every row, as libpng does, costs more time than the compression and saves little.
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _FILTER_UP
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = _HEADER.pack(width, height, 8, _GREY if pixels.ndim == 2 else _RGB, 0, 0, 0)
    return _file(header, deflate_encode(filtered.reshape(-1), level=1))


def _file(header: bytes, compressed: bytes) -> bytes:
    return b"".join((PNG_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", compressed), _END))


def _chunk(kind: bytes, body: bytes) -> bytes:
    from imagecodecs import deflate_crc32

    checksum: int = deflate_crc32(body, deflate_crc32(kind))
    return b"".join((_CHUNK_START.pack(len(body), kind), body, checksum.to_bytes(4)))
