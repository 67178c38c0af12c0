"""The samples of a PNG, JPEG or TIFF file, and how they become an 8-bit picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.errors import ImageError

Pixels = NDArray[np.uint8]
Samples = NDArray[Any]

ORIENTATION_TAG = 0x0112
_BLOCK_PIXELS = 2**16
_SQUARE_WITHIN = 1.02


@dataclass(frozen=True)
class Raster:
    """A picture as stored: nothing is scaled, looked up or turned yet."""

    samples: Samples  # HxW, or HxWx3
    bits: int
    alpha: Samples | None = None
    palette: Pixels | None = None  # one RGB row an index
    white_is_zero: bool = False
    orientation: int = 1
    more_frames: bool = False
    pixel_aspect: float = 1.0  # a pixel's height over its width


def split_alpha(samples: Samples) -> tuple[Samples, Samples | None]:
    channels = samples.shape[2] if samples.ndim == 3 else 0
    colour = samples[..., :3] if channels >= 3 else samples[..., 0] if channels else samples
    return colour, samples[..., -1] if channels in (2, 4) else None


def exif_orientation(exif: bytes) -> int:
    from PIL import Image

    tags = Image.Exif()
    try:
        tags.load(exif)
        return valid_orientation(tags.get(ORIENTATION_TAG))
    except Exception:  # viewers, too, show the picture as stored when its EXIF is broken
        return 1


def valid_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def upright(samples: Samples, orientation: int) -> Samples:
    """Applies an EXIF orientation. 5 to 8 are 1 to 4 after a transposition."""
    if orientation > 4:
        samples = samples.swapaxes(0, 1)
    rows, columns = ((1, 1), (1, -1), (-1, -1), (-1, 1))[(orientation - 1) % 4]
    return samples[::rows, ::columns]


def look_up(table: Samples, indices: Samples) -> Samples:
    """`table[indices]`, in blocks: NumPy widens indices to 64 bits, which for a whole image overflows the cache."""
    result = np.empty(indices.shape + table.shape[1:], table.dtype)
    step = max(1, _BLOCK_PIXELS // indices[0].size)
    for row in range(0, len(indices), step):
        table.take(indices[row : row + step], axis=0, out=result[row : row + step], mode="clip")
    return result


def scale_to_8_bits(samples: Samples, bits: int) -> Pixels:
    if bits == 8 and samples.dtype == np.uint8:
        return samples
    return look_up(np.rint(np.linspace(0, 255, 2**bits)).astype(np.uint8), samples)


def grey_if_colourless(samples: Samples) -> Samples:
    if samples.ndim == 3 and all(np.array_equal(samples[..., 0], samples[..., other]) for other in (1, 2)):
        return samples[..., 0]
    return samples


def display(raster: Raster, notes: list[str]) -> Pixels:
    if raster.palette is not None:
        pixels = look_up(grey_if_colourless(raster.palette[None])[0], raster.samples)
    else:
        pixels = _scale(grey_if_colourless(raster.samples), raster.bits, notes)
    if raster.white_is_zero:
        pixels = ~pixels
    # An even alpha says nothing about the picture, and some exports leave it at zero.
    if raster.alpha is not None and raster.alpha.min() != raster.alpha.max():
        notes.append("the image is partly transparent, and was laid over black.")
        opacity = _scale(raster.alpha, 8 if raster.palette is not None else raster.bits, []).astype(np.uint16)
        pixels = ((pixels * (opacity[..., None] if pixels.ndim == 3 else opacity) + 127) // 255).astype(np.uint8)
    if raster.more_frames:
        notes.append("the file holds several frames, and only the first is used.")
    note_distortion(raster.pixel_aspect, notes)
    return upright(pixels, raster.orientation)


def aspect_of_densities(across: float, down: float) -> float:
    return across / down if across > 0 and down > 0 else 1.0


def note_distortion(pixel_aspect: float, notes: list[str]) -> None:
    """The picture is not resampled, because masks and marks are drawn on the stored grid."""
    if not 1 / _SQUARE_WITHIN <= pixel_aspect <= _SQUARE_WITHIN:
        notes.append("the pixels are not square, so the picture is distorted; resample the image and its masks.")


def _scale(samples: Samples, bits: int, notes: list[str]) -> Pixels:
    if bits <= 8 and samples.dtype.kind == "u":
        return scale_to_8_bits(samples, bits)
    low, high = samples.min(), samples.max()
    if samples.dtype.kind == "f":
        if not 0 <= low <= high <= 1:
            raise ImageError("the image holds fractions outside 0 to 1, which have no bit depth; export it as 16-bit.")
        fractions: Pixels = np.rint(samples.astype(np.float32) * 255).astype(np.uint8)
        return fractions
    if low < 0 or high > 65535:
        raise ImageError("the image holds values outside 0 to 65535; export it as unsigned 16-bit, or as DICOM.")
    if bits >= 16:
        bits = 12 if high <= 4095 else 16
    if 0 < high < 2**bits / 8:
        notes.append(f"the image uses under an eighth of its {bits}-bit range, so it is nearly black.")
    return scale_to_8_bits(samples, bits)
