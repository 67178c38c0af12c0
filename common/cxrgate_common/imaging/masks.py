"""Reads segmentation masks. Their pixel values are class labels, so they are never scaled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.formats import decoding, identify
from cxrgate_common.imaging.raster import Raster, Samples, grey_if_colourless, look_up, upright
from cxrgate_common.imaging.rendering import read_raster

# Compression leaves a black and white drawing within this distance of its two levels, but for a few edge pixels.
_JPEG_RINGING = 64
_JPEG_STRAY_SHARE = 0.02
_NEAR_LEVEL = 16
_MOST_LABELS = 32


def read_mask(data: bytes, notes: list[str] | None = None) -> NDArray[np.integer[Any]]:
    """The label of each pixel: a grey level, a palette index, or a colour as 0xRRGGBB.

    Each doubt is added to `notes`, as the rest of a sentence that begins "the mask".
    """
    notes = [] if notes is None else notes
    name = identify(data)
    if name == "DICOM":
        raise ImageError("a DICOM file cannot be used as a mask; export the mask as PNG.")
    with decoding(name):
        raster = read_raster(data, name)
        labels = _two_levels(raster.samples, raster.bits) if name == "JPEG" else _lossless_labels(raster, notes)
        _doubt_stray_values(labels, notes)
        return np.ascontiguousarray(upright(labels, raster.orientation))


def edge(samples: Samples) -> Samples:
    """The outermost pixels, which in a mask of a radiograph are mostly background."""
    return np.concatenate([samples[0], samples[-1], samples[1:-1, 0], samples[1:-1, -1]])


def _lossless_labels(raster: Raster, notes: list[str]) -> Samples:
    if raster.palette is not None:
        return _palette_labels(raster, raster.palette, notes)
    labels = grey_if_colourless(raster.samples)
    if labels.dtype.kind == "f":
        labels = _whole_numbers(labels)
    black = 2**raster.bits - 1
    if raster.white_is_zero and np.mean(edge(labels) == black) > 0.5:
        labels = black - labels
    labels = _without_ringing(labels, notes)
    if labels.ndim == 3:
        labels = _colour_codes(labels)
    if raster.alpha is None:
        return labels
    if raster.alpha.min() == raster.alpha.max():
        # Some exports leave alpha at zero under a drawing, so only a blank picture is taken to be clear.
        return np.zeros_like(labels) if not raster.alpha.any() and labels.min() == labels.max() else labels
    opaque = _without_ringing(raster.alpha, notes)
    _doubt_stray_values(opaque, notes)
    visible = np.where(opaque > 0, labels, 0)
    # Black drawn on a clear ground leaves the shape in the alpha alone.
    return visible if visible.any() else np.where(opaque > 0, 255, 0)


def _palette_labels(raster: Raster, palette: Samples, notes: list[str]) -> Samples:
    """The indices. Programs that save or shrink a PNG order its palette as they like, so the background may move."""
    indices = raster.samples
    if len(palette) > 2:
        shown = look_up(grey_if_colourless(palette[None])[0], indices)
        if (split := _without_ringing(shown, notes)) is not shown:
            return split
    rim = edge(indices)
    ground = int(np.bincount(rim).argmax())
    is_black = not palette[ground].any() and palette[0].any()
    is_clear = raster.alpha is not None and not edge(raster.alpha)[rim == ground].any()
    if not ground or not (is_black or is_clear) or np.mean(rim == ground) <= 0.5:
        return indices
    swapped = np.arange(len(palette), dtype=indices.dtype)
    swapped[[0, ground]] = ground, 0
    return look_up(swapped, indices)


def _two_levels(samples: Samples, bits: int) -> Samples:
    grey = samples.max(axis=2) if samples.ndim == 3 else samples
    drawn = grey > 127
    faint = grey.any() and not drawn.any()
    if bits != 8 or faint or not _is_black_and_white(grey):
        raise ImageError("JPEG blurs label values, and this mask is not plain black and white; export it as PNG.")
    return drawn.astype(np.uint8) * 255


def _is_black_and_white(grey: Samples) -> bool:
    between = np.count_nonzero((grey > _JPEG_RINGING) & (grey < 255 - _JPEG_RINGING))
    return bool(between <= _JPEG_STRAY_SHARE * grey.size)


def _without_ringing(samples: Samples, notes: list[str]) -> Samples:
    """A black and white drawing that was once a JPEG is split as one. Anything else is returned as it is."""
    if samples.dtype != np.uint8 or samples.max() < 255 - _NEAR_LEVEL:
        return samples
    grey = samples.max(axis=2) if samples.ndim == 3 else samples
    near_black, near_white = (grey > 0) & (grey <= _NEAR_LEVEL), (grey < 255) & (grey >= 255 - _NEAR_LEVEL)
    if not (near_black.any() and near_white.any() and _is_black_and_white(grey)):
        return samples
    if samples.ndim == 3 and np.ptp(samples, axis=2).max() > _JPEG_RINGING:
        return samples  # its colours may be classes
    if not _has_stray_values(grey, at_least=2):
        return samples
    _note(notes, "has faint values beside black and white, as JPEG or smoothing leaves, and was split at 128.")
    return (grey > 127).astype(np.uint8) * 255


def _has_stray_values(labels: Samples, *, at_least: int) -> bool:
    """Whether it has more values than a mask has classes, or some that are scattered instead of filling a region."""
    corner = labels[:-1, :-1]
    solid = (corner == labels[1:, :-1]) & (corner == labels[:-1, 1:]) & (corner == labels[1:, 1:])
    values, on_outlines = np.unique(corner[~solid], return_counts=True)
    if len(values) > _MOST_LABELS:
        return True
    if np.count_nonzero(values) <= at_least:
        return False
    filled = [np.count_nonzero(solid & (corner == value)) for value in values]
    return bool(np.count_nonzero(on_outlines > 2 * np.array(filled)) >= at_least)


def _doubt_stray_values(labels: Samples, notes: list[str]) -> None:
    if _has_stray_values(labels, at_least=3):
        _note(
            notes,
            f"has more than {_MOST_LABELS} values, or scattered ones, as a probability map, a smoothed drawing or a "
            "former JPEG does; even its faintest pixels count, so threshold it first.",
        )


def _note(notes: list[str], note: str) -> None:
    if note not in notes:
        notes.append(note)


def _whole_numbers(samples: Samples) -> Samples:
    if not (np.abs(samples) < 2**31).all() or (samples != np.rint(samples)).any():
        raise ImageError("the mask holds fractions, not labels; threshold it and export it as PNG.")
    return samples.astype(np.int32)


def _colour_codes(samples: Samples) -> Samples:
    if samples.dtype != np.uint8:
        raise ImageError("a colour mask must have 8 bits a channel; export it as a grey or paletted PNG.")
    codes: Samples = samples @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return codes
