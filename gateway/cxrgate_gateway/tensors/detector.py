"""Models that give boxes with scores: in an output each, or as the columns of one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxrgate_common.boxes import Floats, corners
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.marks.view import ConventionError, View, mark
from cxrgate_gateway.tensors.activation import probabilities, require_finite
from cxrgate_gateway.tensors.image_model import Inference
from cxrgate_gateway.tensors.marking import MarkingModel
from cxrgate_gateway.tensors.options import BoxColumns
from cxrgate_gateway.tensors.server import Array, Result, Tensor

_BOXES = re.compile("box|dets", re.IGNORECASE)
# In the order in which they claim an output, so that `class_scores` is taken for scores.
_OTHER_OUTPUTS = {
    "count_output": re.compile(r"num_|count|valid", re.IGNORECASE),
    "scores_output": re.compile("score|conf|prob|logit", re.IGNORECASE),
    "classes_output": re.compile("label|class|cls", re.IGNORECASE),
}
_USUAL_NMS_IOU = 0.5


class _Rows(NamedTuple):
    boxes: Floats
    # A column for each class, or one column beside `classes`.
    scores: Floats
    classes: Array | None
    objectness: Floats | None = None


def _named_for_boxes(numeric: Sequence[Tensor]) -> list[Tensor]:
    return [each for each in numeric if _BOXES.search(each.name) and len(each.dims) > 1 and each.dims[-1] in (4, 5, 6)]


def looks_like_a_detector(numeric: Sequence[Tensor]) -> bool:
    """Whether one output is named for boxes, and no other is a classifier's list of scores."""
    boxes = _named_for_boxes(numeric)
    return len(boxes) == 1 and all(
        each.dims[-1:] in (boxes[0].dims[-2:-1], (1,), ()) or each.dims[:-1] == boxes[0].dims[:-1] for each in numeric
    )


