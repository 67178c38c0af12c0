"""Answers that are given in a sentence of prose, with no cue such as "Answer:"."""

import re
from collections.abc import Iterator

from cxrgate.answers.retraction import Reader
from cxrgate.answers.selection import UNUSABLE, Selection

_REACH = 4000
_MOST_STATEMENTS = 8
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}[.!])\s++|(?<=\)[.!]|\.\.)\s++|\n|\Z")
_COLON_BEFORE_ONE_ITEM = re.compile(r"(?<=\bis):\s++(?![^\n]*+\s++\W*+\w[.)]\s)")
_LEADING_LABEL = re.compile(r"\A\W*+\w[.!]\s")
_CONCLUSION = re.compile(
    r"""\W*+(?: (?:therefore|thus|hence|so)\b[,:]?(?:\ it\ is|\ it's)? | final\ ?:
              | (?:final\ )?(?:conclusion|verdict|decision|choice|option|selection|response|prediction|assistant)s?
                ["']?\ ?: )""",
    re.IGNORECASE | re.VERBOSE,
)
_IS_CORRECT = re.compile(
    r" (?:is|are) (?:the )?(?:correct|right|best|answer)(?: (?:answer|option|choice|one)s?)?"
    r"(?:\W*+\Z|,? (?:because|since|as)\b)",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"""\b(?: (?:is|are|it's|has|diagnose|(?:would|(?:appears|seems)\ to)\ be|looks\ like|(?:case|image|picture)\ of
                |shows?|demonstrates?|represents?|indicates?|suggests?|reveals?|depicts?|supports?
                |(?:consistent|compatible|keeping)\ with|(?:diagnostic|suggestive|indicative|characteristic|typical)\ of
                |(?:points?|corresponds?)\ to|(?:described|explained)\ (?:by|as))
                  (?:\ (?:most\ likely|therefore|clearly))?:?
            | (?:diagnosis|finding|impression): )\ ++(?:an?\ (?=\())?""",
    re.IGNORECASE | re.VERBOSE,
)
_IS_FAVOURED = re.compile(
    r" (?:(?:is|are) (?:the )?(?:most (?:likely|appropriate|accurate|consistent)|correct|best)|best \w+s|fits best)\b",
    re.I,
)
_CLAUSE_START = re.compile(r"\A|, ")
# Set off as a label is, which the article in "is a nodule" and the number in "is 2 cm" are not.
_LABEL = r"(?:[A-Za-z]|\d{1,2})"
_MARKED_LABEL = re.compile(
    rf"""["']?(?: [(\[]?{_LABEL}[)\]] | {_LABEL}(?:[.:,]|\ [-—])\ \S | {_LABEL}\ \( | (?i:option|choice)\ \(?{_LABEL}\b
                | [^,.;()]{{1,80}}+\((?i:option\ |choice\ )?{_LABEL}\) )""",
    re.VERBOSE,
)
_NOT_ASSERTED = re.compile(
    r"""n't\b | \b(?: not|no|nothing|neither|never|cannot|less|least|unlikely|wrong|incorrect|false|absent|exclu\w++
        |ruled?|another|other|alternative\w*+|second|next|differential|distractor|tempting|mimic\w*+|example|first
        |initial\w*+|options|choices|if|unless|whether|may|might|could|maybe|perhaps|possib\w++|probably|guess
        |doubt\w*+|un(?:sure|clear|certain) )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_CONDITION = re.compile(r"\b(?:if|unless|whether)\b", re.IGNORECASE)
_LEADING_CLAUSE = re.compile(r".*(?:[;,] (?:so|but|therefore|thus|hence)|;|, (?=(?:the|this|it)\b))", re.IGNORECASE)
_DISMISSED = re.compile(r"\b(?:is|are) (?:not|unlikely|less likely|absent|wrong|incorrect|excluded|ruled out)\b", re.I)


def stated_answers(text: str, read: Reader, *, is_first_answer: bool = True) -> Iterator[tuple[Selection, str]]:
    """What each such sentence chooses, and the reply from that sentence on.

    After an answer, "(1) is correct" may be why (2) was chosen as the false statement, so it is then passed over.
    """
    text = (text if is_first_answer else _LEADING_LABEL.sub("", text))[-_REACH:]
    text, start = _COLON_BEFORE_ONE_ITEM.sub(": ", text), 0
    for boundary in _SENTENCE_END.finditer(text):
        sentence = text[start : boundary.start()]
        if selection := _concluded(sentence, read, is_first_answer) or _stated(sentence, read, is_first_answer):
            yield selection, text[start:]
        start = boundary.end()


def _concluded(sentence: str, read: Reader, is_first_answer: bool) -> Selection | None:
    """As in "Therefore, option 2." and "(2) is the correct answer."."""
    lead, verdict = _CONCLUSION.match(sentence), _IS_CORRECT.search(sentence)
    if not lead and not (verdict and (is_first_answer or "answer" in verdict[0])):
        return None
    selection = read(sentence[lead.end() if lead else 0 : verdict.start() if verdict else None])
    return selection if selection and not selection.explained else None


def _stated(sentence: str, read: Reader, is_first_answer: bool) -> Selection | None:
    """As in "The diagnosis is (B) Pneumothorax" and "Given the line, (B) Pneumothorax is the most likely"."""
    spans = [(verb.end(), len(sentence)) for verb in _STATES.finditer(sentence)]
    if is_first_answer and (favoured := _IS_FAVOURED.search(sentence)):
        spans += [(clause.end(), favoured.start()) for clause in _CLAUSE_START.finditer(sentence, 0, favoured.start())]
    marked = [(start, end) for start, end in spans if _MARKED_LABEL.match(sentence, start)]
    found = []
    for start, end in marked[:_MOST_STATEMENTS]:
        leading = None if _CONDITION.search(sentence, 0, start) else _LEADING_CLAUSE.match(sentence, 0, start)
        if _NOT_ASSERTED.search(sentence, leading.end() if leading else 0, start):
            continue
        selection = read(sentence[start:end])
        if not selection or _DISMISSED.search(sentence[start:end].partition(",")[0]):
            continue
        if not selection.numbers or (selection.labelled and (selection.named or not selection.explained)):
            found.append(selection)
    return UNUSABLE if len({each.numbers for each in found}) > 1 else next(iter(found), None)
