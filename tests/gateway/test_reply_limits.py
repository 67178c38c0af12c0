"""Replies past the stated limits, and text that is slow to search."""

import gzip
import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from aiohttp import web

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.reply_limits import MAX_DEPTH, MAX_REPLY_BYTES
from support.endpoint import ScriptedEndpoint, completion
from support.gateway import ask, classify, gateway_for


async def exchange(call, data, status=200, **headers):
    with ScriptedEndpoint(lambda body: web.Response(body=data, status=status, headers=headers)) as server:
        async with gateway_for(server.url) as gateway:
            return await call(gateway), len(server.requests)


def nested(depth):
    parts = '[{"type": "text", "text": ' * depth + '"ok"' + "}]" * depth
    return json.dumps(completion("X")).replace('"X"', parts).encode()


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (lambda: nested(MAX_DEPTH // 2), "nested more than 64 deep"),
        (lambda: nested(500), "nested more than 64 deep"),
        (lambda: b"[" * 1_000_000, "nested more than 64 deep"),
        (lambda: b"[" + b"[]," * 2_000_000 + b"[]]", "2,000,000 arrays and objects"),
        (lambda: json.dumps(completion("a" * MAX_REPLY_BYTES)).encode(), "limit of 8 MiB"),
    ],
)
async def test_a_reply_past_a_limit_fails_its_case_at_the_first_attempt(data, problem):
    reply, calls = await exchange(ask, data())
    assert (reply.failure.kind, calls) == (pb.FAILURE_KIND_REJECTED, 1)
    assert problem in reply.failure.message


@pytest.mark.parametrize("text", ['\\"[{' * 1000 + "\\", "a " * (MAX_REPLY_BYTES // 2 - 200)], ids=["brackets", "long"])
async def test_a_reply_within_the_limits_is_read_whole_also_when_compressed(text):
    data = gzip.compress(json.dumps(completion(text)).encode(), 1)
    reply, _ = await exchange(ask, data, **{"content-encoding": "gzip"})
    assert reply.text == text


@pytest.mark.parametrize(
    "data",
    [
        b'{"error": {"code": %b}}' % (b"[" * 1000 + b"]" * 1000),
        b'{"detail": [{"loc": [%b], "msg": 1}]}' % (b"[" * 1000 + b"]" * 1000),
        b"<p>&#" + b"9" * 5000 + b";",
    ],
    ids=["code", "place", "character"],
)
async def test_an_odd_error_body_is_still_only_an_error(data):
    reply, _ = await exchange(ask, data, 400)
    assert reply.failure.kind == pb.FAILURE_KIND_REJECTED


@pytest.mark.parametrize(
    ("yes", "no", "score"),
    [
        ("-0.1", "NaN", None),
        ("NaN", "-0.1", None),
        ("-0.1", "null", None),
        ("0.00011", "-20", None),
        ("-0.1", "Infinity", None),
        ("-0.1", "9" * 400, None),
        ("0.0001", "-20", 1),
        ("-0.5", "-Infinity", 1),
        ("-Infinity", "-0.5", 0),
        ("-0.5", "-" + "9" * 400, 1),
        ("-Infinity", "-Infinity", None),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_only_a_logarithm_of_a_probability_gives_a_score(yes, no, score):
    body = completion("Yes")
    top = [{"token": "Yes", "logprob": "YES"}, {"token": "No", "logprob": "NO"}]
    body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    data = json.dumps(body).replace('"YES"', yes).replace('"NO"', no).encode()
    response, calls = await exchange(lambda gateway: classify(gateway, "Edema"), data)
    (found,) = response.scores
    assert (found.value if found.HasField("value") else None, calls) == (pytest.approx(score), 1)
    assert found.outcome == (pb.OUTCOME_UNPARSED if score is None else pb.OUTCOME_ANSWERED)


def test_endless_and_slow_replies_fit_under_a_cap_on_memory_and_processor_time():
    """Unbounded, each of these takes gigabytes or minutes."""
    program = """
        import asyncio, json, os, resource, zlib
        from aiohttp import web
        from support.endpoint import ScriptedEndpoint, completion
        from support.gateway import QUESTION, ask, classify, gateway_for

        async def endless(piece):
            while True:
                yield piece()

        def zeros():
            packer = zlib.compressobj(wbits=31)
            first, later = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
            return web.Response(body=first + later * 2000, headers={"content-encoding": "gzip"})

        async def said(reply, call=ask, times=1):
            with ScriptedEndpoint(lambda body: reply()) as server:
                async with gateway_for(server.url, api_key={"env": "KEY"}) as gateway:
                    replies = await asyncio.gather(*(call(gateway) for _ in range(times)))
            print(*{reply.failure.kind for reply in replies})

        async def main():
            await said(lambda: "ready")
            used = int(open("/proc/self/statm").read().split()[5]) * os.sysconf("SC_PAGE_SIZE")
            resource.setrlimit(resource.RLIMIT_DATA, (used + (300 << 20),) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
            score = lambda gateway: classify(gateway, "Edema")
            await said(lambda: web.Response(body=endless(lambda: b" " * 65536)), score, 16)
            await said(lambda: web.Response(body=endless(lambda: b" " * 65536), status=400), ask, 16)
            await said(zeros, ask, 16)
            await said(lambda: web.Response(text="<script " * 8192, status=400), ask, 16)
            await said(lambda: "Well. " + QUESTION * 20_000)
            half = "a" * 400_000
            await said(lambda: completion(half + "b" + half, logprobs=[{half * 4: 1}]), score)

        asyncio.run(main())
    """
    done = subprocess.run(
        [sys.executable, "-c", "import os; os.environ['KEY'] = 'a-long-secret-key'\n" + textwrap.dedent(program)],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["0", *[str(pb.FAILURE_KIND_REJECTED)] * 4, "0", "0"], done.stderr
