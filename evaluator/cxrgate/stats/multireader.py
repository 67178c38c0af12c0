"""A model against several readers, with readers and patients both random."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrgate.stats.estimate import Interval, Margins, unseen_patient_margins
from cxrgate.stats.resampling import Floats, Indices, Mask, Weights, renumber, resamples

FEWEST_READERS = 3


class ReaderMean(NamedTuple):
    value: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the 95% confidence interval."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, 0.975)) * self.standard_error


def obuchowski_rockette(differences: Floats, covariances: Floats) -> ReaderMean:
    """The mean of one difference for each reader, given their covariances over samples of cases.

    Obuchowski and Rockette (1995), with Hillis's (2007) degrees of freedom. Written for differences, it serves two
    modalities and one model alike.
    """
    readers = len(differences)
    between = float(differences.var(ddof=1))
    shared = max(float(covariances[~np.eye(readers, dtype=np.bool_)].mean()), 0.0)
    total = between + readers * shared
    freedom = (readers - 1) * (total / between) ** 2 if between > 1e-24 else math.inf
    return ReaderMean(float(differences.mean()), math.sqrt(total / readers), freedom)


class _Pair:
    """The model's sensitivity and one reader's, on the cases that both judged."""

    def __init__(self, positive: Mask, scores: Floats, calls: Mask | None, said: NDArray[np.int8]) -> None:
        judged = (said >= 0) & ~np.isnan(scores)
        self.positives = np.flatnonzero(judged & positive)
        negatives = np.flatnonzero(judged & ~positive)
        self.negatives = negatives[np.argsort(-scores[negatives], kind="stable")]
        self._found, self._false = said[self.positives] == 1, said[self.negatives] == 1
        self._calls = None if calls is None else calls[self.positives]
        # How many negatives a threshold passes on its way down to each positive.
        self._above = np.searchsorted(-scores[self.negatives], -scores[self.positives], side="right")

    @property
    def is_defined(self) -> bool:
        return bool(len(self.positives) and (len(self.negatives) or self._calls is not None))

    def sensitivities(self, weights: Weights, patients: Indices, fewer: int = 0) -> tuple[Floats, Floats]:
        """The model's and the reader's, for each column of weights. The model may make `fewer` false positives."""
        own = weights[patients[self.positives]]
        if self._calls is not None:
            hits = self._calls[:, None]
        else:
            theirs = weights[patients[self.negatives]]
            passed = np.vstack([np.zeros_like(weights[:1]), theirs.cumsum(axis=0)])
            hits = passed[self._above] <= theirs[self._false].sum(axis=0) - fewer
        with np.errstate(invalid="ignore"):
            total = own.sum(axis=0, dtype=np.float64)
            return (own * hits).sum(axis=0) / total, own[self._found].sum(axis=0) / total


def sensitivity_over_readers(
    positive: Mask, scores: Floats, calls: Mask | None, reads: Sequence[NDArray[np.int8]], patients: Indices
) -> Interval | None:
    """The model's sensitivity minus the readers' mean. With no `calls`, it is taken at each reader's specificity.

    The bounds are infinite with fewer than three readers.
    """
    pairs = [pair for said in reads if (pair := _Pair(positive, scores, calls, said)).is_defined]
    if not pairs:
        return None
    judged = np.unique(np.concatenate([rows for pair in pairs for rows in (pair.positives, pair.negatives)]))
    numbers = np.zeros(len(patients), np.intp)
    numbers[judged], count = renumber(patients[judged])
    # In the order of their data, so that no patient's name can move the interval.
    data = np.nan_to_num(scores) + np.sqrt(np.arange(2, len(reads) + 3)) @ np.array([positive, *reads])
    numbers = np.argsort(np.argsort(np.bincount(numbers[judged], 2 + np.sin(data[judged])).round(11)))[numbers]
    once = np.ones((count, 1), np.float32)
    model, readers = np.array([pair.sensitivities(once, numbers) for pair in pairs])[..., 0].T
    value = float((model - readers).mean())
    if len(pairs) < FEWEST_READERS:
        return Interval(value, -math.inf, math.inf)
    replicates = np.hstack(
        [[np.subtract(*pair.sensitivities(weights, numbers)) for pair in pairs] for weights in resamples(count)]
    )
    # A resample with none of a reader's positives says nothing of that reader.
    replicates = np.where(np.isnan(replicates), (model - readers)[:, None], replicates)
    margin = obuchowski_rockette(model - readers, np.cov(replicates)).margin
    # A threshold fitted just above the next negative passes one more false positive in the population, on average.
    stricter, laxer = (
        float(np.mean([pair.sensitivities(once, numbers, fewer)[0] for pair in pairs])) for fewer in (1, -1)
    )
    bias = Margins(float(model.mean()) - stricter, laxer - float(model.mean()))
    sick = len(np.unique(numbers[np.concatenate([pair.positives for pair in pairs])]))
    unseen = unseen_patient_margins(sick, 1 + value, 1 - value)
    down, up = (math.hypot(margin, each) + more for each, more in zip(unseen, bias, strict=True))
    return Interval(value, max(value - down, -1.0), min(value + up, 1.0))
