"""Lets a column reach a template only as its query declares, in comments such as `-- Safe: metric, value`.

A column that is not declared is hidden whatever its type, since an id can be a number and a birthday is a date.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cxrgate.report.redaction import HIDDEN, Redactor
from cxrgate.store import Row

# From the laxest to the strictest, which wins if a column is declared twice.
_KINDS = ("Safe", "Model name", "Generated text", "Free text", "Error text", "Images")
_DECLARATION = re.compile(rf"^-- ({'|'.join(_KINDS)}):(.*)\n?", re.MULTILINE)
_ID_COLUMN = re.compile(r"(?:^|[\W_])(?:u?id|mrn|accession|file|filename)(?:$|[\W_])|^(?:patient|subject)(?:id)?$")


def split_declarations(text: str) -> tuple[dict[str, str], str]:
    """The kind of each column that a .sql file declares, and the file's text without those lines."""
    lines = sorted(_DECLARATION.findall(text), key=lambda line: _KINDS.index(line[0]))
    declared = {column.strip(): kind for kind, columns in lines for column in columns.split(",")}
    return declared, _DECLARATION.sub("", text).strip()


def redact(rows: Sequence[Row], declared: Mapping[str, str], redactor: Redactor) -> list[Row]:
    """The rows as a template may see them."""
    cleaners: dict[str | None, Callable[[str], object]] = {
        "Model name": redactor.model_name,
        "Generated text": redactor.generated_text,
        "Free text": redactor.free_text,
        "Error text": redactor.error_text,
        "Images": _ImagePath,
        None: lambda _: HIDDEN,
    }

    def redacted(row: Row) -> Row:
        kinds: dict[str, str | None] = {name: declared.get(name) for name in row}
        values = {
            name: row[name] if kind == "Safe" else _clean(row[name], cleaners[kind]) for name, kind in kinds.items()
        }
        if row.get("subgroup") and _ID_COLUMN.search(str(row.get("subgroup_by")).lower()):
            values["subgroup"] = HIDDEN
        # PIVOT makes names of columns from data, so an undeclared column's name is withheld too.
        return _RedactedMapping({name: value for name, value in values.items() if kinds[name]}, values)

    return [redacted(row) for row in rows]


def _clean(value: Any, clean_text: Callable[[str], object]) -> Any:
    """Cleans text at any depth, keys included. Only text can be searched for ids, so all else but NULL is hidden."""
    if isinstance(value, list | tuple):
        return [_clean(each, clean_text) for each in value]
    if isinstance(value, dict):
        values = {key: _clean(each, clean_text) for key, each in value.items()}
        return _RedactedMapping({_clean(key, clean_text): each for key, each in values.items()}, values)
    if value is None:
        return None
    return clean_text(value) if isinstance(value, str) else HIDDEN


class _RedactedMapping(dict[Any, Any]):
    """Lists only the keys that may be shown. A template that knows another key gets its redacted value."""

    def __init__(self, listed: Mapping[Any, Any], by_original_key: Mapping[Any, Any]) -> None:
        super().__init__(listed)
        self._by_original_key = by_original_key

    def __missing__(self, key: Any) -> Any:
        return self._by_original_key[key]


@dataclass(frozen=True, repr=False)
class _ImagePath:
    """A path that can be opened for --with-images, but prints as hidden."""

    _path: str

    def __fspath__(self) -> str:
        return self._path

    def __repr__(self) -> str:
        return HIDDEN
