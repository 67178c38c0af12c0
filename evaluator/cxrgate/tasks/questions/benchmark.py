"""Plays one line of a questions file as a conversation. No answer is ever corrected."""

import dataclasses
import os
import random
from collections import Counter
from collections.abc import Sequence

from cxrgate.sources.locations import scheme_of
from cxrgate.sources.paths import InputPath
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, Case
from cxrgate.task.questioning import (
    Conversation,
    Question,
    generation_message,
    generation_settings,
    question_rows,
    questions_sha256,
)
from cxrgate.task.session import Session
from cxrgate.task.shuffling import shuffled
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.questions.file import Entry, read_questions
from cxrgate.tasks.questions.task import QuestionsOptions


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class QuestionsCase(Case):
    questions: tuple[Question, ...]


class Questions(Benchmark[QuestionsCase]):
    needs = "chat"

    def __init__(self, options: QuestionsOptions) -> None:
        self._system = system = options.system
        self._generation = generation_message(options.generation)
        entries = read_questions(options.questions, options.patient_column, legacy=options.legacy)
        self.cases = _cases(entries, options.questions.absolute().parent)
        self.settings = ({"system_message": system} if system else {}) | generation_settings(options.generation)

    def case_rows(self, case: QuestionsCase) -> Rows:
        return question_rows(case.questions)

    async def play(self, case: QuestionsCase, session: Session) -> Rows:
        async with Conversation(session, self._system, self._generation) as conversation:
            for question in case.questions:
                await conversation.ask(question)
        return {}

    def reordered(self, case: QuestionsCase, generator: random.Random) -> QuestionsCase | None:
        questions = tuple(shuffled(question, generator) for question in case.questions)
        return dataclasses.replace(case, questions=questions) if any(each.options for each in questions) else None


def _name_within(folder: InputPath, location: str) -> str:
    """The same wherever the folder is kept."""
    if scheme_of(location) != scheme_of(str(folder)):
        return location
    return os.path.relpath(location, str(folder))


def _cases(entries: Sequence[Entry], folder: InputPath) -> list[QuestionsCase]:
    ids = case_ids([entry.site for entry in entries], [entry.id for entry in entries])
    locations = (entry.questions[0].images[0] for entry in entries)
    first_images = [_name_within(folder, location) for location in locations]
    uses = Counter(first_images)
    cases = []
    for case_id, entry, image in zip(ids, entries, first_images, strict=True):
        # Questions about one image are not independent, and intervals that took them so would be too narrow.
        patient = entry.patient or (image if uses[image] > 1 else "")
        cases.append(
            QuestionsCase(
                id=case_id,
                patient=at_site(entry.site, patient) if patient else None,
                site=entry.site or None,
                attributes=entry.attributes,
                images=tuple(image for question in entry.questions for image in question.images),
                truth_sha256=questions_sha256(entry.questions),
                calls=len(entry.questions),
                questions=entry.questions,
            )
        )
    return cases
