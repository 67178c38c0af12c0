"""What another scanner or export might do to a picture. Each keeps the size, and repeats itself for a seed."""

import io
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Perturbation = Callable[[Pixels, int], Pixels]  # (pixels, seed)


def _blank(pixels: Pixels, seed: int) -> Pixels:
    # One grey for all: the picture's own mean would tell a model something about it.
    return np.full_like(pixels, 128)


def _noise(deviation: int) -> Perturbation:
    def perturb(pixels: Pixels, seed: int) -> Pixels:
        # A resumed audit must see the same noise, and only this generator's stream is fixed across NumPy releases.
        noise = np.random.RandomState(seed % 2**32).normal(0, deviation, pixels.shape[:2])
        return _levels(pixels + (noise[..., None] if pixels.ndim == 3 else noise))

    return perturb


def _jpeg(quality: int) -> Perturbation:
    def perturb(pixels: Pixels, seed: int) -> Pixels:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=quality)
        return np.array(Image.open(file, formats=["JPEG"]))

    return perturb


def _resolution(percent: int) -> Perturbation:
    def perturb(pixels: Pixels, seed: int) -> Pixels:
        image = Image.fromarray(pixels)
        width, height = (max(1, round(side * percent / 100)) for side in image.size)
        small = image.resize((width, height), Image.Resampling.BILINEAR)
        return np.array(small.resize(image.size, Image.Resampling.BILINEAR))

    return perturb


def _gamma(exponent: float) -> Perturbation:
    table = _levels(255 * np.linspace(0, 1, 256) ** exponent)
    return lambda pixels, seed: table[pixels]


def _levels(values: NDArray[np.floating]) -> Pixels:
    levels: Pixels = np.rint(values).clip(0, 255).astype(np.uint8)
    return levels


# Within a kind, from mild to strong.
PERTURBATIONS: Mapping[str, Perturbation] = {
    "blank": _blank,
    **{f"noise_{deviation}": _noise(deviation) for deviation in (4, 8, 16)},
    **{f"jpeg_{quality}": _jpeg(quality) for quality in (75, 30, 10)},
    **{f"resolution_{percent}": _resolution(percent) for percent in (50, 25, 12)},
    **{f"gamma_{exponent}": _gamma(exponent) for exponent in (0.8, 1.25, 0.5, 2)},
}
