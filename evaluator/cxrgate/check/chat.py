"""Checks a model that chats."""

from collections.abc import Sequence

from cxrgate.check.checker import Checker, NoAnswerError
from cxrgate.tasks.chexpercept.wording import SYSTEM
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import THINKING_NOT_OFF, THINKING_NOT_SEEN

_QUESTION = "Is there a pleural effusion in this chest radiograph?\n\nOptions:\n(1) Yes\n(2) No"
_MORE_IMAGES = """CheXpercept needs 7. On vLLM, start with --limit-mm-per-prompt '{"image": 7}' and a longer context."""
_LONGER_CONTEXT = "Lengthen the server's context (on Ollama, OLLAMA_CONTEXT_LENGTH), or set image_max_side in a config."
_NO_TEXT_FIX = "Get replies with text first, and check again."


async def check_chat(checker: Checker) -> None:
    replies = [await _chat(checker, [1]), await _chat(checker, [1])]
    try:
        replies.append(await _chat(checker, [1, 1, 1, 4]))
        await _check_history(checker, replies[0], replies[-1])
    except NoAnswerError as error:
        checker.note("seven images", False, str(error), _MORE_IMAGES)
    _check_echo(checker, replies)
    _check_truncation(checker, replies)
    _check_text(checker, replies)
    _check_repeat(checker, replies[0], replies[1])
    if checker.generation.HasField("thinking"):
        _check_thinking(checker, replies)


async def _chat(checker: Checker, images_by_turn: Sequence[int]) -> pb.ChatResponse:
    request = pb.ChatRequest(model=checker.name, generation=checker.generation)
    request.messages.add(role=pb.ROLE_SYSTEM, text=SYSTEM)
    shown = 0
    for count in images_by_turn:
        if shown:
            request.messages.add(role=pb.ROLE_ASSISTANT, text="Answer: 2")
        request.messages.add(role=pb.ROLE_USER, text=_QUESTION, images=range(shown, shown + count))
        shown += count

    async def images_from(start: int) -> list[bytes]:
        return [picture.data for picture in checker.pictures[start:shown]]

    stream = checker.client.chat()
    try:
        return checker.answer(await stream.turn(request, images_from))
    finally:
        await stream.aclose()


async def _check_history(checker: Checker, shortest: pb.ChatResponse, longest: pb.ChatResponse) -> None:
    """A server may drop what passes its context and still answer. Only its count of input tokens shows that."""
    one, seven = shortest.call.input_tokens, longest.call.input_tokens
    unseen = "seven images were answered, but {}, so it may have dropped some"
    unseen_fix = "Have the server report its input tokens, or make sure that its context holds seven images."
    if not one or not seven:
        checker.warn("seven images", unseen.format("the server counts no input tokens"), unseen_fix)
        return
    # An image's cost is measured among several, since some models cut a lone image into more tiles.
    two, three = [(await _chat(checker, images)).call.input_tokens for images in ([1, 1], [1, 2])]
    image = three - two
    if one == two == three == seven or (image == 0 and seven > three):
        checker.warn("seven images", unseen.format("the server's input tokens do not grow with images"), unseen_fix)
        return
    # Four images more, less half of one for rounding.
    whole = image > 0 and seven >= three + 3.5 * image
    counts = f"1, 2, 3 and 7 images took {one:,}, {two:,}, {three:,} and {seven:,} input tokens"
    checker.note("seven images", whole, counts if whole else f"the server drops history: {counts}", _LONGER_CONTEXT)


def _has_text(reply: pb.ChatResponse) -> bool:
    return reply.outcome in (pb.OUTCOME_ANSWERED, pb.OUTCOME_TRUNCATED) and bool(reply.text.strip())


def _check_echo(checker: Checker, replies: Sequence[pb.ChatResponse]) -> None:
    if any(reply.echoed_prompt for reply in replies):
        fix = "Switch the server's echo off (exclude_input_in_output)."
        checker.warn("no echo", "the prompt comes back before the reply, and is cut off", fix)
        return
    seen = any(map(_has_text, replies))
    detail = "replies hold no copy of the prompt" if seen else "no reply had any text to look at"
    checker.note("no echo", seen, detail, _NO_TEXT_FIX, "warn")


def _check_truncation(checker: Checker, replies: Sequence[pb.ChatResponse]) -> None:
    cut = sum(reply.outcome == pb.OUTCOME_TRUNCATED for reply in replies)
    if not cut and not any(map(_has_text, replies)):
        checker.warn("no truncation", "no reply had any text to look at", _NO_TEXT_FIX)
    elif not cut and not all(reply.finish_reason for reply in replies):
        detail = "the server does not say why a reply ended, so one that was cut off would count as whole"
        checker.warn("no truncation", detail, "Have the server return finish_reason.")
    else:
        fix = "Raise --max-tokens or the server's own cap, or use --no-thinking."
        checker.note("no truncation", not cut, f"{cut} of {len(replies)} replies were cut off", fix)


def _check_text(checker: Checker, replies: Sequence[pb.ChatResponse]) -> None:
    silent = [reply for reply in replies if not _has_text(reply)]
    detail = f"{len(silent)} of {len(replies)} were empty, refused or filtered"
    if any(reply.outcome == pb.OUTCOME_EMPTY and reply.reasoning for reply in silent):
        detail += ", with text only in the reasoning field"
        fix = "Correct or switch off the server's reasoning parser, since reasoning is never scored."
    elif all(reply.outcome == pb.OUTCOME_TRUNCATED for reply in silent):
        fix = "Raise --max-tokens, so that the model gets as far as its answer."
    else:
        fix = "Check the chat template, and that no content filter blocks medical images."
    checker.note("replies", not silent, detail, fix)


def _check_thinking(checker: Checker, replies: Sequence[pb.ChatResponse]) -> None:
    on = checker.generation.thinking
    sign = THINKING_NOT_SEEN if on else THINKING_NOT_OFF
    answered = [reply for reply in replies if reply.outcome == pb.OUTCOME_ANSWERED]
    if against := sum(sign in reply.call.warnings for reply in replies):
        detail = f"it is switched {'on' if on else 'off'}, but {against} of {len(replies)} replies show "
        fix = "Leave out --thinking and --no-thinking, or give the server's own switch in --extra-body."
        checker.note("thinking", False, detail + ("none" if on else "some"), fix, "warn" if on else "fail")
    else:
        detail = f"{len(answered)} whole replies show {'it' if on else 'none'}"
        checker.note("thinking", bool(answered), detail, _NO_TEXT_FIX, "warn")


def _check_repeat(checker: Checker, first: pb.ChatResponse, second: pb.ChatResponse) -> None:
    if not (_has_text(first) or _has_text(second)):
        checker.warn("repeats itself", "there were no replies to compare", _NO_TEXT_FIX)
        return
    same = first.text == second.text
    detail = f"the same question got {'the same' if same else 'another'} reply"
    checker.note("repeats itself", same, detail, "Use --temperature 0; `cxrgate audit` measures what remains.", "warn")
