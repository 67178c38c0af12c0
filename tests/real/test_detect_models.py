"""`run detect` on the NIH images with lesion masks, through real Triton and the real VLM, and the report of it."""

import json

import numpy as np
import pytest
from scipy.special import expit

from support.browser import browser_page
from support.commands import cxrgate, query
from support.detecting import BLOCK, PICTURE, detect, marks
from support.gateway import gateway_for
from support.servers import free_port, serve_triton
from support.triton_models import grey, write_onnx

# As torchvision exports one: an output each, no batch axis, and no rows where it finds nothing.
DETECTOR = """
detector (float[B, 1, 200, 200] images) => (float[N, 4] boxes, float[N] scores, int64[N] labels) {
    bright = Constant <value = float {0.9}> ()
    spatial = Constant <value = int64[2] {3, 2}> ()
    first = Constant <value = int64[1] {0}> ()
    lit = Greater (images, bright)
    cells = NonZero (lit)
    xy = Gather <axis = 0> (cells, spatial)
    places = Cast <to = 1> (xy)
    low = ReduceMin <axes = [1], keepdims = 0> (places)
    last = ReduceMax <axes = [1], keepdims = 0> (places)
    one = Constant <value = float {1}> ()
    high = Add (last, one)
    corners = Concat <axis = 0> (low, high)
    box = Unsqueeze (corners, first)
    score = ReduceMax <axes = [1, 2, 3], keepdims = 0> (images)
    seen = Greater (score, bright)
    label = Constant <value = int64[1] {1}> ()
    boxes = Compress <axis = 0> (box, seen)
    scores = Compress <axis = 0> (score, seen)
    labels = Compress <axis = 0> (label, seen)
}"""
HEAT_MAP = """
heat (float[N, 1, 200, 200] image) => (float[N, 1, 20, 20] logits) {
    half = Constant <value = float {0.5}> ()
    means = AveragePool <kernel_shape = [10, 10], strides = [10, 10]> (image)
    logits = Sub (means, half)
}"""


@pytest.mark.parametrize(
    ("graph", "labels", "expected", "pixels"),
    [(DETECTOR, "background\nMass\n", (*BLOCK, 1), 0.01), (HEAT_MAP, "Mass\n", (130, 35, expit(0.5)), 5.01)],
    ids=["boxes", "heat_map"],
)
async def test_a_user_s_onnx_detector_marks_the_block_over_grpc_and_http(tmp_path, graph, labels, expected, pixels):
    write_onnx(tmp_path / "net.onnx", graph)
    (tmp_path / "labels.txt").write_text(labels)
    environment, http = {"CXRGATE_ONNX_DETECTOR_FILE": str(tmp_path / "net.onnx")}, free_port()
    flags = ["--allow-http=true", "--http-address=127.0.0.1", f"--http-port={http}"]
    config = {"model": "onnx_detector", "preprocess": {"fit": "pad"}, "triton": {"min_score": 0.5}}
    with serve_triton(tmp_path / "log", ["onnx_detector"], flags=flags, environment=environment) as server:
        for endpoint in (server.endpoint, f"triton+http://127.0.0.1:{http}"):
            async with gateway_for(endpoint, **config) as gateway:
                assert marks(await detect(gateway, "Mass", image=PICTURE), pixels) == [[expected]]
                assert marks(await detect(gateway, "Mass", image=grey(20))) == [[]]


@pytest.fixture(scope="module")
def nih(shared):
    return shared / "data" / "nih" / "lesions.csv", "--images", shared / "data" / "nih" / "images"


def test_check_confirms_the_baseline_s_boxes_and_catches_swapped_axes(triton, tmp_path):
    triton.load("lesion_baseline")
    for given, result in ({}, "pass"), ({"box_format": "yxyx"}, "fail"):
        entry = {"endpoint": triton.endpoint, "triton": given}
        (tmp_path / "config.yaml").write_text(json.dumps({"models": {"lesion_baseline": entry}}))
        ran = cxrgate("check", "--config", tmp_path / "config.yaml", "--model", "lesion_baseline", "--format", "json")
        results = {line["check"]: line["result"] for line in json.loads(ran.out)}
        assert results.pop("box convention") == result
        assert set(results.values()) == {"pass"}


def test_the_baseline_finds_hearts_on_the_nih_images_and_the_report_draws_its_marks(triton, nih, tmp_path):
    triton.load("lesion_baseline")
    db, model = tmp_path / "db", ("--endpoint", triton.endpoint, "--model", "lesion_baseline")
    cxrgate("run", "detect", *nih, *model, "--name", "r", "--db", db, status=0)
    rows = {row["class"]: row for row in query(db, "FROM froc_metrics WHERE marks > 0")}
    assert set(rows) == {"Cardiomegaly", "Consolidation", "Effusion", "Mass", "Nodule"}
    assert {(row["images"], row["coverage"]) for row in rows.values()} == {(80, 1)}
    assert rows["Cardiomegaly"]["pointing_game"] > 0.7
    assert np.mean([rows[name]["cpm"] for name in ("Consolidation", "Effusion")]) > 0.2

    cxrgate("report", "r", "--with-images", "--out", tmp_path / "report.html", "--db", db, status=0)
    with browser_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator(".froc").first.bounding_box()["width"] > 150
        assert page.locator(".radiograph").count() > 0


def test_a_few_go_to_smolvlm_whose_replies_and_convention_are_stored(vlm, nih, tmp_path):
    db, model = tmp_path / "db", ("--endpoint", vlm.url, "--model", vlm.model)
    few = ("--classes", "Consolidation", "--limit", "3", "--max-tokens", "32")
    ran = cxrgate("run", "detect", *nih, *model, *few, "--name", "r", "--db", db, status=0)
    assert "boxes.format = yxyx, boxes.scale = 1000" in ran.err
    calls = query(db, "SELECT reply, finish, input_tokens FROM stored_responses")
    assert len(calls) == 3
    assert all(call["reply"].strip() and call["input_tokens"] > 64 for call in calls)
    # A reply that cannot be read must not pass for "nothing there".
    (flow,) = query(db, "FROM case_flow WHERE class = 'Consolidation'")
    answered = sum(call["finish"] == "answered" for call in calls)
    assert flow["scored"] == answered
    cxrgate("report", "r", "--with-images", "--out", tmp_path / "report.html", "--db", db, status=0)
    assert "boxes.format" in (tmp_path / "report.html").read_text()
