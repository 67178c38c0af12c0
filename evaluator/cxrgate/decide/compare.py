"""Two runs side by side, on the cases that both have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.decide.names import resolve
from cxrgate.errors import InputError
from cxrgate.phrasing import counted
from cxrgate.runs.ledger import now
from cxrgate.runs.summary import caveats
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.differences import Pairing
from cxrgate.stats.methods import choosing, published_method
from cxrgate.stats.paired import Difference
from cxrgate.stats.published import fitting_methods, objections
from cxrgate.stats.rare_classes import rare_class_notes
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.task.definition import resolved
from cxrgate.task.registry import find_task
from cxrgate_common.labels import label_key

_SHOWN = (
    *("better", "n", "coverage", "baseline_value", "candidate_value", "difference", "low", "high"),
    *("test", "p_value", "p_holm", "p_wilcoxon", "improved", "worsened", "p_mcnemar", "change"),
)


@dataclass(frozen=True)
class Flip:
    case_id: str
    metric: str
    """`call` for a class's call at its threshold."""
    class_name: str | None
    part: str | None
    improved: bool


@dataclass(frozen=True)
class Comparison:
    baseline: str
    candidate: str
    task: str
    shared_cases: int
    complete: bool
    """False when either run has cases that failed, are still to do, or are in another shard."""
    differences: tuple[Difference, ...]
    flips: tuple[Flip, ...]
    notes: tuple[str, ...]

    def rows(self) -> list[Row]:
        return [
            {"baseline": self.baseline, "run": self.candidate, "metric": each.key.metric, "class": each.key.class_name}
            | {"group_by": each.key.group_by, "group_value": each.key.group_value}
            | {name: getattr(each, name) for name in _SHOWN}
            | {"method": each.test}
            for each in self.differences
        ]


def compare(
    db: Path | Store, baseline: str, candidate: str, by: Sequence[str] = (), method: str | None = None
) -> Comparison:
    """Compares the whole runs, their sites and paths, and the groupings in `by`, and stores the differences.

    With a published `method`, only in the metrics that it is for.
    """
    store = db if isinstance(db, Store) else Store(db)
    with store.reading() as connection:
        runs = find_run(connection, baseline), find_run(connection, candidate)
        baseline, candidate = (run["run"] for run in runs)
        pairing = pair(connection, *runs)
        groupings = {name for name, _ in pairing.cases.subgroups if name}
        chosen = {"site", "path", *(resolve(name, groupings, "subgroup column") for name in by)}
        keys = pairing.keys(chosen)
        differences, notes = _by_method(pairing, keys, method) if method else (pairing.differences(keys), [])
        flips = flipped_cases(pairing)
        notes += overlap_notes(connection, *runs)
        if own_notes := find_task(runs[1]["task"]).comparison_notes:
            notes += resolved(own_notes)(differences)
        notes += _threshold_notes(pairing, differences)
        for run in runs:
            notes += [f"{run['run']}: {note}" for note in (*unfinished_notes(run), *caveats(connection, run))]
        notes += [f"{candidate}: {note}" for note in rare_class_notes(connection, candidate, chosen)]
        read = revision(connection, candidate, baseline)
    complete = all(run["status"] == "complete" for run in runs)
    shared = len(pairing.cases.patients)
    result = Comparison(
        baseline, candidate, runs[1]["task"], shared, complete, tuple(differences), tuple(flips), tuple(notes)
    )
    stamp = {"compared_at": now(), "results_as_of": read["results_as_of"], "baseline_as_of": read["baseline_as_of"]}
    stored = [{name: value for name, value in row.items() if name != "change"} | stamp for row in result.rows()]
    if store.write_if_allowed(candidate, {"stored_comparisons": stored}):
        return result
    unstored = f"This comparison was not stored, since {store.journals.parent} is read-only."
    return replace(result, notes=(*result.notes, unstored))


def _by_method(pairing: Pairing, keys: Sequence[MetricKey], name: str) -> tuple[list[Difference], list[str]]:
    """The differences, and a note if the method does not suit the data of some."""
    try:
        method = published_method(name)
    except ValueError as error:
        raise InputError(f"There is no method {name!r}: {error}.") from error
    statistics = {key: own for key in keys if (own := pairing.candidate.covering(key))}
    fitting = {key: fitting_methods(own, key, paired=True) for key, own in statistics.items()}
    if not (keys := [key for key, methods in fitting.items() if method in methods]):
        others = " or ".join(dict.fromkeys(each for methods in fitting.values() for each in methods))
        raise InputError(f"{method} is not a method for any difference between these runs; use {others}.")
    with choosing(method):
        differences = pairing.differences(keys)
    unsuited = []
    for each in (each for each in differences if each.interval):
        data = statistics[each.key].observations(each.key, pairing.baseline.like(statistics[each.key]))
        if reasons := objections(method, data, each.patients, each.interval):
            place = ", ".join(filter(None, (each.key.metric, each.key.class_name, each.key.group_value)))
            unsuited.append(f"For {place}: {' '.join(reasons)}")
    note = f"{method} does not suit {len(unsuited):,} of the differences, whose intervals may be too narrow."
    return differences, [f"{note} {unsuited[0]}"] if unsuited else []


