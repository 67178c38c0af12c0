"""Reads a YAML config and words its faults. No message quotes a value, since a value may be a secret."""

import difflib
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cxrgate_common.strict_yaml import ExplainedYamlError, RepeatedKeyError, YamlError, load_yaml
from cxrgate_common.text import decode_text
from cxrgate_gateway.errors import ConfigError

_MAX_BYTES = 1 << 20


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ConfigError(f"{path} is too large to be a gateway config, whose limit is 1 MiB; name the YAML file.")
        document = load_yaml(decode_text(data, path), source=path)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror}); name the gateway's YAML config.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not valid YAML text; save it as UTF-8.") from None
    except RepeatedKeyError as error:
        repeat = f"line {error.line} repeats the key {_shown(error.key)}"
        raise ConfigError(f"{path}: {repeat}; keep one of the two.") from None
    except ExplainedYamlError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}.") from None
    except YamlError as error:
        place = f" near line {error.line}" if error.line else ""
        raise ConfigError(f"{path} is not valid YAML{place}; check its indentation, colons and quotes.") from None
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
