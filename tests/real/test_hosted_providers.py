"""Real LiteLLM against local servers that speak each provider's wire format."""

import base64
import json
import math
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web

from cxrgate_common.v1 import gateway_pb2 as pb
from support.endpoint import CutConnection, ScriptedEndpoint, completion, error
from support.gateway import ask, classify, describe, gateway_for, noise_png
from support.servers import free_port

KEY = "a-key-that-must-stay-hidden"
CONFIGS = {
    "azure": {"model": "my-deployment"},
    "gemini": {"model": "gemini-2.5-flash"},
    "anthropic": {"model": "claude-sonnet-4-5"},
    "bedrock": {"model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "region": "us-east-1"},
}


def answer(provider, text, truncated=False):
    if provider == "azure":
        return completion(text, model="served-1", finish_reason="length" if truncated else "stop")
    if provider == "gemini":
        content = {"role": "model", "parts": [{"text": text}]}
        return {
            "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if truncated else "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 105},
            "modelVersion": "served-1",
        }
    stop = "max_tokens" if truncated else "end_turn"
    if provider == "anthropic":
        return {
            **{"id": "msg_1", "type": "message", "role": "assistant", "model": "served-1", "stop_reason": stop},
            "content": [{"type": "text", "text": text}],
            "usage": {"input_tokens": 100, "output_tokens": 5},
        }
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
        "stopReason": stop,
        "usage": {"inputTokens": 100, "outputTokens": 5, "totalTokens": 105},
    }


def hosted(provider, origin, **more):
    return gateway_for(origin, provider=provider, **{**CONFIGS[provider], "api_key": {"env": "TEST_KEY"}, **more})


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)


@pytest.fixture(params=CONFIGS)
def provider(request):
    return request.param


async def test_an_image_and_the_key_arrive_in_the_providers_own_format(provider):
    image = noise_png()
    with ScriptedEndpoint(lambda body: answer(provider, "Answer: 2")) as server:
        async with hosted(provider, server.origin, headers={"X-Site": "north"}) as gateway:
            reply = await ask(gateway, images=[image], temperature=0, max_tokens=77)
            description = await describe(gateway)
    assert (reply.failure.message, reply.outcome, reply.text) == ("", pb.OUTCOME_ANSWERED, "Answer: 2")
    assert (reply.call.input_tokens, reply.call.output_tokens) == (100, 5)
    assert reply.call.model_version == ("" if provider == "bedrock" else "served-1")
    path, header = {
        "azure": ("/openai/deployments/my-deployment/chat/completions?api-version=", "api-key"),
        "gemini": ("/models/gemini-2.5-flash:generateContent", "x-goog-api-key"),
        "anthropic": ("/v1/messages", "x-api-key"),
        "bedrock": ("/converse", "authorization"),
    }[provider]
    assert path in server.paths[0]
    assert KEY in server.headers[0][header]
    assert server.headers[0]["x-site"] == "north"
    assert base64.b64encode(image) in server.raw[0]
    assert ": 77" in json.dumps(server.requests[0])
    assert "no-log" not in json.dumps(server.requests[0])
    assert KEY not in str(description)


async def test_truncation_is_an_outcome(provider):
    with ScriptedEndpoint(lambda body: answer(provider, "Let me", truncated=True)) as server:
        async with hosted(provider, server.origin) as gateway:
            assert (await ask(gateway)).outcome == pb.OUTCOME_TRUNCATED


async def test_every_retry_is_the_gateways_own(provider):
    script = iter(
        [error(429, headers={"retry-after-ms": "5"}), None, web.Response(text='{"cand'), answer(provider, "ok")]
    )

    def reply(body):
        if (step := next(script)) is None:
            raise CutConnection
        return step

    with ScriptedEndpoint(reply) as server:
        async with hosted(provider, server.origin) as gateway:
            response = await ask(gateway)
    assert (response.text, response.call.attempts, len(server.requests)) == ("ok", 4, 4)


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (401, None, pb.FAILURE_KIND_UNAUTHORIZED),
        (429, "insufficient_quota", pb.FAILURE_KIND_QUOTA_SPENT),
        (404, None, pb.FAILURE_KIND_MISCONFIGURED),
        (307, None, pb.FAILURE_KIND_MISCONFIGURED),
        (400, None, pb.FAILURE_KIND_REJECTED),
    ],
)
async def test_a_refusal_is_asked_once_and_holds_no_key(provider, status, code, kind, capfd):
    refusal = {"code": code, "headers": {"location": "/elsewhere"}}
    with ScriptedEndpoint(lambda body: error(status, f"not with {KEY}", **refusal)) as server:
        async with hosted(provider, server.origin) as gateway:
            failure = (await ask(gateway)).failure
    assert (failure.kind, len(server.requests)) == (kind, 1)
    assert KEY not in failure.message
    assert capfd.readouterr() == ("", "")


