"""Reads a chat completion."""

import math
import re
from collections.abc import Sequence
from typing import Any

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn
from cxrgate_gateway.replies import strip_echo
from cxrgate_gateway.scoring import MAX_LOGPROB

_NOT_IN_THE_LIST = -9999.0
_TRUNCATED = ("length", "max_tokens", "model_length")
_FILTERED = ("content_filter", "safety", "guardrail_intervened")
# The server gave up part-way, which says nothing about the model.
_BROKEN_OFF = ("abort", "error")


class NotACompletionError(Exception):
    """A successful response whose body is not a whole chat completion."""


def read_completion(body: Any, turns: Sequence[Turn]) -> pb.ChatResponse:
    try:
        choice = body["choices"][0]
        finish_reason = _text(choice.get("finish_reason"))
        # Azure leaves the message out when it filters a reply.
        message = choice.get("message") or {} if finish_reason in _FILTERED else choice["message"]
        text, echoed = strip_echo(_text(message.get("content")), turns)
        refusal = _text(message.get("refusal")) or _parts(message.get("content"), "refusal")
        response = pb.ChatResponse(
            outcome=_outcome(finish_reason.lower(), text, refusal),
            text=refusal or text,
            reasoning=_text(message.get("reasoning") or message.get("reasoning_content"))
            or _parts(message.get("content"), "thinking"),
            finish_reason=finish_reason,
            echoed_prompt=echoed,
            logprobs=_positions(choice.get("logprobs")),
            call=_call(body),
        )
    except (LookupError, TypeError, AttributeError, ValueError):
        raise NotACompletionError from None
    if finish_reason in _BROKEN_OFF:
        raise NotACompletionError
    if response.outcome == pb.OUTCOME_TRUNCATED and not text.strip():
        response.call.warnings.append("The model used up its tokens before it answered; raise max_tokens.")
    return response


def reasoning_tokens(body: dict[str, Any]) -> int:
    """The count of reasoning in a completion, which is all that a hosted model may show of it."""
    usage = body.get("usage")
    details = usage.get("completion_tokens_details") if isinstance(usage, dict) else None
    return _count(details, "reasoning_tokens") or 0


def _outcome(finish_reason: str, text: str, refusal: str) -> pb.Outcome.ValueType:
    if refusal or finish_reason == "refusal":
        return pb.OUTCOME_REFUSED
    if finish_reason in _FILTERED:
        return pb.OUTCOME_FILTERED
    if finish_reason in _TRUNCATED:
        return pb.OUTCOME_TRUNCATED
    return pb.OUTCOME_ANSWERED if text.strip() else pb.OUTCOME_EMPTY


def _text(value: Any) -> str:
    if isinstance(value, list):
        return _parts(value, "text")
    # A reply cut inside an emoji holds half of a surrogate pair, which protobuf refuses.
    return re.sub("[\ud800-\udfff]", "\ufffd", "" if value is None else value)


def _parts(content: Any, kind: str) -> str:
    if not isinstance(content, list):
        return ""
    return "".join(_text(part.get(kind)) for part in content if part.get("type", "text") == kind)


def _logprob(entry: Any) -> Any:
    """JSON writers turn both NaN and −∞ into null. For a yes or a no, that difference is the whole score."""
    is_answer = _text(entry["token"]).strip().casefold() in ("yes", "no")
    return math.nan if is_answer and entry.get("logprob", 0) is None else entry.get("logprob")


def _positions(logprobs: Any) -> list[pb.TokenPosition]:
    positions = []
    for entry in (logprobs or {}).get("content") or ():
        listed = entry.get("top_logprobs") or []
        # A broken logprob of the chosen token is kept even beside a sound copy, so that it gives no score.
        broken = entry.get("logprob") is not None and not entry["logprob"] <= MAX_LOGPROB
        if listed and (broken or all(each["token"] != entry["token"] for each in listed)):
            listed = [entry, *listed]
        likely = [
            pb.TokenLogprob(token=_text(each["token"]), logprob=logprob)
            for each in listed
            if (logprob := _logprob(each)) not in (None, _NOT_IN_THE_LIST)
        ]
        positions.append(pb.TokenPosition(chosen=_text(entry["token"]), likely=likely))
    return positions


def _call(body: dict[str, Any]) -> pb.Call:
    usage, model = body.get("usage"), body.get("model")
    return pb.Call(
        model_version=_text(model) if isinstance(model, str) else "",
        input_tokens=_count(usage, "prompt_tokens"),
        output_tokens=_count(usage, "completion_tokens"),
    )


def _count(counts: Any, name: str) -> int | None:
    value = counts.get(name) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 1 << 32 else None
