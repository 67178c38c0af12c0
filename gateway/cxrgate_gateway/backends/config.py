"""The keys that a model has whatever its backend, and the class that a backend extends with its own."""

import base64
import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.config_types import HEADER_VALUE, ConfigPath, Secret, Section
from cxrgate_gateway.marks.options import ChatBoxes

ENDPOINT_FORM = "must look like http://HOST:PORT/v1, https://HOST/v1 or triton://HOST:PORT"
NEEDS_ENDPOINT = "needs an endpoint, such as http://HOST:PORT/v1 or triton://HOST:PORT"

HeaderValue = Annotated[
    Annotated[str, Tag("[text]")] | Annotated[Secret, Tag("[secret]")],
    Discriminator(lambda value: "[secret]" if isinstance(value, dict | Secret) else "[text]"),
]


class Prices(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelConfig(Section):
    """One entry of `models`. A backend is a subclass of this, named in the entry point group `cxrgate.backends`.

    The subclass adds its own keys as pydantic fields. Its module is imported whenever a config is read, so it leaves
    heavy imports to `backend_class`.
    """

    # The URL schemes that the backend's endpoints have.
    schemes: ClassVar[tuple[str, ...]] = ()
    # For a backend that shares its schemes with another: the key without which it is not chosen.
    selected_by: ClassVar[str | None] = None
    # How the error "has KEY, which is only for …" ends, where not with "backend: NAME".
    only_for: ClassVar[Mapping[str, str]] = {}

    backend: str | None = None
    endpoint: str = Field(default="", repr=False)
    model: str = Field(min_length=1)

    api_key: Secret | None = None
    headers: dict[str, HeaderValue] = Field(default={}, repr=False)
    ca_file: ConfigPath | None = None

    timeout_seconds: float = Field(default=300, gt=0)
    max_attempts: int = Field(default=10, ge=1, le=100)
    max_concurrency: int = Field(default=1024, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    usd_per_million_tokens: Prices | None = None

    # For a model that chats.
    image_max_side: int | None = Field(default=None, ge=16)
    score_method: Literal["auto", "token_probability", "stated_probability"] = "auto"
    dropped_history: Literal["fail", "warn"] = "fail"
    boxes: ChatBoxes | None = None

    @classmethod
    @abstractmethod
    def backend_class(cls) -> type[Backend[Any]]:
        """Imports the class that calls the model. This runs in a thread, when a model is first used."""

    @field_validator("endpoint")
    @classmethod
    def _check_url(cls, endpoint: str) -> str:
        try:
            url = urlsplit(endpoint)
            valid = url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\s\x00-\x1f]", endpoint):
            raise ValueError(ENDPOINT_FORM)
        if url.scheme not in cls.schemes:
            raise ValueError(f"must start with {' or '.join(f'{each}://' for each in cls.schemes)} for this backend")
        return url._replace(path=url.path.rstrip("/"), fragment="").geturl()

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str | Secret]) -> dict[str, str | Secret]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9._-]+", name):
                raise ValueError("must have names made of letters, digits and hyphens")
            if name.lower() in ("content-length", "content-type", "transfer-encoding"):
                raise ValueError(f"cannot set {name}")
            if isinstance(value, str) and not HEADER_VALUE.fullmatch(value):
                raise ValueError(f"must give {name} one line of ASCII")
        return {name.lower(): value for name, value in headers.items()}

    @model_validator(mode="after")
    def _check_endpoint_is_given(self) -> Self:
        if not self.endpoint and self.needs_endpoint:
            raise ValueError(NEEDS_ENDPOINT)
        return self

    @property
    def needs_endpoint(self) -> bool:
        return bool(self.schemes)

    @property
    def public_endpoint(self) -> str:
        """The endpoint without its credentials and query, so that it can be shown and stored."""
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
