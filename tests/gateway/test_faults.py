import asyncio
import base64
import logging
import ssl

import pytest
import trustme
from aiohttp import web

from cxrgate_common.v1 import gateway_pb2 as pb
from support.endpoint import CutConnection, ScriptedEndpoint, completion, error
from support.gateway import ask, describe, gateway_for, noise_png
from support.servers import free_port


def cut():
    raise CutConnection


async def failure_from(reply, **endpoint):
    with ScriptedEndpoint(reply, **endpoint) as server:
        async with gateway_for(server.url) as gateway:
            return (await ask(gateway)).failure, len(server.requests)


@pytest.mark.parametrize(
    "fault",
    [
        *(lambda status=status: error(status) for status in (408, 409, 429, 500, 502, 503, 504, 529)),
        lambda: error(429, "You exceeded your current quota", code="rate_limit_exceeded"),
        cut,
        lambda: web.Response(text='{"choices": ['),
        lambda: web.Response(text="<html>Sign in</html>"),
        lambda: {"choices": []},
        lambda: {"choices": [{"message": {"content": 7}}]},
        lambda: {"error": {"message": "upstream fault", "code": 502}},
        lambda: completion("Answer: 1, bu", finish_reason="abort"),
    ],
)
async def test_a_passing_fault_is_retried(fault):
    script = iter([fault, fault, lambda: "ok"])
    with ScriptedEndpoint(lambda body: next(script)()) as server:
        async with gateway_for(server.url) as gateway:
            response = await ask(gateway, images=[noise_png(300)])
    assert (response.text, response.call.attempts, len(set(server.raw))) == ("ok", 3, 1)


@pytest.mark.parametrize(
    ("status", "message", "code", "kind", "fix"),
    [
        (401, "no", None, pb.FAILURE_KIND_UNAUTHORIZED, "CXRGATE_API_KEY"),
        (403, "no", None, pb.FAILURE_KIND_UNAUTHORIZED, "api_key"),
        (400, "API key not valid. Please pass a valid API key.", None, pb.FAILURE_KIND_UNAUTHORIZED, "api_key"),
        (429, "spent", "insufficient_quota", pb.FAILURE_KIND_QUOTA_SPENT, "add credit"),
        (404, "The model `m` does not exist.", None, pb.FAILURE_KIND_MISCONFIGURED, "it lists scripted"),
        (400, "Model m not found", None, pb.FAILURE_KIND_MISCONFIGURED, "it lists scripted"),
        (400, "At most 1 image(s) may be provided in one prompt.", None, pb.FAILURE_KIND_MISCONFIGURED, "--limit-mm"),
        (400, "m is not a multimodal model", None, pb.FAILURE_KIND_MISCONFIGURED, "vision-language"),
        (400, 'Unknown name "seed": Cannot find field.', None, pb.FAILURE_KIND_MISCONFIGURED, "extra_body"),
        (400, "This model's maximum context length is 4096", None, pb.FAILURE_KIND_REJECTED, "context length"),
        (413, "", None, pb.FAILURE_KIND_REJECTED, "image_max_side"),
    ],
)
async def test_a_lasting_fault_is_asked_once_and_names_its_fix(status, message, code, kind, fix):
    failure, calls = await failure_from(lambda body: error(status, message, code=code))
    assert (failure.kind, calls) == (kind, 1)
    assert fix in failure.message


@pytest.mark.parametrize(
    "body",
    [
        '{"error": {"message": "the cause"}}',
        '{"error": "the cause"}',
        '[{"error": {"code": 400, "message": "the cause"}}]',
        '{"object": "error", "message": "the cause"}',
        '{"detail": "the cause"}',
        "<html><body><h1>the cause</h1></body></html>",
        "the cause",
    ],
)
async def test_every_shape_of_error_gives_its_message(body):
    failure, _ = await failure_from(lambda _: web.Response(status=400, text=body))
    assert failure.message.endswith("(HTTP 400: the cause).")


async def test_an_address_without_v1_gets_the_hint():
    with ScriptedEndpoint(lambda body: web.Response(status=404)) as server:
        async with gateway_for(server.origin) as gateway:
            assert "usually ends in /v1" in (await ask(gateway)).failure.message


async def test_a_redirect_is_not_followed():
    with ScriptedEndpoint() as elsewhere:
        moved = {"location": f"{elsewhere.url}/chat/completions"}
        failure, _ = await failure_from(lambda body: web.Response(status=307, headers=moved))
    assert (failure.kind, elsewhere.requests) == (pb.FAILURE_KIND_MISCONFIGURED, [])


