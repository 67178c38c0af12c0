"""Describes the public surface of the importable cxrgate, and says what a later description breaks.

Run as a program, it prints the commands and the Python API as JSON. A description maps each name to its facts.
"""

import contextlib
import dataclasses
import enum
import inspect
import json
import runpy
import sys
import typing
from pathlib import Path
from unittest import mock

import yaml


def breaks(released, today):
    """Names may be added, choices widened and requirements dropped. Every other fact must stay."""
    found = []
    for name, was in released.items():
        if (now := today.get(name)) is None:
            found.append(f"{name} is gone")
            continue
        for fact, value in was.items():
            if not _kept(fact, value, now.get(fact)):
                found.append(f"{name}: {fact} was {value!r}, and is {now.get(fact)!r}")
    for name, now in today.items():
        if name not in released and now.get("required") and name.rpartition(" ")[0] in released:
            found.append(f"{name} is new, and required")
    return found


def _kept(fact, was, now):
    if fact in ("choices", "types"):
        return now is None or all(choice in now for choice in was)
    if fact == "parents":
        return set(was) <= set(now or ())
    if fact == "required":
        return was or not now
    if fact in ("minimum", "maximum"):
        return now is None or (now <= was if fact == "minimum" else now >= was)
    return was == now


def commands():
    """The tree is caught as `python -m cxrgate --help` starts it, so no module of ours is named."""
    from typer.core import TyperGroup

    with (
        mock.patch.object(TyperGroup, "main", autospec=True) as start,
        mock.patch.object(sys, "argv", ["cxrgate", "--help"]),
        contextlib.suppress(SystemExit),
    ):
        runpy.run_module("cxrgate", run_name="__main__")
    return dict(_command("cxrgate", start.call_args.args[0]))


def _command(name, command):
    yield name, {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        facts = {"required": parameter.required, "values": parameter.nargs, "repeatable": parameter.multiple}
        if not parameter.required:
            facts["default"] = _plain(parameter.default)
        # Older versions of typer keep choices and bounds in a click type.
        kind = getattr(parameter, "type", parameter)
        annotation = getattr(getattr(parameter, "type_descriptor", None), "annotation", None)
        if choices := getattr(kind, "choices", None) or _choices(annotation):
            facts["choices"] = _plain(choices)
        for fact, bound in (("minimum", "min"), ("maximum", "max")):
            if (value := getattr(kind, bound, None)) is not None:
                facts[fact] = value
        if parameter in arguments:
            yield f"{name} <{arguments.index(parameter) + 1}>", facts
        else:
            for spelling in (*parameter.opts, *parameter.secondary_opts):
                yield f"{name} {spelling}", facts | {"flag": parameter.is_flag}
    if hasattr(command, "list_commands"):
        context = command.context_class(command)
        for child in command.list_commands(context):
            yield from _command(f"{name} {child}", command.get_command(context, child))


def _choices(annotation):
    if isinstance(annotation, enum.EnumType):
        return list(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


def _plain(value):
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def python():
    import cxrgate

    found = {}
    for name in cxrgate.__all__:
        thing = getattr(cxrgate, name)
        if not inspect.isclass(thing):
            found |= _signature(name, thing) if callable(thing) else {name: {}}
            continue
        found |= {} if issubclass(thing, Exception) else _signature(name, thing)
        parents = [each.__name__ for each in thing.__mro__[1:-1]]
        found[name] = {"parents": [each for each in parents if each in (*cxrgate.__all__, "Exception")]}
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        for member in sorted({*dir(thing), *fields} - {*dir(Exception)}):
            if member == "__bool__" or not member.startswith("_"):
                value = getattr(thing, member, None)
                path = f"{name}.{member}"
                found |= _signature(path, value, skip=1) if inspect.isfunction(value) else {path: {}}
    return found


def _signature(name, function, skip=0):
    found = {name: {}}
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_POSITIONAL:
            found[f"{name} *"] = {"position": position}
        elif parameter.kind is parameter.VAR_KEYWORD:
            # An unpacked TypedDict is a list of keywords, which may later be spelled out.
            for keywords in typing.get_args(typing.get_type_hints(function).get(parameter.name)):
                for keyword in getattr(keywords, "__annotations__", ()):
                    found[f"{name} {keyword}"] = {"required": False, "keyword": True}
        else:
            facts = {"required": parameter.default is parameter.empty}
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                facts["keyword"] = True
            if parameter.kind is not parameter.KEYWORD_ONLY:
                facts["position"] = position
            # A dataclass shows "<factory>" for a default that is made afresh.
            if not facts["required"] and repr(parameter.default) != "<factory>":
                facts["default"] = _plain(parameter.default)
            found[f"{name} {parameter.name}"] = facts
    return found


def views(connection, names):
    found = {}
    query = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE list_contains(?, table_name)"
    for view, column, kind in connection.execute(f"{query} ORDER BY table_name, column_index", [names]).fetchall():
        found[f"{view} {column}"] = {"type": kind}
    return found


def helm(source):
    """Each key of the chart's schema, with its default. `*` stands for any name, or any item of a list."""
    chart = Path(source) / "helm" / "cxrgate"
    schema = json.loads((chart / "values.schema.json").read_text())

    def walk(name, node, default, required=False):
        while "$ref" in node:
            node = schema["definitions"][node["$ref"].rpartition("/")[2]]
        facts = {"required": required} | {bound: node[bound] for bound in ("minimum", "maximum") if bound in node}
        if "type" in node:
            facts["types"] = [node["type"]] if isinstance(node["type"], str) else node["type"]
        if "enum" in node:
            facts["choices"] = node["enum"]
        if default is not None and "properties" not in node:
            facts["default"] = default
        yield name, facts
        for key, child in node.get("properties", {}).items():
            yield from walk(f"{name} {key}", child, (default or {}).get(key), key in node.get("required", ()))
        for child in (node.get("additionalProperties"), node.get("items")):
            if isinstance(child, dict):
                yield from walk(f"{name} *", child, None)

    return dict(walk("values", schema, yaml.safe_load((chart / "values.yaml").read_text())))


if __name__ == "__main__":
    print(json.dumps({"commands": commands(), "python": python()}))
