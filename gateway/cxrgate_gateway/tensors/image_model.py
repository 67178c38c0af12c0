"""The part that classifiers, segmenters and detectors share: one picture in, tensors out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxrgate_common.imaging import off_loop, render
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import ModelCalls
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.tensors.activation import guess_activation, in_unit_range
from cxrgate_gateway.tensors.batching import Batcher
from cxrgate_gateway.tensors.image_input import ImageInput, synthetic_pictures
from cxrgate_gateway.tensors.options import Activation
from cxrgate_gateway.tensors.server import Array, Inputs, ModelMetadata, Result, Tensor, TensorServer
from cxrgate_gateway.tensors.settings import Settings

OUTPUT_NAMES = [re.compile(name, re.IGNORECASE) for name in ("prob|score|mask|seg", "logit|pred")]


class Inference(NamedTuple):
    """The model's main output for one image, the shape of that image before preprocessing, and all its outputs."""

    output: Array
    picture_shape: tuple[int, ...]
    call: pb.Call
    result: Result


def is_spatial(output: Tensor, metadata: ModelMetadata) -> bool:
    """Whether the output has a height and a width, and is no list of scores."""
    own_batch_axis = not metadata.max_batch_size and any(len(tensor.dims) == 4 for tensor in metadata.inputs)
    return sum(size != 1 for size in output.dims[own_batch_axis:]) >= 2


class TensorModel(ModelCalls):
    """One kind of model: it turns a call into tensors, and the tensors that come back into a response."""

    capability: pb.Capability.ValueType
    labels: Sequence[str] = ()
    # The version that answered the test pictures.
    probed_version = ""


class ImageModel(TensorModel):
    def __init__(self, server: TensorServer, metadata: ModelMetadata, settings: Settings, *, spatial: bool) -> None:
        self._server, self._metadata, self._settings = server, metadata, settings
        self._section = settings.section
        self._input = ImageInput.of(metadata, settings)
        self._outputs = self._choose_outputs([tensor for tensor in metadata.outputs if not tensor.is_text], spatial)
        self._output = self._outputs[0]
        self._warnings: list[str] = []

        limit = max(1, metadata.max_batch_size)
        batch_size = settings.choose("batch_size", limit, certain=True)
        if batch_size > limit:
            raise misconfigured(f"The model takes batches of at most {limit}; lower {self._section}.batch_size.")
        # One request more than the server can run keeps it busy while a response travels.
        self._batcher = Batcher(self._send, batch_size, max_in_flight=max(1, metadata.instances) + 1)

    def _choose_outputs(self, numeric: list[Tensor], spatial: bool) -> list[Tensor]:
        """Those to ask for, the main one first."""
        shaped = [tensor for tensor in numeric if is_spatial(tensor, self._metadata) == spatial]
        named = [[tensor for tensor in shaped if name.search(tensor.name)] for name in OUTPUT_NAMES]
        return [self._settings.tensor("output", numeric, [t for t in shaped if t.has_labels], shaped, *named)]

    def _require_only(self, *sent: Tensor) -> None:
        if others := [tensor.name for tensor in self._metadata.inputs if tensor not in sent and not tensor.optional]:
            raise misconfigured(
                f"The model also needs the input {others[0]!r}, which the gateway cannot fill; "
                "make it optional, or put the model behind an ensemble that takes the image alone."
            )

    async def _send(self, inputs: Inputs) -> Result:
        result = await self._server.infer(inputs, *(tensor.name for tensor in self._outputs))
        # Sums and comparisons in BF16 itself would round at every step.
        widened = {each.name: result[each.name].astype(np.float32) for each in self._outputs if each.datatype == "BF16"}
        return Result(result.outputs | widened, result.version)

    def _batch_of_one(self, inputs: Inputs) -> Inputs:
        return {name: values[None] for name, values in inputs.items()} if self._metadata.max_batch_size else inputs

    async def _run(self, image: bytes, other_inputs: Inputs) -> Inference:
        with self._batcher.preparing():
            tensor, shape, warnings = await off_loop(self._prepare, image)
        inputs = {self._input.tensor.name: tensor, **other_inputs}
        result = await (self._batcher.infer(inputs) if self._metadata.max_batch_size else self._send(inputs))
        call = pb.Call(model_version=result.version, warnings=[*warnings, *self._warnings])
        return Inference(result[self._output.name], shape, call, result)

    def _prepare(self, image: bytes) -> tuple[Array, tuple[int, ...], Sequence[str]]:
        rendered = render(image)
        return self._input.make(rendered.pixels), rendered.pixels.shape, rendered.warnings

    async def _probe(self, other_inputs: Inputs) -> list[tuple[Inputs, Array]]:
        return [(inputs, result[self._output.name]) for inputs, result in await self._probe_all(other_inputs)]

    async def _probe_all(self, other_inputs: Inputs) -> list[tuple[Inputs, Result]]:
        """Shows the model the test pictures. It may refuse some, as they are not radiographs."""
        answers: list[tuple[Inputs, Result]] = []
        for picture in synthetic_pictures():
            inputs = self._batch_of_one({self._input.tensor.name: self._input.make(picture), **other_inputs})
            try:
                result = await self._send(inputs)
                answers.append((inputs, result))
                self.probed_version = result.version
            except BackendError as error:
                if error.overloaded or error.kind != pb.FAILURE_KIND_RETRIES_EXHAUSTED:
                    raise
                refusal = str(error).rstrip(".")
        if not answers:
            raise misconfigured(
                f"{refusal}; it did so for every test picture, "
                f"so check `preprocess` and {self._server.server_name}'s log."
            )
        return answers

    def _choose_activation(self, outputs: Sequence[Array]) -> Activation:
        """`outputs` are for the test pictures, with the classes on the first axis."""
        finite = [output.astype(np.float64) for output in outputs if np.isfinite(output).all()]
        activation: Activation = self._settings.choose("activation", guess_activation(finite, self._output.datatype))
        if activation != "none" and finite and in_unit_range(finite):
            self._warnings.append(
                f"{self._section}.activation is set, yet the model's outputs for test pictures all lie in [0, 1]; "
                "if they are probabilities already, set it to none."
            )
        if activation == "softmax" and any(len(output) == 1 for output in outputs):
            raise misconfigured(
                f"A softmax over one output is always 1; set {self._section}.activation to sigmoid or none."
            )
        return activation
