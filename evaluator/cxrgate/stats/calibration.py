"""Expected calibration error, and how much of it may be noise."""

import math

import numpy as np

from cxrgate.stats.estimate import Z
from cxrgate.stats.resampling import Floats, Indices, Mask

BINS = 15


def calibration_terms(
    positive: Mask, scores: Floats, patients: Indices, apart: Mask | None = None
) -> tuple[Floats, float]:
    """A term for each case whose mean is the ECE, and the most that noise is expected to have added to it.

    A bin's gap is taken without its sign, so noise raises ECE even for a perfectly calibrated model. Resampling sees
    little of that, and it is worked out instead for the smallest true gaps that the data allow.
    The scores of 0 and 1 in `apart` get two bins of their own, where they cannot cancel the errors of other scores.
    """
    bins = np.maximum(np.ceil(scores * BINS).astype(np.intp) - 1, 0)
    count = BINS
    if apart is not None:
        bins, count = np.where(apart, BINS + (scores == 1), bins), BINS + 2
    residuals = scores - positive
    gaps = np.bincount(bins, residuals, count)
    by_patient = np.bincount(patients * count + bins, residuals, (int(patients.max()) + 1) * count).reshape(-1, count)
    # A bin with no positive shows almost no variance, so what calibration itself implies is the least allowed.
    variances = np.maximum(
        np.einsum("ij,ij->j", by_patient, by_patient), np.bincount(bins, scores * (1 - scores), count)
    )
    noise = np.sqrt(variances[variances > 0])
    least = np.maximum(np.abs(gaps[variances > 0]) / noise - Z, 0)
    both_tails = np.array([math.erfc(each / math.sqrt(2)) for each in least])
    folded_excess = np.sqrt(2 / np.pi) * np.exp(-(least**2) / 2) - least * both_tails
    return np.where(gaps < 0, -1.0, 1.0)[bins] * residuals, float(noise @ folded_excess) / len(scores)
