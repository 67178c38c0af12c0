"""Puts a predicted volume on the true one's grid, by their affines."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.measures import Labels
from cxrgate_common.imaging.nifti import MAX_VOXELS, Floats, Grid, corners

Box = NDArray[np.int64]
"""The first index along each axis, and the one after the last."""

# In voxels. Affines are held in 32 bits, so those of one grid differ by less than this.
_NEGLIGIBLE = 0.01
_FIX = "save the prediction with its scan's affine."


@dataclass(frozen=True)
class Aligned:
    """Both masks on one part of the truth's grid, which holds all that either marks and may reach beyond the grid."""

    truth: Labels
    predicted: Labels
    start: NDArray[np.int64]
    resampled: bool
    warnings: list[str]


def align(truth: Labels, grid: Grid, predicted: Labels, its_grid: Grid) -> Aligned:
    to_predicted = np.linalg.solve(its_grid.affine, grid.affine).astype(np.float64)
    to_truth = np.linalg.inv(to_predicted).astype(np.float64)
    whole, its_whole = (np.array([(0, 0, 0), each.shape]) for each in (grid, its_grid))
    if _furthest(to_predicted - np.linalg.solve(its_grid.other_affine, grid.other_affine), whole) > 0.5:
        raise CaseFailedError(
            "the masks lie otherwise by their qforms than by their sforms, and programs differ in which they follow; "
            "set both forms of each file to its scan's affine."
        )
    if _is_empty(_shared(_mapped(to_truth, its_whole), whole)):
        raise CaseFailedError(f"by their affines, the true and the predicted mask cover different places; {_FIX}")
    marked, claimed = _bounds(truth), _bounds(predicted)
    boxes = [] if _is_empty(marked) else [marked]
    if not _is_empty(claimed):
        # A coarse voxel at the edge overhangs the grid without claiming anything outside it.
        centres = (to_truth @ corners(claimed[0], claimed[1] - 1))[:3]
        beyond = np.array(
            [centres.min(axis=1) < -0.5 - _NEGLIGIBLE, centres.max(axis=1) > whole[1] - 0.5 + _NEGLIGIBLE]
        )
        reach = _mapped(to_truth, claimed)
        boxes.append(np.where(beyond, reach, _shared(reach, whole)))
    boxes = [each for each in boxes if not _is_empty(each)] or [np.array([(0, 0, 0), (1, 1, 1)])]
    box = np.array([np.min(boxes, axis=0)[0], np.max(boxes, axis=0)[1]])
    if math.prod((box[1] - box[0]).tolist()) > MAX_VOXELS:
        raise CaseFailedError(f"the predicted mask reaches too far outside the true one's grid to be scored; {_FIX}")
    resampled = grid.shape != its_grid.shape or _furthest(to_predicted - np.eye(4), whole) > _NEGLIGIBLE
    fitted = _resample(predicted, to_predicted, box) if resampled else _cut(predicted, box)
    warnings = []
    if np.count_nonzero(fitted) > np.count_nonzero(_cut(fitted, _shared(box, whole) - box[0])):
        warnings.append("the predicted mask marks voxels outside the true one's grid, which count as wrong.")
    if not _is_empty(marked) and (_shared(marked, _mapped(to_truth, its_whole)) != marked).any():
        warnings.append("the predicted mask's grid leaves out part of the true structure, which counts as missed.")
    if resampled and grid.shape == its_grid.shape and np.array_equal(its_grid.affine, np.eye(4)[:, [2, 1, 0, 3]]):
        warnings.append(
            f"the predicted mask was placed by an identity affine, which may be a placeholder; if so, {_FIX}"
        )
    return Aligned(_cut(truth, box), fitted, box[0], resampled, warnings)


def _furthest(difference: Floats, box: Box) -> float:
    return float(np.abs(difference @ corners(*box)).max())


def _bounds(labels: Labels) -> Box:
    plane = labels.max(axis=0)
    used = [np.flatnonzero(each) for each in (labels.max(axis=(1, 2)), plane.max(axis=1), plane.max(axis=0))]
    return np.array([(at[0], at[-1] + 1) if len(at) else (0, 0) for at in used]).T


def _mapped(affine: Floats, box: Box) -> Box:
    """The voxels of the other grid whose centres the box may cover."""
    places = (affine @ corners(*(box - 0.5)))[:3].clip(-(2**31), 2**31)
    covered: Box = np.ceil(np.array([places.min(axis=1), places.max(axis=1)]) - _NEGLIGIBLE).astype(np.int64)
    return covered


def _shared(one: Box, other: Box) -> Box:
    return np.array([np.maximum(one[0], other[0]), np.minimum(one[1], other[1])])


def _is_empty(box: Box) -> bool:
    return bool((box[1] <= box[0]).any())


def _cut(labels: Labels, box: Box) -> Labels:
    """With background wherever the box is outside the array."""
    inner = _shared(box, np.array([(0, 0, 0), labels.shape]))
    if _is_empty(inner):
        return np.zeros(np.maximum(box[1] - box[0], 0), labels.dtype)
    part: Labels = labels[*map(slice, *inner)]
    return part if (inner == box).all() else np.pad(part, np.abs(inner - box).T)


def _resample(labels: Labels, affine: Floats, box: Box) -> Labels:
    """Each voxel of the box takes the label at its centre."""
    shape, matrix = box[1] - box[0], affine[:3, :3]
    # A centre between two voxels goes the same way in the patient, however the file's axes run.
    offset = matrix @ (box[0] + _NEGLIGIBLE) + affine[:3, 3]
    axes = np.abs(matrix).argmax(axis=0)
    straight = matrix * (np.arange(3)[:, None] == axes)
    if len(set(axes)) < 3 or (np.abs(matrix - straight) @ shape).max() > _NEGLIGIBLE / 10:
        turned: Labels = ndimage.affine_transform(labels, matrix, offset, tuple(shape), order=0, mode="grid-constant")
        return turned
    # Grids that are not oblique to each other need only one look-up for each axis, which is far quicker.
    labels, fitted = labels.transpose(axes), np.zeros(shape, labels.dtype)
    places = [np.floor(matrix[own, at] * np.arange(shape[at]) + offset[own] + 0.5) for at, own in enumerate(axes)]
    covered = [np.flatnonzero((at >= 0) & (at < size)) for at, size in zip(places, labels.shape, strict=True)]
    if all(map(len, covered)):
        slices, rows, columns = (at[some].astype(np.intp) for at, some in zip(places, covered, strict=True))
        target = fitted[*(slice(some[0], some[-1] + 1) for some in covered)]
        for at, index in enumerate(slices):
            target[at] = labels[index][rows][:, columns]
    return fitted
