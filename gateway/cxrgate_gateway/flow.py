"""Turns a backend's single attempts into calls: limits, deadlines, retries, and knowing when a server is gone."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.config import ModelConfig
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.limits import AdaptiveConcurrency, RateLimit
from cxrgate_gateway.telemetry import ModelMetrics, log

Result = TypeVar("Result")

# A server that has answered nobody for this long, and fails a probe, is taken for dead.
RESTART_SECONDS = 10.0
# A server that passes the probe but has answered nobody gets this long.
PATIENCE_SECONDS = 120.0
LONGEST_ASKED_WAIT_SECONDS = 300.0
# The first wait, which then doubles, and the longest. Ten attempts outlast a restart, or a quota's minute.
FAULT_WAITS = (0.1, 2.5)
OVERLOAD_WAITS = (0.25, 25.0)
MOST_TIMEOUTS = 3
MOST_LOST_IN_A_ROW = 20


class _TimedOutError(BackendError):
    pass


class Flow:
    """One for each model, so that a slow model holds up no other."""

    def __init__(
        self, config: ModelConfig, replicas: int, metrics: ModelMetrics, probe: Callable[[], Awaitable[object]]
    ) -> None:
        self._config = config
        self._metrics = metrics
        self._probe = probe
        self._places = AdaptiveConcurrency(config.max_concurrency)
        self._rate = RateLimit(config.requests_per_minute / replicas) if config.requests_per_minute else None
        self._in_flight = 0
        self._queued = 0
        self._last_success = 0.0
        self._lost_in_a_row = 0
        metrics.in_flight.set_function(lambda: self._in_flight)
        metrics.queued.set_function(lambda: self._queued)
        metrics.concurrency_limit.set_function(lambda: int(self._places.limit))

    async def run(self, attempt: Callable[[], Awaitable[Result]], call: pb.Call) -> Result:
        """Notes the attempts and the latency in `call`, whether or not one succeeds."""
        first_failure, timeouts = 0.0, 0
        while True:
            queued_at = time.monotonic()
            self._queued += 1
            try:
                await self._take_place()
            finally:
                self._queued -= 1
            self._metrics.queue_seconds.observe(time.monotonic() - queued_at)
            held = self._places.held
            try:
                return await self._attempt(attempt, call)
            except BackendError as error:
                if not error.retry:
                    raise
                if error.overloaded:
                    self._places.overloaded(max(held, self._places.held))
                first_failure = first_failure or time.monotonic()
                timeouts += isinstance(error, _TimedOutError)
                spent = call.attempts >= self._config.max_attempts or timeouts >= MOST_TIMEOUTS
                await self._raise_if_hopeless(error, call.attempts, first_failure, spent)
                asked, wait = error.wait_seconds or 0.0, _backoff(error, call.attempts)
                self._metrics.retried("overloaded" if error.overloaded else "fault")
                log(logging.INFO, "retry", model=self._metrics.model, attempt=call.attempts, error=str(error))
                # The place is kept for as long as the server asked, or the next call in the queue would go at once.
                await asyncio.sleep(asked)
            finally:
                self._places.release()
            await asyncio.sleep(wait - asked)

    async def _take_place(self) -> None:
        await self._places.acquire()
        if self._rate:
            try:
                await self._rate.wait()
            except asyncio.CancelledError:
                self._places.release()
                raise

    async def _attempt(self, attempt: Callable[[], Awaitable[Result]], call: pb.Call) -> Result:
        call.attempts += 1
        self._places.sending()
        self._in_flight += 1
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._config.timeout_seconds):
                result = await attempt()
        except TimeoutError:
            raise _TimedOutError(
                pb.FAILURE_KIND_RETRIES_EXHAUSTED,
                f"The model did not answer in {self._config.timeout_seconds:g} s; "
                "lower the concurrency, or raise timeout_seconds in the model's config.",
                retry=True,
            ) from None
        finally:
            self._in_flight -= 1
            call.latency_ms = (time.monotonic() - started) * 1000
        self._metrics.latency_seconds.observe(call.latency_ms / 1000)
        self._last_success = time.monotonic()
        self._lost_in_a_row = 0
        self._places.succeeded()
        return result

    async def _raise_if_hopeless(self, error: BackendError, attempts: int, first_failure: float, spent: bool) -> None:
        if (error.wait_seconds or 0) > LONGEST_ASKED_WAIT_SECONDS:
            reason = f"it asks for a wait of {error.wait_seconds:.0f} s, so try again then"
            raise BackendError(pb.FAILURE_KIND_QUOTA_SPENT, f"{str(error).rstrip('.')}; {reason}.")
        silence = time.monotonic() - max(first_failure, self._last_success)
        if silence > RESTART_SECONDS or (spent and self._last_success < first_failure):
            if error.kind == pb.FAILURE_KIND_UNREACHABLE:
                raise error
            # A full server may turn the probe away too, while it works on our other calls.
            if not (error.overloaded and self._in_flight):
                await self._raise_if_down()
        if not spent and (silence <= PATIENCE_SECONDS or self._in_flight):
            return
        self._lost_in_a_row += 1
        message = str(error).rstrip(".")
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            kind = pb.FAILURE_KIND_UNREACHABLE
            raise BackendError(
                kind, f"{message}; the last {self._lost_in_a_row} calls all failed, so check the server."
            )
        kind = pb.FAILURE_KIND_RETRIES_EXHAUSTED if error.kind == pb.FAILURE_KIND_UNREACHABLE else error.kind
        raise BackendError(kind, f"{message} (attempt {attempts}, the last).")

    async def _raise_if_down(self) -> None:
        """Tells a dead server from a request that a live one cannot serve."""
        try:
            await self._probe()
        except BackendError as error:
            if error.kind in (pb.FAILURE_KIND_UNREACHABLE, pb.FAILURE_KIND_UNAUTHORIZED):
                raise


def _backoff(error: BackendError, attempts: int) -> float:
    first, longest = OVERLOAD_WAITS if error.overloaded and error.wait_seconds is None else FAULT_WAITS
    ours: float = min(first * 2 ** (attempts - 1), longest) * random.uniform(0.7, 1.3)
    if error.wait_seconds is None:
        return ours
    # The server's word is taken the first time. If that was not enough, our own longer waits take over.
    return max(error.wait_seconds * random.uniform(1, 1.2), ours if attempts > 1 else 0)
