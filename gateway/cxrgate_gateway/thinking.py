"""Sees whether a model thought as it was told to, since a run records the setting and a server may ignore it."""

import re

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import THINKING_NOT_OFF, THINKING_NOT_SEEN

THINKING_STARTS = re.compile(r"<think(?:ing)?>|<unused94>|\[THINK\]|<\|channel>thought")
THINKING_ENDS = re.compile(r"</think(?:ing)?>|<unused95>|\[/THINK\]|<channel\|>")


def has_thought(response: pb.ChatResponse, hidden_tokens: int = 0) -> bool:
    """`hidden_tokens` is the server's count of reasoning that it does not show."""
    # With no reply after it, reasoning that ran to its end is an answer that the server's parser misplaced.
    if response.outcome == pb.OUTCOME_EMPTY:
        return False
    if hidden_tokens or response.reasoning.strip():
        return True
    # A template may open the block itself, and one that switches thinking off may leave an empty block.
    block, *after = THINKING_ENDS.split(response.text, maxsplit=1)
    parts = THINKING_STARTS.split(block, maxsplit=1)
    return bool((after or len(parts) > 1) and parts[-1].strip())


def warn_if_disobeyed(response: pb.ChatResponse, generation: pb.Generation, thought: bool) -> None:
    if not generation.HasField("thinking") or thought == generation.thinking:
        return
    if thought:
        response.call.warnings.append(THINKING_NOT_OFF)
    elif response.outcome == pb.OUTCOME_ANSWERED:
        response.call.warnings.append(THINKING_NOT_SEEN)


def warn_if_misplaced(response: pb.ChatResponse) -> None:
    if response.outcome == pb.OUTCOME_EMPTY and response.reasoning.strip():
        response.call.warnings.append(
            "an empty reply came with text in the reasoning field, which is never scored, so it counts as no answer; "
            "check the server's reasoning parser, or run with --thinking."
        )
