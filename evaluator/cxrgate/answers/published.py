"""The CheXpercept authors' reading of a reply, misreadings included, so that metrics compare with their paper."""

import re

# Stands for any number too large to store. No question has such an option, so it is wrong just as the number was.
TOO_LARGE = 2**31 - 1

_LIST = r"\d++(?>\s*+,\s*+\d++)*+"
_NUMBER = re.compile(r"\d+")
_NUMBER_LIST = re.compile(_LIST)
_UNUSED_TOKEN = re.compile(r"<unused\d++>")
_BOXED = re.compile(r"\\boxed\{([\d,\s]++)\}")
_ANSWER_COLON = re.compile(rf"[Aa]nswer\s*+:\s*+\(?({_LIST})")
_FINAL_ANSWER = re.compile(r"final answer\b", re.IGNORECASE)
_BARE_REPLY = re.compile(r"[\d,.\s]++")
_ANSWER_IS = re.compile(r"answers?\s*+(?:is|are)\s*+[:-]?\s*+(\d[\d,\s]*+)", re.IGNORECASE)
_BARE_LINE = re.compile(r"[,\s]*+\d[\d,\s]*+")


def read_published(reply: str, *, multiple: bool) -> tuple[int, ...] | None:
    """The sorted numbers that the authors' rules find in a reply, whether or not they are options."""
    text = _remove_pairs(reply, "<|begin_of_box|>", "<|end_of_box|>", keep_inside=True)
    text = _remove_pairs(text, "<think>", "</think>", keep_inside=False)
    text = _BOXED.sub(r"\1", _UNUSED_TOKEN.sub("", text))
    numbers = _NUMBER.findall(_deciding_part(text))
    return tuple(sorted({_to_int(digits) for digits in (numbers if multiple else numbers[:1])})) or None


def _deciding_part(text: str) -> str:
    if declared := _ANSWER_COLON.findall(text):
        return str(declared[-1])
    if (cue := _FINAL_ANSWER.search(text)) and (numbers := _NUMBER_LIST.search(text, cue.end())):
        return numbers[0]
    if _BARE_REPLY.fullmatch(text):
        return text
    if stated := _ANSWER_IS.search(text):
        return stated[1]
    return next((line for line in reversed(text.split("\n")) if _BARE_LINE.fullmatch(line)), text)


def _remove_pairs(text: str, opening: str, closing: str, *, keep_inside: bool) -> str:
    # A lazy regular expression would scan to the end of the text again for each opening that is never closed.
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start + len(opening))) >= 0:
        kept.append(text[position:start])
        if keep_inside:
            kept.append(text[start + len(opening) : end])
        position = end + len(closing)
    return "".join(kept) + text[position:]


def _to_int(digits: str) -> int:
    head, tail = digits[:-10], digits[-10:]
    return TOO_LARGE if any(map(int, head)) else min(int(tail), TOO_LARGE)
