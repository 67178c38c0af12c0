"""Reads a YAML config and words its faults. No message quotes a value, since a value may be a secret."""

import difflib
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from cxrgate_gateway.errors import ConfigError

_MAX_BYTES = 1 << 20
_MERGE = "tag:yaml.org,2002:merge"


class _RepeatedKeyError(Exception):
    pass


class _Loader(yaml.SafeLoader):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # This is the last moment at which a mapping's own keys can be told from those merged in with `<<`.
        if not hasattr(node, "checked"):
            node.checked = True  # type: ignore[attr-defined]
            seen: set[Hashable] = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                    if key.value in seen:
                        raise _RepeatedKeyError(f"line {key.start_mark.line + 1} repeats the key {_shown(key.value)}")
                    seen.add(key.value)
        super().flatten_mapping(node)


# Azure's API versions look like dates.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ConfigError(f"{path} is too large to be a gateway config; name the YAML file.")
        document = yaml.load(data, _Loader)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror}); name the gateway's YAML config.") from None
    except _RepeatedKeyError as error:
        raise ConfigError(f"{path}: {error}; keep one of the two.") from None
    except yaml.MarkedYAMLError as error:
        place = f" near line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path} is not valid YAML{place}; check its indentation, colons and quotes.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise ConfigError(f"{path} is not valid YAML text; save it as UTF-8.") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must be a YAML mapping with a `models` key.")
    return document


def explain(error: ValidationError, root: type[BaseModel]) -> str:
    """The first fault, as a sentence that starts with its key."""
    faults = error.errors(include_input=False)
    # A misspelt key also causes a missing one, and is the better clue.
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    # Pydantic adds steps such as `tuple[float, ...]` for the branches of a union.
    steps = [str(step) for step in fault["loc"] if not str(step).endswith("]")]
    key = ".".join(map(_shown, steps)) or "configuration"
    match fault["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(steps[-1], sorted(_known_keys(root)), n=1)
            if close == steps[-1:]:
                return f"{key} is not a known key at this level; check its indentation."
            return f"{key} is not a known key; " + (f"did you mean {close[0]}?" if close else "remove it.")
        case "missing":
            return f"{key} is missing; add it."
        case "model_type" | "dict_type":
            return f"{key} must be a mapping of keys to values."
        case "tuple_type" | "list_type":
            return f"{key} must be a list."
        case "path_type":
            return f"{key} must be a path."
    return f"{key} {re.sub(r'^(Value error,|Input|String) ', '', fault['msg']).rstrip('.')}."


def _shown(key: str) -> str:
    # `api_key:sk-…` with no space, inside braces, is all key to YAML.
    return re.sub(r"([:=]).{12,}", r"\1…", key, flags=re.DOTALL)[:80].replace("\n", " ")


def _known_keys(root: type[BaseModel]) -> set[str]:
    schema = root.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
