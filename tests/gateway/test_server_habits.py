"""What particular servers do, in their own words: errors, switches for thinking, and dropping history."""

import pytest
from aiohttp import web

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import THINKING_NOT_OFF, THINKING_NOT_SEEN
from cxrgate_gateway.history import MAY_DROP
from support.endpoint import ScriptedEndpoint, completion, error
from support.gateway import QUESTION, ask, gateway_for, noise_png

STOPS, FAILS, SPENT = pb.FAILURE_KIND_MISCONFIGURED, pb.FAILURE_KIND_REJECTED, pb.FAILURE_KIND_QUOTA_SPENT
TOO_LARGE = "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is "


async def replies_of(reply, times=1, **generation):
    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url) as gateway:
            return [await ask(gateway, **generation) for _ in range(times)], server.requests


@pytest.mark.parametrize(
    ("status", "message", "kind", "fix"),
    [
        (500, "this model is missing data required for image input", STOPS, "vision-language"),
        (400, "Unsupported value: 'temperature' does not support 0 with this model.", STOPS, "--temperature server"),
        (400, "`temperature` is deprecated for this model.", STOPS, "--temperature server"),
        (400, "`temperature` may only be set to 1 when thinking is enabled.", STOPS, "--temperature server"),
        (400, 'Unknown name "seed": Cannot find field.', STOPS, "extra_body: {seed: null}"),
        (400, "You have reached your specified API usage limits.", SPENT, "raise the quota"),
        (400, "image.source.base64: image exceeds 5 MB maximum: 5316784 bytes > 5242880", FAILS, "image_max_side"),
        (400, "Image dimensions exceed max allowed size: 8000 pixels", FAILS, "image_max_side"),
        (400, "Image count 7 exceeds limit 4 per request.", STOPS, "--limit-mm-data-per-request"),
        (400, "Invocation of model ID m with on-demand throughput isn’t supported.", STOPS, "inference profile"),
        (400, "max_tokens=8192 cannot be greater than max_model_len=max_total_tokens=4096.", STOPS, "below 4096"),
        (400, "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens", STOPS, "below 4096"),
        (400, TOO_LARGE + "8192 tokens and your request has 37 input tokens", STOPS, "below 8192"),
        (400, TOO_LARGE + "16384 tokens and your request has 9000 input tokens", FAILS, "lower --max-tokens"),
        (400, "Budget 0 is invalid. This model only works in thinking mode.", STOPS, "leave out --thinking"),
    ],
)
async def test_an_error_that_every_case_would_meet_stops_the_run_and_names_the_fix(status, message, kind, fix):
    settings = {"temperature": 0, "max_tokens": 8192, "extra_body_json": '{"seed": 1}'}
    (reply,), requests = await replies_of(lambda body: error(status, message), **settings)
    assert (reply.failure.kind, len(requests)) == (kind, 1)
    assert fix in reply.failure.message


@pytest.mark.parametrize("fields", [{"type": "insufficient_quota"}, {"code": "project_spend_limit_exceeded"}])
async def test_a_spent_quota_is_known_by_its_type_or_code(fields):
    (reply,), requests = await replies_of(lambda body: web.json_response({"error": fields}, status=429))
    assert (reply.failure.kind, len(requests)) == (SPENT, 1)


async def test_openais_invalid_prompt_is_a_filter():
    (reply,), _ = await replies_of(lambda body: error(400, "Invalid prompt: it was flagged", code="invalid_prompt"))
    assert (reply.outcome, reply.HasField("failure")) == (pb.OUTCOME_FILTERED, False)


async def test_geminis_wait_is_read_from_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600.5s"}]
    busy = [{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}]
    (reply,), _ = await replies_of(lambda body: web.json_response(busy, status=429))
    assert "a wait of 3600 s" in reply.failure.message


def thinking(thinks):
    return completion("Answer: 1", reasoning="Let me see." if thinks else None)


def vllm(body):
    return thinking(body["chat_template_kwargs"]["enable_thinking"])


def ollama(body):
    return thinking(body.get("reasoning_effort") != "none")


def openai(body):
    if "chat_template_kwargs" in body:
        return error(400, "Unknown parameter: 'chat_template_kwargs'.", code="unknown_parameter")
    details = {"reasoning_tokens": 64 * (body.get("reasoning_effort", "none") != "none")}
    return completion("Answer: 1") | {"usage": {"completion_tokens_details": details}}


