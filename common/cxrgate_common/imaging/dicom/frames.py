"""The stored values of a DICOM file's first frame (PS3.5 section 8)."""

import io
import struct
from dataclasses import dataclass
from typing import Any

from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import get_decoder

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import jpeg
from cxrgate_common.imaging.dicom.header import Header
from cxrgate_common.imaging.formats import damaged, truncated
from cxrgate_common.imaging.limits import check_pixels
from cxrgate_common.imaging.raster import Samples

_CHANNELS = {"MONOCHROME1": 1, "MONOCHROME2": 1, "PALETTE COLOR": 1} | dict.fromkeys(
    ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT"), 3
)
_JPEG_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
_JPEG_2000_START, _JPEG_2000_END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_LARGEST_OVERLAY = 0.1  # as a share of the pixels
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SEQUENCE_END = b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True)
class Frame:
    values: Samples  # HxW, or HxWx3
    photometric: str
    bits: int
    signed: bool


@dataclass(frozen=True)
class _ImagePixelModule:
    """The attributes of PS3.3 C.7.6.3, under the names of pydicom's decoder options."""

    rows: int
    columns: int
    samples_per_pixel: int
    photometric_interpretation: str
    bits_allocated: int
    bits_stored: int
    pixel_representation: int
    planar_configuration: int

    def check_matches(self, rows: int, columns: int, channels: int) -> None:
        if (rows, columns, channels) != (self.rows, self.columns, self.samples_per_pixel):
            raise ImageError("the DICOM header and the compressed pixels disagree on the size; export it again.")


def first_frame(header: Header, data: bytes, notes: list[str]) -> Frame:
    if header.pixels is None or header.pixels.length == 0:
        raise ImageError("the DICOM file holds no pixel data: it is a report or other object, or is truncated.")
    layout = _image_pixel_module(header)
    bits, unused_low_bits = layout.bits_stored, 0
    signed = layout.pixel_representation == 1
    if header.syntax in uid.UncompressedTransferSyntaxes:
        if header.pixels.length == _UNDEFINED_LENGTH:
            raise ImageError("the DICOM pixels are compressed, but the header says they are not; export it again.")
        stored = memoryview(data)[header.pixels.offset : header.pixels.offset + header.pixels.length]
        size = _frame_bytes(layout)
        if len(stored) < max(header.pixels.length, size):
            raise truncated("DICOM")
        values = _decode_by_pydicom(header, layout, stored[: size + size % 2])
        high_bit = int(header.number("HighBit") or 0)
        if bits <= high_bit < layout.bits_allocated:
            unused_low_bits = high_bit + 1 - bits
    else:
        values, precision = _decompress(header, layout, data, header.pixels.offset)
        bits = min(bits, values.itemsize * 8)
        if precision > bits and _beyond(values, bits, signed).any():
            notes.append("the compressed pixels have more bits than BitsStored says, and all of them were used.")
            bits = precision
    if values.dtype.kind != "f":
        if not unused_low_bits and _beyond(values[::8, ::8], bits, signed).mean() > _LARGEST_OVERLAY:
            notes.append("many pixels have bits beyond BitsStored, which were dropped; check that BitsStored is right.")
        values = _stored_bits(values, bits, unused_low_bits, signed)
    return Frame(values, layout.photometric_interpretation, bits, signed)


def _image_pixel_module(header: Header) -> _ImagePixelModule:
    def whole(keyword: str, default: int = 0) -> int:
        return int(header.number(keyword) or default)

    rows, columns, allocated = whole("Rows"), whole("Columns"), whole("BitsAllocated")
    if not (rows and columns and allocated):
        raise ImageError("the DICOM header lacks Rows, Columns or BitsAllocated; export it again.")
    check_pixels(rows, columns)
    photometric = header.text("PhotometricInterpretation").upper()
    if not photometric:
        raise ImageError("the DICOM header lacks PhotometricInterpretation, so black and white are unknown; set it.")
    channels = whole("SamplesPerPixel", 1)
    if _CHANNELS.get(photometric) != channels:
        raise ImageError("the DICOM file has an unsupported PhotometricInterpretation; export it as MONOCHROME2.")
    stored = min(whole("BitsStored", allocated), allocated)
    signed, planar = whole("PixelRepresentation"), whole("PlanarConfiguration")
    return _ImagePixelModule(rows, columns, channels, photometric, allocated, stored, signed, planar)


