"""What detectors and heat maps share: labels, the limits on marks, and the response."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cxrgate_common.imaging import off_loop
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.marks.view import View
from cxrgate_gateway.tensors.image_model import ImageModel, Inference
from cxrgate_gateway.tensors.preprocess import view_of
from cxrgate_gateway.tensors.server import ModelMetadata, TensorServer
from cxrgate_gateway.tensors.settings import Settings

# FROC is read up to 8 false marks an image, so more than this would only fill the store.
MAX_MARKS = 100


class MarkingModel(ImageModel, ABC):
    capability = pb.CAPABILITY_DETECT

    def __init__(self, server: TensorServer, metadata: ModelMetadata, settings: Settings) -> None:
        super().__init__(server, metadata, settings, spatial=True)
        self._require_only(self._input.tensor)
        self._min_score: float = settings.given("min_score") or 0
        self._max_marks: int = settings.given("max_marks") or MAX_MARKS
        labels = settings.given("labels") or ()
        named = [slot for slot, label in enumerate(labels) if label_key(label) not in ("", "background")]
        self.labels, self._slot_count = [labels[slot] for slot in named], len(labels)
        self._slots = {label_key(labels[slot]): slot for slot in named}
        if not named or len(self._slots) < len(named):
            raise misconfigured(
                f"The model's classes need a name each, and no two the same; list them in {self._section}.labels, "
                'from class 0, with "" for one to ignore.'
            )

    @abstractmethod
    def _marks(self, inference: Inference, view: View, slots: Sequence[int]) -> list[list[pb.Mark]]:
        """Those of each slot, the best first."""

    async def detect(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        inference = await self._run(image, {})
        view = view_of(inference.picture_shape, self._input.preprocess)
        slots = [self._slots.get(label_key(finding.label)) for finding in findings]
        known = [slot for slot in slots if slot is not None]
        marks = dict(zip(known, await off_loop(self._marks, inference, view, known), strict=True))
        response = view.response(inference.call)
        response.detections.extend(
            pb.Detection() if slot is None else pb.Detection(outcome=pb.OUTCOME_ANSWERED, marks=marks[slot])
            for slot in slots
        )
        return response
