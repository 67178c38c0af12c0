"""One question: how it is put to a model, and how a reply to it is judged."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

_WORD = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:\.\d+)?|(?<!\w)\.\d+)|[^\W\d_]+|[<>≤≥%+/]")
_NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}


@dataclass(frozen=True)
class Question:
    step: str
    text: str
    images: tuple[Path, ...]
    options: tuple[str, ...] = ()
    """Empty for a short exact answer."""
    truth: tuple[int, ...] = ()
    accepted: tuple[str, ...] = ()
    """The right short answers."""
    multiple: bool = False
    letters: bool = False
    options_in_text: bool = False

    @property
    def prompt(self) -> str:
        if not self.options:
            return f'{self.text}\n\nEnd your reply with a line "Answer: <short answer>", in as few words as you can.'
        kind = "letter" if self.letters else "number"
        listed = "\n".join(f"({label(n, self.letters)}) {text}" for n, text in enumerate(self.options, 1))
        instruction = (
            f'Choose every option that applies. End your reply with a line "Answer: <{kind}s>", separated by commas.'
            if self.multiple
            else f'Choose one option. End your reply with a line "Answer: <{kind}>".'
        )
        return "\n\n".join([self.text, *([] if self.options_in_text else [f"Options:\n{listed}"]), instruction])

    def accepts(self, short_answer: str) -> bool:
        return exact_key(short_answer) in {exact_key(answer) for answer in self.accepted}


def label(number: int, letters: bool) -> str:
    return ascii_uppercase[number - 1] if letters else str(number)


def exact_key(answer: str) -> tuple[str, ...]:
    """Equal for answers that differ only in case, spacing, punctuation, a leading article or how a number is spelled."""
    words = _WORD.findall(unicodedata.normalize("NFKC", answer).casefold().replace("−", "-"))
    # The A of "A lines" is no article.
    if len(words) > 1 and (words[0] in ("the", "an") or (words[0] == "a" and not words[1].startswith("line"))):
        words = words[1:]
    return tuple(_plain_number(word) if "." in word else _DIGITS.get(word, word) for word in words)


def _plain_number(decimal: str) -> str:
    whole, _, fraction = decimal.partition(".")
    return f"{whole if whole.strip('-') else whole + '0'}.{fraction}".rstrip("0").removesuffix(".")
