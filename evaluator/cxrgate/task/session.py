"""Makes one case's calls to the model: reads and hashes its files, stores each call, and raises on a failure."""

import contextlib
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from numpy.typing import NDArray

from cxrgate.client import ChatStream, Client
from cxrgate.sources.changes import combined_sha256
from cxrgate.sources.reading import UnreadableError, are_local, in_waiting_thread, read_image
from cxrgate.store import Journal, Row
from cxrgate.task.benchmark import Case, CaseFailedError
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import off_loop, read_mask
from cxrgate_common.imaging.flatness import NEARLY_FLAT
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import MAX_MESSAGE_BYTES, MAX_STUDY_IMAGES

ImageSwap = Callable[[Case, str, bytes], bytes]
"""From a case, an image's location and its bytes, what an audit sends instead."""

_Response = pb.ChatResponse | pb.ClassifyResponse | pb.SegmentResponse | pb.DetectResponse
NO_REASON = "no reason given"
_LONGEST_REASON = 500
FAILURES_OF_ONE_CALL = (pb.FAILURE_KIND_BAD_IMAGE, pb.FAILURE_KIND_REJECTED, pb.FAILURE_KIND_RETRIES_EXHAUSTED)


class RunStoppedError(Exception):
    """A failure that every other case would meet too, so the run stops."""

    def __init__(self, message: str, *, misconfigured: bool = False) -> None:
        super().__init__(message)
        self.misconfigured = misconfigured


@dataclass(frozen=True)
class RunContext:
    """What the sessions of one run share."""

    client: Client
    model: str
    journal: Journal
    see_version: Callable[[str], None]
    swap: ImageSwap | None = None


def outcome_name(outcome: pb.Outcome.ValueType) -> str:
    return pb.Outcome.Name(outcome).removeprefix("OUTCOME_").lower()


def call_columns(call: pb.Call) -> Row:
    """A call's part of a row of stored_responses."""
    counted = {
        name: getattr(call, name) for name in ("input_tokens", "output_tokens", "cost_usd") if call.HasField(name)
    }
    return {
        "latency_ms": call.latency_ms,
        "attempts": call.attempts,
        "model_version": call.model_version or None,
        "request_id": call.request_id,
        **counted,
    }


def decline_reason(text: str) -> str:
    """A model's reason for declining, as it is stored: on one line, and never blank."""
    return " ".join(text.replace("\0", " ").split())[:_LONGEST_REASON] or NO_REASON


def classify_columns(response: pb.ClassifyResponse) -> Row:
    """A row of stored_responses but for its step, from one call that scored every finding."""
    if response.HasField("declined"):
        return {"finish": "declined", "reply": decline_reason(response.declined), **call_columns(response.call)}
    finish = "answered" if any(score.HasField("value") for score in response.scores) else "unparsed"
    return {"finish": finish, **call_columns(response.call)}


