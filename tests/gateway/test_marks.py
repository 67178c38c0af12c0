"""`Detect` with a chat model, and with a vendor's API."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.marks.reply import read_boxes
from support.detecting import BLOCK, CONVENTIONS, PICTURE, bright_box, detect, marks, written
from support.endpoint import ScriptedEndpoint, completion, last_text
from support.gateway import config_for, describe, gateway_for
from support.vendor_api import VendorApi

BOX, OTHER = (10, 20, 30, 40), (1, 2, 3, 4.5)


@pytest.mark.parametrize(
    ("reply", "boxes"),
    [
        ('```json\n[{"box_2d": [10, 20, 30, 40], "label": "nodule"}]\n```', [BOX]),
        ('As [y0, x0, y1, x1] in [0, 1000]: {"bbox_2d": [10, 20, 30, 40]}', [BOX]),
        ('{"nodules": [{"bbox": [10, 20, 30, 40]}, {"bbox": [1, 2, 3, 4.5]}]}', [BOX, OTHER]),
        ("[10, 20, 30, 40]\n[1, 2, 3, 4.5]\n[10, 20, 30, 40]", [BOX, OTHER]),
        ("Perhaps [[1, 2, 3, 4.5]].\n**Final Answer:** [[10, 20, 30, 40]]", [BOX]),
        *[(nothing, []) for nothing in ("[]", "I see none: [ ]", '{"boxes": []}', "None.", "[0, 0, 0, 0]")],
        ("There is a nodule in the left upper lobe.", None),
        ("[10, 20, 30, 40]\n[1, 2, 3]", None),
        ("No wonder: it is in the left lung.", None),
        ("[[1, 2, 3, 4.5]] or rather [[10, 20, 30, 40]]", None),
        ('[{"box_2d": [10, 20, 30, 40]}, {"box_2d": [1, 2, 3', None),
        ('[{"box_2d": [10, 20, 30, 40]}, {"box_2d": [1, 2, 3]}]', None),
        ('[{"box_2d": [10, 20, 30, 40]}, {"label": "another, lower down"}]', None),
        ('[{"box_2d": [10, 20, 30, 40]}, {"box_2d": [1, 2, 3, NaN]}]', None),
        ('{"box_2d": [y_min, x_min, y_max, x_max]}', None),
        pytest.param("[" * 5000 + "]" * 5000, None, id="deep"),
    ],
)
def test_a_reply_is_read_whole_or_not_at_all(reply, boxes):
    found = read_boxes(reply)
    assert (found and [box.numbers for box in found]) == boxes


def seen(body):
    url = next(part["image_url"]["url"] for part in body["messages"][-1]["content"] if "image_url" in part)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))


@pytest.mark.parametrize(("box_format", "scale"), CONVENTIONS)
@pytest.mark.parametrize(
    ("sent", "model", "boxes"),
    [((120, 200), {}, {}), ((60, 100), {"image_max_side": 100}, {}), ((400, 400), {}, {"square": 400})],
)
async def test_a_chat_model_s_box_comes_back_in_the_original_s_pixels(box_format, scale, sent, model, boxes):
    def reply(body):
        assert seen(body).shape == sent
        return json.dumps([{"box_2d": written(bright_box(seen(body)), sent, box_format, scale)}])

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url, boxes={"format": box_format, "scale": scale, **boxes}, **model) as gateway:
            response = await detect(gateway, "Pleural_Thickening")
    assert (response.width, response.height, marks(response)) == (200, 120, [[(*BLOCK, None)]])
    question = last_text(server.requests[0])
    assert "Pleural Thickening" in question
    assert (f"{sent[1]} wide and {sent[0]} high" if scale == "pixels" else f"from 0 to {scale} ") in question


@pytest.mark.parametrize(
    ("reply", "asks_scores", "outcome", "found"),
    [
        (
            '<think>[1, 2, 3, 4]</think>[{"box_2d": [0, 0, 500, 1010], "score": 0.7}]',
            True,
            "ANSWERED",
            [(0, 0, 200, 60, 0.7)],
        ),
        ('[{"box_2d": [0, 0, 500, 500], "score": 70}]', True, "UNPARSED", []),
        ('[{"box_2d": [0, 0, 500, 500], "confidence": "high"}]', False, "ANSWERED", [(0, 0, 100, 60, None)]),
        ("[]", True, "ANSWERED", []),
        ("[500, 0, 100, 500]", False, "UNPARSED", []),
        ("[0.1, 0.2, 0.3, 0.4]", False, "UNPARSED", []),
        ("[100, 200, 300, 2400]", False, "UNPARSED", []),
        (completion("[0, 0, 500, 500]", finish_reason="length"), False, "TRUNCATED", []),
    ],
)
async def test_only_a_whole_sound_reply_gives_marks(reply, asks_scores, outcome, found):
    with ScriptedEndpoint(lambda body: reply) as server:
        async with gateway_for(server.url, boxes={"scores": asks_scores}) as gateway:
            response = await detect(gateway, "Nodule", "Mass")
    assert [pb.Outcome.Name(each.outcome) for each in response.detections] == [f"OUTCOME_{outcome}"] * 2
    assert (marks(response), response.call.input_tokens) == ([found] * 2, 200)


async def test_the_convention_is_a_setting_of_marking_alone():
    async def described(**model):
        async with gateway_for(server.url, **model) as gateway:
            request = pb.DescribeModelRequest(model="m", purpose=pb.CAPABILITY_DETECT)
            return await describe(gateway), (await gateway.describe_model(request)).model

    with ScriptedEndpoint() as server:
        (plain, assumed), (configured, stated) = (
            await described(),
            await described(boxes={"format": "xywh", "scale": 1}),
        )
    # A released client stops at a capability that it does not know.
    assert pb.CAPABILITY_DETECT not in plain.capabilities
    assert all(pb.CAPABILITY_DETECT in model.capabilities for model in (assumed, configured, stated))
    assert plain.settings == configured.settings
    for model, values, source in (assumed, ["yxyx", "1000"], "ASSUMED"), (stated, ["xywh", "1"], "CONFIG"):
        convention = [each for each in model.settings if each.name in ("boxes.format", "boxes.scale")]
        assert [each.value for each in convention] == values
        assert {pb.SettingSource.Name(each.source) for each in convention} == {f"SETTING_SOURCE_{source}"}


def vendor(expression="findings[?name=='nod'].{box: at, score: p}", **response):
    given = {"marks": {"Nodule": expression}, "box_format": "xyxy", "box_scale": "pixels", **response}
    return {"backend": "rest", "request": {"image": "raw"}, "response": given}


@pytest.mark.parametrize(("box_format", "scale"), [*CONVENTIONS, ("xyxy", "[frame.w, frame.h]")])
async def test_a_vendor_s_box_comes_back_in_the_original_s_pixels(box_format, scale):
    def reply(received):
        box = bright_box(np.asarray(Image.open(io.BytesIO(received.body))))
        at = (box * [3, 5, 3, 5]).tolist() if "frame" in str(scale) else written(box, (60, 100), box_format, scale)
        return {"frame": {"w": 300, "h": 300}, "findings": [{"name": "nod", "at": at, "p": 80}, {"name": "other"}]}

    with VendorApi(reply) as server:
        config = vendor(box_format=box_format, box_scale=scale, scale=100)
        async with gateway_for(server.url, image_max_side=100, **config) as gateway:
            response = await detect(gateway, "nodule", "Mass")
            model = await describe(gateway)
    assert (response.width, response.height, marks(response)) == (200, 120, [[(*BLOCK, 0.8)], []])
    assert [each.outcome for each in response.detections] == [pb.OUTCOME_ANSWERED, pb.OUTCOME_UNSPECIFIED]
    assert model.capabilities == [pb.CAPABILITY_DETECT]
    assert {each.name: each.value for each in model.settings}["response.box_format"] == box_format


@pytest.mark.parametrize(
    ("reply", "outcome", "found"),
    [
        ({"marks": [{"point": [30, 40]}]}, "ANSWERED", [(40, 30, None)]),
        ({"marks": []}, "ANSWERED", []),
        ({"other": []}, "UNPARSED", []),
        ({"marks": [{"point": [30, 40]}], "why": "lateral"}, "DECLINED", []),
        ({"marks": [{"box": [30, 40, 20, 50]}]}, "ends before it starts", None),
        ({"marks": [{"box": [0.1, 0.2, 0.3, 0.4]}]}, "fractions", None),
        ({"marks": [{"box": [100, 200, 700, 800]}]}, "far outside", None),
        ({"marks": [{"box": [1, 2, None, 4]}]}, "which is no mark", None),
        ({"marks": [{"box": [1, 2, 3, 4], "confidence": 0.1}]}, "which is no mark", None),
        ({"marks": [{"box": [1, 2, 3, 4], "score": None}]}, "score is null", None),
        ({"marks": [{"box": [1, 2, 3, 4], "score": 80}]}, "response.scale", None),
    ],
)
async def test_a_vendor_s_reply_gives_marks_or_names_what_is_wrong(reply, outcome, found):
    with VendorApi(lambda received: reply) as server:
        async with gateway_for(server.url, **vendor("marks", box_format="yxyx", declined="why")) as gateway:
            response = await detect(gateway, "Nodule", image=PICTURE)
    if found is None:
        assert (response.failure.kind, outcome in response.failure.message) == (pb.FAILURE_KIND_MISCONFIGURED, True)
    else:
        assert (pb.Outcome.Name(response.detections[0].outcome), marks(response)) == (f"OUTCOME_{outcome}", [found])
        assert response.HasField("declined") == (outcome == "DECLINED")


async def test_a_vendor_lists_the_labels_of_the_call_that_is_meant():
    with VendorApi() as server:
        async with gateway_for(server.url, **vendor(scores={"Edema": "edema"})) as gateway:
            request = pb.DescribeModelRequest(model="m", purpose=pb.CAPABILITY_DETECT)
            assert (await describe(gateway)).labels == ["Edema"]
            assert (await gateway.describe_model(request)).model.labels == ["Nodule"]
        async with gateway_for(server.url, boxes={"scale": 1}, **vendor()) as gateway:
            assert "only for a chat model" in (await describe(gateway)).failure.message


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (vendor(box_format=None), "needs box_format"),
        (vendor(box_scale=0), "must be pixels"),
        ({"boxes": {"scale": "px"}}, "must be pixels"),
        ({"boxes": {"prompt": "Find it."}}, "must hold {finding}"),
    ],
)
def test_a_convention_that_is_left_out_or_makes_no_sense_is_refused(model, message):
    with pytest.raises(ValidationError, match=message):
        config_for("http://127.0.0.1:1/v1", **model)
