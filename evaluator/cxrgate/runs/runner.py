"""Streams a run's remaining cases through the gateway, with bounded concurrency and memory."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from typing import Generic

from cxrgate.client import Client
from cxrgate.runs.ledger import Ledger, now
from cxrgate.runs.progress import Advance
from cxrgate.runs.recording import of_case
from cxrgate.sources.changes import stamp
from cxrgate.sources.reading import are_local, in_waiting_thread
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, CaseFailedError, CaseT
from cxrgate.task.session import ImageSwap, RunContext, RunStoppedError, Session

log = logging.getLogger(__name__)

LOAD_EVERY_SECONDS = 15.0
MOST_FAILURES_IN_A_ROW = 25
_FAILURES_SHOWN = 5
# A CheXpercept conversation fits its share; 15 MB DICOM files wait their turn.
_BYTES_PER_CASE_IN_FLIGHT = 5 << 20
_LEAST_BYTES = 64 << 20
# Cases whose remote images are fetched while others are with the model.
_CASES_AHEAD = 8
# Slots that start together get their replies together, and wait for each other in every round.
_SECONDS_BETWEEN_STARTS = 0.003
_LONGEST_START_SECONDS = 0.4


class _ByteBudget:
    """Bounds the bytes of the images in flight, in order of arrival. A case larger than the budget runs alone."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    async def take(self, size: int) -> None:
        async with self._queue:
            while self._free < min(size, self._size):
                self._freed.clear()
                await self._freed.wait()
            self._free -= size

    def give_back(self, size: int) -> None:
        self._free += size
        self._freed.set()


class Runner(Generic[CaseT]):
    def __init__(
        self, benchmark: Benchmark[CaseT], ledger: Ledger[CaseT], client: Client, swap: ImageSwap | None = None
    ) -> None:
        self.completed = 0
        self.failed = 0
        self.warnings: Counter[str] = Counter()
        self._benchmark = benchmark
        self._ledger = ledger
        self._context = RunContext(client, ledger.row["model"], ledger.journal, self._see_version, swap)
        self._failures_in_a_row = 0
        # A conversation's files are let go once they are sent; any other call's are held until its reply.
        self._file_weight = 1 if benchmark.needs == "chat" else client.held_file_weight

    async def play(self, concurrency: int, advance: Advance) -> None:
        cases = iter(self._ledger.remaining)
        budget = _ByteBudget(max(_LEAST_BYTES, _BYTES_PER_CASE_IN_FLIGHT * concurrency))
        slots = asyncio.Semaphore(concurrency)
        count = min(concurrency + _CASES_AHEAD, len(self._ledger.remaining))
        gap = min(_SECONDS_BETWEEN_STARTS, _LONGEST_START_SECONDS / max(count, 1))
        workers = [asyncio.create_task(self._work(at * gap, cases, budget, slots, advance)) for at in range(count)]
        over = asyncio.Event()
        saver = asyncio.create_task(self._save_periodically(over))
        try:
            await asyncio.gather(*workers, asyncio.to_thread(self._ledger.store.create))
        except asyncio.CancelledError:
            self._ledger.store.hurry()
            raise
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            over.set()
            await saver

    async def _save_periodically(self, over: asyncio.Event) -> None:
        """Flushes and loads the journal. `over` stops this, since a cancelled thread would go on using it."""
        last_load = time.monotonic()
        while True:
            try:
                await asyncio.wait_for(over.wait(), 1)
            except TimeoutError:
                await asyncio.to_thread(self._ledger.journal.flush)
            else:
                return
            if time.monotonic() - last_load >= LOAD_EVERY_SECONDS:
                await asyncio.to_thread(self._ledger.store.load_if_free)
                last_load = time.monotonic()

    async def _work(
        self, delay: float, cases: Iterator[CaseT], budget: _ByteBudget, slots: asyncio.Semaphore, advance: Advance
    ) -> None:
        await asyncio.sleep(delay)
        for case in cases:
            files = case.images + case.truth_files
            local = are_local(files)
            files_stamp, size = stamp(files) if local else await in_waiting_thread(stamp, files)
            size = int(size * self._file_weight)
            await budget.take(size)
            session = Session(self._context, case, self._ledger.earlier.get(case.id, {}))
            if not local:
                await session.fetch_ahead(files)
            await slots.acquire()
            await self._play_case(case, session, files_stamp)
            del session  # and its images
            # Not after an error, which ends the run: a waiting case would make one more call.
            slots.release()
            budget.give_back(size)
            advance(self.completed, self.failed)

    async def _play_case(self, case: CaseT, session: Session, files_stamp: str | None) -> None:
        try:
            rows = await self._benchmark.play(case, session)
            sha256 = await session.sha256(case.images + case.truth_files)
        except CaseFailedError as error:
            self._store(case, error.rows, completed=False, error=str(error))
            self._count_failure(case, error)
            return
        if session.declined:
            rows = {"stored_declines": [{"reason": session.declined}], **rows}
        self._store(case, rows, completed=True, warnings=session.warnings, files_sha256=sha256, files_stamp=files_stamp)
        self.completed += 1
        self._failures_in_a_row = 0
        for warning in session.warnings:
            if not self.warnings[warning]:
                log.warning("case %s: %s", case.id, warning)
            self.warnings[warning] += 1

    def _store(self, case: CaseT, rows: Rows, **result: object) -> None:
        self._ledger.journal.write(of_case(case.id, {**rows, "stored_results": [{**result, "ended_at": now()}]}))

    def _count_failure(self, case: CaseT, error: CaseFailedError) -> None:
        self.failed += 1
        if self.failed <= _FAILURES_SHOWN:
            log.warning("case %s failed: %s", case.id, error)
        self._failures_in_a_row += error.by_endpoint and case.id not in self._ledger.failed_before
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            raise RunStoppedError(f"{self._failures_in_a_row} cases in a row failed, the last with: {error}")

    def _see_version(self, version: str) -> None:
        known = self._ledger.row["model_version"]
        if version and not known:
            self._ledger.note_version(version)
        elif version and version != known:
            raise RunStoppedError(
                f"The server's model version changed from {known} to {version}, and one run cannot mix the two; "
                "bring the first back, or use --fresh to evaluate the new one."
            )
