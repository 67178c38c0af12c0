"""Serves a user's ONNX file with the file's own tensor names, shapes and types."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import triton_python_backend_utils as pb_utils
from serving import LoadedModel, failure, read_input, response, setting, variable

TRITON_TYPES = {"float": "FP32", "float16": "FP16", "double": "FP64"}
MAX_BATCH_SIZE = 16


def find_file(config: Mapping[str, Any]) -> Path:
    path = Path(pb_utils.get_model_dir(), setting(config, "file"))
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no ONNX file at {path}; put yours there, or set {variable(config, 'file')}, and restart Triton"
        )
    return path


def open_session(path: Path) -> Any:
    import onnxruntime

    wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [provider for provider in wanted if provider in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(str(path), providers=providers)


def has_free_batch_axis(tensor: Any) -> bool:
    return len(tensor.shape) > 1 and not isinstance(tensor.shape[0], int)


def tensor_config(tensor: Any, batched: bool) -> dict[str, Any]:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    dims = [size if isinstance(size, int) else -1 for size in tensor.shape]
    return {
        "name": tensor.name,
        "data_type": f"TYPE_{TRITON_TYPES.get(element, element.upper())}",
        "dims": dims[1:] if batched else dims,
    }


class OnnxModel(LoadedModel):
    # How many axes some output must have, for an open first one to be a batch.
    least_batched_axes = 2

    @classmethod
    def auto_complete_config(cls, config: Any) -> Any:
        config.add_output({"name": "description", "data_type": "TYPE_STRING", "dims": [1]})
        try:
            session = open_session(find_file(config.as_dict()))
        except Exception:
            # Triton needs an input to load the model at all. `load` meets the same error and reports it.
            config.add_input({"name": "image", "data_type": "TYPE_FP32", "dims": [1, -1, -1]})
            return config
        batched = all(map(has_free_batch_axis, [*session.get_inputs(), *session.get_outputs()]))
        batched &= any(len(tensor.shape) >= cls.least_batched_axes for tensor in session.get_outputs())
        for tensor in session.get_inputs():
            config.add_input(tensor_config(tensor, batched))
        for tensor in session.get_outputs():
            config.add_output(tensor_config(tensor, batched))
        if batched and not config.as_dict()["max_batch_size"]:
            config.set_max_batch_size(MAX_BATCH_SIZE)
        return config

    def load(self, config: Mapping[str, Any]) -> dict[str, Any]:
        path = find_file(config)
        self.session = open_session(path)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        description: dict[str, Any] = {"checkpoint": f"{path.name} sha256:{digest}"}
        labels = path.parent / setting(config, "labels")
        if labels.is_file():
            description["labels"] = [line.strip() for line in labels.read_text("utf-8-sig").splitlines()]
        return description

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.answer_without_inference(request) or self.infer(request) for request in requests]

    def infer(self, request: Any) -> Any:
        inputs = {tensor.name: read_input(request, tensor.name) for tensor in self.session.get_inputs()}
        names = [tensor.name for tensor in self.session.get_outputs()]
        try:
            return response(dict(zip(names, self.session.run(names, inputs), strict=True)))
        except Exception as error:
            return failure(str(error))
