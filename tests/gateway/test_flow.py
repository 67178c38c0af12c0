import asyncio
import itertools
import random
import threading
import time
from email.utils import formatdate

import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway import flow
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.limits import AdaptiveConcurrency
from support.endpoint import CutConnection, ScriptedEndpoint, error, last_text
from support.gateway import ask, gateway_for
from support.servers import free_port


def gauge(gateway, name):
    return gateway.metrics.registry.get_sample_value(f"cxrgate_{name}", {"model": "m"})


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


async def ask_many(gateway, count, at_once):
    places = asyncio.Semaphore(at_once)

    async def one(number):
        async with places:
            return await ask(gateway, f"question {number}")

    return await asyncio.gather(*map(one, range(count)))


async def never(body):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "soon", "retry-after": "1.5"}, 1.5),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_the_asked_wait_is_read_as_milliseconds_then_seconds_then_a_date(headers, seconds):
    assert HttpError(429, "", headers, ()).wait_seconds == seconds


async def test_no_retry_comes_before_the_asked_wait():
    times = []

    def reply(body):
        times.append(time.monotonic())
        return "ok" if times[1:] else error(429, headers={"retry-after-ms": "150"})

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url) as gateway:
            await ask(gateway)
    assert times[1] - times[0] >= 0.15


async def test_a_wait_of_hours_stops_the_run_instead():
    tomorrow = {"retry-after": formatdate(time.time() + 86400, usegmt=True)}
    with ScriptedEndpoint(lambda body: error(429, headers=tomorrow)) as server:
        async with gateway_for(server.url) as gateway:
            assert (await ask(gateway)).failure.kind == pb.FAILURE_KIND_QUOTA_SPENT


@pytest.mark.parametrize("status", [500, 502, 429, None])
async def test_a_request_that_a_live_server_cannot_serve_fails_alone(status):
    def reply(body):
        if status is None:
            raise CutConnection
        return error(status)

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url, max_attempts=3) as gateway:
            response = await ask(gateway)
    assert (response.failure.kind, response.outcome) == (pb.FAILURE_KIND_RETRIES_EXHAUSTED, pb.OUTCOME_UNSPECIFIED)
    assert response.call.attempts == len(server.requests) == 3


async def test_a_dead_server_behind_a_proxy_is_unreachable():
    with ScriptedEndpoint(lambda body: error(502), models=lambda: error(502)) as server:
        async with gateway_for(server.url) as gateway:
            assert (await ask(gateway)).failure.kind == pb.FAILURE_KIND_UNREACHABLE


async def test_a_server_that_fails_every_call_is_given_up_on_until_it_recovers():
    with ScriptedEndpoint(lambda body: "ok" if last_text(body) == "good" else error(500)) as server:
        async with gateway_for(server.url, max_attempts=1) as gateway:
            kinds = [response.failure.kind for response in await ask_many(gateway, 20, 1)]
            await ask(gateway, "good")
            assert (await ask(gateway)).failure.kind == pb.FAILURE_KIND_RETRIES_EXHAUSTED
    assert kinds == [pb.FAILURE_KIND_RETRIES_EXHAUSTED] * 19 + [pb.FAILURE_KIND_UNREACHABLE]


async def test_a_restart_is_survived(monkeypatch):
    monkeypatch.setattr(flow, "FAULT_WAITS", (0.05, 2.5))
    port = free_port()
    async with gateway_for(f"http://127.0.0.1:{port}/v1") as gateway:
        call = asyncio.create_task(ask(gateway))
        labels = {"model": "m", "reason": "fault"}
        await until(lambda: gateway.metrics.registry.get_sample_value("cxrgate_retries_total", labels))
        with ScriptedEndpoint(port=port):
            assert (await call).text == "Answer: 1"


async def test_a_deadline_ends_an_attempt_and_names_the_setting():
    with ScriptedEndpoint(never) as server:
        async with gateway_for(server.url, timeout_seconds=0.05) as gateway:
            response = await ask(gateway)
    assert (response.failure.kind, response.call.attempts) == (pb.FAILURE_KIND_RETRIES_EXHAUSTED, 3)
    assert "timeout_seconds" in response.failure.message


