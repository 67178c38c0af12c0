"""Matches names, whatever their Unicode form, and those of findings whatever their case, spaces and hyphens too."""

import unicodedata
from collections.abc import Iterable


def label_key(label: str) -> str:
    """Equal for `Pleural_Thickening`, `pleural thickening` and `PleuralThickening`."""
    return "".join(form_key(label).split()).replace("_", "").replace("-", "").casefold()


def form_key(name: str) -> str:
    """Equal where only the form differs: an accent apart from its letter, a no-break space, full-width digits."""
    return unicodedata.normalize("NFKC", name)


def composed(name: str) -> str:
    """The name as a keyboard types it, with each accent joined to its letter. It looks the same."""
    return unicodedata.normalize("NFC", name)


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """For each name, the one form that it shares with those that differ from it only in form."""
    keys = {name: form_key(name) for name in names}
    chosen: dict[str, str] = {}
    for name in sorted(keys, key=lambda name: (composed(name) != keys[name], composed(name))):
        chosen.setdefault(keys[name], composed(name))
    return {name: chosen[key] for name, key in keys.items()}
