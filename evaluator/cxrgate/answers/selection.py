"""Reading one line as a choice of options: a list of labels and option texts, then perhaps an explanation."""

import re
from dataclasses import dataclass

from cxrgate.answers.markup import BOX_CLOSE
from cxrgate.answers.options import HYPHEN, Options, tokens

# Characters of a line that are read: ample for every option with its text.
LINE_REACH = 2000

_OPENERS = frozenset("([{<\"'")
_CLOSERS = frozenset(")]}>\"'" + BOX_CLOSE)
_ANNOUNCERS = frozenset(["option", "options", "choice", "choices", "number", "numbers", "letter", "#"])
_FILLERS = _OPENERS | _ANNOUNCERS | {"the", "both", "only"}
_COMMAS = frozenset(",;")
_ANDS = frozenset(["and", "&", "+", "plus", "和"])
_PAUSES = frozenset(".:-—=!|→")
_BOUNDARIES = _CLOSERS | _COMMAS | _ANDS | _PAUSES | {"", "(", "[", "only"}
_EXPLAINERS = frozenset(
    [
        "because",
        "since",
        "as",
        "given",
        "due",
        "based",
        "which",
        "there",
        "this",
        "it",
        "i",
        "not",
        "explanation",
        "reason",
        "reasoning",
        "rationale",
    ]
)
_DOUBTS = frozenset(["maybe", "perhaps", "possibly", "probably", "likely", "uncertain", "unsure"])
_SECOND_THOUGHTS = _DOUBTS | frozenset(
    ["or", "be", "but", "though", "although", "alternatively", "actually", "wait", "also", "rather", "mean"]
)
_SKIPPED_AFTER_DOUBT = _FILLERS | _COMMAS | {"it", "it's", "is", "even", ":"}
_ADMITS_DOUBT = re.compile(
    r"\b(?:(?:not|n't be|cannot be) (?:sure|certain)|(?:cannot|can't|unable to) (?:tell|decide|say)|guess(?:ing)?)\b"
)
_BULLET = re.compile(r"[\s#|:]*+(?:[-•+·▪●]\s++|•)?")


@dataclass(frozen=True, slots=True)
class Selection:
    numbers: frozenset[int]
    """Empty when the line names options without committing to them: a hedge, a contradiction, a number out of range."""
    explained: bool = False
    """Other words follow the options."""
    named: bool = False
    """An option's own text was given, so a leading number is not just the numbering of a list."""
    labelled: bool = False
    """An option's number or letter was given."""


UNUSABLE = Selection(frozenset())


@dataclass(frozen=True, slots=True)
class _Item:
    number: int
    end: int
    named: bool
    enclosed: bool
    """It ends by itself, as "(2)" and "2 No" do, so that prose may follow at once."""


def read_selection(line: str, options: Options, *, multiple: bool) -> Selection | None:
    """The options that a line begins with, or None when it begins with something else."""
    bullet = _BULLET.match(line)
    start = bullet.end() if bullet else 0
    return _Line(tokens(line[start : start + LINE_REACH]), options, multiple).selection()


def _same(labels: list[_Item], texts: list[_Item]) -> bool:
    return {item.number for item in labels} == {item.number for item in texts}