async def test_the_default_limit_lets_256_calls_through_at_once():
    everyone = asyncio.Barrier(256)

    async def reply(body):
        await everyone.wait()
        return "ok"

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url) as gateway, asyncio.timeout(30):
            assert {response.text for response in await ask_many(gateway, 256, 256)} == {"ok"}


async def test_concurrency_backs_off_to_what_the_server_takes_and_recovers():
    capacity, busy = 4, 0

    async def reply(body):
        nonlocal busy
        if busy >= capacity:
            return error(429)
        busy += 1
        await asyncio.sleep(0.01)
        busy -= 1
        return "ok"

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url, max_attempts=30) as gateway:
            assert {response.text for response in await ask_many(gateway, 150, 48)} == {"ok"}
            assert gauge(gateway, "concurrency_limit") < 24
            assert len(server.requests) < 300
            capacity = 1000
            await ask_many(gateway, 300, 48)
            assert gauge(gateway, "concurrency_limit") >= 48


async def test_random_faults_in_a_quarter_of_the_calls_lose_nothing():
    dice = random.Random(0)
    with ScriptedEndpoint(lambda body: error(dice.choice([429, 500, 503])) if dice.random() < 0.25 else "ok") as server:
        async with gateway_for(server.url) as gateway:
            assert {response.text for response in await ask_many(gateway, 300, 32)} == {"ok"}


async def test_overloads_that_come_at_random_leave_the_limit_alone():
    places, dice = AdaptiveConcurrency(1024), random.Random(0)
    for _ in range(40):
        for _ in range(128):
            await places.acquire()
            places.sending()
        for _ in range(128):
            if dice.random() < 0.1:
                places.overloaded(places.in_use)
            places.release()
        assert places.limit == 1024


async def test_a_cancelled_waiter_loses_no_place():
    places = AdaptiveConcurrency(1)
    await places.acquire()
    waiting, admitted, last = (asyncio.create_task(places.acquire()) for _ in range(3))
    await asyncio.sleep(0)
    waiting.cancel()
    places.release()
    admitted.cancel()
    await asyncio.wait_for(last, 5)
    assert places.in_use == 1


async def test_the_rate_limit_is_divided_among_replicas():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url, {"replicas": 4}, requests_per_minute=4800) as gateway:
            await gateway.open_all()
            started = time.monotonic()
            await ask_many(gateway, 11, 11)
    # Twenty a second goes out as five in each quarter of a second.
    assert time.monotonic() - started >= 0.5


async def test_a_rate_below_one_a_second_is_kept():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url, requests_per_minute=0.5) as gateway:
            await ask(gateway)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(ask(gateway), 1.2)
    assert len(server.requests) == 1


async def test_a_slow_model_does_not_starve_another():
    with ScriptedEndpoint(never) as slow, ScriptedEndpoint() as quick:
        models = {"m": {"endpoint": slow.url, "max_concurrency": 2}, "quick": {"endpoint": quick.url}}
        async with gateway_for(slow.url, {"models": models}) as gateway:
            stuck = [asyncio.create_task(ask(gateway)) for _ in range(10)]
            await until(lambda: len(slow.requests) == 2)
            assert (await ask(gateway, model="quick")).text == "Answer: 1"
            assert (gauge(gateway, "in_flight"), gauge(gateway, "queued")) == (2, 8)
            for task in stuck:
                task.cancel()
            await asyncio.wait(stuck)
            assert (gauge(gateway, "in_flight"), gauge(gateway, "queued")) == (0, 0)


async def test_cancelling_a_call_reaches_the_server_and_frees_its_place():
    dropped, calls = threading.Event(), itertools.count()

    async def reply(body):
        if next(calls):
            return "ok"
        try:
            return await never(body)
        finally:
            dropped.set()

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url, max_concurrency=1) as gateway:
            call = asyncio.create_task(ask(gateway))
            await until(lambda: server.requests)
            call.cancel()
            await until(dropped.is_set)
            assert (await ask(gateway)).text == "ok"
