"""The config of a model at a hosted provider."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.completions.config import CompletionsConfig

_PROVIDER_OF_KEY = {"api_version": "azure", "region": "bedrock"}


class LiteLlmConfig(CompletionsConfig):
    selected_by = "provider"
    only_for: ClassVar[Mapping[str, str]] = {
        **CompletionsConfig.only_for,
        **{key: f"provider: {provider}" for key, provider in _PROVIDER_OF_KEY.items()},
    }

    provider: Literal["azure", "gemini", "bedrock", "anthropic"]
    api_version: str | None = None
    region: str | None = None

    @classmethod
    def backend_class(cls) -> type[Backend[Any]]:
        from cxrgate_gateway.backends.litellm.backend import LiteLlmBackend

        return LiteLlmBackend

    @property
    def needs_endpoint(self) -> bool:
        return self.provider == "azure"

    @model_validator(mode="after")
    def _keys_fit_the_provider(self) -> Self:
        if self.provider == "bedrock" and not self.region:
            raise ValueError("needs a region, such as us-east-1")
        for key, provider in _PROVIDER_OF_KEY.items():
            if key in self.model_fields_set and self.provider != provider:
                raise ValueError(f"has {key}, which is only for {self.only_for[key]}")
        return self
