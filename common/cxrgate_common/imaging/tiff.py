"""TIFF. Pillow reads the tags; imagecodecs decodes, because it keeps 16-bit colour and libtiff stays quiet."""

import io
from typing import Any

import imagecodecs
import numpy as np
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.formats import damaged, truncated
from cxrgate_common.imaging.limits import check_pixels
from cxrgate_common.imaging.raster import ORIENTATION_TAG, Raster, aspect_of_densities, split_alpha, valid_orientation

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLES, _PLANAR = 256, 257, 258, 259, 262, 277, 284
_COLOUR_MAP, _TILE_WIDTH, _TILE_HEIGHT, _DEPTH = 320, 322, 323, 32997
_OFFSETS_AND_LENGTHS = ((273, 279), (324, 325))  # of strips, and of tiles
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _YCBCR = 0, 1, 2, 3, 6
_CHANNELS = {_WHITE_IS_ZERO: (1, 2), _BLACK_IS_ZERO: (1, 2), _RGB: (3, 4), _PALETTE: (1, 2), _YCBCR: (3,)}
_RESOLUTIONS = 282, 283
_JPEG = 7


def decode(data: bytes) -> Raster:
    directory = _first_directory(data)
    tags: dict[int, Any] = dict(directory)
    if _WIDTH not in tags or _HEIGHT not in tags:
        raise ImageError("the TIFF file is truncated or damaged; copy or export it again.")
    height, width, channels = tags[_HEIGHT], tags[_WIDTH], tags.get(_SAMPLES, 1)
    check_pixels(height * tags.get(_DEPTH, 1), width)
    check_pixels(tags.get(_TILE_HEIGHT, 1), tags.get(_TILE_WIDTH, 1))
    photometric = tags.get(_PHOTOMETRIC, _BLACK_IS_ZERO)
    if channels not in _CHANNELS.get(photometric, ()) or (photometric == _YCBCR and tags.get(_COMPRESSION) != _JPEG):
        raise ImageError("the TIFF file is neither grey, RGB nor paletted; export it as grey.")
    _check_whole(tags, len(data))

    samples = imagecodecs.tiff_decode(data, index=0, verbose=0)
    if channels > 1 and tags.get(_PLANAR) == 2:
        samples = np.moveaxis(samples, 0, -1)
    if samples.size != height * width * channels or samples.dtype.kind not in "buif":
        raise damaged("TIFF")
    samples, alpha = split_alpha(samples.reshape(height, width, channels))
    palette = None
    if photometric == _PALETTE:
        colours = np.array(tags[_COLOUR_MAP]).reshape(3, -1).T
        palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)  # some writers store 8 bits
    return Raster(
        samples.astype(np.uint8) if samples.dtype == bool else samples,
        tags.get(_BITS, (1,))[0],
        alpha,
        palette,
        white_is_zero=photometric == _WHITE_IS_ZERO,
        orientation=valid_orientation(tags.get(ORIENTATION_TAG)),
        more_frames=bool(directory.next),
        pixel_aspect=aspect_of_densities(*(float(tags.get(tag, 0)) for tag in _RESOLUTIONS)),
    )


def _first_directory(data: bytes) -> ImageFileDirectory_v2:
    directory = ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    file = io.BytesIO(data)
    file.seek(directory.next)
    directory.load(file)
    return directory


def _check_whole(tags: dict[int, Any], size: int) -> None:
    for offsets, lengths in _OFFSETS_AND_LENGTHS:
        if any(at + length > size for at, length in zip(tags.get(offsets, ()), tags.get(lengths, ()), strict=False)):
            raise truncated("TIFF")
