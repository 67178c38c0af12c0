"""The keys of a model that is called with chat completions."""

from collections.abc import Mapping
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.generation import reserved_field


class CompletionsConfig(ModelConfig):
    schemes = ("http", "https")
    only_for: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("provider", "image_detail", "max_tokens_field", "extra_body"), "an HTTP endpoint"
    )

    image_detail: Literal["low", "high", "auto", "original"] | None = None
    max_tokens_field: Literal["auto", "max_tokens", "max_completion_tokens"] = "auto"
    extra_body: dict[str, JsonValue] = Field(default={})

    @field_validator("endpoint")
    @classmethod
    def _base_url(cls, endpoint: str) -> str:
        # The full address of the call is what many servers print.
        url = urlsplit(endpoint)
        return url._replace(path=url.path.removesuffix("/chat/completions")).geturl()

    @field_validator("extra_body")
    @classmethod
    def _no_reserved_field(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if field := reserved_field(body):
            raise ValueError(f"cannot set {field}")
        return body
