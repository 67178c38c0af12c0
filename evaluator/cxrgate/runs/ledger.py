"""A run's record in the store: what was planned, what is done, and whether this is still the same run."""

import contextlib
import functools
import platform
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from enum import Enum
from importlib import metadata
from pathlib import Path
from typing import Any, Generic

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.errors import IncompleteError, InputError
from cxrgate.files import json_sha256
from cxrgate.options import RunOptions
from cxrgate.phrasing import counted
from cxrgate.runs.identity import choose_name, default_name, differences
from cxrgate.runs.planning import Plan, data_sha256
from cxrgate.runs.recording import of_case, write_in_batches, write_left_out, write_planned
from cxrgate.runs.summaries import is_large, keep_summary
from cxrgate.sources.changes import are_unchanged
from cxrgate.store import Journal, Row, Rows, Store, fetch
from cxrgate.task.benchmark import Case, CaseSet, CaseT
from cxrgate.task.case_columns import field, take
from cxrgate.task.opening import recipe_of

_SOFTWARE = ("cxrgate", "duckdb", "grpcio", "imagecodecs", "numpy", "pillow", "pydicom", "scipy")


class _State(Enum):
    """How far a case has got. But for UNPLANNED, the values are those of the column `completed`."""

    UNPLANNED = "unplanned"
    PENDING = None
    FAILED = False
    DONE = True


def now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat()


def software_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _SOFTWARE}}


def new_run_row(benchmark: CaseSet[CaseT], plan: Plan[CaseT], options: RunOptions, **columns: Any) -> Row:
    settings = dict(benchmark.settings)
    if plan.exclusions:
        settings["exclusions"] = json_sha256(dict(plan.exclusions))
    return {
        "task": benchmark.task.name,
        "model_version": None,
        "parent": None,
        "probe": None,
        "data_sha256": plan.data_sha256,
        "listed": plan.listed,
        "left_out_sha256": json_sha256({kind: data_sha256(cases) for kind, cases in plan.left_out.items() if cases}),
        "total_cases": plan.total_cases,
        "sample_limit": plan.sample_limit,
        "unpredicted": benchmark.unpredicted,
        "settings": settings,
        "model_settings": {},
        "assumed": [],
        "subgroups": list(plan.subgroups),
        "notes": list(benchmark.notes),
        "tags": dict(options.tags),
        "policy_sha256": options.policy_sha256,
        "recipe": {"benchmark": recipe_of(benchmark), "files": _other_files(options)},
        "software": software_versions(),
        "started_at": now(),
        "finished_at": None,
    } | columns


def _other_files(options: RunOptions) -> dict[str, str]:
    """Recorded so that no later command writes over them."""
    files = {"exclude": options.exclude, "policy": options.policy}
    return {name: str(path.absolute()) for name, path in files.items() if isinstance(path, Path)}


def stored_run_row(connection: DuckDBPyConnection, run: str) -> Row | None:
    for row in fetch(connection, "SELECT * EXCLUDE (run) FROM stored_runs WHERE run = ?", [run]):
        return row | {"recipe": orjson.loads(row["recipe"])}
    return None


def store_intervals(store: Store, journal: Journal, run: str) -> None:
    """Computes the intervals of what is stored, and marks the run as having them."""
    from cxrgate.stats.intervals import cases_without_values, compute_intervals, read_results

    with store.reading() as connection:
        row = stored_run_row(connection, run)
        assert row is not None
        results = None if row["probe"] else read_results(connection, run)
        lacking = cases_without_values(connection, run, results or ())
        large = bool(results) and is_large(connection, run)
    if lacking:
        failed = {"completed": False, "error": "the task's `values_` view has no row for it.", "ended_at": now()}
        write_in_batches(journal, (of_case(case_id, {"stored_results": [failed]}) for case_id in lacking))
    intervals = compute_intervals(results) if results else []
    journal.write({"stored_runs": [row | {"finished_at": now()}]}, replace={"stored_intervals": intervals})
    if large:
        del results
        keep_summary(store, journal, run)
    if lacking:
        raise IncompleteError(
            f"In run {run}, the `values_` view of the task {row['task']} has no row for "
            f"{counted(len(lacking), 'case')}, such as {lacking[0]}. "
            "It needs one for every case, so these count as failed."
        )


@contextlib.contextmanager
def open_ledger(
    benchmark: CaseSet[CaseT], plan: Plan[CaseT], options: RunOptions, row: Row
) -> Iterator["Ledger[CaseT]"]:
    store = Store(options.db)
    family = options.name if options.name is not None else default_name(row)
    name = choose_name(store, family, fresh=options.fresh)
    with store.writing(name, row["task"]) as journal:
        yield Ledger(store, journal, name, row | {"family": family}, benchmark, plan, options.shard)


