"""Options that several commands share. `with_options` gives a command a whole group as one argument."""

import functools
import inspect
import json
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from cxrgate.errors import InputError
from cxrgate.options import DEFAULT_DB, Generation, Model, RunOptions


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


_model = functools.partial(_option, "Model")
_link = functools.partial(_option, "Reaching a gateway", show_default=False)
_run = functools.partial(_option, "Run")
_chat = functools.partial(_option, "Generation")

Db = Annotated[Path, typer.Option("--db", help="The DuckDB file of results.", metavar="FILE")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
RunName = Annotated[str, typer.Argument(help="A run's name, as `cxrgate runs` lists it.", metavar="RUN")]
Concurrency = Annotated[int, _run("The most cases in flight.", min=1, metavar="N")]


def with_options(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces each named parameter by its group's parameters, and passes what the group makes of them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}
        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in groups]
        parameters = own + [parameter for group in members.values() for parameter in group.values()]

        @functools.wraps(command)
        def expanded(**values: Any) -> None:
            made = {name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()}
            command(**values, **made)

        signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters])
        expanded.__signature__ = signature  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return expanded

    return decorate


def model_options(
    model: Annotated[
        str, _model("The model's name at the endpoint, or in the gateway's config.", metavar="NAME", show_default=False)
    ] = "",
    endpoint: Annotated[str | None, _model("http(s)://HOST/v1, or triton://HOST:PORT.", metavar="URL")] = None,
    config: Annotated[Path | None, _model("A gateway config, to run embedded.", metavar="FILE")] = None,
    gateway: Annotated[str | None, _model("A running `cxrgate serve`.", metavar="HOST:PORT")] = None,
    api_key_env: Annotated[
        str | None, _model("The variable with the endpoint's key, if not CXRGATE_API_KEY.", metavar="VARIABLE")
    ] = None,
    gateway_tls: Annotated[bool, _link("Use TLS, with the system's authorities.", "--gateway-tls")] = False,
    gateway_ca: Annotated[Path | None, _link("Use TLS, with this authority.", metavar="FILE")] = None,
    gateway_cert: Annotated[Path | None, _link("Our certificate, for mutual TLS.", metavar="FILE")] = None,
    gateway_key: Annotated[Path | None, _link("Its private key.", metavar="FILE")] = None,
    gateway_token_file: Annotated[
        Path | None, _link("A bearer token, if not in CXRGATE_GATEWAY_TOKEN.", metavar="FILE")
    ] = None,
    gateway_wait: Annotated[float, _link("How long to wait for it to start.", min=0, metavar="SECONDS")] = 3.0,
) -> Model:
    return Model(
        name=model,
        endpoint=endpoint,
        api_key_env=api_key_env,
        config=config,
        gateway=gateway,
        gateway_tls=gateway_tls,
        gateway_ca=gateway_ca,
        gateway_cert=gateway_cert,
        gateway_key=gateway_key,
        gateway_token_file=gateway_token_file,
        gateway_wait=gateway_wait,
    )


def generation_options(
    temperature: Annotated[str, _chat("A number, or `server` to send none.", metavar="T")] = "0",
    max_tokens: Annotated[int, _chat("The cap on each reply, thinking included.", min=1, metavar="N")] = 8192,
    thinking: Annotated[bool | None, _chat("Switch the model's thinking on or off.", show_default=False)] = None,
    extra_body: Annotated[str | None, _chat("More request fields, as a JSON object.", metavar="JSON")] = None,
) -> Generation:
    try:
        number = None if temperature == "server" else float(temperature)
    except ValueError:
        raise InputError(f"--temperature takes a number or `server`, not {temperature}.") from None
    try:
        extra = json.loads(extra_body or "{}")
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        raise InputError("""--extra-body takes a JSON object, such as '{"top_p": 0.9}'.""")
    return Generation(temperature=number, max_tokens=max_tokens, thinking=thinking, extra_body=extra)


_Name = Annotated[str | None, _run("By default made from the task, model, data and settings.", metavar="RUN")]
_Fresh = Annotated[bool, _run("Start another run instead of resuming.", "--fresh")]
_Tags = Annotated[list[str] | None, _run("Such as domain=medical. Repeatable.", metavar="KEY=VALUE")]
_Exclude = Annotated[Path | None, _run("A table of cases to leave out: case_id, reason.", metavar="FILE")]
_Policy = Annotated[Path | None, _run("Register a policy with the run before it starts.", metavar="FILE")]
_GroupBy = Annotated[list[str] | None, _run("Make subgroups of a column with many values too.", metavar="COLUMN")]


def import_options(
    db: Db = DEFAULT_DB,
    name: _Name = None,
    fresh: _Fresh = False,
    tag: _Tags = None,
    exclude: _Exclude = None,
    policy: _Policy = None,
    group_by: _GroupBy = None,
) -> RunOptions:
    return RunOptions(
        db=db, name=name, fresh=fresh, tags=_tags(tag), exclude=exclude, policy=policy, group_by=group_by or ()
    )


def run_options(
    db: Db = DEFAULT_DB,
    name: _Name = None,
    concurrency: Concurrency = RunOptions.concurrency,
    limit: Annotated[int | None, _run("Take a repeatable sample of this many cases.", min=1, metavar="N")] = None,
    shard: Annotated[str | None, _run("Take part I of N, from 0.", metavar="I/N")] = None,
    dry_run: Annotated[bool, _run("Check the data and count the work; call nothing.", "--dry-run")] = False,
    fresh: _Fresh = False,
    tag: _Tags = None,
    exclude: _Exclude = None,
    policy: _Policy = None,
    group_by: _GroupBy = None,
) -> RunOptions:
    return RunOptions(
        db=db,
        name=name,
        fresh=fresh,
        tags=_tags(tag),
        exclude=exclude,
        policy=policy,
        group_by=group_by or (),
        concurrency=concurrency,
        limit=limit,
        shard=parse_shard(shard) if shard is not None else None,
        dry_run=dry_run,
    )


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(f"--shard takes I/N with I from 0 to N - 1, such as 0/4, not {text}.")
    return int(found[1]), int(found[2])


def _tags(pairs: list[str] | None) -> dict[str, str]:
    tags = {}
    for pair in pairs or ():
        key, _, value = pair.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"--tag takes KEY=VALUE, such as domain=medical, not {pair}.")
        tags[key.strip()] = value.strip()
    return tags
