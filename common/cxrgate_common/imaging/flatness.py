"""Noticing a picture with too little contrast to read, whatever made it so."""

import functools
import math
from collections.abc import Callable

import numpy as np

from cxrgate_common.imaging.raster import Pixels, Samples

NEARLY_FLAT = (
    "the picture is nearly flat, such as nearly black or white, so a model can see little in it; "
    "look at it with `cxrgate render`, and check how it was exported."
)
_BAND = 32  # grey levels
_MOST = 0.95
_SAMPLED_PIXELS = 2**14
_TOP_PART = 32
_LEAST_APART_IN_TOP = 0.1


def is_nearly_flat(pixels: Pixels) -> bool:
    counts = _histogram(pixels, _step(*pixels.shape[:2]))
    if _fullest_band(counts) >= _MOST * counts.sum():
        return True
    # A black or white border gives the whole a contrast that the anatomy inside it lacks.
    greys = counts[1:-1]
    has_detail = greys.sum() >= counts.sum() / 4 and np.count_nonzero(greys) > 2
    return bool(has_detail and _fullest_band(greys) >= _MOST * greys.sum())


def has_clear_contrast(top: Callable[[int], Pixels], height: int, width: int) -> bool:
    """Whether a picture's first rows, which `top` decodes, have greys far enough apart to spare looking at the rest."""

    def share_apart(decoded: int, of_rows: int) -> float:
        """At least this share of the first `of_rows` lies outside any one band, whatever the rows not decoded hold."""
        step = _step(of_rows, width)
        greys = _histogram(top(decoded), step)[1:-1]
        return float(greys.sum() - _fullest_band(greys)) / (math.ceil(of_rows / step) * math.ceil(width / step))

    strip = height // _TOP_PART
    # Half the strip is enough for most radiographs, and a quarter of the picture for one under a black border.
    return (
        share_apart(strip // 2, strip) >= _LEAST_APART_IN_TOP
        or share_apart(strip, strip) >= _LEAST_APART_IN_TOP
        or share_apart(height // 4, height) > 1 - _MOST
    )


def _step(height: int, width: int) -> int:
    return math.isqrt(height * width // _SAMPLED_PIXELS) | 1


def _histogram(pixels: Pixels, step: int) -> Samples:
    sample = pixels[::step, ::step]
    # Thirty times as fast as max(axis=2).
    brightest = functools.reduce(np.maximum, np.moveaxis(sample, 2, 0)) if sample.ndim == 3 else sample
    return np.bincount(brightest.ravel(), minlength=256)


def _fullest_band(counts: Samples) -> int:
    return int(np.convolve(counts, np.ones(_BAND, np.int64)).max())
