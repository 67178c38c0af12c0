"""AP and AUROC under many weightings of the patients, from one sort."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.resampling import Floats, Indices, Mask

Array = NDArray[np.floating[Any]]

_CELLS_AT_ONCE = 500_000
# With fewer, the sparse products spend their time on the indices.
_FEWEST_COLUMNS = 16


class Ranking:
    """One class's cases, counted by patient at and between the distinct scores of its positives.

    Only those scores change either metric, so a weighting costs three sparse products and no sort.
    """

    def __init__(self, positive: Mask, scores: Floats, patients: Indices, patient_count: int) -> None:
        from scipy import sparse  # here, so that a run with no classes is spared SciPy

        levels = np.unique(-scores[positive])
        level = np.searchsorted(levels, -scores)
        tied = ~positive & (np.append(levels, np.nan)[level] == -scores)

        def counts(cases: Mask, rows: int) -> sparse.coo_array:
            places = level[cases].astype(np.int32), patients[cases].astype(np.int32)
            return sparse.coo_array((np.ones(len(places[0]), np.float32), places), shape=(rows, patient_count))

        self.levels = len(levels)
        self._positives = counts(positive, self.levels).tocsr()
        self._tied_negatives = counts(tied, self.levels).tocsr()
        # By column, so that the product reads the large matrix of weights once, in order.
        self._negatives = counts(~positive, self.levels + 1).tocsc()

    def ap_and_auroc(self, weights: Array) -> tuple[Floats, Floats]:
        """Both metrics for each column of weights; NaN where undefined."""
        if self.levels * weights.shape[1] > _CELLS_AT_ONCE and weights.shape[1] >= 2 * _FEWEST_COLUMNS:
            halves = [self.ap_and_auroc(np.ascontiguousarray(half)) for half in np.array_split(weights, 2, axis=1)]
            return np.concatenate([ap for ap, _ in halves]), np.concatenate([auroc for _, auroc in halves])
        positives = self._positives @ weights
        negatives_so_far = _running_total(self._negatives @ weights)
        all_negatives, negatives_so_far = negatives_so_far[-1].astype(np.float64), negatives_so_far[:-1]
        misordered = _column_dot(positives, negatives_so_far)
        if self._tied_negatives.nnz:
            misordered -= _column_dot(positives, self._tied_negatives @ weights) / 2
        precision = _running_total(positives.copy())
        all_positives = precision[-1].astype(np.float64)
        negatives_so_far += precision
        precision /= np.maximum(negatives_so_far, 1, out=negatives_so_far)
        with np.errstate(invalid="ignore", divide="ignore"):
            return _column_dot(positives, precision) / all_positives, 1 - misordered / (all_positives * all_negatives)


def _column_dot(a: Array, b: Array) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b), np.float64)


def _running_total(rows: Array) -> Array:
    """In place. NumPy's cumsum walks down one column at a time; adding whole rows in blocks is several times faster."""
    size = max(int(len(rows) ** 0.5), 1)
    for offset in range(1, size):
        later = rows[offset::size]
        later += rows[offset - 1 :: size][: len(later)]
    for start in range(size, len(rows), size):
        rows[start : start + size] += rows[start - 1]
    return rows
