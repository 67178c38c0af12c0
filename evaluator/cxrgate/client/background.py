"""Runs coroutines on one event loop in a thread of its own.

The caller's thread stays free for signals, and may have a running loop itself, as a notebook's does.
"""

import asyncio
import concurrent.futures
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cxrgate", daemon=True).start()
    return loop


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """When the caller is interrupted, the coroutine is cancelled and has cleaned up before this raises."""
    started, ended = threading.Event(), threading.Event()

    async def watched() -> T:
        started.set()
        try:
            return await coroutine
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), _loop())
    try:
        # In short waits, since a signal that lands on another thread does not wake this one.
        while not concurrent.futures.wait([future], timeout=0.1).done:
            pass
    except BaseException:
        future.cancel()
        if started.wait(1):
            ended.wait(10)
        raise
    return future.result()
