"""The words of a line, and the ways in which they can name a question's options."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from cxrgate.answers.markup import plain_text

# A hyphen inside a word is a token of its own kind: "2-sided" and "B-lines" name no option, but "2 - No" does.
HYPHEN = "‐"
_TOKEN = re.compile(r"\d++(?>\.\d++)++|\d++(?:st|nd|rd|th)\b|\d++|[^\W\d]++(?:'[^\W\d]++)?|\S")
_INNER_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
_CARDINALS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_ORDINALS = {"first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "fifth": "5th", "sixth": "6th"}
NUMBER_WORDS = {word: str(value) for value, word in enumerate(_CARDINALS)}
_SAME_WORD = NUMBER_WORDS | _ORDINALS
_ORDINAL = re.compile(r"(\d)(?:st|nd|rd|th)")
# Punctuation that a model may add to or drop from an option's text.
_LOOSE = frozenset(",.;:()'\"-" + HYPHEN)
_NONE_OF = ("none", "none of these", "none of the above", "none of them", "none of the options", "none of the points")
_SYNONYMS = {"yes": "true", "true": "yes", "no": "false", "false": "no"}

Words = tuple[str, ...]


def tokens(line: str) -> list[str]:
    return _TOKEN.findall(_INNER_HYPHEN.sub(HYPHEN, line.casefold()))


def _stem(token: str) -> str:
    return _SAME_WORD.get(token) or (token.removesuffix("s") if len(token) > 3 else token)


def _words(text: str) -> Words:
    return tuple(_stem(token) for token in tokens(plain_text(text)) if token not in _LOOSE)


class Options:
    """A question's options. Numbers count from 1, and 0 stands for a text that several options share."""

    def __init__(self, texts: Sequence[str], *, letters: bool) -> None:
        self.count = len(texts)
        self.letters = letters
        spelled = [_words(text) for text in texts]
        endings = Counter(words[-1] for words in spelled if len(words) > 1)
        # The word that most options end in, as "point" in "red point": models often leave it out.
        self._noun = next((word for word, n in endings.items() if n > 1 and n >= self.count - 1), None)
        self._counts_noun = any(word.isdecimal() for words in spelled for word in words)
        full = [(words, number) for number, words in enumerate(spelled, 1) if words]
        short = [(alias, number) for words, number in full for alias in self._aliases(words)]
        self._names = _unambiguous(short) | _unambiguous(full)
        self._beginnings = {words[:n] for words in self._names for n in range(1, len(words) + 1)}

    def _aliases(self, words: Words) -> list[Words]:
        if words[0] == "none":
            return [_words(text) for text in _NONE_OF]
        if len(words) == 1:
            return [(_stem(_SYNONYMS[words[0]]),)] if words[0] in _SYNONYMS else []
        aliases = [words[1:]] if words[0] in ("the", "a", "an") else []
        if words[-1] == self._noun and not (len(words) == 2 and words[0].isdecimal()):
            aliases.append(words[:-1])
        if words[0] in ("yes", "no") and len(words) > 1 and self.count == 2:
            aliases.append(words[:1])
        return aliases

    def text_at(self, line: Sequence[str], start: int) -> tuple[int, int] | None:
        """The option whose text, the longest possible, begins at `start`, and where that text ends."""
        found, words, depth = None, Words(), 0
        for index in range(start, len(line)):
            token = line[index]
            if words and token in _LOOSE:
                depth += (token == "(") - (token == ")")
                continue
            words += (_stem(token),)
            if words not in self._beginnings:
                break
            if words in self._names:
                closes = depth > 0 and index + 1 < len(line) and line[index + 1] == ")"
                found = self._names[words], index + 1 + closes
        return found

    def label_at(self, line: Sequence[str], start: int, *, announced: bool) -> tuple[int, int] | None:
        """The number or letter at `start`, in range or not, and its end. `announced`: the word "option" came first."""
        token, after = line[start], line[start + 1] if start + 1 < len(line) else ""
        if (ordinal := _ORDINAL.fullmatch(_stem(token))) and after in ("option", "choice"):
            return int(ordinal[1]), start + 2
        if self.letters:
            return (ord(token) - ord("a") + 1, start + 1) if len(token) == 1 and "a" <= token <= "z" else None
        if _stem(token) == self._noun and not self._counts_noun and after.isdecimal():
            token, start = after, start + 1
        if announced:
            token = _stem(token)
        return (int(token) if len(token) < 4 else 0, start + 1) if token.isdecimal() else None


def _unambiguous(names: Sequence[tuple[Words, int]]) -> dict[Words, int]:
    found: dict[Words, int] = {}
    for words, number in names:
        found[words] = number if found.get(words, number) == number else 0
    return found


@lru_cache(maxsize=1024)
def options_of(texts: tuple[str, ...], letters: bool) -> Options:
    return Options(texts, letters=letters)
