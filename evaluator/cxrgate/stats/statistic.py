"""What compare, gate and audit need of a family of metrics, and the values that they get back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.cases import Cases, MetricKey, Subgroup
from cxrgate.stats.estimate import Interval
from cxrgate.stats.formulas import Observations, by_formula
from cxrgate.stats.methods import BOOTSTRAP
from cxrgate.stats.paired import Difference
from cxrgate.stats.resampling import Floats, Indices, Mask

DeclinedAs = Literal["negative", "positive", "wrong"]
"""What a policy may count a decline as."""


class Support(NamedTuple):
    """What a metric really rests on."""

    n: int
    """Its denominator: for sensitivity, the positives."""
    description: str
    cases: int
    patients: int
    """In its smallest group, such as a class's positives."""
    missing_classes: tuple[str, ...] = ()


class Stratum(NamedTuple):
    """Cases whose share without a result is limited on its own, such as a class's positives."""

    name: str
    members: Mask
    scored: Mask


def strata_by_label(
    key: MetricKey, applies: Mask, scored: Mask, labels: Mapping[str | None, NDArray[np.int8]]
) -> Iterator[Stratum]:
    """All the cases that a metric applies to, and then each class's positives and negatives among them."""
    yield Stratum("cases", applies, scored)
    for class_name, own in labels.items():
        for name, label in ("positives", 1), ("negatives", 0):
            # A case whose truth was never read may be of either kind, if the run has any of that kind.
            if key.class_name in (None, class_name) and (applies & (own == label)).any():
                yield Stratum(f"{name} of {class_name}" if class_name else name, applies & (own != 1 - label), scored)


@dataclass(frozen=True)
class Scenario:
    """Takes what is not known to be as bad for the model as it can be, or as good."""

    missing: Mask
    """These cases, where they have no result, get the extreme one."""
    unknown: Indices
    """These may belong to the metric's subgroup, and do wherever that moves it the scenario's way."""
    favourable: bool

    def rows(self, cases: Cases, subgroup: Subgroup) -> tuple[Indices, Indices]:
        """The subgroup's own cases and its possible ones, without those that stay left out."""
        present = ~cases.left_out() | self.missing
        own = cases.rows(subgroup)
        return own[present[own]], self.unknown[present[self.unknown]]

    def joining(self, own: Floats, possible: Floats) -> Mask:
        """Which of the possible cases move the mean of the own ones furthest. Higher values are the better."""
        order = np.argsort(-possible if self.favourable else possible, kind="stable")
        with np.errstate(invalid="ignore"):
            means = (own.sum() + np.cumsum([0, *possible[order]])) / (len(own) + np.arange(len(order) + 1))
        harm = np.nan_to_num(means if self.favourable else -means, nan=-np.inf)
        joined = np.zeros(len(possible), np.bool_)
        joined[order[: len(order) - int(np.argmax(harm[::-1]))]] = True
        return joined


class Statistic(ABC):
    """One run's results on some cases, and the metrics that follow from them. Statistics are found by entry point."""

    run: str
    cases: Cases

    @classmethod
    @abstractmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        """None for a run that has no such results."""

    @abstractmethod
    def covers(self, key: MetricKey) -> bool: ...

    @abstractmethod
    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        """The metrics that are defined, each with its confidence interval."""

    @abstractmethod
    def to_store(self) -> Iterable[tuple[MetricKey, Interval, str]]:
        """Every interval that the view `metrics` cannot compute, with the name of its method."""

    @abstractmethod
    def support(self, key: MetricKey) -> Support | None:
        """None where the metric's cases have no truth for it."""

    @abstractmethod
    def strata(self, key: MetricKey) -> Iterable[Stratum]: ...

    @abstractmethod
    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        """The metrics that a comparison lists."""

    @abstractmethod
    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        """This run minus the baseline, on the cases that both scored."""

    @abstractmethod
    def shared_with(self, baseline: Self | None) -> Self:
        """With only the results that the baseline has too."""

    def can_pair(self, key: MetricKey) -> bool:
        return self.covers(key)

    def case_data(self) -> Iterable[tuple[str, Floats]]:
        """Named columns that hold every case's truth and results, by which the bootstrap orders the patients."""
        return ()

    def default_method(self, key: MetricKey) -> str:
        """Of the metric's own interval. A paired difference's is always the bootstrap."""
        return BOOTSTRAP

    def observations(self, key: MetricKey, baseline: Self | None = None) -> Observations | None:
        """For an AUROC or a share, what a published formula needs. None for any other metric.

        A statistic that gives them follows `methods.chosen().formula` in `intervals` and `differences`.
        """
        return None

    def intervals_by_formula(self, method: str, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        found = {key: by_formula(method, data) for key in keys if (data := self.observations(key))}
        return {key: each.interval for key, each in found.items() if each}

    def relabelled(self, baseline: Self) -> list[str]:
        """The classes whose truth differs between the runs."""
        return []

    def flips(self, baseline: Self) -> Iterable[tuple[MetricKey, Mask, Mask]]:
        """For each right-or-wrong result, the cases that got better and those that got worse."""
        return ()

    def with_operating_points(self, classes: Mapping[str, tuple[float, float | None]]) -> Self:
        """With each class's own threshold and deployment prevalence."""
        return self

    def at(self, threshold: float | None, prevalence: float | None = None) -> Self:
        """At another operating point. What is None stays as it is."""
        return self

    def counting_declines(self, declined: Mask, declined_as: DeclinedAs) -> Self:
        """With a result for each declined case that lacks one. Any that is left without stays a gate's shortcoming."""
        return self

    def classes_of(self, key: MetricKey) -> dict[str, float]:
        """The classes that a metric calls at a threshold, each with that threshold."""
        return {}

    def class_parts(self) -> dict[str, dict[str, str]]:
        """Every class that was asked for, evaluated or not, with the parts that it is in, such as its band.

        Empty where the classes and parts follow from the cases, so that leaving cases out can remove one.
        """
        return {}

    def structures(self, key: MetricKey) -> list[str | None]:
        """The classes on whose positives a rule on this metric must hold as well."""
        return []

    def on_positives(self, class_name: str | None) -> Self:
        """With only the positives of one of `structures`."""
        return self

    def extreme(self, key: MetricKey, scenario: Scenario, baseline: Self | None = None) -> Interval | None:
        """The metric, or its paired difference, under the scenario. None where it has no bound."""
        return None
