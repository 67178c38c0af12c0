"""Scores findings from the brightness of fixed regions of a frontal radiograph. Nothing here was trained."""

from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from numpy.typing import NDArray

Array = NDArray[Any]


def region(images: Array, rows: tuple[float, float], columns: tuple[float, float]) -> Array:
    """Bounds are shares of the side."""
    side = images.shape[-1]
    return images[:, int(rows[0] * side) : int(rows[1] * side), int(columns[0] * side) : int(columns[1] * side)]


def both_sides(images: Array, rows: tuple[float, float], columns: tuple[float, float]) -> Array:
    """The mean brightness of a region and of its mirror image, as (2, batch)."""
    return np.stack([region(side, rows, columns).mean(axis=(1, 2)) for side in (images, images[:, :, ::-1])])


def measure(images: Array) -> Array:
    """Returns one score for each line of labels.txt."""
    # On this scale air is near 0 and the mediastinum near 1, whatever the exposure.
    dark, bright = np.percentile(region(images, (0.1, 0.9), (0.1, 0.9)), [2, 98], axis=(1, 2), keepdims=True)
    images = (images - dark) / np.maximum(bright - dark, 1e-3)

    apex = both_sides(images, (0.15, 0.3), (0.22, 0.38))
    middle = both_sides(images, (0.3, 0.52), (0.18, 0.38))
    hilum = both_sides(images, (0.35, 0.55), (0.3, 0.42))
    base = both_sides(images, (0.52, 0.68), (0.18, 0.36))
    angle = both_sides(images, (0.6, 0.75), (0.12, 0.25))
    across_heart = region(images, (0.52, 0.66), (0.2, 0.8)).mean(axis=1)
    halfway = (across_heart.min(axis=1, keepdims=True) + across_heart.max(axis=1, keepdims=True)) / 2

    # Each measure, and the value of it that scores 0.5.
    measures = [
        ((base - middle).max(axis=0), 0.3),  # Atelectasis: a base denser than the lung above it
        ((across_heart > halfway).mean(axis=1), 0.65),  # Cardiomegaly: the width of the heart's shadow
        (middle.max(axis=0), 0.5),  # Consolidation: the denser lung
        (hilum.min(axis=0), 0.55),  # Edema: haze around both hila
        (angle.max(axis=0), 0.75),  # Effusion: a filled costophrenic angle
        ((middle + base).mean(axis=0) / 2, 0.5),  # Infiltration: haze over both lungs
        (np.maximum(middle, apex).max(axis=0), 0.55),  # Pneumonia: the densest zone above the bases
        (np.abs(apex[0] - apex[1]), 0.2),  # Pneumothorax: one apex darker than the other
    ]
    logits = np.stack([10 * (value - centre) for value, centre in measures], axis=1)
    scores: Array = (1 + np.tanh(logits / 2)) / 2
    return scores.astype(np.float32)


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [pb_utils.get_input_tensor_by_name(request, "image").as_numpy()[:, 0] for request in requests]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("scores", measure(batch))]) for batch in batches]
