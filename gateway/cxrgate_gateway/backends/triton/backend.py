"""Any server of the Open Inference Protocol, and what only Triton has: a config, label files and text streams."""

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.chat_template import read_template_fields
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.backends.triton.http_connection import HttpConnection
from cxrgate_gateway.backends.triton.metadata import read_plain_metadata, read_triton_metadata, streaming
from cxrgate_gateway.backends.triton.vlm import Vlm
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.tensors.backend import TensorBackend
from cxrgate_gateway.tensors.image_model import TensorModel
from cxrgate_gateway.tensors.server import Inputs, ModelMetadata, Result, Tensor
from cxrgate_gateway.tensors.settings import Settings


class TritonBackend(TensorBackend[TritonConfig]):
    def __init__(self, config: TritonConfig) -> None:
        super().__init__(config, "triton", config.triton, config.preprocess)
        self._connection = HttpConnection(config) if config.is_http else Connection(config)
        self._is_triton = True
        template = config.triton.chat_template
        self._template = read_template_fields(template) if template else {}

    async def metadata(self) -> ModelMetadata:
        metadata, config = await self._connection.metadata_and_config()
        self._is_triton = config is not None
        self.server_name = "Triton" if self._is_triton else "the server"
        if config is None:
            return read_plain_metadata(metadata, self.config.triton)
        if self.config.triton.inputs or self.config.triton.outputs:
            raise misconfigured("Triton lists the model's tensors itself; remove triton.inputs and triton.outputs.")
        return await read_triton_metadata(self._connection, metadata, config, self.config.triton.version)

    async def infer(self, inputs: Inputs, *outputs: str) -> Result:
        result = await self._connection.infer(inputs, *outputs)
        if not self._is_triton and (wanted := self.config.triton.version) not in (None, result.version):
            raise misconfigured(
                f"Version {wanted} was asked for, and {result.version or 'an unnamed one'} answered; "
                "remove triton.version, which this server ignores."
            )
        return result

    async def labels(self, inputs: Inputs, output: Tensor, count: int) -> list[str]:
        """The config only names the label file. Asking for classes gives `value:index:label`, sorted by value."""
        labels = [""] * count
        # Triton cannot sort half-precision values.
        if self._is_triton and output.datatype not in ("FP16", "BF16"):
            for entry in (await self._connection.infer(inputs, output.name, classes=count))[output.name].ravel():
                _, index, *label = entry.decode(errors="replace").split(":", 2)
                labels[int(index)] = "".join(label).lstrip("\ufeff").strip()
        return labels

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _make_model(self, metadata: ModelMetadata, settings: Settings) -> TensorModel:
        for name in ("inputs", "outputs"):
            if tensors := getattr(self.config.triton, name):
                settings.record(f"triton.{name}", [each.model_dump() for each in tensors], pb.SETTING_SOURCE_CONFIG)
        generates_text = any(tensor.name == "text_output" for tensor in metadata.outputs)
        kind = settings.choose("kind", "vlm", certain=True) if generates_text else settings.given("kind")
        if kind == "vlm":
            return Vlm(streaming(self._connection), metadata, settings, self._template)
        return await super()._make_model(metadata, settings)
