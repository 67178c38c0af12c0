"""Plays one line of a questions file as a conversation. No answer is ever corrected."""

import dataclasses
import os
import random
from collections import Counter
from collections.abc import Sequence

from cxrgate.errors import InputError
from cxrgate.sources.locations import scheme_of
from cxrgate.sources.paths import InputPath
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, Case
from cxrgate.task.judged.conditions import JUDGE_SETTINGS
from cxrgate.task.judged.reader_scores import refuse_without_judge
from cxrgate.task.questioning import (
    Conversation,
    Question,
    generation_message,
    generation_settings,
    prose_of,
    question_rows,
    questions_sha256,
)
from cxrgate.task.session import Session
from cxrgate.task.shuffling import shuffled
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.questions.file import Entry, read_questions
from cxrgate.tasks.questions.rating import AnswerJudging
from cxrgate.tasks.questions.task import QuestionsOptions


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class QuestionsCase(Case):
    questions: tuple[Question, ...]


class Questions(Benchmark[QuestionsCase]):
    needs = "chat"
    scoring_settings = JUDGE_SETTINGS

    def __init__(self, options: QuestionsOptions) -> None:
        self._system = system = options.system
        self._generation = generation_message(options.generation)
        entries = read_questions(
            options.questions, options.patient_column, legacy=options.legacy, judged=bool(options.judge)
        )
        self.cases = _cases(entries, options.questions.absolute().parent)
        self.settings = ({"system_message": system} if system else {}) | generation_settings(options.generation)
        self._scales: list[str] = []
        refuse_without_judge(options)
        if options.judge:
            if not any(question.is_open for case in self.cases for question in case.questions):
                raise InputError(f"{options.questions} has no open question for a judge; leave --judge out.")
            self.judging = judging = AnswerJudging(options, [case.id for case in self.cases])
            self._scales = list(judging.scales)
        elif options.scale:
            raise InputError("--scale is for a judge; add --judge NAME.")

    def case_rows(self, case: QuestionsCase) -> Rows:
        open_rows = [
            {"step": each.step, "turn": turn, "question": each.text, "images": each.images, "scales": self._scales}
            | {"reference": each.reference or None, "rubric": each.rubric or None}
            for turn, each in enumerate(case.questions, 1)
            if each.is_open
        ]
        return {**question_rows(case.questions), **({"stored_open_questions": open_rows} if open_rows else {})}

    async def play(self, case: QuestionsCase, session: Session) -> Rows:
        answers = []
        async with Conversation(session, self._system, self._generation) as conversation:
            for question in case.questions:
                response = await conversation.response_to(question)
                if question.is_open:
                    answers.append({"step": question.step, "answer": prose_of(response["finish"], response["reply"])})
        return {"stored_open_answers": answers} if answers else {}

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
