"""The settings of a REST model: every key that can change an answer."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.rest.config import RestConfig

_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|pass|cookie|credential|sig|^code$", re.IGNORECASE)


def settings_of(config: RestConfig) -> list[pb.Setting]:
    sections = config.model_dump(include={"request", "poll", "response"}, exclude={"poll": {"every_seconds"}})
    if config.request.image == "raw":
        del sections["request"]["field"]
    # A header or a query can choose the model or its threshold. Either may also hold a secret, so a digest stands in.
    hidden = {
        **{f"headers.{name}": value for name, value in config.headers.items() if isinstance(value, str)},
        **{f"query.{name}": value for name, value in _query(config.endpoint).items()},
    }
    values = {
        **dict(_flattened(sections)),
        **{name: _digest(value) for name, value in hidden.items() if not _CREDENTIAL_NAME.search(name.split(".")[-1])},
        "image_max_side": config.image_max_side,
    }
    return [
        pb.Setting(name=name, value=_text(value), source=pb.SETTING_SOURCE_CONFIG)
        for name, value in values.items()
        if value not in (None, False, {})
    ]


def _query(endpoint: str) -> dict[str, str]:
    # A part with no `=` may be a bare token, which must not become a setting's name.
    pairs = [(name, value) for name, value in parse_qsl(urlsplit(endpoint).query) if value]
    return {name: "&".join(value for other, value in pairs if other == name) for name, _ in pairs}


def _flattened(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict) and f"{prefix}{key}" != "request.extra":
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _digest(value: str) -> str:
    return f"digest {hashlib.sha256(value.encode()).hexdigest()[:6]}"


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, sort_keys=True)
