"""Questions to a chat model: how one is asked, read and stored. CheXpercept and `questions` share this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Self

from cxrgate.answers import looks_like_refusal, read_careful, read_published, read_short_answer, short_answer_key
from cxrgate.answers.markup import drop_reasoning
from cxrgate.errors import InputError
from cxrgate.files import json_sha256, to_json
from cxrgate.options import Generation
from cxrgate.store import Row, Rows
from cxrgate.task.session import Session, call_columns, outcome_name
from cxrgate_common.v1 import gateway_pb2 as pb


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    step: str
    text: str
    """As the model sees it, options included."""
    images: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    truth: tuple[int, ...] = ()
    """Sorted option numbers, from 1."""
    accepted: tuple[str, ...] = ()
    """Instead of options: the right short answers."""
    multiple: bool = False
    letters: bool = False
    reference: str = ""
    """Instead of options or short answers: what a judge holds the reply to, as it does to a rubric."""
    rubric: str = ""

    @property
    def is_open(self) -> bool:
        """Whether the reply is prose, in which no answer is read."""
        return not (self.options or self.accepted)


def question_rows(questions: Sequence[Question]) -> Rows:
    rows = [
        {
            "step": question.step,
            "turn": turn,
            "question": question.text,
            "images": question.images,
            "options": question.options,
            "truth": question.truth,
            "accepted": question.accepted,
            "multiple": question.multiple,
            "letters": question.letters,
        }
        for turn, question in enumerate(questions, 1)
        if not question.is_open
    ]
    return {"stored_questions": rows}


def stored_question(row: Row) -> Question:
    lists: Row = {name: tuple(row[name]) for name in ("images", "options", "truth", "accepted")}
    return Question(step=row["step"], text=row["question"], multiple=row["multiple"], letters=row["letters"], **lists)


def questions_sha256(questions: Sequence[Question]) -> str:
    asked = [(q.step, q.text, len(q.images), q.options, q.truth, q.accepted, q.multiple) for q in questions]
    return json_sha256(asked + [(q.reference, q.rubric) for q in questions if q.is_open])


def generation_message(generation: Generation) -> pb.Generation:
    if generation.temperature is not None and not (
        math.isfinite(generation.temperature) and generation.temperature >= 0
    ):
        raise InputError(f"--temperature must be 0 or more, not {generation.temperature}.")
    if generation.max_tokens is not None and not 0 < generation.max_tokens < 2**31:
        raise InputError(f"--max-tokens must be a positive number, not {generation.max_tokens}.")
    extra = dict(generation.extra_body)
    return pb.Generation(
        temperature=generation.temperature,
        max_tokens=generation.max_tokens,
        thinking=generation.thinking,
        extra_body_json=to_json(extra).decode() if extra else "",
    )


def generation_settings(generation: Generation) -> dict[str, str]:
    message = generation_message(generation)
    return {field.name.removesuffix("_json"): str(value) for field, value in message.ListFields()}


def read_reply(question: Question, finish: str, reply: str) -> Row:
    """The columns of stored_responses that come from parsing."""
    whole = finish == "answered" and not question.is_open
    readings: Row = dict.fromkeys(("careful", "published", "short_answer", "short_answer_correct"))
    if not question.options:
        if whole and (answer := read_short_answer(reply)) is not None:
            right = short_answer_key(answer) in map(short_answer_key, question.accepted)
            readings |= {"short_answer": answer, "short_answer_correct": right}
    else:
        if whole:
            readings["careful"] = read_careful(
                reply, question.options, multiple=question.multiple, letters=question.letters
            )
        if finish in ("answered", "truncated", "refused") and not question.letters:
            readings["published"] = read_published(reply, multiple=question.multiple)
    unread = readings["careful"] is None and readings["short_answer"] is None
    return readings | {"sounds_refused": whole and unread and looks_like_refusal(reply)}


def is_correct(question: Question, readings: Row, parser: str) -> bool:
    return readings[parser] == question.truth if question.options else bool(readings["short_answer_correct"])


def prose_of(finish: str, reply: str | None) -> str:
    """What there is to score in an open reply. One that was refused, filtered or cut off counts as saying nothing."""
    return drop_reasoning(reply or "").strip() if finish == "answered" else ""


class Conversation:
    """The whole history goes with every turn. Turns that were stored before an interruption are not asked again."""

    def __init__(self, session: Session, system: str, generation: pb.Generation, parser: str = "careful") -> None:
        self._session = session
        self._parser = parser
        self._stream = session.chat()
        self._request = pb.ChatRequest(model=session.model, generation=generation)
        self._images: list[str] = []
        self._replies: dict[str, pb.Message] = {}
        if system:
            self._request.messages.add(role=pb.ROLE_SYSTEM, text=system)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._stream.aclose()

    async def ask(self, question: Question, hint: str | None = None) -> bool:
        """Whether the model was right."""
        return bool((await self.response_to(question, hint))["judged_correct"])

    async def response_to(self, question: Question, hint: str | None = None) -> Row:
        """Its `finish` and `reply` are those that are stored."""
        places = range(len(self._images), len(self._images) + len(question.images))
        self._images += question.images
        text = f"{hint}\n\n{question.text}" if hint else question.text
        self._request.messages.add(role=pb.ROLE_USER, text=text, images=places)
        row = self._session.earlier.get(question.step)
        if row is None:
            row = await self._call(question, hint)
        elif row["images_sha256"] != await self._images_sha256(question):
            raise InputError(
                f"The run cannot be resumed, because this differs: the image data in {', '.join(question.images)}. "
                "Use --fresh or another --name to start a new run."
            )
        self._replies[question.step] = self._request.messages.add(role=pb.ROLE_ASSISTANT, text=row["reply"])
        return row

    def rewrite(self, step: str, reply: str) -> None:
        """From now on the history shows this as the model's reply. What it really said stays in the store."""
        self._replies[step].text = reply

    async def _images_sha256(self, question: Question) -> str | None:
        return await self._session.sha256(question.images) if question.images else None

    async def _call(self, question: Question, hint: str | None) -> Row:
        response = await self._stream.turn(self._request, lambda start: self._session.images(self._images[start:]))
        self._session.accept(question.step, response, self._images)
        finish = outcome_name(response.outcome)
        reply = response.text
        if finish == "truncated":
            self._session.warn("a reply was cut off at the token cap; raise --max-tokens, or use --no-thinking.")
        if finish == "answered" and not drop_reasoning(reply).strip():
            self._session.warn("a reply is all reasoning, in which the careful parser reads no answer.")
        if response.echoed_prompt:
            self._session.warn("the server repeats the prompt before its reply; only what follows it is read.")
        readings = read_reply(question, finish, reply)
        row = {
            "step": question.step,
            "finish": finish,
            "reply": reply,
            "reasoning": response.reasoning or None,
            "finish_reason": response.finish_reason or None,
            "echoed_prompt": response.echoed_prompt,
            "hint": hint,
            "images_sha256": await self._images_sha256(question),
            "judged_correct": None if question.is_open else is_correct(question, readings, self._parser),
            **readings,
            **call_columns(response.call),
        }
        self._session.store_response(row)
        return row
