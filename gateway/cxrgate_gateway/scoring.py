"""Scores findings with a model that can only chat: one question a finding."""

import math
import re
from collections.abc import Awaitable, Callable, Sequence

from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.generation import MAX_TOP_LOGPROBS
from cxrgate_gateway.thinking import THINKING_ENDS, THINKING_STARTS

YES_OR_NO = "{question} Answer with one word: yes or no."
HOW_LIKELY = "{question} Answer with only the probability that it is so, as a number between 0 and 1."
SHOWS = "Does this chest X-ray show {finding}?"
# "Does it show no finding?" is answered "No" by a model that sees none.
IS_NORMAL = "Is this chest X-ray normal?"
# Below this, yes and no are not what the model was choosing between.
MIN_YES_NO_PROBABILITY = 0.5
# A word that is not listed counts as impossible only when the list shows it to be this unlikely.
MAX_UNLISTED_PROBABILITY = 0.1
# Rounding can carry the logarithm of a certainty this far above 0.
MAX_LOGPROB = 1e-4

_NORMAL = re.compile(r"a?normal(chest.*|study|findings?)?|no(acute|abnormal)?(findings?|abnormalit(y|ies))|healthy")
_BEFORE_THE_WORD = re.compile(r"^[\W_]*(?:(?:final )?answer[\s*_]*:[\W_]*)?", re.IGNORECASE)
# How tokenizers spell a leading space and a new line, where a server does not decode them.
_TOKEN_SPACES = str.maketrans("▁ĠĊ", "  \n")
_STATED = re.compile(
    r"(?:(?:the |final )?(?:probability|answer)(?: is:?|\s*[:=])\s*)?"
    r"(?P<number>(?:[0-9]+(?:[.,][0-9]+)?|\.[0-9]+)(?:e-[0-9]{1,2})?)\s*(?P<percent>%)?\.?",
    re.IGNORECASE,
)

Ask = Callable[[Sequence[Turn], pb.Generation], Awaitable[pb.ChatResponse]]


class ChatScorer:
    """Scores by the probability of the token "yes", or by the probability that the model states.

    Under `auto` the first real answer settles which, since scores by the two cannot be ranked together.
    """

    def __init__(self, method: str, ask: Ask) -> None:
        self._ask = ask
        self._may_switch = method == "auto"
        self._stated = method == "stated_probability"
        self._seen_logprobs = False

    async def score(self, image: ChatImage, finding: pb.Finding, generation: pb.Generation) -> pb.Score:
        name = finding.prompt_name or finding.label.replace("_", " ")
        normal = any(_NORMAL.fullmatch(label_key(each)) for each in (finding.label, name))
        question = IS_NORMAL if normal else SHOWS.format(finding=name)
        settings = pb.Generation()
        settings.CopyFrom(generation)
        if not self._stated:
            settings.top_logprobs = MAX_TOP_LOGPROBS
            reply = await self._ask([Turn("user", YES_OR_NO.format(question=question), (image,), True)], settings)
            self._learn_from(reply)
            if not self._stated:
                return _score(reply, pb.SCORE_METHOD_TOKEN_PROBABILITY, _token_probability(reply, normal))
        settings.ClearField("top_logprobs")
        reply = await self._ask([Turn("user", HOW_LIKELY.format(question=question), (image,), True)], settings)
        return _score(reply, pb.SCORE_METHOD_STATED_PROBABILITY, _stated_probability(reply))

    def _learn_from(self, reply: pb.ChatResponse) -> None:
        if any(position.likely for position in reply.logprobs):
            self._seen_logprobs = True
        elif not self._seen_logprobs and reply.text.strip() and _generated_text(reply):
            if not self._may_switch:
                raise BackendError(
                    pb.FAILURE_KIND_MISCONFIGURED,
                    "The server returns no logprobs, which score_method: token_probability needs; "
                    "set score_method to stated_probability or auto.",
                )
            self._stated = True


def _generated_text(reply: pb.ChatResponse) -> bool:
    return reply.outcome in (pb.OUTCOME_ANSWERED, pb.OUTCOME_TRUNCATED)


