"""Kappa among the readers of a reference standard. The view `reader_agreement` gives the same value."""

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.estimate import Estimate, Interval, Margins
from cxrgate.stats.resampling import Floats, Indices, renumber, resampled_sums


def kappa(said: NDArray[np.int8], patients: Indices) -> Interval | None:
    """`said` is readers by cases, with -1 for no read. Cohen's for two readers, and else Fleiss's."""
    shared = (said >= 0).sum(axis=0) > 1
    said = said[(said[:, shared] >= 0).any(axis=1)][:, shared]
    yes, no = (said == 1).sum(axis=0), (said == 0).sum(axis=0)
    if not (yes.any() and no.any()):
        return None
    agreement, pooled = (yes * (yes - 1) + no * (no - 1)) / ((yes + no) * (yes + no - 1)), yes / (yes + no)
    one = said[0] if len(said) == 2 else pooled
    numbers = renumber(patients[shared])[0]
    by_case = np.ones(len(yes)), agreement, one, 2 * pooled - one
    totals = np.array([np.bincount(numbers, each) for each in by_case], np.float64)
    totals = totals[:, np.lexsort(totals.round(9))]  # so that no patient's name can move the interval
    sums = totals.sum(axis=1)
    value = float(_from_sums(sums))
    # Three more patients, on whom two readers differ, or agree on the rarer label.
    rare = float(pooled.mean() < 0.5)
    worse, better = (_from_sums(sums + 3 * np.array(each)) for each in ([1, 0, 0.5, 0.5], [1, 1, rare, rare]))
    unseen = Margins(max(value - float(worse), 0.0), max(float(better) - value, 0.0))
    return Estimate(value, _from_sums(resampled_sums(totals)) - value, unseen, bounds=(-1, 1)).interval()


def _from_sums(sums: Floats) -> Floats:
    agreement, one, other = sums[1:] / sums[0]
    chance = one * other + (1 - one) * (1 - other)
    with np.errstate(invalid="ignore", divide="ignore"):
        found: Floats = (agreement - chance) / (1 - chance)
    return found
