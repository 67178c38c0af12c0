"""How the demo's models see: fit a healthy chest to the picture, and measure where the two differ."""

import io
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage, special

from cxrgate.demo.chest import SHOULDER_X, SHOULDER_Y, TRUNK_HALF_WIDTH, Chest, Field

GRID = 128
Mask = NDArray[np.bool_]

# For each finding, the measurement at which it is as likely as not, and the rise that makes it e times likelier.
_CALIBRATION = {
    "consolidation": (0.06, 0.012),
    "effusion": (0.07, 0.014),
    "cardiomegaly": (0.166, 0.004),
    "nodule": (0.09, 0.01),
    "pneumothorax": (0.018, 0.007),
    "hernia": (0.06, 0.008),
}
FINDINGS = tuple(_CALIBRATION)


@dataclass(frozen=True)
class Reading:
    probability: dict[str, float]
    outline: dict[str, Mask]
    lungs: dict[str, Mask]


def decode(data: bytes, mode: str, size: int) -> NDArray[np.uint8]:
    with Image.open(io.BytesIO(data)) as picture:
        return np.asarray(picture.convert(mode).resize((size, size), Image.Resampling.BOX))


@lru_cache(maxsize=1024)
def read_chest(data: bytes, resolution: int) -> Reading:
    """`resolution` is the side to which the model shrinks its input."""
    small = Image.fromarray(decode(data, "L", resolution))
    picture = np.asarray(small.resize((GRID, GRID), Image.Resampling.BILINEAR), np.float32) / 255
    chest = _register(picture)
    x, y, side = chest.x, chest.y, np.abs(chest.x)
    lung = chest.in_lung > 0.012
    expected = chest.tissue + ndimage.uniform_filter1d(chest.bones, 9, axis=0)
    excess = _match_exposure(picture, expected, chest) - expected

    heart_rows = (y > 0.58) & (y < 0.66)
    beside_heart = heart_rows & (chest.in_heart > -0.07) & lung
    beyond_heart = heart_rows & (chest.in_heart < -0.08) & lung
    chest = replace(chest, heart_width=chest.heart_width + _heart_growth(excess, chest, beside_heart, beyond_heart))
    lung &= chest.in_heart < -0.012
    haze = _blur_within(excess, lung, 4)
    bases = lung & (chest.above_diaphragm < 0.09) & (side > 0.26)
    rim = lung & (chest.from_wall < 0.04) & (y < 0.42)
    spots = ndimage.white_tophat(ndimage.gaussian_filter(excess, 0.8), (1, 7))
    measured = {
        "consolidation": _peak(haze, lung & (y < 0.46) & (chest.in_lung > 0.04)),
        "effusion": max(_mean(excess, bases & (x * sign > 0)) for sign in (-1, 1)),
        "cardiomegaly": chest.heart_width,
        "nodule": _peak(spots, (side > 0.14) & (side < 0.26) & (y > 0.28) & (y < 0.52)),
        "pneumothorax": max(-_mean(excess, rim & (x * sign > 0)) for sign in (-1, 1)),
        "hernia": -_mean(excess, np.hypot(x - 0.04, y - 0.645) < 0.025),
    }
    lungs = (chest.in_lung > 0) & (chest.in_heart < 0)
    opaque = lungs & (haze > max(0.04, _peak(haze, lung) / 2))
    return Reading(
        probability={name: float(special.expit((measured[name] - a) / b)) for name, (a, b) in _CALIBRATION.items()},
        outline={"consolidation": opaque, "effusion": opaque & (y > 0.4), "cardiomegaly": chest.in_heart > 0},
        lungs={"right": lungs & (x < 0), "left": lungs & (x > 0)},
    )


def _register(picture: Field) -> Chest:
    """Place a chest by the skin of the flanks and shoulders, which no lesion changes."""
    rise = np.diff(ndimage.gaussian_filter1d(picture[GRID * 5 // 8 :].mean(axis=0), 1))
    first, last = _edge(rise[: GRID // 6]), 1 - _edge(-rise[::-1][: GRID // 6])
    scale, centre = float(np.clip((last - first) / (2 * TRUNK_HALF_WIDTH), 0.85, 1.1)), (first + last) / 2
    columns = [round((centre + sign * SHOULDER_X * scale) * GRID) + n for sign in (-1, 1) for n in (-2, -1, 0, 1)]
    shoulder = _edge(np.diff(ndimage.gaussian_filter1d(picture[: GRID // 5, columns].mean(axis=1), 1)))
    return Chest(GRID, scale, left=centre - 0.5, down=shoulder - 0.5 - (SHOULDER_Y - 0.5) * scale)


def _edge(rise: Field) -> float:
    steep = np.maximum(rise - rise.max() / 2, 0) + 1e-9
    return float(np.average(np.arange(len(rise)) + 1, weights=steep)) / GRID


def _match_exposure(picture: Field, expected: Field, chest: Chest) -> Field:
    """Undo brightness and contrast, but not an uneven beam: the model has only ever met the first site's scanner."""
    soft, dark = (chest.y > 0.85) & (np.abs(chest.x) < 0.3), chest.air > 0.95
    seen, usual = ((_mean(field, soft), float(np.quantile(field[dark], 0.25))) for field in (picture, expected))
    gain = (usual[0] - usual[1]) / max(seen[0] - seen[1], 0.05)
    return (picture - seen[1]) * gain + usual[1]


def _heart_growth(excess: Field, chest: Chest, beside: Mask, beyond: Mask) -> float:
    """How much further than usual the heart's shadow reaches, on the side with the clearer lung."""
    clearer = min((chest.x < 0, chest.x > 0), key=lambda half: _mean(excess, beyond & half))
    contrast = max(0.38 - _mean(excess, beyond & clearer), 0.1)
    shadow = (excess - _mean(excess, beyond & clearer) * chest.air)[beside & clearer & (chest.in_heart < 0.03)]
    return float(np.clip(shadow.sum() / contrast / GRID**2 / 0.08 / chest.scale**2, -0.03, 0.08))


def _blur_within(values: Field, where: Mask, sigma: float) -> Field:
    weight = ndimage.gaussian_filter(where.astype(np.float32), sigma)
    blurred: Field = ndimage.gaussian_filter(values * where, sigma) / np.maximum(weight, 1e-3)
    return blurred


def _peak(values: Field, where: Mask) -> float:
    return float(values.max(where=where, initial=0))


def _mean(values: Field, where: Mask) -> float:
    return float(values[where].sum() / max(np.count_nonzero(where), 1))
