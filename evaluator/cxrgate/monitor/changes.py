"""How far a share or an AUROC in some live cases is from the reference's, and how far chance alone could put it."""

from typing import NamedTuple, Protocol

import numpy as np

from cxrgate.minimums import TOO_FEW
from cxrgate.stats.formulas import placements
from cxrgate.stats.resampling import Floats, Indices, Mask


class Changes(NamedTuple):
    """Each has an item for every column that was compared. `error` is NaN where there are too few patients."""

    n: Floats
    value: Floats
    reference: Floats
    error: Floats

    @property
    def difference(self) -> Floats:
        return self.value - self.reference


class Comparer(Protocol):
    def __call__(self, live: Indices) -> Changes: ...


class Shares:
    """Shares of cases, one for each column of `flags`, among those that `applies` to."""

    def __init__(self, flags: Mask, applies: Mask, patients: Indices, reference: Indices) -> None:
        self._flags, self._applies, self._patients = flags, applies, patients
        self._count = int(patients.max()) + 1
        self._reference = self._by_patient(reference)

    def __call__(self, live: Indices) -> Changes:
        (hits, cases), (old_hits, old_cases) = self._by_patient(live), self._reference
        n, old_n = cases.sum(), old_cases.sum()
        with np.errstate(invalid="ignore", divide="ignore"):
            value, reference = hits.sum(axis=0) / n, old_hits.sum(axis=0) / old_n
            pooled = (hits.sum(axis=0) + old_hits.sum(axis=0)) / (n + old_n)
            own, old = hits - cases * pooled, old_hits - old_cases * pooled
            clustered = ((own / n - old / old_n) ** 2).sum(axis=0)
            # A period that happens to lack the few patients with many alerts shows too little spread of its own.
            typical = np.maximum(((own**2).sum(axis=0) + (old**2).sum(axis=0)) / (n + old_n), pooled * (1 - pooled))
            error = np.sqrt(np.maximum(clustered, typical * (1 / n + 1 / old_n)))
        enough = min(np.count_nonzero(cases), np.count_nonzero(old_cases)) >= TOO_FEW
        return Changes(np.full(len(value), n), value, reference, error if enough else error * np.nan)

    def _by_patient(self, rows: Indices) -> tuple[Floats, Floats]:
        from scipy import sparse

        rows = rows[self._applies[rows]]
        summing = sparse.csr_array(
            (np.ones(len(rows)), (self._patients[rows], np.arange(len(rows)))), (self._count, len(rows))
        )
        return summing @ self._flags[rows], summing @ np.ones((len(rows), 1))


class Aurocs:
    """The variance is Obuchowski's for clustered data, from each case's placement among the other class."""

    def __init__(self, scores: Floats, positive: Mask, applies: Mask, patients: Indices, reference: Indices) -> None:
        self._scores, self._positive, self._applies, self._patients = scores, positive, applies, patients
        self._count = int(patients.max()) + 1
        self._reference = self._measured(reference)

    def __call__(self, live: Indices) -> Changes:
        (n, value, influence), (_, reference, old_influence) = self._measured(live), self._reference
        error = np.sqrt(((influence - old_influence) ** 2).sum())
        return Changes(*(np.array([each], np.float64) for each in (n, value, reference, error)))

    def _measured(self, rows: Indices) -> tuple[int, float, Floats]:
        rows = rows[self._applies[rows]]
        positive = self._positive[rows]
        positives, negatives = rows[positive], rows[~positive]
        influence, value = np.zeros(self._count), np.nan
        if len(positives) and len(negatives):
            placed = placements(positive, self._scores[rows])
            value = float(placed[positive].mean())
            for kind in positive, ~positive:
                influence += np.bincount(self._patients[rows[kind]], (placed[kind] - value) / kind.sum(), self._count)
        enough = min(len(np.unique(self._patients[own])) for own in (positives, negatives)) >= TOO_FEW
        return len(rows), value, influence if enough else influence * np.nan
