"""What is watched, and how large a change in each must be to matter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cxrgate.monitor.changes import Aurocs, Comparer, Shares
from cxrgate.monitor.cohort import Cohort, ScoredClass
from cxrgate.stats.resampling import Floats, Indices, Mask

_DECILES = np.arange(1, 10) / 10
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Indicator:
    metric: str
    class_name: str | None
    against: Callable[[Indices], Comparer]
    """Takes the reference's rows."""
    least_changes: Callable[[Floats], tuple[Floats, Floats]]
    """From the reference's values, the least fall and the least rise that matter."""
    parts: Sequence[str] = ()
    """For a distribution, what each of its shares is of. It is then reported by the change in one of them."""
    is_mix: bool = False


def _of_a_rate(reference: Floats) -> tuple[Floats, Floats]:
    """A rare finding's alerts can stop altogether with little change in points, so the ratio counts."""
    return np.clip(reference / 5, 0.002, 0.05), np.clip(reference / 4, 0.002, 0.05)


def _of_a_fault(reference: Floats) -> tuple[Floats, Floats]:
    fall, rise = _of_a_rate(reference)
    return np.maximum(fall, 0.01), np.maximum(rise, 0.01)


def _of_a_loss(reference: Floats) -> tuple[Floats, Floats]:
    """Fewer cases with no score are no cause for alarm. Fewer declines may be, since they guard against bad images."""
    return np.full_like(reference, np.inf), _of_a_fault(reference)[1]


def _fixed(fall: float, rise: float) -> Callable[[Floats], tuple[Floats, Floats]]:
    return lambda reference: (np.full_like(reference, fall), np.full_like(reference, rise))


def indicators(cohort: Cohort, reference: Indices) -> Iterator[Indicator]:
    everyone = np.ones_like(cohort.counts)

    def shares(flags: Mask, applies: Mask = everyone) -> Callable[[Indices], Comparer]:
        return partial(Shares, flags.reshape(len(flags), -1), applies, cohort.patients)

    unscored = np.any([np.isnan(each.scores.scores) for each in cohort.classes], axis=0) & ~cohort.declined
    yield Indicator("decline_rate", None, shares(cohort.declined), _of_a_fault)
    yield Indicator("unscored_rate", None, shares(unscored), _of_a_loss)
    for name, values in cohort.groups.items():
        levels = commonest(values)
        flags = values[:, None] == np.array(levels)
        yield Indicator(f"{name}_mix", None, shares(flags), _fixed(0.1, 0.1), levels, is_mix=True)
    for each in cohort.classes:
        yield from _of_class(each, cohort, reference, shares)


def commonest(values: np.ndarray) -> list[str]:
    levels, counts = np.unique(values, return_counts=True)
    return sorted(levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]].tolist())


def _of_class(
    each: ScoredClass, cohort: Cohort, reference: Indices, shares: Callable[[Mask, Mask], Callable[[Indices], Comparer]]
) -> Iterator[Indicator]:
    name, own = each.name, each.scores
    yield Indicator("alert_rate", name, shares(own.called, own.counted), _of_a_rate)
    if len(usual := own.scores[reference[own.counted[reference]]]):
        cuts = np.unique(np.quantile(usual, _DECILES, method="inverted_cdf"))
        # Scores that were all 1 can only move down, which no cut at 1 would see from above.
        above = [own.scores >= cut if cut == usual.max() else own.scores > cut for cut in cuts]
        parts = [f"scores above {cut:.3g}" for cut in cuts]
        yield Indicator("score_shift", name, shares(np.column_stack(above), own.counted), _fixed(0.1, 0.1), parts)
    known = own.counted & each.labelled
    if (known & cohort.is_live).any() and known[reference].any():
        yield Indicator(
            "auroc", name, partial(Aurocs, own.scores, own.positive, known, cohort.patients), _fixed(0.03, np.inf)
        )
        yield Indicator("sensitivity", name, shares(own.called, known & own.positive), _fixed(0.05, np.inf))
        yield Indicator("specificity", name, shares(~own.called, known & ~own.positive), _fixed(0.05, np.inf))
