"""The config of a model on an OpenAI-compatible server."""

from typing import Any

from pydantic import field_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.completions.config import CompletionsConfig


class OpenAiConfig(CompletionsConfig):
    # `provider: null` cancels a provider that was merged in from another entry.
    provider: None = None

    @classmethod
    def backend_class(cls) -> type[Backend[Any]]:
        from cxrgate_gateway.backends.openai.backend import OpenAiBackend

        return OpenAiBackend

    @field_validator("provider", mode="before")
    @classmethod
    def _no_provider(cls, provider: object) -> None:
        if provider is not None:
            raise ValueError("is not for backend: openai; remove one of the two")
