"""A question's options and its true answer, as a file may spell them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from cxrgate.answers import short_answer_key
from cxrgate.tables.table import quoted
from cxrgate.task.questioning import Question
from cxrgate.tasks.questions.fields import Fields, LineError, scalar_text
from cxrgate.tasks.questions.prompts import label, with_instruction
from cxrgate_common.labels import label_key

_YES_NO = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_KIND_KEYS = ("type", "kind", "questiontype", "answertype")
_LABEL = re.compile(r"\(?([0-9]{1,3}|[A-Za-z])[.)]?")
_LABELLED_TEXT = re.compile(r"(?:\(([0-9]{1,3}|[A-Za-z])\)|([0-9]{1,3}|[A-Za-z])[.):](?=\s))\s*(.+)", re.DOTALL)
_JOINER = re.compile(r"\s*(?:[,;&]\s*(?:and\s)?|\sand\s)\s*")
_OPTIONS_IN_PROSE = re.compile(r"(?<!\w)(?:A[.):]\s.*\WB|a\)\s.*\Wb|1[.)]\s.*\W2)[.):]\s", re.DOTALL)


def with_answer(question: Question, fields: Fields) -> Question:
    """The question with its truth, and with its options and the form of the reply added to its text."""
    options, letters = _options(fields)
    multiple, wants_letters = fields.flag("multiple"), fields.flag("letters")
    # The line's own word for its kind stays an attribute, and settles what the answer alone leaves open.
    kinds = {label_key(str(value)) for key, value in fields.unread.items() if label_key(key) in _KIND_KEYS}
    if multiple is None and kinds & {"multiple", "multi", "multiselect"}:
        multiple = True
    given = fields.take_all("answer")
    answers = [_texts(value, key) for key, value in given.items()]
    if not answers:
        raise LineError("there is no 'answer'. Give the right option, yes or no, or the exact text")
    if not options:
        points_at_option = any(key.casefold().endswith(("index", "idx", "letter")) for key in given)
        if multiple or points_at_option or any(other != answers[0] for other in answers):
            raise LineError("the answer is a choice among options, but there are no 'options'. List them")
        if kinds & {"yesno", "yes/no", "binary", "boolean"}:
            answers[0] = [{"1": "yes", "0": "no"}.get(text, text) for text in answers[0]]
        return with_instruction(_without_options(question, answers[0]), list_options=True)
    if multiple is None:
        multiple = any(isinstance(value, list) for value in given.values())
    truths = {tuple(sorted({n for text in texts for n in _numbers(text, options)})) for texts in answers}
    if len(truths) > 1:
        raise LineError(f"{' and '.join(map(quoted, given))} name different options (numbers count from 1). Keep one")
    truth = truths.pop()
    if len(truth) > 1 and not multiple:
        raise LineError('the answer names several options. Write them as a list, with "multiple" true or left out')
    shown = next((style for style in (False, True) if _lists_options(question.text, options, style)), None)
    by_letter = all(re.fullmatch(r"\(?[A-Za-z][.)]?", text) for answer in answers[0] for text in _JOINER.split(answer))
    # A reply of "2" would be ambiguous among options that are themselves numbers, as "B" would among letters.
    clash = True if any(map(str.isdecimal, options)) else False if any(len(text) == 1 for text in options) else None
    letters = next(style for style in (shown, wants_letters, clash, letters, by_letter) if style is not None)
    question = replace(question, options=options, truth=truth, multiple=multiple, letters=letters)
    return with_instruction(question, list_options=shown is None)


def _texts(value: Any, key: str) -> list[str]:
    texts = [" ".join(scalar_text(item, key).split()) for item in (value if isinstance(value, list) else [value])]
    if not texts or not all(texts):
        raise LineError(f"{key!r} is empty or holds a blank. Fill it in")
    return texts


def _without_options(question: Question, accepted: list[str]) -> Question:
    if _LABEL.fullmatch(accepted[0]) and _OPTIONS_IN_PROSE.search(question.text):
        raise LineError("the options seem to be in the question's text only. List them under 'options' too")
    verdicts = {_YES_NO.get(text.casefold().rstrip(".")) for text in accepted}
    if verdicts in ({"yes"}, {"no"}):
        options = ("True", "False") if re.search(r"true or false", question.text, re.IGNORECASE) else ("Yes", "No")
        return replace(question, options=options, truth=(1 if verdicts == {"yes"} else 2,))
    if not all(map(short_answer_key, accepted)):
        raise LineError("the answer has no word or number in it. Write it out")
    return replace(question, accepted=tuple(accepted))


def _options(fields: Fields) -> tuple[tuple[str, ...], bool | None]:
    """The texts, and whether the file labels them with letters, if it labels them at all."""
    given = fields.take("options") or _lettered_keys(fields)
    if not given:
        return (), None
    if not isinstance(given, list | dict):
        raise LineError('\'options\' must be a list, such as ["Left", "Right"]')
    if isinstance(given, dict):
        by_number = {_label_number(key.strip()): text for key, text in given.items()}
        if set(by_number) != set(range(1, len(given) + 1)):
            raise LineError("the keys of 'options' must run A, B, C… or 1, 2, 3… with no gap. Or give a list")
        texts = _texts([by_number[number] for number in range(1, len(given) + 1)], "options")
        letters: bool | None = not any(character.isdigit() for key in given for character in key)
    else:
        texts, letters = _without_labels(_texts(given, "options"))
    if not 2 <= len(texts) <= len(ascii_uppercase):
        raise LineError(f"a question needs 2 to {len(ascii_uppercase)} options, and this has {len(texts)}")
    if len({text.casefold() for text in texts}) < len(texts):
        raise LineError("two options have the same text. Remove or reword one")
    return tuple(texts), letters


def _lettered_keys(fields: Fields) -> dict[str, Any]:
    """Options under keys of their own: "A", "B" or "option_A", "option_B"."""
    found = {}
    for letter in ascii_uppercase:
        spellings = fields.take_all(letter) or fields.take_all(f"option {letter}")
        if not spellings:
            break
        found[letter] = next(iter(spellings.values()))
    return {letter: text for letter, text in found.items() if text != ""}


def _without_labels(texts: list[str]) -> tuple[list[str], bool | None]:
    parts = [found for text in texts if (found := _LABELLED_TEXT.fullmatch(text))]
    labels = [part[1] or part[2] for part in parts]
    if [_label_number(name) for name in labels] != list(range(1, len(texts) + 1)):
        return texts, None
    return [part[3] for part in parts], labels[0].isalpha()


def _label_number(text: str) -> int | None:
    found = _LABEL.fullmatch(text)
    if found is None:
        return None
    return int(found[1]) if found[1].isdigit() else ascii_uppercase.index(found[1].upper()) + 1


def _lists_options(text: str, options: Sequence[str], letters: bool) -> bool:
    lowered = " ".join(text.casefold().split())
    return all(
        any(f"{label(number, letters)}{mark} {option}".casefold() in lowered for mark in ").:")
        for number, option in enumerate(options, 1)
    )


def _numbers(answer: str, options: Sequence[str]) -> list[int]:
    whole = _number(answer, options)
    parts = [whole] if whole else [_number(part, options) for part in _JOINER.split(answer)]
    if None in parts:
        raise LineError(
            f"the answer {quoted(answer)} is not one of the {len(options)} options. "
            "Give its text, its letter, or its number counting from 1"
        )
    return [number for number in parts if number]


def _number(answer: str, options: Sequence[str]) -> int | None:
    by_text, by_label = _by_text(answer, options), _label_number(answer)
    if by_label is not None and not 1 <= by_label <= len(options):
        by_label = None
    if by_text and by_label and by_text != by_label:
        raise LineError(
            f"the answer {quoted(answer)} is the text of option {by_text} and the label of option {by_label}. "
            f"Write {label(by_text, answer[0].isdigit())!r} or {label(by_label, answer[0].isdigit())!r}"
        )
    if not by_text and (both := _LABELLED_TEXT.fullmatch(answer)):
        number = _label_number(both[1] or both[2])
        return number if number == _by_text(both[3], options) else None
    return by_text or by_label


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    for key in (str.casefold, short_answer_key, lambda text: _YES_NO.get(text.casefold(), text)):
        found = [number for number, option in enumerate(options, 1) if key(option) == key(answer)]
        if len(found) == 1:
            return found[0]
    return None
