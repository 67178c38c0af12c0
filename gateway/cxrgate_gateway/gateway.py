"""Checks each request and routes it to its model. The gRPC server wraps this, and an evaluator can embed it."""

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

import grpc

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import off_loop
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import MAX_STUDY_IMAGES
from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.config import GatewayConfig
from cxrgate_gateway.errors import BackendError, RequestError
from cxrgate_gateway.generation import check_generation
from cxrgate_gateway.history import HistoryWatch
from cxrgate_gateway.served_model import CallFailedError, Response, ServedModel
from cxrgate_gateway.telemetry import Metrics, ModelMetrics, request_id

MAX_FINDINGS = 1000
MAX_CONVERSATION_IMAGES = 64
MAX_CONVERSATION_BYTES = 256 << 20

_ROLES = {pb.ROLE_SYSTEM: "system", pb.ROLE_USER: "user", pb.ROLE_ASSISTANT: "assistant"}


class Gateway:
    """A wrong request raises `RequestError`. A fault of the model or its server is a `Failure` in the response."""

    def __init__(self, config: GatewayConfig) -> None:
        self.metrics = Metrics()
        self._models = {
            name: ServedModel(name, model, config.replicas, ModelMetrics(self.metrics, name))
            for name, model in config.models.items()
        }

    async def open_all(self) -> None:
        """Finds a missing secret or file now, instead of at a model's first call. No server is contacted."""
        for model in self._models.values():
            await model.open()

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()

    async def list_models(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        return pb.ListModelsResponse(models=await asyncio.gather(*(each.describe() for each in self._models.values())))

    async def describe_model(self, request: pb.DescribeModelRequest) -> pb.DescribeModelResponse:
        return pb.DescribeModelResponse(model=await self._model(request.model).describe(request.purpose))

    def conversation(self) -> "Conversation":
        return Conversation(self._model)

    async def classify(self, request: pb.ClassifyRequest, file: bytes | None = None) -> pb.ClassifyResponse:
        model = self._model(request.model)
        check_generation(request.generation)
        _check_findings(request.findings)
        if len(request.other_images) >= MAX_STUDY_IMAGES:
            raise _invalid(f"A study can hold at most {MAX_STUDY_IMAGES} images.")
        return await _answer(model, "classify", lambda: model.classify(request, file), pb.ClassifyResponse)

    async def segment(self, request: pb.SegmentRequest, file: bytes | None = None) -> pb.SegmentResponse:
        model = self._model(request.model)
        return await _answer(model, "segment", lambda: model.segment(request, file), pb.SegmentResponse)

    async def detect(self, request: pb.DetectRequest, file: bytes | None = None) -> pb.DetectResponse:
        model = self._model(request.model)
        check_generation(request.generation)
        _check_findings(request.findings)
        return await _answer(model, "detect", lambda: model.detect(request, file), pb.DetectResponse)

    def _model(self, name: str) -> ServedModel:
        if name not in self._models:
            known = ", ".join(self._models)
            raise RequestError(
                grpc.StatusCode.NOT_FOUND, f"The gateway has no model named {name[:80]!r}; it has {known}."
            )
        return self._models[name]


class Conversation:
    """The images of one stream, each encoded once. Turns are taken one at a time."""

    def __init__(self, find_model: Callable[[str], ServedModel]) -> None:
        self._find_model = find_model
        self._model: ServedModel | None = None
        # An unreadable image keeps its place, as the reason why.
        self._images: list[ChatImage | str] = []
        self._bytes = 0
        self._history = HistoryWatch()

    async def turn(self, request: pb.ChatRequest) -> pb.ChatResponse:
        model = self._find_model(request.model)
        if self._model not in (None, model):
            raise _invalid("A conversation is with one model; open another stream for another.")
        check_generation(request.generation)
        _check_messages(request.messages, len(self._images) + len(request.new_images))
        self._model = model
        files = deque(image.data for image in request.new_images)
        # Any part of a message keeps all of it in memory, so the text is copied out.
        rest = pb.ChatRequest(messages=request.messages, generation=request.generation)
        del request
        return await _answer(model, "chat", lambda: self._ask(model, files, rest), pb.ChatResponse)

    async def _ask(self, model: ServedModel, files: deque[bytes], request: pb.ChatRequest) -> pb.ChatResponse:
        try:
            warnings = await off_loop(self._add_images, model, files) if files else []
        finally:
            files.clear()  # which stops the thread if the turn is cancelled
        turns = []
        for message in request.messages:
            images = []
            for place in message.images:
                image = self._images[place]
                if isinstance(image, str):
                    return pb.ChatResponse(
                        failure=pb.Failure(kind=pb.FAILURE_KIND_BAD_IMAGE, message=image, image=place)
                    )
                images.append(image)
            turns.append(Turn(_ROLES[message.role], message.text, tuple(images)))
        response = await model.chat(turns, request.generation)
        response = self._history.review(turns, response, fails=model.fails_on_dropped_history)
        response.call.warnings.extend(dict.fromkeys(warnings))
        return response

    def _add_images(self, model: ServedModel, files: deque[bytes]) -> list[str]:
        """All in one go, since each would otherwise wait its turn behind every other conversation's."""
        warnings: list[str] = []
        while True:
            try:
                file = files.popleft()
            except IndexError:
                return warnings
            warnings += self._add_image(model, file)

    def _add_image(self, model: ServedModel, file: bytes) -> Sequence[str]:
        try:
            image, warnings = model.encode(file)
            if self._bytes + len(image.data) > MAX_CONVERSATION_BYTES:
                raise ImageError(
                    f"it takes the conversation's images past {MAX_CONVERSATION_BYTES >> 20} MiB; "
                    "set image_max_side in the model's config."
                )
        except ImageError as error:
            self._images.append(str(error))
            return ()
        self._images.append(image)
        self._bytes += len(image.data)
        return warnings


def _check_findings(findings: Sequence[pb.Finding]) -> None:
    if not 0 < len(findings) <= MAX_FINDINGS or not all(each.label.strip() for each in findings):
        raise _invalid(f"A request must name from 1 to {MAX_FINDINGS} findings, each with a label.")


def _check_messages(messages: Sequence[pb.Message], images: int) -> None:
    if not messages or any(message.role not in _ROLES for message in messages):
        raise _invalid("A turn needs at least one message, and each message needs a role.")
    shown = [place for message in messages for place in message.images]
    if max(images, len(shown)) > MAX_CONVERSATION_IMAGES:
        raise _invalid(f"A conversation can hold at most {MAX_CONVERSATION_IMAGES} images.")
    if shown and max(shown) >= images:
        raise _invalid(f"A message shows image {max(shown)}, but the stream has carried only {images}, counted from 0.")


def _invalid(message: str) -> RequestError:
    return RequestError(grpc.StatusCode.INVALID_ARGUMENT, message)


async def _answer(
    model: ServedModel, method: str, work: Callable[[], Awaitable[Response]], response_type: type[Response]
) -> Response:
    """Gives the request an id, puts any failure into the response, and counts it."""
    token = request_id.set(request_id.get() or secrets.token_hex(8))
    try:
        try:
            response = await work()
        except ImageError as error:
            response = response_type(failure=pb.Failure(kind=pb.FAILURE_KIND_BAD_IMAGE, message=str(error)))
        except BackendError as error:
            call = error.call if isinstance(error, CallFailedError) else None
            response = response_type(call=call, failure=pb.Failure(kind=error.kind, message=str(error)))
        except asyncio.CancelledError:
            model.metrics.finished(method, "cancelled", pb.Call())
            raise
        response.call.request_id = request_id.get()
        model.metrics.finished(method, _outcome_name(response), response.call, response.failure.message)
        return response
    finally:
        request_id.reset(token)


def _outcome_name(response: Response) -> str:
    if response.HasField("failure"):
        return pb.FailureKind.Name(response.failure.kind).removeprefix("FAILURE_KIND_").lower()
    if isinstance(response, pb.ChatResponse):
        return pb.Outcome.Name(response.outcome).removeprefix("OUTCOME_").lower()
    if not isinstance(response, pb.SegmentResponse) and response.HasField("declined"):
        return "declined"
    return "answered"
