"""Limits on the calls to a model: how many at once, and how many in a minute."""

import asyncio
from collections import deque

from asyncio_throttle import Throttler

# Some servers turn calls away at random, whatever their load, and sending them less would only waste time. So each
# attempt earns this share of an overload that is let pass, and the limit falls only when those are used up.
_TOLERATED_SHARE = 0.2
_LEAST_TOLERANCE = 10.0
_GROWTH = 0.25


class AdaptiveConcurrency:
    """A first-come, first-served semaphore that shrinks when the server is overloaded and grows when calls succeed."""

    def __init__(self, ceiling: int) -> None:
        self.limit = float(ceiling)
        self.in_use = 0
        self._ceiling = ceiling
        self._tolerance = _LEAST_TOLERANCE / 2
        self._waiters: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if not self._waiters and self.in_use < int(self.limit):
            self.in_use += 1
            return
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.in_use -= 1
            self._admit()
            raise

    def release(self) -> None:
        self.in_use -= 1
        self._admit()

    def sending(self) -> None:
        most = max(_LEAST_TOLERANCE, self.in_use * _TOLERATED_SHARE)
        self._tolerance = min(self._tolerance + _TOLERATED_SHARE, most)

    def succeeded(self) -> None:
        if self._tolerance >= _LEAST_TOLERANCE / 2:
            self.limit = min(self.limit + _GROWTH, self._ceiling)

    def overloaded(self, in_use: int) -> None:
        """`in_use` is how many slots were taken around the time of the attempt."""
        if self._tolerance >= 1:
            self._tolerance -= 1
        else:
            self.limit = max(min(self.limit, in_use) - 1, 1)

    def _admit(self) -> None:
        while self._waiters and (self._waiters[0].done() or self.in_use < int(self.limit)):
            waiter = self._waiters.popleft()
            if not waiter.done():
                self.in_use += 1
                waiter.set_result(None)


class RateLimit:
    """Spreads calls evenly, since providers count in windows much shorter than their minute."""

    def __init__(self, per_minute: float) -> None:
        per_second = per_minute / 60
        # Throttler counts whole calls, so a slow rate is one call in a long period.
        burst = max(1, int(per_second / 4))
        period = burst / per_second
        self._throttler = Throttler(burst, period, retry_interval=min(period / 50, 0.1))
        # Throttler polls. Behind a lock only one waiter does, and the rest keep their order.
        self._lock = asyncio.Lock()

    async def wait(self) -> None:
        async with self._lock:
            await self._throttler.acquire()