class Session:
    """How one case reads its images and calls the model. A `path` is a location from the case: a path or a URL."""

    def __init__(self, context: RunContext, case: Case, earlier: Mapping[str, Row]) -> None:
        self.model = context.model
        self.earlier = earlier
        """The case's responses by step, from before an interruption."""
        self.warnings: list[str] = []
        self.declined: str | None = None
        """The model's reason, once it has declined any image of the case. It is stored with the case's result."""
        self._context = context
        self._case = case
        self._hashes: dict[str, bytes] = {}
        self._fetched: dict[str, bytes | CaseFailedError] = {}

    async def fetch_ahead(self, paths: Sequence[str]) -> None:
        """Holds the files until the case ends. A failure waits for the call that needs that file."""
        for path in dict.fromkeys(paths):
            try:
                self._fetched[path] = await self.read(path)
            except CaseFailedError as error:
                self._fetched[path] = error
                return

    async def read(self, path: str) -> bytes:
        """One of the case's files, as it is stored."""
        fetched = self._fetched.get(path)
        if isinstance(fetched, CaseFailedError):
            raise fetched
        return await in_waiting_thread(self._read, path) if fetched is None else fetched

    async def images(self, paths: Sequence[str]) -> list[bytes]:
        """The bytes to send to the model: those of the files, unless an audit changes them."""
        if not paths:
            return []
        if are_local(paths):
            return await off_loop(lambda: [self._as_sent(path, self._read(path)) for path in paths])
        files = [await self.read(path) for path in paths]
        return await off_loop(lambda: list(map(self._as_sent, paths, files))) if self._context.swap else files

    async def sha256(self, paths: Sequence[str]) -> str:
        """The hash of the files as this session read them. Any other is read now."""
        for path in paths:
            if path not in self._hashes:
                await self.read(path)
        return combined_sha256(self._hashes[path] for path in paths)

    def chat(self) -> ChatStream:
        return self._context.client.chat()

    async def classify(
        self,
        path: str,
        findings: Sequence[pb.Finding],
        generation: pb.Generation,
        step: str,
        *,
        view: pb.View.ValueType = pb.VIEW_UNSPECIFIED,
    ) -> pb.ClassifyResponse:
        """The caller returns the stored_responses rows of a call that worked, along with the scores.

        A failure is stored under `step`, so one of those rows must have that step, to replace it on a rerun.
        """
        request = pb.ClassifyRequest(model=self.model, findings=findings, generation=generation)
        request.image.view = view
        response = await self._context.client.classify(request, await self._last_use_of(path))
        self.accept(step, response, [path])
        return response

    async def classify_study(
        self, views: Mapping[str, pb.View.ValueType], findings: Sequence[pb.Finding], step: str
    ) -> pb.ClassifyResponse:
        """As `classify`, for a model that takes studies. `views` has each path's view, in the order to send."""
        paths = list(views)
        if len(paths) > MAX_STUDY_IMAGES:
            raise CaseFailedError(
                f"the study has {len(paths)} images, and one call takes at most {MAX_STUDY_IMAGES}. "
                "Check the label file's study ids."
            )
        request = pb.ClassifyRequest(model=self.model, findings=findings)
        for place, path in enumerate(paths):
            image = request.other_images.add() if place else request.image
            image.data, image.view = await self._last_use_of(path), views[path]
        if (size := request.ByteSize()) > MAX_MESSAGE_BYTES:
            raise CaseFailedError(
                f"the study's {size:,} bytes are over the limit of {MAX_MESSAGE_BYTES:,} for one call."
            )
        response = await self._context.client.classify(request)
        self.accept(step, response, paths)
        return response

    async def scores(self, path: str, labels: Sequence[str]) -> list[float | None]:
        """The model's score from 0 to 1 for each label, or None where it gave none. The call is stored."""
        findings = [pb.Finding(label=label, prompt_name=label) for label in labels]
        step = f"classify {self._case.images.index(path) + 1}"
        response = await self.classify(path, findings, pb.Generation(), step)
        self.store_response({"step": step, **classify_columns(response)})
        return [score.value if score.HasField("value") else None for score in response.scores]

    async def ask(self, text: str, paths: Sequence[str] = (), *, step: str = "ask") -> str | None:
        """A chat model's reply to one message, or None if it gave no whole one. The call is stored under `step`."""
        request = pb.ChatRequest(model=self.model, generation=pb.Generation(temperature=0))
        request.messages.add(role=pb.ROLE_USER, text=text, images=range(len(paths)))
        async with contextlib.aclosing(self.chat()) as stream:
            response = await stream.turn(request, lambda start: self.images(paths[start:]))
        self.accept(step, response, paths)
        finish = outcome_name(response.outcome)
        said = {"reply": response.text, "reasoning": response.reasoning or None}
        self.store_response({"step": step, "finish": finish, **said, **call_columns(response.call)})
        return response.text if finish == "answered" else None

    async def mask(self, path: str) -> NDArray[Any]:
        """The label of each pixel in the model's mask, 0 being the background. The call is stored."""
        response = await self.segment(path)
        self.store_response({"step": "segment", "finish": "answered", **call_columns(response.call)})
        notes: list[str] = []
        try:
            labels = await off_loop(read_mask, response.mask_png, notes)
        except ImageError as error:
            raise CaseFailedError(f"the model's mask: {error}") from error
        for note in notes:
            self.warn(f"the model's mask {note}")
        return labels

    async def segment(self, path: str) -> pb.SegmentResponse:
        request = pb.SegmentRequest(model=self.model)
        response = await self._context.client.segment(request, await self._last_use_of(path))
        self.accept("segment", response, [path])
        return response

    async def detect(
        self, path: str, findings: Sequence[pb.Finding], generation: pb.Generation, step: str
    ) -> pb.DetectResponse:
        """As `classify`, for marks."""
        request = pb.DetectRequest(model=self.model, findings=findings, generation=generation)
        response = await self._context.client.detect(request, await self._last_use_of(path))
        self.accept(step, response, [path])
        return response

    def accept(self, step: str, response: _Response, images: Sequence[str]) -> None:
        """Raises unless the response is an answer, and from the version of the model that the run began with."""
        if response.HasField("failure"):
            self._fail(step, response.failure, response.call, images)
        self._context.see_version(response.call.model_version)
        if isinstance(response, pb.ClassifyResponse | pb.DetectResponse) and response.HasField("declined"):
            self.declined = self.declined or decline_reason(response.declined)
        for warning in response.call.warnings:
            self.warn(warning)

    def warn(self, warning: str) -> None:
        # An audit blanks pictures on purpose, and the run itself has warned of any that were flat before.
        if warning not in self.warnings and not (warning == NEARLY_FLAT and self._context.swap):
            self.warnings.append(warning)

    def store_response(self, row: Row) -> None:
        """Stores one call at once, so that an interrupted conversation need not repeat it."""
        self._context.journal.write({"stored_responses": [{"case_id": self._case.id, **row}]})

    def _fail(self, step: str, failure: pb.Failure, call: pb.Call, images: Sequence[str]) -> NoReturn:
        if failure.kind not in FAILURES_OF_ONE_CALL:
            raise RunStoppedError(failure.message, misconfigured=failure.kind != pb.FAILURE_KIND_QUOTA_SPENT)
        bad_image = failure.kind == pb.FAILURE_KIND_BAD_IMAGE
        message = f"{images[failure.image]}: {failure.message}" if bad_image else failure.message
        self.store_response({"step": step, "finish": "failed", "error": message, **call_columns(call)})
        raise CaseFailedError(message, by_endpoint=not bad_image)

    async def _last_use_of(self, path: str) -> bytes:
        """The bytes to send, which the session then lets go of."""
        (file,) = await self.images([path])
        self._fetched.pop(path, None)
        return file

    def _read(self, path: str) -> bytes:
        try:
            data = read_image(path)
        except UnreadableError as error:
            raise CaseFailedError(str(error), by_endpoint=error.store_is_down) from error
        self._hashes[path] = hashlib.sha256(data).digest()
        return data

    def _as_sent(self, path: str, data: bytes) -> bytes:
        try:
            return self._context.swap(self._case, path, data) if self._context.swap else data
        except ImageError as error:
            raise CaseFailedError(f"{path}: {error}") from error
