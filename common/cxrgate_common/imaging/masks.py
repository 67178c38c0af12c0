"""Reads segmentation masks. Their pixel values are class labels, so they are never scaled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.formats import decoding, identify
from cxrgate_common.imaging.raster import Samples, grey_if_colourless, upright
from cxrgate_common.imaging.rendering import read_raster

# Compression leaves a black and white drawing within this distance of its two levels, but for a few edge pixels.
_JPEG_RINGING = 64
_JPEG_STRAY_SHARE = 0.02


def read_mask(data: bytes) -> NDArray[np.integer[Any]]:
    """The stored value of each pixel: a grey level, a palette index, or a colour as 0xRRGGBB."""
    name = identify(data)
    if name == "DICOM":
        raise ImageError("a DICOM file cannot be used as a mask; export the mask as PNG.")
    with decoding(name):
        raster = read_raster(data, name)
        labels = grey_if_colourless(raster.samples)
        if name == "JPEG":
            labels = _two_levels(labels, raster.bits)
        elif labels.dtype.kind == "f":
            labels = _whole_numbers(labels)
        if labels.ndim == 3:
            labels = _colour_codes(labels)
        if raster.alpha is not None and raster.palette is None and raster.alpha.min() != raster.alpha.max():
            visible = np.where(raster.alpha > 0, labels, 0)
            # Black drawn on a clear ground leaves the shape in the alpha alone.
            labels = visible if visible.any() else np.where(raster.alpha > 0, 255, 0)
        return np.ascontiguousarray(upright(labels, raster.orientation))


def _two_levels(samples: Samples, bits: int) -> Samples:
    grey = samples.max(axis=2) if samples.ndim == 3 else samples
    drawn = grey > 127
    between = np.count_nonzero((grey > _JPEG_RINGING) & (grey < 255 - _JPEG_RINGING))
    faint = grey.any() and not drawn.any()
    if bits != 8 or faint or between > _JPEG_STRAY_SHARE * grey.size:
        raise ImageError("JPEG blurs label values, and this mask is not plain black and white; export it as PNG.")
    return drawn.astype(np.uint8) * 255


def _whole_numbers(samples: Samples) -> Samples:
    if not (np.abs(samples) < 2**31).all() or (samples != np.rint(samples)).any():
        raise ImageError("the mask holds fractions, not labels; threshold it and export it as PNG.")
    return samples.astype(np.int32)


def _colour_codes(samples: Samples) -> Samples:
    if samples.dtype != np.uint8:
        raise ImageError("a colour mask must have 8 bits a channel; export it as a grey or paletted PNG.")
    codes: Samples = samples @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return codes
