"""Limits on a nested value that is given as JSON or as a dict. They are those of a YAML file."""

from collections.abc import Mapping

from cxrgate.errors import InputError


def refuse_oversized(value: object, name: str) -> None:
    """Level by level, so that a value which holds itself, or one part many times, is refused too."""
    from cxrgate_common.strict_yaml import MOST_CHARACTERS, MOST_LEVELS, MOST_VALUES

    level, values, characters = [value], 1, 0
    for _ in range(MOST_LEVELS):
        below: list[object] = []
        for item in level:
            if isinstance(item, str):
                characters += len(item)
            elif isinstance(item, Mapping | list | tuple):
                below += [*item, *item.values()] if isinstance(item, Mapping) else item
            if values + len(below) > MOST_VALUES or characters > MOST_CHARACTERS:
                limit = f"{MOST_VALUES:,} values and {MOST_CHARACTERS:,} characters"
                raise InputError(f"{name} is too large; the limit is {limit}.")
        if not below:
            return
        level, values = below, values + len(below)
    raise nested_too_deeply(name)


def nested_too_deeply(name: str) -> InputError:
    from cxrgate_common.strict_yaml import MOST_LEVELS

    return InputError(f"{name} is nested too deeply; the limit is {MOST_LEVELS} levels.")
