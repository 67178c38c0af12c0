"""A picture with a bright block, models' ways of writing where it is, and short ways to ask a gateway."""

import numpy as np
import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from support.pictures import png_bytes

BLOCK = (110, 20, 150, 50)
CONVENTIONS = [("xyxy", "pixels"), ("yxyx", 1000), ("xywh", 100), ("cxcywh", 1)]


def _picture():
    pixels = np.full((120, 200), 40, np.uint8)
    pixels[BLOCK[1] : BLOCK[3], BLOCK[0] : BLOCK[2]] = 255
    return png_bytes(pixels)


PICTURE = _picture()


def bright_box(pixels, above=220):
    rows, columns = np.nonzero(pixels > above)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def written(box, shape, box_format, scale):
    x0, y0, x1, y1 = (box if scale == "pixels" else box / np.tile(shape[::-1], 2) * scale).tolist()
    return {
        "xyxy": [x0, y0, x1, y1],
        "yxyx": [y0, x0, y1, x1],
        "xywh": [x0, y0, x1 - x0, y1 - y0],
        "cxcywh": [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0],
    }[box_format]


async def detect(gateway, *labels, image=PICTURE):
    findings = [pb.Finding(label=label) for label in labels]
    return await gateway.detect(pb.DetectRequest(model="m", image=pb.Image(data=image), findings=findings))


def marks(response, pixels=0.6):
    """For each finding, each mark's coordinates and score, which compare within a tolerance."""

    def row(mark):
        box, point = mark.box, mark.point
        place = (box.x_min, box.y_min, box.x_max, box.y_max) if mark.HasField("box") else (point.x, point.y)
        score = pytest.approx(mark.score, abs=1e-4) if mark.HasField("score") else None
        return (*(pytest.approx(each, abs=pixels) for each in place), score)

    assert not response.HasField("failure"), response.failure
    return [[row(mark) for mark in detection.marks] for detection in response.detections]
