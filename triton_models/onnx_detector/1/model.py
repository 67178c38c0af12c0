from collections.abc import Mapping
from typing import Any

from onnx_model import OnnxModel


class TritonPythonModel(OnnxModel):
    # The open first axis of [N, 6] counts boxes, not images.
    least_batched_axes = 3

    def load(self, config: Mapping[str, Any]) -> dict[str, Any]:
        description = super().load(config)
        gives_maps = any(len(tensor.shape) == 4 for tensor in self.session.get_outputs())
        gives_boxes = any("box" in tensor.name.lower() for tensor in self.session.get_outputs())
        return description | ({"kind": "heat_map"} if gives_maps and not gives_boxes else {})