@pytest.mark.parametrize(
    ("server", "on", "wasted"),
    [(vllm, True, 0), (vllm, False, 0), (ollama, True, 0), (ollama, False, 1), (openai, True, 1), (openai, False, 1)],
)
async def test_thinking_is_switched_in_the_way_that_the_server_obeys(server, on, wasted):
    replies, requests = await replies_of(server, 2, thinking=on)
    assert [(reply.text, list(reply.call.warnings)) for reply in replies] == [("Answer: 1", [])] * 2
    assert len(requests) == 2 + wasted
    assert requests[-1].get("reasoning_effort") == (("medium" if on else "none") if wasted else None)


def old_ollama(body):
    return error(400, "invalid reasoning value: 'none'") if "reasoning_effort" in body else thinking(True)


@pytest.mark.parametrize(
    ("server", "on", "warnings", "calls"),
    [
        (lambda body: thinking(True), False, [THINKING_NOT_OFF], 3),
        (lambda body: "<think>Hm.</think>Answer: 1", False, [THINKING_NOT_OFF], 3),
        (lambda body: "Hm.</think>Answer: 1", False, [THINKING_NOT_OFF], 3),
        (old_ollama, False, [THINKING_NOT_OFF], 4),
        (lambda body: "<think>\n\n</think>Answer: 1", False, [], 2),
        (lambda body: thinking(False), True, [THINKING_NOT_SEEN], 2),
    ],
)
async def test_a_thinking_setting_that_is_not_obeyed_is_warned_of(server, on, warnings, calls):
    replies, requests = await replies_of(server, 2, thinking=on)
    assert ([list(reply.call.warnings) for reply in replies], len(requests)) == ([warnings] * 2, calls)


async def conversation(counts, images=(1, 1, 1, 4, 0), **config):
    """What comes of each turn, as the server reports these input tokens: `ok`, `warns` or `stops`."""
    script, request, shown, results = iter(counts), pb.ChatRequest(model="m"), 0, []
    with ScriptedEndpoint(lambda body: completion("Yes") | {"usage": {"prompt_tokens": next(script)}}) as server:
        async with gateway_for(server.url, **config) as gateway:
            stream = gateway.conversation()
            for new in images[: len(counts)]:
                request.messages.add(role=pb.ROLE_USER, text=QUESTION, images=range(shown, shown := shown + new))
                new_images = [pb.Image(data=noise_png())] * new
                reply = await stream.turn(pb.ChatRequest(model="m", messages=request.messages, new_images=new_images))
                request.messages.add(role=pb.ROLE_ASSISTANT, text="Yes")
                stops = reply.failure.kind == STOPS and "OLLAMA_CONTEXT_LENGTH" in reply.failure.message
                assert reply.text == ("" if stops else "Yes")
                results.append("stops" if stops else "warns" if MAY_DROP in reply.call.warnings else "ok")
    return " ".join(results)


@pytest.mark.parametrize(
    ("counts", "results"),
    [
        ([300, 570, 840, 1880, 1895], "ok ok ok ok ok"),
        ([None] * 3, "ok ok ok"),
        ([1400, 2800, 2790], "ok ok stops"),
        ([1400, 2800, 4096, 4096], "ok ok ok stops"),
        ([300, 570, 840, 1350], "ok ok ok warns"),
        ([100, 100, 100], "ok warns warns"),
        ([1300, 570, 840], "ok warns ok"),
    ],
)
async def test_input_tokens_that_fail_to_grow_show_dropped_history(counts, results):
    assert await conversation(counts) == results


async def test_a_server_that_counts_wrongly_can_be_let_through():
    assert await conversation([1400, 2800, 2790], dropped_history="warn") == "ok ok warns"


async def test_separate_questions_on_one_stream_are_no_history():
    script = iter([500, 400])
    with ScriptedEndpoint(lambda body: completion("Yes") | {"usage": {"prompt_tokens": next(script)}}) as server:
        async with gateway_for(server.url) as gateway:
            stream = gateway.conversation()
            for texts in (["One"], ["Two", "Three"]):
                messages = [pb.Message(role=pb.ROLE_USER, text=text) for text in texts]
                reply = await stream.turn(pb.ChatRequest(model="m", messages=messages))
    assert (reply.text, list(reply.call.warnings)) == ("Yes", [])
