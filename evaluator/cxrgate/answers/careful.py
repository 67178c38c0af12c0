"""Our reading of a reply: the last answer that it declares, and never a guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from cxrgate.answers.cues import declarations
from cxrgate.answers.markup import BOX_CLOSE, readable_text
from cxrgate.answers.options import Options, options_of
from cxrgate.answers.refusal import looks_like_refusal
from cxrgate.answers.retraction import withdraws
from cxrgate.answers.selection import UNUSABLE, Selection, read_selection
from cxrgate.answers.sentences import stated_answers

# A reply that says "answer" more often than this after its real answer is a model stuck in a loop.
_MOST_CUES = 50
_MOST_LINES = 60
_COMMON_FORM = re.compile(r"(?:Answer: ?)?([1-9])\s*+")
_LINE = re.compile(r"\S[^\n]*+")
_NEGATION = re.compile(r"\s*+not\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"\W*+or\b(?: maybe| perhaps| possibly)?", re.IGNORECASE)


def read_careful(
    reply: str, options: Sequence[str], *, multiple: bool, letters: bool = False
) -> tuple[int, ...] | None:
    """The options that a reply chooses, as sorted numbers from 1, or None when it gives no usable answer.

    `letters` says that the options were shown as A, B, C and not as 1, 2, 3.
    """
    if not letters and (common := _COMMON_FORM.fullmatch(reply)) and int(common[1]) <= len(options):
        return (int(common[1]),)
    reader = _Reader(options_of(tuple(options), letters), multiple)
    text, is_whole = readable_text(reply)
    selection = reader.declared(text) or (reader.undeclared(text) if is_whole else UNUSABLE)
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
                doubted = declaration.doubted or selection.numbers & ruled_out
                return UNUSABLE if doubted or self.is_withdrawn(selection, text[declaration.start :]) else selection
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
        return replace(first, numbers=numbers) if self.multiple or len(numbers) == 1 else UNUSABLE

    def undeclared(self, text: str) -> Selection:
        """With no cue, an answer opens the reply, closes it or is stated in a sentence, and these must agree."""
        lines = [line for line in text.split("\n") if _has_words(line)]
        if not lines:
            return UNUSABLE
        places = [(self.opening(lines), text), *stated_answers(text, self.line), (self.closing(lines), "")]
        found = [(selection, rest) for selection, rest in places if selection]
        if len({selection.numbers for selection, _ in found}) != 1:
            return UNUSABLE
        selection, rest = found[-1]
        # The "No" of "No, I cannot read images" is no option.
        declines = not any(each.labelled for each, _ in found) and looks_like_refusal(text)
        return UNUSABLE if declines or self.is_withdrawn(selection, rest) else selection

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

    def is_withdrawn(self, selection: Selection, rest: str) -> bool:
        """`rest` is the reply from the answer on."""
        later = stated_answers(rest, self.line, is_first_answer=False)
        if any(other.numbers and other.numbers != selection.numbers for other, _ in later):
            return True
        return withdraws(rest, selection.numbers, self.line, multiple=self.multiple)


def _has_words(line: str) -> bool:
    return any(character.isalnum() for character in line)
