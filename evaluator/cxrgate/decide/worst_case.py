"""What a metric could be at worst, given the cases that have no result or no known subgroup."""

import itertools
import math
import re

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.decide.evidence import Evidence
from cxrgate.stats.cases import UNKNOWN, Cases
from cxrgate.stats.estimate import Interval, Z, gap, unpaired_difference
from cxrgate.stats.resampling import Indices, Mask
from cxrgate.stats.statistic import Scenario, Statistic
from cxrgate.store import fetch


def unknown_subgroup(evidence: Evidence, cases: Cases) -> Indices:
    """The cases that may belong to the metric's subgroup, since they have no value in its column."""
    key = evidence.subject.key
    return cases.rows((key.subgroup_by, UNKNOWN)) if key.subgroup != UNKNOWN else np.arange(0)


def worst_case(
    evidence: Evidence, statistic: Statistic, baseline: Statistic | None, missing: Mask, unknown: Indices
) -> Interval | None:
    """The metric, or its difference from the baseline's, that is least likely to meet the rule. None if unbounded."""
    subject = evidence.subject

    def scenario(*, higher: bool) -> Scenario:
        return Scenario(missing, unknown, favourable=higher == (subject.figure["better"] == "higher"))

    if evidence.paired:
        return statistic.extreme(subject.key, scenario(higher=not subject.from_below), baseline)
    sources = subject.sources(statistic.cases)
    if sources == [subject.key]:
        found = statistic.extreme(subject.key, scenario(higher=not subject.from_below))
    else:
        # One subgroup may be at its best while another is at its worst.
        ends = [[statistic.extreme(source, scenario(higher=way)) for way in (False, True)] for source in sources]
        defined = [[end for end in both if end] for both in ends if all(both)]
        pairs = [pair for two in itertools.combinations(defined, 2) for pair in itertools.product(*two)]
        between = [gap(pair) if subject.key.is_gap else unpaired_difference(pair[1], pair[0]) for pair in pairs]
        found = min(between, key=lambda each: each.low if subject.from_below else -each.high, default=None)
        if found and subject.key.is_gap:
            # Among many subgroups some pair is far apart by chance, which the gap's own lower end allows for.
            widest = [min(both) for both in defined] + [max(max(both) for both in defined)]
            found = found._replace(low=min(found.low, gap(widest).low))
    return found and (unpaired_difference(evidence.earlier, found) if evidence.earlier else found)


def slowest_case(connection: DuckDBPyConnection, run: str, evidence: Evidence, excluded: int) -> Interval | None:
    """A latency percentile, had every call of the excluded cases taken for ever. None for any other metric."""
    if not (named := re.fullmatch(r"latency_p(\d+)_ms", evidence.subject.key.metric)) or not evidence.interval:
        return None
    query = """
        SELECT list_sort(list(latency_ms)) AS sorted, list_max(map_values(histogram(case_id))) AS most_calls
        FROM stored_responses WHERE run = ? AND finish <> 'failed' AND latency_ms IS NOT NULL"""
    (row,) = fetch(connection, query, [run])
    n, share = len(row["sorted"]) + excluded * row["most_calls"], int(named[1]) / 100
    # The order statistics of the view figures_calls.
    places = math.ceil(n * share), math.ceil(n * share + Z * math.sqrt(n * share * (1 - share))) + 1
    value, high = (row["sorted"][place - 1] if place <= len(row["sorted"]) else math.inf for place in places)
    worst = Interval(value, evidence.subject.figure["low"], high)
    return unpaired_difference(evidence.earlier, worst) if evidence.earlier else worst
