import base64
import json
import random

import pytest

from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.completions.body import RequestBody


@pytest.mark.parametrize("size", [1, 98_303, 98_304, 98_305, 1_000_000])
async def test_images_of_any_size_arrive_whole_in_a_body_of_the_stated_length(size):
    images = [random.Random(seed).randbytes(size) for seed in range(2)]
    turn = Turn("user", "Which?", tuple(ChatImage("image/png", data) for data in images))
    body = RequestBody("m", [turn], {"temperature": 0}, "high")
    sent = b"".join([piece async for piece in body])
    assert len(sent) == body.length
    _, *parts = json.loads(sent)["messages"][0]["content"]
    assert [base64.b64decode(part["image_url"]["url"].partition(",")[2], validate=True) for part in parts] == images