class Detector(MarkingModel):
    def _choose_outputs(self, numeric: list[Tensor], spatial: bool) -> list[Tensor]:
        named = _named_for_boxes(numeric)
        boxes = self._settings.tensor("output", numeric, named, [each for each in numeric if each.dims[-1:] == (4,)])
        self._others: dict[str, Tensor] = {}
        for key, name in _OTHER_OUTPUTS.items():
            free = [each for each in numeric if each != boxes and each not in self._others.values()]
            named = [each for each in free if name.search(each.name)]
            if self._settings.given(key) or named or (key == "scores_output" and boxes.dims[-1:] == (4,)):
                self._others[key] = self._settings.tensor(key, free, named)
        return [boxes, *self._others.values()]

    async def discover_output(self) -> None:
        results = [result for _, result in await self._probe_all({})]
        self._columns = None if "scores_output" in self._others else self._choose_columns(results[0])
        probes = [self._rows(result) for result in results]
        # A model that scores every class at each of thousands of places has, as a rule, not thinned them out.
        is_raw = self._columns in ("class_scores", "objectness_and_class_scores")
        self._format = self._settings.choose("box_format", "cxcywh" if is_raw else "xyxy")
        self._scale = self._settings.choose("box_scale", "pixels")
        self._nms_iou = self._settings.choose("nms_iou", _USUAL_NMS_IOU) if is_raw else self._settings.given("nms_iou")
        self._activation = self._choose_activation([rows.scores.T for rows in probes if rows.scores.size])

    def _widths(self) -> dict[BoxColumns, int]:
        classes = self._slot_count
        return {
            "score": 5,
            "score_and_class": 6,
            "class_scores": 4 + classes,
            "objectness_and_class_scores": 5 + classes,
        }

    def _choose_columns(self, result: Result) -> BoxColumns:
        shape = result[self._output.name].shape
        widths = self._widths()
        by_row = [name for name, width in widths.items() if shape[-1:] == (width,)]
        # Only raw outputs, such as YOLOv8's, come with a column for each box.
        by_column = [name for name, width in widths.items() if shape[-2:-1] == (width,) and "class_scores" in name]
        fitting = by_row or by_column
        if not fitting:
            raise self._no_boxes(shape)
        columns: BoxColumns = self._settings.choose("box_columns", fitting[0], certain=len(fitting) == 1)
        return columns

    def _no_boxes(self, shape: tuple[int, ...]) -> BackendError:
        return misconfigured(
            f"The output {self._output.name!r} has the shape {list(shape)}, which does not fit boxes with scores for "
            f"{self._slot_count} labels; check labels, output, scores_output and box_columns under {self._section}."
        )

    def _rows(self, result: Result) -> _Rows:
        """The boxes that the model means, without the rows that only fill its output."""
        table, width = result[self._output.name], self._widths()[self._columns] if self._columns else 4
        shape = table.shape
        table = table.swapaxes(-1, -2) if shape[-2:-1] == (width,) and shape[-1] != width else table
        if table.shape[-1:] != (width,) or any(size != 1 for size in shape[:-2]):
            raise self._no_boxes(shape)
        table = table.reshape(-1, width).astype(np.float64)
        if not len(table):
            return _Rows(table[:, :4], np.empty((0, self._slot_count)), None)
        others = {key: result[tensor.name] for key, tensor in self._others.items()}
        classes, scores, objectness = others.get("classes_output"), others.get("scores_output", table[:, 4:]), None
        if self._columns == "score_and_class":
            scores, classes = table[:, 4], table[:, 5]
        elif self._columns == "objectness_and_class_scores":
            scores, objectness = table[:, 5:], table[:, 4:5]
        per_box = self._slot_count if classes is None else 1
        if scores.size != len(table) * per_box or (classes is not None and classes.size != len(table)):
            raise self._no_boxes(shape)
        if per_box > 1 and scores.shape[-1] != per_box:
            raise self._no_boxes(shape)
        boxes = table[:, :4]
        meant = ~((boxes == boxes[:, :1]) & (boxes <= 0)).all(axis=1)
        if "count_output" in others:
            meant &= np.arange(len(table)) < others["count_output"].ravel()[0]
        if classes is not None:
            meant &= ~(classes.ravel() < 0)
            classes = classes.ravel()[meant]
        scores = scores.astype(np.float64).reshape(-1, per_box)[meant]
        return _Rows(boxes[meant], scores, classes, None if objectness is None else objectness[meant])

    def _scores(self, rows: _Rows) -> Floats:
        """A column for each class."""
        scores = probabilities(rows.scores.T, self._activation, self._section).T
        if rows.objectness is not None:
            return scores * probabilities(rows.objectness, self._activation, self._section)
        if rows.classes is None:
            return scores
        require_finite(rows.classes)
        own = rows.classes[:, None] == np.arange(self._slot_count)
        if not (is_named := own.any(axis=1)).all():
            raise misconfigured(
                f"The model returned the class {rows.classes[~is_named][0]:g}, and {self._section}.labels names 0 to "
                f'{self._slot_count - 1}; put "" first if its classes count from 1, or check box_columns.'
            )
        by_class: Floats = scores * own
        return by_class

    def _marks(self, inference: Inference, view: View, slots: Sequence[int]) -> list[list[pb.Mark]]:
        rows = self._rows(inference.result)
        if not len(rows.boxes):
            return [[] for _ in slots]
        require_finite(rows.boxes)
        boxes, marks = corners(rows.boxes, self._format), []
        for scores in self._scores(rows).T[list(slots)]:
            order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > self._min_score)]
            kept = order[unsuppressed(boxes[order], self._nms_iou or 1, self._max_marks)]
            try:
                restored = view.restore(boxes[kept], self._scale)
            except ConventionError as error:
                # This stops the run: under a wrong convention, the boxes that happen to be plausible are wrong too.
                fix = f"check {self._section}.box_format and {self._section}.box_scale"
                raise misconfigured(f"The model gave {error}; {fix}.") from None
            marks.append([mark(*each) for each in zip(restored.tolist(), scores[kept].tolist(), strict=True)])
        return marks


def unsuppressed(boxes: Floats, iou: float, most: int) -> list[int]:
    """Greedy non-maximum suppression of boxes that come best first."""
    if iou >= 1:
        return list(range(min(len(boxes), most)))
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept: list[int] = []
    left = np.arange(len(boxes))
    while len(left) and len(kept) < most:
        best, left = int(left[0]), left[1:]
        kept.append(best)
        sides = np.minimum(boxes[best, 2:], boxes[left, 2:]) - np.maximum(boxes[best, :2], boxes[left, :2])
        shared = sides.clip(min=0).prod(axis=1)
        left = left[shared <= iou * (areas[best] + areas[left] - shared)]
    return kept
