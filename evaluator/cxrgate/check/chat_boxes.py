"""Tests a chat model's box convention, on pictures with a rectangle whose place is known."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from cxrgate.check.checker import Checker
from cxrgate.check.marks import boxes_of, detect
from cxrgate_common.boxes import BOX_FORMATS, Floats, corners
from cxrgate_common.imaging import encode_png, render
from cxrgate_common.imaging.rendering import shrunk_shape
from cxrgate_common.v1 import gateway_pb2 as pb

# In shares of the sides. They lie off both diagonals of an oblong picture, so no two conventions agree on them.
_RECTANGLES = np.array([[0.58, 0.16, 0.86, 0.36], [0.12, 0.52, 0.32, 0.84]])
_WIDTH, _HEIGHT = 768, 512
_LEAST_IOU = 0.7
_FOUR_NUMBERS = re.compile(r"\[\s*" + r"\s*,\s*".join([r"(-?[0-9]*\.?[0-9]+)"] * 4) + r"\s*\]")


async def check_box_convention(checker: Checker, model: pb.Model) -> None:
    """`model` is as described for marking.

    With no `boxes` in its config it may not be meant for that, so a wrong box only warns, and none is not mentioned.
    """
    settings = {each.name: each.value for each in model.settings}
    square, max_side = int(settings.get("boxes.square", 0)), settings["image_max_side"]
    size = (square, square) if square else (_WIDTH, _HEIGHT)
    sent = size if square else shrunk_shape(size, int(max_side) if max_side.isdigit() else None)
    is_meant = pb.CAPABILITY_DETECT in checker.model.capabilities
    found = []
    for rectangle in _RECTANGLES:
        response = await detect(checker, _picture(checker, rectangle, size), ["solid white rectangle"])
        found.append(checker.answer(response).detections[0])
        if not is_meant and not _FOUR_NUMBERS.search(found[0].reply):
            return
    marked = np.array([boxes_of(each)[0] if len(each.marks) == 1 else [0] * 4 for each in found]) / np.tile(size, 2)
    overlap = _overlap(marked)
    convention = f"format {settings['boxes.format']}, scale {settings['boxes.scale']}"
    detail = f"as {convention}, its boxes overlap two drawn rectangles by an IoU of at least {overlap:.2f}"
    written = [_FOUR_NUMBERS.findall(each.reply)[-1:] for each in found]
    if not all(written):
        detail = "it gave no box for a drawn rectangle"
        fix = "Ask it as it was trained to be asked, with boxes.prompt in a config."
    else:
        numbers = np.array(written, np.float64).reshape(-1, 4)
        unknown = "No known convention fits its numbers, so the model may be unable to draw boxes."
        fix = next(_fixes(numbers, sent), unknown)
    checker.note("box convention", overlap >= _LEAST_IOU, detail, fix, "fail" if is_meant else "warn")


def _picture(checker: Checker, rectangle: Floats, size: tuple[int, int]) -> pb.Image:
    picture = Image.fromarray(render(checker.pictures[0].data).pixels * np.float32(0.7)).convert("L").resize(size)
    ImageDraw.Draw(picture).rectangle((rectangle * np.tile(size, 2)).round().tolist(), fill=255)
    return pb.Image(data=encode_png(np.asarray(picture)))


def _overlap(boxes: Floats) -> float:
    """The lower IoU with the two rectangles."""
    sides = np.minimum(boxes[:, 2:], _RECTANGLES[:, 2:]) - np.maximum(boxes[:, :2], _RECTANGLES[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    areas = sum((each[:, 2:] - each[:, :2]).clip(min=0).prod(axis=1) for each in (boxes, _RECTANGLES))
    return float((shared / (areas - shared)).min())


def _fixes(numbers: Floats, sent: Sequence[int]) -> Iterator[str]:
    for box_format in BOX_FORMATS:
        boxes = corners(numbers, box_format)
        for scale, extent in (("1", 1), ("100", 100), ("1000", 1000), ("pixels", np.tile(sent, 2))):
            if _overlap(boxes / extent) >= _LEAST_IOU:
                yield f"Its numbers fit `boxes: {{format: {box_format}, scale: {scale}}}`; put that in its config."
    for box_format in BOX_FORMATS:
        # A server that resizes or pads the picture stretches and shifts each axis.
        boxes = corners(numbers, box_format)
        lines = [np.polyfit(_RECTANGLES[:, axis::2].ravel(), boxes[:, axis::2].ravel(), 1) for axis in (0, 1)]
        stretch, shift = np.tile(np.transpose(lines), 2)
        if stretch.min() > 0 and _overlap((boxes - shift) / stretch) >= _LEAST_IOU:
            yield (
                f"Its numbers fit format {box_format} on a picture that the server resized or padded. Set boxes.square "
                "to a side that the server leaves alone, such as 896, and check again."
            )
