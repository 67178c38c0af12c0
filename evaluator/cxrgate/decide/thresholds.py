"""Sets a classification run's thresholds and deployment prevalences, and recomputes the intervals that follow."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from cxrgate.decide.names import resolve
from cxrgate.errors import InputError
from cxrgate.minimums import TOO_FEW
from cxrgate.options import EVERY_CLASS, PerClass
from cxrgate.phrasing import counted
from cxrgate.runs.ledger import now, stored_run_row
from cxrgate.runs.summaries import is_large, keep_summary
from cxrgate.stats.cases import Cases
from cxrgate.stats.intervals import compute_intervals, read_results
from cxrgate.stats.tolerance import fewest_patients, threshold_for
from cxrgate.store import Row, Store, fetch, find_run, resolve_run
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)


class _Target(NamedTuple):
    metric: str
    value: float
    confidence: float | None

    def __str__(self) -> str:
        sure = f" with {self.confidence * 100:g}% confidence" if self.confidence else ""
        return f"{self.metric} {self.value:g}{sure}"


def set_thresholds(
    db: Path,
    run: str,
    *,
    thresholds: PerClass | None = None,
    sensitivity: PerClass | None = None,
    specificity: PerClass | None = None,
    confidence: float | None = None,
    chosen_on: str | None = None,
    prevalence: PerClass | None = None,
) -> None:
    """`sensitivity` and `specificity` give targets, for which thresholds are chosen on the run `chosen_on`."""
    ways = {"threshold": thresholds or {}, "sensitivity": sensitivity or {}, "specificity": specificity or {}}
    if bool(sensitivity or specificity) != (chosen_on is not None):
        raise InputError(
            "--specificity or --sensitivity and --on go together: the target, and the run to choose thresholds on."
        )
    if confidence is not None and (chosen_on is None or not 0.5 <= confidence < 1):
        raise InputError(
            "--confidence goes with --sensitivity or --specificity, and is from 0.5 to below 1, as in 0.95."
        )
    if len({label_key(name) for way in ways.values() for name in way}) < sum(map(len, ways.values())):
        raise InputError(
            "A class cannot have both a threshold and a target, or a target sensitivity and specificity; give it one."
        )
    store = Store(db)
    with store.reading() as connection:
        run = _classification_run(connection, run)["run"]
        chosen_on = chosen_on and resolve_run(connection, chosen_on)
    with store.writing(run) as journal:
        with store.reading() as connection:
            specs = {row["class"]: row for row in fetch(connection, "FROM stored_classes WHERE run = ?", [run])}
            names = [name for name, spec in specs.items() if spec["position"] is not None]
            # What names a class comes after what is for every class, and so replaces it.
            asked = {
                name: _Target(way, value, confidence)
                for general in (True, False)
                for way, values in ways.items()
                for name, value in _by_class(
                    {key: value for key, value in values.items() if (key == EVERY_CLASS) == general}, names
                ).items()
            }
            targets = {name: target for name, target in asked.items() if target.metric != "threshold"}
            for name in asked.keys() - targets.keys():
                _set_threshold(specs[name], asked[name].value, "given")
            if chosen_on is not None:
                for name, value in _choose(connection, run, chosen_on, targets).items():
                    _set_threshold(specs[name], value, f"{targets[name]} on {chosen_on}")
            for name, value in _by_class(prevalence or {}, names).items():
                if value != specs[name]["deployment_prevalence"]:
                    specs[name] |= {"deployment_prevalence": value, "prevalence_set_at": now()}
            points = {name: (spec["threshold"], spec["deployment_prevalence"]) for name, spec in specs.items()}
            statistics = [statistic.with_operating_points(points) for statistic in read_results(connection, run)]
            row, large = stored_run_row(connection, run), is_large(connection, run)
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
        if large:
            keep_summary(store, journal, run)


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


def _choose(connection: DuckDBPyConnection, run: str, tuning: str, targets: Mapping[str, _Target]) -> dict[str, float]:
    """For each class, the threshold that reaches the target on the tuning run, and costs the other metric least."""
    row = _classification_run(connection, tuning)
    if row["status"] != "complete":
        raise InputError(f"{tuning} is not complete; finish or merge it before choosing thresholds on it.")
    _refuse_overlap(connection, run, tuning)
    tested = find_run(connection, run)
    if row["origin"] == tested["origin"] == "endpoint" and row["model"] != tested["model"]:
        log.warning("%s and %s are runs of different models; a threshold seldom carries over.", tuning, run)
    cases = Cases(connection, tuning)
    columns = {label_key(column.name): column.scores for column in cases.classes(tuning)}
    chosen, problems = {}, []
    for name, target in targets.items():
        kind = "positive" if target.metric == "sensitivity" else "negative"
        scores = columns.get(label_key(name))
        if scores is None or not (used := scores.counted & (scores.positive == (kind == "positive"))).any():
            problems.append(f"{tuning} has no {kind} of {name} with a score")
            continue
        value = threshold_for(target.metric, target.value, scores.scores[used], cases.patients[used], target.confidence)
        if value is None:
            problems.append(
                f"no threshold of {name} reaches {target} on the {counted(int(used.sum()), kind)} of {tuning}"
                f" ({_obstacle(target, scores.scores[used].max() == 1 and kind == 'negative')})"
            )
            continue
        if used.sum() < TOO_FEW:
            log.warning("the threshold of %s rests on only %d %ss in %s.", name, used.sum(), kind, tuning)
        chosen[name] = value
    if not chosen:
        cause = problems[0] if problems else "every class has a threshold of its own"
        raise InputError(f"No threshold was chosen: {cause}.")
    for problem in problems:
        log.warning("%s, so its threshold stays as it was.", problem)
    return chosen


def _obstacle(target: _Target, negatives_score_1: bool) -> str:
    if negatives_score_1 or not target.confidence:
        return "some of them score 1"
    if target.value == 1:
        return "no sample can show a target of 1"
    return f"that takes {fewest_patients(target.value, target.confidence):,} patients with one case each"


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
