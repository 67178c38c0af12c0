"""From a model's raw output to probabilities. The activation is chosen once for the model, never for an image."""

from collections.abc import Sequence

import numpy as np

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.tensors.options import Activation
from cxrgate_gateway.tensors.server import Array

# Rounding, as in FP16, can carry a probability this far out of [0, 1].
ROUNDING_TOLERANCE = 1e-3
# BF16 keeps 8 bits of a number, so its shares of a softmax can miss 1 by this much together.
BF16_SUM_TOLERANCE = 2e-2


def in_unit_range(outputs: Sequence[Array]) -> bool:
    return all(output.min() >= -ROUNDING_TOLERANCE and output.max() <= 1 + ROUNDING_TOLERANCE for output in outputs)


def sum_to_one(outputs: Sequence[Array], datatype: str) -> bool:
    """Whether each output sums to 1 over its first axis, which holds the classes."""
    tolerance = BF16_SUM_TOLERANCE if datatype == "BF16" else ROUNDING_TOLERANCE
    return all(len(output) > 1 and np.allclose(output.sum(axis=0), 1, atol=tolerance) for output in outputs)


def guess_activation(outputs: Sequence[Array], datatype: str = "FP32") -> Activation:
    """Guesses `none` unless an output is negative, so that a sigmoid is never applied to probabilities."""
    if not any(output.min() < -ROUNDING_TOLERANCE for output in outputs):
        return "none"
    log_probabilities = all(output.max() <= ROUNDING_TOLERANCE for output in outputs) and sum_to_one(
        [np.exp(o) for o in outputs], datatype
    )
    return "softmax" if log_probabilities else "sigmoid"


def require_finite(output: Array) -> None:
    if not np.isfinite(output).all():
        raise BackendError(
            pb.FAILURE_KIND_REJECTED,
            "The model returned NaN or infinity for this image; check preprocess.input_range, mean and std.",
        )


def probabilities(output: Array, activation: Activation, section: str) -> Array:
    """The first axis holds the classes. `section` is the config key under which an error says to set `activation`."""
    require_finite(output)
    values: Array = output.astype(np.float64)
    if activation == "sigmoid":
        values = np.exp(-np.logaddexp(0, -values))
    elif activation == "softmax":
        values = np.exp(values - np.logaddexp.reduce(values, axis=0))
    elif not in_unit_range([values]):
        extreme = values.min() if values.min() < -ROUNDING_TOLERANCE else values.max()
        raise misconfigured(
            f"The model returned {extreme:.4g}, which is no probability, while {section}.activation is none; "
            f"if it returns logits, set {section}.activation to sigmoid or softmax."
        )
    return values.clip(0, 1)
