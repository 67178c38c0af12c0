"""AP and AUROC under many weightings of the patients, from one sort."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.resampling import Floats, Indices, Mask

Array = NDArray[np.floating[Any]]

_CELLS_AT_ONCE = 2_000_000
# With fewer, the sparse products spend their time on the indices.
_FEWEST_COLUMNS = 16
_TINY = 1e-30
"""Makes 0 / 0 into 0, and is lost in adding it to any other count."""


class Ranking:
    """One class's cases, counted by patient at and between the distinct scores of its positives.

    Only those scores change either metric, so a weighting costs three sparse products and no sort.
    """

    def __init__(self, positive: Mask, scores: Floats, patients: Indices, patient_count: int) -> None:
        from scipy import sparse  # here, so that a run with no classes is spared SciPy

        levels = np.unique(-scores[positive])
        level = np.searchsorted(levels, -scores)
        tied = ~positive & (np.append(levels, np.nan)[level] == -scores)

        # The levels are cut into stretches, and ordered by their place in a stretch, so that running totals advance in
        # all stretches at once. NumPy's cumsum takes one number at a time.
        self._stretch_length = int(len(levels) ** 0.5) // 4 + 1
        stretches = len(levels) // self._stretch_length + 1
        stretch, place = np.divmod(np.arange(len(levels) + 1), self._stretch_length)
        self._row_of_level = (place * stretches + stretch).astype(np.int32)
        row = self._row_of_level[level]

        def counts(cases: Mask) -> sparse.coo_array:
            cells = row[cases], patients[cases].astype(np.int32)
            shape = self._stretch_length * stretches, patient_count
            return sparse.coo_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)

        self._positives = counts(positive).tocsr()
        self._tied_negatives = counts(tied).tocsr()
        # By column, so that the product reads the large matrix of weights once, in order.
        self._negatives = counts(~positive).tocsc()

    def ap_and_auroc(self, weights: Array) -> tuple[Floats, Floats]:
        """Both metrics for each column of weights; NaN where undefined."""
        width = weights.shape[1]
        if self._positives.shape[0] * width > _CELLS_AT_ONCE and width >= 2 * _FEWEST_COLUMNS:
            halves = [self.ap_and_auroc(np.ascontiguousarray(half)) for half in np.array_split(weights, 2, axis=1)]
            return np.concatenate([ap for ap, _ in halves]), np.concatenate([auroc for _, auroc in halves])
        positives, negatives = self._positives @ weights, self._negatives @ weights
        precisions, misordered = np.zeros(width), np.zeros(width)
        if self._tied_negatives.nnz:
            misordered -= _column_dot(positives, self._tied_negatives @ weights) / 2
        positives, negatives = (each.reshape(self._stretch_length, -1, width) for each in (positives, negatives))
        positives_so_far, negatives_so_far = _before_each_stretch(positives), _before_each_stretch(negatives)
        for new_positives, new_negatives in zip(positives, negatives, strict=True):
            positives_so_far += new_positives
            negatives_so_far += new_negatives
            misordered += _column_dot(new_positives, negatives_so_far)
            precisions += _column_dot(new_positives, positives_so_far / (positives_so_far + negatives_so_far + _TINY))
        all_positives, all_negatives = (each[-1].astype(np.float64) for each in (positives_so_far, negatives_so_far))
        with np.errstate(invalid="ignore", divide="ignore"):
            return precisions / all_positives, 1 - misordered / (all_positives * all_negatives)


def _column_dot(a: Array, b: Array) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b), np.float64)


def _before_each_stretch(counts: Array) -> Array:
    totals: Array = counts.sum(axis=0)
    return np.cumsum(totals, axis=0) - totals