async def test_a_closed_port_is_unreachable(provider):
    async with hosted(provider, f"http://127.0.0.1:{free_port()}", max_attempts=2) as gateway:
        assert (await ask(gateway)).failure.kind == pb.FAILURE_KIND_UNREACHABLE


async def test_a_provider_without_logprobs_states_its_probability(provider):
    with ScriptedEndpoint(lambda body: answer(provider, "0.25" if "probability" in str(body) else "No")) as server:
        async with hosted(provider, server.origin) as gateway:
            response = await classify(gateway, "Edema")
    assert response.failure.message == ""
    assert (response.scores[0].value, response.scores[0].method) == (0.25, pb.SCORE_METHOD_STATED_PROBABILITY)


async def test_azure_scores_by_token_probability():
    with ScriptedEndpoint(lambda body: completion("Yes", logprobs=[{"Yes": 0.75, "No": 0.25}])) as server:
        async with hosted("azure", server.origin) as gateway:
            assert (await classify(gateway, "Edema")).scores[0].value == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("provider", "blocked"),
    [
        ("azure", lambda: error(400, "The prompt was filtered", code="content_filter")),
        ("gemini", lambda: {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}),
        ("gemini", lambda: {"candidates": [{"finishReason": "SAFETY"}], "usageMetadata": {"promptTokenCount": 9}}),
        ("bedrock", lambda: answer("bedrock", "Blocked") | {"stopReason": "guardrail_intervened"}),
    ],
)
async def test_a_content_filter_is_an_outcome(provider, blocked):
    with ScriptedEndpoint(lambda body: blocked()) as server:
        async with hosted(provider, server.origin) as gateway:
            assert (await ask(gateway)).outcome == pb.OUTCOME_FILTERED
    assert len(server.requests) == 1


async def test_thinking_is_switched_off_in_the_providers_own_way():
    with ScriptedEndpoint(lambda body: answer("gemini", "ok")) as server:
        async with hosted("gemini", server.origin) as gateway:
            await ask(gateway, thinking=False)
    assert server.requests[0]["generationConfig"]["thinkingConfig"]["thinkingBudget"] == 0


@pytest.mark.parametrize(("on", "effort"), [(True, "medium"), (False, "none")])
async def test_an_azure_deployment_with_its_own_name_gets_the_effort(on, effort):
    with ScriptedEndpoint(lambda body: answer("azure", "ok")) as server:
        async with hosted("azure", server.origin) as gateway:
            assert (await ask(gateway, thinking=on)).text == "ok"
    assert server.requests[0]["reasoning_effort"] == effort


@pytest.mark.parametrize(
    ("provider", "model", "generation", "fix"),
    [
        ("gemini", "gemini-3.1-pro-preview", {"thinking": False}, '{"reasoning_effort": "low"}'),
        ("anthropic", "claude-sonnet-4-5", {"thinking": True, "temperature": 0}, "--temperature server"),
        ("bedrock", CONFIGS["bedrock"]["model"], {"thinking": True, "temperature": 0}, "--temperature server"),
        ("anthropic", "claude-opus-4-7", {"temperature": 0}, "--temperature server"),
        ("azure", "gpt-5", {"temperature": 0}, "--temperature server"),
    ],
)
async def test_a_setting_that_a_model_cannot_obey_is_refused_before_any_call(provider, model, generation, fix):
    with ScriptedEndpoint(lambda body: answer(provider, "ok")) as server:
        async with hosted(provider, server.origin, model=model) as gateway:
            failure = (await ask(gateway, **generation)).failure
    assert (failure.kind, server.requests) == (pb.FAILURE_KIND_MISCONFIGURED, [])
    assert fix in failure.message


