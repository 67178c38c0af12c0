"""Reads a policy or a study: a small YAML file, or a dict that stands for one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cxrgate.errors import InputError
from cxrgate.options.limits import refuse_oversized
from cxrgate_common.strict_yaml import MOST_CHARACTERS, YamlError, load_yaml
from cxrgate_common.text import decode_text


class Document(NamedTuple):
    path: Path
    content: bytes
    text: str
    fields: Any


def read_document(source: str | Path | Mapping[str, Any], kind: str) -> Document:
    """A dict is taken as the YAML file that would hold it. `kind` names the document in errors."""
    path = Path(kind if isinstance(source, Mapping) else source)
    try:
        content = _as_yaml(source, kind) if isinstance(source, Mapping) else _read_within_limit(path, kind)
        text = decode_text(content, path)
        fields = load_yaml(text, scalars_as_text=True, source=path)
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not a text file; save the {kind} as UTF-8 YAML.") from error
    except YamlError as error:
        place = f", line {error.line}" if error.line else ""
        raise InputError(f"{path}{place}: not valid YAML: {error.problem}.") from error
    return Document(path, content, text, fields)


def _read_within_limit(path: Path, kind: str) -> bytes:
    with path.open("rb") as file:
        content = file.read(MOST_CHARACTERS + 1)
    if len(content) > MOST_CHARACTERS:
        raise InputError(f"{path} is too large to be a {kind}, whose limit is 1 MiB; name the YAML file.")
    return content


def _as_yaml(fields: Mapping[str, Any], kind: str) -> bytes:
    import yaml

    refuse_oversized(fields, f"The {kind}")

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        value = value.item() if hasattr(value, "item") else value  # a NumPy number
        return value if type(value) in (bool, int, float) else str(value)

    # A policy's hash must not depend on the order of a dict's keys.
    return yaml.safe_dump(plain(fields), allow_unicode=True, sort_keys=kind == "policy").encode()
