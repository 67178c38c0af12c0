"""Asks a chat model for each study's report."""

from cxrgate.answers.markup import drop_reasoning
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, CaseFailedError
from cxrgate.task.judged.conditions import JUDGE_SETTINGS
from cxrgate.task.questioning import Conversation, Question, generation_message, generation_settings
from cxrgate.task.session import Session
from cxrgate.tasks.report_generation.options import ReportRunOptions
from cxrgate.tasks.report_generation.scoring import Scoring
from cxrgate.tasks.report_generation.studies import Study

_PROMPT = (
    "Write the radiology report for this chest X-ray study. Give two sections, headed Findings: and Impression:, "
    "in plain text, and nothing else."
)


class ReportGeneration(Scoring, Benchmark[Study]):
    needs = "chat"
    scoring_settings = ("section", "labels", "classes", *JUDGE_SETTINGS)

    def __init__(self, options: ReportRunOptions) -> None:
        super().__init__(options)
        self._prompt, self._generation = options.prompt or _PROMPT, generation_message(options.generation)
        self._with_context = options.context and any(case.context for case in self.cases)
        asking = {"prompt": self._prompt, "context": "sent" if self._with_context else "none"}
        self.settings = {**self.settings, **asking, **generation_settings(options.generation)}

    async def play(self, case: Study, session: Session) -> Rows:
        if case.problem:
            raise CaseFailedError(case.problem)
        context = f"Clinical context: {case.context}\n\n" if self._with_context and case.context else ""
        question = Question(step="report", text=context + self._prompt, images=case.images)
        async with Conversation(session, "", self._generation) as conversation:
            response = await conversation.response_to(question)
        return self.scored(case, drop_reasoning(response["reply"]).strip(), response["finish"])

    def scored_again(self, case: Study, stored: Rows) -> Rows:
        (draft,) = stored["stored_drafts"]
        return self.scored(case, draft["report"], draft["outcome"])
