"""Sets a classification run's thresholds and deployment prevalences, and recomputes the intervals that follow."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.decide.policy import resolve
from cxrgate.errors import InputError
from cxrgate.minimums import TOO_FEW
from cxrgate.options import EVERY_CLASS, PerClass
from cxrgate.runs.ledger import now, stored_run_row
from cxrgate.stats.cases import Cases
from cxrgate.stats.intervals import compute_intervals, read_results
from cxrgate.store import Row, Store, fetch, find_run, resolve_run
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)


def set_thresholds(
    db: Path,
    run: str,
    *,
    thresholds: PerClass | None = None,
    sensitivity: PerClass | None = None,
    chosen_on: str | None = None,
    prevalence: PerClass | None = None,
) -> None:
    """`sensitivity` gives targets, for which thresholds are chosen on the run `chosen_on`."""
    if bool(sensitivity) != (chosen_on is not None):
        raise InputError("--sensitivity and --on go together: the target, and the run to choose thresholds on.")
    if sensitivity and thresholds and sensitivity.keys() & thresholds.keys():
        raise InputError("A class cannot have both a threshold and a target sensitivity; give it one.")
    store = Store(db)
    with store.reading() as connection:
        run = _classification_run(connection, run)["run"]
        chosen_on = chosen_on and resolve_run(connection, chosen_on)
    with store.writing(run) as journal:
        with store.reading() as connection:
            specs = {row["class"]: row for row in fetch(connection, "FROM stored_classes WHERE run = ?", [run])}
            names = [name for name, spec in specs.items() if spec["position"] is not None]
            given = _by_class(thresholds or {}, names)
            named = {resolve(name, names, "class") for name in thresholds or {} if name != EVERY_CLASS}
            targets = {n: v for n, v in _by_class(sensitivity or {}, names).items() if n not in named}
            for name, value in given.items():
                _set_threshold(specs[name], value, "given")
            if chosen_on is not None:
                for name, value in _choose(connection, run, chosen_on, targets).items():
                    _set_threshold(specs[name], value, f"sensitivity {targets[name]:g} on {chosen_on}")
            for name, value in _by_class(prevalence or {}, names).items():
                if value != specs[name]["deployment_prevalence"]:
                    specs[name] |= {"deployment_prevalence": value, "prevalence_set_at": now()}
            points = {name: (spec["threshold"], spec["deployment_prevalence"]) for name, spec in specs.items()}
            statistics = [statistic.with_operating_points(points) for statistic in read_results(connection, run)]
            row = stored_run_row(connection, run)
        assert row is not None
        finished = row["finished_at"] is not None
        # One record, so that no interval is ever seen beside a metric at another threshold.
        journal.write(
            {
                "stored_classes": list(specs.values()),
                "stored_runs": [row | {"finished_at": now() if finished else None}],
            },
            replace={"stored_intervals": compute_intervals(statistics) if finished else []},
        )


def _set_threshold(spec: Row, value: float, source: str) -> None:
    """Setting the same value again changes nothing, so that a pipeline can be repeated."""
    if value != spec["threshold"]:
        spec |= {"threshold": value, "threshold_source": source, "threshold_set_at": now()}


def operating_points(db: Path, run: str) -> list[Row]:
    query = """
        SELECT
            class, threshold, source, positives, coverage, sensitivity, sensitivity_low, sensitivity_high,
            specificity, specificity_low, specificity_high, ppv, npv,
            deployment_prevalence, deployment_ppv, deployment_npv, set_at
        FROM class_metrics
        JOIN (SELECT class, threshold_source AS source, threshold_set_at AS set_at FROM classes WHERE run = $run)
            USING (class)
        WHERE run = $run ORDER BY position"""
    with Store(db).reading() as connection:
        return fetch(connection, query, {"run": _classification_run(connection, run)["run"]})


def _classification_run(connection: DuckDBPyConnection, run: str) -> Row:
    row = find_run(connection, run)
    if not fetch(connection, "SELECT 1 FROM stored_classes WHERE run = ? LIMIT 1", [row["run"]]):
        raise InputError(f"{run} is a {row['task']} run, and only a classification run has thresholds to change.")
    return row


def _by_class(values: PerClass, names: Sequence[str]) -> dict[str, float]:
    general = dict.fromkeys(names, values[EVERY_CLASS]) if EVERY_CLASS in values else {}
    return general | {resolve(name, names, "class"): value for name, value in values.items() if name != EVERY_CLASS}


def _choose(connection: DuckDBPyConnection, run: str, tuning: str, targets: Mapping[str, float]) -> dict[str, float]:
    """For each class, the highest threshold at which the tuning run reaches the target."""
    row = _classification_run(connection, tuning)
    if row["status"] != "complete":
        raise InputError(f"{tuning} is not complete; finish or merge it before choosing thresholds on it.")
    _refuse_overlap(connection, run, tuning)
    tested = find_run(connection, run)
    if row["origin"] == tested["origin"] == "endpoint" and row["model"] != tested["model"]:
        log.warning("%s and %s are runs of different models; a threshold seldom carries over.", tuning, run)
    columns = {label_key(column.name): column.scores for column in Cases(connection, tuning).classes(tuning)}
    chosen = {}
    for name, target in targets.items():
        scores = columns.get(label_key(name))
        positives = np.sort(scores.scores[scores.counted & scores.positive]) if scores else np.empty(0)
        if not len(positives):
            log.warning("%s has no scored positive of %s, so its threshold stays as it was.", tuning, name)
            continue
        if len(positives) < TOO_FEW:
            log.warning("the threshold of %s rests on only %d positives in %s.", name, len(positives), tuning)
        chosen[name] = float(positives[-max(math.ceil(target * len(positives) - 1e-9), 1)])
    if not chosen:
        raise InputError(f"{tuning} has no positive of any class asked for; choose the thresholds on another run.")
    return chosen


def _refuse_overlap(connection: DuckDBPyConnection, run: str, tuning: str) -> None:
    """Ids are scoped by site, but one run may name its site where the other does not."""
    query = """
        SELECT case_id, patient, site, files_sha256 FROM stored_cases LEFT JOIN stored_results USING (run, case_id)
        WHERE run = ?"""
    ours, theirs = (fetch(connection, query, [name]) for name in (run, tuning))
    scoped = all(any(case["site"] for case in cases) for cases in (ours, theirs))
    for column, things in ("patient", "patients"), ("case_id", "cases"), ("files_sha256", "images"):
        mine, other = (
            {
                (
                    case["site"] if scoped and column != "files_sha256" else None,
                    case[column].removeprefix(f"{case['site']}/"),
                )
                for case in cases
                if case[column]
            }
            for cases in (ours, theirs)
        )
        if shared := mine & other:
            raise InputError(
                f"{tuning} shares {len(shared):,} {things} with {run}, so thresholds chosen on it would flatter the "
                "model. Choose them on a run of other patients."
            )
    if any(case["patient"] is None for case in (*ours, *theirs)):
        log.warning("some patients are unknown, so only the cases' ids and images show that the runs share none.")
