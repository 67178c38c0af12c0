"""The gateway's configuration file. Secrets are named here and read only when they are needed."""

import base64
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cxrgate_gateway.addresses import split_address
from cxrgate_gateway.backends.triton.options import TritonOptions
from cxrgate_gateway.config_file import explain, read_yaml
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.generation import reserved_field
from cxrgate_gateway.tensors.preprocess import Preprocess

_TRITON_SCHEMES = ("triton", "tritons")
_HEADER_VALUE = re.compile(r"[ -~]+")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _address(text: str) -> str:
    split_address(text)
    return text


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Address = Annotated[str, AfterValidator(_address)]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("cannot be true or false")
        return value


class Secret(_Section):
    """Where a secret is kept."""

    env: str | None = None
    file: ConfigPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_place(cls, value: Any) -> Any:
        if not isinstance(value, dict) or [place is not None for place in value.values()] != [True]:
            raise ValueError("must be {env: VARIABLE} or {file: PATH}, never the secret itself")
        return value

    @field_validator("env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("must be the name of an environment variable, never the secret itself")
        return name

    def read(self) -> str:
        if self.file is None:
            # Some keys pass for variable names, and one may have been pasted here.
            name = self.env or ""
            place = f"The environment variable {name if name.isupper() or len(name) < 20 else name[:4] + '…'}"
            value = os.environ.get(name, "").strip()
        else:
            place = f"The file {self.file}"
            try:
                value = self.file.read_text(encoding="utf-8-sig", errors="replace").strip()
            except OSError as error:
                raise ConfigError(f"{place} cannot be read ({error.strerror}); it should hold a secret.") from None
        if not value:
            raise ConfigError(f"{place} is empty or not set; put the secret in it.")
        if not _HEADER_VALUE.fullmatch(value):
            raise ConfigError(f"{place} must hold the secret alone, as one line of ASCII.")
        return value


HeaderValue = Annotated[
    Annotated[str, Tag("[text]")] | Annotated[Secret, Tag("[secret]")],
    Discriminator(lambda value: "[secret]" if isinstance(value, dict | Secret) else "[text]"),
]


class Prices(_Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelConfig(_Section):
    endpoint: str = Field(default="", repr=False)
    model: str = Field(min_length=1)
    provider: Literal["azure", "gemini", "bedrock", "anthropic"] | None = None
    api_version: str | None = None
    region: str | None = None

    api_key: Secret | None = None
    headers: dict[str, HeaderValue] = Field(default={}, repr=False)
    ca_file: ConfigPath | None = None

    timeout_seconds: float = Field(default=300, gt=0)
    max_attempts: int = Field(default=10, ge=1, le=100)
    max_concurrency: int = Field(default=1024, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    usd_per_million_tokens: Prices | None = None

    image_detail: Literal["low", "high", "auto", "original"] | None = None
    image_max_side: int | None = Field(default=None, ge=16)
    max_tokens_field: Literal["auto", "max_tokens", "max_completion_tokens"] = "auto"
    score_method: Literal["auto", "token_probability", "stated_probability"] = "auto"
    extra_body: dict[str, JsonValue] = {}

    triton: TritonOptions = Field(default_factory=TritonOptions)
    preprocess: Preprocess = Field(default_factory=Preprocess)

    @field_validator("endpoint")
    @classmethod
    def _url(cls, endpoint: str) -> str:
        try:
            url = urlsplit(endpoint)
            sound = url.scheme in ("http", "https", *_TRITON_SCHEMES) and url.hostname and url.port != 0
        except ValueError:
            sound = False
        if not sound or re.search(r"[\s\x00-\x1f]", endpoint):
            raise ValueError("must look like http://HOST:PORT/v1, https://HOST/v1 or triton://HOST:PORT")
        if url.scheme in _TRITON_SCHEMES and (not url.port or url.path.strip("/") or url.query or url.username):
            raise ValueError("must be triton://HOST:PORT and no more, with Triton's gRPC port (usually 8001)")
        # The full address of the call is what many servers print.
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        return url._replace(path=path, fragment="").geturl()

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str | Secret]) -> dict[str, str | Secret]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9._-]+", name):
                raise ValueError("must have names made of letters, digits and hyphens")
            if name.lower() in ("content-length", "content-type", "transfer-encoding"):
                raise ValueError(f"cannot set {name}")
            if isinstance(value, str) and not _HEADER_VALUE.fullmatch(value):
                raise ValueError(f"must give {name} one line of ASCII")
        return {name.lower(): value for name, value in headers.items()}

    @field_validator("extra_body")
    @classmethod
    def _no_reserved_field(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if field := reserved_field(body):
            raise ValueError(f"cannot set {field}")
        return body

    @model_validator(mode="after")
    def _keys_fit_the_backend(self) -> Self:
        if not self.endpoint and self.provider in (None, "azure"):
            raise ValueError("needs an endpoint, such as http://HOST:PORT/v1 or triton://HOST:PORT")
        if self.provider == "bedrock" and not self.region:
            raise ValueError("needs a region, such as us-east-1")
        # A key that did nothing would be taken for a setting in force.
        for keys, applies, owner in (
            (("triton", "preprocess"), self.is_triton, "a triton:// endpoint"),
            (("provider", "image_detail", "max_tokens_field", "extra_body"), not self.is_triton, "an HTTP endpoint"),
            (("api_version",), self.provider == "azure", "provider: azure"),
            (("region",), self.provider == "bedrock", "provider: bedrock"),
        ):
            if not applies and (stray := self.model_fields_set.intersection(keys)):
                raise ValueError(f"has {min(stray)}, which is only for {owner}")
        return self

    @property
    def is_triton(self) -> bool:
        return urlsplit(self.endpoint).scheme in _TRITON_SCHEMES

    @property
    def public_endpoint(self) -> str:
        """Fit to show and store: no credentials and no query."""
        url = urlsplit(self.endpoint)
        return url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()

    def custom_headers(self) -> dict[str, str]:
        return {name: value if isinstance(value, str) else value.read() for name, value in self.headers.items()}

    def request_headers(self) -> dict[str, str]:
        """Custom headers and the key, with secrets read and names in lower case."""
        headers = self.custom_headers()
        url = urlsplit(self.endpoint)
        if self.api_key:
            headers.setdefault("authorization", f"Bearer {self.api_key.read()}")
        elif url.username:
            login = unquote(f"{url.username}:{url.password or ''}")
            headers.setdefault("authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        return headers

    def secrets(self) -> tuple[str, ...]:
        """Every value that must be kept out of messages."""
        url = urlsplit(self.endpoint)
        found = [re.sub(r"^(Bearer|Basic) ", "", value) for value in self.request_headers().values()]
        found += [self.api_key.read() if self.api_key else "", url.password or "", unquote(url.password or "")]
        found += [url.query, *(value for name, value in parse_qsl(url.query) if "version" not in name)]
        return tuple(filter(None, found))


class Tls(_Section):
    cert_file: ConfigPath
    key_file: ConfigPath
    client_ca_file: ConfigPath | None = None


class GatewayConfig(_Section):
    listen: Address = "127.0.0.1:50051"
    health_listen: Address | None = None
    metrics_listen: Address | None = None
    tls: Tls | None = None
    tokens: tuple[Secret, ...] = ()
    allow_unauthenticated: bool = False
    replicas: int = Field(default=1, ge=1)
    drain_seconds: float = Field(default=330, ge=0)
    max_connection_age_seconds: float = Field(default=300, ge=1, le=2_000_000)
    models: dict[str, ModelConfig]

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
        raise ConfigError(f"{path}: {explain(error, GatewayConfig)}") from None


def single_model_config(name: str, endpoint: str, *, api_key_env: str | None = None) -> GatewayConfig:
    """The configuration that `--endpoint URL --model NAME` stands for."""
    try:
        model = ModelConfig(model=name, endpoint=endpoint)
        candidates = ["CXRGATE_API_KEY"]
        if (urlsplit(endpoint).scheme, urlsplit(endpoint).hostname) == ("https", "api.openai.com"):
            candidates.append("OPENAI_API_KEY")
        if variable := api_key_env or next((each for each in candidates if os.environ.get(each)), None):
            model = ModelConfig.model_validate({"model": name, "endpoint": endpoint, "api_key": {"env": variable}})
    except ValidationError as error:
        raise ConfigError(f"The {explain(error, ModelConfig)}") from None
    return GatewayConfig(models={name: model})
