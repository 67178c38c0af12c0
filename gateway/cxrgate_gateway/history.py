"""Notices a server that drops the start of a conversation and answers all the same, as Ollama does past its context."""

from collections.abc import Sequence

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn

_FIX = "lengthen its context (on Ollama, OLLAMA_CONTEXT_LENGTH), or set image_max_side in the model's config"
MAY_DROP = f"The server's input tokens grow less than the conversation, so it may be dropping early turns; {_FIX}."
# Few enough that the text's part of a count is overestimated, and so an image's is not.
_CHARACTERS_A_TOKEN = 3
_LEAST_SHARE_OF_IMAGE_TOKENS = 0.75


class HistoryWatch:
    """Follows the input tokens of one conversation, which must grow with each turn."""

    def __init__(self) -> None:
        self._turns: Sequence[Turn] = ()
        self._tokens = 0
        self._has_grown = False
        self._image_tokens = 0.0

    def review(self, turns: Sequence[Turn], response: pb.ChatResponse, *, fails: bool) -> pb.ChatResponse:
        """The response, with any warning, or a failure in its place where the history was surely dropped."""
        earlier, before, now = self._turns, self._tokens, response.call.input_tokens
        self._turns, self._tokens = turns, now
        added = turns[len(earlier) :]
        if not (before and now and added) or list(turns[: len(earlier)]) != list(earlier):
            return response
        images = sum(len(turn.images) for turn in added)
        # Some models cut a lone image into more tiles than each of several.
        retiled = images and sum(len(turn.images) for turn in earlier) == 1
        if now > before:
            if now - before < _LEAST_SHARE_OF_IMAGE_TOKENS * self._image_tokens * images:
                response.call.warnings.append(MAY_DROP)
            elif images:
                text = sum(len(turn.text) for turn in added) / _CHARACTERS_A_TOKEN
                self._image_tokens = (now - before - text) / images
            self._has_grown = True
        # A count that never changes may be a stand-in.
        elif not fails or retiled or (now == before and not self._has_grown):
            response.call.warnings.append(MAY_DROP)
        else:
            message = (
                f"The server dropped early turns: a conversation grew, and its input tokens went from {before:,} to "
                f"{now:,}; {_FIX}. If it only counts them wrongly, set dropped_history: warn there."
            )
            failure = pb.Failure(kind=pb.FAILURE_KIND_MISCONFIGURED, message=message)
            return pb.ChatResponse(call=response.call, failure=failure)
        return response
