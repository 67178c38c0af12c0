"""The part that classifiers and segmenters share: one picture in, one tensor out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxrgate_common.imaging import off_loop, render
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.activation import TWICE_WARNING, guess_activation, in_unit_range
from cxrgate_gateway.backends.triton.batching import Batcher, Inputs
from cxrgate_gateway.backends.triton.connection import Array, Connection, Result, misconfigured
from cxrgate_gateway.backends.triton.image_input import ImageInput, probe_pictures
from cxrgate_gateway.backends.triton.options import Activation
from cxrgate_gateway.backends.triton.served import ServedModel, Settings, Tensor
from cxrgate_gateway.errors import BackendError

OUTPUT_NAMES = [re.compile(name, re.IGNORECASE) for name in ("prob|score|mask|seg", "logit|pred")]


class Answer(NamedTuple):
    output: Array
    picture_shape: tuple[int, ...]
    call: pb.Call


def is_map(output: Tensor, served: ServedModel) -> bool:
    """Whether the output has a height and a width, and is no list of scores."""
    own_batch_axis = not served.max_batch_size and any(len(tensor.dims) == 4 for tensor in served.inputs)
    return sum(size != 1 for size in output.dims[own_batch_axis:]) >= 2


class ImageModel:
    labels: Sequence[str] = ()

    def __init__(self, connection: Connection, served: ServedModel, settings: Settings, *, maps: bool) -> None:
        self._connection, self._served, self._settings = connection, served, settings
        self._input = ImageInput.of(served, settings)
        numeric = [tensor for tensor in served.outputs if not tensor.is_text]
        shaped = [tensor for tensor in numeric if is_map(tensor, served) == maps]
        named = [[tensor for tensor in shaped if name.search(tensor.name)] for name in OUTPUT_NAMES]
        self._output = settings.tensor("triton.output", numeric, [t for t in shaped if t.labelled], shaped, *named)
        self._warnings: list[str] = []

        limit = max(1, served.max_batch_size)
        batch_size = settings.choose("triton.batch_size", limit, certain=True)
        if batch_size > limit:
            raise misconfigured(f"The model takes batches of at most {limit}; lower triton.batch_size.")
        # One request more than the server can run keeps it busy while a response travels.
        self._batcher = Batcher(self._send, batch_size, lanes=max(1, served.instances) + 1)

    def _require_only(self, *sent: Tensor) -> None:
        if others := [tensor.name for tensor in self._served.inputs if tensor not in sent and not tensor.optional]:
            raise misconfigured(
                f"The model also needs the input {others[0]!r}, which the gateway cannot fill; "
                "make it optional, or put the model behind an ensemble that takes the image alone."
            )

    async def _send(self, inputs: Inputs, classes: int = 0) -> Result:
        return await self._connection.infer(inputs, self._output.name, classes=classes)

    async def _send_one(self, inputs: Inputs, classes: int = 0) -> Array:
        if self._served.max_batch_size:
            inputs = {name: values[None] for name, values in inputs.items()}
        return (await self._send(inputs, classes))[self._output.name]

    async def _run(self, image: bytes, other_inputs: Inputs) -> Answer:
        tensor, shape, warnings = await off_loop(self._prepare, image)
        inputs = {self._input.tensor.name: tensor, **other_inputs}
        result = await (self._batcher.infer(inputs) if self._served.max_batch_size else self._send(inputs))
        call = pb.Call(model_version=result.version, warnings=[*warnings, *self._warnings])
        return Answer(result[self._output.name], shape, call)

    def _prepare(self, image: bytes) -> tuple[Array, tuple[int, ...], Sequence[str]]:
        rendered = render(image)
        return self._input.make(rendered.pixels), rendered.pixels.shape, rendered.warnings

    async def _probe(self, other_inputs: Inputs) -> list[tuple[Inputs, Array]]:
        """Shows the model the test pictures. It may refuse some, as they are no radiographs."""
        answers: list[tuple[Inputs, Array]] = []
        for picture in probe_pictures():
            inputs = {self._input.tensor.name: self._input.make(picture), **other_inputs}
            try:
                answers.append((inputs, await self._send_one(inputs)))
            except BackendError as error:
                if error.overloaded or error.kind != pb.FAILURE_KIND_RETRIES_EXHAUSTED:
                    raise
                refusal = str(error).rstrip(".")
        if not answers:
            raise misconfigured(f"{refusal}; it did so for every test picture, so check `preprocess` and Triton's log.")
        return answers

    def _choose_activation(self, outputs: Sequence[Array]) -> Activation:
        """`outputs` are for the test pictures, with the classes on the first axis."""
        finite = [output.astype(np.float64) for output in outputs if np.isfinite(output).all()]
        activation: Activation = self._settings.choose("triton.activation", guess_activation(finite))
        if activation != "none" and finite and in_unit_range(finite):
            self._warnings.append(TWICE_WARNING)
        if activation == "softmax" and any(len(output) == 1 for output in outputs):
            raise misconfigured("A softmax over one output is always 1; set triton.activation to sigmoid or none.")
        return activation
