"""The ways in which models write a box as four numbers."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

BoxFormat = Literal["xyxy", "yxyx", "xywh", "cxcywh"]
Floats = NDArray[np.float64]

BOX_FORMATS: dict[BoxFormat, str] = {
    "xyxy": "[x_min, y_min, x_max, y_max]",
    "yxyx": "[y_min, x_min, y_max, x_max]",
    "xywh": "[x_min, y_min, width, height]",
    "cxcywh": "[x_centre, y_centre, width, height]",
}


def corners(numbers: Any, box_format: BoxFormat) -> Floats:
    """A row of x_min, y_min, x_max and y_max for each row of four numbers."""
    rows = np.array(numbers, np.float64).reshape(-1, 4)
    first, second = rows[:, :2], rows[:, 2:]
    if box_format == "yxyx":
        return rows[:, [1, 0, 3, 2]]
    if box_format == "xywh":
        return np.hstack([first, first + second])
    return np.hstack([first - second / 2, first + second / 2]) if box_format == "cxcywh" else rows