def _threshold_notes(pairing: Pairing, differences: Sequence[Difference]) -> list[str]:
    """A change in sensitivity may be no more than a change of threshold."""
    keys = [each.key for each in differences if each.key.metric == "sensitivity" and each.interval]
    old, new = (
        {
            label_key(name): value
            for key in keys
            if (statistic := run.covering(key))
            for name, value in statistic.classes_of(key).items()
        }
        for run in (pairing.baseline, pairing.candidate)
    )
    values, opening = {*old.values(), *new.values()}, "Metrics such as sensitivity are at"
    if len(values) < 2:
        return [f"{opening} the threshold {value:g}." for value in values]
    differing = sum(old.get(name, value) != value for name, value in new.items())
    alike = f"which differ for {counted(differing, 'class', 'classes')}" if differing else "which are the same in both"
    return [f"{opening} each run's own thresholds, {alike}; the view `classes` has them."]


def pair(connection: DuckDBPyConnection, baseline: Row, candidate: Row) -> Pairing:
    """Refuses two runs, given as rows of `runs`, whose metrics do not mean the same."""

    def refusal(reason: str) -> InputError:
        return InputError(f"{baseline['run']} and {candidate['run']} cannot be compared: {reason}.")

    if baseline["task"] != candidate["task"]:
        raise refusal(f"one is a {baseline['task']} run and the other a {candidate['task']} run")
    find_task(candidate["task"])
    for each in _differing_conditions(connection, baseline, candidate):
        if each["required"]:
            fix = "`cxrgate rescore` changes a run's parser" if each["name"] == "parser" else "run both with the same"
            raise refusal(f"their {each['name']} differs ({each['old']} and {each['new']}); {fix}")
    query = """
        SELECT count(*) AS shared, count(*) FILTER (old IS DISTINCT FROM new) AS changed
        FROM (SELECT case_id, truth_sha256 AS old FROM stored_cases WHERE run = ?)
        JOIN (SELECT case_id, truth_sha256 AS new FROM stored_cases WHERE run = ?) USING (case_id)"""
    (counts,) = fetch(connection, query, [baseline["run"], candidate["run"]])
    if not counts["shared"]:
        first = "SELECT min(case_id) AS id FROM stored_cases WHERE run = ?"
        ids = " and ".join(repr(fetch(connection, first, [run["run"]])[0]["id"]) for run in (baseline, candidate))
        raise refusal(f"they have no case in common (ids look like {ids}); give both the same label file")
    if counts["changed"]:
        raise refusal(f"the questions or truth of {counts['changed']:,} cases differ; run both on the same data")
    pairing = Pairing(connection, baseline["run"], candidate["run"])
    if pairing.relabelled:
        raise refusal(
            f"the truth of {', '.join(pairing.relabelled)} differs; give both the same labels and --uncertain"
        )
    return pairing


def revision(connection: DuckDBPyConnection, run: str, baseline: str | None) -> Row:
    """When what is being read last changed. Stored with a verdict or comparison, it tells when that is outdated."""
    query = """
        SELECT results_as_of, audit_as_of, (SELECT results_as_of FROM run_revisions WHERE run = ?) AS baseline_as_of
        FROM run_revisions WHERE run = ?"""
    return fetch(connection, query, [baseline, run])[0]


def _differing_conditions(connection: DuckDBPyConnection, baseline: Row, candidate: Row) -> list[Row]:
    query = """
        SELECT name, required, old, new
        FROM (SELECT name, value AS old FROM run_conditions WHERE run = ?)
        JOIN (SELECT name, position, required, value AS new FROM run_conditions WHERE run = ?) USING (name)
        WHERE old IS DISTINCT FROM new ORDER BY position"""
    return fetch(connection, query, [baseline["run"], candidate["run"]])


def flipped_cases(pairing: Pairing) -> list[Flip]:
    """Those that got worse come first."""
    ids = pairing.cases.ids()
    flips = [
        Flip(ids[row], key.metric, key.class_name, key.part, bool(improved[row]))
        for key, improved, worsened in pairing.flips()
        for row in np.flatnonzero(improved | worsened).tolist()
    ]
    return sorted(flips, key=lambda flip: (flip.improved, flip.case_id))


def cases_lacking(connection: DuckDBPyConnection, run: str, of: str) -> int:
    """How many cases of the run `of` are not in `run`."""
    query = """
        SELECT count(*) AS n FROM stored_cases
        WHERE run = ? AND case_id NOT IN (SELECT case_id FROM stored_cases WHERE run = ?)"""
    return int(fetch(connection, query, [of, run])[0]["n"])


def overlap_notes(connection: DuckDBPyConnection, baseline: Row, candidate: Row) -> list[str]:
    names = baseline["run"], candidate["run"]
    notes = ["The run is compared with itself."] if names[0] == names[1] else []
    for run, other in names, names[::-1]:
        if count := cases_lacking(connection, run, of=other):
            notes.append(f"{run} lacks {count:,} of the cases of {other}; the differences leave them out.")
    if differing := [each["name"] for each in _differing_conditions(connection, baseline, candidate)]:
        notes.append(
            f"The baseline {names[0]} differs from {names[1]} in its {' and '.join(differing)}, so they are not "
            "like for like, and the leaderboard keeps them apart."
        )
    query = """
        SELECT count(*) AS n
        FROM (SELECT case_id, files_sha256 AS old FROM stored_results WHERE run = ?)
        JOIN (SELECT case_id, files_sha256 AS new FROM stored_results WHERE run = ?) USING (case_id) WHERE old <> new"""
    if count := fetch(connection, query, names)[0]["n"]:
        notes.append(f"The two runs read different image files for {count:,} cases.")
    return notes


def unfinished_notes(run: Row) -> list[str]:
    pending = run["planned"] - run["completed"] - run["failed"]
    counts = {"cases failed and are left out": run["failed"], "cases have not been run": pending}
    return [f"{count:,} {what}; the same command tries them again." for what, count in counts.items() if count]
