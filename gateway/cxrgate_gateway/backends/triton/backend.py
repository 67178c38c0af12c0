"""Triton as a server of tensors, and of the vision-language models that only it has."""

from cxrgate_gateway.backends.triton.chat_template import read_template_fields
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.backends.triton.metadata import read_metadata
from cxrgate_gateway.backends.triton.vlm import Vlm
from cxrgate_gateway.tensors.backend import TensorBackend
from cxrgate_gateway.tensors.image_model import TensorModel
from cxrgate_gateway.tensors.server import Inputs, ModelMetadata, Result, Tensor
from cxrgate_gateway.tensors.settings import Settings


class TritonBackend(TensorBackend[TritonConfig]):
    server_name = "Triton"

    def __init__(self, config: TritonConfig) -> None:
        super().__init__(config, "triton", config.triton, config.preprocess)
        self._connection = Connection(config)
        template = config.triton.chat_template
        self._template = read_template_fields(template) if template else {}

    async def metadata(self) -> ModelMetadata:
        return await read_metadata(self._connection, self.config.triton.version)

    async def infer(self, inputs: Inputs, output: str) -> Result:
        return await self._connection.infer(inputs, output)

    async def labels(self, inputs: Inputs, output: Tensor, count: int) -> list[str]:
        """The config only names the label file. Asking for classes gives `value:index:label`, sorted by value."""
        labels = [""] * count
        # Triton cannot sort half-precision values.
        if output.datatype not in ("FP16", "BF16"):
            for entry in (await self._connection.infer(inputs, output.name, classes=count))[output.name].ravel():
                _, index, *label = entry.decode(errors="replace").split(":", 2)
                labels[int(index)] = "".join(label).lstrip("\ufeff").strip()
        return labels

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _make_model(self, metadata: ModelMetadata, settings: Settings) -> TensorModel:
        generates_text = any(tensor.name == "text_output" for tensor in metadata.outputs)
        kind = settings.choose("kind", "vlm", certain=True) if generates_text else settings.given("kind")
        if kind == "vlm":
            return Vlm(self._connection, metadata, settings, self._template)
        return await super()._make_model(metadata, settings)
