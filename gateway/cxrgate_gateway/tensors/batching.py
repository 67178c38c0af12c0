"""Joins calls into one request while the server or our own decoding is behind. No call waits for one yet to arrive."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.tensors.server import Inputs, Result

MAX_BATCH_BYTES = 32 << 20


@dataclass(frozen=True, slots=True, eq=False)
class _Call:
    inputs: Inputs
    result: asyncio.Future[Result]


class Batcher:
    """Sends waiting calls while fewer than `max_in_flight` requests are out, and any batch as soon as it is full."""

    def __init__(self, send: Callable[[Inputs], Awaitable[Result]], batch_size: int, max_in_flight: int) -> None:
        self._send, self._batch_size, self._max_in_flight = send, batch_size, max_in_flight
        # Only equal shapes can share a batch.
        self._waiting: dict[object, list[_Call]] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._preparing = 0

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        """Announces a call whose image is being decoded. Calls wait while more are announced than are waiting.

        Decoding is then the bottleneck, and has enough left to do while they are with the server. A request for each
        image would take CPU time from it.
        """
        self._preparing += 1
        try:
            yield
        finally:
            self._preparing -= 1
            self._send_waiting()

    async def infer(self, inputs: Inputs) -> Result:
        """Neither `inputs` nor the result has a batch axis."""
        call = _Call(inputs, asyncio.get_running_loop().create_future())
        shapes = tuple(values.shape for values in inputs.values())
        group = self._waiting.setdefault(shapes, [])
        group.append(call)
        size = sum(values.nbytes for values in inputs.values())
        if len(group) >= self._batch_size or len(group) * size >= MAX_BATCH_BYTES:
            self._start(shapes)
        self._send_waiting()
        return await call.result

    def _send_waiting(self) -> None:
        if self._preparing > sum(map(len, self._waiting.values())):
            return
        while self._waiting and len(self._requests) < self._max_in_flight:
            self._start(next(iter(self._waiting)))

    def _start(self, shapes: object) -> None:
        calls = [call for call in self._waiting.pop(shapes) if not call.result.done()]
        if not calls:
            return
        request = asyncio.create_task(self._answer(calls))
        self._requests.add(request)
        request.add_done_callback(self._finished)

        def cancel_if_abandoned(_: object) -> None:
            if all(call.result.cancelled() for call in calls):
                request.cancel()

        for call in calls:
            call.result.add_done_callback(cancel_if_abandoned)

    def _finished(self, request: asyncio.Task[None]) -> None:
        self._requests.discard(request)
        self._send_waiting()

    async def _answer(self, calls: list[_Call]) -> None:
        try:
            batch = {name: np.stack([call.inputs[name] for call in calls]) for name in calls[0].inputs}
            rows = _split(await self._send(batch), len(calls))
        except Exception as error:
            if len(calls) > 1 and _may_concern_one_image(error):
                for call in calls:
                    if not call.result.done():
                        await self._answer([call])
            else:
                for call in calls:
                    if not call.result.done():
                        call.result.set_exception(error)
        except asyncio.CancelledError:
            for call in calls:
                call.result.cancel()
            raise
        else:
            for call, row in zip(calls, rows, strict=True):
                if not call.result.done():
                    call.result.set_result(row)


def _may_concern_one_image(error: Exception) -> bool:
    return isinstance(error, BackendError) and not error.overloaded and error.kind != pb.FAILURE_KIND_UNREACHABLE


def _split(result: Result, count: int) -> list[Result]:
    if any(values.shape[:1] != (count,) for values in result.outputs.values()):
        raise misconfigured("The model did not return one row for each image, though its max_batch_size promises that.")
    return [
        Result({name: values[row] for name, values in result.outputs.items()}, result.version) for row in range(count)
    ]
