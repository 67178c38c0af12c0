"""Drops what the decoders warn of and log while they read our images, and nothing that the host program causes.

`warnings.catch_warnings` is not thread-safe, and a plain filter would hold for every thread. So our filter matches
only on a thread that is decoding, and it is taken out when the last such thread is done.
"""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# A logger's filter does not see the records of its children, so each is named.
DECODER_LOGGERS = (
    "imagecodecs",
    "PIL.Image",
    "PIL.ImageFile",
    "PIL.PngImagePlugin",
    "PIL.TiffImagePlugin",
    "pydicom",
    "pydicom.pixels.decoders.base",
    "pydicom.pixels.utils",
)
_loggers = [logging.getLogger(name) for name in DECODER_LOGGERS]
_ALWAYS, _NEVER = re.compile("").match, re.compile("(?!)").match


class _ThreadFilter(threading.local):
    """Stands for the message pattern of a warnings filter, and is a logging filter too."""

    # Not Python code, during which another thread could shift the filters that `warnings` is walking.
    match: Any = _NEVER

    def filter(self, record: logging.LogRecord) -> bool:
        return self.match is _NEVER


_this_thread = _ThreadFilter()
_WARNINGS_FILTER = ("ignore", _this_thread, Warning, None, 0)
_lock = threading.Lock()
_decoding = 0


@contextmanager
def quiet_decoders() -> Iterator[None]:
    global _decoding
    with _lock:
        _decoding += 1
        _add_filters()
    before, _this_thread.match = _this_thread.match, _ALWAYS
    try:
        yield
    finally:
        _this_thread.match = before
        with _lock:
            _decoding -= 1
            if not _decoding:
                _remove_filters()


def _add_filters() -> None:
    # At every image, since the host program may have put a filter first or reset them all.
    filters: Any = warnings.filters
    if filters[:1] != [_WARNINGS_FILTER]:
        filters.insert(0, _WARNINGS_FILTER)
    for logger in _loggers:
        logger.addFilter(_this_thread)


def _remove_filters() -> None:
    filters: Any = warnings.filters
    while _WARNINGS_FILTER in filters:
        filters.remove(_WARNINGS_FILTER)
    for logger in _loggers:
        logger.removeFilter(_this_thread)
