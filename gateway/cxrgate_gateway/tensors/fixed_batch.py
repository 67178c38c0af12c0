"""Serves a model whose shape fixes the batch, as a TensorRT engine's [8, 1, H, W] does, as one that takes any batch."""

from dataclasses import replace

import numpy as np

from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.tensors.server import Inputs, ModelMetadata, Result, Tensor, TensorServer


def with_free_batch(
    server: TensorServer, metadata: ModelMetadata, layout: str | None
) -> tuple[TensorServer, ModelMetadata]:
    """The server and metadata to use, which are the given ones unless the model has a fixed batch above 1."""
    required = [tensor for tensor in metadata.inputs if not tensor.optional]
    axes = 3 if layout == "hw" else 4
    sizes = {tensor.dims[0] for tensor in required if not tensor.is_text and len(tensor.dims) == axes}
    if metadata.max_batch_size or len(sizes) != 1 or (size := sizes.pop()) <= 1:
        return server, metadata

    def without_batch(tensors: list[Tensor]) -> list[Tensor]:
        return [replace(each, dims=each.dims[1:]) if each.dims[:1] in ((size,), (-1,)) else each for each in tensors]

    inputs, outputs = without_batch(metadata.inputs), without_batch(metadata.outputs)
    freed = replace(metadata, inputs=inputs, outputs=outputs, max_batch_size=size)
    return _PaddingServer(server, freed), freed


class _PaddingServer(TensorServer):
    """Fills a short batch with copies of its last row, and drops their results."""

    def __init__(self, server: TensorServer, metadata: ModelMetadata) -> None:
        self._server, self._metadata, self._size = server, metadata, metadata.max_batch_size
        self.server_name = server.server_name

    async def metadata(self) -> ModelMetadata:
        return self._metadata

    async def infer(self, inputs: Inputs, *outputs: str) -> Result:
        result = await self._server.infer(self._padded(inputs), *outputs)
        for output in outputs:
            if result[output].shape[:1] != (self._size,):
                raise misconfigured(
                    f"The model takes {self._size} images at once, but its output {output!r} has the shape "
                    f"{list(result[output].shape)}; export it with a row for each image."
                )
        rows = len(next(iter(inputs.values())))
        return Result({output: result[output][:rows] for output in outputs}, result.version)

    async def labels(self, inputs: Inputs, output: Tensor, count: int) -> list[str]:
        # The server knows of no batch, so it numbers the scores of all rows as one list.
        return (await self._server.labels(self._padded(inputs), output, count * self._size))[:count]

    def _padded(self, inputs: Inputs) -> Inputs:
        rows = np.arange(self._size)
        return {name: values.take(rows, axis=0, mode="clip") for name, values in inputs.items()}
