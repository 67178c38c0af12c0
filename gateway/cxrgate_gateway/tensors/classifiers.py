"""Models that score findings: those with fixed labels, and zero-shot models that are told the findings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.tensors.activation import probabilities
from cxrgate_gateway.tensors.image_model import ImageModel
from cxrgate_gateway.tensors.server import Array, Inputs, ModelMetadata, TensorServer
from cxrgate_gateway.tensors.settings import Settings

PROBE_FINDINGS = ("pneumonia", "cardiomegaly")


class FixedLabelClassifier(ImageModel):
    capability = pb.CAPABILITY_CLASSIFY

    def __init__(self, server: TensorServer, metadata: ModelMetadata, settings: Settings) -> None:
        super().__init__(server, metadata, settings, spatial=False)
        self._require_only(self._input.tensor)

    async def discover_output(self) -> None:
        probes = await self._probe({})
        inputs, output = probes[0]
        labels = self._settings.given("labels")
        if labels is None:
            from_server = await self._server.labels(inputs, self._output, output.size)
            labels = self._settings.choose("labels", from_server, certain=True)
        self._slot_count = len(labels)
        self._named = [slot for slot, label in enumerate(labels) if label_key(label)]
        self.labels = [labels[slot] for slot in self._named]
        if not self.labels:
            raise misconfigured(
                f"The {output.size} scores of {self._output.name!r} have no labels on {self._server.server_name}; "
                f"list them in order in {self._section}.labels, or give the model a label file."
            )
        self._slots: dict[str, int] = {}
        for slot in self._named:
            if self._slots.setdefault(label_key(labels[slot]), slot) != slot:
                raise misconfigured(
                    f"The model has the label {labels[slot]!r} twice; tell them apart in {self._section}.labels."
                )
        self._slots_as_spelt = {labels[slot]: slot for slot in self._named}
        outputs = [self._vector(output) for _, output in probes]
        # Unnamed slots hold meaningless values, unless a softmax spans them.
        spans_all = self._settings.given("activation") == "softmax"
        self._activation = self._choose_activation(
            outputs if spans_all else [output[self._named] for output in outputs]
        )

    def _vector(self, output: Array) -> Array:
        if output.size != self._slot_count:
            raise misconfigured(
                f"The model returns {output.size} scores but has {self._slot_count} labels; "
                f'give {self._section}.labels one for each, with "" for a slot to ignore.'
            )
        return output.ravel()

    def _slot_of(self, label: str) -> int | None:
        return self._slots_as_spelt[label] if label in self._slots_as_spelt else self._slots.get(label_key(label))

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        inference = await self._run(image, {})
        used = range(self._slot_count) if self._activation == "softmax" else self._named
        values = dict(
            zip(
                used,
                probabilities(self._vector(inference.output)[used], self._activation, self._section).tolist(),
                strict=True,
            )
        )
        response = pb.ClassifyResponse(call=inference.call)
        for finding in findings:
            score = response.scores.add(method=pb.SCORE_METHOD_FIXED_LABEL)
            if (slot := self._slot_of(finding.label)) is not None:
                score.value, score.outcome = values[slot], pb.OUTCOME_ANSWERED
        return response


class ZeroShotClassifier(ImageModel):
    capability = pb.CAPABILITY_CLASSIFY

    def __init__(self, server: TensorServer, metadata: ModelMetadata, settings: Settings) -> None:
        super().__init__(server, metadata, settings, spatial=False)
        texts = [tensor for tensor in metadata.inputs if tensor.is_text and tensor != self._input.tensor]
        self._findings = settings.tensor("findings_input", texts, [text for text in texts if not text.optional])
        self._require_only(self._input.tensor, self._findings)

    async def discover_output(self) -> None:
        gives_probabilities = self._settings.given("activation") == "none"
        needs_no_probe = gives_probabilities and self._metadata.version
        probes = [] if needs_no_probe else await self._probe(self._names(PROBE_FINDINGS))
        self._activation = self._choose_activation([self._vector(output, len(PROBE_FINDINGS)) for _, output in probes])
        if self._activation == "softmax":
            raise misconfigured(
                "A softmax would make each finding's score depend on the others asked; "
                f"set {self._section}.activation to sigmoid or none."
            )

    def _names(self, names: Sequence[str]) -> Inputs:
        shape = (1,) * (len(self._findings.dims) - 1) + (len(names),)
        return {self._findings.name: np.array([name.encode() for name in names], dtype=object).reshape(shape)}

    def _vector(self, output: Array, findings: int) -> Array:
        if output.size != findings:
            raise misconfigured(
                f"The model returned {output.size} scores for {findings} findings; check {self._section}.kind."
            )
        return output.ravel()

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        inference = await self._run(image, self._names([finding.prompt_name or finding.label for finding in findings]))
        values = probabilities(self._vector(inference.output, len(findings)), self._activation, self._section)
        scores = [
            pb.Score(value=value, outcome=pb.OUTCOME_ANSWERED, method=pb.SCORE_METHOD_ZERO_SHOT) for value in values
        ]
        return pb.ClassifyResponse(call=inference.call, scores=scores)
