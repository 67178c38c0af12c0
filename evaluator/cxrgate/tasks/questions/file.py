"""Reading a file of questions. The whole file is checked, and every bad line is reported together."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.sources.locations import locate
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import UnreadableError, image_exists
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.layouts import no_patient_column
from cxrgate.tables.patients import HOSPITAL_NAMES, USUAL_NAMES, holds_patient_ids, is_no_id
from cxrgate.task.questioning import Question
from cxrgate.task.records import LineError
from cxrgate.tasks.questions.choices import with_answer
from cxrgate.tasks.questions.fields import Fields, scalar_text
from cxrgate.tasks.questions.records import records
from cxrgate_common.labels import form_key, label_key

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 30
_MOST_PROBLEMS = 10_000


@dataclass(frozen=True)
class Entry:
    """One line of the file: a conversation of one or more questions."""

    id: str
    patient: str
    site: str
    attributes: dict[str, str]
    questions: tuple[Question, ...]


def read_questions(
    path: InputPath, patient_column: str | None = None, *, legacy: bool = False, judged: bool = False
) -> list[Entry]:
    entries: list[Entry] = []
    problems: list[str] = []
    places: dict[tuple[str, str], str] = {}
    doubts: list[str] = []
    for count, (place, value) in enumerate(records(path), 1):
        if len(problems) == _MOST_PROBLEMS:
            break
        try:
            fields = Fields(value())
            entry = _entry(fields, str(count), path.absolute().parent, judged)
            doubts += [f"{place}, {doubt}" for doubt in fields.doubts]
            if (first := places.setdefault((entry.site, entry.id), place)) != place:
                raise LineError(f"the id {quoted(entry.id)} is also that of {first}. Give each its own")
            entries.append(entry)
        except LineError as error:
            problems.append(f"  {place}: {error}.")
    if problems:
        hidden, at_least = len(problems) - _PROBLEMS_SHOWN, "at least " if len(problems) == _MOST_PROBLEMS else ""
        listed = problems[:_PROBLEMS_SHOWN] + ([f"  and {at_least}{hidden:,} more."] if hidden > 0 else [])
        raise InputError("\n".join([f"{path} cannot be used, and no question was asked:", *listed]))
    if not entries:
        raise InputError(f"{path} holds no question. Write one JSON object a line.")
    if doubts:
        log.warning(
            "%s: %d of the questions that are asked as free text may be multiple choice. On %s. "
            'List the options under \'options\', or add "type": "exact".',
            path,
            len(doubts),
            doubts[0],
        )
    _warn_of_site_spellings(path, entries)
    key = _patient_key(path, entries, patient_column, legacy=legacy)
    return [_with_patient(entry, key) for entry in entries] if key else entries


def _warn_of_site_spellings(path: InputPath, entries: Sequence[Entry]) -> None:
    first: dict[str, str] = {}
    for site in dict.fromkeys(form_key(entry.site) for entry in entries):
        if (other := first.setdefault(site.casefold(), site)) != site:
            log.warning("%s: %r and %r differ only in case, and count as two sites.", path, other, site)
            return


def _patient_key(path: InputPath, entries: Sequence[Entry], named: str | None, *, legacy: bool) -> str | None:
    """Which attribute holds the patients, if they are not under a usual name. One key serves the whole file."""
    values: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        for key, value in entry.attributes.items():
            values[label_key(key)].add(value)
    has_patients = any(entry.patient for entry in entries)
    if named is not None:
        if label_key(named) in values:
            return label_key(named)
        if not (has_patients and label_key(named) in map(label_key, USUAL_NAMES)):
            raise no_patient_column(path, named, sorted({key for entry in entries for key in entry.attributes}))
    if has_patients or legacy:
        return None
    return next((key for key in map(label_key, HOSPITAL_NAMES) if holds_patient_ids(key, values[key])), None)


def _with_patient(entry: Entry, key: str) -> Entry:
    """Patient ids that are passed over stay as an attribute, so that a gate can tell if they group more."""
    patient = next((value for name, value in entry.attributes.items() if label_key(name) == key), "")
    attributes = {name: value for name, value in entry.attributes.items() if label_key(name) != key}
    attributes |= {"patient_id": entry.patient} if entry.patient else {}
    return replace(entry, patient="" if is_no_id(patient) else patient, attributes=attributes)


def _entry(fields: Fields, default_id: str, folder: InputPath, judged: bool) -> Entry:
    name, patient, site = fields.text("id") or default_id, fields.text("patient"), fields.text("site")
    turns = fields.take("turns")
    questions = (
        [_question(fields, "turn_1", (), folder, judged)] if turns is None else _turns(turns, fields, folder, judged)
    )
    if not questions[0].images:
        raise LineError("there is no 'image'. Give its path, or a list of paths")
    attributes = {key: _attribute(value) for key, value in fields.unread.items() if value != ""}
    return Entry(name, patient, site, attributes, tuple(questions))


def _turns(turns: Any, fields: Fields, folder: InputPath, judged: bool) -> list[Question]:
    if not isinstance(turns, list) or not turns:
        raise LineError("'turns' must be a list of one or more questions")
    if beside := [key for name in ("question", "options", "answer") for key in fields.take_all(name, lesser=False)]:
        raise LineError(f"{some(beside)} cannot stand beside 'turns'. Put each question inside its turn")
    if judged and (beside := [key for name in ("reference", "rubric") for key in fields.take_all(name)]):
        raise LineError(f"{some(beside)} cannot stand beside 'turns'. Give each turn its own")
    shared_images = _images(fields, folder, lesser=False)
    questions: list[Question] = []
    for number, turn in enumerate(turns, 1):
        try:
            own = Fields(turn)
            own.take("id")
            question = _question(own, f"turn_{number}", shared_images if number == 1 else (), folder, judged)
            if own.unread:
                raise LineError(f"a turn has no key {some(list(own.unread))}. Put subgroup columns beside 'turns'")
            if any(question.step == earlier.step for earlier in questions):
                raise LineError(f"the step {quoted(question.step)} comes twice. Rename one")
        except LineError as error:
            raise LineError(f"in turn {number}, {error}") from error
        questions.append(question)
        fields.doubts += own.doubts
    return questions


def _question(
    fields: Fields, default_step: str, shared_images: tuple[str, ...], folder: InputPath, judged: bool
) -> Question:
    text = fields.text("question")
    if not text:
        raise LineError("there is no 'question'. Give its text")
    step, images = fields.text("step") or default_step, shared_images + _images(fields, folder, lesser=True)
    return with_answer(Question(step=step, text=text, images=images), fields, judged=judged)


def _images(fields: Fields, folder: InputPath, *, lesser: bool) -> tuple[str, ...]:
    given = fields.take("image", lesser=lesser) or []
    return tuple(_image(scalar_text(name, "image"), folder) for name in (given if isinstance(given, list) else [given]))


def _image(name: str, folder: InputPath) -> str:
    for spelling in (name, name.replace("\\", "/")):
        try:
            if image_exists(location := as_on_disk(locate(spelling, str(folder)))):
                return location
        except UnreadableError:
            raise
        except InputError as error:
            raise LineError(str(error).removesuffix(".")) from error
    raise LineError(f"the image {quoted(name)} is not a file. Paths count from the folder of the questions file")


def _attribute(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else scalar_text(value, "")
