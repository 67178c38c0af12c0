"""What a user chooses about a run, apart from the benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

DEFAULT_DB = Path("cxrgate.duckdb")


@dataclass(frozen=True)
class Model:
    """A model's name, and one way to reach it: `endpoint`, `config` or `gateway`."""

    name: str
    _: KW_ONLY
    endpoint: str | None = None
    api_key_env: str | None = None
    config: Path | str | None = None
    gateway: str | None = None
    gateway_tls: bool = False
    gateway_ca: Path | str | None = None
    gateway_cert: Path | str | None = None
    gateway_key: Path | str | None = None
    gateway_token_file: Path | str | None = None
    gateway_wait: float = 3.0


@dataclass(frozen=True, kw_only=True)
class Generation:
    """Settings for a chat model. One that is None is left to the server."""

    temperature: float | None = 0.0
    max_tokens: int | None = 8192
    thinking: bool | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    db: Path = DEFAULT_DB
    name: str | None = None
    fresh: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    exclude: Path | None = None
    policy: Path | None = None
    group_by: Sequence[str] = ()
    concurrency: int = 16
    limit: int | None = None
    shard: tuple[int, int] | None = None
    dry_run: bool = False
