"""Finding a question's options in the layouts of public benchmarks, and noticing those that are not understood."""

import re
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from cxrgate.phrasing import quoted, some
from cxrgate.task.records import LineError
from cxrgate.tasks.questions.fields import Fields, scalar_text
from cxrgate_common.labels import label_key

LABEL = re.compile(r"\(?([0-9]{1,3}|[A-Za-z])[.)]?")
LABELLED_TEXT = re.compile(
    r"(?:\(([0-9]{1,3}|[A-Za-z])\)|([0-9]{1,3}|[A-Za-z])(?:[.):](?=\s)|(?<=[A-Za-z])[):]))\s*(.+)", re.DOTALL
)
_OPTION_STEM = r"(?:answer)?(?:option|choice)s?|opt?|alternative|candidate"
_OPTION_KEY = re.compile(rf"({_OPTION_STEM}|)([a-z])|({_OPTION_STEM})([0-9]{{1,2}})|(answer|ans)([a-z])")
_SERIES_KEY = re.compile(r"(.*?)([a-h]|[0-9]{1,2})")
_SUGGESTS_OPTIONS = re.compile(r"option(?!al)|choice|distract|candidate|alternative|(?:wrong|incorrect|possible)answer")
_HOLDS_OPTIONS = re.compile(rf"(?:{_SUGGESTS_OPTIONS.pattern})(?:ors?|s|list|texts?)\Z")
_MARK = re.compile(r"(?<![\w.])(?:\(([A-Za-z]|[0-9]{1,2})\)|([A-Za-z]|[0-9]{1,2})(?:[.):](?=\s)|(?<=[A-Z])[.):]))")
_LABEL_KEYS, _TEXT_KEYS = ("label", "letter", "key", "id"), ("text", "content", "value", "option", "choice")
_CHOICE_KINDS = {"mcq", "mc", "multiplechoice", "multichoice", "singlechoice", "choice"}
_LIST_THEM = "List them under 'options'"


def take_options(fields: Fields) -> tuple[tuple[str, ...], bool | None]:
    """The texts, and whether the file labels them with letters, if it labels them at all."""
    given = fields.take("options") or _own_keys(fields)
    if not given:
        return (), None
    given = _from_text(given) if isinstance(given, str) else _from_objects(given)
    if not isinstance(given, list | dict):
        raise LineError('\'options\' must be a list, such as ["Left", "Right"] or Left|Right')
    if isinstance(given, dict):
        given = {key: text for key, text in given.items() if text not in (None, "")}
        by_number = {label_number(key.strip()): text for key, text in given.items()}
        if set(by_number) != set(range(1, len(given) + 1)):
            raise LineError("the keys of the options must run A, B, C… or 1, 2, 3… with no gap. Or give a list")
        texts, _ = _without_labels(as_texts([by_number[number] for number in range(1, len(given) + 1)], "options"))
        letters: bool | None = not any(character.isdigit() for key in given for character in key)
    else:
        texts, letters = _without_labels(as_texts(given, "options"))
    if not 2 <= len(texts) <= len(ascii_uppercase):
        raise LineError(f"a question needs 2 to {len(ascii_uppercase)} options, and this has {len(texts)}")
    if len({text.casefold() for text in texts}) < len(texts):
        raise LineError("two options have the same text. Remove or reword one")
    return tuple(texts), letters


def as_texts(value: Any, key: str) -> list[str]:
    texts = [" ".join(scalar_text(item, key).split()) for item in (value if isinstance(value, list) else [value])]
    if not texts or not all(texts):
        raise LineError(f"{key!r} is empty or holds a blank. Fill it in")
    return texts


def label_number(text: str) -> int | None:
    found = LABEL.fullmatch(text)
    if found is None:
        return None
    return int(found[1]) if found[1].isdigit() else ascii_uppercase.index(found[1].upper()) + 1


def _bare(key: str) -> str:
    return re.sub(r"[().:\[\]]", "", label_key(key))


def _own_keys(fields: Fields) -> dict[str, Any]:
    """Options under keys of their own: "A", "Choice A", "option_1", "opa"."""
    series: dict[str, dict[str, str]] = defaultdict(dict)
    for key in sorted(fields.unread, key=_bare):
        if found := _OPTION_KEY.fullmatch(_bare(key)):
            stem, label = (part for part in found.groups() if part is not None)
            # Leaves out "options" and "answers", and the "x" and "y" of a point.
            if label.isdigit() or label <= "h" or chr(ord(label) - 1) in series[stem]:
                series[stem][label] = key
    listed = [keys for stem, keys in series.items() if len(keys) > 1 and (stem or "a" in keys)]
    if len(listed) > 1:
        raise LineError(
            f"{some([key for keys in listed for key in keys.values()])} are several sets of options. Keep one"
        )
    given = {label: fields.unread.pop(key) for keys in listed for label, key in keys.items()}
    return {label: text for label, text in given.items() if text != ""}


def _from_text(text: str) -> Any:
    """As in "A. Left B. Right", "Left|Right" or one a line."""
    marks = _marks(text)
    if marks and not text[: marks[0].start()].strip():
        ends = [mark.start() for mark in marks[1:]] + [len(text)]
        return {
            mark[1] or mark[2]: text[mark.end() : end].strip().rstrip(",;|")
            for mark, end in zip(marks, ends, strict=True)
        }
    separator = next((mark for mark in "\n|" if mark in text.strip()), None)
    return text.strip().split(separator) if separator else text


