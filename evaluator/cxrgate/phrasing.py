"""A count, a list of names or a user's text, as a message or a query holds it."""

from collections.abc import Sequence


def counted(value: int, noun: str, plural: str | None = None) -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def quoted(value: str) -> str:
    """A value for a one-line message."""
    return repr(value if len(value) <= 80 else value[:77] + "...")


def some(names: Sequence[str], most: int = 8) -> str:
    """The start of a list, for a one-line message."""
    shown = ", ".join(name if name.isprintable() and len(name) <= 80 else quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def sql_text(text: object) -> str:
    """For the places in SQL that take no parameter."""
    return "'" + str(text).replace("'", "''") + "'"
