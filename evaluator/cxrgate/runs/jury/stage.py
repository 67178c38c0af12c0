"""Tests a run's judges, and has them score what its model wrote. Each call is stored, so both resume."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator, Sequence
from typing import Any

from cxrgate.client import background
from cxrgate.errors import IncompleteError
from cxrgate.phrasing import counted
from cxrgate.runs.jury.judge import Judge
from cxrgate.runs.jury.testing import JudgeTest
from cxrgate.runs.ledger import Ledger
from cxrgate.runs.progress import Advance, showing_progress
from cxrgate.runs.recording import write_in_batches
from cxrgate.store import Row, fetch
from cxrgate.task.judged.judging import Request
from cxrgate.task.session import RunStoppedError
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_Work = tuple[Judge, Row, Request]
_FLUSH_EVERY = 50


class JudgingStage:
    def __init__(
        self, judges: Sequence[Judge], ledger: Ledger[Any], concurrency: int, shard: tuple[int, int] | None
    ) -> None:
        self._judges, self._ledger, self._concurrency = judges, ledger, concurrency
        self._shard = "/".join(map(str, shard or ()))
        self._done = 0
        self.failed = 0
        """Calls that the same command would try again."""

    def test_judges(self) -> None:
        """Before the model is called, so that the user learns early of a judge that is no use."""
        for judge in self._judges:
            # An audit's rerun has the judges of its run, which have been tested.
            is_rerun = bool(self._ledger.row["probe"])
            keys = {"run": self._ledger.row["parent"] if is_rerun else self._ledger.name, "judge": judge.name}
            with self._ledger.store.reading() as connection:
                stored = fetch(connection, "FROM judges WHERE run = $run AND judge = $judge", keys)
                query = "FROM stored_judge_tests WHERE run = $run AND judge = $judge AND shard = $shard"
                taken = fetch(connection, query, keys | {"shard": self._shard})
            judge.version = (stored[0]["version"] if stored else None) or ""
            result = stored[0]["test_result"] if stored else "unfinished"
            if is_rerun or result == "unfinished":
                self._ledger.journal.write({"stored_judges": [self._row(judge)]})
            if result == "failed":
                log.warning("the judge %s failed its test, so nothing that it judges is to be trusted.", judge.name)
            elif result == "unfinished" and not is_rerun:
                self._ledger.unfinish()
                log.info("Testing the judge %s on made-up text with known answers.", judge.name)
                self._wait_for(self._test(judge, taken))

    def judge_replies(self) -> None:
        if not self._judges:
            return
        judging, ledger = self._judges[0].judging, self._ledger
        with ledger.store.reading() as connection:
            query = (
                "SELECT case_id, judge, step FROM stored_judgements WHERE run = ? AND outcome IN ('read', 'unreadable')"
            )
            done = set(connection.execute(query, [ledger.name]).fetchall())
            work: list[_Work] = [
                (judge, {"case_id": case_id, "judge": judge.name, "step": step}, request)
                for case_id, step, request in judging.requests(connection, ledger.name)
                for judge in self._judges
                if (case_id, judge.name, step) not in done
            ]
        if judging.reader_scores is not None and not ledger.row["probe"]:
            ledger.journal.write(replace={"stored_reader_scores": judging.reader_scores})
        if work:
            ledger.unfinish()
            # These show a merge, and an analyst, what is still to do.
            pending = [key | {"outcome": "pending"} for _, key, _ in work]
            write_in_batches(ledger.journal, [{"stored_judgements": pending}])
            log.info("Judging %s: %s.", ledger.name, counted(len(work), "call"))
            with showing_progress("judging", len(done) + len(work), len(done), "calls") as advance:
                self._wait_for(self._judge_all(iter(work), advance))

    async def _test(self, judge: Judge, taken: Sequence[Row]) -> None:
        test = JudgeTest(judge, taken, asyncio.Semaphore(self._concurrency))
        while test.result is None:
            rows = [row | {"judge": judge.name, "shard": self._shard} for row in await test.next_round()]
            outcome = self._row(judge) | {"test_result": test.result, "test_score": test.score}
            self._ledger.journal.write({"stored_judge_tests": rows, "stored_judges": [outcome]})
        say = log.info if test.result == "passed" else log.warning
        say("the judge %s %s its test, with %.0f%% right.", judge.name, test.result, 100 * test.score)

    async def _judge_all(self, work: Iterator[_Work], advance: Advance) -> None:
        workers = [asyncio.create_task(self._work(work, advance)) for _ in range(self._concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, work: Iterator[_Work], advance: Advance) -> None:
        for judge, key, request in work:
            row, judgement = await judge.ask(request)
            if judgement:
                row |= {"ratings": dict(judgement.ratings), "details": judgement.details}
            self._ledger.journal.write({"stored_judgements": [key | row]})
            self.failed += row["outcome"] == "failed"
            self._done += row["outcome"] != "failed"
            advance(self._done, self.failed)
            if self._done % _FLUSH_EVERY == 0:
                await asyncio.to_thread(self._ledger.journal.flush)

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        resume = f"All that run {self._ledger.name} has got is stored; the same command (without --fresh) resumes it."
        try:
            background.wait_for(work)
        except RunStoppedError as error:
            raise IncompleteError(f"{error} {resume}") from error
        except (KeyboardInterrupt, SystemExit):
            log.info("Stopped. %s", resume)
            raise

    def _row(self, judge: Judge) -> Row:
        run, judging = self._ledger.row, judge.judging
        own = {_bare(name) for name in (run["model"], run["model_settings"].get("model", run["model"]))}
        return {
            "judge": judge.name,
            "shard": self._shard,
            "model": judge.model,
            "address": judge.address or None,
            "settings": judge.settings | {"max_tokens": str(judging.max_tokens)},
            "instructions": dict(judging.instructions),
            "test_sha256": judging.test_sha256,
            "metrics": list(judging.metrics),
            "untested": list(judging.untested),
            "has_model_name": bool(own & {_bare(judge.name), _bare(judge.model)}),
        }


def _bare(model: str) -> str:
    """Without a provider or an organisation, which one server gives and another does not."""
    return label_key(model.rstrip("/").rpartition("/")[2])
