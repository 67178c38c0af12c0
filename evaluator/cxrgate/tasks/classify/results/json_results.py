"""A product's JSON as a tree of named items."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from cxrgate.task.json_input import parse_json
from cxrgate.tasks.classify.results.codes import Code, CodeTable, KeyKind
from cxrgate.tasks.classify.results.content import Item

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?) ?(%?)")


def read_json(text: str) -> list[dict[str, Any]]:
    """The file's one object, or each in its list. Numbers stay as they are written, since an id may be one."""
    try:
        content = parse_json(
            text, object_pairs_hook=_without_repeats, parse_float=str, parse_int=str, parse_constant=str
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON at line {error.lineno}, column {error.colno}") from error
    objects = content if isinstance(content, list) else [content]
    if not objects or not all(isinstance(each, dict) for each in objects):
        raise ValueError("it is neither an object nor a list of objects")
    return objects


def unbatched(fields: dict[str, Any], codes: CodeTable) -> list[dict[str, Any]]:
    """A batch such as {"version": 2, "results": [{"accession": …}, …]} as an object for each id. Others stay whole."""

    def ids(member: Any) -> tuple[str, ...]:
        pairs = member.items() if isinstance(member, dict) else ()
        named = (value for key, value in pairs if codes.of_name(Code(key)).role in get_args(KeyKind))
        return tuple(value for value in named if value and isinstance(value, str))

    if ids(fields):
        return [fields]
    for key, value in fields.items():
        if codes.of_name(Code(key)).role == "ignored":
            continue
        if isinstance(value, dict) and len(parts := unbatched(value, codes)) > 1:
            return [fields | {key: part} for part in parts]
        if isinstance(value, list) and all(names := list(map(ids, value))) and len(set(names)) > 1:
            members = defaultdict(list)
            for name, member in zip(names, value, strict=True):
                members[name].append(member)
            return [fields | {key: own} for own in members.values()]
    return [fields]


def items_of(fields: dict[str, Any], codes: CodeTable) -> list[Item]:
    # Beside its code, a finding often has a name for people to read.
    names = [
        key for key, value in fields.items() if isinstance(value, str) and codes.of_name(Code(key)).role == "findings"
    ]
    spare = [key for key in names if not codes.stated(Code(fields[key]))]
    chosen = {codes.stated(Code(fields[key])): key for key in names if key not in spare}.values() or spare[:1]
    kept = (key for key in fields if key not in names or key in chosen)
    return [item for key in kept for item in _items(Code(key), fields[key], codes)]


def _items(name: Code, value: Any, codes: CodeTable) -> Iterator[Item]:
    """Each member of a list is an item under the list's name."""
    if isinstance(value, list):
        for member in value:
            # Within a container of its own, so that the list's neighbours are not taken to describe it.
            is_finding = isinstance(member, str) and codes.of_name(name).role == "findings"
            items = _items(name, member, codes)
            yield from [Item(name, children=list(items))] if is_finding else items
    elif isinstance(value, dict):
        yield Item(name, children=items_of(value, codes))
    elif value is None or not (text := str(value).strip()):
        yield Item(name)
    elif number := _NUMBER.fullmatch(text):
        yield Item(name, Code(text), float(number[1]), number[2])
    else:
        yield Item(name, Code(text))


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} has two values")
    return fields
