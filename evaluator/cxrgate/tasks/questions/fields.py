"""The keys of one JSON object, under the names that people give them."""

from typing import Any

from cxrgate.phrasing import quoted
from cxrgate.tables.patients import USUAL_NAMES
from cxrgate.task.records import LineError
from cxrgate_common.labels import label_key

_SPELLINGS = {
    "id": ("id", "case_id", "question_id", "qid"),
    "image": ("image", "images", "image_path", "image_paths", "image_name", "image_file", "img", "img_name", "path"),
    "question": ("question", "prompt"),
    "options": ("options", "choices", "answer_options"),
    "answer": ("answer", "answers", "correct_answer", "gt_answer", "answer_index", "answer_idx", "answer_letter"),
    "multiple": ("multiple", "multi_select"),
    "turns": ("turns", "questions"),
    "reference": ("reference", "reference_answer"),
    "rubric": ("rubric", "rubrics"),
    "patient": USUAL_NAMES,
}
# Beside one of the spellings above, these are attributes: "image_id" is often given with "image".
_LESSER_SPELLINGS = {
    "image": ("figure_path", "img_path", "file_name", "image_id", "img_id"),
    "answer": ("answer_label", "answer_key", "correct_option", "correct_choice", "correct_letter", "ground_truth"),
}


def spellings(name: str) -> tuple[str, ...]:
    return (*_SPELLINGS[name], *_LESSER_SPELLINGS.get(name, ()))


class Fields:
    """Keys are matched whatever their case, spaces or underscores. A null is the same as no key."""

    def __init__(self, value: Any) -> None:
        if not isinstance(value, dict):
            raise LineError('this is not a JSON object. Write {"image": …, "question": …, "answer": …}')
        self.unread: dict[str, Any] = {key: item for key, item in value.items() if item is not None}
        self.doubts: list[str] = []
        """Why a question that is asked as free text may be a choice among options."""

    def take_all(self, name: str, *, lesser: bool = True) -> dict[str, Any]:
        """Removes and returns every spelling of a key."""
        others = _LESSER_SPELLINGS.get(name, ()) if lesser else ()
        for names in (_SPELLINGS.get(name, (name,)), *((other,) for other in others)):
            keys = set(map(label_key, names))
            if found := {key: self.unread.pop(key) for key in list(self.unread) if label_key(key) in keys}:
                return found
        return {}

    def take(self, name: str, *, lesser: bool = True) -> Any:
        found = self.take_all(name, lesser=lesser)
        values = list(found.values())
        if any(value != values[0] for value in values):
            raise LineError(f"{' and '.join(map(quoted, found))} mean the same but differ. Keep one")
        return values[0] if values else None

    def text(self, name: str) -> str:
        value = self.take(name)
        return "" if value is None else scalar_text(value, name)

    def flag(self, name: str) -> bool | None:
        text = self.text(name).casefold()
        if text not in ("", "true", "yes", "1", "false", "no", "0"):
            raise LineError(f"{name!r} is {quoted(text)}. Write true or false")
        return text in ("true", "yes", "1") if text else None


def scalar_text(value: Any, name: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise LineError(f"{name!r} holds a list, an object or null where text or a number belongs")
    return str(value).strip()
