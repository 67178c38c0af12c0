"""The tables that end a run. Each task's are the queries in its summary.sql, under a comment as title."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted
from cxrgate.runs.flags import flag_notes
from cxrgate.runs.jury.notes import judge_notes
from cxrgate.runs.patients import patient_findings
from cxrgate.runs.reusing import REPLIES_FROM
from cxrgate.stats.rare_classes import rare_class_notes
from cxrgate.store import Row, fetch, find_run
from cxrgate.task.definition import resolved
from cxrgate.task.registry import find_task

_PLAIN_SUMMARY = """-- Metrics
SELECT metric, class, n, value, low, high, coverage
FROM metrics
WHERE run = $run AND group_by IS NULL AND metric NOT IN ('coverage', 'decline_rate')
ORDER BY metric, class;"""
_DECLINES = """-- Declined cases
SELECT coalesce(subgroup_by || ' ' || subgroup, 'all') AS cases, n, declined, value AS decline_rate, low, high
FROM figures_declines
WHERE run = $run
ORDER BY subgroup_by IS NOT NULL, subgroup_by <> 'site', subgroup_by, subgroup;

-- Commonest reasons for declining
SELECT reason, count(*) AS cases FROM declines WHERE run = $run GROUP BY reason ORDER BY cases DESC, reason LIMIT 5;"""
_JUDGES = """-- The judges' test: the share of made-up edits that each got right
SELECT judge, kind, edits, score FROM judge_tests WHERE run = $run ORDER BY judge, score, kind;

-- Agreement between raters
SELECT scale, rater, other, n, kappa, same, mean_difference FROM rater_agreement WHERE run = $run ORDER BY ALL;"""


@dataclass(frozen=True)
class Summary:
    run: Row
    tables: dict[str, list[Row]]
    caveats: list[str]


def summarise(connection: DuckDBPyConnection, run: str) -> Summary:
    row = find_run(connection, run)
    run = row["run"]
    task = find_task(row["task"])
    own = task.folder / "summary.sql"
    text = own.read_text(encoding="utf-8") if own.exists() else _PLAIN_SUMMARY
    declines = _DECLINES if _declined(connection, run) else ""
    judges = _JUDGES if "judge" in row["settings"] else ""
    queries = re.findall(r"^-- ([^\n]+)\n(.*?);$", f"{text}\n{judges}\n{declines}", re.MULTILINE | re.DOTALL)
    with _computed_once(connection, run, task.summary_reuses):
        tables = {title: fetch(connection, query, {"run": run}) for title, query in queries}
    notes = caveats(connection, row)
    if text is _PLAIN_SUMMARY and (headline := task.metrics[0].name) not in {
        each["metric"] for each in tables["Metrics"]
    }:
        notes.append(f"No view of the task {task.name} gives its headline metric, {headline}, for this run.")
    return Summary(row, tables, notes)


def _declined(connection: DuckDBPyConnection, run: str) -> int:
    return int(fetch(connection, "SELECT count(*) AS n FROM declines WHERE run = ?", [run])[0]["n"])


@contextlib.contextmanager
def _computed_once(connection: DuckDBPyConnection, run: str, views: Mapping[str, str]) -> Iterator[None]:
    """Meanwhile a temporary table of each view's name stands in for it, in the queries and in other views."""
    with contextlib.ExitStack() as stack:
        for view, rows in views.items():
            fetch(connection, f"CREATE TEMP TABLE {view} AS FROM {view} WHERE run = ? AND ({rows})", [run])
            stack.callback(fetch, connection, f"DROP TABLE temp.main.{view}")
        yield


def caveats(connection: DuckDBPyConnection, run: Row) -> list[str]:
    """What a reader of a run's metrics must be told, from its row of `runs`."""
    sentences = list(run["notes"])
    if run["tags"].get("data") == "synthetic":
        sentences.insert(0, "The data is synthetic, so the figures say nothing about real patients.")
    if run["sample_limit"]:
        cases = counted(run["sample_limit"], "case")
        sentences.append(f"This is a sample of {cases} (--limit), not the whole benchmark.")
    if run["planned"] < run["total_cases"]:
        sentences.append(
            f"This file holds {run['planned']:,} of the run's {run['total_cases']:,} cases; merge its shards."
        )
    if run["excluded"]:
        excluded = counted(run["excluded"], "case was", "cases were")
        sentences.append(f"{excluded} excluded; the view `exclusions` gives the reasons.")
    sentences += rare_class_notes(connection, run["run"])
    if run["assumed"]:
        assumed = ", ".join(f"{name} = {run['model_settings'][name]}" for name in run["assumed"])
        sentences.append(f"Assumed about the model: {assumed}.")
    if declined := _declined(connection, run["run"]):
        sentences.append(
            f"The model declined {declined:,} of {counted(run['completed'], 'case')}; `declines` gives its reasons. "
            "Unless a policy counts them they are in no metric, which flatters the model if they are the hard ones."
        )
    if earlier := run["tags"].get(REPLIES_FROM):
        sentences.append(f"It scores the replies that the model gave in run {earlier}; --fresh asks the model anew.")
    sentences += judge_notes(connection, run)
    if own := find_task(run["task"]).caveats:
        sentences += resolved(own)(connection, run)
    return [*sentences, *patient_findings(connection, run["run"]).notes, *flag_notes(connection, run["run"])]
