"""Plays one line of a questions file as a conversation. No answer is ever corrected."""

import dataclasses
import os
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from cxrgate.options import Generation
from cxrgate.runs.legacy import is_legacy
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
from cxrgate_common.v1 import gateway_pb2 as pb


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class QuestionsCase(Case):
    questions: tuple[Question, ...]


class Questions(Benchmark[QuestionsCase]):
    task = "questions"
    needs = pb.CAPABILITY_CHAT

    def __init__(
        self,
        path: Path,
        *,
        system: str = "",
        generation: Generation | None = None,
        patient_column: str | None = None,
        legacy: bool = False,
    ) -> None:
        generation = generation or Generation()
        self._system = system
        self._generation = generation_message(generation)
        self.cases = _cases(read_questions(path, patient_column, legacy=legacy), path.absolute().parent)
        self.settings = ({"system_message": system} if system else {}) | generation_settings(generation)
        self.recipe = {
            "path": str(path.absolute()),
            "system": system,
            "generation": dataclasses.asdict(generation),
            "patient_column": patient_column,
            "legacy": legacy,
        }

    @classmethod
    def reopen(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(
            Path(recipe["path"]),
            system=recipe["system"],
            generation=Generation(**recipe["generation"]),
            patient_column=recipe.get("patient_column"),
            legacy=is_legacy(recipe),
        )

    def case_rows(self, case: QuestionsCase) -> Rows:
        return question_rows(case.questions)

    async def play(self, case: QuestionsCase, session: Session) -> Rows:
        async with Conversation(session, self._system, self._generation) as conversation:
            for question in case.questions:
                await conversation.ask(question)
        return {}

    def reordered(self, case: QuestionsCase, dice: random.Random) -> QuestionsCase | None:
        questions = tuple(shuffled(question, dice) for question in case.questions)
        return dataclasses.replace(case, questions=questions) if any(each.options for each in questions) else None


def _cases(entries: Sequence[Entry], folder: Path) -> list[QuestionsCase]:
    ids = case_ids([entry.site for entry in entries], [entry.id for entry in entries])
    first_images = [os.path.relpath(entry.questions[0].images[0], folder) for entry in entries]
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
