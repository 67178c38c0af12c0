"""Removes the copy of the prompt that some servers put before a model's reply."""

import re
from collections.abc import Sequence

from cxrgate_gateway.backends.base import Turn

# A reply can start with a shorter prompt by chance.
_SHORTEST_PROMPT = 16
_TAG = r"<(?!/?think|unused)[^<>\s]{1,40}>|\[/?INST\]"
_ROLE = r"\b(?:system|user|human|assistant|model|question|prompt)\b"
_ONLY_TEMPLATE = re.compile(rf"(?>{_TAG}|{_ROLE}|\W)*+", re.IGNORECASE)
_ASSISTANT_HEADER = re.compile(
    rf"(?>\s|{_TAG})*+(?P<role>(?:assistant|model)(?::|(?=\n|<|$)))?(?>\s|{_TAG})*+",
    re.IGNORECASE,
)


def strip_echo(text: str, turns: Sequence[Turn]) -> tuple[str, bool]:
    """The reply less any echo, and whether there was one. A question quoted within a reply is no echo."""
    prompts = [turn.text for turn in turns if turn.role == "user" and turn.text.strip()]
    if not prompts or len(prompts[-1]) < _SHORTEST_PROMPT:
        return text, False
    # Compiling a pattern for every prompt would cost more than the rest of the call.
    if "".join(prompts[-1].split()) not in "".join(text.split()):
        return text, False
    for place, copy in reversed(list(enumerate(_ignoring_white_space(prompts[-1]).finditer(text)))):
        header = _ASSISTANT_HEADER.match(text, copy.end())
        # A model that loops gives thousands of copies, and only the first few can have just the history before them.
        if header and (header["role"] or (place < len(turns) and _only_history(text[: copy.start()], turns))):
            return text[header.end() :], True
    return text, False


def _ignoring_white_space(prompt: str) -> re.Pattern[str]:
    """A pattern that finds the prompt with any spacing, since decoding tokens changes white space."""
    return re.compile(r"\s*".join(map(re.escape, prompt.split())))


def _only_history(head: str, turns: Sequence[Turn]) -> bool:
    # An answer that is followed by the question can equal an earlier answer, but an echo starts with the first turn.
    for turn in turns[:-1]:
        if _ONLY_TEMPLATE.fullmatch(head):
            return True
        found = _ignoring_white_space(turn.text).search(head)
        if found and _ONLY_TEMPLATE.fullmatch(head[: found.start()]):
            head = head[found.end() :]
        elif turn.role != "system":
            return False
    return bool(_ONLY_TEMPLATE.fullmatch(head))