def _frame_bytes(layout: _ImagePixelModule) -> int:
    samples = 2 if layout.photometric_interpretation == "YBR_FULL_422" else layout.samples_per_pixel
    return -(-layout.rows * layout.columns * samples * layout.bits_allocated // 8)


def _decode_by_pydicom(header: Header, layout: _ImagePixelModule, stored: Any) -> Samples:
    assert header.pixels is not None
    options: dict[str, Any] = vars(layout) | {
        "number_of_frames": 1,
        "pixel_keyword": header.pixels.keyword,
        "pixel_vr": header.pixels.vr or "OW",
        "view_only": True,
        "correct_unused_bits": False,
    }
    plugin = "pydicom" if header.syntax == uid.RLELossless else ""  # whatever other plugins are installed
    values, _ = get_decoder(header.syntax).as_array(stored, index=0, raw=True, decoding_plugin=plugin, **options)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _decompress(header: Header, layout: _ImagePixelModule, data: bytes, offset: int) -> tuple[Samples, int]:
    """The values, and how many of their bits are picture. Only RLE and lossless JPEG may carry overlay bits."""
    if header.syntax not in (uid.RLELossless, *_JPEG_SYNTAXES, *uid.JPEG2000TransferSyntaxes):
        raise ImageError("the DICOM file uses an unsupported transfer syntax; export it uncompressed.")
    if data.rfind(_SEQUENCE_END, offset) < 0:
        raise truncated("DICOM")
    file = io.BytesIO(data)
    file.seek(offset)
    stream = next(generate_frames(file, number_of_frames=max(1, int(header.number("NumberOfFrames") or 1))))
    if header.syntax == uid.RLELossless:
        return _decode_by_pydicom(header, layout, encapsulate([stream])), layout.bits_stored
    if header.syntax in _JPEG_SYNTAXES:
        parsed = jpeg.parse(stream)
        layout.check_matches(parsed.height, parsed.width, parsed.channels)
        # The header, not the stream, names the colour space (PS3.5 8.2.1), so the decoder converts nothing.
        values = parsed.samples("RGB" if parsed.channels == 3 else None)
        return values, layout.bits_stored if header.syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1) else parsed.bits
    return _decode_jpeg_2000(stream, layout)


def _decode_jpeg_2000(stream: bytes, layout: _ImagePixelModule) -> tuple[Samples, int]:
    import imagecodecs

    start = stream.find(_JPEG_2000_START)  # some writers wrap the codestream in a JP2 file
    if start < 0:
        raise damaged("DICOM")
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", stream, start + 8)
    layout.check_matches(bottom - top, right - left, channels)
    if _JPEG_2000_END not in stream[-16:]:
        raise truncated("DICOM")
    values: Samples = imagecodecs.jpeg2k_decode(stream[start:], verbose=0)
    return values, min((depth & 0x7F) + 1, values.itemsize * 8)


def _beyond(values: Samples, bits: int, signed: bool) -> Samples:
    """Which values have bits above the stored ones that are no extension of the sign."""
    high = values.view(f"{'i' if signed else 'u'}{values.itemsize}") >> (bits - 1) >> 1
    beyond: Samples = (high != 0) & (high != -1) if signed else high != 0
    return beyond


def _stored_bits(values: Samples, bits: int, unused_low_bits: int, signed: bool) -> Samples:
    """Drops the bits around the stored ones, where old scanners keep overlays, and extends the sign."""
    values = values.view(f"{'i' if signed else 'u'}{values.itemsize}")
    spare = values.itemsize * 8 - bits
    if spare == 0 or (not signed and not unused_low_bits and values.max() < 2**bits):
        return values
    values = values << (spare - unused_low_bits)
    values >>= spare
    return values
