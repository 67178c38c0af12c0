"""Finds the installed backends by entry point, and chooses the one that a model's config means."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import InitErrorDetails

from cxrgate_common.plugins import load_group
from cxrgate_gateway.backends.config import ENDPOINT_FORM, NEEDS_ENDPOINT, ModelConfig
from cxrgate_gateway.scrub import scrub

GROUP = "cxrgate.backends"


@dataclass(frozen=True)
class InstalledBackends:
    usable: dict[str, type[ModelConfig]]
    # Why each of the others cannot be used.
    broken: dict[str, str]

    def listing(self) -> str:
        names = [
            f"{name} ({', '.join(f'{scheme}://' for scheme in config.schemes) or 'no endpoint'})"
            for name, config in self.usable.items()
        ]
        names += [f"{name} (unusable: {reason})" for name, reason in self.broken.items()]
        return f"the installed backends are {', '.join(names) or 'none, so reinstall cxrgate'}"


@cache
def installed_backends() -> InstalledBackends:
    found = load_group(GROUP, _checked)
    return InstalledBackends(found.usable, {name: scrub(reason) for name, reason in found.broken.items()})


def _checked(name: str, config: Any) -> type[ModelConfig]:
    if not (isinstance(config, type) and issubclass(config, ModelConfig)) or inspect.isabstract(config):
        raise TypeError(f"the entry point of {name} is not a subclass of ModelConfig that defines backend_class")
    if not isinstance(config.schemes, tuple | list):
        raise TypeError(f"the schemes of {name} are not a tuple")
    # The error for any model's misspelt key draws on this schema.
    config.model_json_schema()
    return config


def read_model_config(entry: Any, context: Any = None) -> ModelConfig:
    """One entry of `models`, as the config class of its backend. Raises pydantic's `ValidationError`."""
    if isinstance(entry, ModelConfig):
        return entry
    if not isinstance(entry, dict):
        raise _error("must be a mapping of keys to values")
    backends = installed_backends()
    config = backends.usable[_choose(entry, backends)]
    # A key that did nothing would be taken for a setting in force.
    for key in sorted(entry.keys() - config.model_fields.keys(), key=str):
        if owners := _owners(key, backends):
            raise _error(f"has {key}, which is only for {' or '.join(owners)}")
    return config.model_validate(entry, context=context)


def _choose(entry: Mapping[Any, Any], backends: InstalledBackends) -> str:
    """The backend that the entry names, else the one that its keys select, else the one for its endpoint's scheme."""
    if (named := entry.get("backend")) is not None:
        if str(named) not in backends.usable:
            raise _error(f"names no usable backend; {backends.listing()}", "backend")
        return str(named)
    scheme = str(entry["endpoint"]).partition("://")[0].lower() if "endpoint" in entry else None
    fitting = {name: config for name, config in backends.usable.items() if scheme in (None, *config.schemes)}
    by_key = [
        name for name, config in fitting.items() if config.selected_by and entry.get(config.selected_by) is not None
    ]
    by_scheme = [name for name, config in fitting.items() if scheme and not config.selected_by]
    names = by_key or by_scheme
    if len(names) == 1:
        return names[0]
    if names:
        raise _error(
            f"fits the backends {' and '.join(names)}; say which with `backend: NAME` in a config file", "endpoint"
        )
    if scheme is not None:
        raise _error(f"{ENDPOINT_FORM}, or have a plug-in's scheme; {backends.listing()}", "endpoint")
    # A misspelt `endpoint` is the better clue.
    for key in entry:
        if not _owners(key, backends):
            unknown = InitErrorDetails(type="extra_forbidden", loc=(str(key),), input=None)
            raise ValidationError.from_exception_data("model", [unknown])
    raise _error(NEEDS_ENDPOINT)


def _owners(key: str, backends: InstalledBackends) -> list[str]:
    """How an error describes the backends that have this key."""
    having = ((name, config) for name, config in backends.usable.items() if key in config.model_fields)
    return list(dict.fromkeys(config.only_for.get(key, f"backend: {name}") for name, config in having))


def _error(message: str, *key: str) -> ValidationError:
    details = InitErrorDetails(type="value_error", loc=key, input=None, ctx={"error": ValueError(message)})
    return ValidationError.from_exception_data("model", [details])
