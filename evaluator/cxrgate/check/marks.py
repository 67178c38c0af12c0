"""Checks a model that marks the findings it was trained on, by whether its marks follow a drawn mass."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxrgate.check.checker import PREPROCESSING_FIX, RANDOMNESS_FIX, Checker
from cxrgate.check.readings import DECLINED_FIX, note_readings
from cxrgate.demo.chest import Chest, inside
from cxrgate_common.boxes import Floats
from cxrgate_common.imaging import encode_png, render
from cxrgate_common.v1 import gateway_pb2 as pb

# In shares of the sides: one in each lung, and neither where it would be with x and y swapped.
_CENTRES = np.array([[0.7, 0.34], [0.28, 0.48]])
_RADIUS = 0.05
_SIDE = 512
# In pixels, and for a score.
_REPEAT_TOLERANCE = (0.5, 0.5, 0.5, 0.5, 1e-4)


async def check_marks(checker: Checker, model: pb.Model) -> None:
    labels = list(model.labels) or ["Mass"]
    chest = _chest(checker)
    first, second = (_with_mass(chest, centre) for centre in _CENTRES)
    responses = [await detect(checker, first, labels, explain=True)]
    note_readings(checker, responses[0])
    responses += [checker.answer(await detect(checker, image, labels)) for image in (second, first)]
    if reasons := [response.declined for response in responses[:2] if response.HasField("declined")]:
        checker.warn("declined", f"{len(reasons)} of 2 pictures: {'; '.join(dict.fromkeys(reasons))}", DECLINED_FIX)
        return
    if not any(detection.marks for response in responses for detection in response.detections):
        fix = "Give --images DIR, to have the mass drawn on a radiograph; and check the model's config."
        checker.warn("box convention", "untested, since the model marked nothing", fix)
        return
    is_rest = any(each.name.startswith("response.marks.") for each in model.settings)
    differ = not _are_same(responses[0], responses[1])
    detail = f"a mass in either lung gave {'different' if differ else 'the same'} marks"
    checker.note("marks differ", differ, detail, "Check `request`." if is_rest else PREPROCESSING_FIX, "warn")
    _check_convention(checker, labels, responses[:2])
    same = _are_same(responses[0], responses[2])
    detail = f"one picture, twice: {'the same' if same else 'other'} marks"
    checker.note("repeats itself", same, detail, RANDOMNESS_FIX, "warn")


async def detect(
    checker: Checker, image: pb.Image, labels: Sequence[str], *, explain: bool = False
) -> pb.DetectResponse:
    findings = [pb.Finding(label=label) for label in labels]
    return await checker.client.detect(
        pb.DetectRequest(
            model=checker.name, image=image, findings=findings, generation=checker.generation, explain=explain
        )
    )


def boxes_of(detection: pb.Detection) -> Floats:
    """A point is a box with no extent."""
    rows = [
        (mark.box.x_min, mark.box.y_min, mark.box.x_max, mark.box.y_max)
        if mark.HasField("box")
        else (mark.point.x, mark.point.y) * 2
        for mark in detection.marks
    ]
    return np.array(rows, np.float64).reshape(-1, 4)


def _chest(checker: Checker) -> NDArray[np.uint8]:
    if checker.own_images:
        return np.asarray(Image.fromarray(render(checker.own_images[0].data).pixels).convert("L"))
    chest = Chest(_SIDE)
    return np.clip(255 * (chest.tissue + chest.bones), 0, 255).astype(np.uint8)


def _with_mass(chest: NDArray[np.uint8], centre: Floats) -> pb.Image:
    down, across = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in chest.shape)
    mass = inside(_RADIUS - np.hypot(across - centre[0], down[:, None] - centre[1]), _RADIUS / 3)
    return pb.Image(data=encode_png(np.clip(chest + 90 * mass, 0, 255).astype(np.uint8)))


def _are_same(first: pb.DetectResponse, second: pb.DetectResponse) -> bool:
    def table(detection: pb.Detection) -> Floats:
        return np.column_stack([boxes_of(detection), [mark.score for mark in detection.marks]])

    pairs = zip(map(table, first.detections), map(table, second.detections), strict=True)
    return all(one.shape == other.shape and (np.abs(one - other) <= _REPEAT_TOLERANCE).all() for one, other in pairs)


def _check_convention(checker: Checker, labels: Sequence[str], responses: Sequence[pb.DetectResponse]) -> None:
    """Only a class's best mark counts, since among a hundred some would hit by chance."""
    best = {
        label: np.array([_best_centre(response, place) for response in responses]) for place, label in enumerate(labels)
    }
    hit, swapped = (
        [label for label, centres in best.items() if (np.hypot(*(centres[:, ::step] - _CENTRES).T) <= _RADIUS).all()]
        for step in (1, -1)
    )
    if hit:
        checker.note("box convention", True, f"its best mark of {hit[0]} is on a drawn mass in either lung", "")
    elif swapped:
        detail = f"its best mark of {swapped[0]} is on a drawn mass only with x and y swapped"
        checker.note("box convention", False, detail, "Change box_format between xyxy and yxyx, or transpose the map.")
    else:
        fix = "Check box_format, box_scale and preprocess, and look at a report --with-images of a short run."
        checker.warn("box convention", "unconfirmed, since no class's best mark follows a drawn mass", fix)


def _best_centre(response: pb.DetectResponse, place: int) -> Floats:
    detection = response.detections[place]
    if not detection.marks:
        return np.full(2, np.nan)
    box = boxes_of(detection)[np.argmax([mark.score for mark in detection.marks])]
    centre: Floats = (box[:2] + box[2:]) / 2 / (response.width, response.height)
    return centre
