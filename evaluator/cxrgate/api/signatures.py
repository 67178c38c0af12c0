"""Gives a method the declared options as its parameters, so that help() and editors show them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from cxrgate.options import build, declared
from cxrgate.options.declaration import Declared

_Parameter = inspect.Parameter


def taking(**groups: type) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Replaces each named parameter by the options of its dataclass, and passes the dataclass that they make."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        parameters = [
            parameter
            for name, own in inspect.signature(method).parameters.items()
            for parameter in (map(_parameter, declared(groups[name])) if name in groups else [own])
        ]
        signature = inspect.signature(method).replace(parameters=sorted(parameters, key=lambda each: each.kind))

        @functools.wraps(method)
        def expanded(*arguments: Any, **keywords: Any) -> Any:
            values = signature.bind(*arguments, **keywords).arguments
            made: dict[str, Any] = {
                name: build(
                    group, {each.name: values.pop(each.name) for each in declared(group) if each.name in values}
                )
                for name, group in groups.items()
            }
            return method(**values, **made)

        expanded.__signature__ = signature  # type: ignore[attr-defined]
        options = (each for group in groups.values() for each in declared(group))
        lines = [f"{each.name}: {each.option.help}" for each in options if each.option]
        expanded.__doc__ = "\n".join([inspect.getdoc(method) or "", "", *lines])
        return expanded

    return decorate


def _parameter(each: Declared) -> inspect.Parameter:
    kind = _Parameter.POSITIONAL_OR_KEYWORD if each.is_argument else _Parameter.KEYWORD_ONLY
    if each.default is dataclasses.MISSING:
        return _Parameter(each.name, kind)
    return _Parameter(each.name, kind, default=each.default if each.option else None)
