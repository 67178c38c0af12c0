"""Turns a backend's single attempts into calls: limits, deadlines, retries, and knowing when a server is gone."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.limits import AdaptiveConcurrency, RateLimit
from cxrgate_gateway.telemetry import ModelMetrics, log

Result = TypeVar("Result")

# A server that has answered nobody for this long, and fails a health check, is taken for dead.
RESTART_SECONDS = 10.0
# A server that passes the health check but has answered nobody gets this long.
MAX_SILENCE_SECONDS = 120.0
MAX_RETRY_AFTER_SECONDS = 300.0
# The first wait, which then doubles, and the longest. Ten attempts outlast a restart, or a quota's minute.
FAULT_WAITS = (0.1, 2.5)
OVERLOAD_WAITS = (0.25, 25.0)
MAX_TIMEOUTS = 3
MAX_CONSECUTIVE_FAILURES = 20


class _TimedOutError(BackendError):
    pass


class FlowControl:
    """The queue, limits and retries of one model. Each model has its own, so that a slow one holds up no other."""

    def __init__(
        self, config: ModelConfig, replicas: int, metrics: ModelMetrics, health_check: Callable[[], Awaitable[object]]
    ) -> None:
        self._config = config
        self._metrics = metrics
        self._health_check = health_check
        self._concurrency = AdaptiveConcurrency(config.max_concurrency)
        self._rate = RateLimit(config.requests_per_minute / replicas) if config.requests_per_minute else None
        self._in_flight = 0
        self._queued = 0
        self._last_success = 0.0
        self._consecutive_failures = 0
        metrics.in_flight.set_function(lambda: self._in_flight)
        metrics.queued.set_function(lambda: self._queued)
        metrics.concurrency_limit.set_function(lambda: int(self._concurrency.limit))

    async def run(self, attempt: Callable[[], Awaitable[Result]], call: pb.Call) -> Result:
        """Retries `attempt` within the limits. `call` gets the attempts and latency, even after a failure."""
        first_failure, timeouts = 0.0, 0
        while True:
            queued_at = time.monotonic()
            self._queued += 1
            try:
                await self._wait_for_limits()
            finally:
                self._queued -= 1
            self._metrics.queue_seconds.observe(time.monotonic() - queued_at)
            in_use = self._concurrency.in_use
            try:
                return await self._attempt(attempt, call)
            except BackendError as error:
                if not error.retry:
                    raise
                if error.overloaded:
                    self._concurrency.overloaded(max(in_use, self._concurrency.in_use))
                first_failure = first_failure or time.monotonic()
                timeouts += isinstance(error, _TimedOutError)
                exhausted = call.attempts >= self._config.max_attempts or timeouts >= MAX_TIMEOUTS
                await self._raise_unless_worth_retrying(error, call.attempts, first_failure, exhausted)
                asked, wait = error.wait_seconds or 0.0, _backoff(error, call.attempts)
                self._metrics.retried("overloaded" if error.overloaded else "fault")
                log(logging.INFO, "retry", model=self._metrics.model, attempt=call.attempts, error=str(error))
                # The slot is kept for as long as the server asked, or the next call in the queue would go at once.
                await asyncio.sleep(asked)
            finally:
                self._concurrency.release()
            await asyncio.sleep(wait - asked)

    async def _wait_for_limits(self) -> None:
        await self._concurrency.acquire()
        if self._rate:
            try:
                await self._rate.wait()
            except asyncio.CancelledError:
                self._concurrency.release()
                raise

    async def _attempt(self, attempt: Callable[[], Awaitable[Result]], call: pb.Call) -> Result:
        call.attempts += 1
        self._concurrency.sending()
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
        self._consecutive_failures = 0
        self._concurrency.succeeded()
        return result

    async def _raise_unless_worth_retrying(
        self, error: BackendError, attempts: int, first_failure: float, exhausted: bool
    ) -> None:
        if (error.wait_seconds or 0) > MAX_RETRY_AFTER_SECONDS:
            reason = f"it asks for a wait of {error.wait_seconds:.0f} s, so try again then"
            raise BackendError(pb.FAILURE_KIND_QUOTA_SPENT, f"{str(error).rstrip('.')}; {reason}.")
        silence = time.monotonic() - max(first_failure, self._last_success)
        if silence > RESTART_SECONDS or (exhausted and self._last_success < first_failure):
            if error.kind == pb.FAILURE_KIND_UNREACHABLE:
                raise error
            # A full server may turn the health check away too, while it works on our other calls.
            if not (error.overloaded and self._in_flight):
                await self._raise_if_down()
        if not exhausted and (silence <= MAX_SILENCE_SECONDS or self._in_flight):
            return
        self._consecutive_failures += 1
        message = str(error).rstrip(".")
        if self._consecutive_failures >= MAX_CONSECUTIVE_FAILURES:
            kind = pb.FAILURE_KIND_UNREACHABLE
            raise BackendError(
                kind, f"{message}; the last {self._consecutive_failures} calls all failed, so check the server."
            )
        kind = pb.FAILURE_KIND_RETRIES_EXHAUSTED if error.kind == pb.FAILURE_KIND_UNREACHABLE else error.kind
        raise BackendError(kind, f"{message} (attempt {attempts}, the last).")

    async def _raise_if_down(self) -> None:
        """Tells a dead server from a request that a live one cannot serve."""
        try:
            await self._health_check()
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
