"""The seeded bootstrap over patients."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.methods import chosen

SEED = 2026
_CHUNK_CELLS = 1_600_000
_CACHED_CELLS = 50_000

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Weights = NDArray[np.float32]


def renumber(patients: Indices) -> tuple[Indices, int]:
    """Number the patients from 0 with no holes, keeping their order, and count them."""
    distinct, numbers = np.unique(patients, return_inverse=True)
    return numbers, len(distinct)


def resamples(patients: int, replicates: int | None = None) -> Iterator[Weights]:
    """How often each patient (a row) is drawn in each replicate (a column), some replicates at a time.

    The draws depend on nothing but the number of patients. So two runs of the same cases are paired, and patients who
    are numbered by their data give the same result however they were named or stored.
    """
    # Read now, since another thread may consume the draws.
    return _drawn(patients, replicates or chosen().replicates)


def _drawn(patients: int, replicates: int) -> Iterator[Weights]:
    generator = np.random.default_rng(SEED)
    chunk = max(1, _CHUNK_CELLS // patients // 16) * 16
    batch = max(1, _CACHED_CELLS // patients)
    for start in range(0, replicates, chunk):
        counts = np.empty((min(chunk, replicates - start), patients), np.uint8)
        for first in range(0, len(counts), batch):
            rows = counts[first : first + batch]
            draws = generator.integers(patients, size=rows.shape)
            draws += np.arange(len(rows))[:, None] * patients
            rows[:] = np.bincount(draws.ravel(), minlength=rows.size).reshape(rows.shape)
        yield counts.T.astype(np.float32, order="C")


def resampled_sums(totals: Floats, replicates: int | None = None) -> Floats:
    """Each row's sum in each replicate, from a column of totals for each patient."""
    return np.hstack([totals @ weights for weights in resamples(totals.shape[1], replicates)])
