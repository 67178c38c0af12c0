import asyncio

import numpy as np
import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.tensors.batching import MAX_BATCH_BYTES, Batcher
from cxrgate_gateway.tensors.server import Result


class Server:
    """Doubles its input, once it is let go."""

    def __init__(self, error=None):
        self.batches, self.cancelled, self.go, self.error = [], 0, asyncio.Event(), error

    async def send(self, inputs):
        self.batches.append([int(row.flat[0]) for row in inputs["x"]])
        try:
            await self.go.wait()
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        if self.error and (inputs["x"] == 2).any():
            raise self.error
        return Result({"y": 2 * inputs["x"]}, "1")


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


async def start(server, sizes, batch_size=4):
    batcher = Batcher(server.send, batch_size, max_in_flight=1)
    calls = [asyncio.create_task(batcher.infer({"x": np.full(size, n, np.uint8)})) for n, size in enumerate(sizes)]
    await settle()
    return calls


async def finish(server, calls):
    server.go.set()
    results = await asyncio.gather(*calls, return_exceptions=True)
    return [int(result["y"][0]) if isinstance(result, Result) else type(result) for result in results]


async def test_a_lone_call_and_a_full_batch_go_at_once_and_the_rest_when_the_server_is_free():
    server = Server()
    calls = await start(server, [1] * 7)
    assert server.batches == [[0], [1, 2, 3, 4]]
    assert await finish(server, calls) == [0, 2, 4, 6, 8, 10, 12]
    assert server.batches[2:] == [[5, 6]]


@pytest.mark.parametrize(("damaged", "batches"), [((), [[0, 1, 2], [3], [4], [5]]), ((2, 3, 4, 5), [[0, 1]])])
async def test_calls_wait_for_each_other_only_while_more_are_being_decoded(damaged, batches):
    server = Server()
    server.go.set()
    batcher = Batcher(server.send, 8, max_in_flight=1)
    decoded = [asyncio.Event() for _ in range(6)]

    async def call(number):
        with batcher.preparing():
            await decoded[number].wait()
            if number in damaged:
                raise ValueError
        return await batcher.infer({"x": np.full(1, number, np.uint8)})

    calls = [asyncio.create_task(call(number)) for number in range(6)]
    await settle()
    for event in decoded:
        event.set()
        await settle()
    assert server.batches == batches
    assert await finish(server, calls) == [ValueError if number in damaged else 2 * number for number in range(6)]


async def test_only_equal_shapes_share_a_batch():
    server = Server()
    assert await finish(server, await start(server, [1, 2, 3, 2])) == [0, 2, 4, 6]
    assert server.batches == [[0], [1, 3], [2]]


async def test_large_pictures_make_smaller_batches():
    server = Server()
    await finish(server, await start(server, [MAX_BATCH_BYTES // 2] * 4))
    assert server.batches == [[0], [1, 2], [3]]


async def test_a_cancelled_call_leaves_its_batch_unharmed_and_is_not_sent_if_still_waiting():
    server = Server()
    calls = await start(server, [1] * 7)
    calls[2].cancel()
    calls[5].cancel()
    assert await finish(server, calls) == [0, 2, asyncio.CancelledError, 6, 8, asyncio.CancelledError, 12]
    assert (server.batches[2:], server.cancelled) == ([[6]], 0)


async def test_a_request_that_nobody_waits_for_is_cancelled_and_frees_its_lane():
    server = Server()
    calls = await start(server, [1, 1])
    calls[0].cancel()
    await settle()
    assert (server.batches, server.cancelled) == ([[0], [1]], 1)
    assert await finish(server, calls[1:]) == [2]


@pytest.mark.parametrize(
    ("overloaded", "expected"), [(False, [0, 2, BackendError, 6]), (True, [0, *[BackendError] * 3])]
)
async def test_a_failed_batch_is_taken_apart_unless_the_server_is_overloaded(overloaded, expected):
    server = Server(BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, "No.", retry=True, overloaded=overloaded))
    assert await finish(server, await start(server, [1] * 4)) == expected


async def test_a_response_with_the_wrong_number_of_rows_is_refused():
    async def send(_):
        return Result({"y": np.zeros((2, 3))}, "1")

    with pytest.raises(BackendError, match="one row for each image"):
        await Batcher(send, 4, max_in_flight=1).infer({"x": np.zeros(1)})
