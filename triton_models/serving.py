"""What the models that load weights share. Each links to this file from its version folder."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from numpy.typing import NDArray

Array = NDArray[Any]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def setting(config: Mapping[str, Any], name: str) -> str:
    """A parameter of config.pbtxt. The variable CXRGATE_<MODEL>_<PARAMETER> overrides it."""
    return os.environ.get(variable(config, name)) or str(config["parameters"][name]["string_value"])


def variable(config: Mapping[str, Any], name: str) -> str:
    return f"CXRGATE_{config['name']}_{name}".upper().replace("-", "_")


def read_input(request: Any, name: str) -> Any:
    """None for an optional input that was not sent."""
    tensor = pb_utils.get_input_tensor_by_name(request, name)
    return None if tensor is None else tensor.as_numpy()


def text_array(*texts: str) -> Array:
    return np.array([text.encode() for text in texts], dtype=object)


def response(outputs: Mapping[str, Array]) -> Any:
    return pb_utils.InferenceResponse([pb_utils.Tensor(name, values) for name, values in outputs.items()])


def failure(message: str, code: str = "INTERNAL") -> Any:
    return pb_utils.InferenceResponse([], error=pb_utils.TritonError(message, getattr(pb_utils.TritonError, code)))


class LoadedModel(ABC):
    """A model that can fail to load without stopping the server, and that says what it loaded.

    Triton's config cannot show what a variable or a file chose, so that is the output `description`.
    """

    @abstractmethod
    def load(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the description."""

    def initialize(self, args: Mapping[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.batched = config["max_batch_size"] > 0
        self.problem = ""
        try:
            self.description = json.dumps(self.load(config))
        except Exception as error:
            self.problem = f"{config['name']} could not load: {error}"
            pb_utils.Logger.log_warn(self.problem)

    def answer_without_inference(self, request: Any) -> Any:
        """None for a request that needs the model to run."""
        if self.problem:
            return failure(self.problem, "UNSUPPORTED")
        if list(request.requested_output_names()) != ["description"]:
            return None
        if not self.batched:
            return response({"description": text_array(self.description)})
        rows = len(request.inputs()[0].as_numpy())
        return response({"description": text_array(*[self.description] * rows)[:, None]})
