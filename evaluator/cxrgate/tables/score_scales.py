"""The scale that scores are written on: checks of a declared one, and advice drawn from the values."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError

_ROUNDING_TOLERANCE = 0.001
_BARELY_USED = 0.1
_ENOUGH_TO_JUDGE = 4
# The probability 0.99995. A model that is ever so sure of a finding is also sure, somewhere, of its absence.
_FAR_UP_FOR_A_LOGIT = 10


@dataclass(frozen=True)
class ScoreRange:
    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.width) and self.width > 0):
            raise InputError(f"{self.flag} must be two finite numbers, the lower first, as in --score-range 0:100.")

    def __str__(self) -> str:
        return f"{self.low:z.15g} to {self.high:z.15g}"

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def flag(self) -> str:
        return f"--score-range {self.low:z.15g}:{self.high:z.15g}"

    def rescale(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Maps scores in this range onto 0 to 1."""
        scores = (values - self.low) / self.width
        # 2.9 / 100 is a last digit under 0.029, and would miss a threshold of 0.029 that it should meet.
        decimals = scores.round(12)
        return np.where((np.abs(decimals - scores) < 3e-16) & (decimals > 0) & (decimals < 1), decimals, scores)


PROBABILITIES = ScoreRange(0, 1)


@dataclass(frozen=True)
class SeenScores:
    """What the scores of a file look like, over all its classes."""

    lowest: float
    highest: float
    count: int
    whole_numbers: bool

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        """`values` is rows by classes, with NaN for a blank."""
        lowest, highest, count, whole_numbers = math.inf, -math.inf, 0, True
        for column in values.T:
            given = column[~np.isnan(column)]
            lowest, highest = float(given.min(initial=lowest)), float(given.max(initial=highest))
            count, whole_numbers = count + len(given), whole_numbers and not (given % 1).any()
        return cls(lowest, highest, count, whole_numbers)

    def __str__(self) -> str:
        return f"from {self.lowest:zg} to {self.highest:zg}"

    def within(self, scale: ScoreRange, tolerance: float = 0) -> bool:
        """Whether the scores lie in the range, give or take `tolerance`, a share of its width."""
        return (
            scale.low - tolerance * scale.width <= self.lowest and self.highest <= scale.high + tolerance * scale.width
        )

    def barely_use(self, scale: ScoreRange) -> bool:
        narrow = self.highest - self.lowest <= _BARELY_USED * scale.width
        return self.count > 0 and (narrow or (self.within(PROBABILITIES) and scale.width > 1))

    @property
    def plainly_not_logits(self) -> bool:
        """Logits fall on both sides of 0. A stray -1 among percentages does not make them logits."""
        far_up = self.highest >= _FAR_UP_FOR_A_LOGIT and self.lowest >= -min(1, self.highest / 50)
        ratings = self.whole_numbers and self.lowest >= 0 and self.highest > 1
        return self.count >= _ENOUGH_TO_JUDGE and (far_up or ratings)

    def advice(self, declared: ScoreRange = PROBABILITIES) -> str:
        """What to do about scores that are outside the declared range."""
        if self.within(declared, _ROUNDING_TOLERANCE):
            return "That looks like rounding: clip the scores to that range"
        seen = f"The scores run {self}"
        if declared != PROBABILITIES:
            return f"{seen}. Correct the value or --score-range; a missing score is a blank"
        if likely := self.likely_range():
            missing = ". If -1 marks a missing score, leave the cell blank instead" if self.lowest == -1 else ""
            logits = "; if they are logits, add --logits" if likely.low < 0 and not self.whole_numbers else ""
            return f"{seen}. If their scale is {likely}, add {likely.flag}{logits}{missing}"
        if self.plainly_not_logits:
            return f"{seen}. Declare their scale with --score-range LOW:HIGH; a missing score is a blank"
        if self.lowest < 0:
            return f"{seen}. If they are logits, add --logits; declare any other scale with --score-range LOW:HIGH"
        return f"{seen}. Declare their scale with --score-range LOW:HIGH, or add --logits if they are logits"

    def likely_range(self) -> ScoreRange | None:
        """The narrowest of the usual scales that fits."""
        usual = [(-1, 1)] * (self.lowest < 0)
        if self.whole_numbers:
            usual += [(1, 5), (0, 5), (1, 10)]
        if self.whole_numbers or self.highest > 5:
            usual += [(0, 10), (0, 100), (0, 1000)]
        scales = (ScoreRange(*ends) for ends in usual if ends[0] - _ROUNDING_TOLERANCE <= self.lowest)
        return next((scale for scale in scales if self.within(scale, _ROUNDING_TOLERANCE)), None)
