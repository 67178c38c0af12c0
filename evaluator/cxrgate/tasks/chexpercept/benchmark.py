"""Plays a CheXpercept case: every question of its path, with the oracle's corrections in between."""

import dataclasses
import random

from cxrgate.builder.paths import REVISION_REQUIRED
from cxrgate.files import json_sha256
from cxrgate.sources.paths import InputPath
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, CaseSet
from cxrgate.task.questioning import Conversation, generation_message, generation_settings, question_rows
from cxrgate.task.session import Session
from cxrgate.task.shuffling import shuffled
from cxrgate.tasks.chexpercept.json_file import read_entries
from cxrgate.tasks.chexpercept.protocol import (
    PerceptionCase,
    checkpoints,
    right_reply,
)
from cxrgate.tasks.chexpercept.reader import read_cases
from cxrgate.tasks.chexpercept.task import PerceptionRunOptions
from cxrgate.tasks.chexpercept.wording import OUR_WORDING, Wording


class PerceptionCases(CaseSet[PerceptionCase]):
    always_grouped = ("path", "lesion")
    never_grouped = ("left_out",)

    def case_rows(self, case: PerceptionCase) -> Rows:
        return question_rows(case.questions)


class CheXpercept(PerceptionCases, Benchmark[PerceptionCase]):
    needs = "chat"

    def __init__(self, options: PerceptionRunOptions) -> None:
        folder, oracle, parser, generation = options.folder, options.oracle, options.parser, options.generation
        wording: Wording = options.wording or OUR_WORDING
        self.oracle, self.parser, self._wording = oracle, parser, wording
        self._generation = generation_message(generation)
        self.cases = read_cases(folder, need_images=True, excluded=set(options.excluded))
        texts = dataclasses.asdict(wording)
        self.settings = {
            "oracle": oracle,
            "parser": parser,
            "wording": "cxrgate" if wording == OUR_WORDING else json_sha256(texts),
            "system_message": wording.system,
            **generation_settings(generation),
        }
        self.notes = benchmark_notes(folder, oracle)
        if wording == OUR_WORDING and not (folder / "build.json").exists():
            self.notes.append(
                "The system message and hints are cxrgate's own; figures compare with the paper's only under "
                "the authors' (--wording)."
            )

    async def play(self, case: PerceptionCase, session: Session) -> Rows:
        questions = {question.step: question for question in case.questions}
        checked_before = checkpoints(list(questions))
        wrong: set[str] = set()
        async with Conversation(session, self._wording.system, self._generation, self.parser) as conversation:
            for step, question in questions.items():
                checked, hint = checked_before.get(step, ()), None
                if self.oracle == "implicit":
                    for earlier in wrong.intersection(checked):
                        conversation.rewrite(earlier, right_reply(questions[earlier]))
                elif self.oracle == "explicit" and wrong.intersection(checked):
                    hint = self._wording.hint(
                        [questions[earlier] for earlier in checked],
                        case.attributes["lesion"],
                        needs_revision=case.attributes["path"] == REVISION_REQUIRED,
                    )
                if not await conversation.ask(question, hint):
                    wrong.add(step)
        return {}

    def reordered(self, case: PerceptionCase, generator: random.Random) -> PerceptionCase:
        questions = tuple(
            shuffled(question, generator, options_are_images=question.step == "revision_result")
            for question in case.questions
        )
        images = tuple(image for question in questions for image in question.images)
        return dataclasses.replace(case, questions=questions, images=images)


def benchmark_notes(folder: InputPath, oracle: str) -> list[str]:
    notes = []
    built = folder / "build.json"
    if built.exists() and dict(read_entries(built)).get("reviewed") is not True:
        notes.append("This benchmark was generated from masks, and no expert has reviewed all its cases.")
    if oracle == "none":
        notes.append(
            "With no oracle, oracle_passed is each stage's own accuracy, not oracle-passed in the paper's sense."
        )
    return notes
