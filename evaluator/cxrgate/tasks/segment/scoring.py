"""From the bytes of two masks to the rows that are stored. The masks themselves never are."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cxrgate.store import Row
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.classes import MaskClass, region
from cxrgate.tasks.segment.measures import Labels, measure, resample
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask

_ASPECT_TOLERANCE = 0.02
_MOST_LABELS = 32


@dataclass(frozen=True)
class Scored:
    rows: list[Row]
    warnings: list[str]


def decode(data: bytes, name: str) -> Labels:
    try:
        return read_mask(data)
    except ImageError as error:
        raise CaseFailedError(f"{name}: {error}") from error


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


def score(truth: Labels, predicted: Labels, classes: Sequence[MaskClass]) -> Scored:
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
    warnings += [
        f"the {which} mask has more than {_MOST_LABELS} values, as a probability map or a smoothed drawing does; "
        "even its faintest pixels count, so threshold it first."
        for which, labels in (("true", truth), ("predicted", predicted))
        if np.count_nonzero(labels) and len(np.unique(labels[::2, ::2])) > _MOST_LABELS
    ]
    if predicted.all() and predicted.min() != predicted.max() and not any(each.predicted_values for each in classes):
        warnings.append(
            "the predicted mask has no zero pixel, so all of it counts as foreground; make its background 0."
        )
    fitted = resample(predicted, truth.shape)
    sizes = {"width": width, "height": height, "resized": predicted.shape != truth.shape}
    rows = [
        {"class": wanted.name, **sizes}
        | asdict(measure(region(truth, wanted.truth_values), region(fitted, wanted.predicted_values)))
        for wanted in classes
    ]
    return Scored(rows, warnings)
