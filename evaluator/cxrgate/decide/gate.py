"""Holds a run to a policy."""

import logging
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.decide.assessment import Assessment, Baseline
from cxrgate.decide.compare import flipped_cases, overlap_notes, pair, revision, unfinished_notes
from cxrgate.decide.policy import Policy, Rule
from cxrgate.decide.readers import after_relabelling
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.decide.verdict import GateDecision, RuleResult, as_row
from cxrgate.errors import IncompleteError, InputError
from cxrgate.phrasing import counted
from cxrgate.runs.ledger import now
from cxrgate.runs.patients import patient_findings
from cxrgate.runs.reads import reader_notes
from cxrgate.runs.summary import caveats
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.store.queries import refuse_ambiguous
from cxrgate.task.registry import find_task

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_EARLIER_VERDICTS_LISTED = 10


def gate(db: Path | Store, policy: Policy, run: str, baseline: str | None = None) -> GateDecision:
    """Decides, and stores the verdict. A pass is decided again if the results changed while they were being read."""
    store = db if isinstance(db, Store) else Store(db)
    for _ in range(_ATTEMPTS):
        with store.reading() as connection:
            refuse_ambiguous(connection, run)
            verdict = decide(connection, policy, run, baseline)
        stamp = {"decided_at": verdict.decided_at.isoformat()}
        row = verdict.header() | stamp | verdict.read | {"policy_text": policy.text, "coverage": verdict.coverage}
        rules = [as_row(rule) | stamp | {"position": position} for position, rule in enumerate(verdict.rules, 1)]
        if store.write_if_allowed(verdict.run, {"stored_verdicts": [row], "stored_verdict_rules": rules}):
            if verdict.result != "pass" or not _is_outdated(store, verdict):
                return verdict
        elif verdict.result != "pass" or _is_current(store.path, verdict):
            log.warning("the verdict was not stored, since %s is read-only.", store.journals.parent)
            return replace(verdict, notes=(*verdict.notes, "This verdict was not stored, so no report will show it."))
    raise IncompleteError(f"The results of run {run} keep changing; gate it when that is over.")


def decide(connection: DuckDBPyConnection, policy: Policy, run: str, baseline: str | None = None) -> GateDecision:
    row = find_run(connection, run)
    run, task = row["run"], find_task(row["task"])
    for number, rule in enumerate(policy.rules, 1):
        if (
            task.metric(rule.metric.removesuffix("_gap")).at_threshold
            and rule.threshold is None
            and not rule.against_readers
        ):
            raise InputError(
                f"Rule {number} of the policy {policy.name} must state the threshold of its {rule.metric}."
            )
    relative = [number for number, rule in enumerate(policy.rules, 1) if rule.is_relative]
    if relative and baseline is None:
        raise InputError(f"Rule {relative[0]} of the policy {policy.name} needs a baseline; give --baseline RUN.")
    figures, own_caveats = RunMetrics(connection, row), caveats(connection, row)
    notes = [*unfinished_notes(row), *own_caveats, *_unpredicted_notes(figures), *_provenance_notes(row, policy)]
    if any("subgroup" in rule.every for rule in policy.rules):
        notes += _ungrouped_notes(connection, run)
    other = None if baseline is None else find_run(connection, baseline)
    baseline = other["run"] if other else None
    used = Baseline(connection, other, row) if other and relative else None
    if other and used:
        theirs = [note for note in caveats(connection, other) if note not in own_caveats]
        notes += overlap_notes(connection, other, row)
        notes += [f"Baseline: {note}" for note in (*unfinished_notes(other), *theirs)]
    elif other:
        notes.append(f"No rule of this policy uses the baseline, so {baseline} played no part.")
    general = [] if policy.allow.unused_patient_ids else patient_findings(connection, run).shortcomings
    general += after_relabelling(row, policy.allow)
    if any(rule.against_readers for rule in policy.rules):
        notes += reader_notes(connection, run)
    assessment = Assessment(connection, policy, figures, used, general)
    results: list[RuleResult] = []
    for number, rule in enumerate(policy.rules, 1):
        try:
            results += assessment.results(number, rule)
        except InputError as error:
            raise InputError(f"Rule {number} of the policy {policy.name} does not fit run {run}: {error}") from error
    (coverage,) = figures.selected_by(Rule(metric="coverage", at_least=1)) if row["planned"] else [{"value": 0.0}]
    about = [each for each in figures.flow if assessment.classes & {None, each["class"]}]
    return GateDecision(
        run=run,
        baseline=baseline if used else None,
        policy=policy,
        registered=row["policy_sha256"] == policy.sha256,
        decided_at=datetime.fromisoformat(now()),
        read=revision(connection, run, baseline if used else None),
        flow=tuple(about or figures.flow),
        coverage=coverage["value"],
        excluded=row["excluded"],
        outside_predictions=row["unpredicted"],
        notes=(*dict.fromkeys([*notes, *assessment.notes]), *_earlier_verdicts(connection, run)),
        rules=tuple(results),
    )


