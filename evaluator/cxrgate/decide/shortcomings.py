"""Reasons why an interval cannot be taken at its word. Each names the key under `allow` that lifts it, if one does."""

import math
from collections.abc import Sequence

from cxrgate.decide.evidence import Evidence, Tally
from cxrgate.decide.policy import Allowances
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.phrasing import counted


def percent(share: float, digits: int = 2) -> str:
    """Never rounded up to 100%."""
    return f"{math.floor(round(share * 10 ** (digits + 2), 6)) / 10 ** (digits + 2):.{digits}%}"


def of_run(figures: RunMetrics, subject: str, allow: Allowances, *, failures_count: bool = True) -> list[str]:
    run, found = figures.run, []
    if run["planned"] < run["total_cases"]:
        found.append(f"{subject} is missing some of its shards; merge them first.")
    elif run["completed"] + run["failed"] < run["planned"] or run["finished_at"] is None:
        found.append(f"{subject} has not finished; the command that started it resumes it.")
    elif failures_count:
        found += _coverage(f"{subject} has failed cases: it completed", run["coverage"], allow)
    if run["sample_limit"] and not allow.limited_run:
        found.append(f"{subject} is a --limit sample (allow: limited_run).")
    return found


def of_unpredicted(
    figures: RunMetrics, subject: str, allow: Allowances, tallies: Sequence[Tally], *, counted_as_worst: bool = False
) -> list[str]:
    """A share under `allow` must hold for the positives and the negatives of the rule separately."""
    flow = max(figures.flow, key=lambda row: row["unpredicted"])
    if not flow["unpredicted"] or allow.unpredicted == 1 or (flow["other_split"] and allow.other_split):
        return []
    fact = f"{subject} has no prediction for {counted(flow['unpredicted'], 'labelled case')}"
    if flow["other_split"]:
        return [f"{fact}, and the policy accepts no other split (allow: other_split)."]
    if not figures.keeps_left_out:
        return [f"{fact}, whose labels were not stored; import it with --fresh (allow: unpredicted)."]
    if counted_as_worst:
        return []
    if not allow.unpredicted:
        positives = f", {flow['missing_positives']:,} positives" if flow["class"] and flow["missing_positives"] else ""
        among = f"{positives} of {flow['class']} have no score," if positives else ","
        return [f"{fact}{among} and they do not look like another split of the data (allow: unpredicted)."]
    held = flow["listed"] - flow["excluded"] - flow["unlabelled"] - flow["unpredicted"]
    groups = [Tally("cases", held, flow["scored"], flow["unpredicted"]), *tallies]
    shares = {each.name: each.unpredicted / (each.unpredicted + each.held) for each in groups if each.unpredicted}
    name = max(shares, key=shares.__getitem__)
    if shares[name] <= allow.unpredicted:
        return []
    return [
        f"{fact}: {shares[name]:.2%} of the {name}, and the policy allows {allow.unpredicted:.2%} (allow: unpredicted)."
    ]


def of_evidence(evidence: Evidence, allow: Allowances) -> list[str]:
    found = []
    if evidence.subject.key.metric != "coverage" and not evidence.counted_as_worst:
        # Coverage stays what the model itself scored, while the tallies take in the declines that were counted.
        if not (evidence.declines.counted or evidence.baseline_declines.counted):
            found = _coverage("Its coverage is", evidence.coverage, allow)
        found = found or _each("Of the", evidence.tallies, allow)
    found = found or _each("In the baseline, of the", evidence.baseline_tallies, allow)
    if found:
        found += decline_advice(evidence)
    if evidence.missing_classes and not allow.missing_classes:
        found.append(f"The mean lacks {', '.join(evidence.missing_classes)} (allow: missing_classes).")
    if evidence.patients is not None and evidence.patients < allow.patients_at_least:
        found.append(
            f"Its smallest group, such as a class's positives, has {counted(evidence.patients, 'patient')}, "
            f"and the policy needs {allow.patients_at_least} (allow: patients_at_least)."
        )
    return found


def decline_advice(evidence: Evidence) -> list[str]:
    own = [] if evidence.counted_as_worst else evidence.declines.advice(evidence.subject, "The model")
    return own + evidence.baseline_declines.advice(evidence.subject, "The baseline")


def of_declines(figures: RunMetrics, subject: str, allow: Allowances) -> list[str]:
    """For a metric that has no result for each case, such as latency, which a quick decline flatters."""
    declined = figures.held.declined
    if not declined.any() or 1 - declined.mean() >= allow.coverage_at_least - 1e-12:
        return []
    return [
        f"{subject} declined {declined.sum():,} of its {len(declined):,} cases, and the policy does not say how "
        "declines count (declined: negative, positive or wrong; or allow: coverage_at_least)."
    ]


def _each(opening: str, tallies: Sequence[Tally], allow: Allowances) -> list[str]:
    """A small share of all the cases can be a large share of the positives."""
    worst = min((each for each in tallies if each.held), key=lambda each: each.scored / each.held, default=None)
    if worst is None:
        return []
    return _coverage(f"{opening} {worst.held:,} {worst.name}, the scored are", worst.scored / worst.held, allow)


def _coverage(opening: str, coverage: float | None, allow: Allowances) -> list[str]:
    if coverage is None or coverage >= allow.coverage_at_least:
        return []
    needed = f"{allow.coverage_at_least:.2%}"
    return [f"{opening} {percent(coverage)}, and the policy needs {needed} (allow: coverage_at_least)."]
