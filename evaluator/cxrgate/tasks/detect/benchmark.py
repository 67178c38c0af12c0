"""Asks a model where each class is in each image."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, CaseFailedError
from cxrgate.task.questioning import generation_message, generation_settings
from cxrgate.task.session import RunStoppedError, Session, call_columns, outcome_name
from cxrgate.tasks.detect.files.reading import lie_outside, outside_problem
from cxrgate.tasks.detect.options import DetectRunOptions
from cxrgate.tasks.detect.probes import moved_back
from cxrgate.tasks.detect.scoring import Scoring, stored_marks
from cxrgate.tasks.detect.shapes import Marks
from cxrgate.tasks.detect.truth import DetectCase
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)


class Detection(Scoring, Benchmark[DetectCase]):
    needs = "detect"
    scoring_settings = ("hit", "threshold", "lesion_sizes", "spacings")

    def __init__(self, options: DetectRunOptions) -> None:
        self._generation, self._generation_message = options.generation, generation_message(options.generation)
        self._findings: list[pb.Finding] = []
        self._chats = False
        super().__init__(options, calls_model=True)

    def adapt_to(self, model: pb.Model) -> None:
        offered = {label_key(label) for label in model.labels}
        lacking = [spec for spec in self.asked if offered and label_key(spec.model_label) not in offered]
        if len(lacking) == len(self.asked):
            raise InputError(
                f"{model.name} has no class in common with this run: it marks {some(model.labels)}, and the run has "
                f"{some([spec.name for spec in lacking])}. Map them with model_label in a file for --classes."
            )
        if lacking and self.probe is None:
            log.warning("%s has no label for %s; not evaluated.", model.name, some([spec.name for spec in lacking], 40))
        kept = [spec for spec in self.asked if spec not in lacking]
        self.evaluate(kept, dict.fromkeys(lacking, "the model has no such label"))
        self._findings = [pb.Finding(label=spec.model_label, prompt_name=spec.prompt_name) for spec in kept]
        self._chats = pb.CAPABILITY_CHAT in model.capabilities
        self.settings = {**self.settings, **(generation_settings(self._generation) if self._chats else {})}

    async def play(self, case: DetectCase, session: Session) -> Rows:
        if case.why_missing:
            raise CaseFailedError(f"{case.images[0]}: {case.why_missing}")
        steps = [f"detect: {spec.name}" for spec in self.classes] if self._chats else ["detect"]
        response = await session.detect(case.images[0], self._findings, self._generation_message, steps[0])
        if len(response.detections) != len(self.classes) or not (response.width and response.height):
            raise CaseFailedError("the gateway's reply lacks a class, or the image's size.", by_endpoint=True)
        declined = response.HasField("declined")
        answered = [not declined and each.outcome == pb.OUTCOME_ANSWERED for each in response.detections]
        marks = moved_back(self.probe, _marks(response.detections, answered), response.width)
        if self._chats:
            calls = [
                {"step": step, "finish": outcome_name(each.outcome), "reply": each.reply, **call_columns(each.call)}
                for step, each in zip(steps, response.detections, strict=True)
            ]
        else:
            finish = "declined" if declined else "answered" if any(answered) else "unparsed"
            calls = [{"step": steps[0], "finish": finish, "reply": session.declined, **call_columns(response.call)}]
        return {**self._scored(case, marks, response.width, response.height, answered), "stored_responses": calls}

    def scored_again(self, case: DetectCase, stored: Rows) -> Rows:
        (row,), (prediction,) = stored["stored_marks"], stored["stored_predictions"]
        answered = [score is not None for score in prediction["scores"]]
        return self._scored(case, stored_marks(row), row["width"], row["height"], answered)

    def _scored(self, case: DetectCase, marks: Marks, width: int, height: int, answered: Sequence[bool]) -> Rows:
        if self.hit.kind == "iou" and marks.is_point.any():
            raise RunStoppedError(
                f"The model marks points, which have no overlap, so --hit {self.hit} cannot score them. "
                "Use --hit centre, or a distance.",
                misconfigured=True,
            )
        self._check_size(case, width, height)
        return self.scored(case, marks, case.frame._replace(width=width, height=height), answered)

    def _check_size(self, case: DetectCase, width: int, height: int) -> None:
        """For an image whose size was not read with the truth."""
        if not math.isnan(case.frame.width) and case.frame[:2] != (width, height):
            raise CaseFailedError(
                f"the image is {width} by {height} pixels, but its lesions were drawn on one of "
                f"{case.frame.width:g} by {case.frame.height:g}."
            )
        size, entries = np.array([width, height], np.float64), self.truth.entries
        if lie_outside(case.lesions.boxes, size, are_marks=False).any():
            entry = int(((entries.image == case.row) & lie_outside(entries.boxes, size, are_marks=False)).argmax())
            problem = outside_problem(width, height).replace("{box}", entries.described(entry))
            raise CaseFailedError(str(entries.error(entry, problem)))


def _marks(detections: Sequence[pb.Detection], answered: Sequence[bool]) -> Marks:
    given = [(place, mark) for place, each in enumerate(detections) if answered[place] for mark in each.marks]
    marks = Marks(
        np.array([place for place, _ in given], np.intp),
        np.array([_corners(mark) for _, mark in given], np.float64).reshape(-1, 4),
        np.array([mark.HasField("point") for _, mark in given], np.bool_),
        np.array([mark.score if mark.HasField("score") else np.nan for _, mark in given], np.float64),
    )
    sound = np.isfinite(marks.boxes).all() and (marks.boxes[:, :2] <= marks.boxes[:, 2:]).all()
    if not sound or not all(0 <= mark.score <= 1 for _, mark in given):
        raise CaseFailedError("a mark has no sound box or point, or a score outside 0 to 1.", by_endpoint=True)
    return marks


def _corners(mark: pb.Mark) -> Sequence[float]:
    if mark.HasField("box"):
        return mark.box.x_min, mark.box.y_min, mark.box.x_max, mark.box.y_max
    return (mark.point.x, mark.point.y) * 2 if mark.HasField("point") else (math.nan,) * 4
