"""A question's options and its true answer, as a file may spell them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cxrgate.answers import short_answer_key
from cxrgate.phrasing import quoted
from cxrgate.task.questioning import Question
from cxrgate.task.records import LineError
from cxrgate.tasks.questions.fields import Fields, spellings
from cxrgate.tasks.questions.layouts import (
    LABELLED_TEXT,
    as_texts,
    label_number,
    may_be_a_choice,
    refuse_hidden_options,
    take_options,
)
from cxrgate.tasks.questions.prompts import label, with_instruction
from cxrgate_common.labels import label_key

_YES_NO = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}
_KIND_KEYS = ("type", "kind", "questiontype", "answertype")
_YES_NO_KINDS = {"yesno", "yes/no", "binary", "boolean"}
_FREE_TEXT_KINDS = {"exact", "freetext"}
_JOINER = re.compile(r"\s*(?:[,;&]\s*(?:and\s)?|\sand\s)\s*")


def with_answer(question: Question, fields: Fields, *, judged: bool = False) -> Question:
    """The question with its truth, and with its options and the form of the reply added to its text."""
    options, letters = take_options(fields)
    multiple, wants_letters = fields.flag("multiple"), fields.flag("letters")
    # The line's own word for its kind stays an attribute, and settles what the answer alone leaves open.
    kinds = {label_key(str(value)) for key, value in fields.unread.items() if label_key(key) in _KIND_KEYS}
    if multiple is None and kinds & {"multiple", "multi", "multiselect"}:
        multiple = True
    given = fields.take_all("answer")
    given |= _answer_letters(fields)
    if judged and not options and (opened := _as_open(question, fields, given, kinds)):
        return opened
    answers = [as_texts(value, key) for key, value in given.items()]
    if not answers and not options and (fields.take_all("reference") or fields.take_all("rubric")):
        raise LineError("only a judge can score a reply by a reference or a rubric. Add --judge NAME")
    if not answers and any(label_key(key) == "cop" for key in fields.unread):
        raise LineError("'cop' counts from 0 in some files and from 1 in others. Give the letter or text as 'answer'")
    if not answers:
        raise LineError("there is no 'answer'. Give the right option, yes or no, or the exact text")
    if not options:
        points_at_option = any(key.casefold().endswith(("index", "idx", "letter", "option", "choice")) for key in given)
        if multiple or points_at_option or any(other != answers[0] for other in answers):
            raise LineError("the answer is a choice among options, but there are no 'options'. List them")
        if kinds & _YES_NO_KINDS:
            answers[0] = [{"1": "yes", "0": "no"}.get(text, text) for text in answers[0]]
        if not kinds & _FREE_TEXT_KINDS:
            refuse_hidden_options(question.text, answers[0], kinds, fields.unread)
        question = _without_options(question, answers[0])
        if question.accepted and not kinds & _FREE_TEXT_KINDS and (doubt := may_be_a_choice(answers[0], fields.unread)):
            fields.doubts.append(doubt)
        return with_instruction(question, list_options=True)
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


def _as_open(question: Question, fields: Fields, given: Mapping[str, Any], kinds: set[str]) -> Question | None:
    """With a judge, a question with no options is open, unless its answer is yes or no or it asks to be exact."""
    answers = [text for key, value in given.items() for text in as_texts(value, key)]
    rubric = "\n".join(text for key, value in fields.take_all("rubric").items() for text in as_texts(value, key))
    if not rubric and answers:
        is_yes_no = all(text.casefold().rstrip(".") in _YES_NO for text in answers) or kinds & _YES_NO_KINDS
        if is_yes_no or "exact" in kinds:
            return None
        if "open" not in kinds:
            refuse_hidden_options(question.text, answers, kinds, fields.unread)
    # Beside an answer, a `reference` may as well be a citation.
    reference = "\nOr: ".join(dict.fromkeys(answers)) or fields.text("reference")
    if not (reference or rubric):
        raise LineError("there is no 'answer', 'reference' or 'rubric'. Give the judge one of them")
    return replace(question, reference=reference, rubric=rubric)


def _answer_letters(fields: Fields) -> dict[str, str]:
    """A letter that is given beside the answer's text, and must agree with it."""
    keys = {label_key(key) for key in spellings("answer")}
    beside = {key: str(value).strip() for key, value in fields.unread.items() if label_key(key) in keys}
    return {key: text for key, text in beside.items() if re.fullmatch(r"[A-H]", text)}


def _without_options(question: Question, accepted: list[str]) -> Question:
    verdicts = {_YES_NO.get(text.casefold().rstrip(".")) for text in accepted}
    if verdicts in ({"yes"}, {"no"}):
        options = ("True", "False") if re.search(r"true or false", question.text, re.IGNORECASE) else ("Yes", "No")
        return replace(question, options=options, truth=(1 if verdicts == {"yes"} else 2,))
    if not all(map(short_answer_key, accepted)):
        raise LineError("the answer has no word or number in it. Write it out")
    return replace(question, accepted=tuple(accepted))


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
    by_text, by_label = _by_text(answer, options), label_number(answer)
    if by_label is not None and not 1 <= by_label <= len(options):
        by_label = None
    if by_text and by_label and by_text != by_label:
        raise LineError(
            f"the answer {quoted(answer)} is the text of option {by_text} and the label of option {by_label}. "
            f"Write {label(by_text, answer[0].isdigit())!r} or {label(by_label, answer[0].isdigit())!r}"
        )
    if not by_text and (both := LABELLED_TEXT.fullmatch(answer)):
        number = label_number(both[1] or both[2])
        return number if number == _by_text(both[3], options) else None
    return by_text or by_label


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    for key in (str.casefold, short_answer_key, lambda text: _YES_NO.get(text.casefold(), text)):
        found = [number for number, option in enumerate(options, 1) if key(option) == key(answer)]
        if len(found) == 1:
            return found[0]
    return None
