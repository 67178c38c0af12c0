"""Reads boxes and points from a final reply."""

from collections.abc import Sequence
from typing import Any

from cxrgate_common.boxes import corners
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.rest.config import ResponseOptions
from cxrgate_gateway.backends.rest.expressions import Reader
from cxrgate_gateway.backends.rest.scores import probability, read_call, read_scale
from cxrgate_gateway.backends.rest.transport import Answer
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.marks.view import ConventionError, Scale, View, are_numbers, mark

_SHAPES = ({"box"}, {"point"})


def read_marks(
    answer: Answer, findings: Sequence[pb.Finding], options: ResponseOptions, reader: Reader, view: View
) -> pb.DetectResponse:
    response = view.response(read_call(answer, options, reader))
    if answer.declined:
        response.declined = answer.declined
        response.detections.extend(pb.Detection(outcome=pb.OUTCOME_DECLINED) for _ in findings)
        return response
    asked = {label_key(finding.label) for finding in findings}
    labels = {label_key(label): label for label in options.marks if label_key(label) in asked}
    # All are looked up before any is judged, so that an explanation shows each.
    found = {label: reader.find(f"response.marks.{label}", options.marks[label]) for label in labels.values()}
    for finding in findings:
        detection = response.detections.add()
        if (label := labels.get(label_key(finding.label))) is None:
            continue
        if found[label] is None:
            detection.outcome = pb.OUTCOME_UNPARSED
            response.call.warnings.append(f"response.marks.{label} found no list, so that class has no result.")
        else:
            detection.outcome = pb.OUTCOME_ANSWERED
            detection.marks.extend(_marks(f"response.marks.{label}", found[label], options, reader, view))
    return response


def _marks(key: str, found: Any, options: ResponseOptions, reader: Reader, view: View) -> list[pb.Mark]:
    items = found if isinstance(found, list) else [found]
    if not items:
        return []
    rows = [_corners(key, item, options, reader) for item in items]
    try:
        boxes = view.restore(corners(rows, "xyxy"), _box_scale(options.box_scale, reader))
    except ConventionError as error:
        # This stops the run: under a wrong convention, the marks that happen to be plausible are wrong too.
        raise misconfigured(f"{key} found {error}; check response.box_format and response.box_scale.") from None
    scale = read_scale(options.scale, reader) if "score" in items[0] else 1
    return [
        mark(box, _score(key, item, scale, reader), is_point="point" in item)
        for box, item in zip(boxes.tolist(), items, strict=True)
    ]


def _corners(key: str, item: Any, options: ResponseOptions, reader: Reader) -> list[float]:
    if isinstance(item, dict) and item.keys() - {"score"} in _SHAPES and options.box_format:
        if are_numbers(item.get("box"), 4):
            return list(corners(item["box"], options.box_format)[0])
        if are_numbers(item.get("point"), 2):
            return list(item["point"][:: -1 if options.box_format == "yxyx" else 1] * 2)
    raise misconfigured(
        f"{key} found {reader.shown(item)}, which is no mark; end the expression with "
        ".{box: [x1, y1, x2, y2], score: confidence} or .{point: [x, y], score: confidence}, in the reply's own names."
    )


def _score(key: str, item: dict[str, Any], scale: float, reader: Reader) -> float | None:
    if "score" not in item:
        return None
    if item["score"] is None:
        raise misconfigured(f"{key} found a mark whose score is null; correct it, or leave score out if there is none.")
    return probability(key, item["score"], scale, reader)


def _box_scale(scale: float | str | None, reader: Reader) -> Scale:
    if isinstance(scale, float):
        return scale
    if scale in (None, "pixels"):
        return "pixels"
    found = reader.find("response.box_scale", str(scale))
    sides = found if isinstance(found, list) else [found, found]
    if not are_numbers(sides, 2) or min(sides) <= 0:
        raise misconfigured(f"response.box_scale found {reader.shown(found)}; point it at [width, height].")
    return sides[0], sides[1]
