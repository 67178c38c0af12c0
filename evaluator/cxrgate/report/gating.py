"""What a run's latest verdicts tested, read back from their policies, and a published interval for each result."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from duckdb import DuckDBPyConnection

from cxrgate.decide.compare import pair
from cxrgate.decide.policy import Policy, Rule, load_policy
from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.differences import Pairing
from cxrgate.stats.published import PublishedInterval, published_interval
from cxrgate.stats.results import RunStatistics
from cxrgate.store import Row, fetch
from cxrgate_common.strict_yaml import load_yaml

_RESULTS = """
    SELECT
        decided_at, position, rule, metric, class, group_by, group_value, value, method, baseline, outdated, policy_text
    FROM verdict_rules JOIN verdicts USING (run, decided_at)
    WHERE run = ? AND latest
    ORDER BY decided_at DESC, position"""


@dataclass(frozen=True)
class GatedRule:
    policy: Policy
    rule: Rule
    result: Row


class Gating:
    def __init__(self, connection: DuckDBPyConnection, run: Row) -> None:
        self._connection, self._run = connection, run
        results = fetch(connection, _RESULTS, [run["run"]])
        texts = {row["policy_text"] for row in results}
        policies = {text: load_policy(load_yaml(text, scalars_as_text=True)) for text in texts}
        self._rules = {
            (row["decided_at"], row["position"]): GatedRule(policy, policy.rules[row["rule"] - 1], row)
            for row in results
            for policy in [policies[row["policy_text"]]]
        }
        self._pairings: dict[str, Pairing | None] = {}
        self.rules = list(self._rules.values())
        """The newest verdict's first. Empty for a run with no verdict."""
        self.classes = list(dict.fromkeys(row["class"] for row in results if row["class"] is not None))
        self.counts_missing_as_worst = any(policy.missing_as_worst for policy in policies.values())
        self.thresholds = sorted({at for each in self.rules if (at := each.rule.fixed_threshold) is not None})

    @cached_property
    def statistics(self) -> RunStatistics:
        return RunStatistics(Cases(self._connection, self._run["run"]), self._run["run"])

    def key(self, gated: GatedRule) -> MetricKey:
        """Undoes the joining of a subgroup and a part by slashes, which either may hold itself."""
        metric, name, by, value = (gated.result[column] for column in ("metric", "class", "group_by", "group_value"))
        if value is None:
            return MetricKey(metric, name, subgroup_by=by)
        if (by, value) in self.statistics.cases.subgroups:
            return MetricKey(metric, name, subgroup_by=by, subgroup=value)
        for column, group in self.statistics.cases.subgroups:
            if column and group and by.startswith(f"{column}/") and value.startswith(f"{group}/"):
                return MetricKey(metric, name, by[len(column) + 1 :], value[len(group) + 1 :], column, group)
        return MetricKey(metric, name, by, value)

    def published(self, decided_at: datetime, position: int) -> PublishedInterval | None:
        """None where the verdict's own interval is a published one, or no published method fits."""
        gated = self._rules[decided_at, position]
        rule, result = gated.rule, gated.result
        if rule.method or rule.against_readers or result["outdated"] or result["value"] is None:
            return None
        own, baseline = self.statistics, None
        if rule.is_relative:
            if (pairing := self._pairing(result["baseline"])) is None:
                return None
            own, baseline = pairing.candidate, pairing.baseline
        found = published_interval(own, self.key(gated), rule.fixed_threshold, gated.policy.declined_as, baseline)
        # A gate may have judged a worst case, or the positives alone. An interval of anything else would mislead.
        return found if found and math.isclose(found.interval.value, result["value"], abs_tol=1e-6) else None

    def _pairing(self, baseline: str) -> Pairing | None:
        if baseline not in self._pairings:
            rows = fetch(self._connection, "FROM runs WHERE run = ?", [baseline])
            self._pairings[baseline] = pair(self._connection, rows[0], self._run) if rows else None
        return self._pairings[baseline]
