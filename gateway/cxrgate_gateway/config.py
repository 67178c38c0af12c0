"""The gateway's configuration file."""

import os
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, create_model, field_validator

from cxrgate_gateway.addresses import split_address
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.backends.registry import installed_backends, read_model_config
from cxrgate_gateway.config_file import explain, read_yaml
from cxrgate_gateway.config_types import ConfigPath, Secret, Section
from cxrgate_gateway.errors import ConfigError


def _address(text: str) -> str:
    split_address(text)
    return text


Address = Annotated[str, AfterValidator(_address)]


class Tls(Section):
    cert_file: ConfigPath
    key_file: ConfigPath
    client_ca_file: ConfigPath | None = None


class GatewayConfig(Section):
    listen: Address = "127.0.0.1:50051"
    health_listen: Address | None = None
    metrics_listen: Address | None = None
    tls: Tls | None = None
    tokens: tuple[Secret, ...] = ()
    allow_unauthenticated: bool = False
    replicas: int = Field(default=1, ge=1)
    drain_seconds: float = Field(default=330, ge=0)
    max_connection_age_seconds: float = Field(default=300, ge=1, le=2_000_000)
    models: dict[
        str, Annotated[ModelConfig, BeforeValidator(lambda entry, info: read_model_config(entry, info.context))]
    ]

    @field_validator("models", mode="before")
    @classmethod
    def _served_name_defaults_to_the_entry(cls, models: Any) -> Any:
        if not models or not isinstance(models, dict):
            raise ValueError("must hold at least one model, as NAME: {endpoint: URL}")
        return {
            str(name): {"model": str(name), **entry} if isinstance(entry, dict) else entry
            for name, entry in models.items()
        }


def load_config(path: str | Path) -> GatewayConfig:
    path = Path(path)
    try:
        return GatewayConfig.model_validate(read_yaml(path), context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error, _all_keys())}") from None


def single_model_config(name: str, endpoint: str, *, api_key_env: str | None = None) -> GatewayConfig:
    """The configuration that `--endpoint URL --model NAME` stands for."""
    entry: dict[str, Any] = {"model": name, "endpoint": endpoint}
    try:
        model = read_model_config(entry)
        candidates = ["CXRGATE_API_KEY"]
        if (urlsplit(endpoint).scheme, urlsplit(endpoint).hostname) == ("https", "api.openai.com"):
            candidates.append("OPENAI_API_KEY")
        if variable := api_key_env or next((each for each in candidates if os.environ.get(each)), None):
            model = read_model_config(entry | {"api_key": {"env": variable}})
    except ValidationError as error:
        raise ConfigError(f"The {explain(error, _all_keys())}") from None
    return GatewayConfig(models={name: model})


def _all_keys() -> type[BaseModel]:
    """A schema that holds every backend's keys too, from which the spelling of an unknown key is suggested."""
    return create_model("AllKeys", models=(reduce(or_, installed_backends().usable.values(), GatewayConfig), ...))
