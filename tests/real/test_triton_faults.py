"""Errors, full queues, batches, versions, restarts and TLS on real Triton."""

import asyncio
import re

import numpy as np
import pytest
import trustme

from cxrgate_common.errors import ImageError
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.config import GatewayConfig
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.gateway import Gateway
from support.servers import serve_triton
from support.triton_models import Backends, failure, grey, scores, tensor, write_model

TENSORS = tensor("input", "image", "FP32", [1, 4, 4]) + tensor(
    "output", "out", "FP32", [2], ', label_filename: "labels.txt"'
)
LABELS = "level\nbatch\n"
FRAGILE = """
time.sleep(0.05)
if (abs(x.mean(axis=(1, 2, 3)) * 255 - 13) < 0.1).any():
    raise ValueError("unlucky picture")
return [[image.mean(), len(x) / 10] for image in x]
"""
ONE_PLACE_QUEUE = "dynamic_batching { default_queue_policy { max_queue_size: 1 } }"
VERSION = "return [[version / 10, 0.9]] * len(x)"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    write_model(repository, "fragile", TENSORS, FRAGILE, labels=LABELS)
    write_model(repository, "narrow", TENSORS + ONE_PLACE_QUEUE, FRAGILE, labels=LABELS, batch=1)
    write_model(repository, "versions", TENSORS + "version_policy { all {} }", VERSION, labels=LABELS, versions=(2, 10))
    write_model(repository, "broken", TENSORS, "raise ValueError('no weights')", labels=LABELS)
    for name in ("upgraded", "unloaded", "swapped"):
        write_model(repository, name, TENSORS, VERSION, labels=LABELS)
    return repository


@pytest.fixture(scope="module")
def server(repository, tmp_path_factory):
    models = ["fragile", "narrow", "versions", "broken", "upgraded"]
    with serve_triton(tmp_path_factory.mktemp("log") / "log", models, repository=repository) as triton:
        yield triton


@pytest.fixture
async def backend(server):
    async with Backends(server.endpoint) as backends:
        yield backends


async def test_an_unknown_model_s_message_lists_those_served(backend):
    await failure(backend("fragil").describe(), "MISCONFIGURED", "no model 'fragil'.*broken, fragile, narrow, upgraded")
    await failure(backend("unloaded").describe(), "MISCONFIGURED", "has not loaded 'unloaded'.*fragile")
    await failure(backend("versions", triton={"version": 3}).describe(), "MISCONFIGURED", "version to 2 or 10")


@pytest.mark.parametrize(
    "inputs",
    [
        {"image": np.zeros((1, 1, 5, 4), np.float32)},
        {"image": np.zeros((1, 1, 4, 4), np.uint8)},
        {"picture": np.zeros((1, 1, 4, 4), np.float32)},
        {"image": np.zeros((9, 1, 4, 4), np.float32)},
    ],
    ids=["shape", "type", "name", "batch size"],
)
async def test_a_wrong_tensor_is_a_misconfiguration_and_not_retried(server, inputs):
    connection = Connection(TritonConfig(endpoint=server.endpoint, model="fragile"))
    error = await failure(connection.infer(inputs, "out"), "MISCONFIGURED", "The server refused the request")
    await connection.aclose()
    assert not error.retry


async def test_a_model_that_always_raises_is_found_out_before_any_image(backend):
    await failure(backend("broken").describe(), "MISCONFIGURED", "no weights")


async def test_waiting_images_share_batches_and_bad_ones_fail_alone(backend):
    model = backend("fragile")
    assert await scores(model, grey(7), "batch") == pytest.approx([0.1])
    calls = [scores(model, grey(level), "level", "batch") for level in range(40)]
    *results, unreadable = await asyncio.gather(*calls, scores(model, b"junk", "level"), return_exceptions=True)
    error = results.pop(13)
    assert isinstance(unreadable, ImageError)
    assert "unlucky picture" in str(error)
    assert (error.kind, error.overloaded) == (pb.FAILURE_KIND_RETRIES_EXHAUSTED, False)
    assert [round(level * 255) for level, _ in results] == [level for level in range(40) if level != 13]
    assert max(batch for _, batch in results) > 0.15


