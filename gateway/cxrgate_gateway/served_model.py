"""One configured model: its backend, opened on first use, behind its flow control."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from google.protobuf.message import Message

from cxrgate_common import imaging
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway import scoring
from cxrgate_gateway.backends.base import Backend, ChatImage, Turn, kept_for_retries
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.errors import BackendError, ConfigError, misconfigured
from cxrgate_gateway.flow import FlowControl
from cxrgate_gateway.marks.chat import ChatMarker
from cxrgate_gateway.scrub import Scrubber, scrub
from cxrgate_gateway.telemetry import ModelMetrics, request_id
from cxrgate_gateway.thinking import warn_if_misplaced

Response = TypeVar("Response", pb.ChatResponse, pb.ClassifyResponse, pb.SegmentResponse, pb.DetectResponse)
Answer = TypeVar("Answer", bound=Message)

_DESCRIBE_SECONDS = 60
DESCRIBE_WAITS = (0.2, 0.6)


class CallFailedError(BackendError):
    """A call that has had all its attempts."""

    def __init__(self, cause: BackendError, call: pb.Call) -> None:
        super().__init__(cause.kind, str(cause))
        self.call = call


class ServedModel:
    def __init__(self, name: str, config: ModelConfig, replicas: int, metrics: ModelMetrics) -> None:
        self.name = name
        self.metrics = metrics
        self.fails_on_dropped_history = config.dropped_history == "fail"
        self._config = config
        self._flow = FlowControl(config, replicas, metrics, self._describe_once)
        self._scorer = scoring.ChatScorer(config.score_method, self.chat)
        self._marker = ChatMarker(config.boxes, config.image_max_side, self.chat)
        self._opened: Backend[Any] | None = None
        self._scrubber = Scrubber()
        self._capabilities: Sequence[pb.Capability.ValueType] | None = None

    async def open(self) -> Backend[Any]:
        """Raises `ConfigError` for a secret, a file or a library that is missing."""
        if self._opened is None:
            secrets = self._config.secrets()
            self._scrubber = Scrubber(secrets, public=(self._config.model, self._config.public_endpoint))
            # An import can take seconds, during which other models must go on.
            try:
                backend_class = await asyncio.to_thread(self._config.backend_class)
            except Exception as error:
                cause = scrub(f"{type(error).__name__}: {error}", secrets)
                raise ConfigError(f"The backend of {self.name} cannot be loaded ({cause}); reinstall it.") from None
            self._opened = self._opened or backend_class(self._config)
        return self._opened

    async def aclose(self) -> None:
        if self._opened:
            backend, self._opened = self._opened, None
            await backend.aclose()

    async def describe(self, purpose: pb.Capability.ValueType = pb.CAPABILITY_UNSPECIFIED) -> pb.Model:
        waits = list(DESCRIBE_WAITS)
        while True:
            try:
                model = await self._describe_once()
                break
            except BackendError as error:
                if error.retry and waits:
                    await asyncio.sleep(waits.pop(0))
                    continue
                # To a caller with no request of its own to blame, a server that keeps failing is not there.
                kind = pb.FAILURE_KIND_UNREACHABLE if error.retry else error.kind
                return pb.Model(name=self.name, failure=pb.Failure(kind=kind, message=str(error)))
        model.name = self.name
        # Without these, two models behind one backend could be taken for the same, and one's run resumed by the other.
        for name, value in (("endpoint", self._config.public_endpoint), ("model", self._config.model)):
            if value and all(setting.name != name for setting in model.settings):
                model.settings.add(name=name, value=value, source=pb.SETTING_SOURCE_CONFIG)
        if pb.CAPABILITY_CHAT in model.capabilities:
            settings = {"image_max_side": str(self._config.image_max_side or "full size")}
            if pb.CAPABILITY_CLASSIFY not in model.capabilities:
                model.capabilities.append(pb.CAPABILITY_CLASSIFY)
                settings["score_method"] = self._config.score_method
            for name, value in settings.items():
                model.settings.add(name=name, value=value, source=pb.SETTING_SOURCE_CONFIG)
        self._describe_marking(model, purpose == pb.CAPABILITY_DETECT)
        return model

    def _describe_marking(self, model: pb.Model, is_asked: bool) -> None:
        """Only on request, since boxes are no setting of other runs, and older clients refuse an unknown capability."""
        if _only_by_chat(pb.CAPABILITY_DETECT, model.capabilities):
            if is_asked or self._config.boxes:
                model.capabilities.append(pb.CAPABILITY_DETECT)
            if is_asked:
                model.settings.extend(self._marker.settings())
        elif self._config.boxes:
            message = f"{self.name} has `boxes` in its config, which is only for a chat model; remove it."
            model.failure.CopyFrom(pb.Failure(kind=pb.FAILURE_KIND_MISCONFIGURED, message=message))
        elif is_asked and self._opened and self._opened.marked_labels:
            model.labels[:] = self._opened.marked_labels

    def encode(self, data: bytes) -> tuple[ChatImage, tuple[str, ...]]:
        """The image as a chat model is sent it, and any warnings."""
        encoded = imaging.encode_for_chat(data, self._config.image_max_side)
        return ChatImage(encoded.media_type, encoded.data), encoded.warnings

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        response = await self._call(lambda backend: backend.chat(turns, generation))
        warn_if_misplaced(response)
        return response

    async def classify(self, request: pb.ClassifyRequest, file: bytes | None) -> pb.ClassifyResponse:
        if request.other_images or (request.image.view and (await self._backend()).needs_views):
            first = request.image if file is None else pb.Image(data=file, view=request.image.view)
            study = [first, *request.other_images]
            return await self._call(lambda backend: backend.classify_study(study, request.findings))
        data = _file_of(request, file)
        if not await self._goes_by_chat(pb.CAPABILITY_CLASSIFY):
            if request.explain:
                return await self._call(lambda backend: backend.explain(data, request.findings))
            return await self._call(lambda backend: backend.classify(data, request.findings))
        image, warnings = await imaging.off_loop(self.encode, data)
        # One after another: the client's concurrency stays the server's, and the server's cache holds the image.
        scores = [await self._scorer.score(image, finding, request.generation) for finding in request.findings]
        return pb.ClassifyResponse(scores=scores, call=_summed([score.call for score in scores], warnings))

    async def segment(self, request: pb.SegmentRequest, file: bytes | None) -> pb.SegmentResponse:
        data = _file_of(request, file)
        return await self._call(lambda backend: backend.segment(data))

    async def detect(self, request: pb.DetectRequest, file: bytes | None) -> pb.DetectResponse:
        data = _file_of(request, file)
        if not await self._goes_by_chat(pb.CAPABILITY_DETECT):
            if request.explain:
                return await self._call(lambda backend: backend.explain_marks(data, request.findings))
            return await self._call(lambda backend: backend.detect(data, request.findings))
        image, view, warnings = await imaging.off_loop(self._marker.encode, data)
        found = [await self._marker.mark(image, view, finding, request.generation) for finding in request.findings]
        response = view.response(_summed([detection.call for detection in found], warnings))
        response.detections.extend(found)
        return response

    async def _backend(self) -> Backend[Any]:
        try:
            return await self.open()
        except ConfigError as error:
            raise misconfigured(str(error)) from None

    async def _describe_once(self) -> pb.Model:
        backend = await self._backend()
        model = pb.Model()
        try:
            async with asyncio.timeout(_DESCRIBE_SECONDS):
                model.CopyFrom(await self._scrubbed(backend.describe()))
        except TimeoutError:
            message = f"{self._config.public_endpoint} did not answer in {_DESCRIBE_SECONDS} s; check the server."
            raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message) from None
        if not model.capabilities:
            model.capabilities.extend(backend.capabilities)
        self._capabilities = tuple(model.capabilities)
        return model

    async def _goes_by_chat(self, call: pb.Capability.ValueType) -> bool:
        if self._capabilities is None:
            if fixed := (await self._backend()).capabilities:
                self._capabilities = fixed
            else:
                await self._flow.run(self._describe_once, pb.Call())
        return _only_by_chat(call, self._capabilities or ())

    async def _scrubbed(self, work: Awaitable[Answer]) -> Answer:
        """Everything that a backend returns or raises passes here, before it can be logged or stored."""
        try:
            answer = await work
        except Exception as error:
            self._scrubber.scrub_error(error)
            raise
        self._scrubber.scrub_message(answer)
        return answer

    async def _call(self, attempt: Callable[[Backend[Any]], Awaitable[Response]]) -> Response:
        backend = await self._backend()
        call = pb.Call(request_id=request_id.get())
        kept = kept_for_retries.set({})
        try:
            response = await self._flow.run(lambda: self._scrubbed(attempt(backend)), call)
        except BackendError as error:
            raise CallFailedError(error, call) from None
        finally:
            # A cancelled timer keeps its copy of the context, and would keep a hundred calls' uploads with it.
            kept_for_retries.get().clear()
            kept_for_retries.reset(kept)
        response.call.MergeFrom(call)
        call, prices = response.call, self._config.usd_per_million_tokens
        if prices and call.HasField("input_tokens") and call.HasField("output_tokens"):
            call.cost_usd = (call.input_tokens * prices.input + call.output_tokens * prices.output) / 1e6
        return response


def _file_of(request: pb.ClassifyRequest | pb.SegmentRequest | pb.DetectRequest, file: bytes | None) -> bytes:
    """A caller in this process may pass the file beside the request, and so spare two copies of it."""
    return request.image.data if file is None else file


def _only_by_chat(call: pb.Capability.ValueType, capabilities: Sequence[pb.Capability.ValueType]) -> bool:
    return pb.CAPABILITY_CHAT in capabilities and call not in capabilities


def _summed(calls: Sequence[pb.Call], warnings: Sequence[str]) -> pb.Call:
    total = pb.Call(
        latency_ms=sum(call.latency_ms for call in calls),
        attempts=max(call.attempts for call in calls),
        # Two names here make the client see that the version changed.
        model_version=", ".join(dict.fromkeys(call.model_version for call in calls if call.model_version)),
        warnings=dict.fromkeys([*warnings, *(warning for call in calls for warning in call.warnings)]),
    )
    for field in ("input_tokens", "output_tokens", "cost_usd"):
        if counted := [getattr(call, field) for call in calls if call.HasField(field)]:
            setattr(total, field, sum(counted))
    return total
