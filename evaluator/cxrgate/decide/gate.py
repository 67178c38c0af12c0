"""Holds a run to a policy."""

from datetime import datetime
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.decide.compare import cases_lacking, flipped_cases, overlap_notes, pair, unfinished_notes
from cxrgate.decide.evidence import Evidence, Figures, against_baseline
from cxrgate.decide.judging import coverage_doubt, judge
from cxrgate.decide.policy import Allowances, Policy, Rule
from cxrgate.decide.verdict import RuleResult, Verdict, as_row
from cxrgate.errors import InputError
from cxrgate.ledger import now
from cxrgate.store import Budget, Row, Store, fetch, find_run
from cxrgate.store.queries import unambiguous
from cxrgate.summary import caveats


def gate(db: Path, policy: Policy, run: str, baseline: str | None = None) -> Verdict:
    """Decides, and stores the verdict."""
    store = Store(db)
    with store.reading(Budget.METRICS) as connection:
        run = unambiguous(connection, run)
        verdict = decide(connection, policy, run, baseline)
    stamp = {"decided_at": verdict.decided_at.isoformat()}
    row = verdict.header() | stamp | {"policy_text": policy.text, "coverage": verdict.coverage}
    rules = [as_row(rule) | stamp | {"position": position} for position, rule in enumerate(verdict.rules, 1)]
    store.write(run, {"stored_verdicts": [row], "stored_verdict_rules": rules})
    return verdict


def decide(connection: DuckDBPyConnection, policy: Policy, run: str, baseline: str | None = None) -> Verdict:
    row = find_run(connection, run)
    figures, allow = Figures(connection, row), policy.allow
    relative = [n for n, rule in enumerate(policy.rules, 1) if rule.no_worse_than_baseline_by is not None]
    if relative and baseline is None:
        raise InputError(f"Rule {relative[0]} of the policy {policy.name} needs a baseline; give --baseline RUN.")
    notes = [*unfinished_notes(row), *caveats(row), *_provenance_notes(row, policy)]
    if any("subgroup" in rule.every for rule in policy.rules):
        notes += _ungrouped_notes(connection, run)
    other = None if baseline is None else find_run(connection, baseline)
    held: _Baseline | None = None
    if other and relative:
        held = _Baseline(connection, other, row, allow)
        notes += held.notes
    elif other:
        notes.append(f"No rule of this policy uses the baseline, so {baseline} played no part.")
    results: list[RuleResult] = []
    for number, rule in enumerate(policy.rules, 1):
        try:
            found = figures.evidence(rule, figures.selected_by(rule))
            doubts = _doubts(row, "The run", allow, about_coverage=rule.metric == "coverage")
            if held and number in relative:
                found, doubts = against_baseline(rule, found, held.pairing, held.figures), doubts + held.doubts
        except InputError as error:
            raise InputError(f"Rule {number} of the policy {policy.name} does not fit run {run}: {error}") from error
        results += [judge(number, rule, each, allow, doubts) for each in _judged(rule, found, allow)]
    (coverage,) = figures.selected_by(Rule(metric="coverage", at_least=1)) if row["planned"] else [{"value": 0.0}]
    return Verdict(
        run=run,
        baseline=baseline if held else None,
        policy=policy,
        registered=row["policy_sha256"] == policy.sha256,
        decided_at=datetime.fromisoformat(now()),
        coverage=coverage["value"],
        excluded=row["excluded"],
        outside_predictions=row["unpredicted"],
        notes=tuple(notes),
        rules=tuple(results),
    )


def case_lines(db: Path, verdict: Verdict) -> list[str]:
    """The cases behind a verdict, by id: those that failed, were excluded, or got worse than in the baseline."""
    query = """
        SELECT 'failed: ' || case_id || coalesce(': ' || error, '') AS line
        FROM cases WHERE run = $run AND status = 'failed'
        UNION ALL SELECT 'excluded: ' || case_id || ': ' || reason FROM exclusions WHERE run = $run
        ORDER BY line"""
    with Store(db).reading() as connection:
        lines = [row["line"] for row in fetch(connection, query, {"run": verdict.run})]
        if verdict.baseline is not None:
            pairing = pair(connection, find_run(connection, verdict.baseline), find_run(connection, verdict.run))
            worse = (flip for flip in flipped_cases(pairing) if not flip.improved)
            lines += [f"worse: {flip.case_id}: {flip.class_name or flip.part or flip.metric}" for flip in worse]
    return lines


class _Baseline:
    def __init__(self, connection: DuckDBPyConnection, row: Row, candidate: Row, allow: Allowances) -> None:
        self.pairing = pair(connection, row, candidate)
        self.figures = Figures(connection, row)
        self.notes = overlap_notes(connection, row, candidate)
        own_caveats = [note for note in caveats(row) if note not in caveats(candidate)]
        self.notes += [f"Baseline: {note}" for note in (*unfinished_notes(row), *own_caveats)]
        self.doubts = _doubts(row, "The baseline", allow)
        if not allow.missing_baseline_cases and (count := cases_lacking(connection, candidate["run"], of=row["run"])):
            self.doubts.append(f"The run lacks {count:,} of the baseline's cases (allow: missing_baseline_cases).")


def _judged(rule: Rule, found: list[Evidence], allow: Allowances) -> list[Evidence]:
    """`every: class` passes over the classes that were never evaluated only if the policy allows it."""
    if allow.missing_classes and rule.class_name is None:
        return [each for each in found if each.key.class_name is None or each.coverage is not None] or found
    return found


def _doubts(run: Row, subject: str, allow: Allowances, *, about_coverage: bool = False) -> list[str]:
    doubts = []
    if run["planned"] < run["total_cases"]:
        doubts.append(f"{subject} is missing some of its shards; merge them first.")
    elif run["completed"] + run["failed"] < run["planned"] or run["finished_at"] is None:
        doubts.append(f"{subject} has not finished; the command that started it resumes it.")
    elif not about_coverage:
        doubts += coverage_doubt(f"{subject} has failed cases: it completed", run["coverage"], allow)
    if run["sample_limit"] and not allow.limited_run:
        doubts.append(f"{subject} is a --limit sample (allow: limited_run).")
    return doubts


def _ungrouped_notes(connection: DuckDBPyConnection, run: str) -> list[str]:
    query = """
        SELECT name FROM (SELECT unnest(map_entries(attributes), recursive := true) FROM stored_cases WHERE run = $run)
            AS cells (name, value)
        WHERE name NOT IN (SELECT unnest(subgroups) FROM stored_runs WHERE run = $run)
        GROUP BY name HAVING count(DISTINCT value) > 1 ORDER BY name"""
    names = ", ".join(row["name"] for row in fetch(connection, query, {"run": run}))
    return [f"`every: subgroup` does not cover these columns, unless the run has --group-by: {names}."] if names else []


def _provenance_notes(run: Row, policy: Policy) -> list[str]:
    notes = []
    if run["unpredicted"]:
        notes.append(
            f"{run['unpredicted']:,} labelled images are outside the predictions file, and were not evaluated."
        )
    if run["policy_sha256"] not in (None, policy.sha256):
        notes.append(f"A different policy was registered with this run: sha256 {run['policy_sha256']}.")
    if run["probe"]:
        notes.append(f"This is the {run['probe']} probe of an audit of {run['parent']}, not a run of the benchmark.")
    return notes
