"""A healthy frontal chest, drawn as layers of tissue. Lengths are shares of the picture's side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating[Any]]

TRUNK_HALF_WIDTH = 0.43
SHOULDER_X, SHOULDER_Y = 0.25, 0.105


def inside(distance: Field, softness: float) -> Field:
    """From 0 to 1 as `distance` passes upward through zero."""
    return np.clip(distance / softness + 0.5, 0, 1)


def boxes_around(region: NDArray[np.bool_]) -> list[tuple[int, int, int, int]]:
    """The corners of what lies in each half of the picture, x first."""
    rows, columns = np.nonzero(region)
    is_left = columns < region.shape[1] / 2
    halves = [(columns[half], rows[half]) for half in (is_left, ~is_left) if half.any()]
    return [(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1) for x, y in halves]


@dataclass(frozen=True)
class Chest:
    """`x` runs from the spine to the picture's right, which is the patient's left, and `y` runs down."""

    size: int
    scale: float = 1.0
    left: float = 0.0
    down: float = 0.0
    heart_width: float = 0.145
    diaphragm: float = 0.70
    rib_phase: float = 0.0

    @cached_property
    def _steps(self) -> Field:
        return (np.arange(self.size, dtype=np.float32) + 0.5) / self.size - 0.5

    @cached_property
    def x(self) -> Field:
        return (self._steps[None, :] - self.left) / self.scale

    @cached_property
    def y(self) -> Field:
        return (self._steps[:, None] - self.down) / self.scale + 0.5

    @cached_property
    def from_wall(self) -> Field:
        """Distance inward from the inner side of the ribs."""
        above = np.maximum(0.70 - self.y, 0) / 0.57
        distance: Field = 0.27 * (1 - (np.abs((np.abs(self.x) - 0.11) / 0.27) ** 2.3 + above**2.6) ** (1 / 2.3))
        return distance

    @cached_property
    def above_diaphragm(self) -> Field:
        dome = self.diaphragm + 0.025 * (self.x > 0).astype(np.float32) + 2.1 * (np.abs(self.x) - 0.16) ** 2
        return dome - self.y

    @cached_property
    def in_lung(self) -> Field:
        """Distance into a lung, the part behind the heart included."""
        from_mediastinum = np.abs(self.x - 0.004) - 0.04 - 0.5 * np.maximum(0.24 - self.y, 0) ** 1.3
        distance: Field = np.minimum(np.minimum(self.from_wall, self.above_diaphragm), from_mediastinum)
        return distance

    @cached_property
    def in_heart(self) -> Field:
        across = (self.x - 0.04 - 0.22 * (self.y - 0.63)) / self.heart_width
        radius: Field = np.hypot(across, (self.y - 0.63) / (0.06 + 0.55 * self.heart_width))
        return self.heart_width * (1 - radius)

    @cached_property
    def air(self) -> Field:
        aorta = 0.036 - np.hypot(self.x - 0.045, self.y - 0.34)
        return inside(self.in_lung, 0.022) * (1 - 0.85 * inside(np.maximum(self.in_heart, aorta), 0.014))

    @cached_property
    def bones(self) -> Field:
        side, y = np.abs(self.x), self.y
        back_ribs = np.cos(2 * np.pi * ((y - 1.9 * (side - 0.12) ** 2) / 0.074 + self.rib_phase))
        front_ribs = np.cos(2 * np.pi * ((y + 1.5 * side**2) / 0.092 + self.rib_phase))
        cage = inside(self.from_wall + 0.025, 0.012) * inside(0.8 - y, 0.2) * inside(side - 0.04, 0.03)
        ribs = 0.06 * inside(back_ribs - 0.35, 0.6) + 0.025 * inside(front_ribs - 0.45, 0.8) * inside(side - 0.17, 0.1)
        wall = 0.08 * inside(0.012 - np.abs(self.from_wall + 0.012), 0.012)
        spine = inside(0.03 - side, 0.014) * (0.09 + 0.03 * inside(np.cos(y * 140) + 0.6, 0.6))
        clavicle_y = 0.245 - 0.3 * side + 0.008 * np.sin(side * 20)
        clavicles = inside(0.011 - np.abs(y - clavicle_y), 0.008) * inside(0.165 - np.abs(side - 0.205), 0.02)
        shoulders = 0.1 * inside(0.05 - np.hypot(side - 0.41, y - 0.22), 0.015)
        bones: Field = cage * (ribs + wall) + spine + 0.11 * clavicles + shoulders
        return bones

    @cached_property
    def tissue(self) -> Field:
        """The picture without its bones."""
        side, y = np.abs(self.x), self.y
        shoulder_line = SHOULDER_Y + 0.22 * (side - SHOULDER_X) - 8 * np.maximum(0.16 - side, 0) ** 2
        flank = TRUNK_HALF_WIDTH + 0.5 * np.maximum(0.42 - y, 0)
        body = inside(np.minimum(y - shoulder_line, flank - side), 0.02)
        thickness = 0.40 + 0.25 * np.maximum(1 - (side / TRUNK_HALF_WIDTH) ** 2, 0) * inside(y - 0.1, 0.4)
        abdomen = 0.12 * inside(-self.above_diaphragm, 0.08)
        trachea = 0.13 * inside(0.013 - side, 0.012) * inside(0.36 - y, 0.08)
        stomach = 0.16 * inside(0.03 - np.hypot((self.x - 0.17) / 1.7, y - self.diaphragm - 0.09), 0.025)
        hila = 0.13 * np.exp(-(((side - 0.09) / 0.05) ** 2) - ((y - 0.45) / 0.09) ** 2)
        soft = body * (thickness + abdomen - trachea - stomach)
        tissue: Field = 0.03 + soft + self.air * (0.17 + hila - soft)
        return tissue
