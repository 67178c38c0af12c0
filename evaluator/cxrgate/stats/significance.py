"""Paired tests, and Holm's correction."""

from collections.abc import Sequence

import numpy as np

from cxrgate.stats.resampling import Floats, Indices, renumber


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided p-value, from the cases that only the candidate or only the baseline got right."""
    from scipy import special  # here, so that a gate with no baseline is spared SciPy

    return min(1.0, 2 * float(special.bdtr(min(gained, lost), gained + lost, 0.5))) if gained + lost else 1.0


def wilcoxon(differences: Floats, patients: Indices) -> float:
    """The two-sided signed-rank p-value. The test needs independent pairs, so each patient gives one mean."""
    from scipy import stats  # takes half a second, and only segmentation needs it

    numbers, _ = renumber(patients)
    means = np.bincount(numbers, differences) / np.bincount(numbers)
    return float(stats.wilcoxon(means[means != 0]).pvalue) if means.any() else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted
