import asyncio
import json
import signal
import socket
import sys
import threading
import urllib.request
from contextlib import asynccontextmanager

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1.gateway_pb2_grpc import GatewayServiceStub
from cxrgate_common.wire import CLIENT_OPTIONS, SERVICE_NAME
from cxrgate_gateway.access import check_exposure
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.gateway import Gateway
from cxrgate_gateway.server import running_server
from support.endpoint import ScriptedEndpoint, error
from support.gateway import QUESTION, chat_request, config_for, noise_png
from support.servers import free_port

SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING
DESCRIBE = pb.DescribeModelRequest(model="m")


@pytest.fixture
def endpoint():
    with ScriptedEndpoint() as server:
        yield server


@asynccontextmanager
async def served(endpoint, **top):
    async with (
        running_server(config_for(endpoint.url, {"drain_seconds": 5, **top})) as address,
        grpc.aio.insecure_channel(address, CLIENT_OPTIONS) as channel,
    ):
        yield channel


async def turn(stream, request=None):
    await stream.write(request or chat_request())
    return await stream.read()


async def status_of(call):
    try:
        await call
    except grpc.aio.AioRpcError as refusal:
        return refusal.code()
    return grpc.StatusCode.OK


async def health(channel):
    return (await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())).status


async def list_services(channel):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    answer = await reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter([request])).read()
    return [service.name for service in answer.list_services_response.service]


async def test_a_stream_keeps_an_image_larger_than_grpcs_default_limit(endpoint):
    image = noise_png(2300, compress_level=0)
    assert len(image) > 4 << 20
    async with served(endpoint) as channel:
        stream = GatewayServiceStub(channel).Chat(metadata=[("x-request-id", "case-7")])
        first = chat_request(images=[image])
        replies = [await turn(stream, first), await turn(stream, pb.ChatRequest(model="m", messages=first.messages))]
    assert [reply.call.request_id for reply in replies] == ["case-7.1", "case-7.2"]
    assert endpoint.raw[0] == endpoint.raw[1]


async def test_a_wrong_request_is_a_status_and_a_backends_fault_is_not(endpoint):
    endpoint.reply = lambda body: error(401)
    async with served(endpoint) as channel:
        stub = GatewayServiceStub(channel)
        assert await status_of(stub.DescribeModel(pb.DescribeModelRequest(model="x"))) == grpc.StatusCode.NOT_FOUND
        assert await status_of(stub.Classify(pb.ClassifyRequest(model="m"))) == grpc.StatusCode.INVALID_ARGUMENT
        assert await status_of(turn(stub.Chat(), pb.ChatRequest(model="m"))) == grpc.StatusCode.INVALID_ARGUMENT
        assert (await turn(stub.Chat())).failure.kind == pb.FAILURE_KIND_UNAUTHORIZED


async def test_a_fault_in_the_gateway_does_not_show_its_text(endpoint, monkeypatch):
    async def broken(self, request):
        raise KeyError("private")

    monkeypatch.setattr(Gateway, "describe_model", broken)
    async with served(endpoint) as channel:
        call = GatewayServiceStub(channel).DescribeModel(DESCRIBE)
        assert await status_of(call) == grpc.StatusCode.INTERNAL
        assert "private" not in await call.details()


async def test_health_and_reflection_are_served(endpoint):
    async with served(endpoint) as channel:
        assert await health(channel) == SERVING
        assert SERVICE_NAME in await list_services(channel)


async def test_a_clients_cancellation_reaches_the_model_server(endpoint):
    arrived, dropped = threading.Event(), threading.Event()

    async def hang(body):
        arrived.set()
        try:
            await asyncio.Event().wait()
        finally:
            dropped.set()

    endpoint.reply = hang
    async with served(endpoint) as channel:
        stream = GatewayServiceStub(channel).Chat()
        await stream.write(chat_request())
        assert await asyncio.to_thread(arrived.wait, 20)
        stream.cancel()
        assert await asyncio.to_thread(dropped.wait, 20)


async def test_tokens_guard_everything_but_health(endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("OLD_TOKEN", "old")
    (tmp_path / "token").write_text("new\n")
    async with served(endpoint, tokens=[{"env": "OLD_TOKEN"}, {"file": tmp_path / "token"}]) as channel:
        stub = GatewayServiceStub(channel)
        for header, accepted in {"Bearer old": True, "bearer new": True, "Bearer ne": False, "old": False}.items():
            status = await status_of(stub.DescribeModel(DESCRIBE, metadata=[("authorization", header)]))
            assert status == (grpc.StatusCode.OK if accepted else grpc.StatusCode.UNAUTHENTICATED)
        assert await status_of(stub.Chat(iter([chat_request()])).read()) == grpc.StatusCode.UNAUTHENTICATED
        assert await status_of(list_services(channel)) == grpc.StatusCode.UNAUTHENTICATED
        assert await health(channel) == SERVING
    assert endpoint.requests == []


@pytest.mark.parametrize("mutual", [False, True])
async def test_tls_admits_whom_it_should_and_probes_have_a_plain_port(endpoint, tmp_path, mutual):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = {"cert_file": issued.cert_chain_pems[0], "key_file": issued.private_key_pem}
    files |= {"client_ca_file": authority.cert_pem} if mutual else {}
    for name, blob in files.items():
        blob.write_to_path(tmp_path / name)
    probes = f"127.0.0.1:{free_port()}"

    def secure(address, client=None):
        identity = (client.private_key_pem.bytes(), client.cert_chain_pems[0].bytes()) if client else ()
        return grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(authority.cert_pem.bytes(), *identity))

    async def admits(channel):
        async with channel:
            return await status_of(GatewayServiceStub(channel).DescribeModel(DESCRIBE)) == grpc.StatusCode.OK

    config = config_for(endpoint.url, {"tls": {name: tmp_path / name for name in files}, "health_listen": probes})
    async with running_server(config) as address, grpc.aio.insecure_channel(probes) as plain:
        assert await admits(secure(address, authority.issue_cert("evaluator")))
        assert await admits(secure(address)) != mutual
        assert await admits(secure(address, trustme.CA().issue_cert("stranger"))) != mutual
        assert not await admits(grpc.aio.insecure_channel(address))
        assert await health(plain) == SERVING
        assert not await admits(plain)


