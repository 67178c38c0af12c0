"""Our reading of a reply: the last answer that it declares, and never a guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from cxrgate.answers.cues import declarations
from cxrgate.answers.markup import BOX_CLOSE, drop_reasoning, plain_text
from cxrgate.answers.options import Options, options_of
from cxrgate.answers.refusal import looks_like_refusal
from cxrgate.answers.selection import UNUSABLE, Selection, read_selection

# A reply that says "answer" more often than this after its real answer is a model stuck in a loop.
_MOST_CUES = 50
_MOST_LINES = 60
_COMMON_FORM = re.compile(r"(?:Answer: ?)?([1-9])\s*+")
_LINE = re.compile(r"\S[^\n]*+")
_NEGATION = re.compile(r"\s*+not\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"\W*+or\b(?: maybe| perhaps| possibly)?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!])\s++|\n")
_CONCLUSION = re.compile(
    r"""\W*+(?: (?:therefore|thus|hence|so)\b[,:]?(?:\ it\ is|\ it's)?
              | (?:final\ )?(?:conclusion|verdict|decision|choice|option|selection|response|prediction|assistant)s?
                ["']?\ ?: )""",
    re.IGNORECASE | re.VERBOSE,
)
_IS_CORRECT = re.compile(
    r" (?:is|are) (?:the )?(?:correct|right|best|answer)(?: (?:answer|option|choice|one)s?)?"
    r"(?:\W*+\Z|,? (?:because|since|as)\b)",
    re.IGNORECASE,
)


def read_careful(
    reply: str, options: Sequence[str], *, multiple: bool, letters: bool = False
) -> tuple[int, ...] | None:
    """The options that a reply chooses, as sorted numbers from 1, or None when it gives no usable answer.

    `letters` says that the options were shown as A, B, C and not as 1, 2, 3.
    """
    if not letters and (common := _COMMON_FORM.fullmatch(reply)) and int(common[1]) <= len(options):
        return (int(common[1]),)
    reader = _Reader(options_of(tuple(options), letters), multiple)
    text = plain_text(drop_reasoning(reply))
    selection = reader.declared(text) or reader.undeclared(text)
    return tuple(sorted(selection.numbers)) or None


@dataclass(frozen=True, slots=True)
class _Reader:
    options: Options
    multiple: bool

    def line(self, line: str) -> Selection | None:
        return read_selection(line, self.options, multiple=self.multiple)

    def declared(self, text: str) -> Selection | None:
        ruled_out: frozenset[int] = frozenset()
        for declaration in islice(declarations(text), _MOST_CUES):
            selection = self.after_cue(declaration.text)
            if selection:
                return UNUSABLE if declaration.doubted or selection.numbers & ruled_out else selection
            if declaration.firm:
                return UNUSABLE
            if (negation := _NEGATION.match(declaration.text)) and (
                denied := self.after_cue(declaration.text[negation.end() :])
            ):
                ruled_out |= denied.numbers
        return None

    def after_cue(self, text: str) -> Selection | None:
        text = text.replace("\n> ", "\n")
        box, closed, _ = text.partition(BOX_CLOSE)
        if closed and "\n" in box:
            text = box
        lines = [line[0] for line in islice(_LINE.finditer(text), _MOST_LINES) if _has_words(line[0])]
        first = self.line(lines[0]) if lines else None
        if first is None or len(lines) == 1:
            return first
        if (alternative := _ALTERNATIVE.match(lines[1])) and (
            not _has_words(rest := lines[1][alternative.end() :]) or self.line(rest)
        ):
            return UNUSABLE
        if not _has_words(text.partition("\n")[0]):
            return self.listed(first, lines[1:])
        # A list that began beside the cue goes on only in bare lines; any other line explains the answer.
        more = self.line(lines[1])
        if self.multiple and more and more.numbers and not more.explained and not first.explained:
            return self.listed(first, lines[1:])
        return first

    def listed(self, first: Selection, lines: Sequence[str]) -> Selection:
        """A selection with one option a line."""
        items = [first]
        for line in lines:
            item = self.line(line)
            if item is None:
                break
            items.append(item)
        if len(items) == 1 or not first.numbers:
            return first
        if not first.explained and all(item.explained for item in items[1:]) and not (self.multiple and first.named):
            return first
        # Lines with remarks may be the steps of an argument, or a review of every option.
        if any(item.explained or not item.numbers for item in items):
            return UNUSABLE
        numbers = frozenset().union(*(item.numbers for item in items))
        return Selection(numbers, named=first.named) if self.multiple or len(numbers) == 1 else UNUSABLE

    def undeclared(self, text: str) -> Selection:
        """With no cue, an answer must open the reply or close it, and the reply must not say two things."""
        lines = [line for line in text.split("\n") if _has_words(line)]
        if not lines or looks_like_refusal(text):
            return UNUSABLE
        found = [selection for selection in (self.opening(lines), self.closing(lines)) if selection]
        found += self.conclusions(text)
        return found[0] if len({selection.numbers for selection in found}) == 1 else UNUSABLE

    def opening(self, lines: Sequence[str]) -> Selection | None:
        first = self.line(lines[0])
        if first is None or not first.numbers or (first.explained and not first.named):
            return None
        if first.explained and any(
            (other := self.line(line)) and other.named and other.numbers != first.numbers
            for line in lines[1:_MOST_LINES]
        ):
            return UNUSABLE
        return self.after_cue("\n" + "\n".join(lines[:_MOST_LINES]))

    def closing(self, lines: Sequence[str]) -> Selection | None:
        last = self.line(lines[-1]) if len(lines) > 1 else None
        # The last line of a list, such as the options repeated, is no choice.
        if last is None or last.explained or self.line(lines[-2]) or _ALTERNATIVE.match(lines[-2]):
            return None
        return last

    def conclusions(self, text: str) -> list[Selection]:
        """Sentences such as "Therefore, option 2." and "(2) is the correct answer."."""
        found = []
        for sentence in _SENTENCE_END.split(text[-4000:]):
            lead, verdict = _CONCLUSION.match(sentence), _IS_CORRECT.search(sentence)
            if lead or verdict:
                selection = self.line(sentence[lead.end() if lead else 0 : verdict.start() if verdict else None])
                if selection and not selection.explained:
                    found.append(selection)
        return found


def _has_words(line: str) -> bool:
    return any(character.isalnum() for character in line)
