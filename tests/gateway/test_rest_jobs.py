"""`backend: rest` with a product that takes a job, and is then asked for its result."""

import asyncio

import pytest
from aiohttp import web

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.rest import transport
from support.endpoint import CutConnection
from support.gateway import classify, gateway_for
from support.vendor_api import VendorApi

RESPONSE = {"scores": {"Mass": "mass"}, "declined": "refusal", "failed": "error"}
POLL = {"url": "/jobs/{id}", "done": "state == 'done'", "every_seconds": 0.001}
RUNNING, DONE = {"state": "running", "mass": 0}, {"state": "done", "mass": 0.75}


async def run_job(*replies, poll=None, **keys):
    """The last reply is repeated. One that is a function is called with the server."""
    waiting = list(replies)

    def reply(_):
        answer = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return answer(api) if callable(answer) else answer

    with VendorApi(reply) as api:
        async with gateway_for(api.url, backend="rest", response=RESPONSE, poll=POLL | (poll or {}), **keys) as gateway:
            return await classify(gateway, "Mass"), api


def cut(_):
    raise CutConnection


async def test_a_job_is_polled_until_it_is_done():
    response, api = await run_job({"id": "a/1 b"}, RUNNING, web.Response(status=202), DONE, headers={"x-key": "k"})
    assert (response.scores[0].value, response.call.attempts) == (0.75, 1)
    assert [(each.method, each.path) for each in api.requests] == [
        ("POST", "/predict"),
        *[("GET", "/jobs/a%2F1%20b")] * 3,
    ]
    assert [each.headers["x-key"] for each in api.requests] == ["k"] * 4


async def test_the_job_s_address_comes_from_a_header_or_the_reply_and_the_result_may_have_its_own():
    response, api = await run_job(web.Response(status=202, headers={"location": "jobs/7"}), DONE, poll={"url": None})
    assert (response.scores[0].value, api.requests[1].path) == (0.75, "/jobs/7")
    poll = {"url": "link", "result": "/results/{id}"}
    replies = (lambda api: {"id": 7, "link": f"{api.origin}/s?job=7"}, {"state": "done"}, {"mass": 0.5})
    response, api = await run_job(*replies, poll=poll)
    assert (response.scores[0].value, [each.path for each in api.requests[1:]]) == (0.5, ["/s?job=7", "/results/7"])


async def test_a_failed_poll_is_retried_without_a_second_submission(monkeypatch):
    monkeypatch.setattr(transport, "POLL_SECONDS", 0.5)
    faults = [cut, *(web.Response(status=status) for status in (404, 429, 500)), lambda _: asyncio.sleep(30)]
    response, api = await run_job({"id": 1}, *faults, DONE)
    assert (response.scores[0].value, response.call.attempts >= 5, len(api.posts)) == (0.75, True, 1)


async def test_a_submission_whose_reply_is_lost_is_repeated_under_the_same_idempotency_key():
    response, api = await run_job(cut, {"id": 1}, DONE)
    _, other = await run_job({"id": 1}, DONE)
    first, second, third = (post.headers["idempotency-key"] for post in api.posts + other.posts)
    assert (response.scores[0].value, first == second != third) == (0.75, True)


async def test_calls_at_the_same_time_each_keep_their_own_job():
    failed = set()

    def reply(got):
        if got.method == "POST":
            return {"id": len(api.posts)}
        if got.path not in failed:
            failed.add(got.path)
            return web.Response(status=500)
        return {"state": "done", "mass": int(got.path[-1]) / 10}

    with VendorApi(reply) as api:
        async with gateway_for(api.url, backend="rest", response=RESPONSE, poll=POLL) as gateway:
            responses = await asyncio.gather(*(classify(gateway, "Mass") for _ in range(3)))
            responses.append(await classify(gateway, "Mass"))
    assert sorted(each.scores[0].value for each in responses) == [0.1, 0.2, 0.3, 0.4]


async def test_a_job_that_never_ends_fails_at_the_deadline_and_is_not_submitted_again():
    response, api = await run_job({"id": 1}, RUNNING, poll={"every_seconds": 0.05}, timeout_seconds=0.6)
    assert (response.failure.kind, len(api.posts)) == (pb.FAILURE_KIND_RETRIES_EXHAUSTED, 1)
    assert "did not finish the job in 0.6 s" in response.failure.message


async def test_a_job_can_end_in_a_refusal_or_a_failure():
    assert (await run_job({"id": 1}, RUNNING, {"refusal": ["lateral", "child"]}))[0].declined == "lateral; child"
    assert (await run_job({"refusal": True}))[0].declined == "no reason given"
    failure = (await run_job({"id": 1}, {"error": "no GPU"}))[0].failure
    assert (failure.kind, "no GPU" in failure.message) == (pb.FAILURE_KIND_REJECTED, True)


@pytest.mark.parametrize(
    ("receipt", "poll", "said"),
    [
        ({"job": 1}, {}, "poll.url found null"),
        ({"id": 1}, {"url": None}, "no Location header"),
        ({"id": 1}, {"done": "state"}, 'poll.done found "running", and must give true or false'),
    ],
)
async def test_a_wrong_expression_is_named(receipt, poll, said):
    failure = (await run_job(receipt, RUNNING, poll=poll))[0].failure
    assert (failure.kind, said in failure.message) == (pb.FAILURE_KIND_MISCONFIGURED, True)


async def test_no_reply_can_send_the_key_to_another_server():
    with VendorApi(lambda _: DONE) as other:
        link = f"{other.origin}/jobs/1"
        for replies, poll in [
            ([{"link": link}], {"url": "link"}),
            ([{"link": link.removeprefix("http:")}], {"url": "link"}),
            ([lambda api: {"link": f"{api.origin}@127.0.0.1:{other.port}/"}], {"url": "link"}),
            ([lambda api: {"link": api.origin.replace("http", "https")}], {"url": "link"}),
            ([web.Response(status=202, headers={"location": link})], {"url": None}),
            ([{"id": 1}, DONE | {"link": link}], {"result": "link"}),
            ([{"id": 1}, web.Response(status=303, headers={"location": link})], {}),
        ]:
            response, _ = await run_job(*replies, poll=poll, headers={"x-key": "k"})
            assert response.failure.kind == pb.FAILURE_KIND_MISCONFIGURED
    assert other.requests == []
