"""The options that every task has, and those of the commands that need no task."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cxrgate.errors import InputError
from cxrgate.options.declaration import Location, Option, TableSource
from cxrgate.options.limits import nested_too_deeply, refuse_oversized
from cxrgate_common import look_alikes

DEFAULT_DB = Path("cxrgate.duckdb")

_model = partial(Option, panel="Model")
_link = partial(Option, panel="Reaching a gateway")
_chat = partial(Option, panel="Generation")
_run = partial(Option, panel="Run")

GatewayTls = Annotated[bool, _link("Use TLS, with the system's authorities.")]
GatewayCa = Annotated[Path | str | None, _link("Use TLS, with this authority.", "FILE")]
GatewayCert = Annotated[Path | str | None, _link("Our certificate, for mutual TLS.", "FILE")]
GatewayKey = Annotated[Path | str | None, _link("Its private key.", "FILE")]
GatewayTokenFile = Annotated[Path | str | None, _link("A bearer token, if not in CXRGATE_GATEWAY_TOKEN.", "FILE")]
GatewayWait = Annotated[float, _link("How long to wait for it to start.", "SECONDS", minimum=0)]


def _temperature(text: str) -> float | None:
    try:
        return None if text == "server" else float(text)
    except ValueError:
        raise InputError(f"--temperature takes a number or `server`, not {text}.") from None


def _extra_body(text: str) -> Mapping[str, Any]:
    try:
        extra = json.loads(text or "{}")
    except RecursionError:
        raise nested_too_deeply("--extra-body") from None
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        found = look_alikes.ANYWHERE.search(text.replace("\t", " "))
        cause = f" As given, {look_alikes.describe(found[0])}." if found else ""
        raise InputError(f"""--extra-body takes a JSON object, such as '{{"top_p": 0.9}}'.{cause}""")
    return extra


def parse_shard(shard: str | tuple[int, int]) -> tuple[int, int]:
    text = shard if isinstance(shard, str) else "/".join(map(str, shard))
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard takes I/N with I from 0 to N - 1, such as 0/4, not {text}.")
    return int(found[1]), int(found[2])


def _tags(pairs: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    if isinstance(pairs, Mapping):
        return dict(pairs)
    tags = {}
    for pair in [pairs] if isinstance(pairs, str) else pairs:
        key, _, value = pair.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"--tag takes KEY=VALUE, such as domain=medical, not {pair}.")
        tags[key.strip()] = value.strip()
    return tags


def _policy(policy: Any) -> Path | Mapping[str, Any]:
    return policy if isinstance(policy, Mapping) else Path(policy)


@dataclass(frozen=True)
class Model:
    """A model's name, and one way to reach it: `endpoint`, `config` or `gateway`."""

    name: Annotated[
        str,
        _model(
            "The model's name at the endpoint, or in the gateway's config.",
            "NAME",
            flag="--model",
            typed_as=str,
            typed_default="",
        ),
    ]
    _: KW_ONLY
    endpoint: Annotated[str | None, _model("http(s)://HOST/v1, or triton://HOST:PORT.", "URL")] = None
    api_key_env: Annotated[
        str | None, _model("The variable with the endpoint's key, if not CXRGATE_API_KEY.", "VARIABLE")
    ] = None
    config: Annotated[Path | str | None, _model("A gateway config, to run embedded.", "FILE")] = None
    gateway: Annotated[str | None, _model("A running `cxrgate serve`.", "HOST:PORT")] = None
    gateway_tls: GatewayTls = False
    gateway_ca: GatewayCa = None
    gateway_cert: GatewayCert = None
    gateway_key: GatewayKey = None
    gateway_token_file: GatewayTokenFile = None
    gateway_wait: GatewayWait = 3.0


@dataclass(frozen=True, kw_only=True)
class Generation:
    """Settings for a chat model. One that is None is left to the server."""

    temperature: Annotated[
        float | None,
        _chat("A number, or `server` to send none.", "T", convert=_temperature, typed_as=str, typed_default="0"),
    ] = 0.0
    max_tokens: Annotated[int | None, _chat("The cap on each reply, thinking included.", "N", minimum=1)] = 8192
    thinking: Annotated[bool | None, _chat("Switch the model's thinking on or off.")] = None
    extra_body: Annotated[
        Mapping[str, Any], _chat("More request fields, as a JSON object.", "JSON", convert=_extra_body, typed_as=str)
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.extra_body:
            refuse_oversized(self.extra_body, "--extra-body")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    db: Path = DEFAULT_DB
    name: Annotated[str | None, _run("By default made from the task, model, data and settings.", "RUN")] = None
    fresh: Annotated[bool, _run("Start another run instead of resuming.")] = False
    tags: Annotated[
        Mapping[str, str],
        _run("Such as domain=medical. Repeatable.", "KEY=VALUE", flag="--tag", convert=_tags, typed_as=list[str]),
    ] = field(default_factory=dict)
    exclude: Annotated[TableSource | None, _run("A table of cases to leave out: case_id, reason.", "FILE")] = None
    policy: Annotated[
        Path | Mapping[str, Any] | None,
        _run("Register a policy with the run before it starts.", "FILE", convert=_policy),
    ] = None
    policy_sha256: str | None = None
    """Of `policy`, once that has been read and checked."""
    group_by: Annotated[Sequence[str], _run("Make subgroups of a column with many values too.", "COLUMN")] = ()


@dataclass(frozen=True, kw_only=True)
class RunOptions(ImportOptions):
    concurrency: Annotated[int, _run("The most cases in flight.", "N", minimum=1)] = 16
    limit: Annotated[int | None, _run("Take a repeatable sample of this many cases.", "N", minimum=1)] = None
    shard: Annotated[
        tuple[int, int] | None, _run("Take part I of N, from 0.", "I/N", convert=parse_shard, typed_as=str)
    ] = None
    dry_run: Annotated[bool, _run("Check the data and count the work; call nothing.")] = False


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    scores: Annotated[TableSource | None, Option("Your own scores for a few images, to reproduce.", "FILE")] = None
    images: Annotated[
        Location | None, Option("Those images; by default beside --scores. Alone, images to check with.", "DIR")
    ] = None
    tolerance: Annotated[float, Option("How far a score may be from yours.", minimum=0)] = 0.001
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    out: Annotated[Path, Option("A .csv or .parquet file, or a .zip to submit to CXR-LT.", "FILE")]
    view: Annotated[str | None, Option("Write the run's rows of this view instead.", "NAME")] = None
    id_column: Annotated[str | None, Option("What to call the ids: by default image, or ImageID in a zip.", "NAME")] = (
        None
    )
    code: Annotated[Path | None, Option("A folder to put in the zip as code/.", "DIR")] = None


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """The parent of each task's own options. cxrgate fills these in."""

    excluded: Sequence[str] = ()
    """The cases of --exclude, for a task that would otherwise refuse their broken files."""
    legacy: bool = False
    """Read the files as store format 1 did, since the run was begun in it."""
    input_files: Sequence[str] = field(default=(), compare=False)
    """The files that were read for the options and the cases, so that no later command writes over them."""
