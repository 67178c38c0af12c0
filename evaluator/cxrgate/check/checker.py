"""A few calls that tell a vendor whether an endpoint is ready for a benchmark."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from cxrgate.client import Client, background
from cxrgate.demo.phantoms import write_phantoms
from cxrgate.errors import InputError
from cxrgate.options import CheckOptions, Model, TableSource
from cxrgate.runs.running import connected
from cxrgate.sources.locations import join
from cxrgate.sources.reading import in_waiting_thread, read_image
from cxrgate.tables.images import ImageIndex
from cxrgate.tables.predictions import Predictions
from cxrgate.task.questioning import generation_message
from cxrgate.tasks.chexpercept.wording import SYSTEM
from cxrgate_common.imaging import encode_png, render
from cxrgate_common.v1 import gateway_pb2 as pb

CONVERSATION_IMAGES = 7
# A wrong input range squeezes all images together; real models differ by whole units.
_LEAST_LOGIT_SPREAD = 0.02
_REPEAT_TOLERANCE = 1e-4
_MOST_VENDOR_IMAGES = 50
_QUESTION = "Is there a pleural effusion in this chest radiograph?\n\nOptions:\n(1) Yes\n(2) No"
_PREPROCESSING = (
    "Set `preprocess` (size, fit, input_range, mean, std, channel_order) and `triton.activation` in a config."
)

Response = TypeVar("Response", pb.ChatResponse, pb.ClassifyResponse, pb.SegmentResponse)


@dataclass(frozen=True)
class CheckResult:
    """The result of one check. `warn` is something that cxrgate copes with; `fail` would spoil or stop a run."""

    check: str
    result: Literal["pass", "warn", "fail"]
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class VendorScores:
    path: TableSource
    images: str
    tolerance: float


class _NoAnswerError(Exception):
    def __init__(self, failure: pb.Failure) -> None:
        super().__init__(failure.message)
        self.kind = failure.kind


def _answer(response: Response) -> Response:
    if response.HasField("failure"):
        raise _NoAnswerError(response.failure)
    return response


def _pictures() -> list[pb.Image]:
    """Synthetic chests, so that a check sends no patient's image. The second is a negative, as unlike as can be."""
    with tempfile.TemporaryDirectory() as folder:
        made = write_phantoms(Path(folder), patients=CONVERSATION_IMAGES, seed=0, cases=0)
        files = [path.read_bytes() for path in sorted(made.images.iterdir())]
    files[1] = encode_png(255 - render(files[1]).pixels)
    return [pb.Image(data=data) for data in files]


def check_model(model: Model, options: CheckOptions) -> list[CheckResult]:
    if options.images and not options.scores:
        raise InputError("--images goes with --scores; the other checks use synthetic pictures.")
    vendor = None
    if options.scores:
        beside = options.scores.parent if isinstance(options.scores, Path) else Path()
        vendor = VendorScores(options.scores, options.images or str(beside), options.tolerance)
    with connected(model) as client:
        checker = Checker(client, model.name, generation_message(options.generation))
        background.wait_for(checker.check(vendor))
    return checker.findings


