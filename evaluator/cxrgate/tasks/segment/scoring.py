"""From two masks to the rows that are stored. The masks themselves never are."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cxrgate.store import Row
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.alignment import Aligned, align
from cxrgate.tasks.segment.background import is_surely_background, may_count_background
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, region
from cxrgate.tasks.segment.masks import Mask
from cxrgate.tasks.segment.measures import Extent, measure, resample
from cxrgate.tasks.segment.spacing import ASPECT_TOLERANCE, Spacing
from cxrgate_common.imaging.nifti import Grid


@dataclass(frozen=True)
class Scored:
    rows: list[Row]
    warnings: list[str]


def check_truth(truth: Mask, name: str, classes: Sequence[MaskClass]) -> None:
    """Two backgrounds overlap almost wholly, so scoring them would pass any model.

    A prediction is never refused for this, since leaving out a bad one would raise the mean.
    """
    if list(classes) == [FOREGROUND] and is_surely_background(truth.labels):
        raise CaseFailedError(
            f"{name}: the true mask's background is not 0, so it would be scored as the structure; "
            "invert the mask, or name the structure's value, as in --classes lung=255."
        )


@contextlib.contextmanager
def keeping_truth(truth: Mask, classes: Sequence[MaskClass], spacing: Spacing | None) -> Iterator[None]:
    """A case that fails still stores the size of its true mask, so that a gate knows whether it was a positive."""
    try:
        yield
    except CaseFailedError as error:
        sizes = _sizes(truth, spacing)
        rows = [
            {
                "class": each.name,
                **sizes,
                "truth_pixels": int(np.count_nonzero(truth.region(each.name, each.truth_values))),
            }
            for each in classes
        ]
        error.rows = {"stored_overlaps": rows}
        raise


def score(
    truth: Mask,
    predicted: Mask,
    classes: Sequence[MaskClass],
    spacing: Spacing | None = None,
    tolerance: float | None = None,
) -> Scored:
    doubts = _doubts("true", truth, [each.truth_values for each in classes])
    doubts += _doubts("predicted", predicted, [each.predicted_values for each in classes])
    sizes = _sizes(truth, spacing)
    if truth.grid and predicted.grid:
        aligned = align(truth.labels, truth.grid, predicted.labels, predicted.grid)
        rows = [sizes | _volume_row(aligned, truth.grid, wanted, spacing, tolerance) for wanted in classes]
        return Scored(rows, aligned.warnings + doubts)
    if truth.grid or predicted.grid:
        raise CaseFailedError("only one of the masks is NIfTI, so how they lie is unknown; convert the other.")
    shape = truth.labels.shape
    warnings, rows = _check_proportions(shape, predicted.labels.shape), []
    for wanted in classes:
        fitted = resample(predicted.region(wanted.name, wanted.predicted_values), shape)
        measures = measure(truth.region(wanted.name, wanted.truth_values), fitted, Extent(shape, spacing), tolerance)
        rows.append({"class": wanted.name, **sizes, "resized": predicted.labels.shape != shape, **asdict(measures)})
    return Scored(rows, warnings + doubts)


def _extent(shape: Sequence[int], spacing: Spacing | None) -> Extent:
    """A NIfTI file of one slice is a picture, or every pixel of it would be on the outline."""
    kept = [axis for axis in range(len(shape)) if len(shape) == 2 or 1 not in shape or axis != shape.index(1)]
    return Extent([shape[axis] for axis in kept], spacing and [spacing[axis] for axis in kept])


def _sizes(truth: Mask, spacing: Spacing | None) -> Row:
    extent = _extent(truth.labels.shape, spacing)
    sides = dict(zip(("width", "height", "depth"), extent.shape[::-1], strict=False))
    return {**sides, "diagonal_mm": extent.diagonal_mm} if spacing else sides


def _volume_row(
    aligned: Aligned, grid: Grid, wanted: MaskClass, spacing: Spacing | None, tolerance: float | None
) -> Row:
    truth, predicted = aligned.truth, aligned.predicted
    if 1 in grid.shape:
        if truth.shape[grid.axial_axis] > 1 or aligned.start[grid.axial_axis]:
            raise CaseFailedError("the true mask is one slice, and the predicted one marks others; give both whole.")
        truth, predicted = truth.squeeze(grid.axial_axis), predicted.squeeze(grid.axial_axis)
    extent = _extent(grid.shape, spacing)
    measures = measure(
        region(truth, wanted.truth_values), region(predicted, wanted.predicted_values), extent, tolerance
    )
    row = {"class": wanted.name, "resized": aligned.resampled, "mask_values": list(wanted.truth_values)}
    return row | asdict(measures) | {"worst_slice": _worst_slice(aligned, grid, wanted)}


def _worst_slice(aligned: Aligned, grid: Grid, wanted: MaskClass) -> int:
    """The axial slice of the true mask's grid on which most voxels are wrong."""
    axis = grid.axial_axis
    wrong = region(aligned.truth, wanted.truth_values)
    wrong ^= region(aligned.predicted, wanted.predicted_values)
    counts = [np.count_nonzero(plane) for plane in np.moveaxis(wrong, axis, 0)]
    return int(aligned.start[axis] + np.argmax(counts))


def _check_proportions(shape: Sequence[int], predicted_shape: Sequence[int]) -> list[str]:
    (height, width), (predicted_height, predicted_width) = shape, predicted_shape
    if abs(math.log(width / height * predicted_height / predicted_width)) <= ASPECT_TOLERANCE:
        return []
    if (predicted_height, predicted_width) == (width, height):
        raise CaseFailedError(
            f"the true mask is {width} × {height} pixels and the predicted one {height} × {width}; "
            "one of them is rotated or transposed."
        )
    return [
        "the predicted mask has other proportions than the true one, and was stretched over it; "
        "if the image was cropped or padded, the figures are too low."
    ]


def _doubts(which: str, mask: Mask, values_of_classes: Sequence[Sequence[int]]) -> list[str]:
    doubts = [f"the {which} mask {note}" for note in mask.notes]
    if mask.layers is None and may_count_background(mask.labels, values_of_classes):
        doubts.append(
            f"the {which} mask marks most of the picture's edge, so its background may be scored as the structure; "
            "if it is inverted or has no zero pixel, make its background 0."
        )
    return doubts
