"""Outlines the lungs, with no weights."""

from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from lungs import outline


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [pb_utils.get_input_tensor_by_name(request, "image").as_numpy()[:, 0] for request in requests]
        masks = [np.stack([outline(image) for image in batch]) for batch in batches]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("mask", mask)]) for mask in masks]
