"""Finds what a name in a policy or an option stands for, or says which names there are."""

import difflib
from collections.abc import Iterable

from cxrgate.errors import InputError
from cxrgate_common.labels import label_key


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not known."""
    names = {name.casefold(): name for name in sorted(set(known))}
    if close := difflib.get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = ", ".join(list(names.values())[:40]) + (", …" if len(names) > 40 else "")
    return f"Choose from: {listed}." if names else "There are none to choose from."


def resolve(word: str, known: Iterable[str], kind: str) -> str:
    """The known spelling of a name, whatever its letter case and spacing."""
    names = list(known)
    if alike := [name for name in names if label_key(name) == label_key(word)]:
        return word if word in alike else alike[0]
    raise InputError(f"there is no {kind} {word!r}. {suggest(word, names)}")