async def test_a_full_queue_is_an_overload_and_not_a_dead_server(backend):
    model = backend("narrow")
    await model.describe()
    results = await asyncio.gather(*(scores(model, grey(1), "level") for _ in range(30)), return_exceptions=True)
    errors = [result for result in results if isinstance(result, BackendError)]
    assert 0 < len(errors) < 30
    assert {(error.kind, error.retry, error.overloaded) for error in errors} == {
        (pb.FAILURE_KIND_RETRIES_EXHAUSTED, True, True)
    }


async def test_the_gateway_gets_every_answer_through_a_full_queue(server):
    gateway = Gateway(GatewayConfig(models={"narrow": TritonConfig(endpoint=server.endpoint, model="narrow")}))
    findings = [pb.Finding(label="level")]
    requests = [
        pb.ClassifyRequest(model="narrow", image=pb.Image(data=grey(n)), findings=findings) for n in range(20, 40)
    ]
    await gateway.describe_model(pb.DescribeModelRequest(model="narrow"))
    responses = await asyncio.gather(*map(gateway.classify, requests))
    await gateway.aclose()
    assert [round(response.scores[0].value * 255) for response in responses] == list(range(20, 40))
    assert max(response.call.attempts for response in responses) > 1


@pytest.mark.parametrize(("options", "version"), [({}, "10"), ({"version": 2}, "2")])
async def test_the_latest_version_answers_unless_one_is_pinned(backend, options, version):
    model = backend("versions", triton=options)
    response = await model.classify(grey(1), [pb.Finding(label="level")])
    assert (await model.describe()).version == response.call.model_version == version
    assert response.scores[0].value == pytest.approx(int(version) / 10)


async def test_a_new_version_is_reported_and_read_with_its_own_labels(backend, server, repository):
    model = backend("upgraded")
    assert await scores(model, grey(1), "level") == pytest.approx([0.1])
    write_model(repository, "upgraded", TENSORS, VERSION, labels="batch\nlevel\n", versions=(2,))
    with server.client() as client:
        client.load_model("upgraded")
    response = await model.classify(grey(1), [pb.Finding(label="level")])
    assert (response.call.model_version, response.scores[0].value) == ("2", pytest.approx(0.9))


async def test_a_stopped_server_is_unreachable_and_a_model_swapped_meanwhile_is_noticed(repository, tmp_path):
    models = ["versions", "swapped"]
    with serve_triton(tmp_path / "first", models, repository=repository) as first:
        backends = Backends(first.endpoint)
        same, swapped, probed = backends("versions"), backends("swapped"), backends("swapped")
        for model in (same, swapped, probed):
            await model.describe()
    async with backends:
        for model in (same, swapped):
            error = await failure(scores(model, grey(1), "level"), "UNREACHABLE", "Cannot reach Triton")
            assert error.retry
            assert not error.overloaded
        write_model(repository, "swapped", TENSORS, VERSION, labels="batch\nlevel\n")
        with serve_triton(tmp_path / "second", models, repository=repository, port=first.port):
            for model in (same, swapped, probed):
                await asyncio.wait_for(model._connection._client._channel.channel_ready(), 30)
            assert await scores(same, grey(1), "level") == [1]
            # The gateway's probe, or another client, may have the model described before the next call.
            described = await probed.describe()
            assert re.fullmatch(r"1 \(\w+: other triton\.labels\)", described.version)
            for model in (swapped, probed):
                response = await model.classify(grey(1), [pb.Finding(label="level")])
                assert response.call.model_version == described.version


async def test_tls_with_a_private_authority_and_a_required_header(repository, tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    flags = [
        "--grpc-use-ssl=true",
        f"--grpc-server-cert={tmp_path / 'cert.pem'}",
        f"--grpc-server-key={tmp_path / 'key.pem'}",
        "--grpc-restricted-protocol=inference:key=open-sesame",
    ]
    trusting = {"ca_file": tmp_path / "ca.pem"}
    with serve_triton(tmp_path / "log", ["versions"], repository=repository, flags=flags) as server:
        async with Backends(server.endpoint.replace("triton:", "tritons:")) as backend:
            admitted = backend("versions", **trusting, headers={"Triton-Grpc-Protocol-Key": "open-sesame"})
            assert await scores(admitted, grey(1), "level") == [1]
            await failure(backend("versions", **trusting).describe(), "UNAUTHORIZED", "headers")
            await failure(backend("versions").describe(), "UNREACHABLE", "Cannot reach")
            await failure(backend("versions", endpoint=server.endpoint).describe(), "UNREACHABLE", "tritons://")
