"""The config of a model at a hosted provider."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.completions.config import CompletionsConfig
from cxrgate_gateway.config_types import Secret

_USUAL_KEYS = {"azure": "AZURE_API_KEY", "gemini": "GEMINI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_AWS_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")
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

    def provider_key(self) -> str | None:
        usual = _USUAL_KEYS.get(self.provider)
        source = self.api_key or (Secret(env=usual) if usual else None)
        return source.read() if source else None

    def secrets(self) -> tuple[str, ...]:
        others = (self.provider_key(), *map(os.environ.get, _AWS_SECRETS))
        return (*super().secrets(), *filter(None, others))

    @model_validator(mode="after")
    def _keys_fit_the_provider(self) -> Self:
        if self.provider == "bedrock" and not self.region:
            raise ValueError("needs a region, such as us-east-1")
        for key, provider in _PROVIDER_OF_KEY.items():
            if key in self.model_fields_set and self.provider != provider:
                raise ValueError(f"has {key}, which is only for {self.only_for[key]}")
        return self