class Ledger(Generic[CaseT]):
    """Records a run, and finds the cases that remain by comparing the plan with what is stored."""

    def __init__(
        self,
        store: Store,
        journal: Journal,
        name: str,
        row: Row,
        benchmark: CaseSet[CaseT],
        plan: Plan[CaseT],
        shard: tuple[int, int] | None,
    ) -> None:
        self.store, self.journal, self.name = store, journal, name
        self.row, stored = row, None
        self.earlier: Mapping[str, Mapping[str, Row]] = {}
        states = [_State.UNPLANNED] * len(plan.cases)
        self._was_large = False
        if not store.began_blank:
            with store.reading() as connection:
                if stored := stored_run_row(connection, name):
                    self.row = self._resumed(stored, row, benchmark)
                    states = self._progress(connection, plan.cases)
                    self.earlier = self._partial_conversations(connection)
                    self._was_large = is_large(connection, name)
        unplanned, pending, failed, done = ([at for at, its in enumerate(states) if its is each] for each in _State)
        self.done_before = len(done)
        # Long conversations first keep the endpoint full to the end. Old failures must not hold up new cases.
        calls = list(field(plan.cases, "calls"))
        by_length = functools.partial(sorted, key=calls.__getitem__, reverse=True)
        self.remaining = take(plan.cases, by_length(sorted(unplanned + pending)) + by_length(failed))
        self.failed_before = set(field(take(plan.cases, failed), "id"))
        self.had_intervals = bool(self.row["finished_at"])
        first: dict[str, Sequence[Row]] = {}
        # Not `if not stored`: a resumed run's journal holds the run's row, and can outlive a deleted database.
        if len(unplanned) == len(states):
            first |= benchmark.run_rows()
            first["stored_exclusions"] = [{"case_id": case, "reason": why} for case, why in plan.exclusions.items()]
        if shard:
            first["stored_shards"] = [{"shard": shard[0], "shards": shard[1]}]
        if self.remaining or (stored and _metrics_differ(stored, self.row)):
            self.row["finished_at"] = None
        stale: Rows = {} if self.row["finished_at"] else {"stored_intervals": []}
        journal.write({"stored_runs": [self.row], **first}, replace=stale)
        # Before the cases, so that no run that is whole lacks them.
        if len(unplanned) == len(states) and self.row["listed"] is not None:
            write_left_out(journal, plan.left_out)
        write_planned(journal, benchmark, take(plan.cases, unplanned))

    def store_intervals(self) -> None:
        if not self.row["finished_at"]:
            store_intervals(self.store, self.journal, self.name)
        elif self._was_large:
            keep_summary(self.store, self.journal, self.name)

    def unfinish(self) -> None:
        """For results that change after the last case, as judgements do."""
        if self.row["finished_at"]:
            self.row["finished_at"] = None
            self.journal.write({"stored_runs": [self.row]}, replace={"stored_intervals": []})

    def note_version(self, version: str | None) -> None:
        self.row["model_version"] = version
        self.journal.write({"stored_runs": [self.row]})

    def _resumed(self, stored: Row, row: Row, benchmark: CaseSet[CaseT]) -> Row:
        if changes := differences(stored, row):
            raise self.refusal("; ".join(changes))
        if row["policy_sha256"] not in (None, stored["policy_sha256"]):
            raise self.refusal("policy (one can be registered only before the first call)")
        changed = _reporting(stored, benchmark) != _reporting(row, benchmark)
        changed_at = now() if changed else stored["recipe"].get("reporting_changed_at")
        return stored | {
            "tags": stored["tags"] | row["tags"],
            "subgroups": sorted({*stored["subgroups"], *row["subgroups"]}),
            "recipe": row["recipe"] | {"reporting_changed_at": changed_at},
            "notes": row["notes"],
            "assumed": row["assumed"],
        }

    def refusal(self, what_differs: str) -> InputError:
        return InputError(
            f"Run {self.name} cannot be resumed, because this differs: {what_differs}. "
            "Use --fresh or another --name to start a new run."
        )

    def _progress(self, connection: DuckDBPyConnection, cases: Sequence[Case]) -> list[_State]:
        places = {case_id: place for place, case_id in enumerate(field(cases, "id"))}
        states = [_State.UNPLANNED] * len(cases)
        rows = connection.execute(
            "SELECT case_id, completed, files_sha256, files_stamp "
            "FROM stored_cases LEFT JOIN stored_results USING (run, case_id) WHERE run = ?",
            [self.name],
        )
        while some := rows.fetchmany(10_000):
            for case_id, completed, sha256, files_stamp in some:
                if (place := places.get(case_id)) is not None:
                    states[place] = _State(completed)
                    if completed and sha256:
                        self._check_files(cases[place], sha256, files_stamp)
        return states

    def _check_files(self, case: Case, sha256: str, files_stamp: str | None) -> None:
        paths = case.images + case.truth_files
        if not are_unchanged(paths, sha256, files_stamp):
            raise self.refusal(f"the image data of case {case.id} ({paths[0] if paths else 'now missing'})")

    def _partial_conversations(self, connection: DuckDBPyConnection) -> Mapping[str, Mapping[str, Row]]:
        earlier: dict[str, dict[str, Row]] = defaultdict(dict)
        query = """
            SELECT case_id, step, finish, reply, judged_correct, images_sha256 FROM stored_responses
            WHERE run = $run AND finish <> 'failed'
                AND case_id NOT IN (SELECT case_id FROM stored_results WHERE run = $run AND completed)"""
        for row in fetch(connection, query, {"run": self.name}):
            earlier[row["case_id"]][row["step"]] = row
        return earlier


def _reporting(row: Row, benchmark: CaseSet[CaseT]) -> list[object]:
    return [row["recipe"]["benchmark"].get(name) for name in benchmark.reporting]


def _metrics_differ(stored: Row, resumed: Row) -> bool:
    """Whether a resume changes the metrics without changing a result, which outdates a verdict all the same."""
    was, now = ((row["subgroups"], row["recipe"].get("reporting_changed_at")) for row in (stored, resumed))
    return was != now
