"""The threads that do pixel work. The decoders release the GIL, so threads use every core."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from cxrgate_common.cores import usable_cores

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="imaging")


async def off_loop(function: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """Runs `function` on an imaging thread, so that it does not block the event loop."""
    return await asyncio.get_running_loop().run_in_executor(_pool(), function, *args)
