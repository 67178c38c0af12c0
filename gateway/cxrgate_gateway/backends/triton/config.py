"""The config of a model on Triton."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.config_types import ConfigPath
from cxrgate_gateway.tensors.options import Kind, TensorOptions
from cxrgate_gateway.tensors.preprocess import Preprocess


class TritonOptions(TensorOptions):
    kind: Literal[Kind, "vlm"] | None = None  # type: ignore[assignment]
    version: str | None = Field(default=None, pattern=r"^[0-9]+$")
    # A Jinja file, a JSON file that holds `chat_template`, or a model's folder.
    chat_template: ConfigPath | None = None


class TritonConfig(ModelConfig):
    schemes = ("triton", "tritons")
    only_for: ClassVar[Mapping[str, str]] = dict.fromkeys(("triton", "preprocess"), "a triton:// endpoint")

    triton: TritonOptions = Field(default_factory=TritonOptions)
    preprocess: Preprocess = Field(default_factory=Preprocess)

    @classmethod
    def backend_class(cls) -> type[Backend[Any]]:
        from cxrgate_gateway.backends.triton.backend import TritonBackend

        return TritonBackend

    @field_validator("endpoint")
    @classmethod
    def _host_and_port_only(cls, endpoint: str) -> str:
        url = urlsplit(endpoint)
        if not url.port or url.path or url.query or url.username:
            raise ValueError("must be triton://HOST:PORT and no more, with Triton's gRPC port (usually 8001)")
        return endpoint
