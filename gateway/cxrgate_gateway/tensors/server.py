"""What a server of tensors must supply, in the terms of the Open Inference Protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cxrgate_gateway.errors import misconfigured

Array = NDArray[Any]
Inputs = Mapping[str, Array]


@dataclass(frozen=True, slots=True)
class Tensor:
    """One input or output of a model."""

    name: str
    # The protocol's name for the type, such as FP32 or BYTES, and NumPy's.
    datatype: str
    dtype: Any
    # Without the batch axis of a model whose max_batch_size is above 0. A variable size is -1.
    dims: tuple[int, ...]
    optional: bool = False
    has_labels: bool = False

    @property
    def is_text(self) -> bool:
        return self.datatype == "BYTES"

    @property
    def is_float(self) -> bool:
        # NumPy does not count bfloat16 among its floats.
        return self.datatype.startswith(("FP", "BF"))


@dataclass(frozen=True, slots=True)
class ModelMetadata:
    """What a server says about a model."""

    # Empty when the server names a version only in its responses, or never.
    version: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    # 0 for a model that takes no batches.
    max_batch_size: int = 0
    # How many requests the server can run at once.
    instances: int = 1
    # Settings that the model declares, by their keys in the config, and facts such as its checkpoint.
    declared: dict[str, Any] = field(default_factory=dict)
    # A text generator's chat template and special tokens.
    template_fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Result:
    """The outputs of one inference, and the version of the model that gave them."""

    outputs: dict[str, Array]
    version: str

    def __getitem__(self, name: str) -> Array:
        if name not in self.outputs:
            raise misconfigured(f"The model's response lacks the output {name!r}, which its config promises.")
        return self.outputs[name]


class TensorServer(ABC):
    """Each method makes one attempt, and raises `BackendError` when it fails."""

    # What messages call the server.
    server_name: str = "the server"

    @abstractmethod
    async def metadata(self) -> ModelMetadata: ...

    @abstractmethod
    async def infer(self, inputs: Inputs, *outputs: str) -> Result:
        """The inputs are as the model takes them, with any batch axis."""

    async def labels(self, inputs: Inputs, output: Tensor, count: int) -> list[str]:
        """The server's name for each of an output's `count` scores, or "". `inputs` are some that the model takes."""
        return [""] * count
