"""Models that score findings: those with fixed labels, and zero-shot models that are told the findings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.activation import probabilities
from cxrgate_gateway.backends.triton.batching import Inputs
from cxrgate_gateway.backends.triton.connection import Array, Connection, misconfigured
from cxrgate_gateway.backends.triton.image_model import ImageModel
from cxrgate_gateway.backends.triton.served import ServedModel, Settings

PROBE_FINDINGS = ("pneumonia", "cardiomegaly")


class FixedLabelClassifier(ImageModel):
    capability = pb.CAPABILITY_CLASSIFY

    def __init__(self, connection: Connection, served: ServedModel, settings: Settings) -> None:
        super().__init__(connection, served, settings, maps=False)
        self._require_only(self._input.tensor)

    async def learn(self) -> None:
        probes = await self._probe({})
        inputs, output = probes[0]
        labels = self._settings.given("triton.labels")
        if labels is None:
            labels = self._settings.choose("triton.labels", await self._ask_labels(inputs, output.size), certain=True)
        self._slot_count = len(labels)
        self._named = [slot for slot, label in enumerate(labels) if label_key(label)]
        self.labels = [labels[slot] for slot in self._named]
        if not self.labels:
            raise misconfigured(
                f"Triton gives no labels for the {output.size} scores of {self._output.name!r}; "
                "list them in order in triton.labels, or give the model a label file."
            )
        self._slots: dict[str, int] = {}
        for slot in self._named:
            if self._slots.setdefault(label_key(labels[slot]), slot) != slot:
                raise misconfigured(
                    f"The model has the label {labels[slot]!r} twice; tell them apart in triton.labels."
                )
        outputs = [self._vector(output) for _, output in probes]
        # Unnamed slots hold meaningless values, unless a softmax spans them.
        spans_all = self._settings.given("triton.activation") == "softmax"
        self._activation = self._choose_activation(
            outputs if spans_all else [output[self._named] for output in outputs]
        )

    async def _ask_labels(self, inputs: Inputs, slots: int) -> list[str]:
        """The config only names the label file. Asking for classes gives `value:index:label`, sorted by value."""
        labels = [""] * slots
        # Triton cannot sort half-precision values.
        if self._output.datatype not in ("FP16", "BF16"):
            for entry in (await self._send_one(inputs, classes=slots)).ravel():
                _, index, *label = entry.decode(errors="replace").split(":", 2)
                labels[int(index)] = "".join(label).lstrip("\ufeff").strip()
        return labels

    def _vector(self, output: Array) -> Array:
        if output.size != self._slot_count:
            raise misconfigured(
                f"The model returns {output.size} scores but has {self._slot_count} labels; "
                'give triton.labels one for each, with "" for a slot to ignore.'
            )
        return output.ravel()

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        answer = await self._run(image, {})
        used = range(self._slot_count) if self._activation == "softmax" else self._named
        values = dict(
            zip(used, probabilities(self._vector(answer.output)[used], self._activation).tolist(), strict=True)
        )
        response = pb.ClassifyResponse(call=answer.call)
        for finding in findings:
            score = response.scores.add(method=pb.SCORE_METHOD_FIXED_LABEL)
            if (slot := self._slots.get(label_key(finding.label))) is not None:
                score.value, score.outcome = values[slot], pb.OUTCOME_ANSWERED
        return response


class ZeroShotClassifier(ImageModel):
    capability = pb.CAPABILITY_CLASSIFY

    def __init__(self, connection: Connection, served: ServedModel, settings: Settings) -> None:
        super().__init__(connection, served, settings, maps=False)
        texts = [tensor for tensor in served.inputs if tensor.is_text and tensor != self._input.tensor]
        self._findings = settings.tensor("triton.findings_input", texts, [text for text in texts if not text.optional])
        self._require_only(self._input.tensor, self._findings)

    async def learn(self) -> None:
        gives_probabilities = self._settings.given("triton.activation") == "none"
        probes = [] if gives_probabilities else await self._probe(self._names(PROBE_FINDINGS))
        self._activation = self._choose_activation([self._vector(output, len(PROBE_FINDINGS)) for _, output in probes])
        if self._activation == "softmax":
            raise misconfigured(
                "A softmax would make each finding's score depend on the others asked; "
                "set triton.activation to sigmoid or none."
            )

    def _names(self, names: Sequence[str]) -> Inputs:
        shape = (1,) * (len(self._findings.dims) - 1) + (len(names),)
        return {self._findings.name: np.array([name.encode() for name in names], dtype=object).reshape(shape)}

    def _vector(self, output: Array, findings: int) -> Array:
        if output.size != findings:
            raise misconfigured(f"The model returned {output.size} scores for {findings} findings; check triton.kind.")
        return output.ravel()

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        answer = await self._run(image, self._names([finding.prompt_name or finding.label for finding in findings]))
        values = probabilities(self._vector(answer.output, len(findings)), self._activation)
        scores = [
            pb.Score(value=value, outcome=pb.OUTCOME_ANSWERED, method=pb.SCORE_METHOD_ZERO_SHOT) for value in values
        ]
        return pb.ClassifyResponse(call=answer.call, scores=scores)