def _marks(text: str) -> list[re.Match[str]]:
    """The labels A, B, C… or 1, 2, 3… that a text holds in order, if there are several."""
    for run in (ascii_uppercase, ascii_uppercase.lower(), [str(number) for number in range(1, 27)]):
        marks: list[re.Match[str]] = []
        for mark in _MARK.finditer(text):
            if len(marks) < len(run) and (mark[1] or mark[2]) == run[len(marks)]:
                marks.append(mark)
        if len(marks) > 1:
            return marks
    return []


def _from_objects(given: Any) -> Any:
    """{"label": […], "text": […]}, or a list of {"label": …, "text": …}, of {"A": …} or of pairs, keyed by label."""
    if isinstance(given, dict) and all(isinstance(column, list) for column in (_pair(given) or [None])):
        labels, texts = _pair(given) or ([], [])
        pairs: list[Any] = list(zip(labels, texts, strict=True)) if len(labels) == len(texts) else [None]
    elif isinstance(given, list) and all(isinstance(item, dict | list) for item in given):
        pairs = [_pair(item) for item in given]
    else:
        return given
    keyed = {scalar_text(pair[0], "options"): pair[1] for pair in pairs if pair}
    if len(keyed) < len(pairs):
        raise LineError('each option needs a label of its own and a text, as in {"label": "A", "text": "Left"}')
    return keyed


def _pair(item: dict[str, Any] | list[Any]) -> Sequence[Any] | None:
    if isinstance(item, list):
        return item if len(item) == 2 else None
    if len(item) == 1:
        return next(iter(item.items()))
    values = {label_key(key): value for key, value in item.items()}
    found = [next((values[name] for name in names if name in values), None) for names in (_LABEL_KEYS, _TEXT_KEYS)]
    return None if None in found else found


def _without_labels(texts: list[str]) -> tuple[list[str], bool | None]:
    parts = [found for text in texts if (found := LABELLED_TEXT.fullmatch(text))]
    labels = [part[1] or part[2] for part in parts]
    if [label_number(name) for name in labels] != list(range(1, len(texts) + 1)):
        return texts, None
    return [part[3] for part in parts], labels[0].isalpha()


def refuse_hidden_options(question: str, accepted: Sequence[str], kinds: set[str], others: dict[str, Any]) -> None:
    """Raises if a line that gave no options is plainly a choice among some."""
    answer = accepted[0].casefold().rstrip(".")
    if (marks := _marks(question)) and (
        LABEL.fullmatch(answer)
        or LABELLED_TEXT.fullmatch(answer)
        or any(re.match(rf"\s*{re.escape(answer)}(?!\w)", question[mark.end() :].casefold()) for mark in marks)
    ):
        raise LineError(f"the options seem to be in the question's text only. {_LIST_THEM} too")
    if keys := [key for key, value in others.items() if _holds_options(key, value)]:
        raise LineError(f"options seem to be in {some(keys)}, where the model would not see them. {_LIST_THEM}")
    if kinds & _CHOICE_KINDS and answer not in ("yes", "no", "true", "false"):
        raise LineError(f"the line is marked as multiple choice, but has no options. {_LIST_THEM}")
    if re.match(r"\(?[a-h]\)|[a-h]:|(?:option|choice) \(?\w\b", answer):
        raise LineError(f"the answer {quoted(accepted[0])} has a label, but there are no options. {_LIST_THEM}")


def _holds_options(key: str, value: Any) -> bool:
    name = _bare(key)
    if isinstance(value, dict) and any(_holds_options(inner, item) for inner, item in value.items()):
        return True
    if isinstance(value, list | dict):
        return len(value) > 1 and _SUGGESTS_OPTIONS.search(name) is not None
    is_named_so = _HOLDS_OPTIONS.search(name) or (
        _SUGGESTS_OPTIONS.search(name) and re.search(r"(?:\d|[\W_][A-Ha-h])\Z", key)
    )
    return bool(is_named_so) and isinstance(value, str) and value != "" and not value.isdecimal()


def may_be_a_choice(accepted: Sequence[str], others: dict[str, Any]) -> str | None:
    """Why a line that is asked as free text may be a choice among options after all."""
    answers = {answer.casefold() for answer in accepted}
    if re.fullmatch(r"[A-Ha-h]\.?|[A-H](?:\.| [-–—]) [A-Z].*|\(?[1-8]\) \S.*", accepted[0]):
        return "the answer looks like an option's label"
    series: dict[str, list[str]] = defaultdict(list)
    for key, value in others.items():
        if len(accepted) > 1 and re.match(r"label|correct|gold|target|solution|groundtruth", _bare(key)):
            return f"every item of the answer is accepted, though {quoted(key)} may pick one"
        if isinstance(value, list | dict):
            items = {str(item).casefold() for item in (value.values() if isinstance(value, dict) else value)}
            if len(items) > 1 and items & answers:
                return f"{quoted(key)} lists the answer among others"
        elif len(marks := _marks(str(value))) > 2 or (marks and accepted[0].casefold() in str(value).casefold()):
            return f"{quoted(key)} holds a labelled list"
        elif found := _SERIES_KEY.fullmatch(_bare(key)):
            series[found[1]].append(key)
    for keys in series.values():
        texts = {str(others[key]).casefold() for key in keys}
        if len(texts) > 1 and (texts & answers or LABEL.fullmatch(accepted[0])):
            return f"{some(keys)} may be its options"
    return None
