"""Finds out what kind of model Triton serves under a name, and calls it."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Backend, Turn
from cxrgate_gateway.backends.triton.chat_template import read_template_fields
from cxrgate_gateway.backends.triton.classifiers import FixedLabelClassifier, ZeroShotClassifier
from cxrgate_gateway.backends.triton.connection import Connection, misconfigured
from cxrgate_gateway.backends.triton.image_model import is_map
from cxrgate_gateway.backends.triton.options import Kind
from cxrgate_gateway.backends.triton.segmenter import Segmenter
from cxrgate_gateway.backends.triton.served import ServedModel, Settings
from cxrgate_gateway.backends.triton.vlm import Vlm
from cxrgate_gateway.errors import BackendError

if TYPE_CHECKING:
    from cxrgate_gateway.config import ModelConfig

Caller = FixedLabelClassifier | ZeroShotClassifier | Segmenter | Vlm
Response = TypeVar("Response", pb.ChatResponse, pb.ClassifyResponse, pb.SegmentResponse)

IMAGE_MODELS: dict[Kind, type[FixedLabelClassifier | ZeroShotClassifier | Segmenter]] = {
    "classifier": FixedLabelClassifier,
    "zero_shot": ZeroShotClassifier,
    "segmenter": Segmenter,
}


@dataclass(slots=True)
class _Known:
    model: pb.Model
    caller: Caller
    served_version: str
    # The server may have restarted with another model since.
    in_doubt: bool = False


class TritonBackend(Backend):
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._connection = Connection(config)
        template = config.triton.chat_template
        self._template = read_template_fields(template) if template else {}
        self._known: _Known | None = None
        self._asking = asyncio.Lock()
        self._first_settings: dict[str, set[tuple[str, str]]] = {}

    async def describe(self) -> pb.Model:
        self._known = await self._ask_server()
        model = pb.Model()
        model.CopyFrom(self._known.model)
        return model

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        def call(caller: Caller) -> Awaitable[pb.ChatResponse]:
            return caller.chat(turns, generation) if isinstance(caller, Vlm) else Backend.chat(self, turns, generation)

        return await self._call(call)

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        def call(caller: Caller) -> Awaitable[pb.ClassifyResponse]:
            if isinstance(caller, FixedLabelClassifier | ZeroShotClassifier):
                return caller.classify(image, findings)
            return Backend.classify(self, image, findings)

        return await self._call(call)

    async def segment(self, image: bytes) -> pb.SegmentResponse:
        def call(caller: Caller) -> Awaitable[pb.SegmentResponse]:
            return caller.segment(image) if isinstance(caller, Segmenter) else Backend.segment(self, image)

        return await self._call(call)

    async def _call(self, call: Callable[[Caller], Awaitable[Response]]) -> Response:
        # A new version may order its labels differently, so its answer is not read with the old version's.
        for _ in range(2):
            known = await self._current()
            try:
                response = await call(known.caller)
            except BackendError as error:
                known.in_doubt |= error.kind in (pb.FAILURE_KIND_UNREACHABLE, pb.FAILURE_KIND_MISCONFIGURED)
                raise
            if response.call.model_version == known.served_version:
                response.call.model_version = known.model.version
                return response
            known.in_doubt = True
        raise misconfigured(
            f"Version {response.call.model_version} answered while Triton described version {known.served_version}; "
            "set triton.version to one that every replica serves."
        )

    async def _current(self) -> _Known:
        if self._known and not self._known.in_doubt:
            return self._known
        before = self._known
        async with self._asking:
            if self._known is None or self._known is before:
                self._known = await self._ask_server()
            return self._known

    async def _ask_server(self) -> _Known:
        config = self._config
        served = await ServedModel.ask(self._connection, config.triton.version)
        settings = Settings(config.triton, config.preprocess, served.declared)
        guess = _guess_kind(served)
        kind: Kind = settings.choose("triton.kind", guess, certain=guess == "vlm")
        caller: Caller
        if kind == "vlm":
            caller = Vlm(self._connection, served, settings, self._template)
        else:
            caller = IMAGE_MODELS[kind](self._connection, served, settings)
            await caller.learn()
        identity = [
            pb.Setting(name=name, value=value, source=pb.SETTING_SOURCE_CONFIG)
            for name, value in (("endpoint", config.endpoint), ("model", config.model))
        ]
        model = pb.Model(
            capabilities=[caller.capability],
            labels=caller.labels,
            version=self._shown_version(served.version, settings),
            settings=[*identity, *settings.recorded.values()],
        )
        return _Known(model, caller, served.version)

    def _shown_version(self, version: str, settings: Settings) -> str:
        """A client sees only the version on each response, so any other change under it has to show there."""
        now = {(setting.name, setting.value) for setting in settings.recorded.values()}
        changed = now ^ self._first_settings.setdefault(version, now)
        if not changed:
            return version
        digest = hashlib.sha256(repr(sorted(now)).encode()).hexdigest()[:8]
        return f"{version} ({digest}: other {', '.join(sorted({name for name, _ in changed}))})"


def _guess_kind(served: ServedModel) -> Kind:
    required = [tensor for tensor in served.inputs if not tensor.optional]
    numeric = [tensor for tensor in served.outputs if not tensor.is_text]
    if any(tensor.name == "text_output" for tensor in served.outputs):
        return "vlm"
    if len(required) > 1 and any(tensor.is_text for tensor in required):
        return "zero_shot"
    return "segmenter" if numeric and all(is_map(tensor, served) for tensor in numeric) else "classifier"