@pytest.mark.parametrize("status", [400, 401, 404, 500])
async def test_a_server_that_repeats_the_request_leaks_nothing(status, monkeypatch, caplog):
    secrets = {"KEY": "the-key-1234", "TENANT": "the-tenant-5678"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    image = noise_png(64)
    caplog.set_level(logging.DEBUG)

    def repeat(body):
        sent = server.headers[-1]
        return error(status, f"{sent['authorization']} {sent['x-tenant']} {server.paths[-1]} {body}")

    with ScriptedEndpoint(repeat) as server:
        url = server.url.replace("//", "//me:the-password@") + "?code=the-query-secret"
        async with gateway_for(url, api_key={"env": "KEY"}, headers={"X-Tenant": {"env": "TENANT"}}) as gateway:
            response = await ask(gateway, images=[image])
            told = f"{response} {await describe(gateway)} {[vars(record) for record in caplog.records]}"
    assert server.paths[0] == "/v1/chat/completions?code=the-query-secret"
    assert "[image]" in response.failure.message
    for secret in (*secrets.values(), "the-password", "the-query-secret", base64.b64encode(image).decode()[40:70]):
        assert secret not in told


async def test_a_login_in_the_address_is_sent_as_basic_authentication():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url.replace("//", "//me:p%40ss@")) as gateway:
            await ask(gateway)
    assert server.headers[0]["authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()


async def test_one_models_missing_key_does_not_stop_another():
    with ScriptedEndpoint() as server:
        models = {"m": {"endpoint": server.url}, "keyed": {"endpoint": server.url, "api_key": {"env": "NOT_SET"}}}
        async with gateway_for(server.url, {"models": models}) as gateway:
            listed = (await gateway.list_models(pb.ListModelsRequest())).models
            assert (await ask(gateway)).text == "Answer: 1"
            assert "NOT_SET" in (await ask(gateway, model="keyed")).failure.message
    assert [model.failure.kind for model in listed] == [0, pb.FAILURE_KIND_MISCONFIGURED]


@pytest.mark.parametrize(
    ("listing", "kind"),
    [
        (("another-name",), 0),
        (lambda: web.Response(status=404), 0),
        (lambda: web.Response(status=500), 0),
        (lambda: web.Response(text="not JSON"), 0),
        (lambda: error(403, "Missing scopes: api.model.read"), 0),
        (lambda: error(401), pb.FAILURE_KIND_UNAUTHORIZED),
        (lambda: error(503, "Loading model"), pb.FAILURE_KIND_UNREACHABLE),
    ],
)
async def test_describing_fails_only_on_a_server_that_is_down_or_refuses_the_key(listing, kind):
    with ScriptedEndpoint(models=listing) as server:
        async with gateway_for(server.url) as gateway:
            model = await describe(gateway)
    assert (model.name, model.failure.kind) == ("m", kind)
    assert list(model.capabilities) == ([] if kind else [pb.CAPABILITY_CHAT, pb.CAPABILITY_CLASSIFY])


async def test_a_closed_port_is_unreachable():
    async with gateway_for(url := f"http://127.0.0.1:{free_port()}/v1") as gateway:
        for failure in ((await describe(gateway)).failure, (await ask(gateway)).failure):
            assert failure.kind == pb.FAILURE_KIND_UNREACHABLE
            assert f"Cannot connect to {url} (connection refused)" in failure.message


async def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ScriptedEndpoint(ssl_context=context) as server:
        async with gateway_for(server.url, ca_file=tmp_path / "ca.pem") as gateway:
            assert (await ask(gateway, images=[noise_png(300)])).text == "Answer: 1"
        async with gateway_for(server.url) as gateway:
            refused = await ask(gateway)
    assert (refused.failure.kind, refused.call.attempts) == (pb.FAILURE_KIND_UNREACHABLE, 1)
    assert "ca_file" in refused.failure.message


async def test_https_to_a_plain_server_says_so():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url.replace("http", "https")) as gateway:
            assert "check whether it is http://" in (await describe(gateway)).failure.message


async def test_a_proxy_variable_is_obeyed_except_for_loopback(monkeypatch):
    with ScriptedEndpoint(lambda body: "proxied") as proxy, ScriptedEndpoint(lambda body: "direct") as server:
        monkeypatch.setenv("http_proxy", proxy.origin)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for url, route in ((server.url, "direct"), ("http://model.invalid/v1", "proxied")):
            async with gateway_for(url) as gateway:
                assert (await ask(gateway)).text == route


@pytest.mark.parametrize(("scheme", "method"), [("http", "POST http://model.invalid/v1"), ("https", "CONNECT model")])
async def test_a_proxy_gets_its_own_password_which_no_message_shows(monkeypatch, scheme, method):
    heads = []

    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv(
            f"{scheme}_proxy", f"http://CORP\\ward:p%40ss-[ü@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        )
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        async with gateway_for(f"{scheme}://model.invalid/v1", max_attempts=1) as gateway:
            message = (await ask(gateway)).failure.message
    assert "407" in message
    assert "ss-" not in message
    assert heads[0].startswith(method)
    logins = [line for line in heads[0].splitlines() if "authorization" in line.lower()]
    assert logins == ["Proxy-Authorization: Basic " + base64.b64encode("CORP\\ward:p@ss-[ü".encode()).decode()]


@pytest.mark.parametrize("address", ["me:hidden#1@127.0.0.1:9", "me:hidden/1@127.0.0.1:9", "me:hidden@127.0.0.1:99999"])
async def test_a_malformed_proxy_variable_is_named_without_its_password(monkeypatch, address):
    monkeypatch.setenv("http_proxy", address)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    async with gateway_for("http://model.invalid/v1") as gateway:
        failure = (await ask(gateway)).failure
    assert failure.kind == pb.FAILURE_KIND_MISCONFIGURED
    assert "proxy variable" in failure.message
    assert "hidden" not in failure.message


async def test_an_address_that_cannot_be_called_is_not_tried_again():
    async with gateway_for(f"http://127.0.0.01:{free_port()}/v1") as gateway:
        response = await ask(gateway)
    assert "not a valid address" in response.failure.message
    assert response.call.attempts == 1


async def test_an_endpoints_path_and_query_are_sent_as_they_were_written():
    with ScriptedEndpoint() as server:
        async with gateway_for(f"{server.origin}/röntgen/v1?code=a%2Fb%3D%3D&sig=c+d/e&ward=<süd>?") as gateway:
            await ask(gateway)
    assert server.paths == ["/r%C3%B6ntgen/v1/chat/completions?code=a%2Fb%3D%3D&sig=c+d/e&ward=%3Cs%C3%BCd%3E?"]