def case_lines(db: Path, verdict: GateDecision) -> list[str]:
    """The cases behind a verdict, by id: those that failed, were left out, or got worse than in the baseline."""
    query = """
        SELECT 'failed: ' || case_id || coalesce(': ' || error, '') AS line
        FROM cases WHERE run = $run AND status = 'failed'
        UNION ALL SELECT 'excluded: ' || case_id || ': ' || reason FROM exclusions WHERE run = $run
        UNION ALL SELECT 'unpredicted: ' || case_id FROM stored_left_out WHERE run = $run AND kind = 'unpredicted'
        ORDER BY line"""
    with Store(db).reading() as connection:
        lines = [row["line"] for row in fetch(connection, query, {"run": verdict.run})]
        if verdict.baseline is not None:
            pairing = pair(connection, find_run(connection, verdict.baseline), find_run(connection, verdict.run))
            worse = (flip for flip in flipped_cases(pairing) if not flip.improved)
            lines += [f"worse: {flip.case_id}: {flip.class_name or flip.part or flip.metric}" for flip in worse]
    return lines


def _is_outdated(store: Store, verdict: GateDecision) -> bool:
    with store.reading() as connection:
        query = "SELECT 1 FROM verdicts WHERE run = ? AND decided_at = ? AND outdated"
        return bool(fetch(connection, query, [verdict.run, verdict.decided_at]))


def _is_current(db: Path, verdict: GateDecision) -> bool:
    """For a verdict that is not stored. Someone else may still be able to write the results."""
    with Store(db).reading() as connection:
        return revision(connection, verdict.run, verdict.baseline) == verdict.read


def _earlier_verdicts(connection: DuckDBPyConnection, run: str) -> list[str]:
    """Trying until it passes raises the chance of a false pass, and so does running or importing again."""
    query = """
        SELECT run, verdict, policy, stored_verdicts.policy_sha256, decided_at
        FROM stored_verdicts JOIN stored_runs USING (run)
        WHERE family = (SELECT family FROM stored_runs WHERE run = $run)
            OR run = (SELECT parent FROM stored_runs WHERE run = $run AND origin = 'relabel')
            OR coalesce(tags['replies_from'], run) = (
                SELECT coalesce(tags['replies_from'], run) FROM stored_runs WHERE run = $run
            )
            OR settings['predictions'] = (SELECT settings['predictions'] FROM stored_runs WHERE run = $run)
        ORDER BY decided_at"""
    rows = fetch(connection, query, {"run": run})
    notes = [
        f"Earlier verdict on {'this run' if row['run'] == run else row['run']}: {row['verdict']}, on the policy "
        f"{row['policy']} (sha256 {row['policy_sha256'][:12]}), at {row['decided_at']:%Y-%m-%d %H:%M:%S} UTC."
        for row in rows[-_EARLIER_VERDICTS_LISTED:]
    ]
    if before := Counter(row["verdict"] for row in rows[:-_EARLIER_VERDICTS_LISTED]):
        tally = ", ".join(f"{count} {result}" for result, count in before.most_common())
        notes.insert(0, f"The view `verdicts` has {counted(before.total(), 'verdict')} before these: {tally}.")
    return notes


def _ungrouped_notes(connection: DuckDBPyConnection, run: str) -> list[str]:
    query = """
        SELECT name FROM (SELECT unnest(map_entries(attributes), recursive := true) FROM stored_cases WHERE run = $run)
            AS cells (name, value)
        WHERE name NOT IN (SELECT unnest(subgroups) FROM stored_runs WHERE run = $run)
        GROUP BY name HAVING count(DISTINCT value) > 1 ORDER BY name"""
    names = ", ".join(row["name"] for row in fetch(connection, query, {"run": run}))
    return [f"`every: subgroup` does not cover these columns, unless the run has --group-by: {names}."] if names else []


def _unpredicted_notes(figures: RunMetrics) -> list[str]:
    if not (count := figures.run["unpredicted"]):
        return []
    notes = [f"{count:,} labelled images are outside the predictions file, and were not evaluated."]
    if any(row["other_split"] for row in figures.flow):
        notes.append("They look like another split of the data. Who chose the split, and how, cannot be seen.")
    if not figures.keeps_left_out:
        notes.append(
            "This run was stored without their patients, so only whether they outnumber the predicted images "
            "decides if they are another split."
        )
    return notes


def _provenance_notes(run: Row, policy: Policy) -> list[str]:
    notes = []
    if run["policy_sha256"] not in (None, policy.sha256):
        notes.append(f"A different policy was registered with this run: sha256 {run['policy_sha256']}.")
    elif run["policy_sha256"] and run["origin"] == "import":
        notes.append("The policy was registered with the import, when the model's results already existed.")
    if run["probe"]:
        notes.append(f"This is the {run['probe']} probe of an audit of {run['parent']}, not a run of the benchmark.")
    return notes
