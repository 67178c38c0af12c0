"""Reading a short free answer, such as "left" or "3 cm"."""

import re
import unicodedata

from cxrgate.answers.cues import declarations, is_placeholder
from cxrgate.answers.markup import BOX_CLOSE, readable_text
from cxrgate.answers.options import NUMBER_WORDS
from cxrgate.answers.refusal import looks_like_refusal
from cxrgate.answers.retraction import withdraws_short_answer

_LONGEST = 200
_WORD = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:\.\d+)?|(?<!\w)\.\d+)|[^\W\d_]+|[<>≤≥%+/]")
_WRAPPERS = {'"': '"', "'": "'", "(": ")", "[": "]", "{": "}"}


def read_short_answer(reply: str) -> str | None:
    """The text of the last declared answer, or of a reply that is one short line, without its mark-up."""
    text, is_whole = readable_text(reply)
    passing = None
    for declaration in declarations(text):
        answer = None if declaration.doubted else _first_line(declaration.text.partition(BOX_CLOSE)[0])
        if answer and (declaration.firm or not passing) and _is_withdrawn(answer, text[declaration.start :]):
            return None
        # With no options to tell an answer from prose, "this answer is based on…" must not outrank a label.
        if declaration.firm:
            return answer
        passing = passing or answer
    if passing or not is_whole or "\n" in text or is_placeholder(text.partition(":")[2]):
        return passing
    return _first_line(text)


def _is_withdrawn(answer: str, rest: str) -> bool:
    key = short_answer_key(answer)
    return withdraws_short_answer(rest, lambda text: short_answer_key(text) == key)


def _first_line(text: str) -> str | None:
    line = " ".join(text.lstrip(" \n:#•").partition("\n")[0].split()).removeprefix("- ")
    if len(line) > _LONGEST or looks_like_refusal(line):
        return None
    line = line.rstrip(".! ")
    while len(line) > 1 and _WRAPPERS.get(line[0]) == line[-1] and line[-1] not in line[1:-1]:
        line = line[1:-1].strip().rstrip(".! ")
    return line or None


def short_answer_key(answer: str) -> tuple[str, ...]:
    """Equal for answers that differ only in case, spacing, punctuation, a leading "the" or how a number is spelled."""
    words = _WORD.findall(unicodedata.normalize("NFKC", answer).casefold().replace("−", "-"))
    if len(words) > 1 and words[0] == "the":
        words = words[1:]
    return tuple(_plain_number(word) if "." in word else NUMBER_WORDS.get(word, word) for word in words)


def _plain_number(decimal: str) -> str:
    whole, _, fraction = decimal.partition(".")
    return f"{whole if whole.strip('-') else whole + '0'}.{fraction}".rstrip("0").removesuffix(".")