def _score(reply: pb.ChatResponse, method: pb.ScoreMethod.ValueType, value: float | None) -> pb.Score:
    if value is not None:
        outcome = pb.OUTCOME_ANSWERED
    else:
        outcome = pb.OUTCOME_UNPARSED if reply.outcome == pb.OUTCOME_ANSWERED else reply.outcome
    return pb.Score(value=value, outcome=outcome, method=method, reply=reply.text, call=reply.call)


def after_thinking(text: str) -> str:
    answer = THINKING_ENDS.split(text)[-1]
    return "" if THINKING_STARTS.search(answer) else answer.strip()


def _from_first_word(text: str) -> str:
    return _BEFORE_THE_WORD.sub("", after_thinking(text))


def _token_probability(reply: pb.ChatResponse, normal: bool) -> float | None:
    """P(yes) / (P(yes) + P(no)) at the first word of the answer. What follows that word may be cut off."""
    answer = _from_first_word(reply.text)
    # "No abnormality is seen" means yes.
    if not answer or not _generated_text(reply) or (normal and re.match(r"no +\w", answer, re.IGNORECASE)):
        return None
    position = _position_of(answer, reply.logprobs)
    # NaN fails the comparison too.
    if position is None or not all(each.logprob <= MAX_LOGPROB for each in position.likely):
        return None
    # The token "No" also starts "Nodule".
    if _word(position.chosen) in ("yes", "no") and not re.match(r"(yes|no)(?![^\W_]|-\w)", answer, re.IGNORECASE):
        return None
    masses = [(_word(each.token), math.exp(min(each.logprob, 0))) for each in position.likely]
    yes, no = (sum(mass for word, mass in masses if word == wanted) for wanted in ("yes", "no"))
    if yes + no < MIN_YES_NO_PROBABILITY:
        return None
    unlisted = min(1 - sum(mass for _, mass in masses), *(mass for _, mass in masses))
    return yes / (yes + no) if (yes and no) or unlisted <= MAX_UNLISTED_PROBABILITY else None


def _position_of(answer: str, positions: Sequence[pb.TokenPosition]) -> pb.TokenPosition | None:
    """Logprobs may also cover thinking or an echo, so the answer is looked for from their end."""
    tokens = [position.chosen.translate(_TOKEN_SPACES) for position in positions]
    spelt = "".join(tokens)
    start = _last_place(spelt, answer)
    if start < 0:
        # Tokens that split a character do not spell the text, and some servers list only the first few.
        rest = _from_first_word(spelt)
        shared = min(len(rest), len(re.split(r"[^ -~]", answer)[0]))
        if not shared or rest[:shared] != answer[:shared]:
            return None
        start = _last_place(spelt, rest)
    for token, position in zip(tokens, positions, strict=True):
        start -= len(token)
        if start < 0:
            return position
    return None


def _last_place(text: str, part: str) -> int:
    """As `rfind`, whose time can grow with the product of the two lengths."""
    from_end = text[::-1].find(part[::-1])
    return -1 if from_end < 0 else len(text) - len(part) - from_end


def _word(token: str) -> str:
    return token.translate(_TOKEN_SPACES).strip(" \t\n\r*_\"'.,!").lower()


def _stated_probability(reply: pb.ChatResponse) -> float | None:
    """A number that stands alone on a line, or after a cue. One in a sentence could be anything."""
    if reply.outcome != pb.OUTCOME_ANSWERED:
        return None
    lines = [line.strip() for line in re.sub(r'[*`{}"]', "", after_thinking(reply.text)).splitlines() if line.strip()]
    values = set()
    for line in lines:
        # "1." above other lines is the start of a list.
        if (match := _STATED.fullmatch(line)) and not (len(lines) > 1 and re.fullmatch(r"[0-9]+\.", line)):
            values.add(float(match["number"].replace(",", ".")) / (100 if match["percent"] else 1))
    return values.pop() if len(values) == 1 and max(values) <= 1 else None
