"""Reads a server's JSON with the JMESPath expressions of a config, and keeps an account of what each found."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.scrub import scrub

_MOST_PATHS = 60
_MOST_VALUES = 40
_DEEPEST = 12
_LONGEST_VALUE = 80


def check_expression(expression: str) -> str:
    try:
        jmespath.compile(expression)
    except (JMESPathError, RecursionError) as error:
        place = getattr(error, "lex_position", getattr(error, "lexer_position", 0))
        raise ValueError(
            f"is not a JMESPath expression (see character {place + 1}); "
            "put text in single quotes, a number in backticks, and a key with a space or hyphen in double quotes"
        ) from None
    return expression


class Reader:
    """Reads the replies to one call. `key` is always an expression's place in the config, which errors name."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._readings: dict[str, tuple[str, Any, bool]] = {}
        # The latest reply, which is the one that is read.
        self.reply: Any = None

    def find(self, key: str, expression: str, *, expected: bool = True) -> Any:
        """None when there is nothing there."""
        try:
            found = jmespath.search(expression, self.reply)
        # Comparing text with a number, and some functions on NaN or infinity, raise Python's own errors.
        except (JMESPathError, TypeError, ArithmeticError, ValueError) as error:
            cause = scrub(str(error), self._secrets).rstrip(".")
            raise misconfigured(f"{key} cannot be evaluated on the server's reply ({cause}); correct it.") from None
        self._readings[key] = expression, found, expected
        return found

    def reason(self, key: str, expression: str | None) -> str | None:
        """The text of what an expression for a refusal or fault found. None for null, false, 0 and what is empty."""
        found = self.find(key, expression, expected=False) if expression else None
        if not found:
            return None
        if found is True:
            return "no reason given"
        parts = found if isinstance(found, list) else [found]
        texts = (part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts)
        return scrub("; ".join(texts), self._secrets) or None

    def shown(self, value: Any) -> str:
        """A value as JSON that is fit for a message."""
        text = scrub(json.dumps(value, ensure_ascii=False), self._secrets)
        return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"

    def explanation(self) -> pb.Explanation:
        readings = [
            pb.Reading(key=key, expression=text, found=None if found is None else self.shown(found), expected=expected)
            for key, (text, found, expected) in self._readings.items()
        ]
        return pb.Explanation(readings=readings, reply_shape=self._shape())

    def _shape(self) -> list[str]:
        paths: dict[str, list[Any]] = {}
        for path, value in _leaves(self.reply, "", _DEEPEST) if self.reply is not None else ():
            paths.setdefault(path or "@", []).append(value)
        lines = [f"{scrub(path, self._secrets)}: {self._some(paths[path])}" for path in list(paths)[:_MOST_PATHS]]
        return lines + [f"and {len(paths) - _MOST_PATHS} more paths"] * (len(paths) > _MOST_PATHS)

    def _some(self, values: list[Any]) -> str:
        # Texts are the names that a filter needs. Of numbers, a few show the scale.
        most = _MOST_VALUES if isinstance(values[0], str) else 4
        return ", ".join(dict.fromkeys(map(self.shown, values[:most]))) + ", …" * (len(values) > most)


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Each plain value, with a JMESPath expression that reaches it."""
    if not isinstance(value, dict | list) or not value:
        yield path, value
    elif not depth:
        yield path, "…"
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, f"{path}[]", depth - 1)
    else:
        for name, item in value.items():
            step = name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
            yield from _leaves(item, f"{path}.{step}" if path else step, depth - 1)
