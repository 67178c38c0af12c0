import base64
import html
import json
import logging
from urllib.parse import quote, quote_plus

import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.openai.backend import OpenAiBackend
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.scrub import Scrubber, scrub
from support.endpoint import ScriptedEndpoint, completion, error
from support.gateway import ask, classify, describe, gateway_for

KEY = "Zq7/Wx9+Kp2=&\"'<Vb4"
ESCAPES = {
    "plain": str,
    "url": lambda key: quote(key, safe=""),
    "url, lower case": lambda key: quote(key).replace("%2B", "%2b").replace("%3D", "%3d"),
    "url, twice": lambda key: quote_plus(quote_plus(key)),
    "url, every character": lambda key: "".join(f"%{ord(each):02X}" for each in key),
    "json": lambda key: json.dumps(key)[1:-1].replace("/", "\\/").replace("+", "\\u002B"),
    "json, twice": lambda key: json.dumps(json.dumps(key)[1:-1].replace("/", "\\/"))[1:-1],
    "html": lambda key: html.escape(key).replace("/", "&#47;").replace("+", "&plus;"),
    "html, twice": lambda key: html.escape(html.escape(key)),
    "source code": lambda key: "".join(f"\\x{ord(each):02x}" for each in key),
    "lower case": str.lower,
    "hexadecimal": lambda key: key.encode().hex(),
}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("KEY", KEY)


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_a_key_is_found_however_it_is_escaped(escape):
    assert scrub(f"no key {escape(KEY)} here", [KEY]) == "no key [secret] here"


@pytest.mark.parametrize("before", ["", "Bearer ", "me: key="])
def test_a_key_is_found_inside_base64(before):
    said = scrub(base64.b64encode(f"{before}{KEY}".encode()).decode(), [KEY])
    assert "[secret]" in said
    assert len(said) <= len("[secret]") + 2 * len(before) + 8


async def test_a_key_leaves_every_field_of_a_reply():
    echo = quote(KEY, safe="")
    tokens = [
        {"Yes": 0.5, "No": 0.4, echo: 0.1},
        *({piece: 1} for piece in (" ", echo[:9], echo[9:20], echo[20:], ".")),
    ]
    body = completion(f"Yes {echo}.", model=f"v1-{echo}", finish_reason=echo, reasoning=echo, logprobs=tokens)
    with ScriptedEndpoint(lambda _: body) as server:
        async with gateway_for(server.url, api_key={"env": "KEY"}) as gateway:
            reply, scored = await ask(gateway), await classify(gateway, "Edema")
    assert (reply.call.model_version, reply.finish_reason) == ("v1-[secret]", "[secret]")
    assert "".join(position.chosen for position in reply.logprobs) == reply.text == "Yes [secret]."
    assert scored.scores[0].value == pytest.approx(5 / 9)
    assert not any(part in f"{reply}{scored}" for part in ("Zq7", "Kp2", "Vb4"))


async def test_a_key_stays_out_of_the_log_of_retries(caplog):
    caplog.set_level(logging.DEBUG)
    with ScriptedEndpoint(lambda body: error(500, f"upstream /v1?k={quote(KEY, safe='')}")) as server:
        async with gateway_for(server.url, api_key={"env": "KEY"}, max_attempts=2) as gateway:
            told = f"{await ask(gateway)} {[vars(record) for record in caplog.records]}"
    assert told.count("k=[secret]") >= 2
    assert "Wx9" not in told


async def test_a_backend_that_scrubs_nothing_leaks_nothing(monkeypatch, caplog):
    async def careless_description(self):
        return pb.Model(version=KEY, labels=["Edema", KEY], settings=[pb.Setting(name="checkpoint", value=KEY)])

    async def careless_chat(self, turns, generation):
        if turns[0].text == "fail":
            raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, f"refused {KEY}", retry=True)
        return pb.ChatResponse(call=pb.Call(warnings=[f"old key {KEY}"]))

    monkeypatch.setattr(OpenAiBackend, "describe", careless_description)
    monkeypatch.setattr(OpenAiBackend, "chat", careless_chat)
    caplog.set_level(logging.DEBUG)
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url, api_key={"env": "KEY"}, max_attempts=2) as gateway:
            model, reply, failed = await describe(gateway), await ask(gateway), await ask(gateway, "fail")
    assert (list(model.labels), list(reply.call.warnings)) == (["Edema", "[secret]"], ["old key [secret]"])
    assert "refused [secret]" in failed.failure.message
    assert "Wx9" not in f"{model}{[vars(record) for record in caplog.records]}"


@pytest.mark.parametrize(
    ("secret", "text", "version"),
    [
        ("sk-1234", "[secret]", "[secret]"),
        ("password", "password", "[secret]"),
        ("ollama", "ollama", "ollama"),
        ("123456", "123456", "123456"),
        ("medgemma-27b-it", "medgemma-27b-it", "medgemma-27b-it"),
    ],
)
def test_a_word_a_number_or_the_models_own_name_is_not_taken_for_a_key(secret, text, version):
    reply = pb.ChatResponse(text=secret, call=pb.Call(model_version=secret))
    Scrubber([secret], public=["google/medgemma-27b-it"]).scrub_message(reply)
    assert (reply.text, reply.call.model_version) == (text, version)
