"""`cxrgate check` on pictures whose answer is known."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from support.commands import cxrgate
from support.detecting import bright_box, written
from support.endpoint import ScriptedEndpoint, last_text
from support.vendor_api import VendorApi


def check(folder, server, name, **model):
    (folder / "config.yaml").write_text(json.dumps({"models": {"m": {"endpoint": server.url, **model}}}))
    ran = cxrgate("check", "--config", folder / "config.yaml", "--model", "m", "--format", "json")
    return next(line for line in json.loads(ran.out) if line["check"] == name)


def chat_model(box_format, scale, serve=lambda picture: picture):
    def reply(body):
        if "rectangle" not in last_text(body):
            return "Answer: 2"
        url = body["messages"][-1]["content"][0]["image_url"]["url"]
        pixels = np.asarray(serve(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))))
        return json.dumps([{"bbox_2d": written(bright_box(pixels), pixels.shape, box_format, scale)}])

    return ScriptedEndpoint(reply)


@pytest.mark.parametrize(
    ("habit", "boxes", "result", "fix"),
    [
        (("yxyx", 1000), None, "pass", None),
        (("xyxy", 1000), None, "warn", "{format: xyxy, scale: 1000}"),
        (("xywh", "pixels"), {"format": "xyxy", "scale": 1000}, "fail", "{format: xywh, scale: pixels}"),
        (("yxyx", 1), {"scale": 100}, "fail", "{format: yxyx, scale: 1}"),
    ],
)
def test_a_wrong_convention_is_caught_and_the_right_one_named(tmp_path, habit, boxes, result, fix):
    with chat_model(*habit) as server:
        line = check(tmp_path, server, "box convention", boxes=boxes)
    assert line["result"] == result
    assert fix is None or fix in line["fix"]


@pytest.mark.parametrize(
    ("scale", "serve"),
    [("pixels", lambda picture: picture.resize((448, 448))), (1000, lambda picture: ImageOps.pad(picture, (448, 448)))],
    ids=["resizes", "pads"],
)
def test_a_server_that_changes_the_picture_is_caught_and_the_fix_works(tmp_path, scale, serve):
    boxes = {"format": "xyxy", "scale": scale}
    with chat_model("xyxy", scale, serve) as server:
        line = check(tmp_path, server, "box convention", boxes=boxes)
        assert (line["result"], "boxes.square" in line["fix"]) == ("fail", True)
        assert check(tmp_path, server, "box convention", boxes=boxes | {"square": 448})["result"] == "pass"


def mass_finder(received):
    """Marks where the picture is most brighter than its mirror image, away from the heart."""
    pixels = np.asarray(Image.open(io.BytesIO(received.body)), np.float32)
    excess = ndimage.uniform_filter(pixels - pixels[:, ::-1], 45)[:270]
    y, x = map(int, np.unravel_index(excess.argmax(), excess.shape))
    return {"found": [{"at": [x - 25, y - 25, x + 25, y + 25], "p": 0.9}]}


@pytest.mark.parametrize(
    ("response", "name", "result"),
    [
        ({}, "box convention", "pass"),
        ({"box_format": "yxyx"}, "box convention", "fail"),
        ({"box_scale": 1000}, "box convention", "warn"),
        ({"marks": {"Mass": "masses[].{box: at}"}}, "expression", "fail"),
    ],
)
def test_a_vendor_s_marks_must_follow_a_drawn_mass(tmp_path, response, name, result):
    right = {"marks": {"Mass": "found[].{box: at, score: p}"}, "box_format": "xyxy", "box_scale": "pixels"}
    with VendorApi(mass_finder) as server:
        line = check(tmp_path, server, name, backend="rest", request={"image": "raw"}, response=right | response)
    assert line["result"] == result
