"""Noticing a picture with too little contrast to read, whatever made it so."""

import functools
import math

import numpy as np

from cxrgate_common.imaging.raster import Pixels, Samples

NEARLY_FLAT = (
    "the picture is nearly flat, such as nearly black or white, so a model can see little in it; "
    "look at it with `cxrgate render`, and check how it was exported."
)
_BAND = 32  # grey levels
_MOST = 0.95
_SAMPLED_PIXELS = 2**14


def is_nearly_flat(pixels: Pixels) -> bool:
    counts = _histogram(pixels)
    if _fullest_band(counts) >= _MOST * counts.sum():
        return True
    # A black or white border gives the whole a contrast that the anatomy inside it lacks.
    greys = counts[1:-1]
    has_detail = greys.sum() >= counts.sum() / 4 and np.count_nonzero(greys) > 2
    return bool(has_detail and _fullest_band(greys) >= _MOST * greys.sum())


def has_clear_contrast(pixels: Pixels) -> bool:
    """Whether a part of a picture has greys far enough apart to spare looking at the rest."""
    counts = _histogram(pixels)
    return bool(counts[1:-1].sum() - _fullest_band(counts[1:-1]) >= counts.sum() / 10)


def _histogram(pixels: Pixels) -> Samples:
    step = math.isqrt(pixels.shape[0] * pixels.shape[1] // _SAMPLED_PIXELS) | 1
    sample = pixels[::step, ::step]
    # Thirty times as fast as max(axis=2).
    brightest = functools.reduce(np.maximum, np.moveaxis(sample, 2, 0)) if sample.ndim == 3 else sample
    return np.bincount(brightest.ravel(), minlength=256)


def _fullest_band(counts: Samples) -> int:
    return int(np.convolve(counts, np.ones(_BAND, np.int64)).max())
