"""A rerun's paired changes from the run that it audits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from cxrgate.audit.findings import LEAST_AGREEMENT, Observation
from cxrgate.errors import InputError
from cxrgate.runs.running import RunResult
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.differences import Pairing
from cxrgate.stats.estimate import Interval
from cxrgate.stats.means import Sample, mean_difference, mean_interval
from cxrgate.stats.methods import BOOTSTRAP, EFFECTIVE_WILSON
from cxrgate.stats.paired import Difference
from cxrgate.store import Row, fetch
from cxrgate.task.definition import Task, resolved
from cxrgate.task.registry import find_task

# Where only a case's value is stored, such as a mask's Dice, the same value stands for the same result.
_SAME_VALUE = """
    SELECT case_id, (abs(first.value - again.value) <= 0.001)::INTEGER AS share
    FROM (FROM case_values WHERE run = $run AND metric = $metric AND class IS NULL AND part IS NULL) AS first
    JOIN (FROM case_values WHERE run = $rerun AND metric = $metric AND class IS NULL AND part IS NULL) AS again
        USING (case_id)
    WHERE first.value IS NOT NULL AND again.value IS NOT NULL"""
_UNSCORED = """
    SELECT count(DISTINCT case_id) AS cases
    FROM (FROM case_labels WHERE run = $run) AS first
    JOIN (FROM case_labels WHERE run = $rerun) AS again USING (case_id, class)
    WHERE first.scored AND NOT again.scored"""
_DECLINED = """
    SELECT case_id, (case_id IN (SELECT case_id FROM declines WHERE run = $rerun) AND NOT bool_or(scored)) AS declined
    FROM case_labels
    WHERE run = $rerun AND case_id IN (SELECT case_id FROM case_labels WHERE run = $run AND scored)
        AND case_id IN (SELECT case_id FROM stored_results WHERE run = $rerun AND completed)
    GROUP BY case_id"""
_RANKED_CLASSES = """
    SELECT class FROM case_labels WHERE run = $run AND scored GROUP BY class HAVING count(DISTINCT label) = 2"""


def measure(
    connection: DuckDBPyConnection, run: Row, probe: str, rerun: RunResult, repeat: Mapping[str, float] | None
) -> tuple[list[Row], Observation, Mapping[str, float]]:
    """Gives rows for stored_audit_metrics, what to judge, and each case's agreement. `repeat` is that probe's."""
    pairing, runs = Pairing(connection, run["run"], rerun.name), {"run": run["run"], "rerun": rerun.name}
    patient_of = dict(zip(pairing.cases.ids(), pairing.cases.patients, strict=True))
    task = find_task(run["task"])
    agreed = _agreement(connection, task, runs, shuffled=probe == "reordered")
    compared = [case_id for case_id in patient_of if case_id in agreed]
    follows = next((own.follows for own in task.auditing.probes if own.name == probe), None)
    count = len({patient_of[case_id] for case_id in compared})

    rows: list[Row] = []
    lacking: set[str] = set()
    for each in pairing.differences(key for key in map(MetricKey, task.audited_metrics) if pairing.can_pair(key)):
        if each.better != "higher":
            raise InputError(
                f"The task {task.name} audits {each.key.metric}, but an audit needs a metric that should be high."
            )
        restricted = _on_structures(pairing, each.key)
        rows.append(_lowest([each, *restricted]))
        count = min([count, *(change.patients for change in restricted)])
        lacking |= set(each.missing_classes)
    headline = task.audited_metrics[0]
    measured = (row for row in rows if row["metric"] == headline and row["low"] is not None)
    change = next((Interval(row["change"], row["low"], row["high"]) for row in measured), None)
    if lacking:
        lacking &= {row["class"] for row in fetch(connection, _RANKED_CLASSES, {"run": run["run"]})}
    if lacking:
        # A mean over some of the classes bounds nothing about the mean over all of them.
        rows = [row | {"low": None, "high": None} for row in rows]

    same = None
    if compared:
        sample = Sample(_column(agreed, compared), _column(patient_of, compared))
        same = mean_interval(sample)
        figures = {"original": 1.0, "probed": same.value, "change": same.value - 1}
        method = EFFECTIVE_WILSON if sample.is_binary else BOOTSTRAP
        support = {"n": len(compared), "low": same.low - 1, "high": same.high - 1, "method": method}
        rows.append({"metric": "agreement", "coverage": rerun.completed / len(patient_of), **figures, **support})
    beyond_repeat = _beyond_repeat(agreed, agreed if repeat is None else repeat, patient_of)
    unscored = fetch(connection, _UNSCORED, runs)[0]["cases"]
    seen = Observation(
        probe,
        len(compared),
        rerun.failed,
        count,
        task.metric(headline).in_a_sentence,
        change,
        same,
        beyond_repeat,
        unscored,
        len(lacking),
    )
    if probe == "blank" and unscored:
        declined = dict(connection.execute(_DECLINED, runs).fetchall())
        # Only the patients who had a score can show that a blank takes it away.
        patients = len({patient_of[case_id] for case_id in declined})
        seen = replace(seen, declined=fmean(declined.values() or [0]), patients=min(count, patients))
    if follows:
        moved = resolved(follows)(connection, run["run"], rerun.name)
        seen = replace(seen, moves_anatomy=True)
        if ids := [case_id for case_id in compared if case_id in moved]:
            value, low, high = followed = mean_interval(Sample(_column(moved, ids), _column(patient_of, ids)))
            seen = replace(seen, followed=followed)
            figures = {"original": 1.0, "probed": value, "change": value - 1}
            rows.append({"metric": "followed", "n": len(ids), "low": low - 1, "high": high - 1, **figures})
    return [{"probe": probe, "probe_run": rerun.name, "patients": count} | row for row in rows], seen, agreed


def _agreement(connection: DuckDBPyConnection, task: Task, runs: Row, *, shuffled: bool) -> dict[str, float]:
    if task.auditing.agreement:
        return dict(resolved(task.auditing.agreement)(connection, runs["run"], runs["rerun"], shuffled))
    rows = fetch(connection, _SAME_VALUE, runs | {"metric": task.audited_metrics[0]})
    return {row["case_id"]: float(row["share"]) for row in rows}


def _column(by_case: Mapping[str, Any], ids: Sequence[str]) -> NDArray[Any]:
    return np.array([by_case[case_id] for case_id in ids])


def _beyond_repeat(
    agreed: Mapping[str, float], repeat: Mapping[str, float], patient_of: Mapping[str, int]
) -> Interval | None:
    if repeat and fmean(repeat.values()) >= LEAST_AGREEMENT:
        # `repeat` may have settled on a smaller sample. Full agreement on the rest can only count against the probe.
        repeat = {case_id: repeat.get(case_id, 1.0) for case_id in agreed}
    ids = [case_id for case_id in patient_of if case_id in agreed and case_id in repeat]
    if not ids:
        return None
    return mean_difference(_column(repeat, ids), _column(agreed, ids), _column(patient_of, ids)).interval()


def _on_structures(pairing: Pairing, key: MetricKey) -> list[Difference]:
    """The change on the images that hold each structure, where the task asks for that."""
    before, after = pairing.baseline.covering(key), pairing.candidate.covering(key)
    if not (before and after):
        return []
    return [
        next(after.on_positives(name).differences(before.on_positives(name), [key])) for name in after.structures(key)
    ]


def _lowest(changes: Sequence[Difference]) -> Row:
    """Empty masks that stay empty would dilute lost structures, and leaving them out would hide new false alarms."""
    each = min(changes, key=lambda change: math.inf if change.difference is None else change.difference)
    row: Row = {"metric": each.key.metric, "original": each.baseline_value, "probed": each.candidate_value}
    row |= {"change": each.difference, "n": each.n, "coverage": changes[0].coverage, "low": None, "high": None}
    intervals = [interval for change in changes if (interval := change.interval)]
    if len(intervals) == len(changes):
        row |= {"low": min(low for _, low, _ in intervals), "high": min(high for _, _, high in intervals)}
    return row
