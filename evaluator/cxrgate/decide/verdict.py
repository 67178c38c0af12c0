"""What a gate found."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from cxrgate.decide.policy import Policy

RuleOutcome = Literal["pass", "fail", "inconclusive"]
FATES = ("excluded", "unlabelled", "unpredicted", "failed", "declined", "unscored", "scored")
"""The columns of `case_flow` that add up to `listed`."""


@dataclass(frozen=True)
class RuleResult:
    """One rule on one metric. A rule on every class or subgroup has a result for each."""

    rule: int
    """Its place in the policy, from 1."""
    metric: str
    class_name: str | None
    group_by: str | None
    group_value: str | None
    description: str
    bar: str
    bar_value: float
    from_below: bool
    """Whether values below the acceptance criterion are the ones that miss it."""
    result: RuleOutcome
    reason: str
    n: int | None
    coverage: float | None
    value: float | None
    """With `low` and `high`, what was judged: against a baseline, the run's metric minus the baseline's."""
    low: float | None
    high: float | None
    more_cases: int | None
    """About how many more cases would settle an interval that straddles the criterion, with 80% power."""
    rests_on: str | None
    """`n` in words, such as "134 positives"."""
    fewest_patients: int | None
    """In the smallest group that it rests on."""
    method: str | None = None
    """Of the interval."""
    replicates: int | None = None


@dataclass(frozen=True)
class GateDecision:
    run: str
    baseline: str | None
    policy: Policy
    registered: bool
    """Whether the run named this very policy before it started."""
    decided_at: datetime
    read: dict[str, datetime | None]
    """When the results that it read had last changed."""
    flow: tuple[dict[str, Any], ...]
    """The rows of `case_flow` for the classes that the policy is about."""
    coverage: float | None
    excluded: int
    outside_predictions: int
    """Labelled images that an imported predictions file has no row for."""
    notes: tuple[str, ...]
    """Sentences that belong beside the verdict. They hold no case id."""
    rules: tuple[RuleResult, ...]

    @property
    def result(self) -> RuleOutcome:
        results = {rule.result for rule in self.rules}
        return "fail" if "fail" in results else "pass" if results == {"pass"} else "inconclusive"

    @property
    def counts(self) -> dict[str, Any]:
        """The row of `case_flow` with the fewest scored cases."""
        return min(self.flow, key=lambda row: row["scored"])

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 3}[self.result]

    def rows(self) -> list[dict[str, Any]]:
        return [self.header() | as_row(rule) for rule in self.rules]

    def header(self) -> dict[str, Any]:
        """The verdict and what stands beside it."""
        return {
            "run": self.run,
            "baseline": self.baseline,
            "verdict": self.result,
            "policy": self.policy.name,
            "policy_sha256": self.policy.sha256,
            "registered": self.registered,
            "excluded": self.excluded,
            "outside_predictions": self.outside_predictions,
            "notes": list(self.notes),
            "listed": self.counts["listed"],
            "cases": self.counts["scored"],
            "patients": self.counts["patients"],
        }


def as_row(result: Any) -> dict[str, Any]:
    """A result's fields under the names of the views' columns."""
    return {"class" if name == "class_name" else name: value for name, value in asdict(result).items()}
