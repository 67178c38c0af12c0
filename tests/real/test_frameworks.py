"""One model behind real Triton, MLServer, KServe and LitServe."""

from contextlib import ExitStack

import numpy as np
import pytest
import yaml

from cxrgate_common.v1 import gateway_pb2 as pb
from support.commands import cxrgate, query
from support.gateway import classify, describe, gateway_for
from support.pictures import decoded, picture, png_bytes
from support.servers import TRITON_MODELS, free_port, serve_framework, serve_triton

LABELS = (TRITON_MODELS / "baseline" / "labels.txt").read_text().split()
OPEN_INFERENCE = ["kserve-grpc", "kserve-http", "mlserver-grpc", "mlserver-http"]
RESPONSE = {
    "scores": {label: f"findings[?name=='{label}'].score | [0]" for label in LABELS},
    "scale": 100,
    "version": "product.version",
    "declined": "rejection.reason",
}
TENSORS = {
    "inputs": [{"name": "image", "datatype": "FP32", "shape": [-1, 1, 128, 128]}],
    "outputs": [{"name": "scores", "datatype": "FP32", "shape": [-1, 8]}],
}


@pytest.fixture(scope="module")
def endpoints(tmp_path_factory):
    logs, found = tmp_path_factory.mktemp("servers"), {}
    with ExitStack() as servers:
        for name in ("kserve", "mlserver"):
            http, grpc = servers.enter_context(serve_framework(name, logs / f"{name}.log", ports=2))
            found[f"{name}-http"], found[f"{name}-grpc"] = (
                f"triton+http://127.0.0.1:{http}",
                f"triton://127.0.0.1:{grpc}",
            )
        (port,) = servers.enter_context(serve_framework("litserve", logs / "litserve.log", ready_path="/health"))
        found["litserve"] = f"http://127.0.0.1:{port}/predict"
        port = free_port()
        flags = ["--allow-http=true", "--http-address=127.0.0.1", f"--http-port={port}"]
        triton = servers.enter_context(serve_triton(logs / "triton.log", ["baseline"], flags=flags))
        yield found | {"triton-grpc": triton.endpoint, "triton-http": f"triton+http://127.0.0.1:{port}"}


def test_one_model_gives_the_same_scores_behind_every_server(endpoints, shared, tmp_path):
    models = {name: {"endpoint": endpoints[name], "model": "baseline"} for name in ("triton-grpc", "triton-http")}
    for name in OPEN_INFERENCE:
        models[name] = {"endpoint": endpoints[name], "model": "baseline", "triton": {"labels": LABELS, "batch_size": 4}}
    requests = {"form": {}, "json": {"image": "base64", "field": "input.image"}, "dicom": {"format": "dicom"}}
    for name, request in requests.items():
        models[name] = {"backend": "rest", "endpoint": endpoints["litserve"], "request": request, "response": RESPONSE}
    config, db, nih = tmp_path / "gateway.yaml", tmp_path / "r.duckdb", shared / "data" / "nih"
    config.write_text(yaml.safe_dump({"models": models}))
    for name in models:
        data = (nih / "labels.csv", "--images", nih / "images", "--limit", 12, "--classes", ",".join(LABELS))
        cxrgate("run", "classify", *data, "--config", config, "--model", name, "--name", name, "--db", db, status=0)
    rows = query(db, "SELECT run, list(score ORDER BY case_id, class) AS scores FROM scores GROUP BY run")
    scores = {row["run"]: np.array(row["scores"], float) for row in rows}
    expected = scores["triton-grpc"]
    assert (len(expected), len(set(expected)) > 80) == (12 * 8, True)
    assert {name: bool(np.abs(scores[name] - expected).max() < 1e-5) for name in scores} == dict.fromkeys(models, True)
    versions = {row["run"]: row["model_version"] for row in query(db, "SELECT run, model_version FROM stored_runs")}
    shown = ("triton-http", "kserve-grpc", "kserve-http", "mlserver-grpc", "mlserver-http", "form")
    assert [versions[name] for name in shown] == ["1", None, None, "v1.2", "v1.2", "3.1"]


@pytest.mark.parametrize("server", OPEN_INFERENCE)
async def test_what_the_server_does_not_declare_is_asked_for_and_can_be_given(endpoints, server):
    async with gateway_for(endpoints[server], model="baseline") as gateway:
        assert "list them in order in triton.labels" in (await describe(gateway)).failure.message
    async with gateway_for(endpoints[server], model="undeclared") as gateway:
        assert "triton.inputs and triton.outputs" in (await describe(gateway)).failure.message
    scores = []
    for model, tensors in (("baseline", {}), ("undeclared", TENSORS)):
        async with gateway_for(endpoints[server], model=model, triton={"labels": LABELS, **tensors}) as gateway:
            settings = {each.name: each.source for each in (await describe(gateway)).settings}
            scores.append((await classify(gateway, "Edema", image=png_bytes())).scores[0].value)
        assert settings["preprocess.input_range"] == pb.SETTING_SOURCE_ASSUMED
        assert ("triton.inputs" in settings) == bool(tensors)
    assert 0 < scores[0] == scores[1] < 1


@pytest.mark.parametrize("server", OPEN_INFERENCE)
async def test_a_segmenter_is_recognised_from_the_metadata(endpoints, server):
    pixels = picture(0, 128, 128)
    async with gateway_for(endpoints[server], model="segmenter") as gateway:
        response = await gateway.segment(pb.SegmentRequest(model="m", image=pb.Image(data=png_bytes(pixels))))
    assert (decoded(response.mask_png) == (pixels > 127)).all()


@pytest.mark.parametrize("server", [*OPEN_INFERENCE, "triton-http"])
async def test_a_wrong_name_or_version_and_a_broken_model_are_explained(endpoints, server):
    cases = [("absent", {}, "serves no model 'absent'"), ("baseline", {"version": 7}, "version")]
    cases += [("broken", {}, "for every test picture")] * (server != "triton-http")
    for model, options, said in cases:
        async with gateway_for(endpoints[server], model=model, triton={"labels": LABELS, **options}) as gateway:
            failure = (await describe(gateway)).failure
        assert (failure.kind, said in failure.message) == (pb.FAILURE_KIND_MISCONFIGURED, True), failure.message


async def test_a_rest_product_s_refusal_comes_through(endpoints):
    async with gateway_for(endpoints["litserve"], backend="rest", response=RESPONSE) as gateway:
        response = await classify(gateway, "Edema", image=png_bytes(np.zeros((64, 64), np.uint8)))
    assert (response.declined, response.scores[0].outcome) == ("The image is blank", pb.OUTCOME_DECLINED)
