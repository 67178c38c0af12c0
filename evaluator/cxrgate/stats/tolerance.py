"""The threshold at which a sample reaches a target sensitivity or specificity."""

import math

import numpy as np

from cxrgate.stats.resampling import Floats, Indices


def threshold_for(
    metric: str, target: float, scores: Floats, patients: Indices, confidence: float | None = None
) -> float | None:
    """From the positives' scores for a sensitivity, or the negatives' for a specificity. None if out of reach."""
    errors = _most_errors(target, patients, confidence)
    if errors is None:
        return None
    if metric == "sensitivity":
        return float(np.sort(scores)[errors])
    above = math.nextafter(float(np.sort(scores)[-1 - errors]), math.inf)
    return above if above <= 1 else None


def fewest_patients(target: float, confidence: float) -> int:
    """With fewer, even a threshold that gets them all right may miss the target."""
    return math.ceil(math.log(1 - confidence) / math.log(target))


def _most_errors(target: float, patients: Indices, confidence: float | None) -> int | None:
    """With a confidence, Wilks's tolerance bound, which holds for any distribution of scores."""
    cases = len(patients)
    if confidence is None:
        return cases - max(math.ceil(target * cases - 1e-9), 1)
    from scipy import special

    # Kish's n takes each patient's cases to stand or fall together.
    sizes = np.bincount(patients)
    independent = cases**2 // int(sizes @ sizes)
    allowed = np.count_nonzero(special.bdtr(np.arange(independent), independent, 1 - target) <= 1 - confidence) - 1
    return int(allowed) * cases // independent if allowed >= 0 else None