class _Line:
    def __init__(self, words: list[str], options: Options, multiple: bool) -> None:
        self.words, self.options, self.multiple = words, options, multiple

    def at(self, index: int) -> str:
        return self.words[index] if index < len(self.words) else ""

    def skip(self, index: int, skipped: frozenset[str]) -> int:
        while self.at(index) in skipped:
            index += 1
        return index

    def selection(self) -> Selection | None:
        first = self.item(0)
        if first is None:
            doubt = self.skip(0, frozenset(["most", "very", "either"]) | _DOUBTS)
            return UNUSABLE if doubt and self.item(doubt) else None
        if not self.ends_well(first):
            return UNUSABLE if self.at(first.end) in ("or", "/", "?", "to", "if", HYPHEN) else None
        items, explained, restated_from = [first], False, 0
        while True:
            last = items[-1]
            if self.restates(last.end):
                restated_from = len(items)
            end = self.after_remark(last.end)
            explained |= end > last.end
            start = self.skip(end, _COMMAS | _ANDS)
            item = self.item(start)
            if item is None or (start == end and not self.ends_well(item)):
                break
            if not self.ends_well(item):
                # "1, no doubt" explains, but "1, 3 lie outside" may be a longer list.
                if item.number != last.number and (self.multiple or not item.named):
                    return UNUSABLE
                break
            items.append(item)
        numbers = frozenset(item.number for item in items)
        if (
            not all(1 <= number <= self.options.count for number in numbers)
            or (len(numbers) > 1 and not self.multiple)
            or (restated_from and not _same(items[:restated_from], items[restated_from:]))
            or self.list_goes_on(end, start, numbers)
            or self.has_second_thoughts(first.end, end, numbers)
        ):
            return UNUSABLE
        explained |= any(word[0].isalnum() and word != "only" for word in self.words[end:])
        labelled = any(item.enclosed or not item.named for item in items)
        return Selection(numbers, explained, any(item.named for item in items), labelled)

    def item(self, index: int) -> _Item | None:
        """One option by its label, its text or both. Its number is 0 when the two disagree."""
        announced = False
        while index < len(self.words):
            text = self.options.text_at(self.words, index)
            label = self.options.label_at(self.words, index, announced=announced)
            # The longer reading wins, so "2 zones" is that option wherever it stands; a bare "2" is the label.
            if text and (label is None or text[1] > label[1]):
                return _Item(text[0], self.skip(text[1], _CLOSERS), named=True, enclosed=False)
            if label:
                return self.labelled(*label)
            if self.words[index] not in _FILLERS:
                return None
            announced |= self.words[index] in _ANNOUNCERS
            index += 1
        return None

    def labelled(self, number: int, label_end: int) -> _Item:
        end = self.skip(label_end, _CLOSERS)
        start = self.skip(end, _PAUSES | {HYPHEN})
        text = self.options.text_at(self.words, start) or self.options.text_at(
            self.words, start := self.skip(start, _OPENERS | {"the"})
        )
        if text:
            text_end = self.skip(text[1], _CLOSERS)
            if text[0] in (number, 0) and not self.restates(end):
                return _Item(number, text_end, named=True, enclosed=True)
            if not self.restates(end) and (self.at(text[1]) in _BOUNDARIES or text[1] - start > 1):
                return _Item(0, text_end, named=True, enclosed=True)
        return _Item(number, end, named=False, enclosed=end > label_end)

    def restates(self, index: int) -> bool:
        """Whether a bracketed list of option texts begins here, as in "1, 3 (red and yellow)"."""
        text = self.options.text_at(self.words, index + 1) if self.multiple and self.at(index) == "(" else None
        return text is not None and self.at(text[1]) in _COMMAS | _ANDS

    def ends_well(self, item: _Item) -> bool:
        """Whether the item stands alone, unlike the 2 of "2 cm", the No of "No nodule" and the A of "A mass"."""
        after = self.at(item.end)
        if item.enclosed or after in _BOUNDARIES or after in _EXPLAINERS:
            return True
        if after in ("is", "are"):
            return self.at(self.skip(item.end + 1, frozenset(["the"]))) in ("correct", "right", "best")
        if item.named:
            return False
        return after == "the" or self.options.label_at(self.words, item.end, announced=False) is not None

    def after_remark(self, index: int) -> int:
        """Past a remark in brackets, unless it names an option: "1 (outside the mask), 3"."""
        if self.at(index) != "(" or ")" not in self.words[index:]:
            return index
        inner = self.item(index)
        if inner and (self.at(inner.end - 1) == ")" or self.at(inner.end) in _COMMAS | _ANDS):
            return index
        return self.words.index(")", index) + 1

    def other_option(self, index: int, numbers: frozenset[int]) -> bool:
        item = self.item(index)
        if item is None or item.number in numbers or (self.words[index] == "i" and not item.named):
            return False
        return item.enclosed or self.at(item.end) in _BOUNDARIES | {"is", "?", "or"}

    def list_goes_on(self, end: int, after_joiners: int, numbers: frozenset[int]) -> bool:
        """Whether more options seem to follow than could be read. Part of a list is not the model's answer."""
        after_pause = self.skip(end, _PAUSES | _CLOSERS)
        if after_pause > end and self.other_option(after_pause, numbers):
            following = self.item(after_pause)
            if following and self.at(following.end) != "is" and not (following.enclosed and self.at(end) == "."):
                return True
        if not self.multiple:
            return False
        word = self.at(after_joiners)
        if after_joiners > end and word[:1].isalnum() and word not in _EXPLAINERS:
            return True
        for index in range(end, len(self.words)):
            if self.words[index] in _EXPLAINERS or self.words[index] == ".":
                return self.words[index : index + 3] == ["as", "well", "as"]
            if self.words[index] in _COMMAS | _ANDS and self.other_option(index + 1, numbers):
                return True
        return False

    def has_second_thoughts(self, first_end: int, end: int, numbers: frozenset[int]) -> bool:
        start = self.skip(end, _COMMAS | _ANDS | _OPENERS | {"-", "—"})
        if self.at(start) in ("or", "/", "?", "if", "unless", "to", HYPHEN) or self.words[end : end + 2] == [
            "is",
            "not",
        ]:
            return True
        rest = self.words[first_end:]
        if rest[:1] in (["is"], ["are"]) and {"not", "wrong", "incorrect"} & set(rest[:3]):
            return True
        if _ADMITS_DOUBT.search(" ".join(rest[: rest.index(".")] if "." in rest else rest)):
            return True
        for index in range(first_end, len(self.words)):
            word = self.words[index]
            if word in ("not", "neither", "because", "since"):
                break
            if word in _DOUBTS and self.at(index + 1) in ("", ")", ".") and index <= max(start, first_end) + 2:
                return True
            if word in _SECOND_THOUGHTS and self.other_option(self.skip(index + 1, _SKIPPED_AFTER_DOUBT), numbers):
                return True
        return False
