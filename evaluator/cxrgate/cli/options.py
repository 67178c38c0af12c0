"""Turns declared options into typer's parameters, and has the few that only the command line takes."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from cxrgate.options import Location, TableSource, build, declared
from cxrgate.options.declaration import Declared
from cxrgate.sources.paths import InputPath


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Db = Annotated[Path, typer.Option("--db", help="The DuckDB file of results.", metavar="FILE")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
RunName = Annotated[str, typer.Argument(help="A run's name, as `cxrgate runs` lists it.", metavar="RUN")]


def with_options(**groups: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces each named parameter by the options of its dataclass, and passes the dataclass that they make."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in groups]
        parameters = [*own, *(parameter for name, group in groups.items() for parameter in _parameters(name, group))]

        @functools.wraps(command)
        def expanded(**values: Any) -> None:
            made = {name: _built(name, group, values) for name, group in groups.items()}
            command(**values, **made)

        signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters])
        expanded.__signature__ = signature  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return expanded

    return decorate


def _built(prefix: str, group: type, values: dict[str, Any]) -> Any:
    """Takes the group's values out of `values`."""
    fields = {}
    for each in declared(group):
        name = f"{prefix}__{each.name}"
        fields[each.name] = values.pop(name) if each.option else _built(name, each.kind, values)
    return build(group, fields)


def _parameters(prefix: str, group: type) -> Iterator[inspect.Parameter]:
    for each in declared(group):
        name = f"{prefix}__{each.name}"
        yield from [_parameter(name, each)] if each.option else _parameters(name, each.kind)


def _parameter(name: str, each: Declared) -> inspect.Parameter:
    option = each.option
    assert option is not None
    kind = each.item_kind or each.kind
    kind, default = {TableSource: str, InputPath: str, Location: str}.get(kind, kind), each.default
    if option.typed_as:
        kind, default = option.typed_as, default if each.is_argument else option.typed_default
    elif each.item_kind:
        kind, default = list[kind], None  # type: ignore[valid-type]
    metavar = option.metavar or (each.name.upper() if each.is_argument else None)
    shown: dict[str, Any] = {"help": option.help, "metavar": metavar, "min": option.minimum}
    if each.is_argument:
        typed = typer.Argument(**shown)
    else:
        negated = f"/--no-{each.flag[2:]}" if kind is bool and default is not False else ""
        typed = typer.Option(each.flag + negated, **shown, rich_help_panel=option.panel, show_default=bool(default))
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if default is dataclasses.MISSING else default,
        annotation=Annotated[kind | None if default is None else kind, typed],
    )
