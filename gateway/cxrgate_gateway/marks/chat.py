"""Marks findings with a model that can only chat: one question a finding."""

import numpy as np

from cxrgate_common import imaging
from cxrgate_common.boxes import BOX_FORMATS, corners
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.marks.options import ChatBoxes
from cxrgate_gateway.marks.reply import read_boxes
from cxrgate_gateway.marks.view import ConventionError, View, mark
from cxrgate_gateway.scoring import Ask, after_thinking
from cxrgate_gateway.tensors.preprocess import Preprocess, prepare, view_of


class ChatMarker:
    def __init__(self, options: ChatBoxes | None, max_side: int | None, ask: Ask) -> None:
        self._options, self._max_side, self._ask = options or ChatBoxes(), max_side, ask
        self._prompt = self._options.prompt or _usual_prompt(self._options)

    def settings(self) -> list[pb.Setting]:
        options = self._options
        scale = options.scale if isinstance(options.scale, str) else f"{options.scale:g}"
        convention = {"format": options.format, "scale": scale}
        values = {**convention, "prompt": self._prompt, "scores": options.scores and "true", "square": options.square}
        assumed = convention.keys() - options.model_fields_set
        return [
            pb.Setting(
                name=f"boxes.{name}",
                value=str(value),
                source=pb.SETTING_SOURCE_ASSUMED if name in assumed else pb.SETTING_SOURCE_CONFIG,
            )
            for name, value in values.items()
            if value
        ]

    def encode(self, data: bytes) -> tuple[ChatImage, View, tuple[str, ...]]:
        """The picture to send, where it lies on the original, and any warnings."""
        rendered = imaging.render(data)
        pixels = rendered.pixels
        if side := self._options.square:
            fit = Preprocess(size=(side, side), fit="pad", interpolation="bicubic", input_range=(0, 255))
            planes = prepare(pixels, fit, 1 if pixels.ndim == 2 else 3).astype(np.uint8)
            square = np.ascontiguousarray(planes.transpose(1, 2, 0).squeeze())
            return ChatImage("image/png", imaging.encode_png(square)), view_of(pixels.shape, fit), rendered.warnings
        encoded = imaging.encode_for_chat(data, self._max_side)
        return ChatImage(encoded.media_type, encoded.data), View.shrunk(pixels.shape, self._max_side), encoded.warnings

    async def mark(self, image: ChatImage, view: View, finding: pb.Finding, generation: pb.Generation) -> pb.Detection:
        question = self._prompt.replace("{height}", str(view.size[0])).replace("{width}", str(view.size[1]))
        question = question.replace("{finding}", finding.prompt_name or finding.label.replace("_", " "))
        reply = await self._ask([Turn("user", question, (image,), True)], generation)
        detection = pb.Detection(outcome=reply.outcome, reply=reply.text, call=reply.call)
        if reply.outcome != pb.OUTCOME_ANSWERED:
            return detection
        try:
            marks = self._marks(reply.text, view)
        except ConventionError as error:
            marks = None
            detection.call.warnings.append(
                f"The model gave {error}, so that reply has no marks; `cxrgate check` tests its box convention."
            )
        detection.outcome = pb.OUTCOME_UNPARSED if marks is None else pb.OUTCOME_ANSWERED
        detection.marks.extend(marks or ())
        return detection

    def _marks(self, text: str, view: View) -> list[pb.Mark] | None:
        written = read_boxes(after_thinking(text))
        if written is None:
            return None
        # A mark with no score counts as certain, so it would outrank those that have one.
        scored = all(box.score is not None for box in written)
        if self._options.scores and not scored:
            return None
        boxes = view.restore(corners([box.numbers for box in written], self._options.format), self._options.scale)
        return [mark(box, each.score if scored else None) for box, each in zip(boxes.tolist(), written, strict=True)]


def _usual_prompt(options: ChatBoxes) -> str:
    # The keys under which models of each order were trained to write a box.
    key = "box_2d" if options.format == "yxyx" else "bbox_2d"
    score = ', "score": the probability that it is there, from 0 to 1' * options.scores
    if isinstance(options.scale, str):
        units = "Coordinates are pixels of this image, which is {width} wide and {height} high"
    else:
        units = f"Coordinates run from 0 to {options.scale:g} across and down the image"
    return (
        "Locate any {finding} in this chest X-ray. Answer with only a JSON list that has an object for each one: "
        f'{{"{key}": {BOX_FORMATS[options.format]}{score}}}. {units}, from its top left corner. '
        "If there is none, answer with an empty list."
    )
