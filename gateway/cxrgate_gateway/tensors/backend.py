"""Finds out what kind of model a server of tensors has under a name, and calls it."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Backend, Config, Turn
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.tensors.classifiers import FixedLabelClassifier, ZeroShotClassifier
from cxrgate_gateway.tensors.detector import Detector, looks_like_a_detector
from cxrgate_gateway.tensors.fixed_batch import with_free_batch
from cxrgate_gateway.tensors.heat_map import HeatMap
from cxrgate_gateway.tensors.image_model import TensorModel, is_spatial
from cxrgate_gateway.tensors.options import Kind, TensorOptions
from cxrgate_gateway.tensors.preprocess import Preprocess
from cxrgate_gateway.tensors.segmenter import Segmenter
from cxrgate_gateway.tensors.server import ModelMetadata, TensorServer
from cxrgate_gateway.tensors.settings import Settings

Response = TypeVar("Response", pb.ChatResponse, pb.ClassifyResponse, pb.SegmentResponse, pb.DetectResponse)

IMAGE_MODELS: dict[Kind, type[FixedLabelClassifier | ZeroShotClassifier | Segmenter | Detector | HeatMap]] = {
    "classifier": FixedLabelClassifier,
    "zero_shot": ZeroShotClassifier,
    "segmenter": Segmenter,
    "detector": Detector,
    "heat_map": HeatMap,
}


@dataclass(slots=True)
class _DiscoveredModel:
    description: pb.Model
    model: TensorModel
    served_version: str
    # The server may have restarted with another model since.
    stale: bool = False


class TensorBackend(Backend[Config], TensorServer):
    """A subclass supplies `metadata` and `infer`. `section` is the key of its config that holds `options`."""

    def __init__(self, config: Config, section: str, options: TensorOptions, preprocess: Preprocess) -> None:
        super().__init__(config)
        self._section, self._options, self._preprocess = section, options, preprocess
        self._discovered: _DiscoveredModel | None = None
        self._discovering = asyncio.Lock()
        self._first_settings: dict[str, set[tuple[str, str]]] = {}

    async def describe(self) -> pb.Model:
        self._discovered = await self._discover()
        description = pb.Model()
        description.CopyFrom(self._discovered.description)
        return description

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        return await self._call(lambda model: model.chat(turns, generation))

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        return await self._call(lambda model: model.classify(image, findings))

    async def segment(self, image: bytes) -> pb.SegmentResponse:
        return await self._call(lambda model: model.segment(image))

    async def detect(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        return await self._call(lambda model: model.detect(image, findings))

    async def _call(self, call: Callable[[TensorModel], Awaitable[Response]]) -> Response:
        # A new version may order its labels differently, so its answer is not read with the old version's.
        for _ in range(2):
            current = await self._current()
            try:
                response = await call(current.model)
            except BackendError as error:
                current.stale |= error.kind in (pb.FAILURE_KIND_UNREACHABLE, pb.FAILURE_KIND_MISCONFIGURED)
                raise
            if response.call.model_version == current.served_version:
                response.call.model_version = current.description.version
                return response
            current.stale = True
        raise misconfigured(
            f"Version {response.call.model_version} answered while {self.server_name} described version "
            f"{current.served_version}; set {self._section}.version to one that every replica serves."
        )

    async def _current(self) -> _DiscoveredModel:
        if self._discovered and not self._discovered.stale:
            return self._discovered
        before = self._discovered
        async with self._discovering:
            if self._discovered is None or self._discovered is before:
                self._discovered = await self._discover()
            return self._discovered

    async def _discover(self) -> _DiscoveredModel:
        metadata = await self.metadata()
        settings = Settings(self._section, self._options, self._preprocess, metadata.declared)
        model = await self._make_model(metadata, settings)
        version = metadata.version or model.probed_version
        identity = [
            pb.Setting(name=name, value=value, source=pb.SETTING_SOURCE_CONFIG)
            for name, value in (("endpoint", self.config.public_endpoint), ("model", self.config.model))
        ]
        description = pb.Model(
            capabilities=[model.capability],
            labels=model.labels,
            version=self._shown_version(version, settings),
            settings=[*identity, *settings.recorded.values()],
        )
        return _DiscoveredModel(description, model, version)

    async def _make_model(self, metadata: ModelMetadata, settings: Settings) -> TensorModel:
        """A subclass extends this if its server has further kinds of model."""
        server, metadata = with_free_batch(self, metadata, settings.given("layout"))
        model = IMAGE_MODELS[settings.choose("kind", _guess_kind(metadata))](server, metadata, settings)
        await model.discover_output()
        return model

    def _shown_version(self, version: str, settings: Settings) -> str:
        """A client sees only the version on each response, so any other change under it has to show there."""
        now = {(setting.name, setting.value) for setting in settings.recorded.values()}
        changed = now ^ self._first_settings.setdefault(version, now)
        if not changed:
            return version
        digest = hashlib.sha256(repr(sorted(now)).encode()).hexdigest()[:8]
        return f"{version} ({digest}: other {', '.join(sorted({name for name, _ in changed}))})"


def _guess_kind(metadata: ModelMetadata) -> Kind:
    required = [tensor for tensor in metadata.inputs if not tensor.optional]
    numeric = [tensor for tensor in metadata.outputs if not tensor.is_text]
    if len(required) > 1 and any(tensor.is_text for tensor in required):
        return "zero_shot"
    if looks_like_a_detector(numeric):
        return "detector"
    return "segmenter" if numeric and all(is_spatial(tensor, metadata) for tensor in numeric) else "classifier"