@pytest.mark.parametrize(
    ("top", "said"),
    [
        ({"tls": {"cert_file": __file__, "key_file": __file__}}, "must be a readable PEM certificate"),
        ({"tokens": [{"env": "NOT_SET"}]}, "NOT_SET is empty or not set"),
        ({"models": {"m": {"endpoint": "http://127.0.0.1:1/v1", "api_key": {"env": "NOT_SET"}}}}, "NOT_SET"),
    ],
)
async def test_a_missing_secret_stops_the_server_from_starting(endpoint, top, said):
    with pytest.raises(ConfigError, match=said):
        await served(endpoint, **top).__aenter__()


@pytest.mark.parametrize("listen", ["0.0.0.0:50051", "[::]:50051", "gateway.example:50051"])
def test_serving_beyond_loopback_needs_authentication_or_the_flag(listen):
    def check(**top):
        check_exposure(config_for("http://127.0.0.1:1/v1", {"listen": listen, **top}))

    tls = {"cert_file": "a", "key_file": "b"}
    for open_to_all in ({}, {"tls": tls}):
        with pytest.raises(ConfigError, match="--allow-unauthenticated"):
            check(**open_to_all)
    check(allow_unauthenticated=True)
    check(tokens=[{"env": "TOKEN"}])
    check(tls=tls | {"client_ca_file": "c"})


@pytest.mark.parametrize("key", ["listen", "health_listen", "metrics_listen"])
async def test_a_port_in_use_is_a_clear_error(endpoint, key):
    holder = socket.create_server(("127.0.0.1", 0), reuse_port=True)
    with holder, pytest.raises(ConfigError, match=f"already in use.*`{key}`"):
        await served(endpoint, **{key: f"127.0.0.1:{holder.getsockname()[1]}"}).__aenter__()


async def test_a_conversation_outlives_its_connections_age(endpoint):
    async with served(endpoint, max_connection_age_seconds=1) as channel:
        stream = GatewayServiceStub(channel).Chat()
        await turn(stream)
        await asyncio.wait_for(channel.wait_for_state_change(grpc.ChannelConnectivity.READY), 20)
        assert (await turn(stream)).text == "Answer: 1"


async def test_metrics_count_requests_outcomes_retries_and_tokens(endpoint):
    script = iter([error(429, headers={"retry-after-ms": "1"}), "ok", error(400)])
    endpoint.reply = lambda body: next(script)
    address = f"127.0.0.1:{free_port()}"
    async with served(endpoint, metrics_listen=address) as channel:
        stream = GatewayServiceStub(channel).Chat()
        await turn(stream)
        await turn(stream)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics") as page:
            lines = set(page.read().decode().splitlines())
    assert lines >= {
        'cxrgate_requests_total{method="chat",model="m",outcome="answered"} 1.0',
        'cxrgate_requests_total{method="chat",model="m",outcome="rejected"} 1.0',
        'cxrgate_retries_total{model="m",reason="overloaded"} 1.0',
        'cxrgate_tokens_total{direction="input",model="m"} 100.0',
        'cxrgate_latency_seconds_count{model="m"} 1.0',
        'cxrgate_queue_seconds_count{model="m"} 3.0',
    }


async def test_serve_logs_json_and_drains_on_sigterm(endpoint, tmp_path):
    probes = f"127.0.0.1:{free_port()}"
    (tmp_path / "gateway.yaml").write_text(f"health_listen: {probes}\nmodels:\n  m:\n    endpoint: {endpoint.url}\n")
    command = ("-m", "cxrgate", "serve", "--config", tmp_path / "gateway.yaml", "--listen", "127.0.0.1:0")
    process = await asyncio.create_subprocess_exec(sys.executable, *command, stderr=asyncio.subprocess.PIPE)
    try:
        address = json.loads(await process.stderr.readline())["listen"]
        async with (
            asyncio.timeout(60),
            grpc.aio.insecure_channel(address) as channel,
            grpc.aio.insecure_channel(probes) as probe,
        ):
            watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
            stream = GatewayServiceStub(channel).Chat(metadata=[("x-request-id", "case-7")])
            await turn(stream)
            assert (await watch.read()).status == SERVING
            process.send_signal(signal.SIGTERM)
            assert (await watch.read()).status == await health(probe) == NOT_SERVING
            assert (await turn(stream)).text == "Answer: 1"
            await stream.done_writing()
            log = (await process.stderr.read()).decode()
            assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
    events = [(line["event"], line.get("request_id")) for line in map(json.loads, log.splitlines())]
    assert events == [("request", "case-7.1"), ("draining", None), ("request", "case-7.2"), ("stopped", None)]
    assert QUESTION not in log
