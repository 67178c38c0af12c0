"""The installed image sources, found by entry point. Ours are registered in pyproject.toml as any other would be."""

import re
import threading
from functools import cache
from typing import Any

from cxrgate.errors import InputError
from cxrgate.sources.base import ImageSource, RemoteSource
from cxrgate.sources.locations import scheme_of, without_secrets
from cxrgate_common.plugins import Installed, load_group

GROUP = "cxrgate.sources"

_started: dict[str, ImageSource] = {}
_starting = threading.Lock()


@cache
def installed_sources() -> Installed[type[ImageSource]]:
    return load_group(GROUP, _checked)


def source_of(location: str) -> ImageSource:
    """The one instance of the source that serves a location's scheme."""
    scheme = scheme_of(location)
    if source := _started.get(scheme):
        return source
    with _starting:
        if scheme not in _started:
            _started[scheme] = _start(scheme)
        return _started[scheme]


def restart_remote_sources() -> None:
    """So that a notebook's next run sees the store, and its settings, as they are now."""
    with _starting:
        for scheme in [scheme for scheme, source in _started.items() if isinstance(source, RemoteSource)]:
            del _started[scheme]


def _start(scheme: str) -> ImageSource:
    sources = installed_sources()
    if scheme in sources.broken:
        raise InputError(
            f"The image source for {scheme}:// cannot be loaded ({sources.broken[scheme]}); "
            "repair or reinstall its package."
        )
    if scheme not in sources.usable:
        installed = ", ".join(f"{name}://" for name in sources.usable) or "none"
        raise InputError(
            f"No image source reads {scheme}:// (installed: {installed}); "
            "correct the URL, or install the package that adds it."
        )
    try:
        return sources.usable[scheme]()
    except Exception as error:
        cause = without_secrets(f"{type(error).__name__}: {error}")
        raise InputError(f"The image source for {scheme}:// cannot start ({cause}); check its settings.") from error


def _checked(scheme: str, source: Any) -> type[ImageSource]:
    if not (isinstance(source, type) and issubclass(source, ImageSource)):
        raise TypeError("the entry point is not a subclass of ImageSource")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]+", scheme):
        raise ValueError("the entry point's name is not a URL scheme in lower case, such as s3")
    return source
