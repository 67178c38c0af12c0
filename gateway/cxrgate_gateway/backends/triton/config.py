"""The config of a model on Triton, or on any other server of the Open Inference Protocol."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.config_types import ConfigPath, Section
from cxrgate_gateway.tensors.options import Kind, TensorOptions
from cxrgate_gateway.tensors.preprocess import Preprocess

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]


class TensorMetadata(Section):
    """As the protocol's model metadata gives it."""

    name: str = Field(min_length=1)
    datatype: Datatype
    shape: tuple[Annotated[int, Field(ge=-1)], ...]


class TritonOptions(TensorOptions):
    kind: Literal[Kind, "vlm"] | None = None  # type: ignore[assignment]
    version: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]*$")
    # For a server whose metadata lists no tensors.
    inputs: tuple[TensorMetadata, ...] | None = None
    outputs: tuple[TensorMetadata, ...] | None = None
    # A Jinja file, a JSON file that holds `chat_template`, or a model's folder.
    chat_template: ConfigPath | None = None


class TritonConfig(ModelConfig):
    schemes = ("triton", "tritons", "triton+http", "triton+https")
    only_for: ClassVar[Mapping[str, str]] = dict.fromkeys(("triton", "preprocess"), "a triton:// endpoint")

    triton: TritonOptions = Field(default_factory=TritonOptions)
    preprocess: Preprocess = Field(default_factory=Preprocess)

    @property
    def is_http(self) -> bool:
        return self.endpoint.startswith("triton+")

    @classmethod
    def backend_class(cls) -> type[Backend[Any]]:
        from cxrgate_gateway.backends.triton.backend import TritonBackend

        return TritonBackend

    @field_validator("endpoint")
    @classmethod
    def _check_address(cls, endpoint: str) -> str:
        url = urlsplit(endpoint)
        if url.scheme.startswith("triton+"):
            # What a server's manual prints often goes on to the protocol's own path.
            return url._replace(path=re.sub(r"/v2(/models/[^/]+(/infer)?)?$", "", url.path)).geturl()
        if not url.port or url.path or url.query or url.username:
            raise ValueError("must be triton://HOST:PORT and no more, with Triton's gRPC port (usually 8001)")
        return endpoint