async def test_claude_thinks_at_its_own_temperature():
    with ScriptedEndpoint(lambda body: answer("anthropic", "ok")) as server:
        async with hosted("anthropic", server.origin) as gateway:
            assert (await ask(gateway, thinking=True, max_tokens=8192)).text == "ok"
    assert (server.requests[0]["thinking"]["type"], "temperature" in server.requests[0]) == ("enabled", False)


@pytest.mark.parametrize(("no", "score"), [(math.log(0.25), 0.75), (-math.inf, 1), (math.nan, None)])
async def test_gemini_scores_by_token_probability(no, score):
    listed = [{"token": "Yes", "logProbability": math.log(0.75)}, {"token": "No", "logProbability": no}]
    body = answer("gemini", "Yes")
    body["candidates"][0]["logprobsResult"] = {
        "chosenCandidates": listed[:1],
        "topCandidates": [{"candidates": listed}],
    }
    with ScriptedEndpoint(lambda _: body) as server:
        async with hosted("gemini", server.origin) as gateway:
            (found,) = (await classify(gateway, "Edema")).scores
    assert server.requests[0]["generationConfig"] == {"responseLogprobs": True, "logprobs": 20}
    assert (found.value if found.HasField("value") else None) == pytest.approx(score)


async def test_a_key_from_the_providers_usual_variable_leaves_a_reply(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "usual/key+0123")
    with ScriptedEndpoint(lambda body: answer("anthropic", key) | {"model": quote(key, safe="")}) as server:
        async with hosted("anthropic", server.origin, api_key=None) as gateway:
            reply = await ask(gateway)
    assert (reply.text, reply.call.model_version) == ("[secret]", "[secret]")


@pytest.mark.parametrize("data", [b" " * (9 << 20), b"[" * 5000], ids=["large", "deep"])
async def test_a_reply_past_a_limit_is_refused_at_once(provider, data):
    with ScriptedEndpoint(lambda body: web.Response(body=data)) as server:
        async with hosted(provider, server.origin) as gateway:
            assert ((await ask(gateway)).failure.kind, len(server.requests)) == (pb.FAILURE_KIND_REJECTED, 1)


async def test_bedrock_signs_with_the_usual_aws_variables(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "TESTACCESSKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)
    with ScriptedEndpoint(lambda body: answer("bedrock", "ok")) as server:
        async with hosted("bedrock", server.origin, api_key=None) as gateway:
            assert (await ask(gateway)).text == "ok"
    assert server.headers[0]["authorization"].startswith("AWS4-HMAC-SHA256 Credential=TESTACCESSKEY/")


async def test_a_client_cannot_set_the_librarys_own_options():
    with ScriptedEndpoint(lambda body: answer("anthropic", "ok")) as server:
        async with hosted("anthropic", server.origin) as gateway:
            failure = (await ask(gateway, extra_body_json='{"ssl_verify": false}')).failure
    assert (failure.kind, server.requests) == (pb.FAILURE_KIND_MISCONFIGURED, [])


def test_a_fresh_process_reaches_only_the_endpoint_and_exits_silently():
    """The hook records and blocks any other look-up or connection, from LiteLLM's import to its exit."""
    program = """
        import asyncio, os, sys

        def guard(event, args):
            host = {"socket.getaddrinfo": lambda: args[0], "socket.connect": lambda: args[1][0]}.get(event)
            if host and host() != "127.0.0.1":
                print("tried", host())
                raise OSError("blocked")

        sys.addaudithook(guard)
        from real.test_hosted_providers import CONFIGS, ScriptedEndpoint, answer, ask, hosted, noise_png

        async def main():
            for provider in CONFIGS:
                with ScriptedEndpoint(lambda body: answer(provider, provider)) as server:
                    async with hosted(provider, server.origin) as gateway:
                        print((await ask(gateway, images=[noise_png()])).text)
            with ScriptedEndpoint() as server:
                async with hosted("bedrock", server.origin, api_key=None) as gateway:
                    print((await ask(gateway)).failure.kind)

        asyncio.run(main())
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        cwd=Path(__file__).parents[1],
        env={"TEST_KEY": KEY, "AWS_SHARED_CREDENTIALS_FILE": "/dev/null", "AWS_CONFIG_FILE": "/dev/null"},
        capture_output=True,
        text=True,
    )
    assert (done.stdout.split(), done.stderr) == ([*CONFIGS, str(pb.FAILURE_KIND_UNAUTHORIZED)], "")
