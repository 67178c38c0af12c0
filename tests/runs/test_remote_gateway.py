import asyncio
import contextlib

import pytest
import trustme
import yaml

from cxrgate.client.serialising import serialised
from cxrgate_common.v1 import gateway_pb2 as pb
from support.bundles import Bundle, asked
from support.commands import cxrgate, query, start, wait_until
from support.endpoint import ScriptedEndpoint
from support.servers import free_port, listens


@contextlib.contextmanager
def gateway(folder, endpoint, port, **more):
    config = folder / f"{port}.yaml"
    config.write_text(
        yaml.safe_dump({"listen": f"127.0.0.1:{port}", "models": {"m": {"endpoint": endpoint.url}}, **more})
    )
    with start("serve", "--config", config) as process:
        try:
            wait_until(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def through(bundle, address, *more):
    return (
        "run",
        "chexpercept",
        bundle.folder,
        "--gateway",
        address,
        "--model",
        "m",
        "--db",
        bundle.folder / "db",
        *more,
    )


def test_a_gateway_restart_in_mid_run_loses_nothing_and_resends_the_images(tmp_path):
    bundle, port = Bundle(tmp_path), free_port()
    model = bundle.erratic_model()

    async def stalling(body):
        await asyncio.sleep(600 if asked(body).endswith("/severity") else 0)
        return model(body)

    with ScriptedEndpoint(stalling) as endpoint:
        with gateway(tmp_path, endpoint, port):
            process = start(*through(bundle, f"127.0.0.1:{port}"))
            wait_until(lambda: len(endpoint.requests) == 14)
        endpoint.reply = model
        with gateway(tmp_path, endpoint, port):
            _, err = process.communicate(timeout=90)
        assert process.returncode == 0, err
    assert len(endpoint.requests) == 18
    again = [raw for raw, body in zip(endpoint.raw, endpoint.requests, strict=True) if "d_0/severity" in asked(body)]
    assert again == [again[0]] * 2
    assert query(tmp_path / "db", "SELECT count(*) AS n FROM responses WHERE outcome = 'answered'") == [{"n": 16}]


def test_mutual_tls_and_a_token_are_needed_and_never_stored(tmp_path, monkeypatch):
    bundle, port, authority = Bundle(tmp_path, paths=["lesion_free"]), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    (tmp_path / "token").write_text("a-long-secret-token\n")
    security = {
        "tls": {"cert_file": "both.pem", "key_file": "both.pem", "client_ca_file": "ca.pem"},
        "tokens": [{"file": "token"}],
    }
    trust = ("--gateway-ca", tmp_path / "ca.pem")
    ours = ("--gateway-cert", tmp_path / "both.pem", "--gateway-key", tmp_path / "both.pem")
    with ScriptedEndpoint(bundle.model()) as endpoint, gateway(tmp_path, endpoint, port, **security):
        command = through(bundle, f"127.0.0.1:{port}", "--gateway-wait", "0.3")
        assert "agree on TLS" in cxrgate(*command, status=2).err
        assert "agree on TLS" in cxrgate(*command, *trust, status=2).err
        assert "wants a valid token" in cxrgate(*command, *trust, *ours, status=2).err
        monkeypatch.setenv("CXRGATE_GATEWAY_TOKEN", "a-long-secret-token")
        assert "no model named 'x'; it has m" in cxrgate(*command, *trust, *ours, "--model", "x", status=2).err
        cxrgate(*command, *trust, *ours, status=0)
    assert "secret-token" not in str(query(tmp_path / "db", "FROM stored_runs"))


@pytest.mark.parametrize("address", ["http://127.0.0.1:8000/v1", "nowhere", "one:1,two:2"])
def test_a_wrong_gateway_address_is_explained(tmp_path, address):
    assert "gateway" in cxrgate(*through(Bundle(tmp_path), address), status=2).err


@pytest.mark.parametrize("sizes", [(), (0,), (1, 125, 126, 127, 128), (16_381, 16_384, 2_100_000)])
def test_images_are_put_on_the_wire_as_protobuf_reads_them(sizes):
    request = pb.ChatRequest(model="m", messages=[pb.Message(text="é", images=[0])])
    images = [bytes([place]) * size for place, size in enumerate(sizes)]
    read = pb.ChatRequest.FromString(serialised(request, "new_images", images))
    request.new_images.extend(pb.Image(data=data) for data in images)
    assert read == request


@pytest.mark.parametrize("kind", [pb.ClassifyRequest, pb.SegmentRequest, pb.DetectRequest])
@pytest.mark.parametrize("size", [0, 127, 2_100_000])
def test_a_single_image_keeps_its_view_on_the_wire(kind, size):
    request = kind(model="m", image=pb.Image(view=pb.VIEW_LATERAL))
    read = kind.FromString(serialised(request, "image", [b"x" * size]))
    assert read == kind(model="m", image=pb.Image(data=b"x" * size, view=pb.VIEW_LATERAL))
