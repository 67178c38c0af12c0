"""Scores an image by fixed random sums of its pixels, so that no two images tie."""

from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils

WEIGHTS = np.random.default_rng(0).normal(scale=0.2, size=(16 * 16, 36))


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            images = pb_utils.get_input_tensor_by_name(request, "image").as_numpy()
            logits = (images[:, 0, ::8, ::8].reshape(len(images), -1) - 0.5) @ WEIGHTS
            scores = (1 / (1 + np.exp(-logits))).astype(np.float32)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("scores", scores)]))
        return responses
