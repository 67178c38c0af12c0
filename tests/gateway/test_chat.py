import asyncio
import base64
import io
import json
import threading

import grpc
import pytest
from aiohttp import web
from PIL import Image, PngImagePlugin

from cxrgate_common import imaging
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway import gateway as gateway_module
from cxrgate_gateway.errors import RequestError
from support.endpoint import ScriptedEndpoint, completion, error
from support.gateway import QUESTION, ask, chat_request, describe, gateway_for, noise_png


async def exchange(reply, *args, config=None, **options):
    with ScriptedEndpoint(reply if callable(reply) else lambda body: reply) as server:
        async with gateway_for(server.url, **(config or {})) as gateway:
            return await ask(gateway, *args, **options), server


def pixels(data):
    return Image.open(io.BytesIO(data)).convert("L").tobytes()


def sent_images(body):
    parts = [
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    ]
    return [base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts if "image_url" in part]


async def test_only_what_is_set_is_sent():
    _, server = await exchange("ok", config={"model": "org/served"})
    assert server.requests == [{"model": "org/served", "messages": [{"role": "user", "content": QUESTION}]}]


async def test_generation_settings_go_where_servers_read_them():
    extra = '{"top_p": 0.5, "chat_template_kwargs": {"style": "brief"}}'
    _, server = await exchange("ok", temperature=0, max_tokens=9, thinking=False, top_logprobs=3, extra_body_json=extra)
    fields = {name: value for name, value in server.requests[0].items() if name not in ("model", "messages")}
    assert fields == {
        **{"temperature": 0, "max_tokens": 9, "logprobs": True, "top_logprobs": 3, "top_p": 0.5},
        "chat_template_kwargs": {"enable_thinking": False, "style": "brief"},
    }


async def test_the_config_can_add_a_field_and_remove_one():
    _, server = await exchange("ok", temperature=0, config={"extra_body": {"temperature": None, "seed": 1}})
    assert server.requests[0].keys() == {"model", "messages", "seed"}


async def test_images_are_sent_once_and_history_stays_byte_identical():
    images = [noise_png(300, seed=1), noise_png(8, seed=2)]
    first = chat_request('Say "é"\n', images[:1])
    second = pb.ChatRequest(model="m", new_images=[pb.Image(data=images[1])], messages=first.messages)
    second.messages.add(role=pb.ROLE_ASSISTANT, text="Answer: 1")
    second.messages.add(role=pb.ROLE_USER, images=[1, 0])
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url) as gateway:
            conversation = gateway.conversation()
            await conversation.turn(first)
            await conversation.turn(second)
    assert server.raw[1].startswith(server.raw[0].removesuffix(b"]}"))
    assert server.requests[1]["messages"][0]["content"][0] == {"type": "text", "text": 'Say "é"\n'}
    assert list(map(pixels, sent_images(server.requests[1]))) == [pixels(images[place]) for place in (0, 1, 0)]
    assert "transfer-encoding" not in server.headers[1]


async def test_only_pixels_reach_the_model():
    text = PngImagePlugin.PngInfo()
    text.add_text("Patient", "SURNAME")
    _, server = await exchange("ok", images=[noise_png(pnginfo=text)])
    assert b"SURNAME" not in sent_images(server.requests[0])[0]


async def test_image_detail_and_size_are_applied_and_recorded():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url, image_detail="high", image_max_side=32, max_concurrency=3) as gateway:
            await ask(gateway, images=[noise_png(64)])
            settings = {each.name: each.value for each in (await describe(gateway)).settings}
    assert server.requests[0]["messages"][0]["content"][1]["image_url"]["detail"] == "high"
    assert Image.open(io.BytesIO(sent_images(server.requests[0])[0])).size == (32, 32)
    assert settings == {
        **{"endpoint": server.url, "model": "m", "image_detail": "high", "image_max_side": "32"},
        **{"max_tokens_field": "auto", "score_method": "auto"},
    }


async def test_a_bad_image_fails_by_its_place_and_costs_no_call():
    response, server = await exchange("ok", images=[noise_png(), b"not a picture"])
    assert (response.failure.kind, response.failure.image, server.requests) == (pb.FAILURE_KIND_BAD_IMAGE, 1, [])


async def test_a_conversation_holds_a_bounded_number_of_bytes(monkeypatch):
    monkeypatch.setattr(gateway_module, "MAX_CONVERSATION_BYTES", 20_000)
    response, _ = await exchange("ok", images=[noise_png(100), noise_png(100)])
    assert (response.failure.kind, response.failure.image) == (pb.FAILURE_KIND_BAD_IMAGE, 1)


@pytest.mark.parametrize(
    "request_",
    [
        pb.ChatRequest(model="m"),
        pb.ChatRequest(model="m", messages=[pb.Message(text="no role")]),
        pb.ChatRequest(model="m", messages=[pb.Message(role=pb.ROLE_USER, images=[0])]),
        chat_request(images=[b"x"] * 65),
        chat_request(temperature=float("nan")),
        chat_request(max_tokens=0),
        chat_request(top_logprobs=21),
        chat_request(extra_body_json="[1]"),
        *(
            chat_request(extra_body_json=json.dumps({field: "x"}))
            for field in ("model", "messages", "stream", "api_base", "base_url", "api_key", "extra_headers")
        ),
    ],
)
async def test_a_malformed_request_is_refused_before_any_call(request_):
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url) as gateway:
            with pytest.raises(RequestError) as caught:
                await gateway.conversation().turn(request_)
    assert (caught.value.code, server.requests) == (grpc.StatusCode.INVALID_ARGUMENT, [])


