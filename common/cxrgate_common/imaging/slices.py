"""One slice of a volume as a picture, turned as a radiologist views it whatever the order of the file's axes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.imaging.nifti import Floats, Grid, Nifti

# Scanners pad the corners of a CT slice with values far below that of air.
_AIR = -1024


@dataclass(frozen=True)
class Plane:
    shape: tuple[int, int]
    places: Floats
    """Each pixel's place in the patient, as columns of (x, y, z, 1)."""

    def values(self, volume: Nifti) -> Floats:
        """NaN where the volume does not reach."""
        return volume.values_at(self.places).reshape(self.shape)

    def grey(self, volume: Nifti) -> NDArray[np.uint8]:
        values = self.values(volume)
        if not (known := np.isfinite(values)).any():
            return np.zeros(self.shape, np.uint8)
        low, high = np.percentile(np.maximum(values[known], _AIR), [0.5, 99.5])
        shares = (np.where(known, values, low) - low) / (high - low or 1)
        grey: NDArray[np.uint8] = np.rint(shares.clip(0, 1) * 255).astype(np.uint8)
        return grey


def axial_plane(grid: Grid, side: int, index: int | None = None) -> Plane:
    """The slice with this index, or the middle one, in square pixels. The patient's right is on the left."""
    axis, directions = grid.axial_axis, grid.affine[:3, :3] / grid.spacing
    if index is None:
        index = (grid.shape[axis] - int(directions[2, axis] < 0)) // 2
    down, across = sorted({0, 1, 2} - {axis}, key=lambda each: abs(directions[0, each]))
    lengths = grid.spacing * grid.shape
    steps = []
    for each in (down, across):
        count = max(1, round(side * lengths[each] / lengths[[down, across]].max()))
        # A little off centre, so that no pixel falls between two voxels.
        along = (np.arange(count) + 0.499) * grid.shape[each] / count - 0.5
        is_reversed = directions[np.abs(directions[:, each]).argmax(), each] > 0
        steps.append(grid.shape[each] - 1 - along if is_reversed else along)
    indices = np.ones((4, len(steps[0]), len(steps[1])))
    indices[axis], indices[down], indices[across] = index, steps[0][:, None], steps[1]
    return Plane((len(steps[0]), len(steps[1])), grid.affine @ indices.reshape(4, -1))
