"""From stored values to the picture, in the standard's order: modality, VOI, presentation (PS3.4 N.2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydicom.pixels.processing import apply_color_lut, convert_color_space

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.dicom.frames import Frame
from cxrgate_common.imaging.dicom.header import Header
from cxrgate_common.imaging.dicom.regions import Region, padding
from cxrgate_common.imaging.raster import Pixels, Samples, look_up, scale_to_8_bits

Transform = Callable[[Samples], Samples]


@dataclass(frozen=True)
class _Lut:
    first: int
    entries: Samples
    bits: int

    def __call__(self, values: Samples) -> Samples:
        outputs: Samples = self.entries.take(np.clip(values - self.first, 0, len(self.entries) - 1).astype(np.intp))
        return outputs


def display(header: Header, frame: Frame, hidden: Region | None, notes: list[str]) -> Pixels:
    if frame.photometric.startswith("MONOCHROME"):
        return _grey(header, frame, hidden, notes)
    if frame.bits > 16 or frame.values.dtype.kind != "u":
        raise ImageError("the DICOM file holds signed or very deep colour; export it as 8-bit.")
    if frame.photometric == "PALETTE COLOR":
        colours = apply_color_lut(np.arange(2**frame.bits, dtype=frame.values.dtype), header.dataset)[:, :3]
        return look_up((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8), frame.values)
    pixels = scale_to_8_bits(frame.values, frame.bits)
    return convert_color_space(pixels, "YBR_FULL", "RGB") if frame.photometric.startswith("YBR_FULL") else pixels


def _grey(header: Header, frame: Frame, hidden: Region | None, notes: list[str]) -> Pixels:
    values = frame.values
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ImageError("the DICOM pixels include values that are not numbers; export it as 16-bit.")
    modality = _modality_transform(header.for_first_frame("PixelValueTransformationSequence"), frame, notes)
    lowest = -(2.0 ** (frame.bits - 1)) if frame.signed else 0.0
    can_be_negative = modality(np.array([lowest, lowest + 2.0**frame.bits - 1])).min() < 0
    voi = _voi_transform(header.for_first_frame("FrameVOILUTSequence"), can_be_negative, notes) or _min_max_window(
        _values_outside(values, hidden, padding(header, frame)), modality
    )
    inverted = _inverted(header, frame, notes)

    def transform(stored: Samples) -> Pixels:
        with np.errstate(all="ignore"):
            brightness = np.clip(voi(modality(stored.astype(np.float64))), 0, 1)
            levels: Pixels = np.rint(255 * (1 - brightness if inverted else brightness)).astype(np.uint8)
        return levels

    if values.itemsize <= 2:
        # Each possible value is transformed once, instead of each of millions of pixels.
        unsigned = np.dtype(f"u{values.itemsize}")
        table = transform(np.arange(256**values.itemsize, dtype=unsigned).view(values.dtype))
        pixels = look_up(table, values.view(unsigned))
    else:
        pixels = np.stack([transform(row) for row in values])
    if pixels.min() == pixels.max() and values.min() != values.max():
        notes.append("the DICOM window leaves the picture blank; check WindowCenter and WindowWidth.")
    return pixels


def _values_outside(values: Samples, *regions: Region | None) -> Samples:
    """The values in none of the regions, or all of them if that leaves none."""
    given = [region for region in regions if region is not None]
    outside: Samples = values[~np.logical_or.reduce(given)] if given else values
    return outside if outside.size else values


def _modality_transform(header: Header, frame: Frame, notes: list[str]) -> Transform:
    if lut := _lut(header, "ModalityLUTSequence", frame.signed, notes):
        return lut
    slope, intercept = header.number("RescaleSlope") or 1.0, header.number("RescaleIntercept") or 0.0
    return lambda values: values * slope + intercept


def _voi_transform(header: Header, can_be_negative: bool, notes: list[str]) -> Transform | None:
    """The VOI LUT or window, as a function to brightness from 0 to 1 (PS3.3 C.11.2)."""
    if lut := _lut(header, "VOILUTSequence", can_be_negative, notes):
        # Scanners declare both fewer and more bits than their entries use.
        bits = max(int(lut.entries.max()).bit_length(), min(lut.bits, 8))
        if bits < lut.bits:
            notes.append("the VOILUTSequence uses fewer bits than it declares, and was scaled from those that it uses.")
        return lambda values: lut(values) / (2**bits - 1)
    centre, width = header.number("WindowCenter"), header.number("WindowWidth")
    function = header.text("VOILUTFunction").upper()
    if centre is None or width is None or width <= 0 or (width < 1 and function not in ("SIGMOID", "LINEAR_EXACT")):
        if header.text("WindowCenter") or header.text("WindowWidth"):
            notes.append("the DICOM window is not valid, so the picture runs from its minimum to its maximum.")
        return None
    if function == "SIGMOID":
        return lambda values: 1 / (1 + np.exp(-4 * (values - centre) / width))
    if function == "LINEAR_EXACT":
        return lambda values: (values - centre) / width + 0.5
    if width == 1:
        return lambda values: (values > centre - 0.5).astype(np.float64)
    return lambda values: (values - (centre - 0.5)) / (width - 1) + 0.5


def _min_max_window(values: Samples, modality: Transform) -> Transform:
    # A LUT need not rise steadily, so its extremes may come from any value.
    present = np.unique(values) if isinstance(modality, _Lut) else np.array([values.min(), values.max()])
    outputs = modality(present.astype(np.float64))
    low, high = outputs.min(), outputs.max()
    return lambda values: (values - low) / ((high - low) or 1)


def _inverted(header: Header, frame: Frame, notes: list[str]) -> bool:
    by_photometric = frame.photometric == "MONOCHROME1"
    by_shape = {"INVERSE": True, "IDENTITY": False}.get(header.text("PresentationLUTShape").upper(), by_photometric)
    if by_shape != by_photometric:
        notes.append("PresentationLUTShape overrides PhotometricInterpretation; check that bone is white.")
    return by_shape


def _lut(header: Header, keyword: str, signed_input: bool, notes: list[str]) -> _Lut | None:
    item = header.item(keyword)
    if item is None:
        return None
    descriptor, data = uint16_values(item, "LUTDescriptor"), uint16_values(item, "LUTData")
    count, first, bits = descriptor.tolist() if len(descriptor) == 3 else (0, 0, 0)
    count = count or 2**16
    if bits == 8 and len(data) == (count + 1) // 2:
        data = data.astype("<u2").view(np.uint8)  # two entries to a word
    if len(data) < count or not 1 <= bits <= 16:
        notes.append(f"the {keyword} is empty or incomplete, and was ignored.")
        return None
    # The first input is signed if inputs can be, whatever VR it was written with (PS3.3 C.11.2.1.1).
    if first >= 2**15 and (signed_input or item.dataset["LUTDescriptor"].VR == "SS"):
        first -= 2**16
    return _Lut(first, data[:count].astype(np.float64), bits)


def uint16_values(item: Header, keyword: str) -> Samples:
    values = item.values(keyword)
    if values and isinstance(values[0], bytes):
        return np.frombuffer(values[0], f"{item.byte_order}u2", len(values[0]) // 2)
    return np.array(values, np.int64) & 0xFFFF