async def test_a_client_cannot_name_an_address():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url) as gateway:
            with pytest.raises(RequestError, match="it has m") as caught:
                await ask(gateway, model=server.url)
    assert caught.value.code == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize(
    ("body", "outcome", "text"),
    [
        (completion(" Answer: 2\n"), pb.OUTCOME_ANSWERED, " Answer: 2\n"),
        (completion([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]), pb.OUTCOME_ANSWERED, "ab"),
        (completion("ok", finish_reason="eos_token"), pb.OUTCOME_ANSWERED, "ok"),
        (completion("half \ud83d"), pb.OUTCOME_ANSWERED, "half \ufffd"),
        (completion(None), pb.OUTCOME_EMPTY, ""),
        (completion(" \n"), pb.OUTCOME_EMPTY, " \n"),
        (completion(None, finish_reason="tool_calls"), pb.OUTCOME_EMPTY, ""),
        (completion(None, refusal="I cannot."), pb.OUTCOME_REFUSED, "I cannot."),
        (completion("Answer: 1, or", finish_reason="length"), pb.OUTCOME_TRUNCATED, "Answer: 1, or"),
        (completion(None, finish_reason="content_filter"), pb.OUTCOME_FILTERED, ""),
        ({"choices": [{"finish_reason": "content_filter"}]}, pb.OUTCOME_FILTERED, ""),
    ],
)
async def test_each_reply_has_one_outcome_and_is_not_asked_again(body, outcome, text):
    response, server = await exchange(body)
    assert (response.outcome, response.text, len(server.requests)) == (outcome, text, 1)
    assert response.finish_reason == body["choices"][0]["finish_reason"]


async def test_running_out_of_tokens_while_thinking_names_the_setting():
    response, server = await exchange(completion(None, finish_reason="length"))
    assert (response.outcome, len(server.requests)) == (pb.OUTCOME_TRUNCATED, 1)
    assert "raise max_tokens" in response.call.warnings[0]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_thinking_is_kept_apart_from_the_reply(field):
    response, _ = await exchange(completion("Answer: 2", **{field: "Answer: 1?"}))
    assert (response.text, response.reasoning) == ("Answer: 2", "Answer: 1?")


async def test_azures_content_filter_is_an_outcome():
    response, server = await exchange(lambda body: error(400, code="content_filter"))
    assert (response.outcome, response.HasField("failure"), len(server.requests)) == (pb.OUTCOME_FILTERED, False, 1)


async def test_an_echoed_prompt_is_removed_and_noted():
    response, _ = await exchange(f"User: {QUESTION}\nAssistant: Answer: 2")
    assert (response.text, response.echoed_prompt) == ("Answer: 2", True)


async def test_a_call_tells_the_version_the_tokens_and_the_cost():
    prices = {"usd_per_million_tokens": {"input": 2, "output": 10}}
    call = (await exchange(completion("ok", model="v7"), config=prices))[0].call
    assert (call.model_version, call.input_tokens, call.output_tokens, call.attempts) == ("v7", 100, 5, 1)
    assert call.cost_usd == pytest.approx(0.00025)
    uncounted = (await exchange(completion("ok") | {"usage": None}, config=prices))[0].call
    assert not any(map(uncounted.HasField, ("input_tokens", "output_tokens", "cost_usd")))


async def test_a_logprob_that_means_absent_is_left_out_and_minus_infinity_is_kept():
    body = json.dumps(completion("Yes", logprobs=[{"Yes": 1, "No": 0, "Maybe": 0}])).replace("-9999.0", "-Infinity", 1)
    response, _ = await exchange(lambda _: web.Response(text=body), top_logprobs=3)
    assert [each.token for each in response.logprobs[0].likely] == ["Yes", "No"]


def reasoning_model(body):
    if "max_tokens" not in body:
        return "ok"
    return error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")


async def test_the_token_limits_field_switches_once_on_the_error_that_names_it():
    with ScriptedEndpoint(reasoning_model) as server:
        async with gateway_for(server.url) as gateway:
            before = await describe(gateway)
            assert [(await ask(gateway, max_tokens=9)).text for _ in range(2)] == ["ok", "ok"]
            assert await describe(gateway) == before
    assert [body.get("max_completion_tokens") for body in server.requests] == [None, 9, 9]


async def test_a_field_that_was_chosen_does_not_switch():
    response, _ = await exchange(reasoning_model, max_tokens=9, config={"max_tokens_field": "max_tokens"})
    assert response.failure.kind == pb.FAILURE_KIND_MISCONFIGURED


async def test_a_limit_that_is_too_large_does_not_switch_the_field():
    response, server = await exchange(
        lambda body: error(400, "'max_tokens' or 'max_completion_tokens' is too large: 9000"), max_tokens=9000
    )
    assert (response.failure.kind, len(server.requests)) == (pb.FAILURE_KIND_REJECTED, 1)


async def test_a_cancelled_turn_encodes_no_more_of_its_images(monkeypatch):
    encode, begun, go_on = imaging.encode_for_chat, [], threading.Event()

    def held_up(*arguments):
        begun.append(arguments)
        go_on.wait(10)
        return encode(*arguments)

    monkeypatch.setattr(imaging, "encode_for_chat", held_up)
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url) as gateway:
            turn = asyncio.create_task(ask(gateway, images=[noise_png()] * 8))
            while not begun:
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
            go_on.set()
            await asyncio.sleep(0.2)
    assert len(begun) == 1
