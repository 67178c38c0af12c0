"""Options are the fields of a dataclass that are annotated with `Option`, or that are such a dataclass themselves."""

import contextlib
import dataclasses
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NewType, TypeVar, Union

from cxrgate.errors import InputError
from cxrgate.sources.locations import is_url, locate
from cxrgate.sources.paths import InputPath, RemotePath, as_path

if TYPE_CHECKING:
    from cxrgate.tables.memory import TableSource as TableSource
else:

    class TableSource:
        """The type of an option that is a table: a path, a URL or, in Python, a data frame. Arrow is slow to import."""


Location = NewType("Location", str)
"""The type of an option that is a folder of images. Its value is an absolute path or a URL, as text."""

OptionsT = TypeVar("OptionsT")
_PLAIN_KINDS = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}
IN_MEMORY = "<in memory>"
"""Stands in a recipe for a table that was no file."""


@dataclass(frozen=True)
class Option:
    """A field before the dataclass's keyword-only ones is an argument; the rest are flags and keywords."""

    help: str
    metavar: str | None = None
    _: dataclasses.KW_ONLY
    flag: str | None = None
    """By default the field's name, with hyphens."""
    panel: str | None = None
    """The heading that --help lists it under."""
    minimum: float | None = None
    convert: Callable[[Any], Any] | None = None
    """Makes the field's value from what the command line, a caller or a stored recipe gives."""
    typed_as: Any = None
    """What the command line hands to `convert`, where that is not the field's own type."""
    typed_default: Any = None


@dataclass(frozen=True)
class Declared:
    name: str
    kind: Any
    """Its type, without `| None`."""
    option: Option | None
    """None for a group of options."""
    default: Any
    """`dataclasses.MISSING` where it is required."""
    is_argument: bool

    @property
    def flag(self) -> str:
        return (self.option and self.option.flag) or "--" + self.name.replace("_", "-")

    @property
    def item_kind(self) -> Any:
        """The type of one value of a repeatable option; None for any other."""
        return typing.get_args(self.kind)[0] if typing.get_origin(self.kind) is Sequence else None


def declared(options: type) -> tuple[Declared, ...]:
    hints, found = typing.get_type_hints(options, include_extras=True), []
    for field in dataclasses.fields(options):
        kind, *extras = typing.get_args(hint) if typing.get_origin(hint := hints[field.name]) is Annotated else (hint,)
        if typing.get_origin(kind) in (Union, types.UnionType) and kind != InputPath:
            kind = typing.get_args(kind)[0]
        option = next((extra for extra in extras if isinstance(extra, Option)), None)
        if option or dataclasses.is_dataclass(kind):
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            found.append(
                Declared(field.name, kind, option, default, not field.kw_only and not (option and option.flag))
            )
    return tuple(sorted(found, key=lambda each: not each.is_argument))


def build(options: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
    """The dataclass, from values as a user gives them or a recipe stores them. None stands for the default."""
    from cxrgate.files import files_read

    fields = dict(values)
    with files_read() as paths:
        for each in declared(options):
            if (value := fields.pop(each.name, None)) is not None:
                fields[each.name] = _converted(each, value)
    if paths and hasattr(options, "input_files"):
        fields["input_files"] = tuple(paths)
    return options(**fields)


def to_recipe(value: Any) -> Any:
    """As JSON, with absolute paths."""
    if isinstance(value, RemotePath):
        return value.url
    if dataclasses.is_dataclass(value):
        return {field.name: to_recipe(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_recipe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_recipe(item) for item in value]
    if isinstance(value, Path):
        return str(value.absolute())
    return value if isinstance(value, str | int | float | None) else IN_MEMORY


def as_table(value: Any, name: str) -> TableSource:
    if isinstance(value, str | os.PathLike | RemotePath):
        if value == IN_MEMORY:
            raise InputError(
                f"The run's {name} were a table in memory, which cannot be read again; run it from a file."
            )
        return as_path(value)
    from cxrgate.tables.memory import MemoryTable

    return value if isinstance(value, MemoryTable) else MemoryTable(value, name)


def as_location(value: str | os.PathLike[str]) -> Location:
    text = os.fspath(value)
    return Location(locate(text, "") if is_url(text) else str(Path(text).absolute()))


def _converted(each: Declared, value: Any) -> Any:
    if each.option is None:
        # Here None has a meaning of its own: a generation setting that is left to the server.
        return value if isinstance(value, each.kind) else each.kind(**value)
    # An array, a generator or a dict's keys is as good as a list. A table has columns or a schema.
    is_table = hasattr(value, "columns") or hasattr(value, "schema")
    if isinstance(value, Iterable) and not (isinstance(value, str | bytes | Mapping | tuple) or is_table):
        value = value if each.kind is TableSource else list(value)
    if each.option.convert:
        return each.option.convert(value)
    if each.item_kind:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_of_kind(each, each.item_kind, item) for item in items)
    return _of_kind(each, each.kind, value)


def _of_kind(each: Declared, kind: Any, value: Any) -> Any:
    if kind is TableSource:
        return as_table(value, each.name)
    if kind == InputPath:
        return as_path(value)
    if kind is Location:
        return as_location(value)
    if typing.get_origin(kind) is Literal and value not in typing.get_args(kind):
        raise InputError(f"{each.name} is one of {', '.join(typing.get_args(kind))}, not {value!r}.")
    if kind in _PLAIN_KINDS:
        value = _plain(each.name, kind, value)
    if each.option and each.option.minimum is not None and not value >= each.option.minimum:
        raise InputError(f"{each.flag} must be at least {each.option.minimum:g}, not {value}.")
    return Path(value) if kind is Path else value


def _plain(name: str, kind: type, value: Any) -> Any:
    """So that 1 and 1.0, or NumPy's numbers, make the same run as the command line does."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if kind is str and isinstance(value, str | int | os.PathLike):
            return str(value)
        if (kind is float and not isinstance(value, str)) or kind(value) == value:
            return kind(value)
    raise InputError(f"{name} takes {_PLAIN_KINDS[kind]}, not {value!r}.")
