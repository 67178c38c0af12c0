"""A rerun's paired changes from the run that it audits."""

from collections.abc import Mapping

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.audit.agreement import agreement
from cxrgate.audit.findings import Observation
from cxrgate.runs import RunResult
from cxrgate.stats.cases import Key
from cxrgate.stats.differences import Pairing
from cxrgate.stats.estimate import Interval
from cxrgate.stats.means import Sample, mean_difference, mean_interval
from cxrgate.store import Row

# Findings go by the first. Mean AUROC, unlike mAP, is not moved by the sample's being rich in rare classes.
METRICS = {
    "chexpercept": ("accuracy", "depth"),
    "questions": ("accuracy",),
    "classify": ("mauroc", "map"),
    "segment": ("dice", "iou"),
}


def measure(
    connection: DuckDBPyConnection, run: Row, probe: str, rerun: RunResult, repeat: Mapping[str, float] | None
) -> tuple[list[Row], Observation, Mapping[str, float]]:
    """Gives rows for stored_audit_metrics, what to judge, and each case's agreement. `repeat` is that probe's."""
    pairing = Pairing(connection, run["run"], rerun.name)
    keys = [key for key in map(Key, METRICS[run["task"]]) if pairing.can_pair(key)]
    changes, rows = {}, []
    for each in pairing.differences(keys):
        figures = {"original": each.baseline_value, "probed": each.candidate_value, "change": each.difference}
        support = {"n": each.n, "coverage": each.coverage, "low": each.low, "high": each.high}
        rows.append({"metric": each.key.metric, **figures, **support})
        if each.difference is not None and each.low is not None and each.high is not None:
            changes[each.key.metric] = Interval(each.difference, each.low, each.high)

    agreed = agreement(connection, run["task"], run["run"], rerun.name, shuffled=probe == "reordered")
    repeat = agreed if repeat is None else repeat
    ids = pairing.cases.ids()
    places = [place for place, case_id in enumerate(ids) if case_id in agreed and case_id in repeat]
    patients = pairing.cases.patients[places]
    same = beyond_repeat = None
    if places:
        shares, repeated = (np.array([side[ids[place]] for place in places]) for side in (agreed, repeat))
        same = mean_interval(Sample(shares, patients))
        beyond_repeat = mean_difference(repeated, shares, patients).interval()
        figures = {"original": 1.0, "probed": same.value, "change": same.value - 1}
        support = {"n": len(places), "coverage": rerun.completed / len(ids), "low": same.low - 1, "high": same.high - 1}
        rows.append({"metric": "agreement", **figures, **support})

    count, headline = len(np.unique(patients)), METRICS[run["task"]][0]
    seen = Observation(probe, len(places), rerun.failed, count, headline, changes.get(headline), same, beyond_repeat)
    return [{"probe": probe, "probe_run": rerun.name, "patients": count} | row for row in rows], seen, agreed
