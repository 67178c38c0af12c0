"""A judge's test with known answers, and what it takes to pass."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from cxrgate.runs.jury.judge import Judge
from cxrgate.store import Row
from cxrgate.task.judged.judging import INSTRUCTION, KnownAnswer
from cxrgate.task.session import RunStoppedError

LEAST_SCORE = 0.9
LEAST_SCORE_OF_A_KIND = 0.8


class JudgeTest:
    """Taken a round at a time, and given up once the judge can no longer pass."""

    def __init__(self, judge: Judge, stored: Sequence[Row], slots: asyncio.Semaphore) -> None:
        self._judge, self._slots = judge, slots
        self._rounds = judge.judging.test()
        self._kinds = [known.kind for each in self._rounds for known in each]
        self.rows = list(stored)
        """Of stored_judge_tests, for the rounds taken so far."""

    @property
    def score(self) -> float:
        return 1 - sum(self._wrong().values()) / self._taken()

    @property
    def result(self) -> str | None:
        wrong, asked = self._wrong(), Counter(self._kinds)
        shares = [(1 - wrong[kind] / count, LEAST_SCORE_OF_A_KIND) for kind, count in asked.items()]
        shares.append((1 - wrong.total() / asked.total(), LEAST_SCORE))
        if wrong[INSTRUCTION] or any(round(share, 9) < least for share, least in shares):
            return "failed"
        return "passed" if self._taken() == len(self._kinds) else None

    async def next_round(self) -> list[Row]:
        first = self._taken()
        known = self._rounds[first // len(self._rounds[0])]
        items = await asyncio.gather(
            *(self._item(first + at, each) for at, each in enumerate(known)), return_exceptions=True
        )
        rows: list[Row] = []
        for item in items:
            if isinstance(item, BaseException):
                raise item
            rows += item
        self.rows += rows
        return rows

    async def _item(self, item: int, known: KnownAnswer) -> list[Row]:
        rows = []
        for request, check in known.checks:
            async with self._slots:
                row, judgement = await self._judge.ask(request)
            if row["outcome"] == "failed":
                raise RunStoppedError(f"The judge {self._judge.name} cannot take its test: {row['problem']}")
            kept = {name: row.get(name) for name in ("prompt", "reply", "outcome", "problem", "model_version")}
            correct = judgement is not None and check(judgement)
            rows.append({"item": item, "step": request.instructions, "kind": known.kind, "correct": correct, **kept})
            if not correct:
                break
        return rows

    def _taken(self) -> int:
        return len({row["item"] for row in self.rows})

    def _wrong(self) -> Counter[str]:
        return Counter({row["item"]: row["kind"] for row in self.rows if not row["correct"]}.values())