class Checker:
    def __init__(self, client: Client, name: str, generation: pb.Generation) -> None:
        self.findings: list[CheckResult] = []
        self._client = client
        self._name = name
        self._generation = generation
        self._pictures = _pictures()

    async def check(self, vendor: VendorScores | None) -> None:
        model = await self._client.describe(self._name)
        try:
            if model.HasField("failure"):
                raise _NoAnswerError(model.failure)
            if pb.CAPABILITY_CHAT in model.capabilities:
                await self._check_chat()
            if pb.CAPABILITY_CLASSIFY in model.capabilities:
                await self._check_scores(model)
            if pb.CAPABILITY_SEGMENT in model.capabilities:
                await self._check_masks()
            if vendor:
                await self._check_vendor_scores(model, vendor)
        except _NoAnswerError as error:
            self._note_failure(error)
        assumed = [f"{each.name} = {each.value}" for each in model.settings if each.source == pb.SETTING_SOURCE_ASSUMED]
        if assumed and not vendor:
            fix = "Confirm them with --scores, or set them in a config."
            self.findings.append(CheckResult("preprocessing", "warn", f"assumed {', '.join(assumed)}", fix))

    def _note(self, check: str, good: bool, detail: str, fix: str, otherwise: Literal["warn", "fail"] = "fail") -> None:
        self.findings.append(CheckResult(check, "pass", detail) if good else CheckResult(check, otherwise, detail, fix))

    def _note_contact(self, call: pb.Call) -> None:
        if not self.findings:
            version = f", as version {call.model_version}" if call.model_version else ""
            self.findings.append(CheckResult("reachable", "pass", f"answered in {call.latency_ms:.0f} ms{version}"))
            self.findings.append(CheckResult("authorised", "pass", "the call was accepted"))

    def _note_failure(self, error: _NoAnswerError) -> None:
        check, fix = {
            pb.FAILURE_KIND_UNREACHABLE: ("reachable", "Start the server, or correct the address."),
            pb.FAILURE_KIND_UNAUTHORIZED: ("authorised", "Put a valid key in CXRGATE_API_KEY, or name it in a config."),
            pb.FAILURE_KIND_QUOTA_SPENT: ("authorised", "Raise the account's quota."),
            pb.FAILURE_KIND_MISCONFIGURED: ("configured", "Correct --model or the config as the message says."),
        }.get(error.kind, ("answers", "Check that the model takes images; the server's log says more."))
        self.findings.append(CheckResult(check, "fail", str(error), fix))

    async def _chat(self, images_by_turn: Sequence[int]) -> pb.ChatResponse:
        request = pb.ChatRequest(model=self._name, generation=self._generation)
        request.messages.add(role=pb.ROLE_SYSTEM, text=SYSTEM)
        shown = 0
        for count in images_by_turn:
            if shown:
                request.messages.add(role=pb.ROLE_ASSISTANT, text="Answer: 2")
            request.messages.add(role=pb.ROLE_USER, text=_QUESTION, images=range(shown, shown + count))
            shown += count

        async def images_from(start: int) -> list[bytes]:
            return [picture.data for picture in self._pictures[start:shown]]

        stream = self._client.chat()
        try:
            return _answer(await stream.turn(request, images_from))
        finally:
            await stream.aclose()

    async def _check_chat(self) -> None:
        first = await self._chat([1])
        self._note_contact(first.call)
        replies = [first, await self._chat([1])]
        try:
            replies.append(await self._chat([1, 1, 1, 4]))
            detail = "a conversation of four turns and seven images was answered"
        except _NoAnswerError as error:
            detail = str(error)
        fix = """CheXpercept needs 7. On vLLM, start with --limit-mm-per-prompt '{"image": 7}' and a longer context."""
        self._note("seven images", len(replies) == 3, detail, fix)
        echoed = any(reply.echoed_prompt for reply in replies)
        detail = (
            "the prompt comes back before the reply, and is cut off" if echoed else "replies hold no copy of the prompt"
        )
        self._note("no echo", not echoed, detail, "Switch the server's echo off (exclude_input_in_output).", "warn")
        cut = sum(reply.outcome == pb.OUTCOME_TRUNCATED for reply in replies)
        fix = "Raise --max-tokens or the server's own cap, or use --no-thinking."
        self._note("no truncation", not cut, f"{cut} of {len(replies)} replies were cut off", fix)
        silent = sum(reply.outcome in (pb.OUTCOME_EMPTY, pb.OUTCOME_REFUSED, pb.OUTCOME_FILTERED) for reply in replies)
        fix = "Check the chat template, and that no content filter blocks medical images."
        self._note("replies", not silent, f"{silent} of {len(replies)} were empty, refused or filtered", fix)
        same = first.text == replies[1].text
        detail = f"the same question got {'the same' if same else 'another'} reply"
        self._note(
            "repeats itself", same, detail, "Use --temperature 0; `cxrgate audit` measures what remains.", "warn"
        )

    async def _scores(self, image: pb.Image, labels: Sequence[str]) -> Sequence[pb.Score]:
        findings = [pb.Finding(label=label) for label in labels]
        request = pb.ClassifyRequest(model=self._name, image=image, findings=findings, generation=self._generation)
        response = _answer(await self._client.classify(request))
        self._note_contact(response.call)
        return response.scores

    async def _check_scores(self, model: pb.Model) -> None:
        labels = list(model.labels) or ["pleural effusion"]
        chats = pb.CAPABILITY_CHAT in model.capabilities
        shown = self._pictures[:3] if chats else [*self._pictures[:3], self._pictures[0]]
        scores = [await self._scores(image, labels) for image in shown]
        values = np.array([_values(row) for row in scores])
        stated = chats and all(row[0].method != pb.SCORE_METHOD_TOKEN_PROBABILITY for row in scores)
        if chats:
            detail = "none came back, so classification uses stated probabilities" if stated else "they came back"
            self._note("logprobs", not stated, detail, "Serve the model with logprobs, for finer scores.", "warn")
        if np.isnan(values).all():
            fix = "The model can take `run chexpercept` and `run questions`, but not `run classify`."
            self.findings.append(
                CheckResult("scores differ", "warn" if chats else "fail", "it gave no usable score", fix)
            )
            return
        clipped = np.clip(values, 1e-12, 1 - 1e-12)
        logits = np.log(clipped / (1 - clipped))
        spread = float(np.nanmax(np.fmax.reduce(logits) - np.fmin.reduce(logits)))
        detail = f"three unlike pictures differ by up to {spread:.3g} in logit"
        fix = "Check that the server passes images to the model." if chats else _PREPROCESSING
        self._note("scores differ", spread >= _LEAST_LOGIT_SPREAD, detail, fix, "warn" if stated else "fail")
        if not chats:
            drift = float(np.nanmax(np.abs(values[0] - values[-1])))
            fix = "Switch off dropout and test-time augmentation."
            self._note(
                "repeats itself", drift <= _REPEAT_TOLERANCE, f"one picture, twice: {drift:.2g} apart", fix, "warn"
            )

    async def _check_masks(self) -> None:
        masks = []
        for image in [*self._pictures[:3], self._pictures[0]]:
            response = _answer(await self._client.segment(pb.SegmentRequest(model=self._name, image=image)))
            self._note_contact(response.call)
            masks.append(response.mask_png)
        kinds = len(set(masks[:3]))
        self._note("masks differ", kinds > 1, f"three unlike pictures gave {kinds} different masks", _PREPROCESSING)
        same = masks[0] == masks[-1]
        detail = f"one picture, twice: {'the same' if same else 'another'} mask"
        self._note("repeats itself", same, detail, "Switch off dropout and test-time augmentation.", "warn")

    async def _check_vendor_scores(self, model: pb.Model, vendor: VendorScores) -> None:
        if pb.CAPABILITY_CLASSIFY not in model.capabilities:
            raise InputError(f"--scores needs a model that scores findings, and {self._name} does not.")
        theirs = Predictions(vendor.path)
        names = list(model.labels) or [re.sub(r"^prob_", "", column) for column in theirs.score_columns]
        columns = {name: column for name in names if (column := theirs.column_for(name))}
        if not columns:
            raise InputError(f"{vendor.path} has no column for any of the model's labels: {', '.join(names)}.")
        expected = theirs.scores(list(columns.values()))[:_MOST_VENDOR_IMAGES]
        if np.isnan(expected).all():
            raise InputError(f"{vendor.path} holds no scores to compare with; fill in its columns.")
        files = ImageIndex(vendor.images).find(theirs.table, theirs.id_column)[:_MOST_VENDOR_IMAGES]
        ours = np.empty_like(expected)
        for row, file in enumerate(files):
            if file is None:
                raise theirs.table.error(row, theirs.id_column, f"matches no file in {vendor.images}")
            location = join(vendor.images, file)
            image = pb.Image(data=await in_waiting_thread(read_image, location))
            try:
                ours[row] = _values(await self._scores(image, list(columns)))
            except _NoAnswerError as error:
                if error.kind == pb.FAILURE_KIND_BAD_IMAGE:
                    raise InputError(f"{location}: {error}") from error
                raise
        gaps = np.where(np.isnan(expected), -1, np.nan_to_num(np.abs(ours - expected), nan=np.inf))
        row, place = divmod(int(gaps.argmax()), len(columns))
        detail = (
            f"of {int((gaps >= 0).sum())} scores on {len(files)} images, the furthest is {list(columns)[place]} on "
            f"{files[row]}: {ours[row, place]:.4f} against the file's {expected[row, place]:.4f}"
        )
        self._note("your scores", bool(gaps.max() <= vendor.tolerance), detail, _PREPROCESSING)


def _values(scores: Sequence[pb.Score]) -> list[float]:
    return [score.value if score.HasField("value") else np.nan for score in scores]
