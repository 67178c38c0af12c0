"""Keeps glibc's allocator from hoarding. With any other C library these do nothing."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """An image is read on one thread and freed on another. In one heap the next image reuses its pages.

    This holds for the whole process, so only the command line asks for it.
    """
    if libc := _glibc():
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 16 << 20), (_M_TRIM_THRESHOLD, 32 << 20)):
            libc.mallopt(setting, value)


def release_free_memory() -> None:
    """DuckDB has an allocator of its own, so what ours keeps would be added to DuckDB's peak."""
    if libc := _glibc():
        libc.malloc_trim(0)
