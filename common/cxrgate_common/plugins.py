"""Finds what installed packages offer under a group of entry points. One that is broken spoils no other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Installed(Generic[T]):
    usable: dict[str, T] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each of the others cannot be used."""


def load_group(group: str, checked: Callable[[str, Any], T]) -> Installed[T]:
    """`checked` takes a name and what it points at, and raises if that is not of the right kind."""
    found: Installed[T] = Installed()
    points = entry_points(group=group)
    for name in sorted(points.names):
        point, *others = points.select(name=name)
        try:
            if others:
                raise LookupError(f"both {point.value} and {others[0].value} have this name")
            found.usable[name] = checked(name, point.load())
        # Whatever a plug-in's import does, it concerns only those who use that plug-in.
        except (Exception, SystemExit) as error:
            found.broken[name] = f"{type(error).__name__}: {error}"
    return found
