"""From the bytes of two masks to the rows that are stored. The masks themselves never are."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cxrgate.store import Row
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.background import is_surely_background, may_count_background
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, region
from cxrgate.tasks.segment.measures import Labels, measure, resample
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask

_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True)
class Mask:
    labels: Labels
    notes: list[str]


@dataclass(frozen=True)
class Scored:
    rows: list[Row]
    warnings: list[str]


def decode(data: bytes, name: str) -> Mask:
    notes: list[str] = []
    try:
        return Mask(read_mask(data, notes), notes)
    except ImageError as error:
        raise CaseFailedError(f"{name}: {error}") from error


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
def keeping_truth(truth: Labels, classes: Sequence[MaskClass]) -> Iterator[None]:
    """A case that fails still stores the size of its true mask, so that a gate knows whether it was a positive."""
    try:
        yield
    except CaseFailedError as error:
        sizes = {"height": truth.shape[0], "width": truth.shape[1]}
        rows = [
            {"class": wanted.name, **sizes, "truth_pixels": int(np.count_nonzero(region(truth, wanted.truth_values)))}
            for wanted in classes
        ]
        error.rows = {"stored_overlaps": rows}
        raise


def score(truth_mask: Mask, predicted_mask: Mask, classes: Sequence[MaskClass]) -> Scored:
    truth, predicted = truth_mask.labels, predicted_mask.labels
    (height, width), (predicted_height, predicted_width) = truth.shape, predicted.shape
    warnings = []
    if abs(math.log(width / height * predicted_height / predicted_width)) > _ASPECT_TOLERANCE:
        if (predicted_height, predicted_width) == (width, height):
            raise CaseFailedError(
                f"the true mask is {width} × {height} pixels and the predicted one {height} × {width}; "
                "one of them is rotated or transposed."
            )
        warnings.append(
            "the predicted mask has other proportions than the true one, and was stretched over it; "
            "if the image was cropped or padded, the figures are too low."
        )
    warnings += _doubts("true", truth_mask, [each.truth_values for each in classes])
    warnings += _doubts("predicted", predicted_mask, [each.predicted_values for each in classes])
    fitted = resample(predicted, truth.shape)
    sizes = {"width": width, "height": height, "resized": predicted.shape != truth.shape}
    rows = [
        {"class": wanted.name, **sizes}
        | asdict(measure(region(truth, wanted.truth_values), region(fitted, wanted.predicted_values)))
        for wanted in classes
    ]
    return Scored(rows, warnings)


def _doubts(which: str, mask: Mask, values_of_classes: Sequence[Sequence[int]]) -> list[str]:
    doubts = [f"the {which} mask {note}" for note in mask.notes]
    if may_count_background(mask.labels, values_of_classes):
        doubts.append(
            f"the {which} mask marks most of the picture's edge, so its background may be scored as the structure; "
            "if it is inverted or has no zero pixel, make its background 0."
        )
    return doubts
